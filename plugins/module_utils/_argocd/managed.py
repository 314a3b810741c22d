# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a platform needs to know about the Applications among its objects."""

from __future__ import annotations

from collections.abc import Iterable

from .._client.cluster import Cluster
from .._client.deadline import Deadline
from .._client.errors import Forbidden
from .._client.objects import Key, Object, is_terminating, key_of
from .._client.reader import ClusterReader, Selection
from .._errors import InputError
from .._readiness.context import Context
from .._readiness.verdict import State
from .._values import shorten
from .changes import cascade_of, same_spec, with_refresh, with_spec, without_requests
from .hub import refuse_autonomous, refuse_mirror
from .kinds import APPLICATION_SETS, APPLICATIONS, is_served, is_set
from .lineage import is_controller
from .rules.application import GROUP, application, is_touched
from .rules.application_spec import canonical
from .rules.set_spec import as_rewritten
from .validation import check_spec, near_miss, unfamiliar_fields
from .waiting import ask_for_refresh
from .writing import Editor, refresh_stamp

__all__ = [
    "as_settled",
    "check_writable",
    "comparable",
    "is_application",
    "pending_deletions",
    "prepare",
    "same_spec",
    "settle",
]


def is_application(key: Key) -> bool:
    """Whether its removal reaches beyond the object itself."""
    return key.group == GROUP and key.kind in (APPLICATIONS.kind, APPLICATION_SETS.kind)


def prepare(obj: Object, place: str) -> Object:
    """An Application, validated, or a set, in the form that Argo CD leaves alone. Any other object as it is."""
    if not _is_plain_application(obj):
        return _with_rewritten_spec(obj) if is_application(key_of(obj)) else obj
    place = f"{place}: Application {obj['metadata']['name']}"
    check_spec(obj.get("spec"), place)
    # There may be no CRD to ask yet. A near miss is a typo; any other field may be a newer Argo CD's.
    for path, known in unfamiliar_fields(obj["spec"]).items():
        if nearest := near_miss(path.rpartition(".")[2], known):
            raise InputError(f"{place}: unknown field {path}; did you mean '{nearest}'?")
    # The controller consumes an operation or a refresh, so every apply would ask for it again.
    return {**comparable(obj), "spec": canonical(obj["spec"], for_writing=True)}


def settle(
    cluster: Cluster, desired: Object, live: Object, deadline: Deadline, *, changed: bool, revision: str = ""
) -> Object:
    """Finish what a server-side apply began: remove the keys that others added to the spec, and ask for a refresh.

    The refresh keeps a gate from believing a status that predates this change, and from waiting minutes for Argo CD
    to notice a fix, or the awaited `revision`, that was just pushed.
    """
    if not is_application(key_of(desired)) or is_terminating(live):
        return live
    writer = Editor(cluster, deadline)
    if is_set(desired):
        if changed and is_touched(live):
            return ask_for_refresh(writer, live) or live
        return live
    if changed:
        refuse_mirror(live)

    def change(current: Object) -> Object:
        is_ready = application(current, Context(revision=revision)).state is State.READY
        doubtful = is_touched(current) and (changed or not is_ready)
        stamp = refresh_stamp()
        return with_spec(with_refresh(current, stamp) if doubtful else current, desired, stamp)

    return writer.edit(live, change).after or live


def check_writable(cluster: ClusterReader, objects: Iterable[Object], deadline: Deadline) -> None:
    refuse_autonomous(cluster, filter(_is_plain_application, objects), deadline)


def as_settled(desired: Object, live: Object) -> Object:
    """What `settle` would make of the spec, for check mode."""
    return live if not _is_plain_application(desired) or same_spec(desired, live) else {**live, "spec": desired["spec"]}


def comparable(obj: Object) -> Object:
    """An Application without the differences that Argo CD makes and unmakes. Any other object as it is."""
    if "spec" not in obj or not is_application(key_of(obj)):
        return obj
    if is_set(obj):
        return _with_rewritten_spec(without_requests(obj))
    declared = {name: value for name, value in obj.items() if name not in ("status", "operation")}
    return {**without_requests(declared), "spec": canonical(obj["spec"])}


def pending_deletions(cluster: ClusterReader, objects: Iterable[Object], deadline: Deadline) -> str:
    """A warning if these objects install Argo CD while cascading deletions wait for a controller; else nothing."""
    installs = any(is_controller(obj["kind"], obj["metadata"]["name"]) for obj in objects)
    if not installs or not is_served(cluster, APPLICATIONS, deadline):
        return ""
    try:
        found = cluster.list(APPLICATIONS, Selection(metadata_only=True), deadline).objects
    except Forbidden:
        return ""
    pending = [str(key_of(app)) for app in found if is_terminating(app) and cascade_of(app) != "none"]
    if not pending:
        return ""
    return (
        f"Argo CD will finish deleting {shorten(pending)} as soon as it runs, workloads included. "
        "To keep those, first use slipway.k8s.application with state: absent and cascade: none"
    )


def _with_rewritten_spec(owner: Object) -> Object:
    return {**owner, "spec": as_rewritten(owner["spec"])} if isinstance(owner.get("spec"), dict) else owner


def _is_plain_application(obj: Object) -> bool:
    return key_of(obj).group_kind == (GROUP, APPLICATIONS.kind)
