# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The key for digests of secret values. A plain digest would let whoever has a plan, or reads a Pod, guess them."""

from __future__ import annotations

import base64
import secrets
import threading
from contextlib import suppress

from ..._client.discovery import SECRETS
from ..._client.errors import ApiError, Conflict, Forbidden, Unreadable
from ..._client.objects import dig
from ..._errors import SlipwayError
from ..model.marks import stored_name
from ..run import Run
from .backend import Backend
from .config_maps import PART_LABEL
from .working_record import WorkingRecord

_STORE = "key"
_MAKING = threading.Lock()


def read_key(run: Run, record: WorkingRecord) -> bytes:
    """Empty if there is none, or this account may not read it."""
    with suppress(Forbidden):
        if _STORE in record.stores:
            found = run.cluster.get(SECRETS, record.namespace, _name(run), run.brief())
            return base64.b64decode(dig(found, "data", "key") or "")
    return b""


def is_key_unreadable(run: Run, record: WorkingRecord) -> bool:
    """Whether the platform has a key that a plan's account may not read."""
    try:
        if _STORE in record.stores:
            run.cluster.get(SECRETS, record.namespace, _name(run), run.brief(), metadata_only=True)
    except Forbidden as error:
        return isinstance(error, Unreadable)
    return False


def make_key(backend: Backend) -> None:
    """Create the key if there is none. An account that may not do so goes without, and its plans bind less."""
    with _MAKING:
        if _STORE not in backend.record.stores:
            _make(backend)


def require_key(backend: Backend, purpose: str) -> bytes:
    run, record = backend.run, backend.record
    with _MAKING:
        if not (key := read_key(run, record)):
            _make(backend)
            key = read_key(run, record)
    if not key:
        raise SlipwayError(
            f"{purpose} needs the Secret {record.namespace}/{_name(run)}: allow `get` and `create` on it"
        )
    return key


def _make(backend: Backend) -> None:
    run, record = backend.run, backend.record
    metadata = {"name": _name(run), "namespace": record.namespace, "labels": {PART_LABEL: run.name}}
    body = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"key": secrets.token_hex(32)}}
    record.set_platform(stores=list(dict.fromkeys([*record.stores, _STORE])))
    backend.save()  # first, so that no kill can orphan the Secret
    try:
        with suppress(Conflict):
            backend.door.create(SECRETS, {**body, "type": "slipway.dev/plan-key.v1"}, run.brief())
    except ApiError:
        _forget(record)


def delete_key(backend: Backend) -> None:
    run, record = backend.run, backend.record
    with suppress(Forbidden):
        if _STORE in record.stores:
            if found := run.cluster.get(SECRETS, record.namespace, _name(run), run.brief(), metadata_only=True):
                backend.door.delete(SECRETS, found, run.brief())
            _forget(record)


def _forget(record: WorkingRecord) -> None:
    record.set_platform(stores=[name for name in record.stores if name != _STORE])


def _name(run: Run) -> str:
    return f"{stored_name(run.name)}.key"
