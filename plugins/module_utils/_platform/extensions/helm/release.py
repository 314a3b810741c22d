# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A chart in a platform. No Helm release is made: the record knows whether this is an install or an upgrade."""

from __future__ import annotations

import time
from typing import Any

from ...._client.cluster import Selection
from ...._client.deadline import Deadline
from ...._client.discovery import CONFIG_MAPS, SECRETS
from ...._client.errors import ClusterError, Forbidden, KindMissing, Unavailable
from ...._client.objects import Key, Object, annotations_of, is_terminating, key_of, uid_of
from ...._errors import InputError
from ...._manifests.reader import Document
from ...._redaction import is_secret
from ...desired.objects import Item
from ...desired.state import Plan
from ...execute.apply.rollout import Rollout
from ...model import marks
from ...model.component import Component
from ...model.stages import Stage
from ...plan.live import Survey
from ...record.backend import Session
from ...record.format import ASIDE, HOOK, Entry
from . import hooks as chart_hooks
from .hooks import DELETE_EVENTS, HOOK_ANNOTATION, HookRunner, due, hooks_digest, with_random_values_of
from .program import Helm, RenderError
from .renaming import release_id, release_name

_EVENTS = ("pre-install", "post-install", "pre-upgrade", "post-upgrade", *DELETE_EVENTS)
_SHARED, _DATA = (marks.NAMESPACE, marks.CRD), (marks.CLAIM, marks.VOLUME)
_HOLD_VALUES = {marks.SECRET: SECRETS, ("", "ConfigMap"): CONFIG_MAPS}
#: Some workloads become ready only once a post hook has run, so the wait before those hooks has an end of its own.
_POST_HOOK_GRACE_SECONDS = 120.0


class Release:
    """A component's chart, as last rendered."""

    def __init__(self, session: Session, helm: Helm, component: Component, source: dict[str, Any]) -> None:
        self._session, self._helm, self._component, self._values = session, helm, component, source["values"]
        self.name = release_name(component)
        self.namespace = component.namespace or session.cluster.connection.namespace
        remembered = session.record.components.get(component.name)
        state = remembered.chart if remembered else {}
        self.helm_records = [] if state.get("installed") or component.handover else self._find_helm_records()
        # A second run must render as the first did, or a chart that looks at IsInstall would never be unchanged.
        self.as_upgrade = bool(state.get("as_upgrade") or self.helm_records)
        self.documents: list[Document] = []
        self.hooks: list[Document] = []
        #: Rendered without the server, which lacked something. It is good for checks and plans only.
        self.provisional = False
        self._chart = helm.fetch(component.name, source)

    def render(self, offline_apis: set[str] | None = None) -> None:
        rendered = self._helm.render(
            self._chart, self.name, self.namespace, self._values, self.as_upgrade, offline_apis
        )
        self.documents = [it for it in rendered if HOOK_ANNOTATION not in annotations_of(it.body)]
        self.hooks = [it for it in rendered if chart_hooks.events_of(it.body) & set(_EVENTS)]
        self.provisional = offline_apis is not None
        for hook in self.hooks:
            self._session.invocation.redactor.add_secret(hook.body)

    def try_render(self) -> None:
        """The server may still lack what an earlier component brings. A real error comes again without the server."""
        try:
            self.render()
        except RenderError:
            self.provisional = True

    def render_offline(self, plan: Plan) -> None:
        """As if the platform's own CRDs were there already."""
        cluster, deadline = self._session.cluster, self._session.brief()
        apis = {version for versions in cluster.discovery.group_versions(deadline).values() for version in versions}
        try:
            served = cluster.discovery.everything(deadline.within(1))
        except ClusterError:
            served = []
        for resource in [*served, *plan.catalog.defined.values()]:
            apis |= {resource.api_version, f"{resource.api_version}/{resource.kind}"}
        self.render(apis)

    def _find_helm_records(self) -> list[Object]:
        selection = Selection(self.namespace, labels=f"owner=helm,name={self.name}", metadata_only=True)
        try:
            found = self._session.cluster.list(SECRETS, selection, self._session.brief()).objects
        except Forbidden:
            if self._component.adopt:
                raise
            return []
        if found and not self._component.adopt:
            raise InputError(f"Helm has a release {self.name} in {self.namespace}. To take it over, set `adopt: true`")
        return found


