# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Delete one Application with exactly the finalizers that were asked for.

Every deletion of an Application ends in `delete_prepared`. The module `application` calls it once, and leaves the
descendants to Argo CD's own cascade (`cascade.py`). A platform calls it for each member of the tree (`removal.py`).
"""

from __future__ import annotations

from dataclasses import dataclass, replace

from .._client.deadline import Backoff, Deadline
from .._client.errors import Conflict
from .._client.objects import Object, is_terminating, key_of, uid_of
from .._errors import SlipwayError
from .changes import with_termination, with_withdrawal, without_delete_hooks
from .hub import await_agent, needs_acknowledgement
from .kinds import resource_of
from .safeguards import with_deletion_approved
from .waits.windows import SyncWindows
from .writing import LEAST_SECONDS, Change, Edit, Editor, timestamp


@dataclass(frozen=True)
class Terms:
    """What the user allows for this run. `prefix` starts the names of these options where a role sets them."""

    confirm_deletion: bool = False
    skip_delete_hooks: bool = False
    prefix: str = ""

    def applied(self, app: Object) -> Object:
        app = without_delete_hooks(app) if self.skip_delete_hooks else app
        return with_deletion_approved(app) if self.confirm_deletion else app


def with_sync_ended(app: Object, windows: SyncWindows) -> Object:
    """Argo CD does not begin to finalize while there is an operation."""
    if windows.why_held(app):
        return with_withdrawal(app, timestamp())
    return with_termination(app, timestamp())


def delete_prepared(
    writer: Editor, live: Object, prepare: Change, propagation: str, terms: Terms, patience: float
) -> Edit:
    """Write `prepare(live)`, then delete that very version: a finalizer that came back in between destroys workloads.

    `after` is the object while it is still terminating. An agent gets `patience` seconds to answer.
    """
    key, backoff = key_of(live), Backoff(0.002, 0.1)
    current: Object | None = live
    changed, is_acknowledged = False, writer.dry_run
    while current:
        edit = writer.edit(current, lambda obj: prepare(terms.applied(obj)), atomic=True)
        changed |= edit.changed
        if edit.after is None or is_terminating(edit.after):
            # Removing the last finalizer answers with an object that is gone by now.
            return Edit(live, edit.after if edit.after and edit.after["metadata"].get("finalizers") else None, changed)
        if needs_acknowledgement(edit.after) and not is_acknowledged:
            await_agent(writer, edit.after, patience)
            writer = replace(writer, deadline=Deadline(LEAST_SECONDS, writer.deadline.stop))
            current, changed, is_acknowledged = writer.read_again(live), True, True
            continue
        try:
            remaining = writer.cluster.delete(
                resource_of(key.kind),
                key.namespace,
                key.name,
                writer.deadline,
                uid=uid_of(live),
                propagation=propagation,
                version=None if writer.dry_run else edit.after["metadata"]["resourceVersion"],
                dry_run=writer.dry_run,
            )
        except Conflict as error:
            if writer.deadline.expired:
                raise SlipwayError(f"{key} kept changing while we tried to delete it") from error
            writer.deadline.pause(backoff.next())
            current, changed = writer.read_again(live), True
        else:
            if remaining and terms.confirm_deletion and not writer.dry_run:
                remaining = writer.edit(remaining, with_deletion_approved).after
            return Edit(live, remaining, True)
    return Edit(live, None, changed)
