# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Passes values along the graph: a component gets its final objects as it starts, and gives its outputs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...._client.objects import Key, Object, key_of
from ...._errors import InputError
from ...._readiness.paths import MISSING, Keys, expand
from ...desired.sources import ComponentSources
from ...model import fields
from ...model.component import Output
from ...plan.builder import DesiredStateBuilder
from ...plan.change import Action
from ...plan.checks import refuse_emptied_sources, refuse_empty
from ...plan.inputs import Inputs
from ...record.entering import enter_objects, enter_sources
from ...record.format import Record
from ...record.writer import RecordWriter
from ..executor import Executor
from ..extension import Extension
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

    def may_change(self, component: str) -> bool:
        """Whether its objects are not final until `start`."""
        return component in self._inputs.users

    def start(self, rollout: Rollout, is_applied: bool) -> bool:
        """False if check mode cannot tell the component's objects."""
        name, inputs, builder = rollout.component.name, self._inputs, self._builder
        if name not in inputs.users or not (inputs.is_outdated(name) or name in builder.state.provisional):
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
        for name, output in rollout.component.outputs.items():
            if not self._executor.is_dry_run:
                self._inputs.learn(name, outputs.get(name, MISSING))
            elif (planned := self._planned(rollout, output)) is not None:
                self._inputs.learn(name, planned)
            elif name in outputs:
                self._inputs.learn(name, outputs[name])

    def _planned(self, rollout: Rollout, output: Output) -> Any:
        """The value that the plan gives an output: MISSING if that is not known, and None if it stays as it is."""
        target, recorder = output.target, self._executor.recorder
        named = (
            it for it in rollout.objects if (it.key.kind.lower(), it.key.name) == (target.kind.lower(), target.name)
        )
        obj = next((it for it in named if it.key.namespace in ("", target.namespace or it.key.namespace)), None)
        if obj is None or obj.key not in rollout.actions:
            return None
        is_update = rollout.actions[obj.key] is Action.UPDATE
        body = fields.without(obj.body, fields.expanded(obj.body, obj.ignored if is_update else ()))
        stated, places = output.value_in(body), expand(body, output.path)
        if stated is MISSING or isinstance(stated, (dict, list)):  # the server adds to a map or a list
            return None if is_update else MISSING
        is_guess = rollout.component.name in self._guessed or (recorder and recorder.is_unbound(obj.key, places))
        return MISSING if is_guess else stated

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
        """Render it with two sets of placeholders. If both give the same objects, only some fields are not known."""
        executor = self._executor
        try:
            other = self._build(name, self._inputs.other_sources_of(name))
            is_known = name not in self._builder.state.unknown
            first = self._build(name, sources)
        except InputError:
            return False
        is_alike = first.keys() == other.keys() and all(it.keys() == other[key].keys() for key, it in first.items())
        if not (is_alike and is_known) or name in self._builder.state.unknown:
            return False
        self._guessed.add(name)
        for key, body in first.items():
            if places := list(_differences(body, other[key], ())):
                executor.unknown[key] = places, when
                if executor.recorder:
                    executor.recorder.leave_unbound(key, places, f"these values are {when}")
        executor.result.notes.append(f"component {name}: some of its values are {when}")
        return True

    def _give_up(self, name: str, when: str) -> None:
        executor = self._executor
        executor.result.notes.append(f"component {name}: its objects are {when}")
        executor.result.changed = True
        if executor.recorder:
            executor.recorder.note_open("an approved run stops here, and a new plan covers the rest", name)

    def _enter(self, rollout: Rollout) -> None:
        """The checks that had to wait, and then the record, which lists each object before it is created."""
        component, record, state = rollout.component, self._record, self._builder.state
        refuse_empty(state, self._before, [component])
        # On a copy, since a refusal must leave nothing marked for a later prune.
        trial = RecordWriter(record.copy(), record.namespace, lambda text, result: None)
        enter_objects(trial, state, [component.name])
        refuse_emptied_sources(state, self._before, trial, [component])
        with record.transaction:
            moves = enter_objects(record, state, [component.name])
            enter_sources(record, state, [component.name], is_whole=False)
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
