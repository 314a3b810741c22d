"""Trials for tests, and a stand-in for the kubelet where a sandbox has no node."""

import itertools
import time
from datetime import datetime, timezone

import yaml

from tests.support.operator import ROOT
from tests.support.waiting import eventually
from tools.sandbox import BUSYBOX_IMAGE

API_VERSION = "kubeflow.org/v1beta1"
OUTCOMES = ("Succeeded", "Failed", "MetricsUnavailable", "Killed", "EarlyStopped")


def trial_crd():
    return yaml.safe_load((ROOT / "roles/operator/files/trial-crd.yaml").read_text())


def container(name="train", script="echo loss=1", **fields):
    return {"name": name, "image": BUSYBOX_IMAGE, "command": ["sh", "-c", script], **fields}


def job(*containers, restart="Never", **spec):
    pod = {"restartPolicy": restart, "terminationGracePeriodSeconds": 1, "containers": [*containers] or [container()]}
    return {"apiVersion": "batch/v1", "kind": "Job", "spec": {"template": {"spec": pod}, **spec}}


def trial(name, namespace, script="echo loss=1", metric="loss", aim="minimize", annotations=None, labels=None, **spec):
    """Keywords go into the spec."""
    spec = {
        "objective": {"type": aim, "objectiveMetricName": metric},
        "primaryContainerName": "train",
        "runSpec": job(container(script=script)),
        **spec,
    }
    metadata = {"name": name, "namespace": namespace, "annotations": annotations or {}}
    metadata |= {"labels": labels} if labels else {}
    return {"apiVersion": API_VERSION, "kind": "Trial", "metadata": metadata, "spec": spec}


def ended(state="Succeeded", message="", **metrics):
    """A status. Each metric is (min, max, latest)."""
    values = [dict(zip(("name", "min", "max", "latest"), (name, *it), strict=True)) for name, it in metrics.items()]
    return {"conditions": [{"type": state, "status": "True", "message": message}], "observation": {"metrics": values}}


def filters(*patterns):
    return {"source": {"filter": {"metricsFormat": [*patterns]}}}


def from_file(**file):
    return {"collector": {"kind": "File"}, "source": {"fileSystemPath": file}}


def rule(name, comparison, value, step=0):
    return {"name": name, "comparison": comparison, "value": str(value), "startStep": step}


def conditions(obj):
    return [(entry["type"], entry["status"]) for entry in obj.get("status", {}).get("conditions", [])]


def last_condition(obj):
    return (obj.get("status", {}).get("conditions") or [{}])[-1]


def observed(obj):
    """{name: (min, max, latest)}"""
    return {it["name"]: (it["min"], it["max"], it["latest"]) for it in obj["status"]["observation"]["metrics"]}


class Trials:
    """The Trials of one namespace."""

    def __init__(self, api, namespace):
        self.api, self.namespace = api, namespace

    def create(self, name, *args, **options):
        return self.api.create(trial(name, self.namespace, *args, **options))

    def get(self, name):
        return self.api.get(API_VERSION, "Trial", name, self.namespace)

    def patch(self, name, patch, subresource=None):
        return self.api.patch(API_VERSION, "Trial", name, self.namespace, patch, subresource)

    def job(self, name):
        return self.api.get("batch/v1", "Job", name, self.namespace)

    def pods(self, name):
        return self.api.list("v1", "Pod", self.namespace, f"katib.kubeflow.org/trial={name}")

    def reach(self, name, state, timeout=120):
        """The Trial, once its last condition is `state`. Another outcome fails at once."""

        def there():
            last = last_condition(found := self.get(name))
            if last.get("type") in OUTCOMES and last["type"] != state:
                raise RuntimeError(f"{name} ended as {last}")
            assert last.get("type") == state, found.get("status")
            return found

        return eventually(there, timeout, 0.1)

    def events(self, name):
        """In the order of their making."""
        found = (it for it in self.api.list("v1", "Event", self.namespace) if it["involvedObject"]["kind"] == "Trial")
        return [it for it in found if it["involvedObject"]["name"] == name]

    def event(self, name, reason):
        return eventually(lambda: next((it for it in self.events(name) if it["reason"] == reason), None), 90, 0.1)

    def progress(self, name):
        return self.get(name)["metadata"].get("annotations", {}).get("slipway.dev/trial-progress", "")


def log_time(seconds):
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%f000Z")


class PretendKubelet:
    """Sets Pods' statuses, and serves their logs through a FaultProxy. The Job controller does the rest for real."""

    def __init__(self, trials, proxy):
        self._trials, self._proxy = trials, proxy
        self._rules, self._taken = {}, set()
        self._ticks = itertools.count(int(time.time()) * 1000)

    def next_pod(self, name):
        def fresh():
            return next(iter({pod["metadata"]["name"] for pod in self._trials.pods(name)} - self._taken), None)

        self._taken.add(pod := eventually(fresh, 90))
        return pod

    def stamped(self, *lines):
        return "".join(f"{log_time(next(self._ticks) / 1000)} {line}\n" for line in lines)

    def serve(self, pod, body, status=200, stalls=False):
        """What each request for the Pod's log gets from now on. An answer that `stalls` never ends."""
        path = f"/api/v1/namespaces/{self._trials.namespace}/pods/{pod}/log"
        body = body.encode() if isinstance(body, str) else body
        headers = {"Content-Length": len(body) + stalls}
        old, self._rules[pod] = self._rules.get(pod), self._proxy.respond(_at(path), status, headers, body, times=None)
        if old:
            old.remove()

    def set_state(self, pod, restarts=0, **codes):
        """Each container's exit code, or None while it runs."""
        started = {"startedAt": log_time(time.time())[:19] + "Z"}
        statuses = [
            {
                "name": name,
                "image": "i",
                "imageID": "i",
                "ready": code is None,
                "restartCount": restarts,
                "state": {"running": started} if code is None else {"terminated": {**started, "exitCode": code}},
            }
            for name, code in codes.items()
        ]
        phase = "Running" if None in codes.values() else "Failed" if any(codes.values()) else "Succeeded"
        patch = {"status": {"phase": phase, "containerStatuses": statuses}}
        self._trials.api.patch("v1", "Pod", pod, self._trials.namespace, patch, "status")

    def run(self, name, *lines, code=0):
        """The Trial's next Pod prints these lines, and exits with `code` unless that is None."""
        pod = self.next_pod(name)
        self.serve(pod, self.stamped(*lines))
        self.set_state(pod, train=code)
        return pod


def _at(path):
    return lambda request: request.path == path
