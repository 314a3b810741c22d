# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What waiting for ready and waiting for gone share: from targets to watches, and the loop over their changes."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, TypeVar

from .._client.cache import WatchCache
from .._client.deadline import Deadline
from .._client.discovery import Resource
from .._client.errors import Forbidden, NotServed
from .._client.objects import Object, dig
from .._client.reader import ClusterReader, Selection
from .._errors import SlipwayError
from .._invocation import Progress
from .._readiness.verdict import State, progressing
from .kinds import KindSearch
from .narration import Narrator
from .observer import Change, Observer, Trims
from .target import Finding, Target

_TICK_SECONDS = 0.25
_FIRST_LOOK_SECONDS = 10.0
# Watching all of these would bring far more than a few watches by name do.
_CROWDED_KINDS = ("ConfigMap", "Secret", "Pod", "CustomResourceDefinition", "Namespace")
_MOST_BY_NAME = 8

_Self = TypeVar("_Self", bound="Wait")


class WaitFailed(SlipwayError):
    """A final failure or a timeout. `pending` is what had not settled."""

    def __init__(self, message: str, pending: list[Finding]) -> None:
        super().__init__(message)
        self.pending = pending


@dataclass(eq=False)
class View:
    """A target, and what is known of it."""

    target: Target
    search: KindSearch | None = None
    cache: WatchCache | None = None
    #: Empty until the first answer.
    findings: list[Finding] = field(default_factory=list)
    last_seen: Object | None = None
    phases: list[str] = field(default_factory=list)
    look_again: float = float("inf")

    def look_again_in(self, seconds: float) -> None:
        """Have the view judged again by then at the latest, even if no watch reports a change."""
        self.look_again = min(self.look_again, time.monotonic() + seconds)

    def phases_up_to(self, obj: Object | None) -> list[str]:
        phase = dig(obj, "status", "phase")
        return [*self.phases, phase] if isinstance(phase, str) and self.phases[-1:] != [phase] else self.phases

    def objects(self) -> list[Object]:
        if self.cache is None:
            return []
        if self.target.name is None:
            return sorted(
                self.cache.objects(), key=lambda obj: (obj["metadata"].get("namespace"), obj["metadata"]["name"])
            )
        obj = self.cache.get(self.target.namespace, self.target.name)
        return [obj] if obj else []


