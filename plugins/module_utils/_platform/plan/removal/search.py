# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Lists objects of any kind for the guards: what a Namespace or a CRD holds, and what may have an owner."""

from __future__ import annotations

import threading
import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from ...._client.deadline import Backoff, Deadline
from ...._client.discovery import CONFIG_MAPS, CRDS, NAMESPACES, SECRETS, Resource
from ...._client.errors import ApiError, Forbidden, KindMissing, NotServed, Unavailable
from ...._client.objects import Key, Object, dig, key_of, uid_of
from ...._client.reader import ClusterReader, Selection
from ...._readiness.rules import is_built_in
from ...._waiting.kinds import resource_or_none
from ...model.kinds import CRD, JOB, NAMESPACE, POD, SNAPSHOT, WORKLOADS
from ...model.openshift import VIEWS
from ...model.stages import api_versions_served_by
from ...parallel import each
from ...render.tools import VersionKind

CLAIMS = Resource("v1", "PersistentVolumeClaim", "persistentvolumeclaims", True)
VOLUMES = Resource("v1", "PersistentVolume", "persistentvolumes", False)
_MADE_BY_KUBERNETES = (
    ("", "Event"),
    ("events.k8s.io", "Event"),
    ("", "Endpoints"),
    ("discovery.k8s.io", "EndpointSlice"),
    ("coordination.k8s.io", "Lease"),
    ("apps", "ControllerRevision"),
)
# These come and go with every rollout, and carry copies of their workload's annotations.
REPLACED_BY_ROLLOUTS = (POD, ("apps", "ReplicaSet"))
_FRESH_SECONDS = 2.0
_FRESH_SEARCHES = 20  # a slow search stays fresh for longer, so that searching never dominates a run
_CUSTOM_KIND_SECONDS = 5.0
_MOST_NAMESPACES = 8  # for more, one list of the whole cluster is cheaper


class Place(NamedTuple):
    """One kind in one namespace, or in all of them if `namespace` is empty."""

    resource: Resource
    namespace: str


class Contents(NamedTuple):
    """What a Namespace or a CRD holds."""

    objects: list[Object]
    #: The kinds in it that this account may not list.
    hidden: list[Resource]


def is_incidental(group_kind: tuple[str, str]) -> bool:
    """Whether Kubernetes makes objects of this kind by itself, so that they are no reason to keep anything."""
    return group_kind in _MADE_BY_KUBERNETES


def usually_owns(key: Key) -> bool:
    """Whether controllers commonly make an object of this kind the owner of others."""
    return not is_built_in(key.group) or key.group_kind in (*WORKLOADS, JOB)


