# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Mistakes in a platform's files. An install stops at the first, and `render` goes on to find them all."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from ..._client.objects import Key
from ..._errors import InputError


class Mistake(NamedTuple):
    message: str
    #: The component, if its name is known.
    component: str = ""
    #: The key of the platform file that leads to the mistake.
    key: str = ""
    #: The file and line on which the component starts, for one whose name is not known.
    origin: str = ""
    #: The object that has the mistake, if any.
    subject: Key | None = None


class Mistakes:
    """Any thread may note one."""

    def __init__(self, collects: bool = False) -> None:
        """Unless it `collects`, each mistake is raised."""
        self.collects = collects
        self.found: list[Mistake] = []
        #: The file and line on which each component starts.
        self.origins: dict[str, str] = {}

    @contextmanager
    def noting(
        self, component: str = "", key: str = "", origin: str = "", subject: Key | None = None
    ) -> Iterator[None]:
        """Around one part of the work, without which the rest can go on."""
        try:
            yield
        except InputError as error:
            if not self.collects:
                raise
            self.found.append(Mistake(str(error), component, key, origin, subject))

    def of(self, component: str) -> list[Mistake]:
        origin = self.origins.get(component) or None
        return [mistake for mistake in self.found if mistake.component == component or mistake.origin == origin]
