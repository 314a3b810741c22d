# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Installs a platform: check all of it, record it, roll its components out as a graph, then prune."""

from __future__ import annotations

import tempfile
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ..._argocd.managed import pending_deletions
from ..._client.errors import ClusterError
from ..._errors import InputError, SlipwayError
from ..._manifests.reader import Document
from ..._readiness.paths import expand
from ..._values import parse_names, shorten, suggestion
from ..._waiting.kinds import resource_or_none
from ..desired.objects import Item
from ..desired.sources import COMPONENTS, Source, refuse_emptied
from ..desired.state import Plan
from ..execute import task_files as steps
from ..execute.apply.rollout import Rollout
from ..execute.remove.removal import Removal, make_order
from ..execute.result import APPLIED, FAILED, NOT_STARTED, PAUSED, READY, SKIPPED, Report
from ..execute.scheduler import run_graph
from ..extensions.helm.program import Helm, RenderError
from ..extensions.helm.release import Release, ReleaseRollout
from ..extensions.helm.renaming import follow_releases, is_among
from ..model import graph
from ..model.component import SOURCE_KEYS, Component
from ..model.definition import Platform
from ..model.marks import NAMESPACE
from ..plan.live import Survey
from ..plan.preflight import Right, preflight, rights_to_apply, rights_to_remove
from ..plan.removal.decisions import Order
from ..record.backend import Session
from ..record.format import IMPLICIT, LEAVING, LEFT, ComponentRecord, Record, Settings, SourcesRecord
from .report import conclude


