# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which Applications and ApplicationSets deploy which, from their status and Argo CD's tracking marks.

Argo CD sets no owner reference on what it deploys, so Kubernetes knows nothing of an app of apps.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from .._client.objects import Key, Object, annotations_of, key_of, labels_of, uid_of
from .._readiness.status import mappings, number
from .kinds import generator_of, is_set
from .rules.application import GROUP, TRACKING_ID, home_of, instance_name
from .rules.destination import Place, built_in_place
from .safeguards import resource_key

_TRACKING_LABELS = ("argocd.argoproj.io/instance", "app.kubernetes.io/instance")


class Lineage:
    def __init__(self, objects: Iterable[Object], place: Callable[[Object], Place] = built_in_place) -> None:
        """`place` tells where an Application deploys to."""
        self.objects = {key_of(obj): obj for obj in objects}
        self._by_instance = {_instance(obj): key for key, obj in self.objects.items() if not is_set(obj)}
        self.places = {key: Place.HERE if is_set(obj) else place(obj) for key, obj in self.objects.items()}
        self._listed = {
            key: dict.fromkeys(
                child
                for child in self.deployed_here(key)
                if child in self.objects and self.is_proven(key, self.objects[child])
            )
            for key in self.objects
        }
        self._claimed: defaultdict[Key, list[Key]] = defaultdict(list)
        by_uid = {uid_of(obj): key for key, obj in self.objects.items()}
        for key, obj in self.objects.items():
            generator = generator_of(obj)
            parent = by_uid.get(generator["uid"]) if generator else self._annotated_tracker(obj)
            if parent:
                self._claimed[parent].append(key)

    def deployed_here(self, key: Key) -> list[Key]:
        """What an Application deploys on this cluster, or may."""
        return [] if self.places[key] is Place.ELSEWHERE else deployed(self.objects[key])

    def deployed_elsewhere(self, key: Key) -> list[Key]:
        """What an Application deploys on another cluster, or may."""
        return [] if self.places[key] is Place.HERE else deployed(self.objects[key])

    def is_proven(self, key: Key, listed: Object) -> bool:
        """Whether an object that the Application lists is really the one that it deploys.

        If its destination may be another cluster, the object here may only have the same name. Then it must bear the
        Application's tracking mark.
        """
        name = _instance(self.objects[key])[1]
        marks = [annotations_of(listed).get(TRACKING_ID, "").partition(":")[0]]
        return self.places[key] is Place.HERE or name in [*marks, *map(labels_of(listed).get, _TRACKING_LABELS)]

    def children(self, parent: Key) -> list[Key]:
        """The objects that the parent's status lists, and those that bear its mark.

        Neither is enough alone. A new child is not listed yet, and a tracking label is too common to go by.
        """
        return [key for key in dict.fromkeys([*self._listed[parent], *self._claimed[parent]]) if key != parent]

    def tracker(self, key: Key) -> Key | None:
        """The live Application or ApplicationSet whose mark the object bears."""
        obj = self.objects[key]
        if generator := generator_of(obj):
            owner = Key(GROUP, generator["kind"], key.namespace, generator["name"])
            return owner if owner in self.objects else None
        labelled = (self._by_instance.get((home_of(obj), labels_of(obj).get(name, ""))) for name in _TRACKING_LABELS)
        # Helm sets the usual label too, so it counts only if that Application lists the object.
        confirmed = (parent for parent in labelled if parent and key in self._listed[parent])
        return self._annotated_tracker(obj) or next(confirmed, None)

    def levels(self, roots: Iterable[Key], excluded: Collection[Key] = ()) -> list[list[Key]]:
        """The roots, then their children, and so on. Each appears once, even in a cycle."""
        level = list(dict.fromkeys(roots))
        seen, found = {*level, *excluded}, []
        while level:
            found.append(level)
            level = list(dict.fromkeys(child for key in level for child in self.children(key) if child not in seen))
            seen.update(level)
        return found

    def _annotated_tracker(self, obj: Object) -> Key | None:
        instance, _separator, subject = annotations_of(obj).get(TRACKING_ID, "").partition(":")
        key = key_of(obj)
        if subject != f"{key.group}/{key.kind}:{key.namespace}/{key.name}":
            return None  # copied from another object, which Argo CD ignores too
        return self._by_instance.get((home_of(obj), instance))


def deployed(app: Object) -> list[Key]:
    """What an Application deploys on its destination, hooks aside."""
    if is_set(app):
        return []
    return [resource_key(entry) for entry in mappings(app, "status", "resources") if not entry.get("hook")]


def is_controller(kind: str, name: str) -> bool:
    return kind in ("StatefulSet", "Deployment") and name.endswith("application-controller")


def manages_argocd(app: Object, place: Place) -> bool:
    """A cascade from here would delete the controller that has to carry it out, or what that cannot run without."""
    home = home_of(app)
    vital = (Key("", "Namespace", "", home), Key("", "ConfigMap", home, "argocd-cm"))
    return place is not Place.ELSEWHERE and any(
        key in vital or (key.namespace == home and is_controller(key.kind, key.name)) for key in deployed(app)
    )


def sync_wave(obj: Object) -> int:
    return number(annotations_of(obj), "argocd.argoproj.io/sync-wave") or 0


def _instance(app: Object) -> tuple[str, str]:
    """An Application's Argo CD, and its name in that one's tracking marks."""
    return home_of(app), instance_name(app)
