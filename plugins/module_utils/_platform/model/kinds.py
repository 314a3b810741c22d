# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What counts as data, and how an object is deleted."""

from __future__ import annotations

from ..._client.objects import Key
from .marks import CLAIM, JOB, VOLUME, covers
from .stages import WORKLOADS

ANY_CLAIM = Key(*CLAIM, "", "")


def propagation_for(key: Key) -> str:
    """A workload is gone only when its Pods are. For a new kind, the garbage collector would take 40 s to say so."""
    return "Foreground" if key.group_kind in (*WORKLOADS, JOB) and key.kind != "Pod" else "Background"


def holds_data(key: Key, discard: tuple[str, ...]) -> bool:
    return key.group_kind in (CLAIM, VOLUME) and not (covers(discard, key) or covers(discard, ANY_CLAIM))
