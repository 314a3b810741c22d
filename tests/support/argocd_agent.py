"""Plays argocd-agent's principal and one agent, on one cluster. It shares no code with the collection.

with ArgoCD(api, spoke) as argo, Agent(api, "edge", spoke) as agent:
    api.create(application("shop", "edge"))    # the namespace `edge` is the hub's, and `spoke` the agent's cluster

As in the real one, a managed Application gets no mark on the hub, the spoke's destination is `in-cluster`, an operation
travels only as it appears or is terminated, and a deletion drops the changes that were not delivered yet.
"""

import contextlib
import copy
import threading

import urllib3

from tests.support.api import ApiError
from tests.support.argocd import API, LAST_UPDATED, REFRESH, SOURCE_UID


class Agent:
    def __init__(self, api, name, spoke, autonomous=False):
        self.api, self.name, self.spoke, self.autonomous = api, name, spoke, autonomous
        self.refused = set()  # the Applications that it will not take, as when one exists and may not be adopted
        self._known = {}  # each Application of the hub, as it was last delivered or written
        self._stopped, self._busy = threading.Event(), threading.Lock()
        self._errors = []

    def __enter__(self):
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self._stopped.set()
        self._thread.join()
        if self._errors:
            raise self._errors[0]

    @contextlib.contextmanager
    def disconnected(self):
        with self._busy:
            yield

    def _run(self):
        while not self._stopped.wait(0.05):
            try:
                with self._busy:
                    hub, spoke = (self._list(namespace) for namespace in (self.name, self.spoke))
                    for name in {*hub, *spoke}:
                        (self._mirror if self.autonomous else self._manage)(name, hub.get(name), spoke.get(name))
            except (ApiError, urllib3.exceptions.HTTPError) as error:
                if getattr(error, "status", None) in (400, 422):
                    self._errors.append(error)
            except Exception as error:
                self._errors.append(error)

    def _manage(self, name, hub, spoke):
        if hub is None:
            if SOURCE_UID in _annotations(spoke):
                self.api.delete(API, "Application", name, self.spoke)
        elif spoke is None and "deletionTimestamp" in hub["metadata"]:
            self._write({**hub, "metadata": {**hub["metadata"], "finalizers": []}})
        elif name in self.refused:
            self._refuse(hub)
        elif spoke is None:
            self._write(_handed_down(hub, _bare(name, self.spoke)))
            self._known[name] = hub
        elif self._is_news(hub):
            self._deliver(hub, _handed_down(hub, spoke))
            if "deletionTimestamp" in hub["metadata"]:
                self.api.delete(API, "Application", name, self.spoke)
        else:
            self._report(hub, _with_refresh_of(spoke, hub), spoke)

    def _mirror(self, name, hub, spoke):
        if hub and SOURCE_UID not in _annotations(hub):
            return  # made on the hub, and discarded by the agent
        if spoke is None:
            self._write({**hub, "metadata": {**hub["metadata"], "finalizers": []}})
            self.api.delete(API, "Application", name, self.name)
        elif hub and self._is_news(hub):
            self._deliver(hub, _with_refresh_of(hub, spoke) if REFRESH in _annotations(hub) else spoke)
        else:
            spec, status = copy.deepcopy((spoke["spec"], spoke.get("status", {})))
            spec["project"] = f"{self.name}-{spec['project']}"
            spec["destination"] = {"name": self.name, "namespace": spec["destination"]["namespace"]}
            for entry in status.get("resources", []):
                entry |= {"namespace": self.name} if entry["kind"] == "Application" else {}
            marks = {SOURCE_UID: spoke["metadata"]["uid"], LAST_UPDATED: spoke["metadata"]["resourceVersion"]}
            mirror = _with_metadata_of(spoke, hub or _bare(name, self.name), marks)
            self._report(hub, {**mirror, "spec": spec}, {**spoke, "status": status})

    def _refuse(self, hub):
        condition = {"type": "AgentError", "message": f"Error on the cluster of agent {self.name}: it may not adopt"}
        self._report(hub, hub, {"status": {"health": {"status": "Degraded"}, "conditions": [condition]}})

    def _is_news(self, hub):
        known = self._known.get(hub["metadata"]["name"])
        return not known or known["metadata"]["resourceVersion"] != hub["metadata"]["resourceVersion"]

    def _deliver(self, hub, spoke):
        old = self._known.get(hub["metadata"]["name"], {})
        spoke = copy.deepcopy(spoke)
        if "operation" in hub and "operation" not in old:
            spoke["operation"] = hub["operation"]
        if _phase(hub) == "Terminating" and _phase(old) not in (None, "Terminating") and _phase(spoke):
            spoke["status"]["operationState"]["phase"] = "Terminating"
        self._write(spoke)
        self._known[hub["metadata"]["name"]] = hub

    def _report(self, hub, wanted, spoke):
        reported = {name: value for name, value in wanted.items() if name not in ("status", "operation")}
        reported |= {name: spoke[name] for name in ("status", "operation") if spoke.get(name)}
        if reported != hub:
            self._known[reported["metadata"]["name"]] = self._write(reported)

    def _list(self, namespace):
        return {app["metadata"]["name"]: app for app in self.api.list(API, "Application", namespace)}

    def _write(self, app):
        metadata = app["metadata"]
        name = metadata["name"] if "uid" in metadata else None
        path = self.api.path(API, "Application", name, metadata["namespace"])
        return self.api.request("PUT" if name else "POST", f"{path}?fieldManager=argocd-agent", app)


def _bare(name, namespace):
    return {"apiVersion": API, "kind": "Application", "metadata": {"name": name, "namespace": namespace}}


def _handed_down(hub, spoke):
    destination = {"name": "in-cluster", "namespace": hub["spec"]["destination"]["namespace"]}
    pending = {name: value for name, value in _annotations(spoke).items() if name == REFRESH}
    spoke = _with_metadata_of(hub, spoke, {SOURCE_UID: hub["metadata"]["uid"], **pending})
    return {**spoke, "spec": {**hub["spec"], "destination": destination}}


def _with_metadata_of(source, app, marks):
    taken = {name: source["metadata"].get(name) for name in ("labels", "finalizers")}
    metadata = {**app["metadata"], **taken, "annotations": _annotations(source) | marks}
    return {**app, "metadata": {name: value for name, value in metadata.items() if value}}


def _with_refresh_of(source, app):
    annotations = {**_annotations(app), REFRESH: _annotations(source).get(REFRESH)}
    metadata = {**app["metadata"], "annotations": {name: value for name, value in annotations.items() if value}}
    return {**app, "metadata": {name: value for name, value in metadata.items() if value}}


def _annotations(app):
    return app["metadata"].get("annotations", {})


def _phase(app):
    return app.get("status", {}).get("operationState", {}).get("phase")
