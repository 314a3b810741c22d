# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Changes to an Application, as pure functions: each returns a new object and leaves its argument alone."""

from __future__ import annotations

from collections.abc import Mapping

from .._client.objects import Object, annotations_of, dig, is_terminating
from .kinds import is_set
from .rules.agent import is_relayed
from .rules.application import HYDRATE, REFRESH, SET_REFRESH, UNFINISHED_PHASES
from .rules.application_spec import canonical, identical
from .rules.sync_windows import has_running_hooks

RESOURCES_FINALIZER = "resources-finalizer.argocd.argoproj.io"
CASCADES = ("foreground", "background", "none")
REFRESH_TIME = f"{REFRESH}-timestamp"
#: The annotations that ask something of a controller, and so are no part of what is declared.
REQUESTS = (REFRESH, REFRESH_TIME, HYDRATE, f"{HYDRATE}-timestamp", SET_REFRESH)
_HOOK_FINALIZERS = ("pre-delete-finalizer.argocd.argoproj.io", "post-delete-finalizer.argocd.argoproj.io")
_CASCADE_BY_FINALIZER = {
    RESOURCES_FINALIZER: "foreground",
    f"{RESOURCES_FINALIZER}/foreground": "foreground",
    f"{RESOURCES_FINALIZER}/background": "background",
}


def same_spec(desired: Object, live: Object) -> bool:
    """Whether two Applications have one spec, in Argo CD's canonical form."""
    return identical(canonical(desired.get("spec") or {}), canonical(live.get("spec") or {}))


def with_metadata(obj: Object, **fields: object) -> Object:
    """An empty value removes its field, as it does on the server."""
    merged = {**obj["metadata"], **fields}
    return {**obj, "metadata": {name: value for name, value in merged.items() if value or name not in fields}}


def with_entries(obj: Object, field: str, entries: Mapping[str, str | None]) -> Object:
    """Set labels or annotations, and keep the others. None removes one."""
    merged = {**(obj["metadata"].get(field) or {}), **entries}
    return with_metadata(obj, **{field: {key: value for key, value in merged.items() if value is not None}})


def with_refresh(obj: Object, stamp: str, *, hard: bool = False) -> Object:
    """A new `stamp` keeps Argo CD from counting a refresh that is under way as the answer.

    A pending hard request covers a normal one. On a hub, a request to hydrate stays after it was answered.
    """
    if is_set(obj):
        return with_entries(obj, "annotations", {SET_REFRESH: "true"})
    entries: dict[str, str] = {}
    for name in (REFRESH, HYDRATE) if dig(obj, "spec", "sourceHydrator") else (REFRESH,):
        pending = annotations_of(obj).get(REFRESH if is_relayed(obj) else name)
        entries |= {name: "hard" if hard or pending == "hard" else "normal", f"{name}-timestamp": stamp}
    return with_entries(obj, "annotations", entries)


def without_requests(obj: Object) -> Object:
    return with_entries(obj, "annotations", dict.fromkeys(REQUESTS))


def with_spec(live: Object, desired: Object, stamp: str) -> Object:
    """Asking for a refresh in the same write is what later shows that the status is about this spec."""
    if same_spec(desired, live):
        return live
    return with_refresh({**live, "spec": canonical(desired["spec"], for_writing=True)}, stamp)


def finalizers_of(obj: Object) -> list[str]:
    return list(obj["metadata"].get("finalizers") or [])


def is_resources_finalizer(name: str) -> bool:
    return name in _CASCADE_BY_FINALIZER


def cascade_of(obj: Object) -> str:
    """What Argo CD would do on deletion. Of several finalizers, it obeys the first."""
    return next((_CASCADE_BY_FINALIZER[name] for name in finalizers_of(obj) if is_resources_finalizer(name)), "none")


def finalizers_for(present: list[str], cascade: str) -> list[str]:
    """The list with one resources finalizer that means `cascade`, or with none."""
    fitting = [name for name in present if _CASCADE_BY_FINALIZER.get(name) == cascade]
    usual = [name for name, meaning in _CASCADE_BY_FINALIZER.items() if meaning == cascade]
    chosen = (fitting or usual)[:1]
    kept = [name for name in present if name in chosen or not is_resources_finalizer(name)]
    return list(dict.fromkeys([*kept, *chosen]))


def with_cascade(obj: Object, cascade: str) -> Object:
    """An object that is being deleted may lose finalizers, but gain none: then it is left as it is."""
    present = finalizers_of(obj)
    wanted = finalizers_for(present, cascade)
    if is_terminating(obj) and not set(wanted) <= set(present):
        return obj
    return with_metadata(obj, finalizers=wanted)


def without_delete_hooks(obj: Object) -> Object:
    """Argo CD puts these finalizers back at its next comparison, unless the deletion has begun by then."""
    kept = [name for name in finalizers_of(obj) if name.partition("/")[0] not in _HOOK_FINALIZERS]
    return with_metadata(obj, finalizers=kept)


def has_delete_hooks(obj: Object) -> bool:
    return finalizers_of(without_delete_hooks(obj)) != finalizers_of(obj)


def without_auto_sync(obj: Object) -> Object:
    """For an Application, or the template of one."""
    if dig(obj, "spec", "syncPolicy", "automated") is None:
        return obj
    policy = {name: value for name, value in obj["spec"]["syncPolicy"].items() if name != "automated"}
    return {**obj, "spec": {**obj["spec"], "syncPolicy": policy}}


def with_operation_state(obj: Object, state: Object | None) -> Object:
    if state is None and dig(obj, "status", "operationState") is None:
        return obj
    status = {name: value for name, value in (obj.get("status") or {}).items() if name != "operationState"}
    return {**obj, "status": {**status, "operationState": state} if state else status}


def with_termination(obj: Object, now: str) -> Object:
    """Ask the controller to end the operation, if there is one. Removing `operation` would strand its hooks."""
    if obj.get("operation") is None:
        return obj
    state = dig(obj, "status", "operationState") or {}
    if state.get("phase") not in UNFINISHED_PHASES:
        state = {"operation": obj["operation"], "startedAt": now}  # not started: any state is an earlier one's
    return with_operation_state(obj, {**state, "phase": "Terminating"})


def why_not_withdrawn(obj: Object) -> str:
    """Why only the controller can end the operation, if that is so."""
    if is_relayed(obj):
        return "an agent runs it"
    return "its hooks have started" if has_running_hooks(obj) else ""


def with_withdrawal(obj: Object, now: str) -> Object:
    """End an operation that a sync window blocks. The controller would not even terminate it until the window opens.

    One that cannot be withdrawn is only marked for termination.
    """
    obj = with_termination(obj, now)
    if obj.get("operation") is None or why_not_withdrawn(obj):
        return obj
    ended = {"phase": "Failed", "message": "Operation withdrawn while a sync window was closed", "finishedAt": now}
    rest = {name: value for name, value in obj.items() if name != "operation"}
    return with_operation_state(rest, {**obj["status"]["operationState"], **ended})
