# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Puts together the parts that one run needs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import cast

from ..._client.deadline import Deadline
from ..._client.objects import Object
from ..._errors import InputError
from ..._values import shorten
from ..execute.executor import Executor
from ..execute.extension import Extension
from ..execute.history import History
from ..helm.source import Charts
from ..kinds.argocd.kind import ArgoCD
from ..kinds.restarts import Restarts
from ..kinds.webhooks.kind import Webhooks
from ..plan.inputs import Templates
from ..plan.removal.search import Search
from ..plan.result import Result
from ..render.state import DesiredState
from ..review.approval import ApprovedPlan, NotApproved
from ..review.document import Document, require_fitting
from ..run import Run
from ..store.key import read_key
from .install import Install
from .mode import CHECK_MODE, REHEARSAL, Mode
from .parts import Parts
from .rollback import Rollback
from .teardown import Teardown

#: To add an integration, write an Extension and list it here. The later ones wrap the earlier.
EXTENSIONS: tuple[type[Extension], ...] = (Charts, Restarts, ArgoCD, Webhooks)
_MOST_REFUSALS = 20


@dataclass(frozen=True)
class Request:
    """What the user has asked for, besides the options."""

    wanted: DesiredState | None
    #: The namespace in which the record is expected.
    home: str | None
    approved_plan: Document | None
    #: The run goes on after a pause.
    resumed: bool
    #: The caller can run task files.
    in_role: bool
    #: For a rollback, the number of the revision. None is `previous`.
    revision: int | None = None
    templates: Templates | None = None


def assemble(run: Run, mode: Mode, result: Result, request: Request) -> Parts:
    extensions = [extension(run, result) for extension in EXTENSIONS]

    def cascade(obj: Object, search: Search, deadline: Deadline) -> list[Object]:
        return [it for extension in extensions for it in extension.cascade(obj, search, deadline)]

    backend = mode.backend(run, request.home, result.holder, request.resumed)
    executor = mode.executor(run, backend, result, cascade, request.in_role)
    if plan := request.approved_plan:
        executor.approved = ApprovedPlan(run, plan["approval"], lambda: read_key(run, backend.record))
        if mode is not REHEARSAL and not request.resumed:
            require_fitting(run, plan)
            executor.rehearsal = lambda: _rehearse(run, result, request)
    return Parts(executor, mode, extensions, History(executor, extensions))


def command_for(parts: Parts, request: Request) -> Install | Rollback | Teardown:
    executor = parts.executor
    if executor.run.action == "rollback":
        return Rollback(
            parts, request.revision, lambda: executor.unless_check_mode(lambda: _validate(executor, request)) or ()
        )
    if request.wanted and request.templates and executor.run.action == "install":
        return Install(parts, request.wanted, request.templates)
    return Teardown(parts, request.wanted)


def _validate(real: Executor, request: Request) -> set[str]:
    """Refuse a rollback if the server refuses any of its dry runs. Returns the components that a webhook keeps out."""
    parts = _quiet_parts(real.run, CHECK_MODE, real.result, replace(request, approved_plan=None))
    _walk(parts, request)
    if failures := [f"  {it.name}: {it.message}" for it in parts.executor.result.reports.values() if it.message]:
        lines = shorten(failures, _MOST_REFUSALS, "\n")
        raise InputError(f"the cluster would not take that revision, so nothing was changed:\n{lines}")
    return parts.executor.unadmitted


def _rehearse(run: Run, real: Result, request: Request) -> None:
    """Walk the whole run without writing, and refuse it if any write is outside the approved plan."""
    run.cache.clear()
    parts = _quiet_parts(run, REHEARSAL, real, request)
    approved = cast(ApprovedPlan, parts.executor.approved)
    refusals: list[str] = []
    approved.refusals = refusals
    _walk(parts, request)
    refusals += [f"{report.name}: {report.message}" for report in parts.executor.result.failures()]
    if refusals:
        lines = shorten((f"  {it}" for it in dict.fromkeys(refusals)), _MOST_REFUSALS, "\n")
        message = f"the run differs from the approved plan, so nothing was changed:\n{lines}"
        raise NotApproved(message, advice="Make a new plan, and run with that one.")


def _quiet_parts(run: Run, mode: Mode, real: Result, request: Request) -> Parts:
    options = replace(run.options, preflight=False)
    quiet = replace(run, progress=lambda line: None, warn=lambda text: None, options=options)
    return assemble(quiet, mode, Result(real.holder, pinned=real.pinned), request)


def _walk(parts: Parts, request: Request) -> None:
    cluster = parts.executor.run.cluster
    was_dry_run, cluster.dry_run = cluster.dry_run, True
    try:
        command_for(parts, request).run()
    finally:
        cluster.dry_run = was_dry_run
