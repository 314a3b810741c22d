# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a plan is, and the steps that arrange other steps.

A planner is a generator. It reads the cluster, yields a step, and gets back what that step came to, or its error. So
each `yield` is a barrier: what comes after it is planned with what is known by then. A planner cannot write, and is
not told whether the Writer carries its steps out or a Forecast only lists them.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar, cast

from ...._client.objects import Object
from ...model.component import Component
from ...model.graph import Graph
from ..change import Change
from ..result import Report

_T = TypeVar("_T")


class Step:
    """One thing that a run does. Each class of step says what its planner gets back, unless that is None."""


#: The steps of some piece of work, and the value that the work comes to.
Plan = Generator[Step, Any, _T]


@dataclass(frozen=True)
class EachComponent(Step):
    """Carries out each component's plan once all that it needs has succeeded. A plan returns the verdict."""

    needs: Graph
    reports: Mapping[str, Report]
    plan_of: Callable[[str], Plan[str]]
    done: Collection[str] = ()
    #: Plans what comes before the components that start at the same moment.
    before_batch: Callable[[list[str]], Plan[None]] | None = None


@dataclass(frozen=True)
class Together(Step):
    """Carries out these plans side by side, and gives back their values.

    A value that is a Change is entered in the result and counted in `report`, also if another plan fails.
    """

    plans: Sequence[Plan[Any]]
    report: Report | None = None


@dataclass(frozen=True)
class Gated(Step):
    """Carries out a plan whose waits share their watches, and gives back its value."""

    component: Component
    plan: Plan[Any]
    #: Plans what to do about an object that a wait has seen unready.
    on_unready: Callable[[Object], Plan[None]]
    #: Plans how to make an object's controller look at it again, and returns the object as written.
    refresh: Callable[[Object], Plan[Object | None]] | None = None


@dataclass(frozen=True)
class Deferred(Step):
    """A plan that can be made only when the steps before it have really been carried out.

    A forecast does not look inside. It lists `change` for the whole of it, and gives back `expected`.
    """

    plan: Plan[Any]
    change: Change | None = None
    expected: Any = None


@dataclass(frozen=True)
class Announce(Step):
    """Prints a line of progress. Check mode prints `when_planning` in its place, if there is one."""

    component: str
    text: str
    when_planning: str = ""


@dataclass(frozen=True)
class Pause(Step):
    """Asks the role to run a task file, unless it has. Gives back whether the run must pause for that."""

    hook: str
    component: str
    file: str
    timeout: float
    changed: bool
    partial: bool = False


def no_steps() -> Plan[None]:
    yield from ()


def drive(plan: Plan[_T], carry_out: Callable[[Step], Any]) -> _T:
    """Hands each step of a plan to `carry_out`, and its value or its error back to the planner."""
    resume: Callable[[], Step] = partial(next, plan)
    while True:
        try:
            step = resume()
        except StopIteration as end:
            return cast(_T, end.value)
        try:
            resume = partial(plan.send, carry_out(step))
        except Exception as error:
            resume = partial(plan.throw, error)
