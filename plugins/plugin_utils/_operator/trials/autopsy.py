# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Why a job failed, in its container's own words. The Pod may be deleted before the job says that it has failed."""

from __future__ import annotations

from ....module_utils._client.cluster import Cluster
from ....module_utils._client.deadline import Deadline
from ....module_utils._client.errors import ClusterError, Stopped
from ....module_utils._client.objects import Object, annotations_of
from .attempts import Attempt, Ending
from .samples import split_time, without_colour
from .spec import QUOTE_LOG, SHELL_COMMAND, TrialSpec
from .templates import primary_containers

_LINES, _LONGEST_LINE, _MOST_BYTES, _SECONDS = 10, 400, 65536, 3.0
_LEFT_OUT = f'The log is left out, because it may quote Secrets of the Pod; the annotation {QUOTE_LOG}: "true" shows it'


class Autopsy:
    """Remembers the attempt that went wrong last, and the end of its log."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._seen: set[Attempt] = set()
        self._attempt: Attempt | None = None
        self._lines: list[str] = []

    def note(self, trial: Object, attempts: list[Attempt], deadline: Deadline, job_failed: bool = False) -> None:
        """Makes at most one request, and none while all is well."""
        suspects = {
            attempt
            for attempt in attempts
            if attempt.ending is not Ending.SUCCEEDED and (job_failed or _went_wrong(attempt))
        }
        news = suspects if job_failed else suspects - self._seen
        self._seen = suspects
        if not news:
            return
        # The Pods that a failing job takes down with it say less than the one that made it fail.
        attempt = max(news, key=lambda suspect: (_crashed(suspect), suspect.started, suspect.pod))
        if self._attempt and _crashed(self._attempt) and not _crashed(attempt):
            return
        lines = self._read(attempt, deadline) if _may_quote(trial, attempt) and not attempt.start_error else []
        same_pod = self._attempt is not None and self._attempt.uid == attempt.uid
        self._attempt, self._lines = attempt, lines or (self._lines if same_pod else [])

    def report(self, trial: Object, spec: TrialSpec) -> str:
        if (attempt := self._attempt) is None:
            return ""
        parts = [describe_crash(attempt, spec)] if attempt.exit_code or attempt.start_error else []
        if not _may_quote(trial, attempt):
            if QUOTE_LOG not in annotations_of(trial):
                parts.append(_LEFT_OUT)
        elif self._lines:
            parts.append("\n".join([f"Last log lines of Pod {attempt.pod}:", *(f"  | {line}" for line in self._lines)]))
        return ". ".join(parts)

    def _read(self, attempt: Attempt, deadline: Deadline) -> list[str]:
        query = {"container": attempt.container, "timestamps": "true", "tailLines": _LINES, "limitBytes": _MOST_BYTES}
        try:
            stream = self._cluster.log(attempt.namespace, attempt.pod, query, deadline.within(0), read_timeout=_SECONDS)
            return last_lines(b"".join(stream.chunks()))
        except Stopped:
            raise
        except ClusterError:
            return []


def describe_crash(attempt: Attempt, spec: TrialSpec) -> str:
    text = f"The {attempt.describe_exit()}"
    if attempt.start_error and not spec.shell_command and _needs_shell(spec):
        text += f'. To run its command in a shell, as Katib does, annotate the Trial with {SHELL_COMMAND}: "true"'
    return text


def last_lines(log: bytes) -> list[str]:
    """As a terminal would show them. A line without a time is the kubelet's own."""
    texts = (text for time, text in map(split_time, log.split(b"\n")) if time is not None)
    lines = (without_colour(text).rstrip().rpartition(b"\r")[2].decode(errors="replace") for text in texts)
    return [
        "".join(character if character.isprintable() else " " for character in line[:_LONGEST_LINE])
        for line in lines
        if line
    ][-_LINES:]


def _went_wrong(attempt: Attempt) -> bool:
    return attempt.ending is not Ending.RUNNING or attempt.interrupted


def _crashed(attempt: Attempt) -> bool:
    return bool(attempt.exit_code or attempt.start_error) and not attempt.interrupted


def _may_quote(trial: Object, attempt: Attempt) -> bool:
    """The operator may not read Secrets, so it cannot mask them."""
    return str(annotations_of(trial).get(QUOTE_LOG, not attempt.has_secrets)).lower() == "true"


def _needs_shell(spec: TrialSpec) -> bool:
    """Whether the command starts with something other than a program's name."""
    commands = (primary.get("command") for _template, primary in primary_containers(spec.run_spec, spec.container))
    programs = (str(command[0]) for command in commands if command and isinstance(command, list))
    return any(
        program in ("cd", "export", "source", "exec", ".") or set(program) & set(" \t\n=;&|<>$") for program in programs
    )
