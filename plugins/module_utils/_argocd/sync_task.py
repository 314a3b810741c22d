# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The module application_sync."""

from __future__ import annotations

import uuid
from typing import Any

from .._client.objects import Object, key_of
from .._errors import InputError, SlipwayError
from .._invocation import Invocation
from .._values import counted, parse_duration, parse_names, shorten
from .._waiting.target import Expectation
from .operations import Operation, Refresh, Sync, Terminate
from .rules.agent import trimmed
from .rules.application import resource_name
from .runner import Job, Runner
from .selection import SELECTOR_OPTIONS, Selectors, parse_selectors, select, spellings
from .summary import learn_credentials, presentable, summarise
from .waiting import await_ready
from .waits.windows import SyncWindows
from .writing import LEAST_SECONDS, Editor, refresh_stamp, timestamp

_RESOURCE: dict[str, dict[str, Any]] = {
    **{name: {"type": "str", "required": True} for name in ("kind", "name")},
    **{name: {"type": "str"} for name in ("group", "namespace")},
}
OPTIONS: dict[str, dict[str, Any]] = {
    **SELECTOR_OPTIONS,
    "operation": {"type": "str", "default": "sync", "choices": ["sync", "refresh", "hard_refresh", "terminate"]},
    "revision": {"type": "str"},
    **{name: {"type": "list", "elements": "str"} for name in ("revisions", "sync_options")},
    "resources": {"type": "list", "elements": "dict", "options": _RESOURCE},
    **{name: {"type": "bool", "default": False} for name in ("prune", "dry_run", "force", "wait_ready", "children")},
    "confirm_deletion": {"type": "bool", "default": False},
    "strategy": {"type": "str", "default": "patch", "choices": ["patch", "update"]},
    "wait": {"type": "bool", "default": True},
    "timeout": {"type": "raw", "default": "5m"},
}
_FOR_SYNC_ONLY = ("revision", "revisions", "sync_options", "resources", "prune", "dry_run", "force")


def run(invocation: Invocation) -> dict[str, Any]:
    options = invocation.options
    operation = _operation(options, SyncWindows(invocation.cluster, invocation.stop))
    seconds = parse_duration(options["timeout"], "timeout")
    deadline, patience = invocation.deadline(seconds), invocation.deadline(max(seconds, LEAST_SECONDS))
    writer = Editor(invocation.cluster, patience, options["strategy"], invocation.check_mode)
    runner = Runner(writer, operation, _chosen(invocation, writer), invocation.progress)
    waits = options["wait"] and not invocation.check_mode
    if waits:
        runner.complete(deadline)
    else:
        runner.request()
    jobs = list(runner.jobs.values())
    failure = _failure(jobs, options["operation"])
    approved = False
    if waits and options["wait_ready"] and not failure:
        expect = Expectation(children=options["children"])
        seen, failure, approved = await_ready(invocation, writer, [job.latest for job in jobs], expect, deadline)
        for key, job in runner.jobs.items():
            job.latest = seen.get(key, job.latest)
    changed = approved or any(job.changed for job in jobs)
    result = {"changed": changed, "applications": [_entry(invocation, job) for job in jobs]}
    if invocation.diff_mode and result["changed"]:
        lines = [f"{options['operation']} {key_of(job.latest)}" for job in jobs if job.changed]
        result["diff"] = {"prepared": "\n".join(lines)}
    if failure:
        raise SlipwayError(failure, **result)
    return result


def _operation(options: dict[str, Any], windows: SyncWindows) -> Operation:
    if options["wait_ready"] and not options["wait"]:
        raise InputError("`wait_ready` needs wait: true")
    if options["children"] and not options["wait_ready"]:
        raise InputError("`children` needs wait_ready: true")
    if options["resources"] == []:
        raise InputError("`resources` is empty; to sync the whole Application, leave it out")
    name = options["operation"]
    if name != "sync":
        if extra := [option for option in _FOR_SYNC_ONLY if options[option]]:
            raise InputError(f"`{extra[0]}` is for operation: sync, not {name}")
        if name == "terminate":
            return Terminate(windows, timestamp())
        return Refresh(refresh_stamp(), hard=name == "hard_refresh")
    return Sync(
        request_id=uuid.uuid4().hex,
        windows=windows,
        now=timestamp(),
        confirm_deletion=options["confirm_deletion"],
        revisions=tuple(options["revisions"] or filter(None, [options["revision"]])),
        prune=options["prune"],
        dry_run=options["dry_run"],
        force=options["force"],
        sync_options=tuple(options["sync_options"] or ()),
        resources=tuple({key: text for key, text in entry.items() if text} for entry in options["resources"] or ()),
    )


def _chosen(invocation: Invocation, writer: Editor) -> list[Object]:
    options = invocation.options
    # A list that came out empty must not turn into "every Application".
    given = [option for option in SELECTOR_OPTIONS if options[option] is not None]
    if empty := [option for option in given if not parse_names(options[option], option)]:
        invocation.warn(f"`{empty[0]}` is empty, so no Application is selected")
        return []
    selectors = parse_selectors(options)
    found = select(invocation.cluster, selectors, writer.deadline, trimmed)
    for obj in found:
        learn_credentials(obj, invocation.redactor)
    _check_names(selectors, found)
    if not found:
        invocation.warn("no Application matches the selectors")
    return found


def _check_names(selectors: Selectors, found: list[Object]) -> None:
    places: dict[str, list[str]] = {name: [] for name in sorted(selectors.names)}
    for key in map(key_of, found):
        for name in selectors.names.intersection(spellings(key)):
            places[name].append(key.namespace)
    filtered = selectors.labels or selectors.projects or selectors.health or selectors.sync
    if (missing := [name for name, namespaces in places.items() if not namespaces]) and not filtered:
        where = shorten(sorted(selectors.namespaces)) or "any namespace"
        raise SlipwayError(f"there is no Application {shorten(missing)} in {where}")
    for name, namespaces in places.items():
        if len(namespaces) > 1 and not selectors.namespaces:
            raise InputError(f"there is an Application {name} in each of {shorten(namespaces)}; set `namespace`")


def _failure(jobs: list[Job], operation: str) -> str:
    lines = [
        f"{key_of(job.latest)}: {job.outcome.message}" for job in jobs if job.outcome and not job.outcome.succeeded
    ]
    if not lines or len(jobs) == 1:
        return "".join(lines)
    return f"{operation} failed for {len(lines)} of {counted(len(jobs), 'Application')}:\n" + shorten(lines, 10, "\n")


def _entry(invocation: Invocation, job: Job) -> Object:
    entry = {**summarise(presentable(job.latest, invocation.redactor)), "changed": job.changed}
    if job.outcome:
        entry["operation"] = {
            "succeeded": job.outcome.succeeded,
            "message": job.outcome.message,
            "phase": None,
            "failed_resources": [],
            "needs_pruning": [],
            **job.outcome.details,
        }
        if left := job.outcome.details.get("needs_pruning"):
            names = shorten(map(resource_name, left), 5)
            invocation.warn(f"{key_of(job.latest)} stays OutOfSync until it is synced with prune: true, for {names}")
    return entry
