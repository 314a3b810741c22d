# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Wait for Applications that we may write to: the shared wait, plus a refresh where the status has stalled."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from .._client.deadline import Deadline
from .._client.errors import Forbidden
from .._client.objects import Key, Object, dig, key_of, uid_of
from .._invocation import Invocation
from .._readiness.verdict import State
from .._waiting.judge import TableJudge
from .._waiting.ready import ReadyWait
from .._waiting.target import Expectation, Target
from .approver import PruneApprover
from .changes import with_refresh
from .rules.application import has_operation, predates_last_sync
from .rules.table import ARGOCD_RULES
from .waits.behaviour import ARGOCD_BEHAVIOURS
from .writing import LEAST_SECONDS, Editor, refresh_stamp

# Argo CD refreshes after each sync by itself. This is how long it gets.
_STALL_SECONDS = 3.0


class Readiness(NamedTuple):
    #: The Applications as last seen.
    seen: dict[Key, Object]
    #: Why they are not all ready, if they are not.
    failure: str
    #: Whether we approved a sync's pruning on the way.
    approved: bool


def await_ready(
    invocation: Invocation, writer: Editor, applications: list[Object], expect: Expectation, deadline: Deadline
) -> Readiness:
    stalled: dict[tuple[str, str], int] = {}
    approver = PruneApprover(invocation.cluster, deadline.stop, writer.strategy)
    attend = approver.attend if invocation.options["confirm_deletion"] else None
    with ReadyWait(
        invocation.cluster,
        invocation.progress,
        judge=TableJudge(invocation.cluster, ARGOCD_RULES, ARGOCD_BEHAVIOURS),
        redactor=invocation.redactor,
        until=deadline,
        attend=attend,
        refresh=partial(ask_for_refresh, writer),
    ) as wait:
        wait.add(Target.of(obj, expect=expect) for obj in applications)
        while not (settled := wait.settle(deadline.within(_STALL_SECONDS))):
            if deadline.expired or any(finding.verdict.state is State.FAILED for finding in wait.findings()):
                break
            for finding in wait.findings():
                if finding.obj and predates_last_sync(finding.obj) and not has_operation(finding.obj):
                    sync = uid_of(finding.obj), dig(finding.obj, "status", "operationState", "finishedAt")
                    stalled[sync] = stalled.get(sync, 0) + 1
                    if stalled[sync] == 2:
                        ask_for_refresh(writer, finding.obj)
        for finding in wait.findings():
            if remark := finding.verdict.warning or finding.verdict.note:
                invocation.warn(f"{finding.subject}: {remark}")
        seen = {key_of(finding.obj): finding.obj for finding in wait.findings() if finding.obj}
        return Readiness(seen, "" if settled else str(wait.failure(deadline)), approver.changed)


def ask_for_refresh(writer: Editor, obj: Object) -> Object | None:
    """It only hurries Argo CD, so an account that may not write simply waits longer."""
    # A wait may have outlasted the writer's deadline.
    writer = replace(writer, deadline=Deadline(LEAST_SECONDS, writer.deadline.stop))
    with contextlib.suppress(Forbidden):
        return writer.edit(obj, lambda current: with_refresh(current, refresh_stamp())).after
    return None
