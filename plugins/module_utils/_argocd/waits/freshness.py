# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Keeps a wait from taking a child for ready by a status that is older than its parent's change."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass

from ..._client.deadline import Deadline
from ..._client.errors import Forbidden
from ..._client.objects import Key, Object, annotations_of, dig, key_of, uid_of
from ..._client.reader import Selection
from ..._readiness.verdict import Verdict, progressing, ready
from ..._waiting.behaviour import WaitAccess
from ..rules.application import SET_REFRESH, is_at, is_touched, revisions
from ..rules.application_set import GENERATED, UNANSWERED
from ..rules.set_spec import as_rewritten
from ..rules.set_template import has_outside_input

_SET = "ApplicationSet"
# The controller may answer a first refresh from a pass that began before the change. The second answer is proof.
_REFRESHES_THAT_PROVE = 2


@dataclass
class _Requests:
    """The refreshes that a wait has asked for since a set has had this spec."""

    spec: Object
    count: int = 0
    is_refused: bool = False


class Freshness:
    def __init__(self, wait: WaitAccess) -> None:
        self._wait, self._cluster = wait, wait.cluster
        self._asked: set[tuple[str, str]] = set()
        self._listed: set[tuple[object, ...]] = set()
        self._least_versions: dict[Key, int] = {}
        self._sets: dict[str, _Requests] = {}

    def prompt(self, child: Object, revision: str) -> None:
        """Refresh an Application that is not at `revision`, and a set whose generators may have news."""
        if not (self._wait.refresh and is_touched(child)):
            return
        if child["kind"] == _SET:
            if has_outside_input(child) and not self._requests(child).count:
                self._ask_set(child)
        elif revision and not is_at(child, revision) and (uid_of(child), revision) not in self._asked:
            self._note(self._wait.refresh(child) or child)
            self._asked.add((uid_of(child), revision))

    def confirm(self, obj: Object, verdict: Verdict) -> Verdict:
        """Where reading does not prove that a set's controller is done, ask it."""
        if not (verdict.unproven and obj["kind"] == _SET):
            return verdict
        if self.is_behind(obj):
            return progressing(UNANSWERED)
        if self._requests(obj).count >= _REFRESHES_THAT_PROVE:
            return ready(GENERATED)
        return progressing(UNANSWERED) if self._ask_set(obj) else verdict

    def catch_up(self, parent: Object, children: list[Key], revision: str, deadline: Deadline) -> None:
        """Lists the versions that a ready parent's children have now, since their watch may lag behind the parent's."""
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

    def _requests(self, owner: Object) -> _Requests:
        """The refreshes that were asked for since the set's spec last changed in meaning.

        The generation cannot tell that. It also rises when the controller answers, and when a parent undoes the answer.
        """
        spec = as_rewritten(owner["spec"])
        if uid_of(owner) not in self._sets or self._sets[uid_of(owner)].spec != spec:
            self._sets[uid_of(owner)] = _Requests(spec)
        return self._sets[uid_of(owner)]

    def _ask_set(self, owner: Object) -> bool:
        """Asks for a refresh, and returns whether it did. It does not while one is pending, as one answer ends both."""
        requests = self._requests(owner)
        is_pending = self.is_behind(owner) or SET_REFRESH in annotations_of(owner)
        if not self._wait.refresh or requests.is_refused or is_pending:
            return False
        if written := self._wait.refresh(owner):
            self._note(written)
            requests.count += 1
        requests.is_refused = not written
        return bool(written)

    def is_behind(self, obj: Object) -> bool:
        return _version(obj) < self._least_versions.get(key_of(obj), 0)

    def _note(self, obj: Object) -> None:
        if not self.is_behind(obj):
            self._least_versions[key_of(obj)] = _version(obj)


def _version(obj: Object) -> int:
    return int(obj["metadata"]["resourceVersion"])
