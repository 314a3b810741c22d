# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The collection's control plane, with what tests need of it: its tools, and ways to stop and start its parts."""

from __future__ import annotations

import json
import os
import subprocess
import uuid
from pathlib import Path

from plugins.plugin_utils._control_plane import control_plane

from .processes import run
from .programs import control_plane_programs


def redirects_clients(variable: str) -> bool:
    """Whether an environment variable could send a Kubernetes client somewhere other than the sandbox."""
    return control_plane.redirects_clients(variable) or variable.lower().endswith("_proxy")


class ControlPlane(control_plane.ControlPlane):
    """Use as `with ControlPlane() as cluster:`. Pods never run on it."""

    tier = "control-plane"
    # As on most real clusters. RBAC lets a stranger read only the server's version and health.
    answers_anonymous_requests = True

    def __init__(self) -> None:
        super().__init__(control_plane_programs())

    def env(self) -> dict[str, str]:
        """The environment for a child process that should see this cluster and no other."""
        env = {name: value for name, value in os.environ.items() if not redirects_clients(name)}
        env["PATH"] = os.pathsep.join([str(self.bin_dir), env.get("PATH", os.defpath)])
        env["KUBECONFIG"] = str(self.kubeconfig)
        env["SLIPWAY_SANDBOX"] = self.tier
        env["KUBERC"] = "off"
        for name in ("KUBECACHEDIR", "HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME"):
            env[name] = str(self.directory / name.lower())
        return env

    def kubectl(
        self, *args: str | Path, input: str | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        return run([self.bin_dir / "kubectl", *args], env=self.env(), input=input, check=check)

    def stop_apiserver(self) -> None:
        """Kill the API server, as a crash would. Its data stays."""
        self.supervisor.stop("kube-apiserver")

    def stop_controller_manager(self) -> None:
        self.supervisor.stop("kube-controller-manager")

    def restart_controller_manager(self) -> None:
        """Start afresh, so that the garbage collector knows new kinds now and not within 30 s."""
        self.stop_controller_manager()
        # The garbage collector removes this once it has listed every kind.
        gone = {"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": str(uuid.uuid4())}
        name = f"sandbox-probe-{uuid.uuid4().hex[:8]}"
        probe = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "ownerReferences": [gone]}}
        self.kubectl("create", "-n", "kube-public", "--validate=false", "-f", "-", input=json.dumps(probe))
        self._start_controller_manager()
        path = f"/api/v1/namespaces/kube-public/configmaps/{name}"
        self.supervisor.wait_until("the garbage collector", lambda: self._get(path) is None)

    def _go_settings(self, program: str) -> dict[str, str]:
        """Tests that run side by side limit each program's threads."""
        threads = {"GOMAXPROCS": os.environ["GOMAXPROCS"]} if "GOMAXPROCS" in os.environ else {}
        return {**super()._go_settings(program), **threads}
