# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A component's `restart_on_change`."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial

from ..._client.discovery import CONFIG_MAPS, SECRETS
from ..._client.objects import Key, Object
from ..._errors import InputError
from ..execute.extension import Extension
from ..model import graph
from ..model.fieldsets import applied_by
from ..plan.apply.rollout import Rollout
from ..plan.change import ObjectChange, noted
from ..render import restarts
from ..render.builder import DesiredStateBuilder
from ..render.objects import DesiredObject
from ..store.key import has_key, read_key, require_key
from ..store.working_record import WorkingRecord


class Restarts(Extension):
    """Puts a checksum of each ConfigMap and Secret that a workload reads on its Pod template."""

    _builder: DesiredStateBuilder
    _record: WorkingRecord
    _scope: Collection[str]
    _key = b""
    #: A plan whose account may not read the key.
    _is_blind = False

    def render(self, builder: DesiredStateBuilder, record: WorkingRecord, scope: Collection[str]) -> None:
        state, self._builder, self._record, self._scope = builder.state, builder, record, scope
        names = [name for name in state.objects if state.platform.components[name].restart_on_change and name in scope]
        if not names:
            return
        self._key = read_key(self.run, record)
        self._is_blind = self.run.is_plan and has_key(record) and not self._key
        self._key = self._key or secrets.token_bytes(32)  # until the component starts, and the real one is made
        for name in names:
            builder.revisers[name] = partial(self._annotated, name)
            builder.revise(name)

    def install(self, rollout: Rollout, proceed: Callable[[], None]) -> None:
        name, executor = rollout.component.name, rollout.executor
        if rollout.component.restart_on_change:
            key = executor.unless_check_mode(lambda: require_key(self.run, self._record, "`restart_on_change`"))
            self._key = key or self._key
            self._builder.revise(name)
            # A checksum follows from objects that the approval binds, and from a key that may not exist yet.
            for obj in (it for it in rollout.objects if it.key.group_kind in restarts.ROLLING):
                if executor.recorder:
                    executor.recorder.leave_unbound(obj.key, [restarts.PLACE])
        rollout.finishers.append(_explained)
        proceed()

    def _annotated(self, component: str, objects: list[DesiredObject]) -> list[DesiredObject]:
        listed = {obj.key: (name, obj) for name, obj in self._builder.state.listed() if name != component}
        listed |= {obj.key: (component, obj) for obj in objects}

        def annotated(workload: DesiredObject) -> DesiredObject:
            used = restarts.configuration_of(workload.body).items()
            sums = {restarts.label_of(key): self._checksum(component, workload, key, it, listed) for key, it in used}
            body = restarts.with_checksums(workload.body, {name: it for name, it in sums.items() if it})
            return replace(workload, body=body)

        return [annotated(it) if it.key.group_kind in restarts.ROLLING else it for it in objects]

    def _checksum(
        self,
        component: str,
        workload: DesiredObject,
        key: Key,
        keys: set[str] | None,
        listed: dict[Key, tuple[str, DesiredObject]],
    ) -> str:
        """Empty if the object is not the platform's to change."""
        platform, entry = self._builder.state.platform, self._record.entries.get(key)
        owner, config = listed.get(key) or (entry.component if entry and not (entry.state or entry.role) else "", None)
        if owner not in platform.components or platform.components[owner].handover:
            return ""
        if config and owner not in graph.reach(platform.graph, [component]):
            raise InputError(
                f"component {component}: {workload.key} reads {key} of component {owner}, and could roll before that "
                f"has changed. With `restart_on_change`, put {owner} in its `needs`"
            )
        config = config if owner in self._scope else None
        if self._is_blind:
            is_changing = config and not (entry and entry.input == config.digest)
            return (
                "changes"
                if is_changing
                else restarts.checksums_on(self._live(workload)).get(restarts.label_of(key), "")
            )
        if config:
            return restarts.checksum(config.body, keys, config.ignored, self._key)
        applied = self._as_applied(key)
        return restarts.checksum(applied, keys, (entry and entry.ignored) or (), self._key) if applied else ""

    def _as_applied(self, key: Key) -> Object | None:
        """For an object that this run does not apply: its live values, without those that others have added."""
        run = self.run
        live = run.cluster.get(SECRETS if key.kind == "Secret" else CONFIG_MAPS, key.namespace, key.name, run.brief())
        if live is None:
            return None
        ours = applied_by(live, run.manager)
        return live | {
            part: {name: it for name, it in live[part].items() if f"f:{name}" in ours.get(f"f:{part}", {})}
            for part in ("data", "binaryData")
            if live.get(part)
        }

    def _live(self, workload: DesiredObject) -> Object | None:
        key, resource = workload.key, workload.resource
        return self.run.cluster.get(resource, key.namespace, key.name, self.run.brief()) if resource else None


def _explained(change: ObjectChange) -> ObjectChange:
    is_rolling = change.action.value and change.key.group_kind in restarts.ROLLING
    return noted(change, restarts.reason_to_roll(change.before, change.after)) if is_rolling else change
