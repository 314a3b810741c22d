# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A cgroup of the node's own in every hierarchy, so that all it creates can be removed in one go."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from plugins.plugin_utils._control_plane.supervisor import Supervisor

_ROOT = "/sys/fs/cgroup"


class Hierarchy(NamedTuple):
    mount_point: str
    filesystem: str
    options: str


def hierarchies() -> list[Hierarchy]:
    mounts = (Hierarchy(*line.split()[1:4]) for line in Path("/proc/self/mounts").read_text().splitlines())
    return [mount for mount in mounts if mount.filesystem.startswith("cgroup") and mount.mount_point.startswith(_ROOT)]


class NodeCgroups:
    """`roots` is what the node sees as the top. Its daemons live in `daemons`: cgroup v2 allows only leaves."""

    def __init__(self, supervisor: Supervisor) -> None:
        self.roots = [parent / supervisor.directory.name for parent in _parents()]
        self.daemons = [root / "daemons" for root in self.roots]
        for root in self.roots:
            supervisor.remove_later(root)
        for folder in (*self.roots, *self.daemons):
            _create(folder)

    def delegate(self) -> None:
        """Move the first processes to the leaf, and hand the controllers down."""
        for root, leaf in zip(self.roots, self.daemons, strict=True):
            for pid in (root / "cgroup.procs").read_text().split():
                (leaf / "cgroup.procs").write_text(pid)
            if root.parent == Path(_ROOT):
                for controller in (root / "cgroup.controllers").read_text().split():
                    (root / "cgroup.subtree_control").write_text(f"+{controller}")


def joining(folders: list[Path]) -> list[str]:
    """A command prefix that runs the rest of the command in these cgroups."""
    script = 'while [ "$1" != -- ]; do echo $$ > "$1/cgroup.procs" || exit; shift; done; shift; exec "$@"'
    return ["sh", "-c", script, "sh", *map(str, folders), "--"]


def _parents() -> Iterator[Path]:
    """Below the caller's own cgroup, whose limits then hold. Pure cgroup v2 can delegate only from the top."""
    own = [line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines()]
    for hierarchy in hierarchies():
        top = Path(hierarchy.mount_point)
        options = hierarchy.options.split(",") if hierarchy.filesystem == "cgroup" else [""]
        path = next((path for controllers, path in own if controllers.split(",")[0] in options), "/")
        below = top / path.lstrip("/")
        yield below if hierarchy.mount_point != _ROOT and below.is_dir() else top


def _create(folder: Path) -> None:
    folder.mkdir()
    if (folder / "tasks").exists() and (folder / "cpuset.cpus").exists():  # a new v1 cpuset admits no process
        for name in ("cpuset.cpus", "cpuset.mems"):
            (folder / name).write_text((folder.parent / name).read_text())
