# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The saved form of a plan (docs/reference/stored-formats.md): its checksum, its short forms, and reading one."""

from __future__ import annotations

import json
from collections.abc import Mapping
from contextlib import suppress
from itertools import accumulate
from typing import Any

from ..._client.deadline import Deadline
from ..._client.discovery import NAMESPACES
from ..._client.errors import Forbidden
from ..._client.objects import uid_of
from ..._client.reader import ClusterReader
from ..._errors import InputError
from ..model.fields import digest
from ..run import Run

FORMAT = 2
SavedPlan = dict[str, Any]
_BOUND = ("format", "platform", "action", "cluster", "approval")
_IDENTITY = ("component", "action", "kind", "namespace", "name")
#: AWX empties a result of over 700,000 characters. We keep to half of that, of which an approval takes its part first.
_ROOM, _ROOM_FOR_LISTS, _ROOM_FOR_A_WRITE = 330_000, 300_000, 28
_ROOM_FOR_CHANGES, _ROOM_FOR_PROBLEMS = 90_000, 30_000
_MOST_LISTED, _MOST_IMAGES = 50, 200


def identity_of_cluster(run: Run) -> dict[str, str]:
    """One cluster may have several addresses, so the UID of kube-system counts where the account may read it."""
    return {"server": run.cluster.connection.server, "uid": uid_of_cluster(run.cluster, run.brief())}


def uid_of_cluster(cluster: ClusterReader, deadline: Deadline) -> str:
    """The UID of kube-system. It is empty if the account may not read that."""
    system = None
    with suppress(Forbidden):
        system = cluster.get(NAMESPACES, None, "kube-system", deadline, metadata_only=True)
    return uid_of(system) if system else ""


def sealed(plan: SavedPlan) -> SavedPlan:
    return {**plan, "checksum": _checksum(plan)}


def _checksum(plan: Mapping[str, Any]) -> str:
    """It shows damage and edits. It is no signature: whoever can replace the file can approve anything."""
    listed = [[change[key] for key in _IDENTITY] for change in plan["changes"]]
    return f"{digest([plan[key] for key in _BOUND])}.{digest(listed)}"


def share_of_room(writes: int) -> float:
    """The share of its usual room that each list in a result gets, once an approval of this many writes is in."""
    return min(max((_ROOM - writes * _ROOM_FOR_A_WRITE) / _ROOM_FOR_LISTS, 0.05), 1)


def shortened(plan: SavedPlan) -> SavedPlan:
    """For a result: without the diffs, and with as many changes as fit. `omitted` counts the rest."""
    changes = [
        {key: value for key, value in change.items() if key not in ("fields", "schema")} for change in plan["changes"]
    ]
    room = _ROOM_FOR_CHANGES * share_of_room(len(changes))
    fitting = sum(size < room for size in accumulate(len(json.dumps(change)) for change in changes))
    rest = {"kept": plan["kept"][:_MOST_LISTED], "omitted": len(changes) - fitting}
    for name in ("unbound", "unchecked"):
        rest[name] = [{**entry, "subjects": entry["subjects"][:_MOST_LISTED]} for entry in plan[name]]
    sizes = accumulate(len(json.dumps(problem)) for problem in plan["problems"])
    rest["problems"] = plan["problems"][: sum(size < _ROOM_FOR_PROBLEMS for size in sizes)]
    rest |= {name: plan[name][:_MOST_IMAGES] for name in ("images", "images_left")}
    return sealed({**plan, "changes": changes[:fitting], **rest})


def read_plan(given: Any, where: str) -> SavedPlan:
    """What a run needs of a plan that somebody hands in. Raises unless it is whole, and of our format."""
    if not isinstance(given, Mapping) or not isinstance(given.get("format"), int) or "approval" not in given:
        raise InputError(f"{where} is not a plan of slipway.k8s. Nothing was changed")
    if given["format"] > FORMAT:
        raise InputError(
            f"{where} has format {given['format']}, and this version of slipway.k8s reads up to format {FORMAT}: "
            "upgrade the collection, or make a new plan. Nothing was changed"
        )
    if given["format"] < FORMAT:
        raise InputError(
            f"{where} has format {given['format']}, which does not bind the platform's settings. Make a new plan. "
            "Nothing was changed"
        )
    with suppress(KeyError, TypeError):
        # The compact form, for AWX's artifacts, has no `changes` at all.
        found, stated = _checksum({"changes": [], **given}).split("."), str(given["checksum"]).split(".")
        if found == stated or ("changes" not in given and found[0] == stated[0]):
            return {key: given[key] for key in _BOUND}
    raise InputError(f"{where} is damaged, or was edited. Make a new plan. Nothing was changed")


def require_fitting(run: Run, plan: SavedPlan) -> None:
    """Refuse a plan for another platform, action or cluster."""
    planned, here = plan["cluster"], identity_of_cluster(run)
    by = "uid" if planned["uid"] and here["uid"] else "server"
    if (plan["platform"], plan["action"]) != (run.name, run.action):
        what = f"the {plan['action']} of platform {plan['platform']}, and this is the {run.action} of {run.name}"
    elif planned[by] != here[by]:
        what = f"another cluster: {planned['server']} ({planned['uid']}), and this is {here['server']} ({here['uid']})"
    else:
        return
    raise InputError(f"the approved plan is for {what.replace(' ()', '')}. Nothing was changed")
