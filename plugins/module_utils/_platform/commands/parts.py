# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a command works with."""

from __future__ import annotations

from typing import NamedTuple

from ..execute.executor import Executor
from ..execute.extension import Extension
from ..execute.history import History
from .mode import Mode


class Parts(NamedTuple):
    """The parts of one run."""

    executor: Executor
    mode: Mode
    extensions: list[Extension]
    history: History
