# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The result of a run so far: how each component fared, what changed and what was kept. It outlasts pauses."""

from __future__ import annotations

import base64
import copy
import json
import threading
import time
import zlib
from dataclasses import asdict, dataclass, field
from itertools import accumulate
from typing import Any

from ..._client.objects import Key
from ..._errors import InputError
from ..._redaction import Redactor
from ..._values import counted
from . import risks
from .change import Action, Change
from .unknowns import Unknowns

READY, APPLIED, PLANNED, GONE, KEPT = "ready", "applied", "planned", "gone", "kept"
FAILED, NOT_STARTED, SKIPPED, PAUSED = "failed", "not_started", "skipped", "paused"
COUNTS = {"create": "created", "update": "updated", "replace": "replaced", "delete": "deleted", "": "unchanged"}
#: AWX empties a result of over 700,000 characters, so the list of changes is cut at this many.
ROOM_FOR_CHANGES = 50_000


@dataclass
class Report:
    """How one component fared."""

    name: str
    verdict: str = NOT_STARTED
    message: str = ""
    started: float | None = None
    finished: float | None = None
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(COUNTS.values(), 0))
    ran_hooks: bool = False

    @property
    def changed(self) -> bool:
        return self.ran_hooks or any(number for count, number in self.counts.items() if count != "unchanged")

    def tally(self) -> str:
        return ", ".join(f"{number} {count}" for count, number in self.counts.items() if number) or "nothing changed"