class Install:
    def __init__(self, session: Session, platform: Platform) -> None:
        self._session, self._platform = session, platform
        self._sources: dict[str, dict[str, Any]] = session.invocation.prepared["components"]
        self._only = parse_names(session.invocation.options["only"], "only")
        for name in self._only:
            if not platform.mentioned(name):
                raise InputError(
                    f"only: unknown component '{name}'{suggestion(name, [*platform.components, *platform.absent])}"
                )
        enabled = graph.among(platform.graph, [component.name for component in platform.enabled])
        self._scope = [name for name in enabled if not self._only or name in self._only]
        self._graph = graph.among(enabled, graph.reach(enabled, self._scope))
        self._survey = Survey(session.cluster, platform.name)
        self._plan = Plan(session, platform)
        self._releases: dict[str, Release] = {}
        self._settings_changed = False
        self._is_first = False

    def run(self) -> dict[str, Any]:
        session, account = self._session, self._session.account
        session.check_cluster(self._platform.cluster)
        for component in self._platform.components.values():
            account.reports.setdefault(
                component.name, Report(component.name, NOT_STARTED if component.name in self._graph else SKIPPED)
            )
        ran = steps.resume(session)
        announced = [step["component"] for step in ran if step["hook"] == "after_ready"]
        for name in announced:
            report = account.reports[name]
            report.verdict, report.finished = READY if self._platform.components[name].wait else APPLIED, account.now()
        with tempfile.TemporaryDirectory(prefix="slipway-") as folder:
            session.open(lambda: self._prepare(Helm(session.invocation, folder)), create=True)
            for name in session.record.components.keys() & announced:
                session.record.components[name].unannounced = False
            account.changed |= self._settings_changed
            session.save()
            self._roll_out()
        succeeded = not account.pending and all(report.verdict != FAILED for report in account.reports.values())
        # On a first install nothing of ours was there, unless the record was lost.
        is_first = self._is_first and not self._plan.recovered
        if succeeded and not is_first and session.report_unrecorded(self._survey):
            for name in self._dropped():  # the newer record may have withdrawn the permission to destroy data
                session.record.components[name].settings.discard = []
        if succeeded and (orders := self._prune_orders()):
            survey = Survey(session.cluster, session.name, metadata_only=True)
            removal = Removal(session, orders, self._hook_files("before_delete"), survey)
            removal.run()
            if not account.pending:
                removal.tidy_record()
        return conclude(session, self._graph)

    @property
    def _finished(self) -> set[str]:
        return {name for name, report in self._session.account.reports.items() if report.verdict in (READY, APPLIED)}

    def _prepare(self, helm: Helm) -> None:
        session, platform, record = self._session, self._platform, self._session.record
        self._plan = plan = Plan(session, platform)
        remaining = [component for component in platform.enabled if component.name not in self._finished]
        session.keep_default_namespace()
        self._is_first = not record.entries
        applied = {key: entry.component for key, entry in record.entries.items() if not (entry.role or entry.state)}
        installed = set(record.components)
        follow_releases(record, platform, self._scope, record.default_namespace)
        plan.add({component.name: self._documents(component.name) for component in remaining})
        self._render_charts(helm, [component for component in remaining if "helm" in component.given])
        for component in platform.components.values():
            if not component.enabled:
                plan.spare(component.name, self._documents(component.name))
                source, known = self._sources[component.name], record.sources.get(component.name)
                is_as_before = known is not None and known.outline == source["outline"]
                if (source.get("unreadable") or not source["complete"]) and not is_as_before:
                    plan.unclear.append(component)
        scope = [component for component in remaining if component.name in self._scope]
        for component in scope:
            self._check_component(component)
        for component in (it for it in remaining if it.name in self._graph and it.given.get("after_ready")):
            steps.require_role(session, "after_ready", component.name)
        before = _terms_of(record)
        had_objects = any(entry.state != LEFT and entry.role != IMPLICIT for entry in record.entries.values())
        if not session.resumed and self._is_empty() and (had_objects or not platform.components):
            raise InputError(
                f"platform {platform.name} has no objects, so nothing was changed. To remove it, tear it down"
            )
        record.protect, record.installed = platform.protect, True
        disabled = [it for it in platform.components.values() if not it.enabled and it.name in record.components]
        described = {it.name: it for it in [*scope, *(it for it in disabled if is_among(it.name, self._only))]}
        record.describe(described.values(), platform.graph)
        for name in record.components.keys() - described.keys():
            if mentioned := platform.mentioned(name):
                record.tighten(mentioned)
        for name in plan.enter([*(component.name for component in scope), *self._dropped()]):
            if chart := record.components[name].chart:
                chart["unfinished"] = True
        record.drop_secret_tests(session.invocation.redactor.holds_secret)
        self._settings_changed = before != _terms_of(record)
        pruned = {name for key, name in applied.items() if key in record.entries and record.entries[key].state}
        self._check_sources(scope, installed, pruned)
        self._refuse_unreadable_platforms_objects(scope)
        for name in plan.donors:
            if all(entry.key.group_kind == NAMESPACE for entry in record.entries_of(name)):
                record.components[name].settings.before_delete = False  # it was only renamed
        orders = self._prune_orders()
        preflight(session, lambda: self._rights(scope, orders))
        if warning := pending_deletions(
            session.cluster,
            [it.body for c in scope for it in plan.items[c.name] if it.key in plan.new],
            session.brief(),
        ):
            session.invocation.warn(warning)

    def _documents(self, name: str) -> list[Document]:
        return [Document(body, place) for body, place in self._sources.get(name, {}).get("documents", [])]

    def _render_charts(self, helm: Helm, components: list[Component]) -> None:
        def render(component: Component) -> Release:
            try:
                release = Release(self._session, helm, component, self._sources[component.name]["chart"])
                release.try_render()
            except SlipwayError as error:
                raise InputError(f"component {component.name}: {error}") from error
            return release

        releases = self._session.each(render, components)
        self._releases = {component.name: it for component, it in zip(components, releases, strict=True)}
        # One chart may need the kinds that another defines.
        self._plan.catalog.study(document for release in releases for document in release.documents)
        for name, release in self._releases.items():
            if release.provisional:
                try:
                    release.render_offline(self._plan)
                except RenderError as error:
                    raise InputError(f"component {name}: {error}") from None
                self._plan.catalog.study(release.documents)
        if releases:
            self._plan.add({name: [*self._documents(name), *it.documents] for name, it in self._releases.items()})

    def _check_component(self, component: Component) -> None:
        session, name, items = self._session, component.name, self._plan.items[component.name]
        has_files = any(component.given.get(key) for key in SOURCE_KEYS if key != "definitions")
        had_objects = any(not entry.role and not entry.state for entry in session.record.entries_of(name))
        if has_files and had_objects and all(item.implicit for item in items):
            raise InputError(
                f"component {name}: its sources hold no objects any more. To remove it, set `state: absent`"
            )
        awaited = [(target.kind, target.name) for target in component.wait_for]
        for key, rules in (("ready", component.ready), ("ignore_fields", component.ignore_fields)):
            for rule in rules:
                if not any(rule.matches(*it) for it in [*((item.key.kind, item.key.name) for item in items), *awaited]):
                    session.invocation.warn(
                        f"component {name}: `{key}` for {rule.kind} {rule.name or ''} matches no object"
                    )

        for rule in component.ignore_fields:
            bodies = [item.body for item in items if rule.matches(item.key.kind, item.key.name)]
            for path in (it for it in rule.paths if bodies and not any(expand(body, it) for body in bodies)):
                session.invocation.warn(f"component {name}: `ignore_fields` for {rule.kind}: no manifest sets {path}")

    def _check_sources(self, scope: list[Component], installed: set[str], pruned: set[str]) -> None:
        """`pruned` has the components that objects have just left."""
        record, platform = self._session.record, self._platform
        dropped = [name for name in pruned if not platform.mentioned(name) and name in record.sources]
        formerly = {it for name in dropped for it in record.sources[name].filled or []} - {"definitions"}
        if COMPONENTS in formerly and self._session.invocation.prepared["is_blank"]:
            raise InputError(
                f"the platform's `components` has turned empty, and {shorten(sorted(dropped))} would be pruned. "
                "Nothing was changed. If that is meant, remove the key, or list each with `state: absent`"
            )
        for component in scope:
            name, known = component.name, record.sources.get(component.name)
            sources = [Source(*it) for it in self._sources[name]["sources"]]
            if name in self._releases:
                sources.append(Source("helm", "what its chart renders", bool(self._releases[name].documents)))
            if name in installed:
                refuse_emptied(name, sources, known.filled if known else None, name in pruned)
            else:  # it may be a dropped component under a new name
                refuse_emptied(name, sources, formerly, bool(dropped))
            filled = sorted({source.name for source in sources if source.filled})
            record.sources[name] = SourcesRecord(filled, self._sources[name]["outline"])
        # With `only`, what a disabled component has gained may not have left its old component yet.
        for name in (it.name for it in platform.components.values() if not it.enabled and not self._only):
            known = record.sources.get(name)
            record.sources[name] = SourcesRecord(known.filled if known else None, self._sources[name]["outline"])
        for name in record.sources.keys() - platform.components.keys() - record.components.keys():
            del record.sources[name]

    def _refuse_unreadable_platforms_objects(self, scope: list[Component]) -> None:
        """Before the first write, since no record can tell what such a platform has."""
        session, plan = self._session, self._plan

        def check(item: Item) -> None:
            resource = resource_or_none(session.cluster, item.api_version, item.key.kind, session.brief())
            key = item.key
            if live := resource and session.cluster.get(
                resource, key.namespace, key.name, session.brief(), metadata_only=True
            ):
                try:
                    plan.refuse_marked(item, live)
                except InputError as error:
                    raise InputError(f"{item}: {error}") from None

        if session.unreadable:
            with suppress(ClusterError):  # each object is checked again as it is applied
                session.each(check, [it for c in scope for it in plan.items[c.name] if it.key in plan.new])

    def _is_empty(self) -> bool:
        has_disabled = len(self._platform.enabled) < len(self._platform.components)
        return not has_disabled and all(item.implicit for items in self._plan.items.values() for item in items)

    def _dropped(self) -> list[str]:
        """The recorded components that have left the definition, as far as this run is concerned with them."""
        dropped = (name for name in self._session.record.components if name not in self._platform.components)
        return [name for name in dropped if is_among(name, self._only)]

    def _prune_orders(self) -> dict[str, Order]:
        session = self._session
        if not session.invocation.options["prune"]:
            return {}
        orders, dropped, by_component = {}, self._dropped(), session.record.by_component()
        for name in [*self._scope, *dropped]:
            entries = by_component[name]
            whole = name in dropped and not any(entry.held_for for entry in entries)
            entries = [it for it in entries if whole or it.state in (LEAVING, LEFT)]
            order = make_order(session, self._platform, name, entries, whole)
            # What was handed over stays in the record for as long as its component does, so that teardown finds it.
            if order.whole or (entries and not order.handover):
                orders[name] = order
            if order.whole and name in self._hook_files("before_delete"):
                steps.require_role(session, "before_delete", name)
        return orders

    def _rights(self, scope: list[Component], orders: dict[str, Order]) -> list[Right]:
        session = self._session
        applying = [it for c in scope for it in rights_to_apply(session, self._plan.items[c.name], c.handover)]
        return [*applying, *rights_to_remove(session, (entry for order in orders.values() for entry in order.entries))]

    def _hook_files(self, hook: str) -> dict[str, str]:
        return {name: source[hook] for name, source in self._sources.items() if hook in source}

    def _roll_out(self) -> None:
        session, rollouts = self._session, {}

        def starting(names: list[str]) -> None:
            for name in names:
                arguments = (session, self._plan, self._survey, self._platform.components[name])
                is_chart = name in self._releases and name in self._scope
                rollouts[name] = (
                    ReleaseRollout(*arguments, self._releases[name], self._documents(name))
                    if is_chart
                    else Rollout(*arguments)
                )
            if len(names) > 1 or session.dry_run:
                for name in (name for name in names if name in self._scope):
                    rollouts[name].start_namespaces()

        def work(name: str) -> bool:
            rollout = rollouts.pop(name)
            return session.attempt(rollout.report, lambda: self._install(rollout)) and rollout.report.verdict != PAUSED

        run_graph(
            self._graph,
            work,
            width=session.width,
            done=self._finished,
            halted=lambda: bool(session.account.pending) or session.invocation.stop.is_set(),
            starting=starting,
        )

    def _install(self, rollout: Rollout) -> str:
        session, component, report = self._session, rollout.component, rollout.report
        remembered = session.record.components.get(component.name) or ComponentRecord(Settings())
        file, was_unannounced = self._sources[component.name].get("after_ready"), remembered.unannounced
        is_applied = component.name in self._scope
        # The tasks of a component that `only` merely needs run too: they may set facts that its dependants use.
        verdict = rollout.run() if is_applied else rollout.verify()
        remembered.unannounced = bool(file) and (was_unannounced or report.changed)
        if is_applied and not session.dry_run:
            rollout.progress(f"{verdict}: {report.tally()}")
        if file and steps.is_due(session, "after_ready", component.name):
            steps.ask_for(
                session, "after_ready", component.name, file, changed=remembered.unannounced, timeout=component.timeout
            )
            return PAUSED
        return verdict


def _terms_of(record: Record) -> tuple[bool, dict[str, Settings]]:
    """What a teardown would go by. The order is left out, since a prune shifts it too."""
    return record.protect, {name: replace(it.settings, needs=[]) for name, it in record.components.items()}
