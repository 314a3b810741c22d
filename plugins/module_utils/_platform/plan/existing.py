# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Answers the questions of the rules for problems from the cluster. A missing right is no failure."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress
from functools import cached_property

from ..._client.discovery import Resource
from ..._client.errors import ApiError, KindMissing, Unavailable
from ..._client.objects import Key, Object
from ..._client.reader import Selection
from ..model import fieldsets
from ..model.kinds import VOLUME
from ..problems.existing import classes_offered
from ..problems.references import STORAGE_CLASS
from ..problems.rules import entries_in
from ..run import Run

_SECONDS_FOR_AN_ANSWER = 5


class ClusterContents:
    """What is Existing in the cluster now. It asks each question once."""

    def __init__(self, run: Run, known: dict[Key, bool | None], applied: Collection[Key]) -> None:
        """`known` has the answers that need no request, and `applied` the objects that the run writes."""
        self._run, self._known, self._applied = run, known, applied
        self._entries: dict[Key, list[str] | None] = {}
        self._served: dict[tuple[str, str], bool | None] = {}

    def has(self, key: Key) -> bool | None:
        if key not in self._known:
            self._known[key] = None
            with suppress(ApiError, Unavailable):
                self._known[key] = self._get(key, metadata_only=True) is not None
        return self._known[key]

    def serves(self, group: str, kind: str) -> bool | None:
        if (group, kind) not in self._served:
            self._served[group, kind] = None
            with suppress(ApiError, Unavailable):
                self._served[group, kind] = self._resource(group, kind) is not None
        return self._served[group, kind]

    def entries_of(self, key: Key) -> list[str] | None:
        if key not in self._entries:
            self._entries[key] = None
            with suppress(ApiError, Unavailable):
                live = self._get(key, metadata_only=False)
                self._entries[key] = self._lasting_entries(key, live) if live else []
        return self._entries[key]

    def storage_classes(self) -> set[str] | None:
        return self._storage_classes

    @cached_property
    def _storage_classes(self) -> set[str] | None:
        with suppress(ApiError, Unavailable):
            return classes_offered(self._list(STORAGE_CLASS), self._list(VOLUME))
        return None

    def _lasting_entries(self, key: Key, live: Object) -> list[str]:
        """An apply removes the keys that only an earlier one of ours has set, unless the manifest still has them."""
        if key not in self._applied:
            return entries_in(live)
        ours = fieldsets.field_set(live, lambda entry: entry["manager"] == self._run.manager)
        others = fieldsets.field_set(live, lambda entry: entry["manager"] != self._run.manager)

        def has(owned: Object, name: str) -> bool:
            return any(f"f:{name}" in owned.get(section, {}) for section in ("f:data", "f:binaryData"))

        return [name for name in entries_in(live) if has(others, name) or not has(ours, name)]

    def _get(self, key: Key, metadata_only: bool) -> Object | None:
        resource = self._resource(key.group, key.kind)
        if not resource or any("/" in part or part in (".", "..") for part in (key.namespace, key.name)):
            return None
        deadline = self._run.brief().within(_SECONDS_FOR_AN_ANSWER)
        return self._run.cluster.get(resource, key.namespace, key.name, deadline, metadata_only=metadata_only)

    def _list(self, kind: tuple[str, str]) -> list[Object]:
        resource = self._resource(*kind)
        return self._run.cluster.list(resource, Selection(), self._run.brief()).objects if resource else []

    def _resource(self, group: str, kind: str) -> Resource | None:
        with suppress(KindMissing):
            deadline = self._run.brief().within(0)
            return self._run.cluster.discovery.in_any_version(f"{group}/v1".lstrip("/"), kind, deadline)
        return None
