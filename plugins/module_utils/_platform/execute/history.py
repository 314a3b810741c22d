# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Adds a revision for each run that changes something."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from ..._client.errors import ApiError
from ..._errors import SlipwayError
from ..plan.conflicts import is_short_of_secrets
from ..plan.rendered import RenderedPlatform
from ..plan.result import Result
from ..plan.steps.bookkeeping import BeginRevision
from ..store.backend import Backend
from ..store.format import Record
from ..store.history import index
from ..store.history.archive import Archive
from ..store.history.index import INTERRUPTED, RUNNING, SUCCEEDED, Revision
from ..store.history.migration import migrate_history
from .revision_contents import Recall, RevisionContents

_MOST_CHANGES, _MOST_COMPONENTS, _LONGEST_TEXT = 10, 50, 300
# Nothing tells when a quota's controller has counted a deletion.
_QUOTA_LAG_SECONDS = 15.0
_T = TypeVar("_T")


class History:
    """The revision of one run. It is listed before the first write, and filled when the run ends or pauses."""

    _archive: Archive

    def __init__(self, backend: Backend, result: Result, recall: Recall) -> None:
        self._backend, self._run, self._result, self._recall = backend, backend.run, result, recall
        self._lock = threading.RLock()
        self._rendered: RenderedPlatform | None = None
        self._before: Record | None = None
        self._facts: dict[str, Any] = {}
        self._is_watching = False
        self._gave_way_at = -math.inf

    def watch(self, step: BeginRevision) -> None:
        record = self._backend.record
        if index.is_from_newer_version(record.history):
            self._run.warn("the platform's history is from a newer version of slipway.k8s, so this run is not in it")
            return
        self._rendered, self._before = step.rendered, step.before
        self._facts = {"to": step.to} if step.to else {}
        self._archive, self._is_watching = Archive(self._backend, step.limit), True
        if self._archive.limit:
            migrate_history(self._backend, self._archive)
        # This saves a write where a change is sure. A run that finishes the work of a failed one is noted too.
        revisions = self._archive.revisions
        if record.added or self._result.changed or (revisions and revisions[-1]["result"] != SUCCEEDED):
            self._begin()

    def before_write(self) -> None:
        """List the run's revision in the stored record, so that a kill leaves a trace of it."""
        with self._lock:
            if self._is_watching and self._begin():
                self._backend.save()

    def with_room(self, write: Callable[[], _T], namespace: str) -> _T:
        """For a write that may create a Secret. If a quota refuses that, old revisions give way to it."""
        while True:
            try:
                return write()
            except ApiError as error:
                if namespace != self._backend.record.namespace or not is_short_of_secrets(error):
                    raise
                self._give_way()
                if time.monotonic() > self._gave_way_at + _QUOTA_LAG_SECONDS:
                    raise
            self._run.brief().pause(0.2)

    def _give_way(self) -> None:
        with self._lock:
            archive = self._archive if self._is_watching else Archive(self._backend)
            if index.can_give_way(archive.revisions):
                archive.give_way()
                self._gave_way_at = time.monotonic()

    def _snapshot(self, before: Record) -> None:
        revision: Revision = self._listed("snapshot", "the live objects, as they were found") | {"result": SUCCEEDED}
        stored = self._contents().write_snapshot(revision["number"], before)
        self._archive.revisions.append(revision | stored)

    def _contents(self) -> RevisionContents:
        return RevisionContents(self._backend, self._archive, self._result, self._recall)

    def end(self, outcome: str) -> None:
        """Store the objects, and trim the history. The caller saves the record. A pause has the outcome `running`."""
        if not self._is_watching:
            return
        archive, result = self._archive, self._result
        if result.changed:
            self._before = None  # it is too late for a snapshot
            self._begin()
        elif outcome == RUNNING and result.touched:
            # A component that only loses objects has not changed yet, and will not be rendered after the pause.
            self._begin()
        if result.revision and (result.changed or outcome == RUNNING or self._takes_over(outcome)):
            self._store(outcome)
        else:
            archive.revisions = [
                it for it in archive.revisions if it["by"] != result.holder or it["action"] == "snapshot"
            ]
            if outcome == index.FAILED and self._run.action == "install":
                archive.revisions = index.after_idle_failure(archive.revisions)
        if outcome != RUNNING:
            is_any_stored = any(revision.get("manifest") for revision in archive.revisions)
            archive.revisions = index.trimmed(archive.revisions, archive.limit if is_any_stored else 0)
        was_killed = any(revision["result"] == INTERRUPTED for revision in archive.revisions[-2:])
        archive.tidy(has_orphans=bool(result.revision) and was_killed)
        archive.enter()

    def delete(self) -> None:
        """The history goes with the platform."""
        record = self._backend.record
        archive = Archive(self._backend)
        archive.revisions, self._is_watching = [], False
        archive.tidy(has_orphans=True)
        for pack in archive.packs.known.values():
            self._run.warn(f"this account may not delete {pack['namespace']}/{pack['name']}, which holds revisions")
        record.set_platform(history={})

    def _begin(self) -> bool:
        """List this run's revision, unless it has one."""
        run, result, archive = self._run, self._result, self._archive
        if result.revision or not archive.limit:
            return False
        archive.revisions = [
            {**it, "result": INTERRUPTED} if it["result"] == RUNNING else it for it in archive.revisions
        ]
        latest, before = archive.revisions[-1] if archive.revisions else None, self._before
        lacks_a_base = latest is None or (latest["result"] == SUCCEEDED and not latest.get("manifest"))
        if lacks_a_base and before and before.installed and any(it.uid and not it.state for it in before.listed()):
            with self._tolerating():
                self._snapshot(before)
        components = self._rendered.state.platform.enabled if self._rendered else []
        facts = {"replace": [it.name for it in components if it.replace], "uses_vault": run.redactor.uses_vault}
        facts |= {"only": bool(run.options.only), **self._facts}
        description = run.options.description or (f"back to revision {facts['to']}" if "to" in facts else "")
        archive.revisions.append(self._listed(run.action, description) | facts)
        result.revision = archive.revisions[-1]["number"]
        archive.enter()
        return True

    def _listed(self, action: str, description: str) -> Revision:
        revisions = self._archive.revisions
        return {
            "number": revisions[-1]["number"] + 1 if revisions else 1,
            "at": self._run.timestamp(),
            "by": self._result.holder,
            "action": action,
            "result": RUNNING,
            "description": self._run.redactor.text(description)[:_LONGEST_TEXT],
            "previous": index.previous_for(action, revisions),
            "counts": {},
            "components": [],
            "changes": [],
            "charts": {},
        }

    def _takes_over(self, outcome: str) -> bool:
        """A run that changed nothing has no revision. If it finished a failed one, that is good from now on."""
        *earlier, own = self._archive.revisions
        is_same_work = earlier and own["action"] in ("install", earlier[-1]["action"]) and not own["only"]
        if not (outcome == SUCCEEDED and is_same_work and earlier[-1]["result"] != SUCCEEDED):
            return False
        stored: Revision = {key: own[key] for key in ("manifest", "packs") if key in own}
        if own["action"] != earlier[-1]["action"]:  # the work that was begun has been given up
            stored |= {"action": own["action"], "description": own["description"], "to": None}
        self._archive.revisions = [*earlier[:-1], {**earlier[-1], **stored}]
        return True

    def _store(self, outcome: str) -> None:
        revision, redactor = {**self._archive.revisions[-1], "result": outcome}, self._run.redactor
        if self._result.changed:
            reports = [it for it in self._result.all_reports() if it.changed]
            revision["counts"] = {name: count for name, count in self._result.total().counts.items() if count}
            revision["components"] = list(dict.fromkeys(it.name for it in reports))[:_MOST_COMPONENTS]
            lines = self._result.lines()[:_MOST_CHANGES]
            revision["changes"] = [redactor.text(line).partition(" (")[0][:_LONGEST_TEXT] for line in lines]
        stored: Revision = {"manifest": None, "packs": []}
        # What was applied before a pause cannot be stored later.
        if not (self._result.lacks_history and self._result.tasks_run):
            with self._tolerating():
                stored = self.with_room(
                    lambda: self._contents().write_desired_state(revision["number"], self._rendered),
                    self._backend.record.namespace,
                )
        self._archive.revisions[-1] = revision | stored

    @contextmanager
    def _tolerating(self) -> Iterator[None]:
        """No run fails for the sake of its history."""
        try:
            yield
        except SlipwayError as error:
            if not self._result.lacks_history:
                self._run.warn(
                    f"this run's revision was not stored, so no rollback can return to it: {error}. "
                    "To keep no revisions, set `history: 0`"
                )
            self._result.lacks_history = True
