# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A Trial's objective and its metrics' values, which are text. Readiness needs them too, so they are defined there."""

from __future__ import annotations

from .._readiness.numbers import finite_number, parse_number
from .._readiness.observation import DEFAULT_STRATEGY, STRATEGIES, UNAVAILABLE

__all__ = ["DEFAULT_STRATEGY", "STRATEGIES", "UNAVAILABLE", "finite_number", "parse_number"]
