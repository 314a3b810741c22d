# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Masks what Ansible itself prints on our behalf, such as a lookup's warning or a connection's commands at -vvv."""

from __future__ import annotations

import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ansible import constants
from ansible.utils.display import Display

from ...module_utils._ansible.results import message_for_people
from ...module_utils._redaction import Redactor
from .events import as_events

#: The stdout callbacks that write for people. Any other may write JSON or XML, which a line of ours would break.
_TEXT_CALLBACKS = ("default", "minimal", "debug", "yaml", "awx_display")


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
