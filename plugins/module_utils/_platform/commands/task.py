# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The module `platform`: from its options to an install, a rollback or a teardown."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..._errors import InputError, SlipwayError
from ..._invocation import Invocation
from ..._kinds.waits import Judge
from ..model.component import parse_label
from ..model.definition import DEFAULT_TIMEOUT, Platform, parse_platform
from ..model.graph import Graph
from ..plan.inputs import NeedsRendering, Templates, replaying
from ..plan.result import Result
from ..render.sources import ComponentSources
from ..render.state import DesiredState
from ..review.approval import PlanRecorder
from ..review.describing import describe_plan
from ..review.document import shortened
from ..review.report import Reporter
from ..run import Run, parse_options
from ..store.history import index
from ..store.key import read_key
from ..store.lock import new_holder
from .assembly import Request, assemble, command_for
from .install import Install
from .mode import choose_mode
from .on_failure import after_failure
from .parts import Parts
from .pauses import fail_tasks, hold_lock, pause, pause_to_render
from .rollback import Rollback
from .teardown import Teardown

OPTIONS: dict[str, dict[str, Any]] = {
    "definition": {"type": "raw"},
    "definition_file": {"type": "str"},
    "extra_components": {"type": "list", "elements": "dict"},
    "name": {"type": "str"},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
    "record_namespace": {"type": "str"},
    "only": {"type": "raw"},
    "prune": {"type": "bool", "default": True},
    "force_conflicts": {"type": "bool", "default": False},
    "lock_timeout": {"type": "raw", "default": "5m"},
    "concurrency": {"type": "int", "default": 16},
    "preflight": {"type": "bool", "default": True},
    "timeout": {"type": "raw"},
    "discard": {"type": "raw"},
    "adopted": {"type": "bool", "default": False},
    "confirm": {"type": "str"},
    "remove_finalizers": {"type": "raw"},
    "skip_delete_hooks": {"type": "bool", "default": False},
    "confirm_deletion": {"type": "bool", "default": False},
    "rotate": {"type": "raw"},
    "approved_plan": {"type": "raw"},
    "rollback_to": {"type": "raw"},
    "description": {"type": "str"},
    "resume": {"type": "dict"},
}


_LONGEST_PATIENCE = 60.0


def run_platform(invocation: Invocation) -> dict[str, Any]:
    options, prepared, resume = invocation.options, invocation.prepared, invocation.options["resume"] or {}
    wanted = _definition(prepared)
    platform = wanted.platform if wanted else None
    run = _new_run(invocation, platform)
    result = Result.resumed(resume["token"]) if resume.get("token") else Result(new_holder(run.action))
    result.keeps_objects = invocation.diff_mode
    result.pinned.update(prepared.get("pinned", {}))
    if resume.get("hold"):
        return hold_lock(run, result)

    home = parse_label(options["record_namespace"], "record_namespace") or (platform and platform.record_namespace)
    home = home or None
    request = Request(
        wanted, home, prepared.get("approved_plan"), bool(resume.get("token")), options["resume"] is not None
    )
    render = prepared.get("render") or replaying(prepared.get("rendered", []))
    request = replace(request, templates=Templates(render, prepared.get("drawn", {})))
    if run.action == "rollback":
        request = replace(request, revision=index.parse_target(options["rollback_to"]))
    parts = assemble(run, choose_mode(run.cluster, run.is_plan), result, request)
    executor, is_review = parts.executor, bool(prepared.get("review"))
    if run.is_plan:
        executor.recorder = PlanRecorder(run, lambda: read_key(run, executor.record))
    reporter = Reporter(run, result, has_diffs=invocation.diff_mode and not is_review)
    try:
        if resume.get("failed"):
            fail_tasks(parts, str(resume["failed"]))
            values = _conclude(parts, reporter, {})
        elif nothing := _carry_out(command := command_for(parts, request), result):
            values = {**reporter.values(), "msg": nothing, "report": [nothing]}
            result.notes.append(nothing)
        else:
            values = _conclude(parts, reporter, command.graph)
        if executor.recorder:
            plan = describe_plan(run, result, executor.recorder, diffs=is_review)
            values["plan"] = plan if is_review else shortened(plan)  # the action plugin saves and shortens a review's
        return {"name": run.name, **values, "summary": reporter.summary(failed=False)}
    except NeedsRendering as need:
        return {**reporter.values(), **pause_to_render(parts, need, prepared["seal"])}
    except SlipwayError as error:
        summary = reporter.summary(failed=True)
        summary |= {"rollback": error.result["rollback"]["result"]} if "rollback" in error.result else {}
        error.result = {"name": run.name, "changed": result.changed, **error.result, "summary": summary}
        raise
    finally:
        executor.backend.close()


