# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Plans the replacement of an object whose immutable field has changed: it is deleted, and created again."""

from __future__ import annotations

from dataclasses import replace

from ...._client.deadline import Deadline
from ...._client.errors import ApiError, Conflict, Unreadable
from ...._client.objects import Object, dig
from ...._errors import SlipwayError
from ...._values import shorten
from ...model import apply_result, fields, marks
from ...model.component import Component
from ...model.kinds import RUN_ONCE, SERVICE, STATEFUL_SET, WORKLOADS, propagation_for
from ...rights import Right, require_rights
from ...run import Run
from ..autoscalers import is_autoscaled
from ..change import Action, ObjectChange, deletion, noted
from ..conflicts import is_taken
from ..context import Context
from ..steps.flow import Plan
from ..steps.writes import Replace
from . import volume_claims

_GAPS = {
    **dict.fromkeys(WORKLOADS - {("batch", "CronJob")}, "its Pods stop before the new ones start"),
    SERVICE: "it is unreachable meanwhile, and may get a new address",
    **dict.fromkeys(RUN_ONCE, ""),
}


def plan_replacement(
    context: Context, component: Component, change: ObjectChange, why: str, deadline: Deadline
) -> Plan[ObjectChange]:
    """Raises if the object may not be replaced."""
    run, live, key = context.run, change.existing, change.key
    keeps_pods = volume_claims.changes_only_claims(change)
    if keeps_pods:
        why = "spec.volumeClaimTemplates cannot be changed"
    _require_permission(component, change, why, keeps_pods)
    if not keeps_pods:  # an orphaning deletion takes nothing along
        loss, dependents = context.guard_recreation(live, component.name, component.discard, deadline)
        if loss:
            raise SlipwayError(f"{why}, and it is not replaced because {loss}")
        change = replace(change, along=deletion(component.name, live, along=dependents).along)

    body = _successor(run, change, deadline)
    growth, notes = volume_claims.plan_growth(run, change, deadline) if key.group_kind == STATEFUL_SET else ([], [])
    if growth:
        require_rights(run, [Right("delete", change.served, key.namespace, key.name)], why)
    if notes:
        run.warn(f"{key}: {shorten(notes, 3, '; ')}")

    gap = "its Pods stay" if keeps_pods else _GAPS.get(key.group_kind, "it is absent for a moment")
    change = noted(replace(change, action=Action.REPLACE, note=why), gap, shorten(notes, 3, "; "))
    if keeps_pods:
        change = replace(change, restarts=bool(apply_result.mismatches(_template(body), _template(live))))
    propagation = "Orphan" if keeps_pods else propagation_for(key)
    done: ObjectChange = yield Replace(component, change, body, why, propagation, deadline, growth)
    return done


def _successor(run: Run, change: ObjectChange, deadline: Deadline) -> Object:
    """The manifest to create. Nothing is deleted for a successor that the server would refuse."""
    live = change.existing
    body = fields.with_live_values(change.desired.body, live, change.desired.ignored)
    if dig(live, "spec", "replicas") is not None and is_autoscaled(run.cluster, run.manager, live, deadline):
        body = fields.with_value(body, fields.REPLICAS, live["spec"]["replicas"])
    try:
        if not change.unvalidated:
            run.dry_runs.create(change.served, body, deadline, manager=run.manager)
    except (Conflict, Unreadable):
        pass  # the old object still has the name, or this account may not ask
    except ApiError as error:
        if not is_taken(error):
            raise SlipwayError(f"it was not replaced, because its successor would be refused: {error}") from error
    return body


def _template(workload: Object) -> Object:
    return {"metadata": {}, **workload["spec"]["template"]}


def _require_permission(component: Component, change: ObjectChange, why: str, keeps_pods: bool) -> None:
    if not component.replace:
        remedy = (
            "re-create it while its Pods stay, and grow its claims" if keeps_pods else "delete and re-create the object"
        )
        raise SlipwayError(f"{why}. To {remedy}, set `replace: true` on the component")
    if not change.owned:
        raise SlipwayError(f"{why}, and the object existed before this platform. To replace it, set `adopt: true`")
    if keeping := marks.keeping_annotation(change.existing) or marks.keeping_annotation(change.desired.body):
        raise SlipwayError(f"{why}, and it is not replaced because it is to be kept ({keeping})")
