# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Takes back the changes that some work has made to objects in memory."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def undoing(holders: Iterable[object]) -> Iterator[None]:
    """Afterwards each holder has the attributes that it had before, and those that are containers their contents.

    It goes no deeper, so an attribute that is changed from within must be among the holders itself.
    """
    attributes = [(holder, dict(vars(holder))) for holder in holders]
    values = (value for _holder, before in attributes for value in before.values())
    containers = [(value, copy.copy(value)) for value in values if isinstance(value, (dict, set, list))]
    try:
        yield
    finally:
        for holder, before in attributes:
            vars(holder).clear()
            vars(holder).update(before)
        for container, contents in containers:
            _refill(container, contents)


def _refill(container: dict[Any, Any] | set[Any] | list[Any], contents: Any) -> None:
    container.clear()
    if isinstance(container, list):
        container.extend(contents)
    else:
        container.update(contents)
