# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""An install: the definition is rendered, each component is applied, and what has left the definition is pruned."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

from ..._client.objects import key_of
from ..._errors import InputError
from ..._values import shorten
from ..model import graph
from ..model.component import Component
from ..model.definition import Platform, is_selected
from ..model.fields import outline_of
from ..model.kinds import SECRET
from ..plan.apply.installation import Installation
from ..plan.apply.outputs import InstallOutputs
from ..plan.change import Action, Change, Operation
from ..plan.checks import (
    check_only,
    check_rotate,
    emptied_secrets,
    idle_rules,
    refuse_emptied_sources,
    refuse_empty,
    refuse_objects_of_unreadable_platforms,
)
from ..plan.context import Context
from ..plan.flux_sources import notes_on_the_rest
from ..plan.generated import Carried, GeneratedValues
from ..plan.inputs import Inputs, Templates
from ..plan.observer import Observer
from ..plan.preflight import rights_to_apply, rights_to_remove
from ..plan.removal.removal import Removal
from ..plan.removal.requests import prune_requests
from ..plan.rendered import RenderedPlatform
from ..plan.result import APPLIED, FAILED, NOT_STARTED, READY, SKIPPED, Report, Result
from ..plan.steps.bookkeeping import AddGenerated, BeginRevision, Declare, MakeKey, SaveRecord
from ..plan.steps.flow import Plan
from ..plan.unrecorded import report_unrecorded
from ..render.state import DesiredState
from ..review.plan_document import describe_images
from ..rights import Right
from ..run import Run
from ..store.entries import dropped_components, enter_desired_state, keep_default_namespace
from ..store.format import Record, changed_components
from ..store.generated import key_of_store
from ..store.working_record import WorkingRecord
from .command import Command, Needs, Rendered, change_settings, render_platform

_UNREADABLE = "the platform's files could not be read"


