# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What takes the place of an object whose immutable field has changed."""

from __future__ import annotations

import re

from ...._client.deadline import Deadline
from ...._client.discovery import Resource
from ...._client.errors import ApiError, Conflict
from ...._client.objects import Object, dig, uid_of
from ...._errors import SlipwayError
from ...model import fields, marks
from ...model.component import Component
from ...model.kinds import propagation_for
from ...plan.autoscaling import is_autoscaled
from ...plan.change import Change, ObjectChange, deletion
from ...run import Run
from ..executor import Executor

_TAKEN_BY_THE_OLD = re.compile("already (allocated|exists|defined|in use)|exceeded quota|is already marked as default")


def prepare_replacement(
    executor: Executor, component: Component, change: ObjectChange, why: str, deadline: Deadline
) -> tuple[Object, tuple[Change, ...]]:
    """The successor, and the deletions that go along. Raises if the object may not be replaced."""
    run, desired, live = executor.run, change.desired, change.existing
    if not component.replace:
        raise SlipwayError(f"{why}. To delete and re-create the object, set `replace: true` on the component")
    if not change.owned:
        raise SlipwayError(f"{why}, and the object existed before this platform. To replace it, set `adopt: true`")
    if keeping := marks.keeping_annotation(live) or marks.keeping_annotation(desired.body):
        raise SlipwayError(f"{why}, and it is not replaced because it is to be kept ({keeping})")
    loss, dependents = executor.guard_recreation(live, component.name, component.discard, deadline)
    if loss:
        raise SlipwayError(f"{why}, and it is not replaced because {loss}")
    body = fields.with_live_values(desired.body, live, desired.ignored)
    if dig(body, "spec", "replicas") is not None and is_autoscaled(run, live, deadline):
        body = fields.with_live_values(body, live, ["spec.replicas"])
    _prove_creatable(run, change.served, body, deadline)
    return body, deletion(component.name, live, along=dependents).along


def delete_for_replacement(executor: Executor, change: ObjectChange, why: str, deadline: Deadline) -> None:
    key, uid = change.key, uid_of(change.existing)
    executor.announce(change.component, f"replacing {key}: {why}")
    executor.result.changed = True
    executor.run.cluster.delete(
        change.served, key.namespace, key.name, deadline, uid=uid, propagation=propagation_for(key)
    )


def _prove_creatable(run: Run, resource: Resource, body: Object, deadline: Deadline) -> None:
    """Nothing is deleted for a successor that would be refused. The old one being in its way is no fault."""
    try:
        run.cluster.create(resource, body, deadline, manager=run.manager, dry_run=True)
    except Conflict:
        return
    except ApiError as error:
        reasons = [cause.get("message", "") for cause in error.causes] or [error.server_message]
        if not all(_TAKEN_BY_THE_OLD.search(reason) for reason in reasons):
            raise SlipwayError(f"it was not replaced, because its successor would be refused: {error}") from error
