# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a wait adds for Applications and ApplicationSets: sync windows, proof of a change, and children."""

from __future__ import annotations

import contextlib
import time

from ..._client.cache import WatchCache
from ..._client.deadline import Deadline
from ..._client.errors import ClusterError, Unavailable
from ..._client.objects import Key, Object, key_of, uid_of, with_metadata
from ..._client.reader import Selection
from ..._readiness.verdict import State, Verdict, failed, progressing
from ..._waiting.behaviour import Behaviours, WaitAccess
from ..._waiting.owned import OwnedKind
from ..._waiting.target import Expectation, Finding
from ..._waiting.wait import View
from ..rules import agent
from ..rules.application import awaits_auto_sync, branches, may_follow, without_old_sync_error
from ..rules.application_set import is_set, needs_applications, write_times
from ..rules.table import APPLICATION, APPLICATION_SET
from .children import GENERATED_APPLICATIONS, ChildFinder
from .freshness import Freshness
from .windows import SyncWindows

#: An Application's status may lag a moment behind a manual sync that a closed window let through.
WINDOW_GRACE_SECONDS = 5.0
_LOOKUP_SECONDS = 10.0
_UNPROVEN_SECONDS = 2.0

_Branches = set[tuple[str, ...]]


class ArgoCdBehaviour:
    """The `WaitBehaviour` of both kinds, since each can be a child of the other."""

    def __init__(self, wait: WaitAccess) -> None:
        self._wait = wait
        self._finder = ChildFinder(wait.cluster, wait.owned)
        self._freshness = Freshness(wait)
        self._windows = SyncWindows(wait.cluster)
        #: Since when a sync window has been blocking each Application, by UID.
        self._held_since: dict[str, float] = {}

    @staticmethod
    def trimmed(obj: Object) -> Object:
        return with_metadata(obj, managedFields=write_times(obj)) if is_set(obj) else agent.trimmed(obj)

    @staticmethod
    def owned_kind(obj: Object) -> OwnedKind | None:
        return GENERATED_APPLICATIONS if needs_applications(obj) else None

    def review(self, view: View, obj: Object, verdict: Verdict, deadline: Deadline) -> Verdict:
        verdict = self._with_proof(view, obj, verdict)
        return self._with_windows(view, obj, view.target.expect, verdict, deadline)

    def children(self, view: View, parent: Finding, deadline: Deadline) -> list[Finding]:
        root, revision = parent.obj or {}, view.target.expect.revision
        pinned = branches(root, revision) if revision else set()
        return self._descendants(view, parent, pinned, {key_of(root)}, deadline)

    def _with_proof(self, view: View, obj: Object, verdict: Verdict) -> Verdict:
        verdict = self._freshness.confirm(obj, verdict)
        if verdict.unproven:
            view.look_again_in(_UNPROVEN_SECONDS)
        return verdict

    def _with_windows(
        self, view: View, obj: Object, expect: Expectation, verdict: Verdict, deadline: Deadline
    ) -> Verdict:
        """An Application that needs a sync fails if a sync window forbids one for the rest of the wait."""
        held_since = self._held_since.pop(uid_of(obj), time.monotonic())
        has_usual_rule = key_of(obj).group_kind == APPLICATION and not (expect.rule or expect.override)
        if not has_usual_rule or verdict.state is not State.PROGRESSING:
            return verdict
        windows, cleared = self._windows, without_old_sync_error(obj)
        if cleared is not obj and windows.why_closed(obj, manual=False):
            return self._wait.verdict(cleared, expect, deadline)
        window = windows.why_closed(obj, manual=False) if awaits_auto_sync(obj) else windows.why_held(obj)
        if not window:
            return verdict
        message = f"{verdict.message}; {window} blocks the sync"
        self._held_since[uid_of(obj)] = held_since
        if self._wait.is_interim or time.monotonic() < held_since + WINDOW_GRACE_SECONDS:
            view.look_again_in(1)
        elif not windows.opens_within(obj, (self._wait.until or deadline).remaining):
            return failed(message)
        return progressing(message)

    def _descendants(
        self, view: View, of: Finding, pinned: _Branches, visited: set[Key], deadline: Deadline
    ) -> list[Finding]:
        """`pinned` has the branches on which the root is at the awaited revision.

        A descendant that follows one of those branches must be at that revision too.
        """
        parent = of.obj or {}
        revision = view.target.expect.revision if pinned else ""
        lookup = Deadline(_LOOKUP_SECONDS, deadline.stop)
        try:
            keys = [key for key in self._finder.keys(parent, lookup) if key not in visited]
            if of.settled:
                self._freshness.catch_up(parent, keys, revision, lookup)
        except Unavailable as error:
            view.look_again_in(1)
            return [Finding(f"the children of {of.subject}", progressing(str(error)))]
        findings: list[Finding] = []
        for key in keys:
            if key in visited:  # An earlier child may have it as a descendant too.
                continue
            visited.add(key)
            cache = self._watch(view, parent, key, deadline, lookup)
            child = cache.get(key.namespace, key.name) if cache.synced else None
            if not child:
                findings.append(Finding(str(key), progressing(str(cache.fault or "it has not been seen yet"))))
                continue
            is_pinned = key.group_kind != APPLICATION or bool(pinned & branches(child))
            self._freshness.prompt(child, revision if is_pinned or may_follow(child, pinned) else "")
            finding = self._judge_child(view, child, Expectation(revision=revision if is_pinned else ""), deadline)
            findings += [finding, *self._descendants(view, finding, pinned, visited, deadline)]
        return findings

    def _watch(self, view: View, parent: Object, child: Key, deadline: Deadline, lookup: Deadline) -> WatchCache:
        """The watch on the child's kind in its namespace."""
        resource = self._wait.cluster.resource(parent["apiVersion"], child.kind, deadline)
        cache = self._wait.observer.follow(view, resource, Selection(child.namespace))
        if deadline.expired and not (cache.synced or cache.fault):  # The wait will not look a second time.
            with contextlib.suppress(ClusterError):
                cache.wait_synced(lookup)
        if cache.final and cache.fault:
            raise cache.fault
        return cache

    def _judge_child(self, view: View, child: Object, expect: Expectation, deadline: Deadline) -> Finding:
        try:
            verdict = self._with_proof(view, child, self._wait.verdict(child, expect, deadline.within(1)))
        except Unavailable as error:
            view.look_again_in(1)
            verdict = progressing(str(error))
        verdict = self._with_windows(view, child, expect, verdict, deadline)
        if self._freshness.is_behind(child):
            verdict = progressing(f"waiting for its latest version (last seen: {verdict.message})")
        return Finding(str(key_of(child)), verdict, child)


ARGOCD_BEHAVIOURS: Behaviours = {APPLICATION: ArgoCdBehaviour, APPLICATION_SET: ArgoCdBehaviour}
