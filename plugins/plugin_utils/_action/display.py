# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What is printed during a task: our own lines, and what Ansible prints on our behalf, which must be masked too."""

from __future__ import annotations

import json
import os
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ansible import constants
from ansible.plugins.callback import CallbackBase
from ansible.utils.display import Display

from ...module_utils._ansible.results import message_for_people
from ...module_utils._redaction import Redactor

#: The stdout callbacks that write for people. Any other may write JSON or XML, which a line of ours would break.
_TEXT_CALLBACKS = ("default", "minimal", "debug", "yaml", "awx_display")
# Under ansible-runner each line that we print is one event, and AWX shows only the start of an event.
_LONGEST_EVENT = 1000  # AWX's limit is 1,024, and a line may end a colour


def show(line: str) -> None:
    """Print a line that is masked already."""
    is_text = str(constants.DEFAULT_STDOUT_CALLBACK).rpartition(".")[2] in _TEXT_CALLBACKS
    for piece in as_events(line):
        Display.display(Display(), piece, stderr=not is_text)


def warn(text: str) -> None:
    """Print a warning that is masked already."""
    Display.warning(Display(), text)


def silence() -> None:
    """Drop all that this process would print from now on."""
    for name in ("display", "warning", "verbose", "deprecated", "error", "error_as_warning"):
        setattr(Display(), name, lambda *arguments, **options: None)


@contextmanager
def masking_display(redactor: Redactor) -> Iterator[None]:
    """Display is one object for the whole process, and a worker process runs one task at a time."""
    display = Display()

    def masking(method: Callable[..., Any]) -> Callable[..., Any]:
        return lambda msg, *arguments, **options: method(message_for_people(str(msg), redactor), *arguments, **options)

    def error_as_warning(msg: str | None, exception: BaseException, **_options: Any) -> None:
        warn(message_for_people(f"{msg or ''} {exception}".strip(), redactor))

    def thread_failed(failure: threading.ExceptHookArgs) -> None:
        warn(message_for_people("".join(traceback.format_exception(failure.exc_value)), redactor))

    names = ["display", "warning", *(["verbose"] if display.verbosity else [])]
    methods = {name: masking(getattr(display, name)) for name in names} | {"error_as_warning": error_as_warning}
    vars(display).update(methods)
    usual_hook, threading.excepthook = threading.excepthook, thread_failed
    try:
        yield
    finally:
        threading.excepthook = usual_hook
        for name in methods:
            delattr(display, name)


def _is_under_runner() -> bool:
    return os.environ.get("ANSIBLE_STDOUT_CALLBACK") == "awx_display"


def as_events(line: str) -> list[str]:
    """The line, in pieces if it is too long."""
    pieces, rest = [], line.encode(errors="replace")
    while len(rest) > _LONGEST_EVENT and _is_under_runner():
        pieces.append(rest[:_LONGEST_EVENT].decode(errors="ignore"))
        rest = rest[len(pieces[-1].encode()) :]
    return [*pieces, rest.decode()] if pieces else [line]


def fits_in_an_event(result: dict[str, Any]) -> bool:
    """Whether all of a result that Ansible prints will be shown."""
    return not _is_under_runner() or len(json.dumps(result, indent=4)) <= _LONGEST_EVENT


def spread_diff(result: dict[str, Any], always: bool = False) -> tuple[dict[str, Any], list[str]]:
    """Ansible prints all of a result's diffs as one event. If that is too long, they become lines for us to print.

    `always` is for a result that Ansible will not print at all.
    """
    if not (result.get("diff") and result.get("changed") and (always or _is_under_runner())):
        return result, []
    text = str(CallbackBase()._get_diff(result["diff"]))
    if len(text.encode(errors="replace")) <= _LONGEST_EVENT and not always:
        return result, []
    return {**result, "diff": {"prepared": "The diff is above."}}, text.splitlines()