class Install(Command):
    """Puts a platform on its cluster, or brings it in line with a changed definition."""

    platform: Platform
    _inputs: Inputs
    _rendered: RenderedPlatform
    _observer: Observer
    #: The record as the run found it.
    _before: Record
    #: The generated values that take the place of one which the user supplied.
    _replacing: set[str]

    def __init__(self, run: Run, result: Result, wanted: DesiredState, templates: Templates) -> None:
        """`wanted` has the definition and its files, but no objects yet."""
        self._run, self._wanted, self._templates, self.platform = run, wanted, templates, wanted.platform
        enabled = graph.among(self.platform.graph, {component.name for component in self.platform.enabled})
        #: The components that this run applies. `graph` has these and all that they need.
        self._scope = [name for name in enabled if is_selected(name, run.options.only)]
        self.graph = graph.among(enabled, graph.reach(enabled, self._scope))
        # The run may be going on after a pause, in which the role ran the task files of some components.
        self._after_tasks = self._resume(result)
        self._done = {name for name, report in result.reports.items() if report.verdict in (READY, APPLIED)}

    def prepare(self, context: Context) -> Needs:
        run, record = self._run, context.record
        check_only(self.platform, run.options.only)
        check_rotate(self.platform, run.options.rotate, self._scope)
        self._before = record.copy()
        keep_default_namespace(run, record)
        scope = [self.platform.components[name] for name in self._scope if name not in self._done]
        generated = self._render_with_generated_values(context, [component.name for component in scope])

        desired = self._rendered.state
        context.result.unsettled = sorted({*context.result.unsettled, *desired.unsettled.difference(self.graph)})
        refuse_empty(desired, record, scope)
        moves = enter_desired_state(run, record, desired, scope)
        refuse_emptied_sources(desired, self._before, record, scope)
        if generated:
            generated.note_holders(desired, [component.name for component in scope])
        context.entered(desired, moves)

        for component in scope:
            self._check_rules(component)
            for warning in emptied_secrets(component, desired.objects[component.name], self._before):
                run.warn(warning)
        new = [obj for _name, obj in desired.listed() if obj.key in record.added]
        refuse_objects_of_unreadable_platforms(run, context.others, new)
        for component in scope:
            self._observer.check_crds(component, desired.objects[component.name])
        self._check_adoptions(context, scope)
        return self._needs(record, scope)

    def plan(self, context: Context) -> Plan[str]:
        result = context.result
        # 1. Save the record, which now lists every object that the run may create.
        yield from self._begin(context)

        # 2. Apply each component once all that it needs is ready.
        outputs = InstallOutputs(context, self._rendered, self._inputs, self._before)
        installation = Installation(context, self._rendered, self._observer, outputs)
        yield from installation.plan(self.graph, self._scope, self._done, outputs.may_change)
        if result.pending or any(report.verdict == FAILED for report in result.reports.values()):
            return ""

        # 3. Prune what has left the definition.
        yield from self._prune(context)
        has_secrets = any(obj.key.group_kind == SECRET for _name, obj in self._rendered.state.listed())
        if result.changed and (has_secrets or self._run.redactor.uses_vault):
            yield MakeKey()
        return ""

    def working_state(self) -> Iterable[object]:
        return [self._inputs, *self._rendered.working_state()]

    def images(self) -> Mapping[str, Any]:
        builder, sources = self._rendered.builder, self._rendered.sources
        bundles = {name: sources[name].bundle() for name in self.graph}
        components = (
            (builder.customizer(name), [*(obj.body for obj in bundle.objects), *bundle.hooks])
            for name, bundle in bundles.items()
        )
        return describe_images(components, builder.tools.redactor)

    def rendered(self) -> Rendered:
        return Rendered(self._rendered, self._scope)

    def _resume(self, result: Result) -> list[str]:
        """Returns the components whose after_ready tasks have just run."""
        for name in self.platform.components:
            result.reports.setdefault(name, Report(name, NOT_STARTED if name in self.graph else SKIPPED))
        after_tasks = [step["component"] for step in result.resume() if step["hook"] == "after_ready"]
        for name in after_tasks:
            result.reports[name].verdict = READY if self.platform.components[name].wait else APPLIED
            result.reports[name].finished = result.now()
        return after_tasks

    def _render_with_generated_values(self, context: Context, names: list[str]) -> GeneratedValues | None:
        """A new generated value may have to inherit a password from the cluster, which takes a second rendering."""
        self._render(context, {})
        generated = self._inputs.checker(self._before)
        if generated and (carried := generated.carried(self._rendered.state, names)):
            self._render(context, carried)
            for name in names:  # two objects may have had different values for one name
                generated.refuse_replacing(self._rendered.state, name)
        self._replacing = set(generated.replacing if generated else ())
        return generated

    def _render(self, context: Context, carried: Mapping[str, Carried]) -> None:
        """`carried` has the values that new entries of `generated` inherit."""
        run, record = self._run, context.record
        self._inputs = Inputs(run, record, self._wanted, self._templates, carried)
        # One approved plan rotates a component once, however often it is run.
        rotated = record.rotated.get(context.approval.id, []) if context.approval else []
        wanted = self._inputs.resolve(self._wanted, self._done)
        wanted = replace(wanted, rotating=frozenset(run.options.rotate).difference(rotated))
        names = [component.name for component in self.platform.enabled if component.name not in self._done]
        self._rendered, self._observer = render_platform(context, wanted, names, self._scope)

    def _check_rules(self, component: Component) -> None:
        """A patch that matches nothing is an error, and a rule that matches nothing gets a warning."""
        desired = self._rendered.state
        if desired.has_all_names(component.name):
            customizer = self._rendered.builder.customizer(component.name)
            customizer.require_matches()
            for warning in chain(idle_rules(component, desired.objects[component.name]), customizer.idle_exclusions()):
                self._run.warn(warning)

    def _check_adoptions(self, context: Context, scope: list[Component]) -> None:
        objects, notes = self._rendered.state.objects, context.result.notes
        found = [
            live for component in scope for live in self._observer.check_adoption(component, objects[component.name])
        ]
        notes += [note for note in notes_on_the_rest(self._run, found, context.record.entries) if note not in notes]

    def _needs(self, record: Record, scope: list[Component]) -> Needs:
        run, desired, files = self._run, self._rendered.state, self._wanted.sources
        requests = prune_requests(run, record, self.platform, self._scope)
        pruned = [name for name, request in requests.items() if request.whole and name in files]
        task_files = [("after_ready", name) for name in self.graph if "after_ready" in files[name].task_files]
        task_files += [("before_delete", name) for name in pruned if "before_delete" in files[name].task_files]

        def rights() -> Iterator[Right]:
            for component in scope:
                yield from rights_to_apply(run, record, desired.named_objects(component.name), component.handover)
            yield from rights_to_remove(run, requests.values())

        return Needs(rights, task_files)

    def _begin(self, context: Context) -> Plan[None]:
        record, result, desired = context.record, context.result, self._rendered.state
        for name in record.components.keys() & self._after_tasks:
            record.set_component(name, tasks_pending=False)
        yield change_settings(context, self._before, self.platform, desired.rotating)
        home = context.new_home
        if home and all(obj.key != key_of(home) for _name, obj in desired.listed()):
            result.add(Change("record", Action.CREATE, key_of(home), None, outline_of(home)))
        result.rolls_back = self.platform.rolls_back
        result.touched.update(dict.fromkeys(changed_components(self._before, record)))
        if self.platform.rolls_back:
            result.unknowns.note_open("a failed run is rolled back", "on_failure")
        yield BeginRevision(self._before, self._rendered, self.platform.history)
        yield from self._generate(record)
        yield SaveRecord()

    def _generate(self, record: WorkingRecord) -> Plan[None]:
        """Store the new generated values, before any object has them."""
        run, inputs = self._run, self._inputs
        held = {name for entry in self._before.listed() for name in entry.generated or []}
        for name in inputs.new:
            yield Declare(_generating(name, inputs.carried.get(name), name in held or name in self._replacing))
        for name in run.options.rotate:
            if self._wanted.sources[name].given.get("generated") and not inputs.new:
                run.warn(
                    f"`install_rotate` does not rotate the generated values of component {name}. To rotate one, "
                    f"remove its key from {key_of_store(run, record)} and install again"
                )
        if not (inputs.new or inputs.store):
            return
        new_names = {carried.former: name for name, carried in inputs.carried.items() if carried.former}
        earlier = record.generated.get("renamed", {})
        renamed = {old: new_names.get(new, new) for old, new in earlier.items() if old not in self.platform.generated}
        record.set_platform(generated={**record.generated, "renamed": renamed | new_names})
        if inputs.new:
            yield AddGenerated(inputs.store, inputs.new)
        record.set_platform(generated={**record.generated, "made": True})

    def _prune(self, context: Context) -> Plan[None]:
        run, record = self._run, context.record
        if self._before.entries or self._observer.found_unrecorded:
            report_unrecorded(context, self._observer.live, dropped_components(run, record, self.platform))
        if not (requests := prune_requests(run, record, self.platform, self._scope)):
            return
        if unsettled := self._rendered.state.unsettled.union(context.result.unsettled):
            unknown = shorten(sorted(unsettled))
            run.warn(f"the prune must wait until {unknown} can be rendered, since objects may have moved there")
            return
        removal = Removal(context, requests, self._wanted.sources)
        yield from removal.steps()
        if not context.result.pending:
            removal.tidy_record()


def _generating(name: str, carried: Carried | None, replaces_another: bool) -> Change:
    change = Change("record", Action.CREATE, None, operation=Operation(f"generate/{name}", f"generate {name}"))
    if carried:
        return replace(change, note=f"it keeps the value of {carried.origin}")
    if replaces_another:
        loss = "a password is replaced, and data that the old one opens may be out of reach"
        return replace(change, note="a rotation", irreversible=loss)
    return change


class RefusedInstall(Command):
    """An install whose files the control node could not read. It comes here only to leave its note in the history."""

    checks_the_cluster = False

    def __init__(self, platform: Platform) -> None:
        self.platform = platform

    def without_record(self, context: Context) -> str:
        return _UNREADABLE

    def prepare(self, context: Context) -> Needs:
        raise InputError(_UNREADABLE)

    def plan(self, context: Context) -> Plan[str]:
        raise InputError(_UNREADABLE)
