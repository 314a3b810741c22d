# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Passes values along the graph: a component gets its final objects as it starts, and gives its outputs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

from ...._client.objects import Key, Object, key_of
from ...._errors import InputError
from ...._readiness.paths import MISSING, Keys, expand
from ...execute.executor import Executor
from ...execute.extension import Extension
from ...model import fields
from ...model.component import Output
from ...model.composing import OTHER_PLACEHOLDERS
from ...render.builder import DesiredStateBuilder
from ...render.objects import DesiredObject
from ...render.sources import ComponentSources
from ...store.entries import enter_objects, enter_sources
from ...store.format import Record
from ...store.working_record import WorkingRecord
from ..change import Action
from ..checks import refuse_emptied_sources, refuse_empty
from ..inputs import Inputs
from .rollout import Rollout


class Feeder:
    """Serves all the components of one install."""

    def __init__(
        self,
        executor: Executor,
        builder: DesiredStateBuilder,
        extensions: Sequence[Extension],
        inputs: Inputs,
        before: Record,
    ) -> None:
        """`before` is the record as the run found it."""
        self._executor, self._builder, self._extensions = executor, builder, extensions
        self._inputs, self._before, self._record = inputs, before, executor.record
        #: In check mode, the components that were planned with placeholders.
        self._guessed: set[str] = set()
        #: In check mode, each object that will change: how, and whether its component is among those.
        self._planned: dict[Key, tuple[DesiredObject, Action, bool]] = {}

    def may_change(self, component: str) -> bool:
        """Whether its objects are not final until `start`."""
        return component in self._inputs.users

    def start(self, rollout: Rollout, is_applied: bool) -> bool:
        """False if check mode cannot tell the component's objects."""
        name, inputs, builder = rollout.component.name, self._inputs, self._builder
        if name not in inputs.users or not (inputs.is_outdated(name) or name in builder.state.unsettled):
            return True
        sources, is_built = inputs.sources_of(name), False
        try:
            is_built = self._settle(name, sources)
        finally:
            if not is_built:  # it may still have objects with placeholders
                builder.set_sources(name, sources, provisional=True)
        if is_built and is_applied:
            self._enter(rollout)
        return is_built

    def _settle(self, name: str, sources: ComponentSources) -> bool:
        if not (when := self._inputs.unknowns(name)):
            self._build(name, sources)
            if name not in self._builder.state.unknown:
                self._builder.customizer(name).require_matches()
            return True
        if not self._executor.is_dry_run:
            raise InputError(f"it uses a value that is {when}")
        is_guessed = self._guess(name, sources, when)
        if not is_guessed:
            self._give_up(name, when)
        return is_guessed

    def finish(self, rollout: Rollout, outputs: Mapping[str, Any]) -> None:
        """`outputs` are those that the cluster shows."""
        component, inputs, is_dry_run = rollout.component, self._inputs, self._executor.is_dry_run
        for obj in (it for it in rollout.objects if is_dry_run and it.key in rollout.actions):
            self._planned[obj.key] = obj, rollout.actions[obj.key], component.name in self._guessed
        for name, output in component.outputs.items():
            found = outputs.get(name, inputs.output(name) if is_dry_run else MISSING)
            inputs.learn(name, self._as_planned(output, found))

    def _as_planned(self, output: Output, live: Any) -> Any:
        """The value that an output will have once the changes so far are made. MISSING if that is not known."""
        target, recorder = output.target, self._executor.recorder
        subject, namespaces = (
            (target.kind.lower(), target.name),
            ("", target.namespace or self._record.default_namespace),
        )
        key = next(
            (it for it in self._planned if (it.kind.lower(), it.name) == subject and it.namespace in namespaces), None
        )
        if key is None:
            return live
        obj, action, is_guessed = self._planned[key]
        is_update = action is Action.UPDATE
        body = fields.without(obj.body, fields.expanded(obj.body, obj.ignored if is_update else ()))
        stated = output.value_in(body)
        if stated is MISSING or (is_update and stated == live):
            return live if is_update else MISSING
        is_drawn = recorder and recorder.is_unbound(key, expand(body, output.path))
        # The server and other managers add to a map or a list.
        return MISSING if is_guessed or is_drawn or isinstance(stated, (dict, list)) else stated

    def _build(self, name: str, sources: ComponentSources) -> dict[Key, Object]:
        """Returns its objects and hooks."""
        if sources.failure:
            raise InputError(sources.failure)
        self._builder.set_sources(name, sources)
        if not any(extension.render_again(name, self._record) for extension in self._extensions):
            self._builder.build({name: []})
        hooks = (it for extension in self._extensions for it in extension.hooks_of(name))
        return {key_of(it): it for it in [*hooks, *(obj.body for obj in self._builder.state.objects[name])]}

    def _guess(self, name: str, sources: ComponentSources, when: str) -> bool:
        """Render it with several placeholders. If all give the same objects, only some fields are not known."""
        executor = self._executor
        tries = (self._try_to_build(name, self._inputs.other_sources_of, it) for it in OTHER_PLACEHOLDERS)
        others, first = list(islice(filter(None, tries), 2)), self._try_to_build(name, lambda *given: sources, "")
        shapes = [{key: set(body) for key, body in it.items()} for it in (first, *others)]
        # Where nothing differs, the template has hidden its use of the value in a branch.
        if not first or all(it == first for it in others) or any(it != shapes[0] for it in shapes):
            return False
        self._guessed.add(name)
        for key, body in first.items():
            found = list(dict.fromkeys(at for it in others for at in _differences(body, it[key], ())))
            if places := [at for at in found if not any(at[:end] in found for end in range(len(at)))]:
                executor.unknown[key] = places, when
                if executor.recorder:
                    executor.recorder.leave_unbound(key, places, f"these values are {when}")
        executor.result.notes.append(f"component {name}: some of its values are {when}")
        return True

    def _try_to_build(
        self, name: str, read: Callable[[str, str], ComponentSources], placeholder: str
    ) -> dict[Key, Object]:
        with suppress(InputError):
            built = self._build(name, read(name, placeholder))
            return {} if name in self._builder.state.unknown else built
        return {}

    def _give_up(self, name: str, when: str) -> None:
        builder = self._builder
        builder.set_sources(name, replace(builder.state.sources[name], documents=[]))
        builder.build({name: []})
        self._executor.note_unrendered(name, when)

    def _enter(self, rollout: Rollout) -> None:
        """The checks that had to wait, and then the record, which lists each object before it is created."""
        component, record, state = rollout.component, self._record, self._builder.state
        refuse_empty(state, self._before, [component])
        generated = self._inputs.checker(self._before)
        if generated:
            generated.refuse_replacing(state, component.name)
        # On a copy, since a refusal must leave nothing marked for a later prune.
        trial = WorkingRecord(record.copy(), record.namespace, lambda read, result: None)
        enter_objects(trial, state, [component.name])
        refuse_emptied_sources(state, self._before, trial, [component])
        with record.transaction:
            moves = enter_objects(record, state, [component.name])
            enter_sources(record, state, [component.name], is_whole=False)
            if generated:
                generated.note_holders(state, [component.name])
        for extension in self._extensions:
            extension.entered(state, record, moves)
        if trial.added:
            record.save()


def _differences(one: Any, other: Any, at: Keys) -> Iterable[Keys]:
    """The places that differ. A map or a list of another shape is one place."""
    if isinstance(one, dict) and isinstance(other, dict) and one.keys() == other.keys():
        return [it for key in one for it in _differences(one[key], other[key], (*at, key))]
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return [it for index, item in enumerate(one) for it in _differences(item, other[index], (*at, index))]
    return [] if one == other else [at]
