# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Records in ConfigMaps: finding them, reading them whole, and replacing one in a single step."""

from __future__ import annotations

import hashlib
import json
import threading
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..._client.deadline import Deadline
from ..._client.discovery import CONFIG_MAPS, NAMESPACES, Resource
from ..._client.errors import Conflict, Forbidden
from ..._client.objects import Object, key_of, labels_of
from ..._client.reader import ClusterReader, Selection
from ..._errors import SlipwayError
from ..model.marks import stored_name
from ..parallel import each
from .door import Door
from .format import FORMAT, Record, decode
from .upgrade import upgraded

RECORD_LABEL = "slipway.dev/record"
PART_LABEL = "slipway.dev/record-part"
DEFAULT_NAMESPACE = "kube-system"
PART_SIZE = 700_000  # a ConfigMap holds 1 MiB, and JSON inside JSON grows on its way there


#: The start of each key of the head that replaces one component of the record, until a run's last save.
_AMENDMENT = "component."
_ROOM_FOR_AMENDMENTS = 200_000


class UnreadableRecord(SlipwayError):
    """It is damaged, or from a newer version."""


@dataclass
class Found:
    """The result of a search through all namespaces."""

    found: list[Object]
    #: The namespaces that were searched, if the account may not search them all.
    only: list[str] | None = None


def search(cluster: ClusterReader, resource: Resource, label: str, hint: str | None, deadline: Deadline) -> Found:
    """The objects with this label in every namespace that the account may list."""
    try:
        return Found(cluster.list(resource, Selection(labels=label), deadline).objects)
    except Forbidden as error:
        refusal = error
    candidates = [hint or DEFAULT_NAMESPACE, DEFAULT_NAMESPACE, cluster.connection.namespace]
    with suppress(Forbidden):
        candidates += [
            key_of(namespace).name
            for namespace in cluster.list(NAMESPACES, Selection(metadata_only=True), deadline).objects
        ]

    def list_in(namespace: str) -> list[Object] | None:
        try:
            return cluster.list(resource, Selection(namespace, labels=label), deadline).objects
        except Forbidden:
            if namespace == hint:
                raise
            return None

    names = list(dict.fromkeys(candidates))
    answers = {name: found for name, found in zip(names, each(list_in, names, 8), strict=True) if found is not None}
    if not answers:
        raise SlipwayError(
            f"{refusal}; set `record_namespace` to a namespace where this account may keep a record. Without a "
            "platform file, that is `rollback_record_namespace`, `teardown_record_namespace` or "
            "`status_record_namespace`"
        )
    return Found([obj for found in answers.values() for obj in found], list(answers))


def find_heads(cluster: ClusterReader, hint: str | None, deadline: Deadline) -> Found:
    result = search(cluster, CONFIG_MAPS, RECORD_LABEL, hint, deadline)
    # A copy that someone saved under another name is no record.
    result.found = [head for head in result.found if key_of(head).name == stored_name(platform_of(head))]
    return result


def platform_of(head: Object) -> str:
    return labels_of(head)[RECORD_LABEL]


def head_of(heads: Iterable[Object], platform: str, hint: str | None) -> Object | None:
    ours = {key_of(head).namespace: head for head in heads if platform_of(head) == platform}
    if len(ours) > 1 and (hint or DEFAULT_NAMESPACE) not in ours:
        raise SlipwayError(f"platform {platform} has records in {', '.join(ours)}: choose one with `record_namespace`")
    return ours.get(hint or DEFAULT_NAMESPACE) or next(iter(ours.values()), None)


def last_run_of(head: Object) -> dict[str, Any]:
    try:
        return dict(json.loads(head["data"]["last_run"]))
    except (KeyError, TypeError, ValueError):
        return {}


def read(cluster: ClusterReader, head: Object, deadline: Deadline) -> Record:
    """Returns the record that this head starts, upgraded to what this version would have stored."""
    key = key_of(head)
    data = head.get("data") or {}
    where = f"the record of platform {platform_of(head)} ({key})"
    if str(data.get("format")).isdigit() and int(data["format"]) > FORMAT:
        raise UnreadableRecord(
            f"{where} has format {data['format']}, and this version of slipway.k8s reads up to format {FORMAT}: "
            "upgrade the collection. Nothing was changed"
        )
    parts = [cluster.get(CONFIG_MAPS, key.namespace, name, deadline) for name in data.get("parts", "").split()]
    if None in parts:
        newer = cluster.get(CONFIG_MAPS, key.namespace, key.name, deadline)
        if newer and newer.get("data") != data:
            head.update(newer)  # a run replaced it while we were reading
            return read(cluster, head, deadline)
    try:
        if int(data["format"]) == FORMAT:
            whole = json.loads("".join((part or {})["data"]["record"] for part in [head, *parts]))
            for position, text in _amendments_in(data).items():
                whole["components"][position] = json.loads(text)
            record = decode(whole)
            if record.name == platform_of(head):
                return upgraded(record)
    except (LookupError, TypeError, ValueError, AttributeError):
        pass
    raise UnreadableRecord(
        f"{where} is damaged. Restore it; or delete it and install again, which finds our objects by their annotation"
    )


def _amendments_in(data: Mapping[str, str]) -> dict[int, str]:
    """The text of each amendment in a head's data, by the position of its component."""
    return {int(key.removeprefix(_AMENDMENT)): text for key, text in data.items() if key.startswith(_AMENDMENT)}


