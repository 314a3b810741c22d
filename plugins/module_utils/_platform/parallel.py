# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Many requests at once."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Any, TypeVar, cast

from .._client.errors import Stopped, Unavailable
from .._errors import SlipwayError
from .._values import shorten

_T = TypeVar("_T")
_R = TypeVar("_R")


def each(function: Callable[[_T], _R], things: Iterable[_T], width: int) -> list[_R]:
    """The results in order. After a failure nothing more is started, and all failures are raised as one."""
    listed = list(things)
    if len(listed) <= 1:
        return [function(thing) for thing in listed]
    pending = iter(enumerate(listed))
    results: dict[int, _R] = {}
    errors: dict[int, Exception] = {}

    def work() -> None:
        for index, thing in pending:
            try:
                results[index] = function(thing)
            except Exception as error:
                errors[index] = error
            if errors:
                return

    threads = [threading.Thread(target=work, daemon=True) for _turn in range(min(width, len(listed)))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise _as_one([errors[index] for index in sorted(errors)])
    return [results[index] for index in range(len(listed))]


def in_background(function: Callable[[], _R]) -> Future[_R]:
    """Calls the function in a daemon thread, which does not hold up the process if nobody asks for the result."""
    future: Future[_R] = Future()

    def work() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


class Once:
    """Makes each key's value once. Threads that ask for it meanwhile wait for the first."""

    def __init__(self) -> None:
        self._locks: dict[str, threading.Lock] = {}
        self._values: dict[str, Any] = {}

    def __call__(self, key: str, make: Callable[[], _R]) -> _R:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._values:
                self._values[key] = make()
            return cast(_R, self._values[key])


def _as_one(errors: list[Exception]) -> Exception:
    for error in errors:
        if isinstance(error, Stopped) or not isinstance(error, SlipwayError):
            return error
    texts = list(dict.fromkeys(map(str, errors)))
    kind = Unavailable if all(isinstance(error, Unavailable) for error in errors) else SlipwayError
    return errors[0] if len(texts) == 1 else kind(shorten(texts, 5, "\n"))