class ReleaseRollout(Rollout):
    def __init__(
        self,
        session: Session,
        plan: Plan,
        survey: Survey,
        component: Component,
        release: Release,
        others: list[Document],
    ) -> None:
        """`others` are the component's objects that are not the chart's."""
        super().__init__(session, plan, survey, component)
        self._release, self._others = release, others
        self._state = session.record.components[component.name].chart
        self._runner = HookRunner(session, component.name, component.discard, component.adopt)

    def roll_out(self, deadline: Deadline) -> None:
        release, state = self._release, self._state
        before = self.report.changed
        # Whatever objects of the chart exist, they are not from an install that the record saw through.
        is_unknown = not state.get("installed")
        is_found = not ("installed" in state or state.get("unfinished")) and self._is_installed(deadline)
        if is_found:
            state.update(installed=True, unfinished=True, found=True)
        if release.provisional and not self.session.dry_run:
            self.apply_through(Stage.DEFINITIONS, deadline)
        if (release.provisional or self.session.account.changed) and not self.session.dry_run:
            self._render()
        if not (self.report.changed > before or self._is_changing(deadline)):
            super().roll_out(deadline)
            self._refresh_delete_hooks(deadline)
            return
        if state.get("installed") and not release.as_upgrade:
            release.as_upgrade = True
            self._render()
        event = "upgrade" if release.as_upgrade else "install"
        hooks = self._hooks_for(event, is_unknown or bool(state.get("found")), deadline)
        state.update(
            release=release_id(self.component, release.namespace), unfinished=True, as_upgrade=release.as_upgrade
        )
        self._enter_hooks(hooks, f"pre-{event}", f"post-{event}", *(_EVENTS if is_found else ()))
        self.apply_through(Stage.DEFINITIONS, deadline)
        self._run_hooks(hooks, f"pre-{event}", deadline)
        state["pre_delete_done"] = False
        self._keep_delete_hooks(hooks, deadline)
        self.apply_through(max(Stage), deadline)
        if due(hooks, f"post-{event}") and not self.session.dry_run:
            self.gate.linger(None, deadline.within(min(_POST_HOOK_GRACE_SECONDS, self.component.timeout / 2)))
        self._run_hooks(hooks, f"post-{event}", deadline)
        self.pass_gate(deadline)
        self._retire_helm_records(deadline)
        state.update(installed=True, unfinished=False, hooks=hooks_digest(hooks))
        state.pop("found", None)
        self.session.save()

    def _is_installed(self, deadline: Deadline) -> bool:
        """Whether the chart's objects show an earlier install, as after `keep` or the loss of the record."""
        session, since = self.session, time.monotonic()

        def exists(item: Item) -> bool:
            try:
                resource = session.cluster.resource(item.api_version, item.key.kind, deadline.within(0))
            except (KindMissing, Unavailable):
                return False
            listed = (
                None if self.component.adopt else self.survey.labelled(resource, item.key.namespace, since, deadline)
            )
            live = self.survey.find(resource, item.key, since, deadline) if listed is None else listed.get(item.key)
            return bool(
                live and not is_terminating(live) and (self.component.adopt or marks.is_stamped(live, session.name))
            )

        rendered = {(it.body["kind"], it.body["metadata"]["name"]): it.body for it in self._release.documents}
        items = [it for it in self.items if (it.key.kind, it.key.name) in rendered and it.key.group_kind not in _SHARED]
        found = [item for item, there in zip(items, session.each(exists, items), strict=True) if there]
        # A claim, or an object that the chart itself keeps, outlives an ordinary removal too.
        lasting = [
            it
            for it in found
            if it.key.group_kind in _DATA or marks.keeping_annotation(rendered[it.key.kind, it.key.name])
        ]
        if len(found) > len(lasting):
            return True
        return len(found) == len(items) and any(session.each(exists, self._hook_items())) and bool(items)

    def _hooks_for(self, event: str, found: bool, deadline: Deadline) -> list[Object]:
        """The hooks, in which a Secret or ConfigMap keeps its random values if it is kept, or is `found` in place."""
        session, hooks, old = self.session, self._hooks(), {}
        for body in due(hooks, f"pre-{event}", f"post-{event}"):
            key, is_kept = key_of(body), marks.keeping_annotation(body)
            resource = _HOLD_VALUES.get(key.group_kind)
            if not (resource and body.get("data")):
                continue
            live = session.cluster.get(resource, key.namespace, key.name, deadline)
            # A new certificate loses nothing, and may have to match a CA elsewhere in the same render.
            is_certificate = any(name.endswith(".crt") for name in body["data"])
            if live and (is_kept or marks.keeping_annotation(live) or (found and not is_certificate)):
                session.invocation.redactor.add_secret(live)
                old[key] = live
        return self._with_random_values_of(old, hooks)

    def _with_random_values_of(self, old: dict[Key, Object], hooks: list[Object]) -> list[Object]:
        """What differs between two renders is random, and so is no change."""
        if all(old.get(key_of(it), it).get("data") == it.get("data") for it in hooks):
            return hooks
        self._render()
        first = {key_of(body): body for body in hooks}
        return [
            with_random_values_of(old[key], body, first[key]) if (key := key_of(body)) in old and key in first else body
            for body in self._hooks()
        ]

    def _render(self) -> None:
        release, name = self._release, self.component.name
        try:
            release.render()
        except RenderError as error:
            # Without `lookup` a chart would make new passwords, which only a first install can afford.
            is_first = not (release.as_upgrade or self._state.get("installed"))
            if not (self.session.dry_run or (error.lacks_kinds and is_first)):
                raise
            release.render_offline(self.plan)
        self.plan.add({name: [*self._others, *release.documents]})
        if self.plan.enter([name]):
            self._state["unfinished"] = True
        self.session.save()

    def _is_changing(self, deadline: Deadline) -> bool:
        state, since = self._state, time.monotonic()
        if state.get("unfinished") or not (state.get("installed") or self.component.handover):
            return True
        if state.get("installed") and self.component.handover:
            return False
        if not all(self.session.each(lambda item: self.applier.is_current(item, since, deadline), self.items)):
            return True
        return not self.component.handover and self._hooks_changed(deadline)

    def _hooks_changed(self, deadline: Deadline) -> bool:
        """What differs at every render has not changed."""
        first, values = hooks_digest(self._hooks()), self._new_secret_values(deadline)
        differs = first != self._state.get("hooks")
        if not (differs or values):
            return False
        self._render()
        return (differs and hooks_digest(self._hooks()) == first) or bool(values & self._new_secret_values(deadline))

    def _new_secret_values(self, deadline: Deadline) -> set[tuple[Key, str, str]]:
        """No digest covers these, so they are compared with the Secrets that the last hooks left."""
        new = set()
        for body in filter(is_secret, due(self._hooks(), "pre-upgrade", "post-upgrade")):
            key = key_of(body)
            if live := self.session.cluster.get(SECRETS, key.namespace, key.name, deadline):
                self.session.invocation.redactor.add_secret(live)
                wanted, found = body.get("data") or {}, live.get("data") or {}
                new |= {(key, name, value) for name, value in wanted.items() if value not in ("", found.get(name))}
        return new

    def _hook_items(self) -> list[Item]:
        self.plan.catalog.study(self._release.hooks)
        return [self.plan.item(self.component, document) for document in self._release.hooks]

    def _hooks(self) -> list[Object]:
        return [item.body for item in self._hook_items()]

    def _enter_hooks(self, hooks: list[Object], *events: str) -> None:
        wanted, ordinary = {key_of(body) for body in due(hooks, *events)}, {item.key for item in self.items}
        for item in self._hook_items():
            if item.key in wanted - ordinary:
                self.plan.refuse_claimed(item)
                self.plan.note(self.component.name, item, HOOK)
        self.session.save()

    def _run_hooks(self, hooks: list[Object], event: str, deadline: Deadline) -> None:
        # A chart may have an object twice, so that a hook can use it before the rest is applied.
        ordinary = {item.key: item for item in self.items}
        early = [ordinary[key_of(body)] for body in due(hooks, event) if key_of(body) in ordinary]
        self.apply_now(early, deadline)
        self._runner.run([body for body in hooks if key_of(body) not in ordinary], event, deadline)

    def _keep_delete_hooks(self, hooks: list[Object], deadline: Deadline) -> None:
        session, state, hooks = self.session, self._state, self._delete_hooks(hooks)
        if session.dry_run:
            return
        state.pop("delete_hooks", None)
        if not hooks:
            return
        key = Key(*marks.SECRET, self._release.namespace, f"slipway.{session.name}.{self._release.name}.hooks")
        session.record.entries.setdefault(key, Entry(key, "v1", self.component.name, role=ASIDE))
        self._enter_hooks(hooks, *DELETE_EVENTS)
        self._runner.put(SECRETS, chart_hooks.stored(hooks, key), deadline)
        state["delete_hooks"] = {"namespace": key.namespace, "name": key.name, "digest": hooks_digest(hooks)}
        session.save()
        session.account.changed = True

    def _delete_hooks(self, hooks: list[Object]) -> list[Object]:
        ordinary = {item.key for item in self.items}
        return [body for body in due(hooks, *DELETE_EVENTS) if key_of(body) not in ordinary]

    def _refresh_delete_hooks(self, deadline: Deadline) -> None:
        """Store them again if they are missing, or if a value in one of their Secrets has changed."""
        session, where, hooks = self.session, self._state.get("delete_hooks"), self._hooks()
        # A chart that was handed over before we ever came is not ours to uninstall.
        if not (self._state.get("installed") and self._delete_hooks(hooks)):
            return
        try:
            stored = {key_of(it): it for it in (chart_hooks.load(session, where, deadline) if where else [])}
        except chart_hooks.HooksMissing:
            stored = {}
        secrets = {key: body for key, body in stored.items() if is_secret(body)}
        hooks = self._with_random_values_of(secrets, hooks)
        if not stored or any(secrets.get(key_of(it), it).get("data") != it.get("data") for it in hooks):
            session.account.changed = True
            session.account.changes.append(f"{self.component.name}: store its chart's delete hooks")
            self._keep_delete_hooks(hooks, deadline)

    def _retire_helm_records(self, deadline: Deadline) -> None:
        """Helm finds a release by its label. The Secrets stay, as they may hold the only copy of its values."""
        session = self.session
        for secret in self._release.helm_records:
            key = key_of(secret)
            session.account.list_change(self.component.name, "retire Helm's record", key, None, None)
            session.account.changed = True
            if session.dry_run:
                continue
            session.record.entries[key] = Entry(key, "v1", self.component.name, uid_of(secret), owned=True, role=ASIDE)
            session.save()
            metadata = {"labels": {"owner": "slipway"}, "annotations": {marks.CREATED_BY: session.name}}
            session.cluster.patch(SECRETS, key.namespace, key.name, {"metadata": metadata}, deadline)