def _amendments_between(saved: dict[str, Any], whole: dict[str, Any]) -> dict[str, str] | None:
    """The head's key and text for each component that has changed. None if anything else has changed too."""
    if len(saved["components"]) != len(whole["components"]):
        return None
    if {**saved, "components": None} != {**whole, "components": None}:
        return None
    pairs = enumerate(zip(saved["components"], whole["components"], strict=True))
    return {f"{_AMENDMENT}{position}": _text_of(new) for position, (old, new) in pairs if old != new}


def _text_of(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"))


@dataclass
class Store:
    """The ConfigMaps of one record: a head, and further parts for a long text. Replacing the head commits a save."""

    cluster: ClusterReader
    door: Door
    platform: str
    namespace: str
    head: Object | None
    _lock: threading.Lock = field(default_factory=threading.Lock)
    #: What this run has last saved.
    _saved: dict[str, Any] | None = None
    _may_patch: bool = True

    def is_current(self, deadline: Deadline) -> bool:
        return (self._fetch_head(deadline) or {}).get("data") == (self.head or {}).get("data")

    def save(self, read: Callable[[], dict[str, Any]], last_run: dict[str, Any], deadline: Deadline) -> None:
        """`read` gives the record. It is called in turn with other saves, so an older one never replaces a newer."""
        with self._lock:
            whole = read()
            is_running = last_run["result"] == "running"
            if not (is_running and self._amend(whole, deadline)):
                self._replace(whole, last_run, deadline, only_if_changed=is_running)
            self._saved = whole

    def _amend(self, whole: dict[str, Any], deadline: Deadline) -> bool:
        """Patch only the components that have changed, since each chart saves twice in a run.

        Returns False if the whole record must be replaced instead.
        """
        if not (self._saved and self.head and self._may_patch):
            return False
        changed = _amendments_between(self._saved, whole)
        if changed is None:
            return False
        if not changed:
            return True
        size = sum(map(len, _amendments_in(self.head["data"] | changed).values()))
        if len(changed) == len(whole["components"]) or size > _ROOM_FOR_AMENDMENTS:
            return False
        return self._patch_head(self.head, changed, deadline)

    def _patch_head(self, head: Object, changed: dict[str, str], deadline: Deadline) -> bool:
        """Returns whether the head now has these keys."""
        patch = {"metadata": {"resourceVersion": head["metadata"]["resourceVersion"]}, "data": changed}
        try:
            self.head = self.door.patch(CONFIG_MAPS, head, patch, deadline)
        except Forbidden:
            self._may_patch = False
            return False
        except Conflict:
            found = self._fetch_head(deadline)
            if not found or found.get("data") != head["data"] | changed:
                return False
            self.head = found  # the answer to our own write was lost
        return True

    def _replace(
        self, whole: dict[str, Any], last_run: dict[str, Any], deadline: Deadline, only_if_changed: bool
    ) -> None:
        text = _text_of(whole)
        old = (self.head or {}).get("data") or {}
        first, *rest = (text[start : start + PART_SIZE] for start in range(0, len(text), PART_SIZE))
        parts = {self._part_name(part): part for part in rest}
        is_same = (old.get("record"), old.get("parts")) == (first, " ".join(parts)) and not _amendments_in(old)
        if only_if_changed and is_same:
            return
        for name in parts.keys() - old.get("parts", "").split():
            self._add_part(name, parts[name], deadline)
        data = {"format": str(FORMAT), "record": first, "parts": " ".join(parts), "last_run": json.dumps(last_run)}
        self._replace_head(self._config_map(stored_name(self.platform), RECORD_LABEL, data), deadline)
        if old.get("parts", "") != data["parts"]:
            self._sweep_parts(parts.keys(), deadline)

    def delete(self, deadline: Deadline) -> None:
        with self._lock:
            if self.head:
                self.door.delete(CONFIG_MAPS, self.head, deadline)
                self.head = None
            self._sweep_parts((), deadline)

    def _config_map(self, name: str, label: str, data: dict[str, str]) -> Object:
        metadata = {"name": name, "namespace": self.namespace, "labels": {label: self.platform}}
        return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}

    def _part_name(self, text: str) -> str:
        return f"{stored_name(self.platform)}.{hashlib.sha256(text.encode()).hexdigest()[:16]}"

    def _fetch_head(self, deadline: Deadline) -> Object | None:
        return self.cluster.get(CONFIG_MAPS, self.namespace, stored_name(self.platform), deadline)

    def _add_part(self, name: str, text: str, deadline: Deadline) -> None:
        try:
            self.door.create(CONFIG_MAPS, self._config_map(name, PART_LABEL, {"record": text}), deadline)
        except Conflict:
            return  # a killed run wrote the very same text

    def _replace_head(self, wanted: Object, deadline: Deadline) -> None:
        try:
            if self.head is None:
                self.head = self.door.create(CONFIG_MAPS, wanted, deadline)
            else:
                self.head = self.door.update(CONFIG_MAPS, {**self.head, "data": wanted["data"]}, deadline)
        except Conflict:
            found = self._fetch_head(deadline)
            # Either the answer to our own write was lost, or somebody only labelled it.
            if found is None or found.get("data") not in (wanted["data"], (self.head or {}).get("data")):
                raise SlipwayError(f"something else changed the record {key_of(wanted)} during this run") from None
            self.head = found
            if found.get("data") != wanted["data"]:
                self._replace_head(wanted, deadline)

    def _sweep_parts(self, keep: Iterable[str], deadline: Deadline) -> None:
        selection = Selection(self.namespace, labels=f"{PART_LABEL}={self.platform}", metadata_only=True)
        for part in self.cluster.list(CONFIG_MAPS, selection, deadline).objects:
            if key_of(part).name not in keep and self.door.admits(CONFIG_MAPS, key_of(part).name):
                self.door.delete(CONFIG_MAPS, part, deadline)
