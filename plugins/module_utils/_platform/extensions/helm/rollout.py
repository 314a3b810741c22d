# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The install or upgrade of a chart: its hooks around the usual rollout."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from copy import copy
from functools import partial
from typing import Any

from ...._client.discovery import CONFIG_MAPS, SECRETS, Resource
from ...._client.errors import Forbidden, KindMissing, Unavailable
from ...._client.objects import Key, Object, is_terminating, key_of, uid_of
from ...._redaction import is_secret
from ...desired.objects import DesiredObject
from ...desired.state import name_of
from ...execute.apply.rollout import Rollout
from ...model import marks
from ...model.fields import leaves
from ...model.kinds import CLAIM, CRD, NAMESPACE, SECRET, VOLUME
from ...model.stages import Stage
from ...plan.approval import PlanRecorder
from ...plan.builder import DesiredStateBuilder
from ...plan.change import Action, Change
from ...record.entering import Moves, enter_object, enter_objects
from ...record.format import BOOKKEEPING, HOOK, Entry
from .hooks import DELETE_EVENTS, HookRunner, due, hooks_digest, hooks_in, store_of, with_random_values_of
from .program import RenderError
from .release import EVENTS, Release
from .state import chart_of, update_chart

_SHARED, _DATA = (NAMESPACE, CRD), (CLAIM, VOLUME)
_HOLD_VALUES = {SECRET: SECRETS, ("", "ConfigMap"): CONFIG_MAPS}
#: Some workloads become ready only once a post hook has run, so the wait before those hooks has an end of its own.
_POST_HOOK_GRACE_SECONDS = 120.0


