# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One run on one platform: its record, its lock and its account, from opening them to putting them away."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from ..._client.deadline import Deadline
from ..._client.discovery import LEASES, NAMESPACES
from ..._client.errors import Conflict, Forbidden, NotFound, Stopped
from ..._client.objects import Key, Object, key_of, uid_of
from ..._errors import InputError, SlipwayError
from ..._invocation import Invocation, Progress
from ..._values import parse_duration, shorten
from ..._waiting.gone import wait_gone
from ..._waiting.judge import Judge
from ..._waiting.target import Target
from ..execute.result import FAILED, Account, Report
from ..model.marks import CREATED_BY, is_in_use_by, manager_of, namespace_key, platform_named_on, with_marks
from ..parallel import each
from ..plan.live import Survey
from ..plan.unrecorded import REASON as UNRECORDED
from ..plan.unrecorded import find_unrecorded
from . import store
from .format import Record
from .lock import LOCK_LABEL, Lock, new_holder

_T = TypeVar("_T")
_R = TypeVar("_R")
_BOOKKEEPING_SECONDS = 60.0
MOST_COMPONENTS_AT_ONCE = 32


class Session:
    def __init__(self, invocation: Invocation, name: str, action: str, namespace: str | None, patience: float) -> None:
        """`namespace` is where the record is expected. `patience` bounds the requests that belong to no component."""
        options = invocation.options
        self.invocation, self.name, self.action = invocation, name, action
        self.cluster, self.dry_run, self.manager = invocation.cluster, invocation.check_mode, manager_of(name)
        self.concurrency: int = options["concurrency"]
        if self.concurrency < 1:
            raise InputError("`concurrency` must be 1 or more")
        self.cluster.transport.limit(self.concurrency)
        self.judge = Judge(self.cluster)
        resume = options["resume"]
        self.runs_hooks = resume is not None
        self.resumed = bool(resume and resume.get("token"))
        self.account = Account.resumed(resume["token"]) if self.resumed else Account(new_holder(action))
        self.account.diffs = [] if invocation.diff_mode else None
        namespace = self.account.record_namespace or namespace
        self.record = Record(name)
        self.store = store.Store(self.cluster, name, namespace or store.DEFAULT_NAMESPACE, None)
        self.lock: Lock | None = None
        #: The namespaces that were searched for records, if not all.
        self.searched: list[str] | None = None
        #: By the server's clock.
        self.opened_at = 0.0
        self._hint, self._patience = namespace, min(patience, _BOOKKEEPING_SECONDS)
        self._lock_timeout = parse_duration(options["lock_timeout"], "lock_timeout")
        self._claims: dict[Key, str] = {}
        #: What the removals of other platforms have left in place.
        self.left_by_others: set[Key] = set()
        #: The other platforms whose records cannot be read.
        self.unreadable: set[str] = set()

    @property
    def width(self) -> int:
        """How many components may be under way. A plan goes one at a time, so that it reads in order."""
        return 1 if self.dry_run else MOST_COMPONENTS_AT_ONCE

    def brief(self) -> Deadline:
        return self.invocation.deadline(self._patience)

    def each(self, function: Callable[[_T], _R], things: Iterable[_T]) -> list[_R]:
        return each(function, things, self.concurrency)

    def progress_of(self, component: str) -> Progress:
        return lambda text: self.invocation.progress(f"{component}: {text}")

    def platform_holding(self, key: Key) -> str | None:
        """Another platform whose record claims this object, or uses this Namespace."""
        return self._claims.get(key)

    def platform_marked_on(self, live: Object) -> str | None:
        """Another platform that the object's own marks give it to, should its record be unreadable, lost or old."""
        other = platform_named_on(live)
        if other is None or other == self.name or key_of(live) in self.left_by_others:
            return None
        return other if other in self.unreadable or is_in_use_by(live, other) else None

    def report_unrecorded(self, survey: Survey) -> bool:
        """Name the objects of ours that the record lacks, and say whether there are any. They are never deleted."""
        home = namespace_key(self.store.namespace)
        found = find_unrecorded(self.cluster, survey, self.record, self.brief())
        keys = [key for key in found if key != home and not self.platform_holding(key)]
        for key in keys:
            self.account.keep("", key, UNRECORDED)
        if keys:
            self.invocation.warn(
                f"the record of platform {self.name} was lost or is out of date. It lacks {shorten(map(str, keys))}"
            )
        return bool(keys)

    def check_cluster(self, wanted: str) -> None:
        server = self.cluster.connection.server
        if not wanted or _same_url(wanted, server):
            return
        system = None if "://" in wanted else self.cluster.get(NAMESPACES, None, "kube-system", self.brief())
        if system is None or uid_of(system) != wanted:
            here = server + (f", whose kube-system has the UID {uid_of(system)}" if system else "")
            raise InputError(
                f"platform {self.name} belongs on the cluster {wanted}, but this is {here}. Nothing was changed"
            )

    def keep_default_namespace(self) -> None:
        """Or a colleague with another context would create elsewhere, and then prune, all that names no namespace."""
        record, connection = self.record, self.cluster.connection
        if not (record.installed and record.default_namespace):
            record.default_namespace = connection.namespace
        self.cluster.connection = replace(connection, namespace=record.default_namespace)

    def open(self, prepare: Callable[[], _R], *, create: bool) -> _R | None:
        """Read the record, `prepare` without writing, then take the lock. Starts over if another run got in between.

        Without `create`, returns None when there is nothing of this platform.
        """
        while True:
            if not self._load() and not create:
                return None
            if self.resumed:
                self._lock_here().resume()
            prepared = prepare()
            if self.dry_run or self.resumed:
                return prepared
            try:
                waited = self._lock_here().acquire(self._lock_timeout, self.invocation.progress)
            except (NotFound, Forbidden) as error:
                self._make_home(error, create)
                continue
            if not waited and self.store.is_current(self.brief()):
                return prepared

    def attempt(self, report: Report, work: Callable[[], str]) -> bool:
        """Do a component's work, whose return is its verdict. False if it failed."""
        report.started = self.account.now() if report.started is None else report.started
        try:
            report.verdict = work()
        except SlipwayError as error:
            cause = self.lock.lost if isinstance(error, Stopped) and self.lock and self.lock.lost else error
            report.verdict, report.message = FAILED, str(cause)
            self.progress_of(report.name)(f"failed: {report.message.splitlines()[0].rstrip(':')}")
        report.finished = self.account.now()
        return report.verdict != FAILED

    def save(self, result: str = "running") -> None:
        if not self.dry_run:
            at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.cluster.transport.server_time()))
            last_run = {"action": self.action, "result": result, "at": at, "by": self.account.holder}
            self.store.save(self.record, last_run, self.brief(), only_if_changed=result == "running")

    def save_failure(self) -> None:
        """The record is whole without this, so the failure at hand matters more than one here."""
        if self.lock and not self.lock.lost and self.store.head:
            self._patience = min(self._patience, 5)
            with suppress(SlipwayError):
                self.save("failed")

    def close(self) -> None:
        if self.lock:
            self.lock.release()

    def read_claims(self, heads: Iterable[dict[str, Any]] | None = None) -> None:
        claims: dict[Key, str] = {}
        left: set[Key] = set()
        for head in store.find_heads(self.cluster, self._hint, self.brief()).found if heads is None else heads:
            platform, home = store.platform_of(head), key_of(head).namespace
            if (platform, home) == (self.name, self.store.namespace):
                continue
            try:
                record = store.read(self.cluster, head, self.brief())
                keys, left = record.claimed(), left | record.left()
            except store.UnreadableRecord:
                self.invocation.warn(f"cannot read the record of platform {platform} in {home}")
                self.unreadable.add(platform)
                keys = set()
            label = platform if platform != self.name else f"{platform} (the record in {home})"
            claims |= dict.fromkeys([*keys, namespace_key(home)], label)
        self._claims, self.left_by_others = claims, left

    def _load(self) -> bool:
        heads = store.find_heads(self.cluster, self._hint, self.brief())
        head = store.head_of(heads.found, self.name, self._hint)
        self.record = store.read(self.cluster, head, self.brief()) if head else Record(self.name)
        self.searched, self.opened_at = heads.only, self.cluster.transport.server_time()
        # A run that was killed before its first record still left its lock.
        trace = head or (self.action == "teardown" and next(iter(self._find_leases()), None))
        home = key_of(trace).namespace if trace else self._hint or store.DEFAULT_NAMESPACE
        if head and self._hint not in (None, home):
            raise InputError(
                f"`record_namespace` is {self._hint}, but platform {self.name} has its record in {home}. Nothing was "
                "changed. If that is this platform, name that namespace; if it is another, choose another `name`"
            )
        self.store = store.Store(self.cluster, self.name, home, head)
        self.read_claims(heads.found)
        return bool(trace)

    def _find_leases(self) -> list[dict[str, Any]]:
        try:
            return store.search(self.cluster, LEASES, f"{LOCK_LABEL}={self.name}", self._hint, self.brief()).found
        except SlipwayError:
            return []

    def _lock_here(self) -> Lock:
        if self.lock is None or self.lock.namespace != self.store.namespace:
            self.close()
            self.lock = Lock(self.cluster, self.name, self.store.namespace, self.account.holder, self.invocation.stop)
        return self.lock

    def _make_home(self, refusal: NotFound | Forbidden, create: bool) -> None:
        home = self.store.namespace
        if isinstance(refusal, Forbidden):
            if "being terminated" not in refusal.server_message:
                raise refusal
            wait_gone(self.cluster, [Target("v1", "Namespace", name=home)], self.brief(), self.invocation.progress)
        if create:
            bare = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": home, "resourceVersion": "1"}}
            with suppress(Conflict):
                stamped = with_marks(bare, {}, {CREATED_BY: self.name})
                self.cluster.apply(NAMESPACES, stamped, self.brief(), manager=self.manager)
                self.account.changed = True


def _same_url(one: str, other: str) -> bool:
    return one.lower().rstrip("/").removesuffix(":443") == other.lower().rstrip("/").removesuffix(":443")
