# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What holds up a wait that is stuck, and which of that may be assumed away."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from ...module_utils._client.discovery import Resource
from ...module_utils._client.errors import ApiError, KindMissing, Unavailable
from ...module_utils._client.objects import Key, Object, group_of, key_of
from ...module_utils._client.reader import Selection
from ...module_utils._platform.model.component import Output
from ...module_utils._platform.model.kinds import API_SERVICE
from ...module_utils._platform.model.problems import Findings
from ...module_utils._platform.plan.steps.waits import AwaitKind, AwaitOutputs, Outputs
from ...module_utils._platform.problems.references import Reference, kind_key
from ...module_utils._readiness.paths import MISSING
from ...module_utils._readiness.rules import is_built_in
from ...module_utils._waiting.target import Finding, Target
from . import assumptions
from .cluster import ThrowAwayCluster
from .makers import Makers
from .obstacles import Obstacle, Obstacles
from .stand_ins.objects import CAN_BE_MADE, make_kind, make_referenced, values_for, write_output


@dataclass(frozen=True)
class Hold:
    """One thing that keeps a wait from ending."""

    subject: Key
    #: None if no cause is known.
    obstacle: Obstacle | None = None
    #: Notes the assumption, and makes a stand-in. Returns False if there can be none, so that the wait is given up.
    assume: Callable[[], bool] | None = None


class Holds:
    """For one wait of one component."""

    def __init__(self, cluster: ThrowAwayCluster, makers: Makers, findings: Findings, component: str) -> None:
        self._cluster, self._client, self._makers = cluster, cluster.client, makers
        self._findings, self._component = findings, component

    def of_readiness(self, pending: Sequence[Finding], wait_for: Sequence[Target]) -> list[Hold]:
        obstacles = Obstacles(self._client, self._cluster.brief())
        unready = {key_of(finding.obj): obstacles.of(finding.obj) for finding in pending if finding.obj}
        holds = [Hold(key) for key, found in unready.items() if not found]
        holds += [
            self._of_obstacle(key, obstacle, list(unready)) for key, found in unready.items() for obstacle in found
        ]
        if unseen := [finding for finding in pending if not finding.obj]:
            absent = [self._of_absent(target) for target in wait_for if not self._read(target)]
            holds += absent or [Hold(Key("", "", "", unseen[0].subject))]
        return holds

    def of_kind(self, step: AwaitKind, error: Exception) -> list[Hold]:
        group, _slash, version = step.api_version.partition("/")
        target, api_service = kind_key(group, step.kind), Key(*API_SERVICE, "", f"{version}.{group}")
        if not (api_service in self._cluster.written or self._makers.of(target, self._component)):
            return [Hold(target, self._with_its_bringer(Obstacle("missing-reference", str(error), Reference(target))))]
        make = partial(make_kind, self._client, step.api_version, step.kind, self._cluster.brief())
        return [Hold(target, assume=partial(self._assume, assumptions.KINDS, target.name, make))]

    def of_outputs(self, step: AwaitOutputs) -> Iterator[Hold]:
        for name, output, target, value in self._outputs(step):
            if value is not MISSING:
                continue
            key = self._key_of(target)
            is_set_by_others = not is_built_in(key.group) or "loadBalancer" in output.path
            if not (is_set_by_others or self._makers.of(key, self._component)):
                message = f"nothing sets {output.path}, which is the output {name}"
                yield Hold(key, self._with_its_bringer(Obstacle("never-ready", message, Reference(key))))
            else:
                yield Hold(key, assume=partial(self._assume_output, name, output, target))

    def outputs(self, step: AwaitOutputs) -> Outputs:
        """With a made-up value for each that the cluster lacks."""
        values = {
            name: values_for(output.path)[0] if value is MISSING else value
            for name, output, _target, value in self._outputs(step)
        }
        return Outputs(values, values)

    def _outputs(self, step: AwaitOutputs) -> Iterator[tuple[str, Output, Target, Any]]:
        for name, output in step.component.outputs.items():
            target = output.located(step.own)
            yield name, output, target, output.value_in(next(iter(self._read(target)), None))

    def _of_obstacle(self, subject: Key, obstacle: Obstacle, stuck: list[Key]) -> Hold:
        missing = obstacle.missing
        if not (missing and (maker := self._makers.of(missing.target, self._component, stuck))):
            return Hold(subject, self._with_its_bringer(obstacle))
        target = missing.target
        make = partial(make_referenced, self._client, missing, self._cluster.brief())
        reason, words = assumptions.MADE, f"{target}, by {maker}"
        if missing.entry:
            words = f"the key {missing.entry} of {words}"
        if missing.entry and self._cluster.imitation.lacks_values(target):
            reason, words = assumptions.VALUES, str(target)
        assume = partial(self._assume, reason, words, make if target.group_kind in CAN_BE_MADE else None)
        return Hold(subject, assume=assume)

    def _of_absent(self, target: Target) -> Hold:
        key = self._key_of(target)
        subject = key if key.name else key._replace(name=f"[{target.labels or target.fields or 'all'}]")
        if maker := self._makers.of(key, self._component):
            return Hold(subject, assume=partial(self._assume, assumptions.MADE, f"{target}, by {maker}", None))
        message = "it is in `wait_for`, but does not exist, and nothing that has been installed so far can make it"
        return Hold(subject, self._with_its_bringer(Obstacle("missing-reference", message, Reference(key))))

    def _with_its_bringer(self, obstacle: Obstacle) -> Obstacle:
        """If the platform has what is missing, then its order is at fault."""
        entry = obstacle.missing and self._makers.late_entry(obstacle.missing.target)
        if not entry:
            return obstacle
        message = f"{obstacle.message.removesuffix('.')}. Component {entry.component} brings {entry.key} only later"
        return obstacle._replace(rule="missing-need", message=message)

    def _assume(self, reason: str, subject: str, make: Callable[[], None] | None) -> bool:
        self._findings.note_unchecked(reason, subject)
        if make:
            with suppress(ApiError):
                make()
                return True
        return False

    def _assume_output(self, name: str, output: Output, target: Target) -> bool:
        self._findings.note_unchecked(assumptions.OUTPUTS, name)
        resource = self._resource_of(target)
        return bool(
            resource and write_output(self._client, resource, self._key_of(target), output, self._cluster.brief())
        )

    def _resource_of(self, target: Target) -> Resource | None:
        with suppress(KindMissing, Unavailable):
            return self._client.resource(target.api_version, target.kind, self._cluster.brief().within(0))
        return None

    def _key_of(self, target: Target) -> Key:
        """The name is empty for a target with selectors."""
        resource, default = self._resource_of(target), self._makers.default_namespace if target.name else ""
        namespace = (target.namespace or default) if resource is None or resource.namespaced else ""
        return Key(
            group_of(target.api_version), resource.kind if resource else target.kind, namespace, target.name or ""
        )

    def _read(self, target: Target) -> list[Object]:
        resource, key = self._resource_of(target), self._key_of(target)
        selection = Selection(key.namespace or None, target.name, target.labels, target.fields)
        return self._client.list(resource, selection, self._cluster.brief()).objects if resource else []
