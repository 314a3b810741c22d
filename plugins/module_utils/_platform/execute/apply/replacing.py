# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What takes the place of an object whose immutable field has changed."""

from __future__ import annotations

import re

from ...._client.deadline import Deadline
from ...._client.discovery import Resource
from ...._client.errors import ApiError, Conflict
from ...._client.objects import Object, dig
from ...._errors import SlipwayError
from ...desired.objects import Item
from ...model import fields
from ...plan.autoscaling import is_autoscaled
from ...record.backend import Session

_TAKEN_BY_THE_OLD = re.compile("already (allocated|exists|defined|in use)|exceeded quota|is already marked as default")


def successor_of(session: Session, item: Item, resource: Resource, live: Object, deadline: Deadline) -> Object:
    """The manifest, with the live values of the fields that are not ours to set."""
    body = fields.with_live_values(item.body, live, item.ignored)
    if dig(body, "spec", "replicas") is not None and is_autoscaled(session, live, deadline):
        body = fields.with_live_values(body, live, ["spec.replicas"])
    _prove_creatable(session, resource, body, deadline)
    return body


def _prove_creatable(session: Session, resource: Resource, body: Object, deadline: Deadline) -> None:
    """Nothing is deleted for a successor that would be refused. The old one being in its way is no fault."""
    try:
        session.cluster.create(resource, body, deadline, manager=session.manager, dry_run=True)
    except Conflict:
        return
    except ApiError as error:
        reasons = [cause.get("message", "") for cause in error.causes] or [error.server_message]
        if not all(_TAKEN_BY_THE_OLD.search(reason) for reason in reasons):
            raise SlipwayError(f"it was not replaced, because its successor would be refused: {error}") from error
