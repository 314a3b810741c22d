# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The account of a run: how each component fared, what changed and what was kept. It outlasts pauses for tasks."""

from __future__ import annotations

import base64
import json
import threading
import time
import zlib
from collections import Counter, deque
from dataclasses import asdict, dataclass, field
from typing import Any

from ..._client.objects import Key, Object
from ..._errors import InputError
from ..._redaction import Redactor
from ..plan.diffs import diff_of

READY, APPLIED, PLANNED, GONE, KEPT = "ready", "applied", "planned", "gone", "kept"
FAILED, NOT_STARTED, SKIPPED, PAUSED = "failed", "not_started", "skipped", "paused"
COUNTS = {"create": "created", "update": "updated", "replace": "replaced", "delete": "deleted", "": "unchanged"}

# AWX empties a result of over 700,000 characters.
_MOST_KEPT = 200
_ROOM_FOR_CHANGES = 50_000
_ROOM_FOR_DIFFS = 180_000
_MOST_DIFFS = _ROOM_FOR_DIFFS // 100  # no diff is shorter


@dataclass
class Report:
    name: str
    verdict: str = NOT_STARTED
    message: str = ""
    started: float | None = None
    finished: float | None = None
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(COUNTS.values(), 0))

    @property
    def changed(self) -> bool:
        return any(number for count, number in self.counts.items() if count != "unchanged")

    def tally(self) -> str:
        return ", ".join(f"{number} {count}" for count, number in self.counts.items() if number) or "no objects"


@dataclass
class Account:
    holder: str
    reports: dict[str, Report] = field(default_factory=dict)
    #: The reports of a prune or a teardown, kept apart because one component may be both installed and pruned.
    removals: dict[str, Report] = field(default_factory=dict)
    outputs: dict[str, Any] = field(default_factory=dict)
    kept: dict[str, dict[str, str]] = field(default_factory=dict)
    changes: list[str] = field(default_factory=list)
    changed: bool = False
    #: The task files that are due, and as "hook component" those that have run.
    pending: list[dict[str, Any]] = field(default_factory=list)
    hooks_run: list[str] = field(default_factory=list)
    record_namespace: str | None = None
    began: float = field(default_factory=time.time)

    def __post_init__(self) -> None:
        self.diffs: list[dict[str, str]] | None = None
        self.redactor = Redactor()
        # Diffs are written at the end, when the run knows all the secrets that it will.
        self._compared: deque[tuple[str, Object | None, Object | None]] = deque()
        self._left_out: Counter[str] = Counter()
        self._diff_size, self._changes_size = 0, sum(map(len, self.changes))
        self._lock = threading.Lock()

    def now(self) -> float:
        return round(time.time() - self.began, 3)

    def count(self, report: Report, action: str) -> None:
        """As soon as it has happened, so that a failure beside it cannot hide it."""
        with self._lock:
            report.counts[COUNTS[action]] += 1
            self.changed = self.changed or bool(action)

    def list_change(
        self, component: str, action: str, key: Key, before: Object | None, after: Object | None, note: str = ""
    ) -> None:
        title = f"{component}: {action} {key}" + (f" ({note})" if note else "")
        with self._lock:
            if self._changes_size < _ROOM_FOR_CHANGES:
                self.changes.append(title)
                self._changes_size += len(title)
            else:
                self._left_out["changes"] += 1
            if self.diffs is not None and len(self._compared) < _MOST_DIFFS:
                self._compared.append((title, before, after))
            elif self.diffs is not None:
                self._left_out["diffs"] += 1

    def keep(self, component: str, key: Key, reason: str) -> None:
        names = {"kind": key.kind, "namespace": key.namespace, "name": key.name}
        with self._lock:
            self.kept[f"{key.group}/{key}"] = {"component": component, "object": str(key), **names, "reason": reason}

    def kept_objects(self) -> dict[Key, str]:
        """Each with its reason."""
        return {
            Key(label.partition("/")[0], it["kind"], it["namespace"], it["name"]): it["reason"]
            for label, it in self.kept.items()
        }

    def result(self) -> dict[str, Any]:
        self._write_diffs()
        more = {what: [f"and {number} more {what}"] for what, number in self._left_out.items()}
        result = {
            "changed": self.changed,
            "components": [_described(report, self.redactor) for report in self._merged()],
            "outputs": self.outputs,
            "kept": list(self.kept.values())[:_MOST_KEPT],
            "kept_count": len(self.kept),
            "changes": self.changes + more.get("changes", []),
            "elapsed": self.now(),
        }
        if self.diffs:
            result["diff"] = self.diffs + [{"prepared": line} for line in more.get("diffs", [])]
        return result

    def token(self) -> str:
        """Anyone can decode it, so it holds no more than the result beside it shows."""
        state = asdict(self)
        state["changes"] = self.redactor.everywhere(state["changes"])
        for report in [*state["reports"].values(), *state["removals"].values()]:
            report["message"] = self.redactor.text(report["message"])
        for entry in state["kept"].values():
            entry["reason"] = self.redactor.text(entry["reason"])
        return base64.b64encode(zlib.compress(json.dumps(state).encode())).decode()

    @classmethod
    def resumed(cls, token: str) -> Account:
        try:
            state = json.loads(zlib.decompress(base64.b64decode(token)))
            for group in ("reports", "removals"):
                state[group] = {name: Report(**report) for name, report in state[group].items()}
            return cls(**state)
        except (ValueError, TypeError, KeyError, zlib.error):
            raise InputError("`resume` does not hold the token of a paused run") from None

    def _write_diffs(self) -> None:
        with self._lock:
            while self._compared and self.diffs is not None and self._diff_size < _ROOM_FOR_DIFFS:
                self.diffs.append(diff_of(*self._compared.popleft(), self.redactor))
                self._diff_size += len(json.dumps(self.diffs[-1]))
            self._left_out += Counter(diffs=len(self._compared))
            self._compared.clear()

    def _merged(self) -> list[Report]:
        merged = {name: Report(**asdict(report)) for name, report in self.reports.items()}
        for name, removal in self.removals.items():
            if name not in merged:
                merged[name] = removal
                continue
            merged[name].counts["deleted"] += removal.counts["deleted"]
            if removal.verdict == FAILED:
                merged[name].verdict, merged[name].message = FAILED, removal.message
        return list(merged.values())


def _described(report: Report, redactor: Redactor) -> dict[str, Any]:
    spent = None if report.started is None or report.finished is None else round(report.finished - report.started, 3)
    # The task's own message has the whole of it.
    message = redactor.text(report.message)[:1000]
    return {**asdict(report), "message": message, "elapsed": spent, "changed": report.changed}
