# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One contender's install, second install and teardown on a fresh sandbox, with proof that each was done."""

from __future__ import annotations

import contextlib
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from tests.support.api import Api, ApiError
from tests.support.waiting import eventually
from tests.support.widgets import WidgetController

from .contenders import Contender
from .rig import Measurement, Rig, require
from .workloads import CONTROLLER_SECONDS, WIDGETS, Object, Workload

PHASES = ("install", "second install", "teardown")
Name = tuple[str, str, str, str]


@dataclass(frozen=True)
class Round:
    phases: list[Measurement]
    #: In a chain, the seconds from each Widget turning Ready to the next being created.
    handoffs: list[float]


def play(
    workload: Workload, contender: Contender, furnish: Callable[[Rig], None] | None = None, rig: Rig | None = None
) -> Round:
    """`furnish` puts other people's things on the cluster first. A `rig` that is given must not have started."""
    wanted = {(obj["apiVersion"], obj["kind"], space, obj["metadata"]["name"]) for obj, space in workload.objects()}
    with rig or Rig() as rig, _controller(rig, workload) as controller:
        if furnish:
            furnish(rig)
        api, folder = Api(rig), rig.supervisor.scratch()
        install, teardown = contender(workload, folder)

        first = rig.measure(install)
        made = _live(api, wanted)
        require(made.keys() == wanted, f"the install left out {sorted(wanted - made.keys())[:5]}")
        require(not workload.chain or all(map(_is_ready, made.values())), "the install ended before all was ready")
        handoffs = _gaps(controller, workload.chain, "ready", "created")

        second = rig.measure(install)
        require(_uids(_live(api, wanted)) == _uids(made), "the second install removed or replaced objects")

        last = rig.measure(teardown)
        left = _live(api, wanted)
        require(not left, f"the teardown left {sorted(left)[:5]}")
        _gaps(controller, workload.chain[::-1], "drained", "deleting")
    return Round([first, second, last], handoffs)


def medians(rounds: list[Round]) -> list[Measurement]:
    return [median(list(phase)) for phase in zip(*(one.phases for one in rounds), strict=True)]


def median(runs: list[Measurement]) -> Measurement:
    return Measurement(*map(statistics.median, zip(*runs, strict=True)))


def settle(rig: Rig) -> None:
    """Make new CRDs old ones: the garbage collector learns of them, and the server stops delaying their creates."""
    rig.restart_controller_manager()
    time.sleep(5)


@contextlib.contextmanager
def _controller(rig: Rig, workload: Workload) -> Iterator[WidgetController]:
    api = Api(rig)
    controller = WidgetController(api, WIDGETS, CONTROLLER_SECONDS, finalizer=True, drain_after=CONTROLLER_SECONDS)
    if workload.chain:
        api.create(WIDGETS.crd())
        settle(rig)
    with controller if workload.chain else contextlib.nullcontext():
        yield controller


def _live(api: Api, wanted: set[Name]) -> dict[Name, Object]:
    """Those of the objects that exist, terminating or not."""
    found = {}
    for api_version, kind in {name[:2] for name in wanted}:
        try:
            listed = api.list(api_version, kind)
        except ApiError as error:
            if error.status != 404:  # its CRD has gone
                raise
            continue
        by_name = {(obj["metadata"].get("namespace"), obj["metadata"]["name"]): obj for obj in listed}
        for name in (name for name in wanted if name[:2] == (api_version, kind)):
            if obj := by_name.get(name[2:]) or by_name.get((None, name[3])):
                found[name] = obj
    return found


def _gaps(controller: WidgetController, names: tuple[str, ...], ended: str, began: str) -> list[float]:
    """The time from each Widget's `ended` to the next one's `began`, which must not come first."""
    eventually(lambda: all(controller.time_of(event, name) for name in names for event in (ended, began)))
    gaps = [controller.time_of(began, later) - controller.time_of(ended, name) for name, later in pairwise(names)]
    require(all(gap > 0 for gap in gaps), f"a Widget was {began} before its predecessor was {ended}")
    return gaps


def _uids(objects: dict[Name, Object]) -> dict[Name, str]:
    return {name: obj["metadata"]["uid"] for name, obj in objects.items()}


def _is_ready(obj: Object) -> bool:
    return any(condition["status"] == "True" for condition in obj.get("status", {}).get("conditions", []))
