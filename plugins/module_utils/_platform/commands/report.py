# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The end of a run: its result, its closing report, and on failure the message that says where things stand."""

from __future__ import annotations

from typing import Any

from ..._errors import SlipwayError
from ..._values import counted, shorten
from ..execute import task_files as steps
from ..execute.result import FAILED, NOT_STARTED, SKIPPED, Account, Report
from ..model.graph import Graph
from ..record.backend import Session
from .timeline import timeline

_MOST_FAILURES = 10
_MOST_KEPT_LINES = 30


def conclude(session: Session, graph: Graph, recorded: bool = True) -> dict[str, Any]:
    """`recorded` is false once the record itself has gone."""
    account = session.account
    account.redactor = session.invocation.redactor
    reports = [*account.reports.values(), *account.removals.values()]
    failed = [report for report in reports if report.verdict == FAILED]
    lost = session.lock.lost if session.lock and recorded else None
    if failed or lost:
        session.save_failure()
        causes = [f"component {report.name}: {report.message}" for report in failed] or [str(lost)]
        message = "\n".join([shorten(causes, _MOST_FAILURES, "\n"), _standings(reports)])
        raise SlipwayError(message, **account.result(), report=_report(session, graph))
    if account.pending:
        return steps.pause(session)
    if recorded:
        session.save("succeeded")
    summary = _summary(session, account)
    return {**account.result(), "msg": summary, "report": [*_report(session, graph), summary]}


def give_up(session: Session, task: str) -> dict[str, Any]:
    """The tasks between two steps have failed."""
    account = session.account
    session.open(lambda: None, create=False)
    for step in steps.resume(session):
        report = (account.reports if step["hook"] == "after_ready" else account.removals)[step["component"]]
        report.verdict, report.finished = FAILED, account.now()
        report.message = f"its {step['hook']} tasks did not finish, because the task '{task}' failed"
    return conclude(session, {})


def summary_of(session: Session, failed: bool) -> dict[str, Any]:
    """Small enough for set_stats, whatever the size of the platform."""
    session.account.redactor = session.invocation.redactor
    result = session.account.result()
    return {
        "platform": session.name,
        "action": session.action,
        "result": "failed" if failed else "planned" if session.dry_run else "succeeded",
        "changed": result["changed"],
        "counts": _total(session.account).counts,
        "components": {component["name"]: component["verdict"] for component in result["components"]},
        "kept": result["kept_count"],
        "outputs": result["outputs"],
    }


def _total(account: Account) -> Report:
    total = Report("total")
    for report in [*account.reports.values(), *account.removals.values()]:
        for count, number in report.counts.items():
            total.counts[count] += number
    return total


def _standings(reports: list[Report]) -> str:
    names: dict[str, list[str]] = {}
    for report in (report for report in reports if report.verdict != SKIPPED):
        names.setdefault(report.verdict.replace("_", " "), []).append(report.name)
    return "; ".join(f"{verdict}: {shorten(listed, 20)}" for verdict, listed in names.items())


def _report(session: Session, graph: Graph) -> list[str]:
    account = session.account
    if session.dry_run:
        lines = list(account.result()["changes"])
    elif session.action == "teardown":
        lines = timeline(account.removals.values(), graph)
    else:
        lines = timeline((report for report in account.reports.values() if report.verdict != SKIPPED), graph)
        pruned = [it for it in account.removals.values() if it.changed or it.verdict in (FAILED, NOT_STARTED)]
        lines += [f"pruning {report.name}: {report.verdict.replace('_', ' ')}, {report.tally()}" for report in pruned]
    kept = [f"kept {it['object']}: {it['reason']}" for it in account.kept.values()]
    return lines + (shorten(kept, _MOST_KEPT_LINES, "\n").split("\n") if kept else [])


def _summary(session: Session, account: Account) -> str:
    total = _total(account)
    kept = f"; {counted(len(account.kept), 'object')} kept" if account.kept else ""
    deed = (
        f"the plan to {'install' if session.action == 'install' else 'tear down'}"
        if session.dry_run
        else session.action + " of"
    )
    return f"{deed} platform {session.name}: {total.tally()}{kept}"
