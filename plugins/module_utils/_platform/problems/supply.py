# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a platform brings to a cluster, and from which component. It is pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping

from ..._client.objects import Key, Object, dig, group_of, key_of
from ..._readiness.rules import is_built_in
from ..model import graph
from ..model.definition import Platform
from ..model.kinds import CONFIG_MAP, CRD, SYSTEM_NAMESPACES, is_default_object, namespace_key
from ..model.marks import HOOK_ANNOTATION
from ..render.bundle import Bundle
from .makers import brought_by, possible_maker
from .references import KIND, PRIORITY_CLASS, RBAC

_ON_EVERY_CLUSTER = {
    *map(namespace_key, SYSTEM_NAMESPACES),
    *(Key(*PRIORITY_CLASS, "", name) for name in ("system-cluster-critical", "system-node-critical")),
    *(Key(RBAC, "ClusterRole", "", name) for name in ("cluster-admin", "admin", "edit", "view")),
    Key(RBAC, "ClusterRole", "", "system:auth-delegator"),
    Key(RBAC, "Role", "kube-system", "extension-apiserver-authentication-reader"),
}


class Supply:
    """An index of all the components' objects and hooks."""

    def __init__(self, platform: Platform, bundles: Mapping[str, Bundle], unknown: Collection[str]) -> None:
        """The objects of the components in `unknown` cannot be known yet."""
        self._platform, self._unknown = platform, unknown
        self._graph = platform.graph
        self._earlier: dict[str, set[str]] = {}
        #: Each component's objects and hooks.
        self.objects = {name: list(bundle.bodies.values()) for name, bundle in bundles.items()}
        self._bodies: dict[Key, Object] = {}
        self._bringers: defaultdict[Key, list[str]] = defaultdict(list)
        for name, objects in self.objects.items():
            for obj in objects:
                self._bodies[key_of(obj)] = obj
                for key in brought_by(obj):
                    self._bringers[key].append(name)
        self._unserved = {obj.key for bundle in bundles.values() for obj in bundle.objects if obj.resource is None}
        self._hooks = {key_of(hook): hook for bundle in bundles.values() for hook in bundle.hooks}
        self._awaited = [target for component in platform.enabled for target in component.wait_for]

    def is_given(self, key: Key) -> bool:
        """Whether it is there before any component starts, as the record's Namespace is."""
        home = namespace_key(self._platform.record_namespace or "")
        is_openshifts = (key.group_kind, key.name) == (CONFIG_MAP, "openshift-service-ca.crt")
        return key in _ON_EVERY_CLUSTER or is_default_object(key) or is_openshifts or key == home

    def may_have_no_namespace(self, key: Key) -> bool:
        """Whether it is of a kind that nothing defines yet, and so has only been assumed to be namespaced."""
        return key in self._unserved and not is_built_in(key.group)

    def bringers_of(self, key: Key) -> list[str]:
        return self._bringers.get(key, [])

    def body_of(self, key: Key) -> Object | None:
        return self._bodies.get(key)

    def events_of(self, key: Key) -> set[str]:
        """The events at which a hook runs. Another object has none."""
        listed = dig(self._hooks.get(key), "metadata", "annotations", HOOK_ANNOTATION) or ""
        return set(listed.lower().replace(",", " ").split())

    def up_to(self, component: str) -> set[str]:
        """The component, and all that it needs."""
        if component not in self._earlier:
            self._earlier[component] = graph.reach(self._graph, [component])
        return self._earlier[component]

    def is_awaited(self, key: Key) -> bool:
        """Whether a `wait_for` says that something else brings it."""
        if key.group_kind == KIND:
            group = key.name.partition(".")[2]
            return any(target.kind == CRD[1] and (target.name or "").endswith(f".{group}") for target in self._awaited)
        return any(
            (group_of(target.api_version), target.kind, target.name) == (key.group, key.kind, key.name)
            and key.namespace in ("", target.namespace or key.namespace)
            for target in self._awaited
        )

    def maker_of(self, target: Key, user: Key, component: str) -> str:
        """In words, what may make the target in time for `user`, which is in `component`. Empty if nothing may."""
        for name in sorted(self.objects.keys() | set(self._unknown), key=lambda name: (name != component, name)):
            if name != component and component in self.up_to(name) and self._platform.components[component].wait:
                continue  # it starts only once the user is ready
            if maker := possible_maker(target, user, self.objects.get(name, []), name == component):
                return str(maker)
            if name in self._unknown:
                return f"component {name}, whose objects are not known yet,"
        earlier = (self._platform.components[name] for name in sorted(self.up_to(component) - {component}))
        return next((f"the tasks of {other.name}" for other in earlier if other.given.get("after_ready")), "")
