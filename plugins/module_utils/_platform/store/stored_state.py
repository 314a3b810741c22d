# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds and reads a platform's record. It writes nothing, and takes no lock."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from ..._client.discovery import LEASES, NAMESPACES
from ..._client.errors import Forbidden
from ..._client.objects import Object, key_of
from ..._errors import InputError, SlipwayError
from ..model.kinds import SYSTEM_NAMESPACES
from ..run import Run
from . import config_maps
from .format import Record
from .lock import LOCK_LABEL
from .other_platforms import OtherPlatforms
from .trust import Trust
from .working_record import WorkingRecord


@dataclass(frozen=True)
class StoredState:
    """What the cluster remembers of a platform, and of the others beside it."""

    #: The run's own copy, which is empty if there is no record.
    record: WorkingRecord
    #: The record as it was read, and the ConfigMap at its head. The head is None if there is no record.
    as_read: Record
    head: Object | None
    #: There is a record, or the lock of a run that was killed before it saved one.
    exists: bool
    others: OtherPlatforms
    trust: Trust
    #: The namespaces that were searched for records, if not all.
    searched: list[str] | None
    #: When the record was read, by the server's clock.
    read_at: float


def load(run: Run, hint: str | None) -> StoredState:
    """`hint` is the namespace that the user has named for the record."""
    heads = config_maps.find_heads(run.cluster, hint, run.brief())
    head = config_maps.head_of(heads.found, run.name, hint)
    record = config_maps.read(run.cluster, head, run.brief()) if head else Record(run.name)
    read_at = run.cluster.transport.server_time()
    head_or_lease = head or (_find_lease(run, hint) if run.action == "teardown" else None)
    expected = hint or config_maps.DEFAULT_NAMESPACE
    home = key_of(head_or_lease).namespace if head_or_lease else expected
    if head and home != expected and (hint or run.action == "install"):
        raise InputError(
            f"platform {run.name} has its record in {home} ({key_of(head)}), and not in {expected}. "
            f"Nothing was changed. If that is this platform, set `record_namespace: {home}`. "
            "If it is somebody else's, choose another `name`"
        )
    others = OtherPlatforms(run, hint, home)
    others.read(heads.found)
    trust = Trust(run, home, is_confined=home != expected)
    return StoredState(
        record=WorkingRecord(record, home),
        as_read=record,
        head=head,
        exists=bool(head_or_lease),
        others=others,
        trust=trust,
        searched=heads.only,
        read_at=read_at,
    )


def _find_lease(run: Run, hint: str | None) -> Object | None:
    with suppress(SlipwayError):
        leases = config_maps.search(run.cluster, LEASES, f"{LOCK_LABEL}={run.name}", hint, run.brief())
        return next(iter(leases.found), None)
    return None


def home_namespace(record: WorkingRecord) -> Object:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": record.namespace}}


def lacks_home(run: Run, stored: StoredState) -> bool:
    """Whether the record's Namespace must be created before the lock can be taken."""
    home = stored.record.namespace
    if stored.head or home in SYSTEM_NAMESPACES:
        return False
    with suppress(Forbidden):
        return not run.cluster.get(NAMESPACES, None, home, run.brief(), metadata_only=True)
    return False
