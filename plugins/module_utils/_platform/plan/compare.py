# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The comparison of a desired object with the record and the cluster. It is pure."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple

from ..._client.discovery import Resource
from ..._client.objects import Object, dig, is_terminating, uid_of
from ..._readiness.rules import judge
from ..._readiness.verdict import State
from ..desired.objects import DesiredObject
from ..model import fields
from ..model.component import Component
from ..model.kinds import JOB
from ..record.format import Entry
from .change import Action, ObjectChange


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
        if entry.done and entry.input == desired.digest:  # a Job that has completed, and that its TTL removed
            return replace(change, before=None, after=None, live=None)
        note = "once the one that is being deleted has gone" if live else ""
        return replace(change, action=Action.CREATE, before=None, after=desired.body, note=note)
    if is_create_only(component, desired):
        return change
    if component.replace and desired.key.group_kind == JOB and judge(live).state is State.FAILED:
        return replace(change, action=Action.REPLACE, after=desired.body, note="it had failed")
    if (
        (entry.uid, entry.input) == (uid_of(live), desired.digest)
        and (entry.owned or not seen.adoptable)
        and entry.fields == fields.fields_digest(live, manager, desired.ignored)
        and fields.same_secret_values(desired.body, live, manager, desired.ignored)
        and (seen.autoscaled or not has_other_replicas(desired, live))
    ):
        return change
    note = "adopted" if adopts else "" if seen.owned else "it existed before, so teardown will leave it"
    after = overlaid(live, fields.with_live_values(desired.body, live, desired.ignored))
    return replace(change, action=Action.UPDATE, after=after, note=note, owned=seen.owned or adopts, adopts=adopts)


def is_create_only(component: Component, desired: DesiredObject) -> bool:
    return desired.implicit or component.handover


def has_other_replicas(desired: DesiredObject, live: Object) -> bool:
    body = fields.without(desired.body, fields.expanded(desired.body, desired.ignored))
    return dig(body, "spec", "replicas") not in (None, dig(live, "spec", "replicas"))


def overlaid(live: Any, wanted: Any) -> Any:
    """A guess at what an apply makes of an object, for when the server cannot be asked."""
    if isinstance(live, dict) and isinstance(wanted, dict):
        return {**live, **{key: overlaid(live.get(key), value) for key, value in wanted.items()}}
    if isinstance(live, list) and isinstance(wanted, list) and len(live) == len(wanted):
        return [overlaid(*pair) for pair in zip(live, wanted, strict=True)]
    return wanted