def _carry_out(command: Install | Rollback | Teardown, result: Result) -> str:
    """A failure or a task file ends this call anyway, so a rendering can wait."""
    try:
        return command.run()
    except NeedsRendering:
        if not (result.pending or result.failures()):
            raise
        return ""


def _conclude(parts: Parts, reporter: Reporter, needs: Graph) -> dict[str, Any]:
    """Note in the record how the run has ended, and fail, pause or succeed."""
    executor, backend, result = parts.executor, parts.executor.backend, parts.executor.result
    lost = backend.lock.lost if backend.lock and not backend.is_deleted else None
    if result.failures() or lost:
        if not lost:
            parts.history.end(index.FAILED)
        backend.save_failure()
        lines, more = after_failure(parts)
        report = [
            *reporter.closing_lines(needs),
            *(["the rollback:", *more["rollback"].pop("report")] if "rollback" in more else []),
        ]
        raise SlipwayError("\n".join([reporter.failure(str(lost)), *lines]), **reporter.values(), **more, report=report)
    parts.history.end(index.RUNNING if result.pending else index.SUCCEEDED)
    if result.pending:
        return {**reporter.values(), **pause(executor)}
    if not backend.is_deleted:
        backend.record.save("succeeded")
    headline = reporter.headline()
    return {**reporter.values(), "msg": headline, "report": [*reporter.closing_lines(needs), headline]}


def _definition(prepared: dict[str, Any]) -> DesiredState | None:
    if "definition" not in prepared:
        return None
    sources = {name: ComponentSources.unpack(it) for name, it in prepared["components"].items()}
    return DesiredState(parse_platform(prepared["definition"]), sources, prepared["is_blank"])


def _new_run(invocation: Invocation, platform: Platform | None) -> Run:
    given, cluster = invocation.options, invocation.cluster
    installing, is_between_tasks = given["state"] == "present", {"failed", "hold"} & (given["resume"] or {}).keys()
    name = parse_label(given["name"], "name") or (platform.name if platform else None)
    action = "rollback" if given["rollback_to"] is not None else "install" if installing else "teardown"
    if action == "rollback" and (platform or not (installing and name)):
        raise InputError("a rollback takes the platform's name alone: set `platform_name` (for the module, `name`)")
    if name is None or (action == "install" and not (platform or is_between_tasks)):
        wanted = "`platform_file`, or `install_platform`" if installing else "`platform_name` or `platform_file`"
        raise InputError(f"no platform was given: set {wanted} (for the module, `definition` or `name`)")
    if platform and platform.name != name:
        raise InputError(f"the name is {name}, but the definition is that of platform {platform.name}")
    options = parse_options(given)
    if options.rotate and action != "install":
        raise InputError(f"`rotate` is for an install, and this is a {action}")
    cluster.transport.limit(options.concurrency)
    timeouts = [it.timeout for it in platform.components.values()] if platform else [DEFAULT_TIMEOUT]
    patience = min(max(timeouts, default=0) if options.timeout is None else options.timeout, _LONGEST_PATIENCE)
    talk = (invocation.redactor, invocation.progress, invocation.warn, invocation.run_program)
    return Run(
        name,
        action,
        options,
        cluster,
        Judge(cluster),
        *talk,
        invocation.stop,
        patience,
        invocation.check_mode,
    )
