"""No object can make a rehearsal's control plane dial anything, or touch the files of its machine."""

import socket

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils._rehearsal.client import EngineClient
from ansible_collections.slipway.k8s.plugins.plugin_utils._rehearsal.cluster import throw_away_cluster
from ansible_collections.slipway.k8s.plugins.plugin_utils._rehearsal.control_plane import (
    USUAL_SERVICE_RANGE,
    RehearsalControlPlane,
)
from ansible_collections.slipway.k8s.plugins.plugin_utils._rehearsal.imitation import Imitation
from ansible_collections.slipway.k8s.plugins.plugin_utils._rehearsal.stand_ins.provisioner import VOLUMES

from tests.support.api import Api, ApiError
from tests.support.objects import manifest
from tests.support.waiting import eventually
from tests.support.widgets import Widgets
from tools.sandbox.programs import control_plane_programs


def test_an_armed_conversion_webhook_is_not_dialled():
    widgets = Widgets(versions=("v1", "v2"))
    with (
        socket.create_server(("127.0.0.1", 0)) as backend,
        RehearsalControlPlane(control_plane_programs(), USUAL_SERVICE_RANGE, 0) as plane,
    ):
        api, crd = Api(plane), widgets.crd()
        webhook = {
            "conversionReviewVersions": ["v1"],
            "clientConfig": {"url": f"https://127.0.0.1:{backend.getsockname()[1]}"},
        }
        crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
        api.create(crd)
        with pytest.raises(ApiError, match="no-way-out"):
            api.create(widgets.instance("w", "default", version="v2"))
        backend.setblocking(False)
        with pytest.raises(BlockingIOError):
            backend.accept()


def test_a_released_volume_does_not_take_a_folder_of_this_machine_along(tmp_path):
    """Kubernetes' controller manager deletes such a volume's `hostPath` itself, if that has /tmp/ in it."""
    folder = tmp_path / "tmp" / "data"
    folder.mkdir(parents=True)
    spec = {
        "capacity": {"storage": "1Gi"},
        "accessModes": ["ReadWriteOnce"],
        "persistentVolumeReclaimPolicy": "Delete",
        "hostPath": {"path": str(folder)},
        "claimRef": {"namespace": "default", "name": "gone", "uid": "gone"},
    }
    with throw_away_cluster(control_plane_programs(), Imitation(None, "shop")) as cluster:
        client = EngineClient(cluster, lambda obj: None)
        client.create(VOLUMES, manifest("v1", VOLUMES.kind, "local", spec=spec), cluster.brief())
        eventually(lambda: not client.get(VOLUMES, None, "local", cluster.brief()))
    assert folder.exists()
