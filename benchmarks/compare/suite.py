# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The benchmarks. Each returns Markdown."""

from __future__ import annotations

import statistics
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tests.support.api import Api
from tests.support.widgets import Widgets, set_ready

from . import charts as published_charts
from . import day_two, rendering, workloads
from . import served as served_charts
from .breakdown import COLUMNS, BreakdownRig, median_breakdown
from .contenders import CONTENDERS, HASTY, OURS, our_playbook, save_playbook, slipway, their_playbook
from .growth import record_bytes, rollback_cost
from .rig import Measurement, Rig
from .rounds import PHASES, Round, median, medians, play, settle
from .tables import COSTS, against, comparison, costs, table
from .workloads import WIDGETS, Workload


@dataclass(frozen=True)
class Sizes:
    chain: int = 20
    many: int = 1000
    groups: int = 100
    foreign: int = 10_000
    namespaces: int = 200
    components: int = 500
    charts: int = 40


@dataclass(frozen=True)
class Settings:
    folder: Path
    data: Path
    contenders: list[str]
    repeats: int
    sizes: Sizes
    #: The seconds that are added to each round trip to the API server.
    delay: float


def charts(settings: Settings) -> str:
    if not (settings.data / "charts").is_dir():
        return f"Left out: {settings.data} does not hold charts/. `--data` names another folder."
    steps = published_charts.phases(settings.data)
    chosen = {name: contender for name, contender in published_charts.CONTENDERS.items() if name in settings.contenders}
    plays = {name: partial(published_charts.play, steps, contender) for name, contender in chosen.items()}
    phases = published_charts.PHASES
    return f"As {' / '.join(phases)}.\n\n{_race(plays, published_charts.TARGETS, phases, settings)}"


def served(settings: Settings) -> str:
    return _race_served(served_charts.play, served_charts.TARGETS, served_charts.PHASES, settings)


def first(settings: Settings) -> str:
    return _race_served(served_charts.play_first, (1,), ("the first install from a machine",), settings)


def render(settings: Settings) -> str:
    if not (settings.data / "charts").is_dir():
        return f"Left out: {settings.data} does not hold charts/. `--data` names another folder."
    return rendering.compare(settings.data, settings.repeats)


def chain(settings: Settings) -> str:
    return _compare(workloads.chain(settings.folder, settings.sizes.chain), settings)


def real(settings: Settings) -> str:
    if not _has_published_data(settings):
        return f"Left out: {settings.data} does not hold argo-cd/ and kube-prometheus/. `--data` names another folder."
    return _compare(workloads.real(settings.folder, settings.data), settings)


def many(settings: Settings) -> str:
    return _compare(workloads.many(settings.folder, settings.sizes.many), settings)


def scale(settings: Settings) -> str:
    counts = settings.sizes.many, settings.sizes.many * 10
    plays = {f"{count:,}": partial(play, workloads.many(settings.folder, count), slipway) for count in counts}
    results = _in_turns(plays, settings)
    small, large = map(medians, results.values())
    pairs = zip(PHASES, small, large, strict=True)
    growth = [[f"{phase}, times as long", *against(more.seconds / few.seconds, 12)] for phase, few, more in pairs]
    memory = ["peak MB", *against(max(phase.megabytes for phase in large), 300, ".0f")]
    limits = table(["with ten times the objects", "measured", "at most", "target"], [*growth, memory])
    return f"{_costs_table('ConfigMaps', results)}\n\n{limits}"


def crowded(settings: Settings) -> str:
    sizes = settings.sizes

    def groups(rig: Rig) -> None:
        _create(rig, [Widgets(group=f"group-{number}.test").crd() for number in range(sizes.groups)])

    def foreign(rig: Rig) -> None:
        _create(rig, [workloads.config_map(f"foreign-{number:05}") for number in range(sizes.foreign)])

    clusters = {
        "empty": settle,
        f"{sizes.groups} more API groups": groups,
        f"{sizes.foreign:,} other ConfigMaps in the namespace": foreign,
    }
    workload = workloads.many(settings.folder, sizes.many)
    plays = {name: partial(play, workload, slipway, furnish) for name, furnish in clusters.items()}
    return _costs_table(f"cluster for {sizes.many:,} ConfigMaps", _in_turns(plays, settings))


