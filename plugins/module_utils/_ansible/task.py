# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A module as data: its options and its function. The same Task runs in a module or in its action plugin."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .._client.client_config import resolve
from .._client.cluster import Cluster
from .._client.options import CONNECTION_OPTIONS
from .._invocation import Invocation, Progress, RunProgram
from .._redaction import Redactor
from .credentials import credentials_in
from .journal import Journal
from .results import failure_of, mask_result

_LIBRARIES = {"kubernetes": "kubernetes", "urllib3": "urllib3", "yaml": "PyYAML"}
_MOST_WARNINGS = 20


@dataclass(frozen=True)
class Task:
    options: dict[str, dict[str, Any]]
    run: Callable[[Invocation], dict[str, Any]]
    mutually_exclusive: Sequence[Sequence[str]] = ()
    required_one_of: Sequence[Sequence[str]] = ()
    required_together: Sequence[Sequence[str]] = ()
    required_if: Sequence[Sequence[Any]] = ()

    @property
    def argument_spec(self) -> dict[str, dict[str, Any]]:
        ours: dict[str, dict[str, Any]] = {"connection": {"type": "raw"}, "prepared": {"type": "str", "no_log": True}}
        return {**CONNECTION_OPTIONS, **ours, **self.options}

    @property
    def constraints(self) -> dict[str, Any]:
        names = ("mutually_exclusive", "required_one_of", "required_together", "required_if")
        return {name: list(getattr(self, name)) for name in names}


@dataclass(frozen=True)
class Surroundings:
    """What differs between a module's process and an action plugin's."""

    environment: Mapping[str, str]
    run_program: RunProgram
    warn: Callable[[str], None]
    show: Progress | None = None
    check_mode: bool = False
    diff_mode: bool = False
    prepared: dict[str, Any] = field(default_factory=dict)
    #: It knows the secrets that were found on the control node.
    redactor: Redactor = field(default_factory=Redactor)


def missing_library() -> str | None:
    """The first library that is not installed. None is imported, since `kubernetes` takes a quarter of a second."""
    return next((name for module, name in _LIBRARIES.items() if importlib.util.find_spec(module) is None), None)


def perform(task: Task, options: dict[str, Any], surroundings: Surroundings) -> dict[str, Any]:
    """Run a task on validated options. Any error becomes a failed result, and all text is masked."""
    redactor = surroundings.redactor
    redactor.add(*credentials_in(options, surroundings.environment))
    redactor.add_vaulted(surroundings.prepared.get("secrets", ()))
    redactor.add_public(options.get(key) for key in ("kind", "name", "namespace"))
    warned: set[str] = set()

    def warn(text: str) -> None:
        if text not in warned and len(warned) < _MOST_WARNINGS:
            warned.add(text)
            surroundings.warn(journal.redact(text))

    result: dict[str, Any] = {"changed": False}
    with Journal(redactor, surroundings.show) as journal:
        try:
            cluster = _connect(options, surroundings.environment, journal, warn)
            result["server"] = cluster.connection.server
            result |= task.run(
                Invocation(
                    options=options,
                    cluster=cluster,
                    check_mode=surroundings.check_mode,
                    diff_mode=surroundings.diff_mode,
                    progress=journal.say,
                    warn=warn,
                    run_program=surroundings.run_program,
                    redactor=redactor,
                    prepared=surroundings.prepared,
                )
            )
        except Exception as error:
            result |= failure_of(error)
    return mask_result({**result, "history": journal.history()}, redactor)


def _connect(
    options: dict[str, Any], environment: Mapping[str, str], journal: Journal, warn: Callable[[str], None]
) -> Cluster:
    cluster = Cluster(resolve(options, environment))
    connection = cluster.connection
    journal.credentials = connection.credentials
    journal.say(f"cluster {connection.server} (from {connection.origin}){'' if connection.verify else ', unverified'}")
    if not connection.verify:
        warn(f"TLS checking is off for {connection.server}: set `ca_cert`, or in AWX the credential's CA data")
    connection.credentials.on_message = journal.say
    cluster.transport.on_retry = journal.retrying
    cluster.transport.on_warning = warn
    return cluster
