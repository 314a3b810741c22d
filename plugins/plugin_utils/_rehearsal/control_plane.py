# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The control plane of a rehearsal. It calls no webhook, and can open no connection but the one to its own etcd."""

from __future__ import annotations

import json
from pathlib import Path

from .._control_plane.control_plane import ControlPlane

#: kubeadm's. A chart may give its Service a fixed address in it, as those for DNS do.
USUAL_SERVICE_RANGE = "10.96.0.0/12"
# The API server sends all that it would dial through a proxy at a socket file, which does not exist.
_DEAD_END = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": "no-way-out"}}}
_SERVERS_BYTES = 900 * 2**20
_EGRESS = {
    "apiVersion": "apiserver.k8s.io/v1beta1",
    "kind": "EgressSelectorConfiguration",
    "egressSelections": [{"name": name, "connection": _DEAD_END} for name in ("cluster", "controlplane")],
}


class RehearsalControlPlane(ControlPlane):
    disabled_admission = (*ControlPlane.disabled_admission, "MutatingAdmissionWebhook", "ValidatingAdmissionWebhook")

    def __init__(self, bin_dir: Path, service_range: str, more_memory: int) -> None:
        """`more_memory` is the bytes that the API server will need for what the cluster has before the platform."""
        super().__init__(bin_dir)
        self.service_range, self._more_memory = service_range, more_memory

    def _start(self) -> None:
        (self.directory / "egress.json").write_text(json.dumps(_EGRESS), encoding="utf-8")
        super()._start()
        self.start_scheduler()

    def _go_settings(self, program: str) -> dict[str, str]:
        """A CI runner has little memory. Above this soft limit, the API server only collects garbage more often."""
        if program != "kube-apiserver":
            return {"GOGC": "75"}
        return {**super()._go_settings(program), "GOMEMLIMIT": str(_SERVERS_BYTES + self._more_memory)}

    def _apiserver_flags(self) -> list[str]:
        # Each change of a large CRD's status leaves a copy of it in etcd until that is compacted.
        flags = ["--egress-selector-config-file=egress.json", "--etcd-compaction-interval=15s"]
        return [*super()._apiserver_flags(), *flags]

    def _controller_manager_flags(self) -> list[str]:
        # These two act by the clock, so the result would depend on the time of day and the speed of the machine.
        by_the_clock = "--controllers=-cronjob-controller,-ttl-after-finished-controller"
        return [*super()._controller_manager_flags(), by_the_clock, "--pvclaimbinder-sync-period=1s"]
