# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""An install, from the definition to the prune. Check mode takes the same steps, with the classes of mode.py."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import chain

from ..._client.objects import Object, key_of
from ..._errors import SlipwayError
from ..._values import shorten
from ..execute.unrecorded import report_unrecorded
from ..model import graph
from ..model.kinds import SECRET
from ..plan.apply.installation import Installation
from ..plan.apply.outputs import Feeder
from ..plan.change import Action, Change, outline_of
from ..plan.checks import (
    check_cluster,
    check_only,
    check_rotate,
    idle_rules,
    refuse_emptied_sources,
    refuse_empty,
    refuse_objects_of_unreadable_platforms,
)
from ..plan.generated import Carried
from ..plan.inputs import Inputs, Templates
from ..plan.live import LiveObjects
from ..plan.observer import Planner
from ..plan.preflight import ask_ahead, preflight, rights_to_apply, rights_to_remove
from ..plan.removal.decisions import RemovalRequest
from ..plan.removal.removal import Removal
from ..plan.removal.requests import prune_requests
from ..plan.result import APPLIED, FAILED, NOT_STARTED, READY, SKIPPED, Report
from ..render.builder import DesiredStateBuilder
from ..render.state import DesiredState
from ..review.images import describe_images
from ..store.entries import dropped_components, enter_desired_state, keep_default_namespace
from ..store.format import Record, changed_components
from ..store.generated import add_values, key_of_store
from ..store.history.former_secrets import learn_former_secrets
from ..store.history.refusals import note_refusal
from ..store.key import make_key
from .parts import Parts
from .settings import settle_settings


