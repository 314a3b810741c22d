# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Keeps a wait for children from passing on what Argo CD saw before their parent's change."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Callable

from .._client.cluster import Cluster, Selection
from .._client.deadline import Deadline
from .._client.errors import Forbidden
from .._client.objects import Key, Object, dig, key_of, uid_of
from .._readiness.application import is_at, is_touched, revisions
from .._readiness.application_set import GENERATED, UNANSWERED
from .._readiness.verdict import Verdict, progressing, ready

_SET = "ApplicationSet"
# A pass over a set that began before the change may answer one request, but not one that follows its answer.
_REFRESHES_THAT_PROVE = 2


class Freshness:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        #: Asks Argo CD to look at an object again, and returns it as written. A wait that only reads has none.
        self.refresh: Callable[[Object], Object | None] | None = None
        self._asked: set[tuple[object, ...]] = set()
        self._listed: set[tuple[object, ...]] = set()
        self._least_versions: dict[Key, int] = {}
        self._refreshes: Counter[tuple[str, int]] = Counter()
        self._refused: set[str] = set()

    def prompt(self, child: Object, revision: str) -> None:
        """Refresh an Application that is not at `revision`, and any set, whose status never says how old it is."""
        is_doubtful = child["kind"] == _SET or (revision and not is_at(child, revision))
        # An Application's generation counts its status too.
        question = (uid_of(child), revision, child["kind"] == _SET and dig(child, "metadata", "generation"))
        if self.refresh and is_doubtful and is_touched(child) and question not in self._asked:
            self._note(self.refresh(child) or child)
            self._asked.add(question)

    def confirm(self, obj: Object, verdict: Verdict) -> Verdict:
        """Where reading does not prove that a set's controller is done, ask it."""
        if not (self.refresh and verdict.unproven and obj["kind"] == _SET) or uid_of(obj) in self._refused:
            return verdict
        if self.is_behind(obj):
            return progressing(UNANSWERED)
        spec = (uid_of(obj), obj["metadata"]["generation"])
        if self._refreshes[spec] == _REFRESHES_THAT_PROVE:
            return ready(GENERATED)
        if not (written := self.refresh(obj)):
            self._refused.add(uid_of(obj))
            return verdict
        self._note(written)
        self._refreshes[spec] += 1
        return progressing(UNANSWERED)

    def catch_up(self, parent: Object, children: list[Key], revision: str, deadline: Deadline) -> None:
        """A ready parent has written its children, which the watch of the other kind may not have brought yet."""
        spec = dig(parent, "metadata", "generation") if parent["kind"] == _SET else tuple(revisions(parent))
        for kind, namespace in {(key.kind, key.namespace) for key in children if key.kind != parent["kind"]}:
            question = (uid_of(parent), revision, spec, namespace)
            if question not in self._listed:
                resource = self._cluster.resource(parent["apiVersion"], kind, deadline)
                with contextlib.suppress(Forbidden):
                    listed = self._cluster.list(resource, Selection(namespace, metadata_only=True), deadline).objects
                    for obj in listed:
                        self._note({**obj, "apiVersion": parent["apiVersion"], "kind": kind})
                self._listed.add(question)

    def is_behind(self, obj: Object) -> bool:
        return _version(obj) < self._least_versions.get(key_of(obj), 0)

    def _note(self, obj: Object) -> None:
        if not self.is_behind(obj):
            self._least_versions[key_of(obj)] = _version(obj)


def _version(obj: Object) -> int:
    return int(obj["metadata"]["resourceVersion"])
