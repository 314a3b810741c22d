# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Deletes an object whose immutable field has changed, so that it can be created again."""

from __future__ import annotations

from dataclasses import replace

from ...._client.errors import ApiError, Conflict
from ...._client.objects import Object, dig, uid_of
from ...._errors import SlipwayError
from ...._values import shorten
from ...execute.executor import Executor
from ...execute.updating.sender import Sender
from ...model import fields, marks, outcome
from ...model.component import Component
from ...model.kinds import RUN_ONCE, SERVICE, STATEFUL_SET, WORKLOADS, propagation_for
from ...rights import Right
from ..autoscaling import is_autoscaled
from ..change import Action, ObjectChange, deletion, noted
from ..conflicts import is_taken
from ..preflight import require_rights
from . import claims

_GAPS = {
    **dict.fromkeys(WORKLOADS - {("batch", "CronJob")}, "its Pods stop before the new ones start"),
    SERVICE: "it is unreachable meanwhile, and may get a new address",
    **dict.fromkeys(RUN_ONCE, ""),
}


def clear_for_replacement(
    executor: Executor, component: Component, sender: Sender, why: str
) -> tuple[ObjectChange, Object]:
    """Delete the old object, or raise if it may not be replaced. Returns the change, and the manifest to create."""
    change, deadline = sender.change, sender.deadline
    run, desired, live, key = executor.run, change.desired, change.existing, change.key
    keeps_pods = claims.changes_only_claims(change)
    why = "spec.volumeClaimTemplates cannot be changed" if keeps_pods else why
    _require_permission(component, change, why, keeps_pods)
    dependents: list[Object] = []
    if not keeps_pods:  # an orphaning deletion takes nothing along
        loss, dependents = executor.guard_recreation(live, component.name, component.discard, deadline)
        if loss:
            raise SlipwayError(f"{why}, and it is not replaced because {loss}")
    body = fields.with_live_values(desired.body, live, desired.ignored)
    if dig(live, "spec", "replicas") is not None and is_autoscaled(run.cluster, run.manager, live, deadline):
        body = fields.with_value(body, fields.REPLICAS, live["spec"]["replicas"])
    _prove_creatable(sender, body)
    growth, notes = claims.plan_growth(executor, change, deadline) if key.group_kind == STATEFUL_SET else ([], [])
    if growth:
        require_rights(run, [Right("delete", change.served, key.namespace, key.name)], why)
    if notes:
        run.warn(f"{key}: {shorten(notes, 3, '; ')}")
    gap = "its Pods stay" if keeps_pods else _GAPS.get(key.group_kind, "it is absent for a moment")
    along = change.along if keeps_pods else deletion(component.name, live, along=dependents).along
    change = noted(replace(change, action=Action.REPLACE, note=why, along=along), gap, shorten(notes, 3, "; "))
    if keeps_pods:
        change = replace(change, restarts=bool(outcome.mismatches(_template(body), _template(live))))
    executor.approve(change, *growth)

    def delete() -> None:
        executor.announce(component.name, f"replacing {key}: {why}")
        executor.result.changed = True
        propagation = "Orphan" if keeps_pods else propagation_for(key)
        run.cluster.delete(change.served, key.namespace, key.name, deadline, uid=uid_of(live), propagation=propagation)

    claims.grow(executor, growth, deadline)  # first, since the old template is what tells that they must grow
    executor.unless_check_mode(delete)
    return change, body


def _template(workload: Object) -> Object:
    return {"metadata": {}, **workload["spec"]["template"]}


def _require_permission(component: Component, change: ObjectChange, why: str, keeps_pods: bool) -> None:
    if not component.replace:
        deed = (
            "re-create it while its Pods stay, and grow its claims" if keeps_pods else "delete and re-create the object"
        )
        raise SlipwayError(f"{why}. To {deed}, set `replace: true` on the component")
    if not change.owned:
        raise SlipwayError(f"{why}, and the object existed before this platform. To replace it, set `adopt: true`")
    if keeping := marks.keeping_annotation(change.existing) or marks.keeping_annotation(change.desired.body):
        raise SlipwayError(f"{why}, and it is not replaced because it is to be kept ({keeping})")


def _prove_creatable(sender: Sender, body: Object) -> None:
    """Nothing is deleted for a successor that would be refused. The old one being in its way is no fault."""
    try:
        sender.try_create(body)
    except Conflict:
        return
    except ApiError as error:
        if not is_taken(error):
            raise SlipwayError(f"it was not replaced, because its successor would be refused: {error}") from error
