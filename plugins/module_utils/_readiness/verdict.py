# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The answer to "is it ready?": a state and the reason for it."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum


class State(str, Enum):
    READY = "ready"
    PROGRESSING = "progressing"
    FAILED = "failed"
    TERMINATING = "terminating"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Verdict:
    """`message` is one line, and stays the same while the object does.

    `troubled` marks a progressing object whose trouble often heals, such as a crash loop.
    `note` is something that the user should hear about a ready object, and `warning` something to act on.
    `unproven` marks a verdict that rests on indirect signs of whether the controller has seen the current spec. No
    watch brings those, so a wait looks again by itself.
    """

    state: State
    message: str
    troubled: bool = False
    note: str = ""
    warning: str = ""
    unproven: bool = False


def ready(message: str, note: str = "") -> Verdict:
    return Verdict(State.READY, message, note=note)


def progressing(message: str, troubled: bool = False, unproven: bool = False) -> Verdict:
    return Verdict(State.PROGRESSING, message, troubled=troubled, unproven=unproven)


def failed(message: str) -> Verdict:
    return Verdict(State.FAILED, message)
