# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What stays the same throughout one install, rollback or teardown."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from .._client.deadline import Deadline
from .._client.dry_runs import DryRuns
from .._client.reader import ClusterReader
from .._errors import InputError
from .._invocation import Progress, RunProgram
from .._kinds.waits import Judge
from .._redaction import Redactor
from .._values import parse_duration, parse_names
from .model.marks import manager_of
from .parallel import each, in_background

_T = TypeVar("_T")
_R = TypeVar("_R")
#: Gets the Writer's context, a step, and the function that takes a step. A rehearsal cuts waits short with it.
AroundStep = Callable[[Any, Any, Callable[[Any], Any]], Any]


def take_as_it_is(context: Any, step: Any, take: Callable[[Any], Any]) -> Any:
    return take(step)


@dataclass(frozen=True)
class Options:
    """The task's options, parsed. The module `platform` documents each."""

    only: tuple[str, ...]
    prune: bool
    force_conflicts: bool
    lock_timeout: float
    concurrency: int
    preflight: bool
    timeout: float | None
    discard: tuple[str, ...]
    adopted: bool
    confirm: str | None
    remove_finalizers: tuple[str, ...]
    skip_delete_hooks: bool
    confirm_deletion: bool
    rotate: tuple[str, ...]
    description: str | None


def parse_options(given: Mapping[str, Any]) -> Options:
    if given["concurrency"] < 1:
        raise InputError("`concurrency` must be 1 or more")
    lists = ("only", "discard", "remove_finalizers", "rotate")
    parsed: dict[str, Any] = {name: tuple(parse_names(given[name], name)) for name in lists}
    parsed |= {
        name: parse_duration(given[name], name) for name in ("timeout", "lock_timeout") if given[name] is not None
    }
    return Options(**{name: parsed.get(name, given[name]) for name in Options.__annotations__})


@dataclass(frozen=True)
class Run:
    """One run on one platform: the cluster, the options, the clock and the ways to talk to the user."""

    #: The platform's name.
    name: str
    #: "install", "teardown" or "rollback", which is also the prefix of the role's variables.
    action: str
    options: Options
    cluster: ClusterReader
    dry_runs: DryRuns
    judge: Judge
    redactor: Redactor
    progress: Progress
    warn: Callable[[str], None]
    run_program: RunProgram
    #: Set when the run must end, as when it has lost its lock.
    stop: threading.Event
    #: The timeout of the requests that belong to no component.
    patience: float
    #: Gets the message for a right that a step needs and the account lacks. It raises, or warns.
    lacks_right: Callable[[str], None]
    #: The result shows the fields of objects, in a diff or in a plan.
    shows_objects: bool
    around_step: AroundStep = take_as_it_is
    #: What has been fetched or rendered, and is needed more than once.
    cache: dict[Any, Any] = field(default_factory=dict)

    @property
    def manager(self) -> str:
        """The field manager that we apply as."""
        return manager_of(self.name)

    def deadline(self, seconds: float) -> Deadline:
        return Deadline(seconds, self.stop)

    def brief(self) -> Deadline:
        """The deadline for a request that belongs to no component."""
        return self.deadline(self.patience)

    def timestamp(self, later: float = 0) -> str:
        """By the server's clock, which we know only to a second."""
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(self.cluster.transport.server_time() + later))

    def each(self, function: Callable[[_T], _R], things: Iterable[_T]) -> list[_R]:
        return each(function, things, self.options.concurrency)

    def cached(self, key: Any, make: Callable[[], _R]) -> _R:
        if key not in self.cache:
            self.cache[key] = make()
        return cast(_R, self.cache[key])

    def server_version(self) -> Future[str]:
        """The first call asks the server, in the background."""

        def read() -> str:
            return str(self.cluster.read("/version", self.brief()).get("gitVersion"))

        return self.cached("version", lambda: in_background(read))

    def served_groups(self) -> set[str]:
        """The API groups, as they were when the run first asked."""
        return self.cached("groups", lambda: set(self.cluster.discovery.group_versions(self.brief())))

    def progress_of(self, component: str) -> Progress:
        return lambda text: self.progress(f"{component}: {text}")
