# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Throw-away Kubernetes clusters made of the real programs, for tests, demos and benchmarks.

The control plane is the one that a rehearsal uses. It is imported by its path in the checkout, and not as part of the
collection, since Ansible allows one set of collections to a process, and the model test may load another checkout's.
"""

from __future__ import annotations

from plugins.plugin_utils._control_plane.cache import cache_dir, cached
from plugins.plugin_utils._control_plane.certificates import Authority
from plugins.plugin_utils._control_plane.ports import free_port
from plugins.plugin_utils._control_plane.supervisor import Supervisor

from .control_plane import ControlPlane
from .errors import CommandError, SandboxError, UnavailableError
from .images import BUSYBOX_IMAGE, build_image, python_base_image
from .node import NodeCluster, best_cluster, require_node_tier

__all__ = [
    "BUSYBOX_IMAGE",
    "Authority",
    "CommandError",
    "ControlPlane",
    "NodeCluster",
    "SandboxError",
    "Supervisor",
    "UnavailableError",
    "best_cluster",
    "build_image",
    "cache_dir",
    "cached",
    "free_port",
    "python_base_image",
    "require_node_tier",
]
