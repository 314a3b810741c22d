# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The outputs and generated values that templates use, and the sources that they give."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from ..._client.errors import Forbidden, KindMissing, Unavailable, Unreadable
from ..._client.objects import Object
from ..._errors import InputError
from ..._readiness.paths import MISSING
from ..._values import shorten
from ..model.placeholders import placeholder_for
from ..render.sources import ComponentSources, Values
from ..render.state import DesiredState
from ..run import Run
from ..store.format import Record
from ..store.generated import read_store, values_in
from ..store.working_record import WorkingRecord
from .generated import Carried, GeneratedValues

#: Gets components' names, each with its `outputs` and `generated` values, and reads their sources with those.
Render = Callable[[Mapping[str, Values]], Mapping[str, dict[str, Any]]]


class NeedsRendering(Exception):
    """The module runs on another host, and only the controller can render a template."""

    def __init__(self, requests: Mapping[str, Values]) -> None:
        super().__init__()
        self.requests = requests
        #: What the run needs in order to go on where it is, if it has begun.
        self.pause: Mapping[str, Any] = {}


def replaying(rendered: Sequence[tuple[str, Values, dict[str, Any]]]) -> Render:
    """A Render for a module on another host. It replays the controller's answers, and raises to ask for more."""

    def find(component: str, values: Values) -> dict[str, Any] | None:
        for name, earlier_values, answer in rendered:
            if name == component and not _differ(earlier_values, values, answer):
                return answer
        return None

    def render(requests: Mapping[str, Values]) -> Mapping[str, dict[str, Any]]:
        answers = {name: answer for name, values in requests.items() if (answer := find(name, values))}
        if missing := {name: values for name, values in requests.items() if name not in answers}:
            raise NeedsRendering(missing)
        return answers

    return render


def _differ(old: Values, new: Values, sources: Mapping[str, Any]) -> bool:
    """Whether the values differ in one that these sources have used. For sources that were refused, all count."""
    return any(old[group].get(name) != new[group].get(name) for group in old for name in sources.get(group, old[group]))


def _with_used(sources: ComponentSources, offered: Values) -> ComponentSources:
    used = {
        group: {name: values[name] for name in sources.given.get(group, ()) if name in values}
        for group, values in offered.items()
    }
    return replace(sources, values=used)


class Templates(NamedTuple):
    """What the controller offers for the components that use values."""

    render: Render
    #: Two fresh values for each entry of `generated`. The first is stored if the cluster has none.
    drawn: Mapping[str, list[str]]
    #: False if another call, with values of its own, will store them.
    are_final: bool