class ChartRollout:
    """Runs a chart's hooks only if something changes, as `helm upgrade` would be run only then."""

    def __init__(
        self, rollout: Rollout, builder: DesiredStateBuilder, release: Release, entered: Callable[[Moves], None]
    ) -> None:
        """`entered` is called whenever a new rendering has been entered in the record."""
        self._rollout, self._builder, self._release, self._entered = rollout, builder, release, entered
        self._executor, self._run, self._record = rollout.executor, rollout.executor.run, rollout.executor.record
        self._component, self._deadline = rollout.component, rollout.deadline
        self._runner = HookRunner(self._executor, self._component.name, self._component.discard, self._component.adopt)
        #: The account may plan, but not read Secrets.
        self._is_blind = False

    @property
    def _state(self) -> Mapping[str, Any]:
        return chart_of(self._record, self._component.name)

    def roll_out(self, proceed: Callable[[], None]) -> None:
        rollout, release, was_changed = self._rollout, self._release, self._rollout.report.changed
        # The record knows of no finished install, but the chart's objects may exist all the same.
        is_unknown = not self._state.get("installed")
        is_found = not ("installed" in self._state or self._state.get("unfinished")) and self._is_installed()
        if is_found:
            self._update(installed=True, unfinished=True, found=True)
        if release.provisional or self._executor.has_written:
            self._executor.unless_check_mode(self._render_with_kinds)
        if not (rollout.report.changed > was_changed or self._is_changing()):
            proceed()
            self._refresh_delete_hooks()
            return
        event = self._choose_event()
        hooks = self._hooks_for(event, is_unknown or bool(self._state.get("found")))
        if self._executor.recorder:
            self._mark_random_values(self._executor.recorder)
        self._update(release=f"{release.namespace}/{release.name}", unfinished=True, as_upgrade=release.as_upgrade)
        self._enter_hooks(hooks, f"pre-{event}", f"post-{event}", *(EVENTS if is_found else ()))
        rollout.apply_through(Stage.DEFINITIONS)
        self._run_hooks(hooks, f"pre-{event}")
        self._update(pre_delete_done=False)
        self._store_delete_hooks(self._delete_hooks(hooks), self._read_store(hooks))
        rollout.apply_through(max(Stage))
        if due(hooks, f"post-{event}"):
            rollout.require_needs()
            rollout.gate.linger(None, self._deadline.within(min(_POST_HOOK_GRACE_SECONDS, self._component.timeout / 2)))
        self._run_hooks(hooks, f"post-{event}")
        rollout.await_ready()
        for key, secret in ((key_of(it), it) for it in release.helm_records):
            change = Change(self._component.name, Action.UPDATE, key, words="retire Helm's record")
            self._executor.perform(change, partial(self._retire, secret))
        self._update(installed=True, unfinished=False, hooks=self._digest_of(hooks), found=None)
        self._record.save()

    def _choose_event(self) -> str:
        release = self._release
        if self._state.get("installed") and not release.as_upgrade:
            release.as_upgrade = True
            self._render()
        return "upgrade" if release.as_upgrade else "install"

    def _digest_of(self, hooks: list[Object]) -> Any:
        return hooks_digest(hooks)

    def _update(self, **changes: Any) -> None:
        update_chart(self._record, self._component.name, **changes)

    def _render_with_kinds(self) -> None:
        """Render against the cluster as it is now, with the chart's own CRDs in it if they were lacking."""
        if self._release.provisional:
            self._rollout.apply_through(Stage.DEFINITIONS)
        self._release.provisional = False
        self._render()

    def _render(self) -> None:
        release, name = self._release, self._component.name
        try:
            if not release.provisional:
                release.render()
        except RenderError as error:
            # Without `lookup` a chart would make new passwords, which only a first install can afford.
            if release.as_upgrade or self._state.get("installed") or not error.lacks_kinds:
                raise
            release.provisional = True
        if release.provisional:
            release.render_offline(self._builder.catalog)
        self._builder.build({name: release.documents})
        self._entered(enter_objects(self._record, self._builder.state, [name]))
        self._record.save()

    def _mark_random_values(self, recorder: PlanRecorder) -> None:
        """What differs between two renders will differ in the run too, so an approval cannot bind it."""
        release, again = self._release, copy(self._release)
        if release.provisional:
            again.render_offline(self._builder.catalog)
        else:
            again.render()
        self._builder.catalog.study(release.hooks)
        second = {key_of(it.body): it for it in [*again.documents, *again.hooks]}
        for document in [*release.documents, *release.hooks]:
            if (other := second.get(key_of(document.body), document)).body != document.body:
                one, two = (self._builder.finish(self._component, it) for it in (document, other))
                values = dict(leaves(two.body))
                places = [keys for keys, it in leaves(one.body) if values.get(keys) != it]
                recorder.leave_unbound(one.key, places, "a chart draws these values at random")

    def _is_installed(self) -> bool:
        """Whether the chart's objects show an earlier install, as after `keep` or the loss of the record."""
        run, objects, since, adopts = self._run, self._rollout.planner.live, time.monotonic(), self._component.adopt

        def exists(obj: DesiredObject) -> bool:
            try:
                resource = run.cluster.resource(obj.api_version, obj.key.kind, self._deadline.within(0))
            except (KindMissing, Unavailable):
                return False
            listed = None if adopts else objects.labelled(resource, obj.key.namespace, since, self._deadline)
            live = objects.find(resource, obj.key, since, self._deadline) if listed is None else listed.get(obj.key)
            return bool(live and not is_terminating(live) and (adopts or marks.is_stamped(live, run.name)))

        rendered = {name_of(key_of(it.body)): it.body for it in self._release.documents}
        own = [it for it in self._rollout.objects if name_of(it.key) in rendered and it.key.group_kind not in _SHARED]
        found = [obj.key for obj, is_there in zip(own, run.each(exists, own), strict=True) if is_there]
        # A claim, or an object that the chart itself keeps, outlives an ordinary removal too.
        if any(key.group_kind not in _DATA and not marks.keeping_annotation(rendered[name_of(key)]) for key in found):
            return True
        return len(found) == len(own) > 0 and any(run.each(exists, self._hook_objects()))

    def _is_changing(self) -> bool:
        state, rollout = self._state, self._rollout
        if state.get("unfinished") or not (state.get("installed") or self._component.handover):
            return True
        if state.get("installed") and self._component.handover:
            return False
        if any(obj.resource is None for obj in rollout.objects):
            return True
        plan = rollout.planner.plan(self._component, {obj: obj.resource for obj in rollout.objects}, self._deadline)
        return any(it.action is not Action.NONE for it in plan) or (
            not self._component.handover and self._hooks_changed()
        )

    def _hooks_changed(self) -> bool:
        """A value that differs between two renders is random, and does not count."""
        first, values = hooks_digest(self._hooks()), self._new_secret_values()
        differs = first != self._state.get("hooks")
        if not (differs or values):
            return False
        self._render()
        return (differs and hooks_digest(self._hooks()) == first) or bool(values & self._new_secret_values())

    def _new_secret_values(self) -> set[tuple[Key, str, str]]:
        """No digest covers these, so they are compared with the Secrets that the last hooks left."""
        new = set()
        for body in filter(is_secret, due(self._hooks(), "pre-upgrade", "post-upgrade")):
            if live := self._read(SECRETS, key_of(body)):
                wanted, found = body.get("data") or {}, live.get("data") or {}
                new |= {(key_of(body), name, it) for name, it in wanted.items() if it not in ("", found.get(name))}
        return new

    def _hooks_for(self, event: str, found: bool) -> list[Object]:
        """The hooks, in which a Secret or ConfigMap keeps its random values if it is kept, or is `found` in place."""
        hooks, old = self._hooks(), {}
        for body in due(hooks, f"pre-{event}", f"post-{event}"):
            resource = _HOLD_VALUES.get(key_of(body).group_kind)
            if not (resource and body.get("data") and (live := self._read(resource, key_of(body)))):
                continue
            # A new certificate loses nothing, and may have to match a CA elsewhere in the same render.
            is_certificate = any(name.endswith(".crt") for name in body["data"])
            if marks.keeping_annotation(body) or marks.keeping_annotation(live) or (found and not is_certificate):
                old[key_of(body)] = live
        return self._with_random_values_of(old, hooks)

    def _with_random_values_of(self, old: dict[Key, Object], hooks: list[Object]) -> list[Object]:
        """The hooks with the `old` value for each key that a second render shows to be random."""
        if all(old.get(key_of(it), it).get("data") == it.get("data") for it in hooks):
            return hooks
        self._render()
        first = {key_of(body): body for body in hooks}
        return [
            with_random_values_of(old[key], body, first[key]) if (key := key_of(body)) in old and key in first else body
            for body in self._hooks()
        ]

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

    def _hook_objects(self) -> list[DesiredObject]:
        self._builder.catalog.study(self._release.hooks)
        return [self._builder.finish(self._component, document) for document in self._release.hooks]

    def _hooks(self) -> list[Object]:
        return [obj.body for obj in self._hook_objects()]

    def _enter_hooks(self, hooks: list[Object], *events: str) -> None:
        wanted = {key_of(body) for body in due(hooks, *events)} - {obj.key for obj in self._rollout.objects}
        for obj in (it for it in self._hook_objects() if it.key in wanted):
            self._executor.backend.others.refuse_claimed(obj)
            enter_object(self._record, self._component.name, obj, HOOK)
        self._record.save()

    def _run_hooks(self, hooks: list[Object], event: str) -> None:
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
        self._enter_hooks(hooks, *DELETE_EVENTS)
        store = store_of(hooks, key)
        if not (live and live.get("data") == store["data"] and marks.is_stamped(live, self._run.name)):
            action, before = (Action.UPDATE, {**store, "data": live.get("data")}) if live else (Action.CREATE, None)
            change = Change(name, action, key, before, store, "it stores the chart's delete hooks")
            if self._executor.recorder:  # the plan of the removal that runs them binds them
                self._executor.recorder.leave_unbound(key, [("data",)])
            self._executor.perform(change, lambda: self._runner.put(SECRETS, store, self._deadline))
        self._update(delete_hooks={"namespace": key.namespace, "name": key.name, "digest": hooks_digest(hooks)})
        self._record.save()

    def _refresh_delete_hooks(self) -> None:
        """Store them again if they are missing, or if a value in one of their Secrets has changed."""
        hooks = self._hooks()
        # A chart that was handed over before we ever came is not ours to uninstall.
        if not (self._state.get("installed") and self._delete_hooks(hooks)):
            return
        live = self._read_store(hooks)
        if self._is_blind:
            return
        stored = hooks_in(live, self._state.get("delete_hooks", {}).get("digest")) or []
        secrets = {key_of(body): body for body in stored if is_secret(body)}
        hooks = self._with_random_values_of(secrets, hooks)
        if not stored or any(secrets.get(key_of(it), it).get("data") != it.get("data") for it in hooks):
            self._store_delete_hooks(self._delete_hooks(hooks), live)

    def _retire(self, secret: Object) -> None:
        """Helm finds a release by its label. The Secret stays, as it may hold the only copy of the values."""
        key = key_of(secret)
        self._record.put(Entry(key, "v1", self._component.name, uid_of(secret), owned=True, role=BOOKKEEPING))
        self._record.save()
        metadata = {"labels": {"owner": "slipway"}, "annotations": {marks.CREATED_BY: self._run.name}}
        self._run.cluster.patch(SECRETS, key.namespace, key.name, {"metadata": metadata}, self._deadline)
