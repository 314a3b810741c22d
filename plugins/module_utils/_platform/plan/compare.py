# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The comparison of a desired object with the record and the cluster. It is pure."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ..._client.discovery import Resource
from ..._client.objects import Object, dig, is_terminating, uid_of, without_nulls
from ..model import apply_result, fields, flux, marks, takeover
from ..model.component import Component, has_failed
from ..model.kinds import RUN_ONCE, TRIAL
from ..render.objects import DesiredObject
from ..store.format import Entry
from . import drift
from .autoscalers import scales_itself
from .change import Action, ObjectChange, noted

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
    """The change that brings one object in line with its manifest. `manager` is the platform's field manager."""
    live = seen.live
    no_change = ObjectChange(
        component=component.name,
        action=Action.NONE,
        key=desired.key,
        desired=desired,
        resource=resource,
        owned=seen.owned,
        before=live,
        after=live,
        live=live,
    )
    if live is None or is_terminating(live):
        return _for_missing_object(no_change, entry)
    if is_create_only(component, desired):
        return no_change
    if why := _reason_to_replace(component, desired, entry, live):
        return replace(no_change, action=Action.REPLACE, after=desired.body, note=why)
    if reclaimed := _reclaim(no_change, entry):
        return reclaimed
    if _is_half_adopted(desired, entry, seen, live):
        seen, entry = seen._replace(owned=False, adoptable=True), entry._replace(owned=False)
    if _is_up_to_date(no_change, entry, seen, manager):
        return no_change
    return _with_cause(_with_version(_update(no_change, seen), manager), entry, seen, manager)


def _for_missing_object(no_change: ObjectChange, entry: Entry) -> ObjectChange:
    desired = no_change.desired
    # A Job that has completed, and that its TTL removed. A Trial runs again, because its gate needs its result.
    if entry.done and entry.input == desired.digest and desired.key.group_kind != TRIAL:
        return replace(no_change, before=None, after=None, live=None)
    note = "once the one that is being deleted has gone" if no_change.live else ""
    creation = replace(no_change, action=Action.CREATE, before=None, after=desired.body, note=note)
    if not entry.uid or entry.done:
        return creation
    # The record has its UID, so somebody has deleted it.
    cause = "drift" if entry.input in ("", desired.digest) else "both"
    return replace(creation, cause=cause, changed_by=drift.UNKNOWN)


def _reason_to_replace(component: Component, desired: DesiredObject, entry: Entry, live: Object) -> str:
    """Empty if an update may do. Most immutable fields show only when the server refuses that update."""
    if component.replace and desired.key.group_kind in RUN_ONCE and has_failed(live, component.ready):
        return "it had failed"
    if entry.input != desired.digest and (frozen := _changed_in_trial(desired, live)):
        return f"{frozen} cannot be changed"
    return ""


def _reclaim(no_change: ObjectChange, entry: Entry) -> ObjectChange | None:
    """The update that takes fields back from the manager that the manifest `reclaims` from, if that has any."""
    desired = no_change.desired
    writes = [write for write in marks.managers_of(no_change.existing) if write["manager"] == desired.reclaims]
    if not writes:
        return None
    return replace(
        no_change,
        action=Action.UPDATE,
        after=desired.body,
        owned=True,
        adopts=True,
        cause="drift" if entry.input == desired.digest else "both",
        changed_by=f"{desired.reclaims} at {writes[-1].get('time')}",
    )


def _is_half_adopted(desired: DesiredObject, entry: Entry, seen: Observed, live: Object) -> bool:
    """Whether the object counts as ours, although its earlier installer still has its fields."""
    came_with_a_release = entry.is_left_over and entry.uid == uid_of(live)
    return came_with_a_release or (seen.owned and seen.adoptable and flux.has_traces(live, desired.body))


def _is_up_to_date(no_change: ObjectChange, entry: Entry, seen: Observed, manager: str) -> bool:
    """Whether we have applied this manifest to this very object, and nobody has changed our fields since."""
    desired, live = no_change.desired, no_change.existing
    if entry.uid != uid_of(live) or entry.input != desired.digest:
        return False
    if seen.adoptable and not entry.owned:
        return False
    return (
        entry.fields == fields.fields_digest(live, manager, desired.ignored)
        and fields.same_secret_values(desired.body, live, manager, desired.ignored)
        and (seen.autoscaled or not has_other_replicas(desired, live))
    )


