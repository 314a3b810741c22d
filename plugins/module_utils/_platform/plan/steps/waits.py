# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The steps that wait for the cluster. A forecast waits for nothing, and takes it that each wait ends well."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...._client.deadline import Deadline
from ...._client.discovery import Resource
from ...._client.errors import KindMissing, Unavailable
from ...._client.objects import Key, Object
from ...._errors import SlipwayError
from ...._waiting.target import Target
from ...model.component import Component
from ...run import Run
from ...store.format import Record
from ..change import ObjectChange
from ..output_values import present_outputs
from .flow import Step


class Wait(Step):
    """A step that only reads and watches."""

    def expected(self, run: Run) -> Any:
        """What a forecast gives back."""
        return None


@dataclass(frozen=True)
class AwaitKind(Wait):
    """Gives back the kind once the cluster serves it. A forecast gives None for one that is not served yet."""

    component: str
    api_version: str
    kind: str
    deadline: Deadline

    def expected(self, run: Run) -> Resource | None:
        with suppress(KindMissing, Unavailable):
            return run.cluster.discovery.in_any_version(self.api_version, self.kind, self.deadline.within(0))
        return None


@dataclass(frozen=True)
class AwaitServed(Wait):
    """Waits until the cluster serves the kinds of these CRDs."""

    crds: Sequence[ObjectChange]
    deadline: Deadline


@dataclass(frozen=True)
class Watch(Wait):
    """Starts to watch these objects for a later wait, since they may be gone by then."""

    objects: Sequence[Object]
    deadline: Deadline


@dataclass(frozen=True)
class AwaitReady(Wait):
    """Waits until these objects, and what the component has in `wait_for`, are ready."""

    objects: Sequence[Object]
    deadline: Deadline


@dataclass(frozen=True)
class Linger(Wait):
    """Gives these objects until the deadline to become ready. Only a final failure among them is an error."""

    objects: Sequence[Object]
    deadline: Deadline


@dataclass(frozen=True)
class AwaitTarget(Wait):
    """Waits for one object that is no part of the component's gate, such as a hook."""

    component: str
    target: Target
    deadline: Deadline


@dataclass(frozen=True)
class AwaitController(Wait):
    """Gives back an object once its controller has seen the latest spec, or as it is at the deadline."""

    resource: Resource
    obj: Object
    deadline: Deadline


class Outputs(NamedTuple):
    """The outputs of one component, by their names."""

    #: As the cluster shows them.
    found: Mapping[str, Any]
    #: As later components get them. One that is not known yet is left out.
    passed_on: Mapping[str, Any]


@dataclass(frozen=True)
class AwaitOutputs(Wait):
    """Gives back a component's Outputs once each has a value."""

    component: Component
    #: The component's objects, with their API versions.
    own: Sequence[tuple[Key, str]]
    deadline: Deadline
    #: From the outputs that the cluster shows now, works out those that it will show after the planned changes.
    predict: Callable[[Mapping[str, Any]], Mapping[str, Any]]

    def expected(self, run: Run) -> Outputs:
        found = present_outputs(run, self.component, self.own)
        return Outputs(found, self.predict(found))


@dataclass(frozen=True)
class FindFailing(Wait):
    """Gives back those of these components that are not ready now, by their objects in `record`."""

    components: Collection[str]
    record: Record

    def expected(self, run: Run) -> set[str]:
        return set()


@dataclass(frozen=True)
class Unknown(Wait):
    """Something is missing that the steps so far should have brought. A run ends with `error`; a forecast goes on."""

    error: SlipwayError


@dataclass(frozen=True)
class Assume(Wait):
    """A value is known only later. A run gets `for_now` and corrects it then, and a forecast gets the placeholder."""

    for_now: Any
    placeholder: Any

    def expected(self, run: Run) -> Any:
        return self.placeholder
