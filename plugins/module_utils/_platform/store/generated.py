# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The Secret that holds a platform's generated values, and what the record says of it."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Mapping
from contextlib import suppress

from ..._client.discovery import SECRETS
from ..._client.errors import Forbidden
from ..._client.objects import Key, Object
from ..._errors import InputError
from ..model.kinds import NAMESPACE
from ..model.marks import stored_name
from ..model.stages import deploys_others
from ..run import Run
from .backend import Backend
from .config_maps import PART_LABEL
from .format import Record
from .working_record import WorkingRecord

_TYPE = "slipway.dev/generated.v1"


def key_of_store(run: Run, record: WorkingRecord) -> Key:
    return Key("", "Secret", record.namespace, _name(run))


def _name(run: Run) -> str:
    return f"{stored_name(run.name)}.generated"


def read_values(run: Run, home: str) -> dict[str, str]:
    """Empty if the Secret has gone."""
    return values_in(run.cluster.get(SECRETS, home, _name(run), run.brief()))


def read_store(run: Run, record: WorkingRecord) -> Object | None:
    key = key_of_store(run, record)
    found = run.cluster.get(SECRETS, key.namespace, key.name, run.brief())
    if found is None and record.generated.get("made"):
        raise InputError(
            f"{key} is gone. It held the platform's generated values, and new ones would not open the data that "
            "the old ones protect. Restore it, or to have new values, create an empty Secret of that name"
        )
    return found


def values_in(store: Object | None) -> dict[str, str]:
    """An empty value counts as none, so that it is made again."""
    data = (store or {}).get("data") or {}
    try:
        return {name: base64.b64decode(text).decode() for name, text in data.items() if text}
    except UnicodeDecodeError:
        raise InputError("the Secret with the platform's generated values holds one that is not text") from None


def add_values(backend: Backend, store: Object | None, values: Mapping[str, str]) -> None:
    """The server refuses this if the Secret is no longer as `store` shows it, so no value is ever overwritten."""
    run = backend.run
    key = key_of_store(run, backend.record)
    data = {name: base64.b64encode(value.encode()).decode() for name, value in values.items()}
    backend.save()  # first, so that no kill can orphan the Secret
    metadata = {"name": key.name, "namespace": key.namespace}
    body = store or {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": _TYPE}
    labels = {**(body["metadata"].get("labels") or {}), PART_LABEL: run.name}
    body = {**body, "metadata": {**body["metadata"], "labels": labels}, "data": {**(body.get("data") or {}), **data}}
    write = backend.door.update if store else backend.door.create
    write(SECRETS, body, run.brief())


def is_stored(run: Run, record: WorkingRecord) -> bool:
    """Whether the Secret exists. An account that may not look must assume that it does."""
    key = key_of_store(run, record)
    with suppress(Forbidden):
        return bool(run.cluster.get(SECRETS, key.namespace, key.name, run.brief(), metadata_only=True))
    return True


def delete_store(backend: Backend) -> None:
    run = backend.run
    key = key_of_store(run, backend.record)
    if found := run.cluster.get(SECRETS, key.namespace, key.name, run.brief(), metadata_only=True):
        backend.door.delete(SECRETS, found, run.brief())


def note_namespaces(record: WorkingRecord) -> None:
    """Record where data may lie that needs the generated values: in any used namespace, or under an Application."""
    if record.generated:
        keys = [entry.key for entry in record.listed()]
        used = {key.name if key.group_kind == NAMESPACE else key.namespace for key in keys}
        used |= {component.settings.namespace or "" for component in record.components.values()}
        _extend(record, "namespaces", used - {""})
        _extend(record, "deployers", {str(key) for key in keys if deploys_others(key)})


def note_kept(record: WorkingRecord, api_version: str, key: Key) -> None:
    """The record forgets an object that is kept, but a later teardown must know whether that is still there."""
    if record.generated:
        _extend(record, "kept", [" ".join((api_version, key.kind, key.namespace, key.name))])


def kept_objects(record: Record) -> list[list[str]]:
    """The objects from `note_kept`, each as its API version, kind, namespace and name."""
    return [line.split(" ", 3) for line in record.generated.get("kept", [])]


def _extend(record: WorkingRecord, name: str, more: Iterable[str]) -> None:
    with record.transaction:
        record.set_platform(generated={**record.generated, name: sorted({*record.generated.get(name, []), *more})})
