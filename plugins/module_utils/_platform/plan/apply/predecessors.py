# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""An object that needs what another of ours still holds, as a renamed Service needs its node port."""

from __future__ import annotations

import re
import time

from ...._client.deadline import Deadline
from ...._client.errors import ApiError
from ...._client.objects import Object, key_of
from ...._errors import SlipwayError
from ...model import fields
from ...model.component import Component
from ...model.definition import is_among
from ...render.state import DesiredState
from ...store.format import LEAVING, Entry
from ..change import Action, ObjectChange
from ..context import Context
from ..live import LiveObjects
from ..removal.component_decisions import ComponentDecisions
from ..removal.requests import removal_request
from ..steps.flow import Plan

_SHORTEST_VALUE = 3


def holds(holder: Object, body: Object, error: ApiError) -> bool:
    """Whether the server's refusal names this object, or a value that both it and the manifest have."""
    key, text = key_of(holder), " ".join(cause.get("message", "") for cause in error.causes) or error.server_message
    if "exceeded quota" in text:
        return key.namespace == key_of(body).namespace
    words = set(re.findall(r"[\w./:-]*\w", text.replace(f'"{key_of(body).name}"', "")))
    is_named = "/".join(filter(None, (key.namespace, key.name))) in words
    return is_named or bool({value for _name, value in _values(holder) & _values(body)} & words)


def _values(obj: Object) -> set[tuple[str | int, str]]:
    found = ((keys[-1], str(value)) for keys, value in fields.leaves(obj.get("spec") or {}) if keys)
    return {(name, text) for name, text in found if len(text) >= _SHORTEST_VALUE}


class Predecessors:
    """Makes way for one object that the server has refused because something is taken."""

    def __init__(self, context: Context, live: LiveObjects, desired: DesiredState, deadline: Deadline) -> None:
        self._context, self._live, self._desired, self._deadline = context, live, desired, deadline
        self._run, self._record = context.run, context.record

    def make_way(self, component: Component, change: ObjectChange, error: ApiError) -> Plan[str]:
        """Returns a note if one of our objects has let go of it, or is about to. Raises if that is not allowed."""
        since, body, notes = time.monotonic(), change.desired.body, []
        wanted = {obj.key: obj for _name, obj in self._desired.listed()}
        for entry in self._record.listed():
            if entry.key.group_kind != change.key.group_kind or entry.key == change.key or not entry.uid:
                continue
            holder = self._live.find(change.served, entry.key, since, self._deadline)
            if not (holder and holds(holder, body, error)):
                continue
            if entry.state == LEAVING:
                yield from self._prune_now(component, change, entry, error)
                notes.append(f"it takes the place of {entry.key}, with a gap in service")
            elif entry.key in wanted and not holds(wanted[entry.key].body, body, error):
                if entry.component != component.name and not self._has_started(entry.component):
                    remedy = f"Put {entry.component} in `needs`, so that it lets go first"
                    raise SlipwayError(f"{error}. {entry.key} holds that now. {remedy}") from error
                notes.append(f"once {entry.key} has let go of what it needs")
        return "; ".join(notes)

    def _has_started(self, component: str) -> bool:
        return self._context.result.reports[component].started is not None

    def _prune_now(self, component: Component, change: ObjectChange, entry: Entry, error: ApiError) -> Plan[None]:
        run, platform = self._run, self._desired.platform
        held = f"{error}. {entry.key} holds that, and has left the definition"
        if not (run.options.prune and is_among(entry.component, run.options.only)):
            raise SlipwayError(f"{held}, but this run does not prune it") from error
        if not component.replace:
            raise SlipwayError(f"{held}. To delete that first, set `replace: true` on the component") from error
        is_dropped = entry.component not in platform.components
        if is_dropped and self._record.components[entry.component].settings.before_delete:
            raise SlipwayError(f"{held}, but its before_delete tasks come first. Remove it in a run of its own")

        request = removal_request(run, self._record, platform, entry.component, [entry], False)
        scope = self._context.removal_scope()
        scope.add(request, [entry])
        decisions = ComponentDecisions(scope, self._live, request)
        decisions.look([entry])
        decisions.guard_data()
        decisions.guard_credentials()
        if (decision := decisions.by_key[entry.key]).action is not Action.DELETE:
            raise SlipwayError(f"{held}, but it stays, because {decision.reason}") from error
        report = self._context.result.reports[component.name]
        yield from decisions.delete(decisions.deletions(), report, f"to make way for {change.key}")
        self._record.drop(entry.key)
