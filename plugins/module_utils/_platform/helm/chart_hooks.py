# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A chart's hooks in one rollout: running them, and keeping the delete hooks for later."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from ..._client.discovery import SECRETS
from ..._client.errors import Unreadable
from ..._client.objects import Key, Object, key_of, uid_of
from ..._secrets.objects import is_secret
from ..model import marks
from ..model.kinds import SECRET
from ..plan.apply.rollout import Rollout
from ..plan.change import Action, Change, Operation
from ..plan.steps.bookkeeping import NoteForTasks, SaveRecord
from ..plan.steps.flow import Deferred, Plan
from ..render.builder import DesiredStateBuilder
from ..render.objects import DesiredObject
from ..render.state import name_of
from ..store.entries import enter_object
from ..store.format import BOOKKEEPING, HOOK, Entry
from .hook_planner import HookPlanner
from .hooks import DELETE_EVENTS, due, hooks_digest, hooks_in, store_of
from .random_places import with_values_of
from .release import Release
from .state import chart_of, set_chart


class ChartHooks:
    """The hooks of one rollout, as finished objects."""

    def __init__(self, rollout: Rollout, builder: DesiredStateBuilder, release: Release) -> None:
        self._rollout, self._builder, self._release = rollout, builder, release
        self._context, self._run, self._record = rollout.context, rollout.context.run, rollout.context.record
        self._component, self._deadline = rollout.component, rollout.deadline
        self._planner = HookPlanner(self._context, self._component.name, self._component.discard, self._component.adopt)
        #: The account may plan, but not read Secrets.
        self._is_blind = False

    def objects(self) -> list[DesiredObject]:
        self._builder.catalog.study(self._release.hooks)
        return [self._builder.finish(self._component, document) for document in self._release.hooks]

    def bodies(self) -> list[Object]:
        return [obj.body for obj in self.objects()]

    def new_secret_values(self) -> set[tuple[Key, str, str]]:
        """The values in the hooks' Secrets that differ from the live ones. The hooks' digest does not cover these."""
        new = set()
        for body in filter(is_secret, due(self.bodies(), "pre-upgrade", "post-upgrade")):
            if live := self._read_secret(key_of(body)):
                wanted, found = body.get("data") or {}, live.get("data") or {}
                new |= {
                    (key_of(body), name, text) for name, text in wanted.items() if text not in ("", found.get(name))
                }
        return new

    def enter(self, hooks: list[Object], *events: str) -> None:
        wanted = {key_of(body) for body in due(hooks, *events)} - {obj.key for obj in self._rollout.objects}
        for obj in self.objects():
            if obj.key in wanted:
                self._context.others.refuse_claimed(obj)
                enter_object(self._record, self._component.name, obj, HOOK)

    def run(self, hooks: list[Object], event: str) -> Plan[None]:
        rollout = self._rollout
        if event in rollout.hook_events:
            return
        # A chart may have an object twice, so that a hook can use it before the rest is applied.
        ordinary = {obj.key: obj for obj in rollout.objects}
        twins = [ordinary[key_of(body)] for body in due(hooks, event) if key_of(body) in ordinary]
        yield from rollout.apply(twins, self._deadline)
        yield from rollout.await_served()
        if running := due([body for body in hooks if key_of(body) not in ordinary], event):
            rollout.require_needs()
            yield NoteForTasks(self._component)
            rollout.report.ran_hooks = True
            yield from self._planner.run(running, event, self._deadline)
        rollout.hook_events.add(event)

    def store_delete_hooks(self, hooks: list[Object]) -> Plan[None]:
        return self._store(self._delete_hooks(hooks), self._read_store(hooks))

    def refresh_delete_hooks(self) -> Plan[None]:
        """Store them again if they are missing, or if a value in one of their Secrets has changed."""
        hooks, state = self.bodies(), chart_of(self._record, self._component.name)
        # A chart that was handed over before we ever came is not ours to uninstall.
        if not (state.installed and self._delete_hooks(hooks)):
            return
        live = self._read_store(hooks)
        if self._is_blind:
            return
        stored = (state.delete_hooks and hooks_in(live, state.delete_hooks["digest"])) or []
        secrets = {key_of(body): body for body in stored if is_secret(body)}

        def with_stored_random_values(body: Object) -> Object:
            places = self._release.random.get(name_of(key_of(body)), [])
            return with_values_of(secrets.get(key_of(body), body), body, places)

        hooks = list(map(with_stored_random_values, hooks))
        if not stored or any(secrets.get(key_of(body), body).get("data") != body.get("data") for body in hooks):
            yield from self._store(self._delete_hooks(hooks), live)

    def note_restored(self) -> None:
        """A restore has given new UIDs to what the hooks left behind too, and a teardown deletes by UID."""
        for entry in self._record.by_component()[self._component.name]:
            if not (entry.is_auxiliary and entry.uid):
                continue
            outline = {"apiVersion": entry.api_version, "kind": entry.key.kind, "metadata": entry.key._asdict()}
            with suppress(Unreadable):
                if (live := self._release.read(outline)) and marks.is_stamped(live, self._run.name):
                    self._record.amend(entry.key, uid=uid_of(live))

    def _read_secret(self, key: Key) -> Object | None:
        try:
            live = self._run.cluster.get(SECRETS, key.namespace, key.name, self._deadline)
        except Unreadable:
            self._is_blind = True
            return None
        self._run.redactor.add_secret(live or {})
        return live

    def _delete_hooks(self, hooks: list[Object]) -> list[Object]:
        ordinary = {obj.key for obj in self._rollout.objects}
        return [body for body in due(hooks, *DELETE_EVENTS) if key_of(body) not in ordinary]

    @property
    def _store_key(self) -> Key:
        return Key(*SECRET, self._release.namespace, f"slipway.{self._run.name}.{self._release.name}.hooks")

    def _read_store(self, hooks: list[Object]) -> Object | None:
        return self._read_secret(self._store_key) if self._delete_hooks(hooks) else None

    def _store(self, hooks: list[Object], live: Object | None) -> Plan[None]:
        """`live` is the Secret that has the delete hooks so far."""
        name, key = self._component.name, self._store_key
        self._note_store(None)
        if not hooks:
            return
        self._record.put(self._record.entries.get(key) or Entry(key, "v1", name, role=BOOKKEEPING))
        self.enter(hooks, *DELETE_EVENTS)
        yield SaveRecord()
        store = store_of(hooks, key)
        if not (live and live.get("data") == store["data"] and marks.is_stamped(live, self._run.name)):
            # The Secret is ours and not the user's, and is a change of its own only for a chart that we have installed.
            # The hooks in it are approved with the plan of the removal that runs them.
            action = Action.UPDATE if chart_of(self._record, name).hooks else Action.NONE
            change = Change(name, action, None, operation=Operation("helm/hooks", "store its chart's delete hooks"))
            yield Deferred(self._planner.put(SECRETS, store, self._deadline), change)
        self._note_store({"namespace": key.namespace, "name": key.name, "digest": hooks_digest(hooks)})
        yield SaveRecord()

    def _note_store(self, where: Mapping[str, str] | None) -> None:
        name = self._component.name
        set_chart(self._record, name, replace(chart_of(self._record, name), delete_hooks=where))
