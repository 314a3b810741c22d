# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the Applications and ApplicationSets that an Application deploys to this cluster, or that a set generates."""

from __future__ import annotations

import contextlib

from ..._client.deadline import Deadline
from ..._client.errors import Forbidden, KindMissing
from ..._client.objects import Key, Object, annotations_of, key_of
from ..._client.reader import ClusterReader, Selection
from ..._waiting.owned import OwnedKind, OwnedObjects
from ..kinds import APPLICATIONS
from ..rules.agent import is_mirror
from ..rules.application import TRACKING_ID, child_applications, child_sets, instance_name
from ..rules.application_set import is_set, slim_application
from ..rules.destination import Place
from ..rules.set_template import is_listing_whole
from ..rules.table import APPLICATION
from .destinations import Destinations

GENERATED_APPLICATIONS = OwnedKind(APPLICATIONS, slim_application)


class ChildFinder:
    def __init__(self, cluster: ClusterReader, owned: OwnedObjects) -> None:
        self._cluster, self._owned = cluster, owned
        self._destinations = Destinations(cluster)
        self._found_here: set[Key] = set()
        #: For each child, the version that its parent had when the child was last looked for.
        self._looked_for_at: dict[Key, str] = {}

    def keys(self, parent: Object, deadline: Deadline) -> list[Key]:
        named = [("Application", *child) for child in child_applications(parent, Place.HERE)]
        named += [("ApplicationSet", *child) for child in child_sets(parent, Place.HERE)]
        place = Place.HERE
        if named and key_of(parent).group_kind == APPLICATION and not is_mirror(parent):
            place = self._destinations.place(parent, deadline)
        if is_set(parent) and not is_listing_whole(parent):
            generated = self._owned.of(parent, GENERATED_APPLICATIONS, deadline) or []
            named += [("Application", key_of(parent).namespace, app["metadata"]["name"]) for app in generated]
        keys = [Key(key_of(parent).group, *child) for child in dict.fromkeys(named)]
        return [key for key in keys if place is Place.HERE or self._is_found_here(key, parent, place, deadline)]

    def _is_found_here(self, key: Key, parent: Object, place: Place, deadline: Deadline) -> bool:
        """Looks for the child of a parent that may deploy to another cluster.

        Once the parent is Synced, a child that is not in this cluster must be in another. An address that looks
        foreign may be this cluster's too. Then only the parent's tracking mark tells its child from another
        Application of the same name.
        """
        version = parent["metadata"]["resourceVersion"]
        if key not in self._found_here and self._looked_for_at.get(key) != version:
            mark = f"{instance_name(parent)}:{key.group}/{key.kind}:{key.namespace}/{key.name}"
            with contextlib.suppress(Forbidden, KindMissing):
                resource = self._cluster.resource(parent["apiVersion"], key.kind, deadline)
                found = self._cluster.list(resource, Selection(key.namespace, key.name, metadata_only=True), deadline)
                if any(place is Place.UNKNOWN or annotations_of(obj).get(TRACKING_ID) == mark for obj in found.objects):
                    self._found_here.add(key)
            self._looked_for_at[key] = version
        return key in self._found_here