class Search:
    """Lists the metadata of objects of any kind. Safe to share between threads."""

    def __init__(
        self, cluster: ClusterReader, concurrency: int, deleted: Mapping[str, Key], watched: Collection[VersionKind]
    ) -> None:
        """`deleted` has, by UID, what counts as gone because the run has deleted it.

        `watched` has more kinds in which to look for what any object owns, each with its API version.
        """
        self._watched = {*watched, (f"{SNAPSHOT[0]}/v1", SNAPSHOT[1])}
        self._few: list[Resource] | None = None
        self._cluster, self._concurrency, self._deleted = cluster, concurrency, deleted
        self._lock = threading.Lock()
        self._kinds: list[Resource] = []
        self._lists: dict[Place, list[Object] | None] = {}
        self._fresh_until = 0.0
        #: The API versions that were down, and the kinds that could not be listed, in a search for owned objects.
        self.down: set[str] = set()

    def inside(self, obj: Object, deadline: Deadline) -> Contents:
        """What a Namespace or a CRD holds now."""
        key = key_of(obj)
        if key.group_kind == NAMESPACE:
            return self.inside_namespaces([key.name], deadline)[key.name]
        resource = self._resource_of(key.name, deadline) if key.group_kind == CRD else None
        return Contents(self._list(Place(resource, ""), deadline) if resource else [], [])

    def inside_namespaces(self, names: Collection[str], deadline: Deadline) -> dict[str, Contents]:
        """What each of these holds now. For many, each kind is listed once for the whole cluster, where allowed."""
        if not names:
            return {}
        served = self._cluster.discovery.everything(deadline, api_versions_served_by(list(self._deleted.values())))
        kinds = [resource for resource in served if resource.namespaced and _is_deletable(resource)]
        contents = {name: Contents([], []) for name in names}

        def look(places: list[Place]) -> dict[Place, list[Object] | None]:
            def wanted(place: Place) -> list[Object] | None:
                found = self.list_if_allowed(place, deadline)
                return found and [obj for obj in found if key_of(obj).namespace in contents]

            return dict(zip(places, each(wanted, places, self._concurrency), strict=True))

        everywhere = look([Place(resource, "") for resource in kinds]) if len(names) > _MOST_NAMESPACES else {}
        unlisted = [resource for resource in kinds if everywhere.get(Place(resource, "")) is None]
        rest = look([Place(resource, name) for name in names for resource in unlisted])
        for place, found in {**everywhere, **rest}.items():
            if found is None and place.namespace:
                contents[place.namespace].hidden.append(place.resource)
            for obj in found or []:
                contents[key_of(obj).namespace].objects.append(obj)
        return contents

    def near(self, owners: Iterable[Key], deadline: Deadline) -> dict[Place, list[Object] | None]:
        """The objects that these owners may own. A place that this account may not list has None.

        Kubernetes has no index by owner. So every kind is listed for an owner whose kind usually owns objects. For
        any other owner, only the kinds that hold data are listed, and the kinds of the objects that the record keeps.
        """
        scopes = {(key.namespace, usually_owns(key), key.group_kind == NAMESPACE) for key in owners}
        with self._lock:
            started = time.monotonic()
            if started > self._fresh_until:
                self._kinds, self._lists = [], {}
            if not self._kinds and any(everything for _namespace, everything, _is_namespace in scopes):
                self._kinds, down = self._cluster.discovery.available(deadline)
                self.down.update(down)
            if scopes and self._few is None:
                watched = [self._served(kind, deadline) for kind in sorted(self._watched)]
                self._few = [SECRETS, CONFIG_MAPS, *filter(None, watched)]
            places = list(dict.fromkeys(place for scope in sorted(scopes) for place in self._places(*scope)))
            # Claims are what matters most, so their list is never reused.
            self._lists = {place: found for place, found in self._lists.items() if place.resource != CLAIMS}
            counts = Counter(place.resource for place in places)
            self._load(
                [Place(resource, "") for resource, count in counts.items() if count > _MOST_NAMESPACES], deadline
            )
            self._load([place for place in places if not place.namespace], deadline)
            places = [
                place._replace(namespace="") if self._is_listed_everywhere(place.resource) else place
                for place in places
            ]
            self._load(places, deadline)
            if started > self._fresh_until:
                ended = time.monotonic()
                self._fresh_until = ended + max(_FRESH_SECONDS, _FRESH_SEARCHES * (ended - started))
            return {place: self._lists[place] for place in places}

    def named(self, keys: Collection[Key], deadline: Deadline) -> list[Object]:
        """Those of these objects that exist. One that this account may not list is given by its name alone."""
        if not keys:
            return []
        served, _down = self._cluster.discovery.available(deadline)
        kinds = {(resource.group, resource.kind): resource for resource in served}
        wanted = {key: Place(kinds[key.group_kind], key.namespace) for key in keys if key.group_kind in kinds}
        places = list(dict.fromkeys(wanted.values()))
        lists = each(lambda place: self._list_for_owners(place, deadline), places, self._concurrency)
        found = {key_of(obj): obj for objects in lists for obj in objects or []}
        hidden = {place for place, objects in zip(places, lists, strict=True) if objects is None}
        for key, place in wanted.items():
            if place in hidden:
                metadata = {"name": key.name, "namespace": key.namespace, "uid": f"{key.group} {key}"}
                found[key] = {"apiVersion": place.resource.api_version, "kind": key.kind, "metadata": metadata}
        return [found[key] for key in wanted if key in found]

    def forget(self) -> None:
        """Something has run that may have made objects, such as a chart's hook."""
        self._fresh_until = 0.0

    def list_if_allowed(self, place: Place, deadline: Deadline) -> list[Object] | None:
        try:
            return self._list(place, deadline)
        except Forbidden:
            return None

    def _is_listed_everywhere(self, resource: Resource) -> bool:
        return self._lists.get(Place(resource, "")) is not None

    def _load(self, places: list[Place], deadline: Deadline) -> None:
        due = [place for place in dict.fromkeys(places) if place not in self._lists]
        answers = each(lambda place: self._list_for_owners(place, deadline), due, self._concurrency)
        self._lists.update(zip(due, answers, strict=True))

    def _served(self, kind: VersionKind, deadline: Deadline) -> Resource | None:
        with suppress(KindMissing, Unavailable):
            return self._cluster.resource(*kind, deadline.within(0))
        return None

    def _places(self, namespace: str, everything: bool, is_namespace: bool) -> list[Place]:
        """Where to look for what an object of this namespace owns. With `everything`, that is in every kind."""
        if is_namespace:
            kinds = [NAMESPACES, VOLUMES]
        else:
            kinds = [CLAIMS, NAMESPACES, VOLUMES, CRDS]
            known = {(resource.group, resource.kind) for resource in kinds} | set(REPLACED_BY_ROLLOUTS)
            more = filter(_is_deletable, self._kinds) if everything else self._few or []
            kinds += [resource for resource in more if (resource.group, resource.kind) not in known]
        # A namespaced object can own only objects of its own namespace.
        return [Place(resource, namespace) for resource in kinds if resource.namespaced or not namespace]

    def _list_for_owners(self, place: Place, deadline: Deadline) -> list[Object] | None:
        """Somebody else's broken kind must not stop every removal. The garbage collector cannot list it either."""
        if is_built_in(place.resource.group):
            return self.list_if_allowed(place, deadline)
        name = place.resource.describe()
        try:
            return [] if name in self.down else self.list_if_allowed(place, deadline.within(_CUSTOM_KIND_SECONDS))
        except (Unavailable, ApiError):
            self.down.add(name)
            return []

    def _list(self, place: Place, deadline: Deadline) -> list[Object]:
        """Empty only when that is proven: a kind that has just gone is still in discovery for a moment."""
        cluster, backoff = self._cluster, Backoff()
        resource: Resource | None = place.resource
        while resource:
            try:
                found = cluster.list(resource, Selection(place.namespace, metadata_only=True), deadline).objects
                return [obj for obj in found if uid_of(obj) not in self._deleted]
            except NotServed:
                if deadline.expired:
                    raise
                deadline.pause(backoff.next())
                cluster.discovery.forget(resource.api_version)
                resource = resource_or_none(cluster, resource.api_version, resource.kind, deadline)
        return []

    def _resource_of(self, crd_name: str, deadline: Deadline) -> Resource | None:
        cluster = self._cluster
        plural, _dot, group = crd_name.partition(".")
        for api_version in cluster.discovery.group_versions(deadline).get(group, []):
            try:
                return cluster.resource(api_version, plural, deadline)
            except KindMissing:
                continue
        crd = cluster.get(CRDS, None, crd_name, deadline)
        conditions = {condition["type"]: condition["status"] for condition in dig(crd, "status", "conditions") or []}
        if not crd or conditions.get("Established") != "True":
            return None
        # Discovery lags behind the CRD.
        spec = crd["spec"]
        served = [version["name"] for version in spec["versions"] if version["served"]]
        if not served:
            raise Unavailable(f"the CRD {crd_name} serves no version, so nothing can tell whether it has instances")
        return Resource(f"{group}/{served[0]}", spec["names"]["kind"], plural, spec["scope"] != "Cluster")


def _is_deletable(resource: Resource) -> bool:
    kind = (resource.group, resource.kind)
    return {"list", "delete"} <= set(resource.verbs) and not is_incidental(kind) and kind not in VIEWS
