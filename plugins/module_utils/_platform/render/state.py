# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The desired state: a platform's graph, and the finished objects of its components."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from ..._client.discovery import NAMESPACES
from ..._client.objects import Key, Object, key_of
from ..._errors import InputError
from ..model.component import Component
from ..model.definition import Platform
from ..model.placeholders import PLACEHOLDER
from .objects import DesiredObject
from .sources import ComponentSources

#: An object's group, kind and name. A disabled component's objects have no namespace yet.
Name = tuple[str, str, str]
#: The objects of the disabled components, each with its component.
DisabledObjects = dict[Name, tuple[str, Object]]


@dataclass(frozen=True)
class DesiredState:
    """What the cluster should have. It lacks the objects of disabled components, and of those done before a pause."""

    platform: Platform
    sources: Mapping[str, ComponentSources]
    #: The definition's own `components` is written, but null or empty.
    has_blank_list: bool = False
    objects: Mapping[str, list[DesiredObject]] = field(default_factory=dict)
    #: The recorded objects that it lacks, but that must not be pruned.
    held: frozenset[Key] = frozenset()
    #: In a rollback, the objects that are never changed.
    create_only: frozenset[Key] = frozenset()
    #: In a rollback's plan that may not read the revision: for each object, whether the rollback changes it.
    unseen: Mapping[Key, bool] = field(default_factory=dict)
    #: The components whose passwords are replaced on purpose.
    rotating: frozenset[str] = frozenset()
    #: The components whose objects can be known only once those that they need are ready.
    unknown: frozenset[str] = frozenset()
    #: The components whose objects were rendered with placeholders. Those are checked, but never recorded or sent.
    provisional: frozenset[str] = frozenset()
    #: By component, the Jobs that a rollback takes to have completed, and so leaves out of `objects`.
    completed: Mapping[str, list[Object]] = field(default_factory=dict)

    @property
    def unsettled(self) -> frozenset[str]:
        return self.unknown | self.provisional

    def has_all_names(self, component: str) -> bool:
        """Whether its objects are known at least by name, so that a rule which matches none of them is wrong."""
        if component not in self.provisional:
            return component not in self.unknown
        given = self.sources[component].given
        keys = [obj.key for obj in self.objects[component]]
        patch_targets = [target for target, *_rest in given.get("patches", [])]
        return not (component in self.unknown or given.get("failure") or PLACEHOLDER in str([keys, patch_targets]))

    def named_objects(self, component: str) -> list[DesiredObject]:
        """The component's objects whose names and namespaces have no placeholder."""
        if component not in self.provisional:
            return list(self.objects[component])
        return [obj for obj in self.objects[component] if PLACEHOLDER not in str(obj.key)]

    def with_objects(self, objects: Mapping[str, list[DesiredObject]]) -> DesiredState:
        """The state with these components' objects replaced. Refuses an object that is in two components."""
        state = replace(self, objects={**self.objects, **objects})
        seen: dict[Key, tuple[str, DesiredObject]] = {}
        for name, obj in state.listed():
            if obj.implicit or obj.borrowed:
                continue
            other, first = seen.setdefault(obj.key, (name, obj))
            if other != name:
                raise InputError(f"{obj.key} is in two components: {other} ({first.place}) and {name} ({obj.place})")
        return state

    def listed(self) -> list[tuple[str, DesiredObject]]:
        """Each object with its component, in install order."""
        return [(name, obj) for name in self.platform.components for obj in self.objects.get(name, [])]

    def disabled_objects(self) -> DisabledObjects:
        """What the disabled components are known to have, each with its component."""
        disabled = (component.name for component in self.platform.components.values() if not component.enabled)
        bodies = ((name, document.body) for name in disabled for document in self.sources[name].documents)
        return {name_of(key_of(body)): (name, body) for name, body in bodies}

    @property
    def is_empty(self) -> bool:
        has_disabled = len(self.platform.enabled) < len(self.platform.components)
        return not (has_disabled or self.unsettled) and all(obj.implicit for _name, obj in self.listed())


def name_of(key: Key) -> Name:
    return key.group, key.kind, key.name


def merged(component: Component, objects: Iterable[DesiredObject]) -> list[DesiredObject]:
    """A component's objects with identical ones merged, and with the Namespace of `create_namespace`."""
    found: dict[Key, DesiredObject] = {}
    for obj in objects:
        first = found.setdefault(obj.key, obj)
        if first.body != obj.body:
            raise InputError(f"{obj.key} is defined twice, differently: at {first.place} and at {obj.place}")
    if component.create_namespace and component.namespace:
        body = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": component.namespace}}
        found.setdefault(key_of(body), DesiredObject(body, "create_namespace", [], NAMESPACES, implicit=True))
    return list(found.values())
