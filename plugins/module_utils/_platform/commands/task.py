# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The module `platform`: from its options to an install, a rollback or a teardown."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..._client.cluster import Cluster
from ..._client.dry_runs import DryRuns
from ..._client.reader import ClusterReader
from ..._errors import InputError, SlipwayError
from ..._invocation import Invocation
from ..._kinds.waits import Judge
from ..._secrets.sealing import sealed
from ..model.component import parse_label
from ..model.definition import DEFAULT_TIMEOUT, Platform, parse_platform
from ..plan.inputs import NeedsRendering, Templates, replaying
from ..plan.result import Result
from ..render.sources import ComponentSources
from ..render.state import DesiredState
from ..review.plan_document import describe_plan
from ..review.report import Reporter
from ..review.saved_plan import shortened
from ..review.terminal import problem_lines
from ..run import AroundStep, Run, parse_options, take_as_it_is
from ..store.backend import Backend
from ..store.history import index
from ..store.lock import new_holder
from .command import Command
from .fleet import identify_cluster, soak
from .install import Install, RefusedInstall
from .on_failure import after_failure
from .pauses import FailedTasks, hold_lock, pause, pause_to_render
from .pipeline import Circumstances, Pipeline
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


def run_platform(
    invocation: Invocation, judge: Judge | None = None, around_step: AroundStep = take_as_it_is
) -> dict[str, Any]:
    """A rehearsal gives its own `judge` of readiness, and its own way to take the steps that wait."""
    prepared, resume = invocation.prepared, invocation.options["resume"] or {}
    if "soak" in resume:
        return soak(invocation, resume["soak"]["seconds"], resume["soak"]["components"])
    if resume.get("survey") == "cluster":
        return identify_cluster(invocation)
    wanted = _definition(prepared)
    run = _new_run(invocation, wanted.platform if wanted else None)
    run = replace(run, judge=judge or run.judge, around_step=around_step)
    result = Result.resumed(resume["token"]) if resume.get("token") else Result(new_holder(run.action))
    result.keeps_objects = invocation.diff_mode
    result.pinned.update(prepared.get("pinned", {}))
    # These are the indexes that the control node has fetched for local charts, and a rehearsal's own renderings.
    run.cache.update({name: prepared[name] for name in ("once", "render_store") if name in prepared})
    if resume.get("hold"):
        return hold_lock(result, Backend(run, invocation.cluster, result.holder))

    pipeline = Pipeline(run, result, _command(invocation, run, result, wanted), _circumstances(invocation, wanted))
    has_diffs = invocation.diff_mode and not prepared.get("review")
    reporter = Reporter(run, result, has_diffs, is_plan=invocation.check_mode)
    try:
        if resume.get("survey") == "approval":
            pipeline.verify()
            return identify_cluster(invocation)
        if invocation.check_mode:
            values = _preview(pipeline, reporter, bool(prepared.get("review")))
        else:
            values = _carry_out(pipeline, reporter, invocation.cluster)
    except NeedsRendering as need:
        return {**reporter.values(), "to_render": sealed(need.requests, prepared["seal"]), **need.pause}
    except SlipwayError as error:
        summary = reporter.summary(failed=True)
        if "rollback" in error.result:
            summary["rollback"] = error.result["rollback"]["result"]
        error.result = {"name": run.name, "changed": result.changed, **error.result, "summary": summary}
        raise
    return {"name": run.name, **values, "summary": reporter.summary(failed=False)}


def _preview(pipeline: Pipeline, reporter: Reporter, is_review: bool) -> dict[str, Any]:
    result, command = pipeline.result, pipeline.command
    try:
        message, recorder = pipeline.preview()
    except NeedsRendering:
        if not result.failures():  # a failure ends this call anyway
            raise
    if result.failures():
        report = [*reporter.closing_lines(command.graph), *pipeline.review.lines_for_a_failure()]
        raise SlipwayError(reporter.failure(""), **reporter.values(), report=report)
    review = pipeline.review.keys_of_plan()
    values = _succeeded(reporter, command, message)
    values["report"][:0] = problem_lines({**review, "unchecked": []})[1:]
    plan = describe_plan(pipeline.run, result, recorder, command.images(), review, diffs=is_review)
    # The action plugin saves the plan of a review, and shortens it then.
    return {**values, "plan": plan if is_review else shortened(plan)}