class Inputs:
    """What one run knows of the values. Components on any thread may add their outputs."""

    def __init__(
        self,
        run: Run,
        record: WorkingRecord,
        wanted: DesiredState,
        templates: Templates,
        carried: Mapping[str, Carried],
    ) -> None:
        self._run, self._record, self._platform, self._templates = run, record, wanted.platform, templates
        self._sources = dict(wanted.sources)
        #: The components whose templates use values.
        self.users = {
            component.name for component in self._platform.enabled if wanted.sources[component.name].uses_values
        }
        self._outputs: dict[str, Any] = {}
        self._generated = {name: drawn[0] for name, drawn in templates.drawn.items()}
        #: The values with which each component was last rendered. The controller has begun with these.
        self._rendered_with: dict[str, Values] = {name: self._values(name) for name in self.users}
        self._sources |= {name: _with_used(self._sources[name], values) for name, values in self._rendered_with.items()}
        #: By name, why a value is not known.
        self._unread: dict[str, str] = {}
        self._unknown_generated: dict[str, str] = {}
        self.store: Object | None = None
        #: The generated values that the cluster lacks.
        self.new: dict[str, str] = {}
        #: The existing values that some of the new ones inherit.
        self.carried = dict(carried)

    def resolve(self, wanted: DesiredState, done: Iterable[str]) -> DesiredState:
        """Before the first write: the sources with the values that the cluster has now."""
        self._read_generated()
        platform, due = self._platform, self.users.difference(done)
        names = [name for name in platform.components if name in due]
        # A live object may still hold a sensitive output that no template uses any more.
        hidden = platform.sensitive_outputs
        self._run.redactor.uses_vault |= bool(hidden)
        offered = sorted({*hidden, *(output for name in names for output in platform.outputs_for(name))})
        for name, value in zip(offered, self._run.each(self._read_output, offered), strict=True):
            self.learn(name, value)
        self.render(names)
        unsure = frozenset(name for name in names if self._sources[name].failure or self.unknowns(name))
        return replace(wanted, sources=dict(self._sources), provisional=unsure)

    def checker(self, before: Record) -> GeneratedValues | None:
        """None if there are no generated values, or this account may not read them."""
        if not self._generated or (self._unknown_generated and not self.new):
            return None
        return GeneratedValues(self._run, self._record, before, values_in(self.store), self.new)

    def learn(self, output: str, value: Any) -> None:
        """MISSING means that it is not known."""
        self._outputs.pop(output, None)
        if value is not MISSING:
            self._outputs[output] = value
            self._run.redactor.add_vaulted(self._platform.secrets_in({output: value}))

    def is_outdated(self, component: str) -> bool:
        """Whether a value that it uses is no longer the one with which it was rendered."""
        return _differ(self._rendered_with[component], self._values(component), self._sources[component].given)

    def output(self, name: str) -> Any:
        return self._outputs.get(name, MISSING)

    def sources_of(self, component: str) -> ComponentSources:
        self.render([component])
        return self._sources[component]

    def other_sources_of(self, component: str, placeholder: str) -> ComponentSources:
        """The sources with other placeholders. What differs from `sources_of` depends on a value that is not known."""
        values = self._values(component, placeholder)
        values["generated"] |= {name: self._templates.drawn[name][1] for name in self._unknown_generated}
        return self._ask({component: values})[component]

    def unknowns(self, component: str) -> str:
        """When the values that it lacks will be known, as the end of a sentence. Empty if it lacks none."""
        given, owners = self._sources[component].given, self._platform.output_owners
        lacking = [name for name in given["outputs"] if name not in self._outputs]
        awaited = sorted({owners[name] for name in lacking if name not in self._unread})
        reasons = []
        if awaited:
            reasons.append(f"known after {shorten(awaited, 3)} {'are' if len(awaited) > 1 else 'is'} ready")
        reasons += [self._unread[name] for name in lacking if name in self._unread]
        reasons += [self._unknown_generated[name] for name in given["generated"] if name in self._unknown_generated]
        return ", or ".join(dict.fromkeys(reasons))

    def render(self, components: Iterable[str]) -> None:
        """Reads the outdated sources again. Each template gets all known values, since it may turn out to use more."""
        requests = {name: self._values(name) for name in components if self.is_outdated(name)}
        if requests:
            self._sources |= self._ask(requests)
        self._rendered_with |= requests

    def _ask(self, requests: Mapping[str, Values]) -> dict[str, ComponentSources]:
        answers = self._templates.render(requests)
        for answer in answers.values():
            if "refusal" in answer:
                raise InputError(answer["refusal"])
            self._run.redactor.add_vaulted(answer.get("secrets", ()))
        return {name: _with_used(ComponentSources.unpack(answer), requests[name]) for name, answer in answers.items()}

    def _values(self, component: str, placeholder: str = "") -> Values:
        names = self._platform.outputs_for(component)
        return {
            "outputs": {name: self._outputs.get(name, placeholder or placeholder_for(name)) for name in names},
            "generated": dict(self._generated),
        }

    def _read_generated(self) -> None:
        run, why = self._run, "generated by the install"
        if not self._generated:
            if self._record.generated:  # live objects may still hold the former values
                with suppress(Forbidden, InputError):
                    run.redactor.add_vaulted(values_in(read_store(run, self._record)).values())
            return
        run.redactor.add_vaulted(value for drawn in self._templates.drawn.values() for value in drawn)
        try:
            self.store = read_store(run, self._record)
        except Unreadable:
            self._unknown_generated = dict.fromkeys(self._generated, "in a Secret that this account may not read")
            return
        stored = values_in(self.store)
        run.redactor.add_vaulted(stored.values())
        run.redactor.add_vaulted(carried.value for carried in self.carried.values())
        self._generated |= {name: carried.value for name, carried in self.carried.items()}
        self.new = {name: value for name, value in self._generated.items() if name not in stored}
        self._generated |= {name: stored[name] for name in self._generated if name in stored}
        if not self._templates.are_final:
            self._unknown_generated = dict.fromkeys(self.new.keys() - self.carried.keys(), why)
        self._record.set_platform(generated={"made": bool(self.store), **self._record.generated})

    def _read_output(self, name: str) -> Any:
        run, owner = self._run, self._platform.components[self._platform.output_owners[name]]
        own = ((entry.key, entry.api_version) for entry in self._record.listed() if entry.component == owner.name)
        target = owner.outputs[name].located(own)
        try:
            resource = run.cluster.resource(target.api_version, target.kind, run.brief().within(0))
            namespace = target.namespace or self._record.default_namespace
            return owner.outputs[name].value_in(run.cluster.get(resource, namespace, str(target.name), run.brief()))
        except Forbidden:
            self._unread[name] = f"in {target}, which this account may not read"
        except (KindMissing, Unavailable):
            pass  # its component may bring the kind
        return MISSING
