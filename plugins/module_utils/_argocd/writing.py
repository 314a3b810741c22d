# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Write to an Application while its controller is writing too.

There is no status subresource, so each status update changes the resourceVersion. A JSON Patch that names only our
fields cannot lose that race, and is used wherever the change does not depend on what was read.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from .._client.cluster import Cluster
from .._client.deadline import Backoff, Deadline
from .._client.errors import ApiError, Conflict, Invalid, NotFound
from .._client.objects import Key, Object, dig, key_of, uid_of
from .._errors import InputError, SlipwayError
from .._values import suggestion
from .kinds import resource_of
from .patches import pointer
from .rules.application_spec import identical
from .validation import unfamiliar_fields

Change = Callable[[Object], Object]
#: Requests in flight, when many Applications are written.
WRITERS = 8
#: A write gets this long to win its races, however short the wait after it may be.
LEAST_SECONDS = 30.0
_UNKNOWN_FIELD = re.compile(r'unknown field \\?"([^"\\]+)')
_MOST_FAILED_TESTS = 20


@dataclass(frozen=True)
class Edit:
    """`after` is None if the object went, or was replaced, before it could be written."""

    before: Object
    after: Object | None
    changed: bool


@dataclass(frozen=True)
class Editor:
    cluster: Cluster
    deadline: Deadline
    strategy: str = "patch"
    dry_run: bool = False

    def read(self, key: Key) -> Object | None:
        return self.cluster.get(resource_of(key.kind), key.namespace, key.name, self.deadline)

    def read_again(self, obj: Object) -> Object | None:
        """None also if the name now belongs to another object."""
        live = self.read(key_of(obj))
        return live if live and uid_of(live) == uid_of(obj) else None

    def create(self, obj: Object) -> Object:
        try:
            return self.cluster.create(resource_of(obj["kind"]), obj, self.deadline, dry_run=self.dry_run)
        except ApiError as error:
            raise _explained(error, obj) from None

    def edit(self, live: Object, change: Change, *, atomic: bool = False) -> Edit:
        """Write `change(live)`, reading and changing again after each lost race.

        `atomic` is for a change that depends on what it read: it is written only if nothing else was written since.
        """
        backoff, failed_tests = Backoff(0.002, 0.1), 0
        first, tried = live, False
        while True:
            wanted = change(live)
            if identical(wanted, live):
                return Edit(first, live, tried)  # if we tried, it may be our own write whose answer was lost
            try:
                return Edit(live, self._write(live, wanted, atomic), True)
            except NotFound:
                return Edit(live, None, False)
            except ApiError as error:
                if _is_failed_test(error):
                    failed_tests += 1
                if not (isinstance(error, Conflict) or _is_failed_test(error)) or failed_tests > _MOST_FAILED_TESTS:
                    raise _explained(error, wanted) from None
                if self.deadline.expired:
                    raise SlipwayError(f"{key_of(live)} kept changing while we tried to write it") from error
            tried = True
            self.deadline.pause(backoff.next())
            current = self.read_again(live)
            if current is None:
                return Edit(live, None, False)
            live = current

    def _write(self, live: Object, wanted: Object, atomic: bool) -> Object:
        key = key_of(live)
        resource = resource_of(key.kind)
        if self.strategy == "update":
            return self.cluster.update(resource, wanted, self.deadline, dry_run=self.dry_run)
        steps = json_patch(live, wanted, atomic=atomic)
        return self.cluster.patch(resource, key.namespace, key.name, steps, self.deadline, dry_run=self.dry_run)


def timestamp() -> str:
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def refresh_stamp() -> str:
    """The time, finely enough to tell one request from the next."""
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def json_patch(live: Object, wanted: Object, *, atomic: bool) -> list[Object]:
    """Each field of the metadata, and each label and annotation, is set alone. The rest is replaced whole."""
    metadata = live["metadata"]
    if atomic:
        steps = [{"op": "replace", "path": "/metadata/resourceVersion", "value": metadata["resourceVersion"]}]
    else:
        steps = [{"op": "test", "path": "/metadata/uid", "value": metadata["uid"]}]
    for name in _differing(live, wanted):
        if name == "metadata":
            steps += _metadata_steps(metadata, wanted["metadata"], atomic)
        else:
            steps.append(_set(wanted, name))
    return steps


def _metadata_steps(live: Object, wanted: Object, atomic: bool) -> Iterator[Object]:
    for name in _differing(live, wanted):
        if name in ("labels", "annotations") and name in live:
            entries = wanted.get(name) or {}
            yield from (_set(entries, key, "metadata", name) for key in _differing(live[name], entries))
            continue
        if not atomic:
            # Others add to these too. To the API server, a test for null is a test for absence.
            yield {"op": "test", "path": pointer("metadata", name), "value": live.get(name)}
        yield _set(wanted, name, "metadata")


def _differing(live: Object, wanted: Object) -> list[str]:
    return [name for name in {**live, **wanted} if not identical(live.get(name), wanted.get(name))]


def _set(wanted: Object, name: str, *parents: str) -> Object:
    step: dict[str, Any] = {"op": "remove", "path": pointer(*parents, name)}
    return {**step, "op": "add", "value": wanted[name]} if wanted.get(name) is not None else step


def _is_failed_test(error: ApiError) -> bool:
    """A patch that does not fit the object is a 422 too, but one that names no field."""
    return isinstance(error, Invalid) and not error.causes and "denied" not in error.server_message


def _explained(error: ApiError, obj: Object) -> SlipwayError:
    """The server's answer to an unknown field quotes the whole object, with any secrets among a chart's values."""
    paths = _UNKNOWN_FIELD.findall(error.server_message.rpartition("strict decoding error")[2])
    if not paths:
        return error
    known = unfamiliar_fields(dig(obj, "spec"))
    named = [
        f"unknown field {path}{suggestion(path.rpartition('.')[2], known.get(path, []))}"
        for path in dict.fromkeys(paths)
    ]
    return InputError(f"{key_of(obj)}: the cluster's Application CRD refuses it: {'; '.join(named)}")
