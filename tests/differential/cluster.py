"""The one control plane on which all histories are played."""

import os
import threading
from contextlib import contextmanager, suppress
from unittest import mock

import urllib3

from tests.support.api import Api, ApiError
from tests.support.audit import AuditedControlPlane


@contextmanager
def running_cluster():
    # helm starts thousands of times, and ends sooner if it collects no garbage.
    with AuditedControlPlane() as sandbox, mock.patch.dict(os.environ, GOGC="off"):
        api, stopped = Api(sandbox), threading.Event()
        threading.Thread(target=_end_pods, args=(api, stopped), daemon=True).start()
        try:
            yield sandbox, api
        finally:
            stopped.set()


def _end_pods(api, stopped):
    """Stands in for a kubelet: each Pod ends at once, in the phase that its label `outcome` names."""
    while not stopped.is_set():
        with suppress(ApiError, urllib3.exceptions.HTTPError):
            for event in api.watch("v1", "Pod", selector="outcome", timeout=3600):
                if event["type"] == "ADDED":
                    metadata = event["object"]["metadata"]
                    ended = {"metadata": {"uid": metadata["uid"]}, "status": {"phase": metadata["labels"]["outcome"]}}
                    with suppress(ApiError):  # it has been deleted meanwhile
                        api.patch("v1", "Pod", metadata["name"], metadata["namespace"], ended, "status")
        stopped.wait(0.1)