class Install:
    """Puts a platform on its cluster, or brings it in line with a changed definition."""

    _inputs: Inputs
    #: The generated values that take the place of one which the user supplied.
    _replacing: set[str]

    def __init__(self, parts: Parts, wanted: DesiredState, templates: Templates) -> None:
        """`wanted` has the definition and its sources, but no objects yet."""
        self._executor, self._mode, self._extensions, self._history = parts
        self._run, self._result = self._executor.run, self._executor.result
        self._wanted, self._platform, self._templates = wanted, wanted.platform, templates
        enabled = graph.among(self._platform.graph, {component.name for component in self._platform.enabled})
        #: The components that this run applies, and the graph of these and all that they need.
        self._scope = [name for name in enabled if not self._run.options.only or name in self._run.options.only]
        self.graph = graph.among(enabled, graph.reach(enabled, self._scope))

    def run(self) -> str:
        """Returns a message if there was nothing to do, which for an install is never."""
        executor, result = self._executor, self._result
        check_cluster(self._run, self._platform.cluster)
        ask_ahead(self._run, executor.backend)
        # The run may be going on after a pause, in which the role ran task files.
        done, after_tasks = self._resume()

        # 1. Read the record, build the desired state and check it. Then take the lock, and save the record.
        try:
            builder, planner, before = executor.backend.open_or_create(lambda: self._prepare(done))
        except SlipwayError:
            executor.unless_check_mode(lambda: note_refusal(executor.backend))
            raise
        self._begin(builder, before, after_tasks)

        # 2. Plan and apply each component once all that it needs is ready.
        feeder, mode = Feeder(executor, builder, self._extensions, self._inputs, before), self._mode
        installation = Installation(executor, builder, planner, self._extensions, mode.applier, mode.gate, feeder)
        installation.run(self.graph, self._scope, done)
        if executor.recorder:
            result.images = describe_images((builder.customizer(it), self._bodies(builder, it)) for it in self.graph)
        if result.pending or any(report.verdict == FAILED for report in result.reports.values()):
            return ""

        # 3. Prune what has left the definition.
        if before.entries or planner.found_unrecorded:
            report_unrecorded(executor, planner.live, dropped_components(self._run, executor.record, self._platform))
        if (requests := self._prune_requests()) and builder.state.unsettled:
            unknown = shorten(sorted(builder.state.unsettled))
            self._run.warn(f"the prune must wait until {unknown} can be rendered, since objects may have moved there")
        elif requests:
            live = LiveObjects(self._run.cluster, self._run.name, metadata_only=True)
            removal = Removal(executor, self._extensions, requests, self._wanted.sources, live)
            removal.run()
            if not result.pending:
                removal.tidy_record()
        if executor.has_written and self._holds_secrets(builder.state):
            make_key(self._run, executor.record)
        return ""

    def _bodies(self, builder: DesiredStateBuilder, name: str) -> list[Object]:
        hooks = (it for extension in self._extensions for it in extension.hooks_of(name))
        return [*(it.body for it in builder.state.objects[name]), *hooks]

    def _holds_secrets(self, desired: DesiredState) -> bool:
        return self._run.redactor.uses_vault or any(obj.key.group_kind == SECRET for _name, obj in desired.listed())

    def _prepare(self, done: Collection[str]) -> tuple[DesiredStateBuilder, Planner, Record]:
        """All that comes before the first write. The record that it returns is the one from before.

        It is called again if another run changes the record before we have the lock.
        """
        run, record, others = self._run, self._executor.record, self._executor.backend.others
        check_only(self._platform, run.options.only)
        check_rotate(self._platform, run.options.rotate, self._scope)
        self._executor.bind(self._platform)
        self._executor.rehearse()
        learn_former_secrets(self._executor)
        before = record.copy()
        keep_default_namespace(run, record)

        names = [name for name in self._scope if name not in done]
        builder, planner = self._render(done, {})
        generated = self._inputs.checker(before)
        if generated and (carried := generated.carried(builder.state, names)):
            builder, planner = self._render(done, carried)
            for name in names:  # two objects may have had different values for one name
                generated.refuse_replacing(builder.state, name)
        self._replacing = set(generated.replacing if generated else ())
        desired = builder.state
        scope = [self._platform.components[name] for name in names]
        refuse_empty(desired, record, scope)

        moves = enter_desired_state(run, record, desired, scope)
        refuse_emptied_sources(desired, before, record, scope)
        if generated:
            generated.note_holders(desired, names)
        for extension in self._extensions:
            extension.entered(desired, record, moves)

        for component in (it for it in scope if desired.has_all_names(it.name)):
            customizer = builder.customizer(component.name)
            customizer.require_matches()
            for warning in chain(idle_rules(component, desired.objects[component.name]), customizer.idle_exclusions()):
                run.warn(warning)
        for name in (name for name in self.graph if "after_ready" in desired.sources[name].task_files):
            self._executor.require_role("after_ready", name)
        refuse_objects_of_unreadable_platforms(
            run, others, [it for _name, it in desired.listed() if it.key in record.added]
        )
        requests = self._prune_requests().values()
        applying = (rights_to_apply(run, record, desired.named_objects(it.name), it.handover) for it in scope)
        preflight(run, self._executor.backend, lambda: chain(*applying, rights_to_remove(run, requests)))
        for component in scope:
            planner.check_crds(component, desired.objects[component.name])
        return builder, planner, before

    def _render(self, done: Collection[str], carried: Mapping[str, Carried]) -> tuple[DesiredStateBuilder, Planner]:
        """`carried` has the values that new entries of `generated` inherit."""
        run, record, others = self._run, self._executor.record, self._executor.backend.others
        self._inputs = Inputs(run, record, self._wanted, self._templates, carried)
        wanted = replace(self._inputs.resolve(self._wanted, done), rotating=self._still_to_rotate())
        builder = DesiredStateBuilder(
            run, wanted, record, others, [it.transform for it in self._extensions], self._executor.last_manifest
        )
        planner = Planner(run, record, others, builder, self._executor.approved)
        planner.read_crds_ahead(set(self._scope) - set(done))
        builder.build({it.name: [] for it in self._platform.enabled if it.name not in done})
        for extension in self._extensions:
            extension.render(builder, record, self._scope)
        return builder, planner

    def _still_to_rotate(self) -> frozenset[str]:
        """One approved plan rotates a component once, however often it is run."""
        approved, record = self._executor.approved, self._executor.record
        done = record.rotated.get(approved.id, []) if approved else []
        return frozenset(self._run.options.rotate).difference(done)

    def _resume(self) -> tuple[set[str], list[str]]:
        """The components that were done before a pause, and those among them whose tasks have just run."""
        result = self._result
        for name in self._platform.components:
            result.reports.setdefault(name, Report(name, NOT_STARTED if name in self.graph else SKIPPED))
        after_tasks = [step["component"] for step in result.resume() if step["hook"] == "after_ready"]
        for name in after_tasks:
            result.reports[name].verdict = READY if self._platform.components[name].wait else APPLIED
            result.reports[name].finished = result.now()
        return {name for name, it in result.reports.items() if it.verdict in (READY, APPLIED)}, after_tasks

    def _begin(self, builder: DesiredStateBuilder, before: Record, after_tasks: list[str]) -> None:
        """Save the record, which now lists every object that the run may create."""
        record, namespace = self._executor.record, self._executor.backend.created_namespace
        for name in record.components.keys() & after_tasks:
            record.set_component(name, tasks_pending=False)
        settle_settings(self._executor, before, builder.state.rotating)
        if namespace and all(obj.key != key_of(namespace) for _name, obj in builder.state.listed()):
            self._result.add(Change("record", Action.CREATE, key_of(namespace), None, outline_of(namespace)))
        self._result.rolls_back = self._platform.rolls_back
        self._result.touched.update(dict.fromkeys(changed_components(before, record)))
        if self._platform.rolls_back and self._executor.recorder:
            self._executor.recorder.note_open("a failed run is rolled back", "on_failure")
        self._executor.unless_check_mode(lambda: self._history.watch(before, builder, self._platform.history))
        self._generate(before)
        record.save()
        self._executor.has_begun = True

    def _generate(self, before: Record) -> None:
        """Store the new generated values, before any object has them."""
        executor, run, record, inputs = self._executor, self._run, self._executor.record, self._inputs
        held = {name for entry in before.listed() for name in entry.generated or []}
        for name in inputs.new:
            change = Change("record", Action.CREATE, None, words=f"generate {name}")
            if name in inputs.carried:
                change = replace(change, note=f"it keeps the value of {inputs.carried[name].origin}")
            elif name in held or name in self._replacing:
                change = replace(
                    change,
                    note="a rotation",
                    irreversible="a password is replaced, and data that the old one opens may be out of reach",
                )
            executor.perform(change, lambda: None)
        for name in (
            name for name in run.options.rotate if self._wanted.sources[name].given.get("generated") and not inputs.new
        ):
            run.warn(
                f"`install_rotate` does not rotate the generated values of component {name}. To rotate one, remove "
                f"its key from {key_of_store(run, record)} and install again"
            )
        renamed = record.generated.get("renamed", {})
        formers = {it.former: name for name, it in inputs.carried.items() if it.former}
        renamed = {
            old: formers.get(new, new) for old, new in renamed.items() if old not in self._platform.generated
        } | formers
        if inputs.new or inputs.store:
            record.set_platform(generated={**record.generated, "renamed": renamed})
        if inputs.new:
            executor.unless_check_mode(
                lambda: executor.with_room(lambda: add_values(run, record, inputs.store, inputs.new))
            )
        if inputs.new or inputs.store:
            record.set_platform(generated={**record.generated, "made": True})

    def _prune_requests(self) -> dict[str, RemovalRequest]:
        requests = prune_requests(self._run, self._executor.record, self._platform, self._scope)
        for name in (name for name, it in requests.items() if it.whole and name in self._wanted.sources):
            if "before_delete" in self._wanted.sources[name].task_files:
                self._executor.require_role("before_delete", name)
        return requests