def namespaces(settings: Settings) -> str:
    rows = []
    for count in (settings.sizes.namespaces // 10, settings.sizes.namespaces):
        workload = workloads.namespaces(settings.folder, count)
        rigs = [BreakdownRig(settings.delay) for _ in range(settings.repeats)]
        seconds, _megabytes, requests, _writes = costs(medians([play(workload, slipway, rig=rig) for rig in rigs])[-1:])
        cpu = median_breakdown([rig.breakdowns[-1] for rig in rigs])
        rows.append([str(count), seconds, requests, f"{cpu.client_cpu:.2f}", f"{cpu.server_cpu:.2f}"])
    return table(["Namespaces torn down", "seconds", "requests", *COLUMNS[-2:]], rows)


def task(settings: Settings) -> str:
    options = [{"api_version": WIDGETS.api_version, "kind": WIDGETS.kind, "namespace": "default", "name": "ready"}]
    ours = save_playbook(settings.folder / "ours.yml", "slipway.k8s.wait_ready", options)
    theirs = save_playbook(settings.folder / "theirs.yml", "kubernetes.core.k8s_info", options)
    commands = {"wait_ready": our_playbook(ours), "k8s_info": their_playbook(theirs, tuned=True)}
    commands["debug, for Ansible's own start"] = our_playbook(
        save_playbook(settings.folder / "none.yml", "debug", [{}])
    )
    runs: dict[str, list[Measurement]] = {name: [] for name in commands}
    with Rig(settings.delay) as rig:
        api = Api(rig)
        api.create(WIDGETS.crd())
        set_ready(api, api.apply(WIDGETS.instance("ready", "default")))
        for _ in range(1 + settings.repeats):
            for name, command in commands.items():
                runs[name].append(rig.measure(command))
    results = {name: median(measured[1:]) for name, measured in runs.items()}  # the first fills k8s_info's cache
    rows = table(["a playbook of one task", *COSTS], ([name, *costs([result])] for name, result in results.items()))
    share = against(results["wait_ready"].seconds / results["k8s_info"].seconds, 1)
    return f"{rows}\n\n{table(['share of the time of k8s_info', 'at most', 'target'], [share])}"


def handoff(settings: Settings) -> str:
    workload = workloads.chain(settings.folder, settings.sizes.chain)
    rounds = _in_turns({OURS: partial(play, workload, slipway)}, settings)[OURS]
    gaps = [gap * 1000 for one in rounds for gap in one.handoffs]
    row = [str(len(gaps)), f"{max(gaps):.0f}", *against(statistics.median(gaps), 50, ".0f")]
    return table(["steps from Ready to the next create", "longest ms", "median ms", "at most", "target"], [row])


def upgrades(settings: Settings) -> str:
    loads, space = [workloads.many(settings.folder, settings.sizes.many)], ""
    if _has_published_data(settings):
        loads.append(workloads.real(settings.folder, settings.data))
        one, ten = day_two.space(loads[-1])
        row = [f"{one // 1000} kB", f"{ten // 1000} kB", *against(ten / one, 1.5)]
        space = "\n\n" + table(["one revision of real", "ten", "times as much", "at most", "target"], [row])
    rows = []
    for workload in loads:
        variants = (day_two.PLAIN, day_two.WITHOUT_HISTORY, day_two.APPROVED)
        rounds = _in_turns({variant: partial(day_two.play, workload, variant) for variant in variants}, settings)
        plain, bare, approved = (medians(rounds[variant]) for variant in variants)
        pairs = {
            "install, with and without history": (plain[0], bare[0], 1.05),
            "second install, with and without history": (plain[1], bare[1], 1),
            "install, with and without approval": (approved[0], plain[0], 1.1),
            "a plan of no changes, and the second install": (plain[2], plain[1], 1),
        }
        for name, (one_run, other, limit) in pairs.items():
            seconds, _megabytes, requests, _writes = costs([one_run, other])
            rows.append([workload.name, name, requests, seconds, *against(one_run.seconds / other.seconds, limit)])
    return table(["workload", "compared", "requests", "seconds", "share", "at most", "target"], rows) + space


def outputs(settings: Settings) -> str:
    loads = {"plain": workloads.chain, "each uses the last one's output": workloads.fed_chain}
    plays = {
        name: partial(play, build(settings.folder, settings.sizes.chain), slipway) for name, build in loads.items()
    }
    results = _in_turns(plays, settings)
    plain, fed = map(medians, results.values())
    share = table(["install, times as long", "at most", "target"], [against(fed[0].seconds / plain[0].seconds, 1.2)])
    return f"{_costs_table('chain', results)}\n\n{share}"


def growth(settings: Settings) -> str:
    components, charts = settings.sizes.components, settings.sizes.charts
    (cpu, requests), (more_cpu, more_requests) = map(rollback_cost, (components // 10, components))
    sent, more_sent = map(record_bytes, (charts // 10, charts))
    measured = {
        f"CPU seconds to roll back {components // 10} and {components} components": (cpu, more_cpu),
        "requests for the same": (requests, more_requests),
        f"kB sent to the record to upgrade {charts // 10} and {charts} charts": (sent / 1000, more_sent / 1000),
    }
    rows = [[name, f"{few:.1f}", f"{many:.1f}", *against(many / few, 12)] for name, (few, many) in measured.items()]
    return table(["measured", "few", "many", "times as much", "at most", "target"], rows)


_ALL = (
    charts,
    served,
    first,
    render,
    chain,
    real,
    many,
    scale,
    crowded,
    namespaces,
    task,
    handoff,
    upgrades,
    outputs,
    growth,
)
BENCHMARKS = {benchmark.__name__: benchmark for benchmark in _ALL}


def _has_published_data(settings: Settings) -> bool:
    return (settings.data / "kube-prometheus/setup").is_dir()


def _compare(workload: Workload, settings: Settings) -> str:
    names = [name for name in settings.contenders if name in CONTENDERS and (name != HASTY or workload.goes_at_once)]
    plays = {name: partial(play, workload, CONTENDERS[name], None) for name in names}
    return _race(plays, workload.targets, PHASES, settings)


def _race_served(
    play: Callable[[Path, served_charts.ServedContender, Rig], Round],
    targets: Sequence[float],
    phases: Sequence[str],
    settings: Settings,
) -> str:
    if not (settings.data / "charts").is_dir():
        return f"Left out: {settings.data} does not hold charts/. `--data` names another folder."
    chosen = {name: contender for name, contender in served_charts.CONTENDERS.items() if name in settings.contenders}
    plays = {name: partial(play, settings.data, contender) for name, contender in chosen.items()}
    race = _race(plays, targets, phases, replace(settings, delay=served_charts.ROUND_TRIP))
    return f"As {' / '.join(phases)}, always with {served_charts.ROUND_TRIP * 1000:.0f} ms of delay.\n\n{race}"


def _race(
    plays: Mapping[str, Callable[[Rig], Round]], targets: Sequence[float], phases: Sequence[str], settings: Settings
) -> str:
    """The contenders' costs, our share of their time, and where the time goes."""
    rigs: dict[str, list[BreakdownRig]] = {name: [] for name in plays}

    def one(name: str) -> Round:
        rigs[name].append(BreakdownRig(settings.delay))
        return plays[name](rigs[name][-1])

    rounds = _in_turns({name: partial(one, name) for name in plays}, settings)
    rows = [
        [
            phase,
            name,
            *(f"{seconds:.2f}" for seconds in median_breakdown([rig.breakdowns[number] for rig in rigs[name]])),
        ]
        for number, phase in enumerate(phases)
        for name in plays
    ]
    results = {name: medians(measured) for name, measured in rounds.items()}
    return f"{comparison(results, targets, phases)}\n\n{table(['seconds', 'contender', *COLUMNS], rows)}"


def _in_turns(plays: Mapping[str, Callable[[], Round]], settings: Settings) -> dict[str, list[Round]]:
    """Taking turns spreads the machine's slow spells over all of them."""
    results: dict[str, list[Round]] = {name: [] for name in plays}
    for repeat in range(1, settings.repeats + 1):
        for name, one in plays.items():
            print(f"  {name}, round {repeat} of {settings.repeats}: ", end="", file=sys.stderr, flush=True)
            results[name].append(one())
            print(f"{costs(results[name][-1].phases)[0]} s", file=sys.stderr)
    return results


def _costs_table(title: str, results: dict[str, list[Round]]) -> str:
    return table([title, *COSTS], ([name, *costs(medians(rounds))] for name, rounds in results.items()))


def _create(rig: Rig, objects: list[workloads.Object]) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(Api(rig).create, objects))
    settle(rig)
