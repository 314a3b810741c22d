# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Passes values along in an install: a component gets its final objects as it starts, and gives its outputs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from ...._client.objects import Key, Object
from ...._errors import InputError
from ...._readiness.paths import MISSING, expand
from ...model import fields
from ...model.component import Component, Output
from ...model.placeholders import OTHER_PLACEHOLDERS
from ...render.bundle import unknown_places
from ...render.objects import DesiredObject
from ...render.sources import ComponentSources
from ...store.entries import enter_objects, enter_sources
from ...store.format import Record
from ...store.working_record import WorkingRecord
from ..change import Action
from ..checks import refuse_emptied_sources, refuse_empty
from ..context import Context
from ..inputs import Inputs
from ..rendered import RenderedPlatform
from ..steps.bookkeeping import SaveRecord
from ..steps.flow import Plan
from ..steps.waits import Unknown
from .rollout import Rollout


class _PlannedObject(NamedTuple):
    """An object that a step so far has changed."""

    obj: DesiredObject
    action: Action
    #: Its component was rendered with placeholders.
    is_guessed: bool


class InstallOutputs:
    """Serves all the components of one install."""

    def __init__(self, context: Context, rendered: RenderedPlatform, inputs: Inputs, before: Record) -> None:
        """`before` is the record as the run found it."""
        self._context, self._builder, self._sources = context, rendered.builder, rendered.sources
        self._inputs, self._before, self._record = inputs, before, context.record
        self._guessed: set[str] = set()
        self._planned: dict[Key, _PlannedObject] = {}

    def may_change(self, component: str) -> bool:
        return component in self._inputs.users

    def start(self, rollout: Rollout, is_applied: bool) -> Plan[bool]:
        name, inputs, builder = rollout.component.name, self._inputs, self._builder
        if name not in inputs.users or not (inputs.is_outdated(name) or name in builder.state.unsettled):
            return True
        files, is_rendered = inputs.sources_of(name), False
        try:
            is_rendered = yield from self._render_with_known_values(name, files)
        finally:
            if not is_rendered:  # it may still have objects with placeholders
                builder.set_sources(name, files, provisional=True)
        if is_rendered and is_applied:
            yield from self._enter(rollout.component)
        return is_rendered

    def predict(self, rollout: Rollout, found: Mapping[str, Any]) -> dict[str, Any]:
        component = rollout.component
        is_guessed = component.name in self._guessed
        for obj in rollout.objects:
            if obj.key in rollout.actions:
                self._planned[obj.key] = _PlannedObject(obj, rollout.actions[obj.key], is_guessed)
        return {
            name: self._as_planned(output, found.get(name, self._inputs.output(name)))
            for name, output in component.outputs.items()
        }

    def finish(self, rollout: Rollout, outputs: Mapping[str, Any]) -> None:
        for name in rollout.component.outputs:
            self._inputs.learn(name, outputs.get(name, MISSING))

    def _render_with_known_values(self, name: str, files: ComponentSources) -> Plan[bool]:
        if not (when := self._inputs.unknowns(name)):
            self._render(name, files)
            if name not in self._builder.state.unknown:
                self._builder.customizer(name).require_matches()
            return True
        yield Unknown(InputError(f"it uses a value that is {when}"))
        if self._render_with_placeholders(name, files, when):
            return True
        self._builder.set_sources(name, replace(self._builder.state.sources[name], documents=[]))
        self._builder.build({name: []})
        self._context.result.note_unrendered(name, when)
        return False

    def _as_planned(self, output: Output, live: Any) -> Any:
        """The value that an output will have once the changes so far are made. MISSING if that is not known."""
        target = output.target
        subject, namespace = (target.kind.lower(), target.name), target.namespace or self._record.default_namespace
        named = (key for key in self._planned if (key.kind.lower(), key.name) == subject)
        key = next((key for key in named if key.namespace in ("", namespace)), None)
        if key is None:
            return live
        obj, action, is_guessed = self._planned[key]
        is_update = action is Action.UPDATE
        body = fields.without(obj.body, fields.expanded(obj.body, obj.ignored if is_update else ()))
        stated = output.value_in(body)
        if stated is MISSING or (is_update and stated == live):
            return live if is_update else MISSING
        is_drawn = self._context.result.unknowns.is_unbound(key, expand(body, output.path))
        # The server and other managers add to a map or a list.
        return MISSING if is_guessed or is_drawn or isinstance(stated, (dict, list)) else stated

    def _render(self, name: str, files: ComponentSources) -> None:
        if files.failure:
            raise InputError(files.failure)
        self._builder.set_sources(name, files)
        self._sources[name].render_again()

    def _render_with_placeholders(self, name: str, files: ComponentSources, when: str) -> bool:
        """Render it with several placeholders. If all give the same objects, only some fields are not known."""
        tries = (self._try(name, partial(self._inputs.other_sources_of, name, text)) for text in OTHER_PLACEHOLDERS)
        others = list(islice(filter(None, tries), 2))
        unknown = unknown_places(self._try(name, lambda: files), others)
        if not unknown:
            return False
        self._guessed.add(name)
        for key, places in unknown.items():
            self._context.result.unknowns.note_placeholders(key, places, when)
        self._context.result.notes.append(f"component {name}: some of its values are {when}")
        return True

    def _try(self, name: str, read: Callable[[], ComponentSources]) -> dict[Key, Object]:
        """The component's objects and hooks with these files, or none if it cannot be rendered with them."""
        with suppress(InputError):
            self._render(name, read())
            if name not in self._builder.state.unknown:
                return self._sources[name].bundle().bodies
        return {}

    def _enter(self, component: Component) -> Plan[None]:
        """Makes the checks that needed the final objects. Then it records the objects, before any is created."""
        record, state, names = self._record, self._builder.state, [component.name]
        refuse_empty(state, self._before, [component])
        generated = self._inputs.checker(self._before)
        if generated:
            generated.refuse_replacing(state, component.name)
        # On a copy, since a refusal must leave nothing marked for a later prune.
        trial = WorkingRecord(record.copy(), record.namespace)
        enter_objects(trial, state, names)
        refuse_emptied_sources(state, self._before, trial, [component])
        with record.transaction:
            moves = enter_objects(record, state, names)
            enter_sources(record, state, names, is_whole=False)
            if generated:
                generated.note_holders(state, names)
        self._context.entered(state, moves)
        if trial.added:
            yield SaveRecord()
