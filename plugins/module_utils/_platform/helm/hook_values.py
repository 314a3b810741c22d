# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A chart's hooks as finished objects: whether they have changed, and keeping the delete hooks for later."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ..._client.discovery import SECRETS, Resource
from ..._client.errors import Forbidden
from ..._client.objects import Key, Object, key_of
from ..._redaction import is_secret
from ..model import marks
from ..model.kinds import SECRET
from ..plan.apply.rollout import Rollout
from ..plan.change import Action, Change
from ..render.builder import DesiredStateBuilder
from ..render.objects import DesiredObject
from ..render.state import name_of
from ..store.entries import enter_object
from ..store.format import BOOKKEEPING, HOOK, Entry
from .hooks import DELETE_EVENTS, HookRunner, due, hooks_digest, hooks_in, store_of
from .randomness import with_values_of
from .release import Release
from .state import chart_of, update_chart


class ChartHooks:
    """The hooks of one rollout."""

    def __init__(
        self, rollout: Rollout, builder: DesiredStateBuilder, release: Release, render: Callable[[], None]
    ) -> None:
        """`render` renders the chart again, which shows the values that are random."""
        self._rollout, self._builder, self._release, self._render = rollout, builder, release, render
        self._executor, self._run, self._record = rollout.executor, rollout.executor.run, rollout.executor.record
        self._component, self._deadline = rollout.component, rollout.deadline
        self._runner = HookRunner(self._executor, self._component.name, self._component.discard, self._component.adopt)
        #: The account may plan, but not read Secrets.
        self._is_blind = False

    @property
    def _state(self) -> Mapping[str, Any]:
        return chart_of(self._record, self._component.name)

    def _update(self, **changes: Any) -> None:
        update_chart(self._record, self._component.name, **changes)

    def have_changed(self) -> bool:
        """A value that differs between two renders is random, and does not count."""
        first, values = hooks_digest(self.bodies()), self._new_secret_values()
        differs = first != self._state.get("hooks")
        if not (differs or values):
            return False
        self._render()
        return (differs and hooks_digest(self.bodies()) == first) or bool(values & self._new_secret_values())

    def _new_secret_values(self) -> set[tuple[Key, str, str]]:
        """No digest covers these, so they are compared with the Secrets that the last hooks left."""
        new = set()
        for body in filter(is_secret, due(self.bodies(), "pre-upgrade", "post-upgrade")):
            if live := self._read(SECRETS, key_of(body)):
                wanted, found = body.get("data") or {}, live.get("data") or {}
                new |= {(key_of(body), name, it) for name, it in wanted.items() if it not in ("", found.get(name))}
        return new

    def _read(self, resource: Resource, key: Key) -> Object | None:
        try:
            live = self._run.cluster.get(resource, key.namespace, key.name, self._deadline)
        except Forbidden as error:
            if not self._executor.tolerates(error):
                raise
            self._is_blind = True
            return None
        self._run.redactor.add_secret(live or {})
        return live

    def objects(self) -> list[DesiredObject]:
        self._builder.catalog.study(self._release.hooks)
        return [self._builder.finish(self._component, document) for document in self._release.hooks]

    def bodies(self) -> list[Object]:
        return [obj.body for obj in self.objects()]

    def enter(self, hooks: list[Object], *events: str) -> None:
        wanted = {key_of(body) for body in due(hooks, *events)} - {obj.key for obj in self._rollout.objects}
        for obj in (it for it in self.objects() if it.key in wanted):
            self._executor.backend.others.refuse_claimed(obj)
            enter_object(self._record, self._component.name, obj, HOOK)

    def run(self, hooks: list[Object], event: str) -> None:
        # A chart may have an object twice, so that a hook can use it before the rest is applied.
        ordinary = {obj.key: obj for obj in self._rollout.objects}
        self._rollout.apply(
            [ordinary[key_of(it)] for it in due(hooks, event) if key_of(it) in ordinary], self._deadline
        )
        self._rollout.await_served()
        if running := due([body for body in hooks if key_of(body) not in ordinary], event):
            self._rollout.require_needs()
            self._executor.note_for_tasks(self._component)
            self._rollout.report.ran_hooks = True
            self._runner.run(running, event, self._deadline)

    def store_delete_hooks(self, hooks: list[Object]) -> None:
        self._store_delete_hooks(self._delete_hooks(hooks), self._read_store(hooks))

    def _delete_hooks(self, hooks: list[Object]) -> list[Object]:
        ordinary = {obj.key for obj in self._rollout.objects}
        return [body for body in due(hooks, *DELETE_EVENTS) if key_of(body) not in ordinary]

    @property
    def _store_key(self) -> Key:
        return Key(*SECRET, self._release.namespace, f"slipway.{self._run.name}.{self._release.name}.hooks")

    def _read_store(self, hooks: list[Object]) -> Object | None:
        return self._read(SECRETS, self._store_key) if self._delete_hooks(hooks) else None

    def _store_delete_hooks(self, hooks: list[Object], live: Object | None) -> None:
        """`live` is the Secret that has them so far."""
        name, key = self._component.name, self._store_key
        self._update(delete_hooks=None)
        if not hooks:
            return
        self._record.put(self._record.entries.get(key) or Entry(key, "v1", name, role=BOOKKEEPING))
        self.enter(hooks, *DELETE_EVENTS)
        self._record.save()
        store = store_of(hooks, key)
        if not (live and live.get("data") == store["data"] and marks.is_stamped(live, self._run.name)):
            action, before = (Action.UPDATE, {**store, "data": live.get("data")}) if live else (Action.CREATE, None)
            change = Change(name, action, key, before, store, "it stores the chart's delete hooks")
            if self._executor.recorder:  # the plan of the removal that runs them binds them
                self._executor.recorder.leave_unbound(key, [("data",)])
            self._executor.perform(change, lambda: self._runner.put(SECRETS, store, self._deadline))
        self._update(delete_hooks={"namespace": key.namespace, "name": key.name, "digest": hooks_digest(hooks)})
        self._record.save()

    def refresh_delete_hooks(self) -> None:
        """Store them again if they are missing, or if a value in one of their Secrets has changed."""
        hooks = self.bodies()
        # A chart that was handed over before we ever came is not ours to uninstall.
        if not (self._state.get("installed") and self._delete_hooks(hooks)):
            return
        live = self._read_store(hooks)
        if self._is_blind:
            return
        stored = hooks_in(live, self._state.get("delete_hooks", {}).get("digest")) or []
        secrets = {key_of(body): body for body in stored if is_secret(body)}
        random = self._release.random
        hooks = [with_values_of(secrets.get(key_of(it), it), it, random.get(name_of(key_of(it)), [])) for it in hooks]
        if not stored or any(secrets.get(key_of(it), it).get("data") != it.get("data") for it in hooks):
            self._store_delete_hooks(self._delete_hooks(hooks), live)
