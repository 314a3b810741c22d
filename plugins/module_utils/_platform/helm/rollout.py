# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The install or upgrade of a chart: its hooks around the usual rollout, and then its release."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ..._client.errors import Forbidden, KindMissing, Stopped, Unavailable
from ..._client.objects import Object, is_terminating, key_of
from ..._errors import SlipwayError
from ..model import marks, texts
from ..model.kinds import CRD, NAMESPACE, SECRET, STORAGE
from ..model.stages import Stage
from ..plan.apply.rollout import Rollout
from ..plan.change import Action
from ..render.builder import DesiredStateBuilder
from ..render.objects import DesiredObject
from ..render.state import name_of
from . import credentials, randomness
from .hook_values import ChartHooks
from .hooks import due
from .publisher import Publisher
from .release import EVENTS, Release
from .state import chart_of, update_chart

_SHARED = (NAMESPACE, CRD)
#: Some workloads become ready only once a post hook has run, so the wait before those hooks has an end of its own.
_POST_HOOK_GRACE_SECONDS = 120.0


class ChartRollout:
    """The steps that an install, an upgrade and a rollback share. Hooks run only if something changes."""

    _hooks: ChartHooks

    def __init__(self, rollout: Rollout, builder: DesiredStateBuilder, release: Release) -> None:
        self._rollout, self._builder, self._release = rollout, builder, release
        self._executor, self._run, self._record = rollout.executor, rollout.executor.run, rollout.executor.record
        self._component, self._deadline = rollout.component, rollout.deadline
        self._publisher = Publisher(rollout, release, builder.state.platform.history)

    @property
    def _state(self) -> Mapping[str, Any]:
        return chart_of(self._record, self._component.name)

    def _update(self, **changes: Any) -> None:
        update_chart(self._record, self._component.name, **changes)

    def _note_if_found(self) -> bool:
        """The record may know of no finished install although the chart's objects exist."""
        is_found = not ("installed" in self._state or self._state.get("unfinished")) and self._is_installed()
        if is_found:
            self._update(installed=True, unfinished=True, found=True)
        return is_found

    def _leave_unchanged(self, proceed: Callable[[], None]) -> None:
        proceed()
        self._hooks.refresh_delete_hooks()
        self._publisher.refresh()

    def _change(self, event: str, hooks: list[Object], is_found: bool, description: str) -> None:
        release = self._release
        self._update(
            release=f"{release.namespace}/{release.name}",
            unfinished=True,
            as_upgrade=release.as_upgrade,
            rendered_as=release.revision if release.revision > 1 else None,
            marked=release.is_marked or None,
        )
        self._hooks.enter(hooks, f"pre-{event}", f"post-{event}", *(EVENTS if is_found else ()))
        self._note_drawn_values()
        self._record.save()
        try:
            self._apply_with_hooks(event, hooks)
        except Stopped:
            raise
        except SlipwayError as error:
            if self._rollout.report.changed and not self._rollout.is_blocked:
                with suppress(SlipwayError):
                    self._publisher.failed(str(error))
            raise
        self._publisher.deployed(description)

    def _note_drawn_values(self) -> None:
        """The record gets their places, and each Secret's entry the keys that make the guards keep it."""
        release, record = self._release, self._record
        self._update(random=randomness.encode(release.random) or None)
        if release.drawn is None:
            return
        places = credentials.places_of(release.drawn)
        self._update(drawn=randomness.encode(places))
        for secret in (it.body for it in [*release.manifest, *release.hooks] if key_of(it.body).group_kind == SECRET):
            key = key_of(secret)._replace(namespace=key_of(secret).namespace or release.namespace)
            values = {
                str(keys[1]): texts.value_at(secret, keys) for keys in places.get(name_of(key), []) if keys[0] == "data"
            }
            is_for_tls = any(map(credentials.is_certificate, values.values()))
            names = [name for name, value in values.items() if not (is_for_tls and "-----BEGIN" in str(value))]
            if key in record.entries:
                dropped = [
                    it for it in record.entries[key].credentials or [] if texts.value_at(secret, ("data", it)) is None
                ]
                record.amend(key, credentials=[*names, *dropped] or None)

    def _apply_with_hooks(self, event: str, hooks: list[Object]) -> None:
        rollout = self._rollout
        rollout.apply_through(Stage.DEFINITIONS)
        self._hooks.run(hooks, f"pre-{event}")
        if due(hooks, f"pre-{event}"):
            rollout.planner.live.expire()  # a hook may have changed or deleted the chart's objects
        self._update(pre_delete_done=False)
        self._hooks.store_delete_hooks(hooks)
        rollout.apply_through(max(Stage))
        if due(hooks, f"post-{event}"):
            rollout.require_needs()
            rollout.gate.linger(None, self._deadline.within(min(_POST_HOOK_GRACE_SECONDS, self._component.timeout / 2)))
        self._hooks.run(hooks, f"post-{event}")
        rollout.await_ready()

    def _finish(self, digest: str | None) -> None:
        self._update(installed=True, unfinished=False, hooks=digest, found=None, mixed=None)
        self._record.save()

    def _is_installed(self) -> bool:
        """Whether the chart's objects show an earlier install, as after `keep` or the loss of the record."""
        run, objects, since, adopts = self._run, self._rollout.planner.live, time.monotonic(), self._component.adopt

        def exists(obj: DesiredObject) -> bool:
            try:
                resource = run.cluster.resource(obj.api_version, obj.key.kind, self._deadline.within(0))
            except (KindMissing, Unavailable):
                return False
            listed = None if adopts else objects.labelled(resource, obj.key.namespace, since, self._deadline)
            try:
                live = objects.find(resource, obj.key, since, self._deadline) if listed is None else listed.get(obj.key)
            except Forbidden as error:
                if not self._executor.tolerates(error):
                    raise
                return False
            return bool(live and not is_terminating(live) and (adopts or marks.is_stamped(live, run.name)))

        rendered = {name_of(key_of(it.body)): it.body for it in self._release.documents}
        own = [it for it in self._rollout.objects if name_of(it.key) in rendered and it.key.group_kind not in _SHARED]
        found = [obj.key for obj, is_there in zip(own, run.each(exists, own), strict=True) if is_there]
        # Data, its passwords, and an object that the chart itself keeps outlive an ordinary removal too.
        lasting = {
            key for key in found if key.group_kind in STORAGE or marks.keeping_annotation(rendered[name_of(key)])
        }
        if any(key not in lasting and not self._record.entries[key].credentials for key in found):
            return True
        return len(found) == len(own) > 0 and any(run.each(exists, self._hooks.objects()))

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
            not self._component.handover and self._hooks.have_changed()
        )
