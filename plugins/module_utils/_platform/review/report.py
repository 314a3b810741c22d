# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What the module returns: the components, the changes with their diffs, the closing lines and the summary."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from typing import Any

from ..._values import counted, shorten
from ..model.graph import Graph
from ..plan.change import Change
from ..plan.result import COUNTS, FAILED, NOT_STARTED, SKIPPED, Report, Result
from ..run import Run
from . import outline
from .diffs import diff_of
from .saved_plan import share_of_room
from .timeline import timeline

_MOST_FAILURES = 10
_MOST_KEPT_LINES = 30
# AWX empties a result of over 700,000 characters.
_MOST_KEPT = 200
_ROOM_FOR_DIFFS = 110_000


@dataclass(frozen=True)
class Reporter:
    """Puts a run's result into words and return values."""

    run: Run
    result: Result
    #: Whether the result has `diff`.
    has_diffs: bool
    #: The changes are only planned, as in check mode.
    is_plan: bool = False

    def values(self) -> dict[str, Any]:
        result = self.result
        values = {
            "changed": result.changed,
            "components": [self._described(report) for report in self._merged()],
            "outputs": result.outputs,
            "kept": list(result.kept.values())[:_MOST_KEPT],
            "kept_count": len(result.kept),
            "changes": result.lines(self._share),
            "notes": result.notes[:_MOST_KEPT],
            "elapsed": result.now(),
        }
        if self.has_diffs and (diffs := self._diffs()):
            values["diff"] = diffs
        return values

    def summary(self, failed: bool) -> dict[str, Any]:
        """Small enough for set_stats, whatever the size of the platform."""
        success = "planned" if self.is_plan else "succeeded"
        return {
            "platform": self.run.name,
            "action": self.run.action,
            "result": "failed" if failed else success,
            "changed": self.result.changed,
            "counts": self.result.total().counts,
            "components": {report.name: report.verdict for report in self._merged()},
            "kept": len(self.result.kept),
            "outputs": self.result.outputs,
        }

    def headline(self) -> str:
        run = self.run
        total = self.result.total()
        kept = counted(len(self.result.kept), "object")
        if not self.is_plan:
            ending = f"; {kept} kept" if self.result.kept else ""
            return f"{run.action} of platform {run.name}: {total.tally()}{ending}"
        counts = {action: total.counts[count] for action, count in COUNTS.items()}
        words = f"{outline.tally(counts)}, {counts['']} unchanged" + (f"; {kept} to keep" if self.result.kept else "")
        return f"the plan to {outline.VERBS[run.action]} platform {run.name}: {words}"

    def failure(self, otherwise: str) -> str:
        """Each cause, and then where the components stand."""
        causes = [f"component {report.name}: {report.message}" for report in self.result.failures()] or [otherwise]
        names = defaultdict(list)
        for report in self.result.all_reports():
            if report.verdict != SKIPPED:
                names[report.verdict.replace("_", " ")].append(report.name)
        states = "; ".join(f"{verdict}: {shorten(listed, 20)}" for verdict, listed in names.items())
        return "\n".join([shorten(causes, _MOST_FAILURES, "\n"), states])

    def closing_lines(self, needs: Graph) -> list[str]:
        result = self.result
        if self.is_plan:
            lines = result.lines_with_adoptions_folded(self._share)
        elif self.run.action == "teardown":
            lines = timeline(result.removals.values(), needs)
        else:
            lines = timeline((report for report in result.reports.values() if report.verdict != SKIPPED), needs)
            for removal in result.removals.values():
                if removal.changed or removal.verdict in (FAILED, NOT_STARTED):
                    verdict = removal.verdict.replace("_", " ")
                    lines.append(f"objects pruned from {removal.name}: {verdict}, {removal.tally()}")
        verb = "will keep" if self.is_plan else "kept"
        kept = [f"{verb} {entry['object']}: {entry['reason']}" for entry in result.kept.values()]
        if self.run.action == "rollback":
            lines += shorten(result.notes, _MOST_KEPT_LINES, "\n").splitlines()
        if kept:
            lines += shorten(kept, _MOST_KEPT_LINES, "\n").split("\n")
        return lines

    @property
    def _share(self) -> float:
        return share_of_room(len(self.result.changes)) if self.is_plan else 1

    def _diffs(self) -> list[dict[str, str]]:
        """The diffs are made at the end, because only then does the run know all the secrets to mask."""
        changes = [change for change in self.result.changes if change.key]
        diffs = self._fitting_diffs(changes, brief=False)
        if len(diffs) < len(changes):
            diffs = self._fitting_diffs(changes, brief=True)
        if omitted := len(changes) - len(diffs):
            diffs.append({"prepared": f"and {omitted} more diffs, which the playbook slipway.k8s.plan shows and saves"})
        return diffs

    def _fitting_diffs(self, changes: list[Change], brief: bool) -> list[dict[str, str]]:
        room = _ROOM_FOR_DIFFS * self._share
        diffs = []
        size = 0
        for change in changes:
            diffs.append(diff_of(str(change), change.before, change.after, self.run.redactor, brief))
            size += len(json.dumps(diffs[-1]))
            if size >= room:
                break
        return diffs

    def _merged(self) -> list[Report]:
        """One report for each component, also for one that was both installed and pruned."""
        merged = dict(self.result.reports)
        for name, removal in self.result.removals.items():
            if report := merged.get(name):
                outcome = removal if removal.verdict == FAILED else report
                counts = {**report.counts, "deleted": report.counts["deleted"] + removal.counts["deleted"]}
                removal = replace(report, verdict=outcome.verdict, message=outcome.message, counts=counts)
            merged[name] = removal
        return list(merged.values())

    def _described(self, report: Report) -> dict[str, Any]:
        spent = (
            None if report.started is None or report.finished is None else round(report.finished - report.started, 3)
        )
        message = self.run.redactor.text(report.message)[:1000]  # the task's own message has the whole of it
        shown = {name: value for name, value in asdict(report).items() if name != "ran_hooks"}
        return {**shown, "message": message, "elapsed": spent, "changed": report.changed}
