# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The Linux namespaces that a node lives in. Its processes, mounts and network all end with their first process."""

from __future__ import annotations

import ctypes
import shlex
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from plugins.plugin_utils._control_plane.supervisor import Supervisor

from .cgroups import NodeCgroups, hierarchies, joining
from .debian import SYSTEM_PATH

NODE_NAME = "sandbox"
NODE_ADDRESS = "10.244.0.1"
POD_RANGE = "10.244.0.0/24"
SERVICE_RANGE = "10.96.0.0/16"
BRIDGE = "pods0"

# The kubelet writes these host-wide settings unless it reads these values, so it is shown plain files.
KUBELET_TUNABLES = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1000000,
    "kernel/keys/root_maxbytes": 25000000,
}
_CLONE_NEWNET = 0x40000000


class Isolation:
    def __init__(self, supervisor: Supervisor) -> None:
        cgroups = NodeCgroups(supervisor)
        unshare = ["unshare", "--net", "--mount", "--propagation=private", "--uts", "--ipc", "--cgroup", "--pid"]
        command = [*joining(cgroups.roots), *unshare, "--fork", "--kill-child", "--mount-proc", "sh", "-ec", _script()]
        holder = supervisor.start("namespaces", command, {"PATH": SYSTEM_PATH})
        supervisor.wait_until("the node's namespaces", lambda: "isolated" in supervisor.log("namespaces").split())
        cgroups.delegate()
        self._namespaces = Path(f"/proc/{holder.pid}/ns")
        # Command prefixes: with the node's network only, and with everything of the node's.
        self.network = ["nsenter", f"--net={self._namespaces / 'net'}"]
        others = ["--mount", "--uts", "--ipc", "--cgroup", f"--pid={self._namespaces / 'pid_for_children'}"]
        self.everything = [*joining(cgroups.daemons), *self.network, f"--target={holder.pid}", *others]

    def connect(self, host: str, port: int, timeout: float = 10) -> socket.socket:
        """A TCP connection made from inside the node's network."""
        # A socket stays in the namespace that it was created in, and setns moves only the calling thread.
        with ThreadPoolExecutor(1) as thread:
            connection = thread.submit(self._socket_inside).result()
        try:
            connection.settimeout(timeout)
            connection.connect((host, port))
        except OSError:
            connection.close()
            raise
        return connection

    def _socket_inside(self) -> socket.socket:
        with (self._namespaces / "net").open("rb") as namespace:
            if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), _CLONE_NEWNET):
                raise OSError(ctypes.get_errno(), "could not enter the node's network")
        return socket.socket()


def _script() -> str:
    lines = [
        f"echo {NODE_NAME} > /proc/sys/kernel/hostname",
        # containerd, the kubelet and CNI have fixed paths under these three.
        "mount -t tmpfs -o mode=755 node /run",
        "mount -t tmpfs -o mode=755 node /var/log",
        "mkdir /run/upper /run/work /run/tunables",
        "mount -t overlay -o lowerdir=/var/lib,upperdir=/run/upper,workdir=/run/work node /var/lib",
    ]
    for path, value in KUBELET_TUNABLES.items():
        stand_in = f"/run/tunables/{Path(path).name}"
        lines += [f"echo {value} > {stand_in}", f"mount --bind {stand_in} /proc/sys/{path}"]
    for point, filesystem, options in hierarchies():  # mounted anew, each shows only the node's own cgroup
        kept = ",".join(option for option in options.split(",") if not option.startswith("release_agent="))
        lines += [shlex.join(["umount", point]), shlex.join(["mount", "-t", filesystem, "-o", kept, "node", point])]
    lines += [
        "mount --make-rshared /",
        "ip link set lo up",
        f"ip link add {BRIDGE} address 02:00:00:00:00:01 type bridge",  # or it changes as Pods come and go
        f"ip address add {NODE_ADDRESS}/24 dev {BRIDGE}",
        f"ip link set {BRIDGE} up",
        f"ip route add {SERVICE_RANGE} dev {BRIDGE}",
        "echo 1 > /proc/sys/net/ipv4/ip_forward",
        "echo isolated",
        "while :; do sleep 86400 & wait; done",  # as process 1, the shell reaps orphans while it waits
    ]
    return "\n".join(lines)
