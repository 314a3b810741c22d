# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The comparison of a desired object with the record and the cluster. It is pure."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ..._client.discovery import Resource
from ..._client.objects import Object, dig, is_terminating, uid_of, without_nulls
from ..model import apply_result, fields, marks
from ..model.component import Component, has_failed
from ..model.kinds import RUN_ONCE, TRIAL
from ..render.objects import DesiredObject
from ..store.format import Entry
from . import drift
from .autoscalers import scales_itself
from .change import Action, ObjectChange

UNREAD = "this account may not read it"
UNSEEN = "this account may not read the revision"


class Observed(NamedTuple):
    """What the cluster shows of one object."""

    live: Object | None
    #: We created or adopted it.
    owned: bool = False
    #: Its component has `adopt`, and nothing forbids that for this object.
    adoptable: bool = False
    #: An autoscaler has set its replicas to another number than the manifest's.
    autoscaled: bool = False


def compare(
    component: Component, desired: DesiredObject, resource: Resource | None, entry: Entry, seen: Observed, manager: str
) -> ObjectChange:
    live, adopts = seen.live, seen.adoptable and not seen.owned
    about = {"key": desired.key, "desired": desired, "resource": resource, "owned": seen.owned}
    change = ObjectChange(component.name, Action.NONE, before=live, after=live, live=live, **about)  # type: ignore[arg-type]
    if live is None or is_terminating(live):
        # A Job that has completed, and that its TTL removed. A Trial runs again, because its gate needs its result.
        if entry.done and entry.input == desired.digest and desired.key.group_kind != TRIAL:
            return replace(change, before=None, after=None, live=None)
        note = "once the one that is being deleted has gone" if live else ""
        change = replace(change, action=Action.CREATE, before=None, after=desired.body, note=note)
        cause = "drift" if entry.input in ("", desired.digest) else "both"
        return replace(change, cause=cause, changed_by=drift.UNKNOWN) if entry.uid and not entry.done else change
    if is_create_only(component, desired):
        return change
    if component.replace and desired.key.group_kind in RUN_ONCE and has_failed(live, component.ready):
        return replace(change, action=Action.REPLACE, after=desired.body, note="it had failed")
    if entry.input != desired.digest and (frozen := _changed_in_trial(desired, live)):
        return replace(change, action=Action.REPLACE, after=desired.body, note=f"{frozen} cannot be changed")
    if writers := [it for it in marks.managers_of(live) if it["manager"] == desired.reclaims]:
        editor, cause = (
            f"{desired.reclaims} at {writers[-1].get('time')}",
            "drift" if entry.input == desired.digest else "both",
        )
        return replace(
            change, action=Action.UPDATE, after=desired.body, owned=True, adopts=True, cause=cause, changed_by=editor
        )
    if (
        (entry.uid, entry.input) == (uid_of(live), desired.digest)
        and (entry.owned or not seen.adoptable)
        and entry.fields == fields.fields_digest(live, manager, desired.ignored)
        and fields.same_secret_values(desired.body, live, manager, desired.ignored)
        and (seen.autoscaled or not has_other_replicas(desired, live))
    ):
        return change
    note = "adopted" if adopts else "" if seen.owned else "it existed before, so teardown will leave it"
    change = replace(change, action=Action.UPDATE, after=desired.body, note=note, owned=seen.owned or adopts)
    return _with_cause(replace(change, adopts=adopts), entry, seen, manager)


def is_create_only(component: Component, desired: DesiredObject) -> bool:
    return desired.implicit or desired.create_only or component.handover


def _changed_in_trial(desired: DesiredObject, live: Object) -> str:
    """Only a webhook refuses such an update. Without one, the old result would pass for that of the new spec."""
    if desired.key.group_kind != TRIAL:
        return ""
    body = fields.with_live_values(desired.body, live, desired.ignored)
    changed = {str(keys[1]) for keys in apply_result.mismatches(body, live) if keys[0] == "spec" and keys[1:]}
    # No default goes into these two, so there a removal or a new order counts as well.
    for keys in (("spec", "runSpec", "spec"), ("spec", "parameterAssignments")):
        if without_nulls(dig(body, *keys) or None) != without_nulls(dig(live, *keys) or None):
            changed.add(keys[1])
    return ", ".join(f"spec.{name}" for name in sorted(changed - {"retainRun", "labels"}))


def has_other_replicas(desired: DesiredObject, live: Object) -> bool:
    body = fields.without(desired.body, fields.expanded(desired.body, desired.ignored))
    return dig(body, "spec", "replicas") not in (None, dig(live, "spec", "replicas"))


def _with_cause(change: ObjectChange, entry: Entry, seen: Observed, manager: str) -> ObjectChange:
    desired, live = change.desired, change.existing
    body = fields.with_live_values(desired.body, live, desired.ignored)
    is_redefined = entry.input != desired.digest
    # The first release stored neither of these two.
    known = entry._replace(ignored=entry.ignored or desired.ignored)
    if entry.secret_keys is None and not is_redefined:
        known = known._replace(secret_keys=drift.filled_keys(desired.body, desired.ignored))
    has_drifted = all(drift.has_drifted(it, live, manager) for it in (known, known._replace(ignored=entry.ignored)))
    if not (has_drifted or (drift.is_rescaled(known, live) and not (seen.autoscaled or scales_itself(live)))):
        return change
    if is_redefined and apply_result.is_applied(body, live, manager):  # by a run that was cut short
        return change
    cause = "both" if is_redefined else "drift"
    return replace(change, cause=cause, changed_by=drift.editor_of(live, manager, body))


def compare_unread(component: Component, desired: DesiredObject, resource: Resource, entry: Entry) -> ObjectChange:
    """For a Secret that this account may not read. The record tells only whether its keys and its metadata change."""
    action = Action.CREATE if not entry.uid else Action.UPDATE if entry.input != desired.digest else Action.NONE
    action = Action.NONE if entry.uid and component.handover else action
    about = {"key": desired.key, "desired": desired, "resource": resource, "uid": entry.uid, "unvalidated": UNREAD}
    return ObjectChange(component.name, action, after=desired.body, **about)  # type: ignore[arg-type]


def compare_unseen(
    component: Component,
    desired: DesiredObject,
    resource: Resource | None,
    entry: Entry,
    is_there: bool,
    has_drifted: bool,
) -> ObjectChange:
    """For an object of a revision that this account may not read."""
    action = Action.NONE
    if not is_there:
        action = Action.CREATE
    elif (desired.unseen_change or has_drifted) and not is_create_only(component, desired):
        action = Action.UPDATE
    uid = entry.uid if is_there else ""
    about = {"key": desired.key, "desired": desired, "resource": resource, "uid": uid, "unvalidated": UNSEEN}
    return ObjectChange(component.name, action, after=desired.body, **about)  # type: ignore[arg-type]
