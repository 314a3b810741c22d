"""The lists from which a run reads its objects."""

import time

from ansible_collections.slipway.k8s.plugins.module_utils._client.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils._client.discovery import CRDS
from ansible_collections.slipway.k8s.plugins.module_utils._client.objects import key_of
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.marks import PLATFORM_LABEL
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.live import LiveObjects

from tests.support.client import connect
from tests.support.waiting import eventually
from tests.support.widgets import Widgets


def test_a_crd_from_an_old_list_is_used_only_if_it_has_not_changed(sandbox, api, namespace, unique):
    def labelled(name, **more):
        crd = Widgets(group=f"{name}.{unique}.test").crd()
        return {**crd, "metadata": {**crd["metadata"], "labels": {PLATFORM_LABEL: unique, **more}}}

    def find(name):
        return objects.find(CRDS, key_of(labelled(name)), time.monotonic(), Deadline(30))

    for name in ("same", "edited", "deleted"):
        api.apply(labelled(name))
    # An instance can be made once the server has finished writing the CRD's status.
    api.apply(Widgets(group=f"same.{unique}.test").instance("any", namespace))

    objects = LiveObjects(connect(sandbox.kubeconfig), unique)
    same = find("same")
    api.apply(labelled("edited", edited="yes"))
    api.delete(CRDS.api_version, CRDS.kind, key_of(labelled("deleted")).name)
    eventually(lambda: objects.expire() or find("deleted") is None)
    assert find("edited")["metadata"]["labels"]["edited"] == "yes"
    assert find("same") is same
