"""Even an object that nobody has disarmed cannot make a rehearsal's API server dial anything."""

import socket

import pytest
from ansible_collections.slipway.k8s.plugins.plugin_utils._rehearsal.control_plane import (
    USUAL_SERVICE_RANGE,
    RehearsalControlPlane,
)

from tests.support.api import Api, ApiError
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
