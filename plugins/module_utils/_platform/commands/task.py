# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The module `platform`: from its options to an install or a teardown."""

from __future__ import annotations

from typing import Any

from ..._client.deadline import Deadline
from ..._client.objects import Object
from ..._errors import InputError, SlipwayError
from ..._invocation import Invocation
from ..._waiting.judge import Judge
from ..desired.sources import ComponentSources
from ..desired.state import DesiredState
from ..execute.executor import Executor
from ..execute.extension import Extension
from ..execute.result import Result
from ..extensions.argocd.extension import ArgoCD
from ..extensions.helm.extension import Charts
from ..extensions.webhooks.extension import Webhooks
from ..model.component import parse_label
from ..model.definition import DEFAULT_TIMEOUT, Platform, parse_platform
from ..model.graph import Graph
from ..plan.removal.search import Search
from ..record.lock import new_holder
from ..run import Run, parse_options
from .install import Install
from .mode import choose_mode
from .pauses import fail_tasks, hold_lock, pause
from .report import Reporter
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
    "resume": {"type": "dict"},
}


#: To add an integration, write an Extension and list it here. The later ones wrap the earlier.
EXTENSIONS: tuple[type[Extension], ...] = (Charts, ArgoCD, Webhooks)
_LONGEST_PATIENCE = 60.0


def run_platform(invocation: Invocation) -> dict[str, Any]:
    options, resume = invocation.options, invocation.options["resume"] or {}
    wanted = _definition(invocation.prepared)
    run = _new_run(invocation, wanted.platform if wanted else None)
    result = Result.resumed(resume["token"]) if resume.get("token") else Result(new_holder(run.action))
    result.keeps_objects = invocation.diff_mode
    result.pinned.update(invocation.prepared.get("pinned", {}))
    home = parse_label(options["record_namespace"], "record_namespace") or (wanted and wanted.platform.record_namespace)
    if resume.get("hold"):
        return hold_lock(run, result)

    mode, extensions = choose_mode(run.cluster, invocation.check_mode), [it(run, result) for it in EXTENSIONS]

    def cascade(obj: Object, search: Search, deadline: Deadline) -> list[Object]:
        return [it for extension in extensions for it in extension.cascade(obj, search, deadline)]

    backend = mode.backend(run, result.record_namespace or home or None, result.holder, bool(resume.get("token")))
    executor = mode.executor(run, backend, result, cascade, in_role=options["resume"] is not None)
    reporter = Reporter(run, result, invocation.check_mode)
    try:
        if resume.get("failed"):
            fail_tasks(executor, str(resume["failed"]))
            values = _conclude(executor, reporter, {})
        elif wanted and run.action == "install":
            install = Install(executor, mode, extensions, wanted)
            install.run()
            values = _conclude(executor, reporter, install.graph)
        elif nothing := (teardown := Teardown(executor, extensions, wanted)).run():
            values = {**reporter.values(), "msg": nothing, "report": [nothing]}
        else:
            values = _conclude(executor, reporter, teardown.graph)
        return {"name": run.name, **values, "summary": reporter.summary(failed=False)}
    except SlipwayError as error:
        error.result = {"name": run.name, "changed": result.changed, **error.result, "summary": reporter.summary(True)}
        raise
    finally:
        backend.close()


def _conclude(executor: Executor, reporter: Reporter, needs: Graph) -> dict[str, Any]:
    """Note in the record how the run has ended, and fail, pause or succeed."""
    backend, result = executor.backend, executor.result
    lost = backend.lock.lost if backend.lock and not backend.is_deleted else None
    if result.failures() or lost:
        backend.save_failure()
        raise SlipwayError(reporter.failure(str(lost)), **reporter.values(), report=reporter.closing_lines(needs))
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
    if name is None or (installing and not (platform or is_between_tasks)):
        wanted = "`platform_file`, or `install_platform`" if installing else "`platform_name` or `platform_file`"
        raise InputError(f"no platform was given: set {wanted} (for the module, `definition` or `name`)")
    if platform and platform.name != name:
        raise InputError(f"the name is {name}, but the definition is that of platform {platform.name}")
    options = parse_options(given)
    cluster.transport.limit(options.concurrency)
    timeouts = [it.timeout for it in platform.components.values()] if platform else [DEFAULT_TIMEOUT]
    patience = min(max(timeouts, default=0) if options.timeout is None else options.timeout, _LONGEST_PATIENCE)
    talk = (invocation.redactor, invocation.progress, invocation.warn, invocation.run_program)
    return Run(
        name,
        "install" if installing else "teardown",
        options,
        cluster,
        Judge(cluster),
        *talk,
        invocation.stop,
        patience,
    )