def _update(no_change: ObjectChange, seen: Observed) -> ObjectChange:
    update = replace(no_change, action=Action.UPDATE, after=no_change.desired.body)
    if seen.owned:
        return update
    if seen.adoptable:
        return replace(update, note="adopted", owned=True, adopts=True)
    return replace(update, note="it existed before, so teardown will leave it")


def _with_version(change: ObjectChange, manager: str) -> ObjectChange:
    if not (former := takeover.former_version(change.existing, manager, change.adopts)):
        return change
    return noted(replace(change, former_version=former), f"it moves from {former} to {change.desired.api_version}")


def is_create_only(component: Component, desired: DesiredObject) -> bool:
    return desired.implicit or desired.create_only or component.handover


def _changed_in_trial(desired: DesiredObject, live: Object) -> str:
    """Names the immutable fields of a Trial that the manifest changes.

    Only a webhook refuses such an update. Without one, the old result would pass for that of the new spec.
    """
    if desired.key.group_kind != TRIAL:
        return ""
    body = fields.with_live_values(desired.body, live, desired.ignored)
    changed = {str(keys[1]) for keys in apply_result.mismatches(body, live) if keys[0] == "spec" and keys[1:]}
    # The server adds no defaults to these two fields, so a removed or reordered item is a change as well.
    for keys in (("spec", "runSpec", "spec"), ("spec", "parameterAssignments")):
        if without_nulls(dig(body, *keys) or None) != without_nulls(dig(live, *keys) or None):
            changed.add(keys[1])
    return ", ".join(f"spec.{name}" for name in sorted(changed - {"retainRun", "labels"}))


def has_other_replicas(desired: DesiredObject, live: Object) -> bool:
    body = fields.without(desired.body, fields.expanded(desired.body, desired.ignored))
    return dig(body, "spec", "replicas") not in (None, dig(live, "spec", "replicas"))


def _with_cause(change: ObjectChange, entry: Entry, seen: Observed, manager: str) -> ObjectChange:
    """The update, marked as drift if somebody has changed our fields of the object."""
    desired, live = change.desired, change.existing
    body = fields.with_live_values(desired.body, live, desired.ignored)
    is_redefined = entry.input != desired.digest
    # A record may lack `ignored` and `secret_keys`, so the manifest's are taken in their place.
    known = entry._replace(ignored=entry.ignored or desired.ignored)
    if entry.secret_keys is None and not is_redefined:
        known = known._replace(secret_keys=drift.filled_keys(desired.body, desired.ignored))
    as_recorded = known._replace(ignored=entry.ignored)
    has_drifted = drift.has_drifted(known, live, manager) and drift.has_drifted(as_recorded, live, manager)
    is_scaled_by_hand = drift.is_rescaled(known, live) and not (seen.autoscaled or scales_itself(live))
    if not (has_drifted or is_scaled_by_hand):
        return change
    if is_redefined and apply_result.is_applied(body, live, manager):  # by a run that was cut short
        return change
    editor = drift.editor_of(live, manager, body)
    if editor == drift.UNKNOWN and change.former_version:  # this version may only hide some of our fields
        return change
    return replace(change, cause="both" if is_redefined else "drift", changed_by=editor)


def compare_unread(component: Component, desired: DesiredObject, resource: Resource, entry: Entry) -> ObjectChange:
    """For a Secret that this account may not read. The record tells only whether its keys and its metadata change."""
    action = Action.NONE
    if not entry.uid:
        action = Action.CREATE
    elif entry.input != desired.digest and not component.handover:
        action = Action.UPDATE
    return _unvalidated(component, desired, resource, action, entry.uid, UNREAD)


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
    return _unvalidated(component, desired, resource, action, entry.uid if is_there else "", UNSEEN)


def _unvalidated(
    component: Component, desired: DesiredObject, resource: Resource | None, action: Action, uid: str, why: str
) -> ObjectChange:
    return ObjectChange(
        component=component.name,
        action=action,
        key=desired.key,
        desired=desired,
        resource=resource,
        after=desired.body,
        uid=uid,
        unvalidated=why,
    )