def _carry_out(pipeline: Pipeline, reporter: Reporter, cluster: Cluster) -> dict[str, Any]:
    result, backend = pipeline.result, Backend(pipeline.run, cluster, pipeline.result.holder)
    try:
        try:
            if message := pipeline.carry_out(cluster, backend):
                return _succeeded(reporter, pipeline.command, message)
        except NeedsRendering as need:
            # A failure or a task file ends this call anyway, so the rendering can wait.
            if not (result.pending or result.failures()):
                need.pause = pause_to_render(pipeline, backend)
                raise
        return _conclude(pipeline, reporter, cluster, backend)
    finally:
        backend.close()


def _conclude(pipeline: Pipeline, reporter: Reporter, cluster: Cluster, backend: Backend) -> dict[str, Any]:
    """Note in the record how the run has ended, and fail, pause or succeed."""
    result, history = pipeline.result, pipeline.history
    lost = backend.lock.lost if backend.lock and not backend.is_deleted else None
    if result.failures() or lost:
        if history and not lost:
            history.end(index.FAILED)
        backend.save_failure()
        lines, more = after_failure(result, cluster, backend)
        report = reporter.closing_lines(pipeline.command.graph)
        if "rollback" in more:
            report += ["the rollback:", *more["rollback"].pop("report")]
        raise SlipwayError("\n".join([reporter.failure(str(lost)), *lines]), **reporter.values(), **more, report=report)
    if history:
        history.end(index.RUNNING if result.pending else index.SUCCEEDED)
    if result.pending:
        return {**reporter.values(), **pause(result, backend)}
    if not backend.is_deleted:
        backend.save("succeeded")
    return _succeeded(reporter, pipeline.command, "")


def _succeeded(reporter: Reporter, command: Command, message: str) -> dict[str, Any]:
    """With a `message` there was nothing to do."""
    values = reporter.values()
    if message:
        reporter.result.notes.append(message)
        return {**values, "msg": message, "report": [message]}
    headline = reporter.headline()
    return {**values, "msg": headline, "report": [*reporter.closing_lines(command.graph), headline]}


def _command(invocation: Invocation, run: Run, result: Result, wanted: DesiredState | None) -> Command:
    prepared = invocation.prepared
    if failed_task := (invocation.options["resume"] or {}).get("failed"):
        return FailedTasks(str(failed_task))
    if run.action == "rollback":
        return Rollback(run, index.parse_target(invocation.options["rollback_to"]))
    if wanted and prepared.get("is_refused"):
        return RefusedInstall(wanted.platform)
    if wanted and run.action == "install":
        render = prepared.get("render") or replaying(prepared.get("rendered", []))
        templates = Templates(render, prepared.get("drawn", {}), are_final=not invocation.check_mode)
        return Install(run, result, wanted, templates)
    return Teardown(run, result, wanted)


def _circumstances(invocation: Invocation, wanted: DesiredState | None) -> Circumstances:
    options = invocation.options
    home = parse_label(options["record_namespace"], "record_namespace") or (wanted and wanted.platform.record_namespace)
    return Circumstances(
        home=home or None,
        approved_plan=invocation.prepared.get("approved_plan"),
        is_resumed=bool((options["resume"] or {}).get("token")),
        is_in_role=options["resume"] is not None,
    )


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
    # The account that plans need not be the one that will write, so in check mode a missing right is no failure.
    reader = ClusterReader(cluster.connection, sharing=cluster, previews=invocation.check_mode)
    return Run(
        name=name,
        action=action,
        options=options,
        cluster=reader,
        dry_runs=DryRuns(reader, previews=invocation.check_mode),
        judge=Judge(ClusterReader(cluster.connection, sharing=cluster)),
        redactor=invocation.redactor,
        progress=invocation.progress,
        warn=invocation.warn,
        run_program=invocation.run_program,
        stop=invocation.stop,
        patience=patience,
        lacks_right=invocation.warn if invocation.check_mode else _refuse,
        shows_objects=invocation.check_mode or invocation.diff_mode,
    )


def _refuse(message: str) -> None:
    raise SlipwayError(message)