class Wait(ABC):
    """Add targets after writing them: every watch starts with a fresh list, so nothing older can be seen."""

    GOAL: ClassVar[str]
    METADATA_ONLY: ClassVar[bool] = False

    def __init__(
        self,
        cluster: ClusterReader,
        progress: Progress,
        *,
        quiet_start: bool = False,
        patience: float = 0,
        trims: Trims | None = None,
    ) -> None:
        self.cluster = cluster
        self.views: list[View] = []
        self._observer = Observer(cluster, trims)
        self._narrator = Narrator(progress, self.GOAL, quiet_start, patience)
        self._searches: dict[tuple[str, str], KindSearch] = {}
        self._unsettled: set[View] = set()
        self._failed: set[View] = set()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self._observer.close()
        for search in self._searches.values():
            search.stop()

    def add(self, targets: Iterable[Target]) -> list[View]:
        views = [View(target) for target in targets]
        self.views += views
        self._unsettled.update(views)
        self._attach(views)
        for view in views:
            self._observer.wake(view)
        return views

    def findings(self) -> list[Finding]:
        unanswered = progressing("the server has not answered yet")
        findings: list[Finding] = []
        for view in self.views:
            findings += view.findings or [Finding(str(view.target), unanswered)]
        return findings

    def settle(self, deadline: Deadline, only: Iterable[View] | None = None) -> bool:
        """Follow changes until the views are settled together (True), one has failed, or time is up."""
        wanted = None if only is None else set(only)
        first_look, ticked, timeout = Deadline(_FIRST_LOOK_SECONDS), time.monotonic(), 0.0
        while True:
            deadline.check_stopped()
            changes = self._observer.changes(timeout)
            if (now := time.monotonic()) - ticked >= _TICK_SECONDS:
                ticked = now
                changes += [Change(view) for view in self._unsettled if view.look_again <= now]
                self._narrator.remind(self.findings)
            self._digest(changes, deadline)
            unsettled = self._unsettled if wanted is None else self._unsettled & wanted
            if not unsettled:
                # A cache may show a state whose changes are still queued. Notice them now, and judge them next time.
                for view in self._hear(self._observer.changes(0), deadline):
                    self._observer.wake(view)
                return True
            over = deadline.expired or self._failed
            if over and (first_look.expired or all(view.findings for view in unsettled)):
                return False
            timeout = _TICK_SECONDS if over else min(_TICK_SECONDS, deadline.remaining)

    def stay_settled(self, deadline: Deadline) -> list[Finding]:
        """Follow changes until time is up, or until something is not settled, which is then returned."""
        if self.settle(deadline.within(0)):
            # A view has no findings while its cache lists anew, which says nothing against its objects.
            while not any(view.findings for view in self._unsettled):
                if deadline.expired:
                    return []
                changes = self._observer.changes(min(_TICK_SECONDS, deadline.remaining))
                self._digest(changes, Deadline(_FIRST_LOOK_SECONDS, deadline.stop))
        return [finding for finding in self.findings() if not finding.settled]

    @abstractmethod
    def _lookup(self, target: Target, deadline: Deadline) -> Resource | None:
        """The target's resource, or None if its kind is proven not to exist. Raises while that is not known yet."""

    @abstractmethod
    def _assess(self, view: View, deadline: Deadline) -> list[Finding]:
        """How a view stands. Its cache is synced, or it has none because the kind is proven not to exist."""

    def _notice(self, view: View, obj: Object, deadline: Deadline) -> None:
        """Hears of every state that an object passes through, also of those that are over by now."""
        view.last_seen = obj

    def _hear(self, changes: list[Change], deadline: Deadline) -> list[View]:
        """Passes the changed objects to `_notice`, and returns the views that the changes touch."""
        touched: dict[View, None] = {}
        for follower, old, new in changes:
            if not isinstance(follower, View):
                touched.update(dict.fromkeys(view for view in self.views if view.cache is None))
                continue
            touched[follower] = None
            obj, target = new or old, follower.target
            if obj and obj["kind"] == target.kind and target.name in (None, obj["metadata"]["name"]):
                self._notice(follower, obj, deadline)
        return list(touched)

    def _digest(self, changes: list[Change], deadline: Deadline) -> None:
        touched = self._hear(changes, deadline)
        for view in touched:
            self._mend(view)
        self._attach([view for view in touched if view.cache is None])
        for view in touched:
            view.look_again = float("inf")
            view.findings = self._look(view, deadline)
            for finding in view.findings:
                self._narrator.tell(finding)
            states = {finding.verdict.state for finding in view.findings}
            self._unsettled.discard(view)
            self._failed.discard(view)
            if states != {State.READY}:
                self._unsettled.add(view)
            if State.FAILED in states:
                self._failed.add(view)

    def _look(self, view: View, deadline: Deadline) -> list[Finding]:
        search, cache = view.search, view.cache
        if (cache and cache.synced) or (cache is None and search and search.done and search.resource is None):
            return self._assess(view, deadline)
        source = cache or search
        return [Finding(str(view.target), progressing(str(source.fault)))] if source and source.fault else []

    def _mend(self, view: View) -> None:
        """Deal with a watch that has ended for good."""
        cache, target = view.cache, view.target
        if cache is None or not cache.final or cache.fault is None:
            return
        self._observer.drop(cache)
        if isinstance(cache.fault, NotServed):
            kind = (target.api_version, target.kind)
            if self._searches.get(kind) is view.search:
                del self._searches[kind]
            view.search = view.cache = None
            self.cluster.discovery.forget(target.api_version)
            if kind not in self._searches:
                time.sleep(_TICK_SECONDS / 5)  # discovery can lag behind a deleted CRD
        elif isinstance(cache.fault, Forbidden) and target.name and not cache.selection.name:
            view.cache = self._observer.follow(view, cache.resource, self._by_name(target))  # RBAC may list names
        else:
            raise cache.fault

    def _attach(self, views: list[View]) -> None:
        named: defaultdict[tuple[Resource, str | None, str], list[View]] = defaultdict(list)
        for view in views:
            resource = self._resource_of(view)
            if resource is None:
                continue
            target = view.target
            default = self.cluster.connection.namespace if target.name else None
            namespace = (target.namespace or default) if resource.namespaced else None
            view.target = target = replace(target, kind=resource.kind, namespace=namespace)
            if target.name:
                named[resource, namespace, target.hint].append(view)
            else:
                selection = Selection(namespace, None, target.labels, target.fields, self.METADATA_ONLY)
                view.cache = self._observer.follow(view, resource, selection)
        for (resource, namespace, hint), group in named.items():
            shared = Selection(namespace, labels=hint, metadata_only=self.METADATA_ONLY)
            few = len(group) <= (_MOST_BY_NAME if resource.kind in _CROWDED_KINDS and not hint else 1)
            # A watch that is open already may lag behind the caller's write.
            apart = few or self._observer.has(resource, shared)
            for view in group:
                selection = self._by_name(view.target) if apart else shared
                view.cache = self._observer.follow(view, resource, selection, view.target.name)

    def _by_name(self, target: Target) -> Selection:
        return Selection(target.namespace, target.name, metadata_only=self.METADATA_ONLY)

    def _resource_of(self, view: View) -> Resource | None:
        kind = (view.target.api_version, view.target.kind)
        if view.search is None:
            if kind not in self._searches:
                lookup, wake = partial(self._lookup, view.target), partial(self._observer.wake, kind)
                self._searches[kind] = KindSearch(self.cluster, kind[0], lookup, wake).start()
            view.search = self._searches[kind]
        if view.search.final and view.search.fault:
            raise view.search.fault
        return view.search.resource
