# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A component's `restart_on_change`."""

from __future__ import annotations

import secrets
from collections.abc import Collection
from dataclasses import replace
from functools import partial

from ...._client.discovery import CONFIG_MAPS, SECRETS
from ...._client.objects import Key, Object
from ...model.fieldsets import applied_by
from ...render import restarts
from ...render.builder import DesiredStateBuilder
from ...render.objects import DesiredObject
from ...store.key import is_key_unreadable, read_key
from ..change import Action, ObjectChange, noted
from ..context import Context
from ..steps.bookkeeping import RequireKey
from ..steps.flow import Plan, no_steps
from .rollout import Rollout


class Restarts:
    """Puts a checksum of each ConfigMap and Secret that a workload reads on its Pod template."""

    def __init__(self, context: Context, builder: DesiredStateBuilder, scope: Collection[str]) -> None:
        """The run applies the components in `scope`."""
        self._run, self._record, self._builder, self._scope = context.run, context.record, builder, scope
        components = builder.state.platform.components
        names = [name for name in builder.state.objects if components[name].restart_on_change and name in scope]
        stored_key = read_key(self._run, self._record) if names else b""
        #: The account may plan, but not read the key.
        self._is_blind = bool(names) and not stored_key and is_key_unreadable(self._run, self._record)
        # A random key serves until the first such component starts, and the real one is made.
        self._key = stored_key or secrets.token_bytes(32)
        for name in names:
            builder.revisers[name] = partial(self._annotated, name)
            builder.revise(name)

    def update(self, component: str) -> None:
        """Work the component's checksums out again, since the configuration that it reads may have changed."""
        if component in self._builder.revisers:
            self._builder.revise(component)

    def install(self, rollout: Rollout, steps: Plan[None]) -> Plan[None]:
        """The steps that install a component, with its checksums brought up to date first."""
        rollout.after_apply.append(_explained)
        if rollout.component.restart_on_change:
            self._key = (yield RequireKey("`restart_on_change`")) or self._key
            self.update(rollout.component.name)
            # A checksum follows from objects that the approval binds, and from a key that may not exist yet.
            for obj in rollout.objects:
                if obj.key.group_kind in restarts.ROLLING:
                    rollout.context.result.unknowns.leave_unbound(obj.key, [restarts.PLACE])
        yield from steps

    def _annotated(self, component: str, objects: list[DesiredObject]) -> list[DesiredObject]:
        listed = {obj.key: (name, obj) for name, obj in self._builder.state.listed() if name != component}
        listed |= {obj.key: (component, obj) for obj in objects}

        def annotated(workload: DesiredObject) -> DesiredObject:
            checksums = {
                restarts.label_of(key): self._checksum(component, workload, key, data_keys, listed)
                for key, data_keys in restarts.configuration_of(workload.body).items()
            }
            known = {label: checksum for label, checksum in checksums.items() if checksum}
            return replace(workload, body=restarts.with_checksums(workload.body, known))

        return [annotated(obj) if obj.key.group_kind in restarts.ROLLING else obj for obj in objects]

    def _checksum(
        self,
        component: str,
        workload: DesiredObject,
        key: Key,
        keys: set[str] | None,
        listed: dict[Key, tuple[str, DesiredObject]],
    ) -> str:
        """The checksum of the ConfigMap or Secret `key`. Empty if that object is not the platform's to change."""
        platform, entry = self._builder.state.platform, self._record.entries.get(key)
        recorded_owner = entry.component if entry and not (entry.state or entry.role) else ""
        owner, config = listed.get(key) or (recorded_owner, None)
        if owner not in platform.components or platform.components[owner].handover:
            return ""
        if config:
            restarts.require_needed(platform.graph, component, workload.key, key, owner)
        config = config if owner in self._scope else None
        if self._is_blind:
            if config and not (entry and entry.input == config.digest):
                return "changes"
            return restarts.checksums_on(self._live(workload)).get(restarts.label_of(key), "")
        if config:
            return restarts.checksum(config.body, keys, config.ignored, self._key)
        applied = self._as_applied(key)
        return restarts.checksum(applied, keys, (entry and entry.ignored) or (), self._key) if applied else ""

    def _as_applied(self, key: Key) -> Object | None:
        """For an object that this run does not apply: its live values, without those that others have added."""
        run = self._run
        live = run.cluster.get(SECRETS if key.kind == "Secret" else CONFIG_MAPS, key.namespace, key.name, run.brief())
        if live is None:
            return None
        ours = applied_by(live, run.manager)
        return live | {
            part: {name: value for name, value in live[part].items() if f"f:{name}" in ours.get(f"f:{part}", {})}
            for part in ("data", "binaryData")
            if live.get(part)
        }

    def _live(self, workload: DesiredObject) -> Object | None:
        key, resource = workload.key, workload.resource
        return self._run.cluster.get(resource, key.namespace, key.name, self._run.brief()) if resource else None


def _explained(change: ObjectChange) -> Plan[ObjectChange]:
    """The change with the reason for which its Pods roll."""
    yield from no_steps()
    if change.action is Action.NONE or change.key.group_kind not in restarts.ROLLING:
        return change
    return noted(change, restarts.reason_to_roll(change.before, change.after))
