# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a reviewer must know of a change: whether Pods restart, and whether it can be undone. It is pure."""

from __future__ import annotations

from ..._client.objects import dig
from ..model import takeover
from ..model.kinds import HOLD_DATA, POD, RUN_ONCE, WORKLOADS
from .change import Action, Change, ObjectChange


def restarts(change: Change) -> bool:
    if change.restarts is not None or change.key is None:
        return bool(change.restarts)
    kind, spec = change.key.group_kind, dig(change.after, "spec")
    if change.action is Action.REPLACE:
        return kind in WORKLOADS and kind[1] != "CronJob"
    if change.action is not Action.UPDATE or kind[1] in ("CronJob", "ReplicaSet", "ReplicationController", "Job"):
        return False
    if kind == POD:
        return bool(dig(change.before, "spec", "containers") != dig(spec, "containers"))
    is_resumed = dig(change.before, "spec", "paused") and kind in WORKLOADS
    is_held = dig(spec, "paused") or dig(spec, "updateStrategy", "type") == "OnDelete"
    is_new = dig(spec, "template", "spec", "containers") and dig(change.before, "spec", "template") != spec["template"]
    return bool(is_new or is_resumed) and not is_held


def only_adopts(change: Change) -> bool:
    """Whether an adoption leaves the object as it is, apart from its marks."""
    if not (isinstance(change, ObjectChange) and change.adopts and change.action is Action.UPDATE):
        return False
    if change.cause != "definition" or change.former_version or not (change.before and change.after):
        return False
    return takeover.substance(change.before) == takeover.substance(change.after)


def irreversible(change: Change) -> str:
    """Why the change cannot be undone. Empty if it can."""
    kind = change.key.group_kind if change.key else None
    if change.irreversible:
        return change.irreversible
    if change.action is Action.RUN:
        return "a hook runs"
    if kind in RUN_ONCE and change.action in (Action.CREATE, Action.REPLACE):
        return f"a {kind[1]} runs"
    if kind in HOLD_DATA and change.action in (Action.DELETE, Action.REPLACE):
        return "what it holds is deleted"
    return "it is deleted and created again" if change.action is Action.REPLACE else ""
