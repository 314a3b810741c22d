# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The key for digests of secret values. A plain digest would let whoever has a plan, or reads a Pod, guess them."""

from __future__ import annotations

import base64
import secrets
import threading
from contextlib import suppress

from ..._client.discovery import SECRETS
from ..._client.errors import ApiError, Conflict, Forbidden
from ..._client.objects import dig, uid_of
from ..._errors import SlipwayError
from ..run import Run
from .store import PART_LABEL, stored_name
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


def make_key(run: Run, record: WorkingRecord) -> None:
    """An account that may not write it goes without, and its plans bind less."""
    with _MAKING:
        if _STORE not in record.stores:
            _make(run, record)


def require_key(run: Run, record: WorkingRecord, purpose: str) -> bytes:
    with _MAKING:
        if not (key := read_key(run, record)):
            _make(run, record)
            key = read_key(run, record)
    if not key:
        raise SlipwayError(
            f"{purpose} needs the Secret {record.namespace}/{_name(run)}: allow `get` and `create` on it"
        )
    return key


def has_key(record: WorkingRecord) -> bool:
    return _STORE in record.stores


def _make(run: Run, record: WorkingRecord) -> None:
    metadata = {"name": _name(run), "namespace": record.namespace, "labels": {PART_LABEL: run.name}}
    body = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"key": secrets.token_hex(32)}}
    record.set_platform(stores=list(dict.fromkeys([*record.stores, _STORE])))
    record.save()  # first, so that no kill can orphan the Secret
    try:
        with suppress(Conflict):
            run.cluster.create(SECRETS, {**body, "type": "slipway.dev/plan-key.v1"}, run.brief())
    except ApiError:
        record.set_platform(stores=[it for it in record.stores if it != _STORE])


def delete_key(run: Run, record: WorkingRecord) -> None:
    with suppress(Forbidden):
        if _STORE in record.stores:
            if found := run.cluster.get(SECRETS, record.namespace, _name(run), run.brief(), metadata_only=True):
                run.cluster.delete(SECRETS, record.namespace, _name(run), run.brief(), uid=uid_of(found))
            record.set_platform(stores=[it for it in record.stores if it != _STORE])


def _name(run: Run) -> str:
    return f"{stored_name(run.name)}.key"
