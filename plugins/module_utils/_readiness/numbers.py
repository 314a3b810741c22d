# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Numbers as objects and users write them, which is often as text, and bounds on them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .._errors import InputError

BOUND_KEYS = ("at_least", "at_most")
# float() alone would also take "1_000" and other scripts' digits.
_NUMBER = re.compile(r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|nan|inf|infinity)", re.ASCII | re.IGNORECASE)


def parse_number(text: str) -> float | None:
    """The number, which may be NaN or infinite, or None for other text."""
    return float(text) if _NUMBER.fullmatch(text) else None


def finite_number(value: Any) -> float | None:
    number = parse_number(str(value))
    return number if number is not None and math.isfinite(number) else None


@dataclass(frozen=True)
class Bounds:
    """Both ends are included."""

    at_least: float = -math.inf
    at_most: float = math.inf

    def __str__(self) -> str:
        ends = (("at least", self.at_least), ("at most", self.at_most))
        return " and ".join(f"{words} {str(end).removesuffix('.0')}" for words, end in ends if math.isfinite(end))

    def admit(self, value: Any) -> bool:
        number = finite_number(value)
        return number is not None and self.at_least <= number <= self.at_most


def parse_bounds(section: Mapping[str, Any], where: str) -> Bounds | None:
    """None if there is no bound. An empty one is refused, since it is most often a variable that was not set."""
    ends = {}
    for key in BOUND_KEYS:
        if key not in section:
            continue
        if (number := finite_number(str(section[key]).strip())) is None:
            raise InputError(f"`{where}.{key}` must be a number, such as 0.9 or 1e-3")
        ends[key] = number
    bounds = Bounds(**ends)
    if bounds.at_least > bounds.at_most:
        raise InputError(f"`{where}` can never be met: no number is {bounds}")
    return bounds if ends else None
