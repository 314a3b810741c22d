# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Configuration files for the node's programs."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from plugins.plugin_utils._control_plane.certificates import KeyPair

from .images import PAUSE_IMAGE
from .isolation import BRIDGE, NODE_ADDRESS, POD_RANGE

CNI_PROGRAMS = "/usr/lib/cni"
SOCKET = "/run/containerd/containerd.sock"  # /run is the node's own


def containerd(cni_config: Path) -> str:
    return f"""
version = 2
root = "/run/containerd-root"
state = "/run/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[grpc]
  address = "{SOCKET}"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "{PAUSE_IMAGE}"
  restrict_oom_score_adj = true
  disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "{CNI_PROGRAMS}"
  conf_dir = "{cni_config}"
"""


def cni() -> dict[str, Any]:
    addresses = {"type": "host-local", "ranges": [[{"subnet": POD_RANGE, "gateway": NODE_ADDRESS}]]}
    bridge = {"type": "bridge", "bridge": BRIDGE, "isDefaultGateway": True, "hairpinMode": True, "ipam": addresses}
    return {"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]}


def kubelet(ca_file: Path, serving: KeyPair) -> dict[str, Any]:
    return {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": f"unix://{SOCKET}",
        "tlsCertFile": str(serving.cert_file),
        "tlsPrivateKeyFile": str(serving.key_file),
        "authentication": {"x509": {"clientCAFile": str(ca_file)}},
        "cgroupDriver": "cgroupfs",
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "failSwapOn": False,
        "resolvConf": "",
        "volumePluginDir": "/run/volume-plugins",
        "makeIPTablesUtilChains": False,
        "localStorageCapacityIsolation": False,
        # An image that was collected could never be pulled again.
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%"},
        "syncFrequency": "5s",  # how soon a changed Secret or ConfigMap reaches a volume
    }
