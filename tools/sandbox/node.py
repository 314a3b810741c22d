# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A cluster with one real node, in a network of its own with no route out."""

from __future__ import annotations

import json
import os
import socket
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from plugins.plugin_utils._control_plane.supervisor import Command

from . import debian, images, node_config
from .control_plane import ControlPlane
from .errors import UnavailableError, nothing_may_be_left_out
from .isolation import NODE_ADDRESS, NODE_NAME, POD_RANGE, SERVICE_RANGE, Isolation
from .processes import run
from .programs import kube_proxy_program, kubelet_program
from .relay import Relay

PACKAGES = {
    "containerd": "containerd",
    "ctr": "containerd",
    "runc": "runc",
    f"{node_config.CNI_PROGRAMS}/bridge": "containernetworking-plugins",
    "ip": "iproute2",
    "nft": "nftables",
    "busybox": "busybox-static",
}


def require_node_tier() -> None:
    """Install what a node needs, or raise UnavailableError with the reason."""
    if sys.platform != "linux" or os.geteuid() != 0:
        raise UnavailableError("the node tier needs root on Linux")
    if run(["unshare", "--net", "--mount", "--pid", "--fork", "true"], check=False).returncode:
        raise UnavailableError("the node tier needs to create namespaces, which this machine forbids")
    if not os.access("/sys/fs/cgroup", os.W_OK) and not os.access("/sys/fs/cgroup/memory", os.W_OK):
        raise UnavailableError("the node tier needs to create cgroups, which are read-only here")
    debian.require("the node tier", PACKAGES)


def best_cluster() -> ControlPlane:
    """A NodeCluster if this machine can run one. Otherwise a ControlPlane, after one line that says why."""
    try:
        require_node_tier()
    except UnavailableError as error:
        if nothing_may_be_left_out():
            raise
        print(f"sandbox: leaving out whatever needs running Pods: {error}", file=sys.stderr)
        return ControlPlane()
    return NodeCluster()


class NodeCluster(ControlPlane):
    """A ControlPlane on which Pods run. `kubeconfig` works both outside and inside the node's network."""

    service_range = SERVICE_RANGE
    address = NODE_ADDRESS
    node_name = NODE_NAME
    tier = "node"

    def __enter__(self) -> NodeCluster:
        require_node_tier()
        self._kubelet, self._kube_proxy = kubelet_program(), kube_proxy_program()
        self._relays: list[Relay] = []
        return super().__enter__()

    def close(self) -> None:
        for relay in self._relays:
            relay.close()
        super().close()

    def load_image(self, archive: Path) -> None:
        """Import an OCI or Docker archive. Pods must use a tag other than `latest`, or never pull."""
        self._ctr("images", "import", Path(archive).resolve())

    def tag_image(self, image: str, name: str) -> None:
        """Let an image stand in for one that the node cannot pull."""
        self._ctr("images", "tag", "--force", image, name)

    def build_image(
        self, containerfile: Path, context: Path, tag: str, build_args: Mapping[str, str] | None = None
    ) -> str:
        """Build an image and load it. Returns the name for Pods to use."""
        self.load_image(images.build_image(containerfile, context, tag, build_args))
        return images.qualified(tag)

    def run_inside(
        self, *command: str | Path, input: str | None = None, check: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """Run one of this machine's programs in the node's network, where Pod and Service addresses work."""
        return run([*self._isolation.network, *command], env=self.env(), input=input, check=check)

    def connect(self, host: str, port: int, timeout: float = 10) -> socket.socket:
        """A TCP connection to a Pod's or a Service's address."""
        return self._isolation.connect(host, port, timeout)

    def forward(self, host: str, port: int, local_port: int = 0) -> int:
        """A port on 127.0.0.1 that leads to a Pod's or a Service's address for as long as the cluster lives."""
        relay = Relay(lambda: self.connect(host, port), local_port)
        self._relays.append(relay)
        return relay.port

    def _start(self) -> None:
        self._isolation = Isolation(self.supervisor)
        self.forward("127.0.0.1", self.port, local_port=self.port)
        self._start_containerd()
        super()._start()
        self.start_scheduler()
        self._start_kubelet()
        self.supervisor.wait_until("the node", self._node_is_ready)
        self._start_kube_proxy()
        self.supervisor.wait_until("Service addresses", self._services_work)

    def _launch(self, name: str, command: Command) -> None:
        super()._launch(name, [*self._isolation.network, *command])

    def _launch_on_node(self, name: str, command: Command) -> None:
        self.supervisor.start(name, [*self._isolation.everything, *command], {"PATH": debian.SYSTEM_PATH})

    def _network_flags(self) -> list[str]:
        client = self.authority.issue("kube-apiserver", ["system:masters"])
        return [
            "--bind-address=0.0.0.0",
            "--kubelet-preferred-address-types=InternalIP",
            f"--kubelet-certificate-authority={self.ca_file}",
            f"--kubelet-client-certificate={client.cert_file}",
            f"--kubelet-client-key={client.key_file}",
        ]

    def _ctr(self, *args: str | Path, check: bool = True) -> subprocess.CompletedProcess[str]:
        command = [*self._isolation.everything, "ctr", "--address", node_config.SOCKET, "-n", "k8s.io", *args]
        return run(command, env={"PATH": debian.SYSTEM_PATH}, check=check)

    def _start_containerd(self) -> None:
        cni, config = self.directory / "cni", self.directory / "containerd.toml"
        cni.mkdir()
        (cni / "pods.conflist").write_text(json.dumps(node_config.cni()))
        config.write_text(node_config.containerd(cni))
        self._launch_on_node("containerd", ["containerd", "--config", config])
        self.supervisor.wait_until("containerd", lambda: self._ctr("version", check=False).returncode == 0)
        for archive in images.busybox_images(self.directory):
            self.load_image(archive)

    def _start_kubelet(self) -> None:
        config = self.directory / "kubelet.json"
        serving = self.authority.issue("kubelet", hosts=[NODE_ADDRESS])
        config.write_text(json.dumps(node_config.kubelet(self.ca_file, serving)))
        flags = [
            f"--config={config}",
            f"--kubeconfig={self.kubeconfig}",
            f"--node-ip={NODE_ADDRESS}",
            "--root-dir=/run/kubelet",
        ]
        self._launch_on_node("kubelet", [self._kubelet, *flags])

    def _start_kube_proxy(self) -> None:
        flags = [
            f"--kubeconfig={self.kubeconfig}",
            "--proxy-mode=nftables",
            f"--cluster-cidr={POD_RANGE}",
            "--masquerade-all",  # replies between Pods on one bridge then need no br_netfilter
            # Zero leaves the host's connection tracking settings alone.
            "--conntrack-max-per-core=0",
            "--conntrack-tcp-timeout-established=0",
            "--conntrack-tcp-timeout-close-wait=0",
        ]
        self._launch_on_node("kube-proxy", [self._kube_proxy, *flags])

    def _node_is_ready(self) -> bool:
        status = json.loads(self._get(f"/api/v1/nodes/{NODE_NAME}") or "{}").get("status", {})
        return any((entry["type"], entry["status"]) == ("Ready", "True") for entry in status.get("conditions", []))

    def _services_work(self) -> bool:
        try:
            self.connect(self.api_service_address, 443, timeout=0.3).close()
        except OSError:
            return False
        return True
