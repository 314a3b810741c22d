# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The rule for Argo CD's ApplicationSet.

Its status does not say which spec it is about, and the controller writes nothing for a change that alters no
Application. So a set that has been changed is compared with its Applications, and where that does not settle it, the
times in managedFields tell whether the controller has been at work since.
"""

from __future__ import annotations

import contextlib
from dataclasses import replace
from datetime import datetime

from ..._readiness.context import Context
from ..._readiness.status import UNREPORTED, Object, conditions, dig, group_of, mapping, mappings, text, was_changed
from ..._readiness.verdict import Verdict, progressing, ready
from .application import GROUP, SET_REFRESH
from .set_template import compare

#: A change wakes the controller at once. This is how long it gets to show that.
PATIENCE_SECONDS = 30
#: A write may come from a pass that began before the change, or is not over.
QUIET_SECONDS = 5
UNANSWERED = "no controller has answered the refresh request yet"
GENERATED = "its Applications are generated"
_CONTROLLER = "argocd-applicationset-controller"


def application_set(obj: Object, context: Context) -> Verdict:
    if objection := _objection(obj):
        return progressing(objection)
    return _after_change(obj, context) if was_changed(obj) else ready(GENERATED)


def is_set(obj: Object) -> bool:
    return (group_of(obj), obj.get("kind")) == (GROUP, "ApplicationSet")


def needs_applications(obj: Object) -> bool:
    """Whether it is a set whose verdict depends on its Applications."""
    return is_set(obj) and was_changed(obj) and not _objection(obj)


def write_times(obj: Object) -> list[Object]:
    """Of a set's managedFields, the little that the rule reads."""
    entries = mappings(obj, "metadata", "managedFields")
    return [{**entry, "fieldsV1": {field: {} for field in mapping(entry, "fieldsV1")}} for entry in entries]


def slim_application(app: Object) -> Object:
    """The little that the rule reads. Whoever wrote the owner reference is the set's controller."""
    entries = mappings(app, "metadata", "managedFields")
    own = [
        {"time": entry.get("time")} for entry in entries if dig(entry, "fieldsV1", "f:metadata", "f:ownerReferences")
    ]
    metadata = {key: dig(app, "metadata", key) for key in ("name", "ownerReferences", "deletionTimestamp")}
    return {"metadata": {**metadata, "managedFields": own}, "spec": app.get("spec")}


def _objection(obj: Object) -> str:
    """What the set itself says against being ready. Empty if nothing."""
    found = conditions(obj)
    error, generated = found.get("erroroccurred"), found.get("resourcesuptodate")
    if error and error.true:
        return error.detail
    if generated is None:
        return UNREPORTED
    if dig(obj, "metadata", "annotations", SET_REFRESH) is not None:
        return UNANSWERED
    if (rollout := found.get("rolloutprogressing")) and rollout.true:
        return rollout.detail
    return "" if generated.true else generated.detail


def _after_change(obj: Object, context: Context) -> Verdict:
    found = compare(obj, context.owned)
    if found.difference and not found.is_excused:
        advice = "if the controller's --policy is the cause, give the set the same syncPolicy.applicationsSync"
        return progressing(f"the set was changed, but {found.difference} ({advice})", unproven=True)
    if found.is_exact:
        return ready(GENERATED)
    if context.owned is None:  # Waiting would show this account nothing more.
        return _ready_unproven("this account may not list Applications in the set's namespace")
    changed, heard = _changed_at(obj), _heard_at(obj, context.owned)
    if found.difference:  # A field can be removed without leaving a time, so no write outweighs this.
        doubt = f"{found.difference}, as the set's own settings may allow"
    else:
        doubt = "" if 0 < changed < heard else "the controller has written nothing since"
    due = min(changed + PATIENCE_SECONDS, float("inf") if doubt else heard + QUIET_SECONDS)
    if context.now is not None and context.now < due:
        why = doubt or "the controller may still be at work"
        waiting = f"it has just been changed, and {why}; giving that up to {PATIENCE_SECONDS}s from the change"
        return progressing(waiting, unproven=True)
    return _ready_unproven(doubt) if doubt else ready(GENERATED)


def _ready_unproven(doubt: str) -> Verdict:
    warning = f"taken for ready without proof that its last change has been acted on: {doubt}"
    return replace(ready(GENERATED), warning=warning, unproven=True)


def _changed_at(obj: Object) -> float:
    """When the spec was last changed. The empty fields that the controller adds to it do not count."""
    entries = (entry for entry in mappings(obj, "metadata", "managedFields") if entry.get("manager") != _CONTROLLER)
    return _latest([entry for entry in entries if "f:spec" in mapping(entry, "fieldsV1")])


def _heard_at(obj: Object, applications: list[Object]) -> float:
    """When the controller last wrote the set's status, or one of its Applications."""
    reports = [entry for entry in mappings(obj, "metadata", "managedFields") if entry.get("subresource") == "status"]
    writes = [entry for app in applications for entry in mappings(app, "metadata", "managedFields")]
    return _latest(reports + writes)


def _latest(entries: list[Object]) -> float:
    with contextlib.suppress(ValueError):
        return datetime.strptime(max(text(entry, "time") for entry in entries), "%Y-%m-%dT%H:%M:%S%z").timestamp()
    return 0
