"""The stand-ins for the kubelet and for storage drivers, beside the real controllers and the real scheduler."""

import threading
import time

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils._rehearsal.stand_ins.provisioner import Provisioner

from tests.support.api import Api
from tests.support.objects import claim, config_map, deployment, job, live, manifest, pod_spec, secret, stateful_set
from tests.support.stand_ins import pretended_node
from tests.support.waiting import eventually

DELAY = 0.5


def test_pods_start_once_they_have_all_that_they_refer_to(fresh_sandbox):
    api = Api(fresh_sandbox)

    def status(obj):
        return live(api, obj, "default").get("status", {})

    def waiting_message():
        pods = api.list("v1", "Pod", "default", "app=web")
        return pods and pods[0]["status"].get("containerStatuses", [{}])[0].get("state", {}).get("waiting", {})

    variable = {"name": "A", "valueFrom": {"secretKeyRef": {"name": "login", "key": "password"}}}
    web = deployment("web", "default", env=[variable], envFrom=[{"configMapRef": {"name": "none", "optional": True}}])
    web["spec"]["minReadySeconds"] = 500
    late = manifest("storage.k8s.io/v1", "StorageClass", "late", provisioner="ebs.csi.aws.com")
    database = stateful_set("db", "default", 2, volumeClaimTemplates=[claim("data", storageClassName="late")])
    migration, lost = job("migrate", "default"), claim("lost", "default", storageClassName="nowhere")
    misplaced = manifest("v1", "Pod", "misplaced", "default", spec={**pod_spec(), "nodeName": "nowhere"})

    with pretended_node(fresh_sandbox, DELAY):
        for obj in (web, database, migration, lost, misplaced, {**late, "volumeBindingMode": "WaitForFirstConsumer"}):
            api.create(obj)
        eventually(lambda: status(migration).get("succeeded") and status(database).get("readyReplicas") == 2)
        assert eventually(waiting_message)["message"] == 'secret "login" not found'
        api.create(secret("login", "default", user="ann"))
        eventually(lambda: waiting_message()["message"] == "couldn't find key password in Secret default/login")
        api.create(config_map("unrelated", "default"))
        assert not status(web).get("readyReplicas") and status(lost)["phase"] == "Pending"
        [container] = eventually(lambda: status(misplaced).get("containerStatuses"))
        assert container["state"]["waiting"]["message"] == 'node "nowhere" not found'

        startable = time.monotonic()
        api.apply(secret("login", "default", password="x"))
        eventually(lambda: status(web).get("availableReplicas"))
        assert time.monotonic() - startable >= DELAY

        api.delete("apps/v1", "StatefulSet", "db", "default")
        for number in (0, 1):
            api.delete("v1", "PersistentVolumeClaim", f"data-db-{number}", "default")
        eventually(lambda: not api.list("v1", "Pod", "default", "app=db") and not api.list("v1", "PersistentVolume"))


def test_a_claim_with_attributes_is_bound_and_a_fault_of_a_stand_in_is_raised(fresh_sandbox, monkeypatch):
    api, failed = Api(fresh_sandbox), threading.Event()
    tuned = claim("tuned", "default", volumeAttributesClassName="fast")

    def fail(*_arguments):
        failed.set()
        raise KeyError("an unforeseen field")

    with pytest.raises(KeyError, match="an unforeseen field"), pretended_node(fresh_sandbox):
        api.create(tuned)
        eventually(lambda: live(api, tuned, "default")["status"]["phase"] == "Bound")
        monkeypatch.setattr(Provisioner, "_reconcile", fail)
        api.create(claim("other", "default"))
        assert failed.wait(30)