@dataclass
class Result:
    """All that a run has to tell. Its fields travel in the token of a pause."""

    #: The name under which the run holds the lock.
    holder: str
    reports: dict[str, Report] = field(default_factory=dict)
    #: The reports of a prune or a teardown, kept apart because one component may be both installed and pruned.
    removals: dict[str, Report] = field(default_factory=dict)
    outputs: dict[str, Any] = field(default_factory=dict)
    kept: dict[str, dict[str, str]] = field(default_factory=dict)
    #: The lines for the changes before the last pause, and how many more there were.
    earlier: list[str] = field(default_factory=list)
    unlisted: int = 0
    #: What a reviewer should know besides the changes.
    notes: list[str] = field(default_factory=list)
    changed: bool = False
    #: The task files that are due, and as "hook component" those that have run.
    pending: list[dict[str, Any]] = field(default_factory=list)
    tasks_run: list[str] = field(default_factory=list)
    #: What was fetched before a pause, so that the run goes on with the same.
    pinned: dict[str, str] = field(default_factory=dict)
    #: The components outside `only` that could not be rendered at the start. They hold up the prune after a pause too.
    unsettled: list[str] = field(default_factory=list)
    record_namespace: str | None = None
    #: The number of the run's revision once it has one, and whether storing that has failed.
    revision: int = 0
    lacks_history: bool = False
    #: The user has been told that this account may not store Helm releases.
    lacks_release: bool = False
    #: For `on_failure: rollback`: whether it is set, and the components that the run has begun to change.
    rolls_back: bool = False
    touched: dict[str, None] = field(default_factory=dict)
    began: float = field(default_factory=time.time)

    def __post_init__(self) -> None:
        #: Whether the changes keep their objects, which a diff needs and which take much memory.
        self.keeps_objects = False
        #: What a forecast cannot tell, and so an approval cannot bind.
        self.unknowns = Unknowns()
        #: The objects that a forecast takes for deleted, although the cluster still has them.
        self.assumed_gone: set[Key] = set()
        #: By UID, the objects that the steps so far delete.
        self.deleted: dict[str, Key] = {}
        #: The UIDs of the objects that a guard has let go, with all that goes along.
        self.cleared: set[str] = set()
        self._changes: list[Change] = []
        self._lock = threading.Lock()

    @property
    def changes(self) -> list[Change]:
        """The changes since the last pause."""
        return list(self._changes)

    def scratch(self) -> Result:
        """A result for a forecast of this run, which starts where this one stands and leaves it as it is."""
        return Result(self.holder, reports=copy.deepcopy(self.reports), pinned=self.pinned, unsettled=self.unsettled)

    def now(self) -> float:
        return round(time.time() - self.began, 3)

    def add(self, change: Change, report: Report | None = None) -> None:
        """With `report`, the change also counts as one of that component's objects."""
        with self._lock:
            self.changed |= change.action is not Action.NONE
            if report:
                report.counts[COUNTS[change.action.value]] += 1
            if change.action is not Action.NONE or change.words:
                self._changes += [self._shown(listed) for listed in (change, *change.along)]

    def _shown(self, change: Change) -> Change:
        before, after = (change.before, change.after) if self.keeps_objects else (None, None)
        return Change(
            component=change.component,
            action=change.action,
            key=change.key,
            before=before,
            after=after,
            note=change.note,
            operation=change.operation,
            irreversible=risks.irreversible(change),
            cause=change.cause,
            changed_by=change.changed_by,
            restarts=risks.restarts(change),
            only_adopts=risks.only_adopts(change),
        )

    def note_unrendered(self, component: str, when: str) -> None:
        """A forecast cannot tell this component's objects, so an approved run must stop at it."""
        self.notes.append(f"component {component}: its objects are {when}")
        self.changed = True
        self.unknowns.note_open("an approved run stops here, and a new plan covers the rest", component)

    def resume(self) -> list[dict[str, Any]]:
        """Note that the role has run the task files that were due, and return them."""
        ran, self.pending = self.pending, []
        self.tasks_run += [f"{step['hook']} {step['component']}" for step in ran]
        return ran

    def all_reports(self) -> list[Report]:
        return [*self.reports.values(), *self.removals.values()]

    def total(self) -> Report:
        reports = self.all_reports()
        return Report(
            "total", counts={name: sum(report.counts[name] for report in reports) for name in COUNTS.values()}
        )

    def failures(self) -> list[Report]:
        return [report for report in self.all_reports() if report.verdict == FAILED]

    def keep(self, component: str, key: Key, reason: str) -> None:
        names = {"kind": key.kind, "namespace": key.namespace, "name": key.name}
        self.kept[f"{key.group}/{key}"] = {"component": component, "object": str(key), **names, "reason": reason}

    def unkeep(self, key: Key) -> None:
        self.kept.pop(f"{key.group}/{key}", None)

    def kept_objects(self) -> dict[Key, str]:
        """The reason for each object that the run has kept."""
        return {
            Key(label.partition("/")[0], kept["kind"], kept["namespace"], kept["name"]): kept["reason"]
            for label, kept in list(self.kept.items())
        }

    def lines(self, share: float = 1) -> list[str]:
        """A line for each change, as far as they fit in this share of their room."""
        lines, rest = self._fitting_lines(share)
        if rest:
            lines.append(f"and {rest} more changes")
        return lines

    def lines_with_adoptions_folded(self, share: float = 1) -> list[str]:
        """As `lines`, but the objects that are adopted as they are share the first line."""
        adopted = sum(change.only_adopts for change in self._changes)
        if not adopted:
            return self.lines(share)
        rest = copy.copy(self)
        rest._changes = [change for change in self._changes if not change.only_adopts]
        return [f"adopt {counted(adopted, 'object')} without a change", *rest.lines(share)]

    def _fitting_lines(self, share: float = 1) -> tuple[list[str], int]:
        """The lines that fit, and the number of those that do not."""
        lines = [*self.earlier, *map(str, self._changes)]
        sizes = accumulate(map(len, lines))
        fitting = len(self.earlier) if self.unlisted else sum(size < ROOM_FOR_CHANGES * share for size in sizes)
        return lines[:fitting], self.unlisted + len(lines) - fitting

    def token(self, redactor: Redactor) -> str:
        """Anyone can decode it, so it holds no more than the result beside it shows."""
        lines, rest = self._fitting_lines()
        state: dict[str, Any] = asdict(self) | {"earlier": redactor.everywhere(lines), "unlisted": rest}
        state["notes"] = redactor.everywhere(self.notes)
        for report in [*state["reports"].values(), *state["removals"].values()]:
            report["message"] = redactor.text(report["message"])
        for entry in state["kept"].values():
            entry["reason"] = redactor.text(entry["reason"])
        return base64.b64encode(zlib.compress(json.dumps(state).encode())).decode()

    @classmethod
    def resumed(cls, token: str) -> Result:
        try:
            state = json.loads(zlib.decompress(base64.b64decode(token)))
            for group in ("reports", "removals"):
                state[group] = {name: Report(**report) for name, report in state[group].items()}
            return cls(**state)
        except (ValueError, TypeError, KeyError, zlib.error):
            raise InputError("`resume` does not hold the token of a paused run") from None
