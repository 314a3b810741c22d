# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What looking for problems adds to a plan, on six published charts and on many workloads.

Usage: python -m benchmarks.problems [--rounds 3] [--workloads 200] [--charts cert-manager,metallb] [--data FOLDER]

A plan looks for problems after its forecast, and does nothing else meanwhile. That part is timed in this process, and
compared with the rest of the time that the playbook `plan` takes for the same platform.
"""

from __future__ import annotations

import argparse
import os
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any
from unittest.mock import patch

from ansible_collections.slipway.k8s.plugins.module_utils._platform.commands.review import Review

from benchmarks.compare.charts import NAMES
from benchmarks.compare.rig import require
from tests.support.ansible import run_playbook
from tests.support.api import Api
from tests.support.platforms import component, install, platform, succeeds, write_files
from tests.support.real_charts import real_charts
from tests.support.usual_values import USUAL, with_values
from tests.support.workloads import workload
from tools.collection import ROOT
from tools.sandbox import ControlPlane

Definition = dict[str, Any]
TARGET = 0.15


def seconds_for_problems(cluster: ControlPlane, definition: Definition) -> tuple[float, dict[str, Any]]:
    spent, search = [], Review.keys_of_plan

    def timed(review: Review) -> dict[str, Any]:
        start = time.monotonic()
        found = search(review)
        spent.append(time.monotonic() - start)
        return found

    with patch.object(Review, "keys_of_plan", timed):
        plan = succeeds(install(cluster, definition, check=True))["plan"]
    return spent[0], plan


def seconds_for_the_playbook(cluster: ControlPlane, definition: Definition) -> float:
    folder = cluster.supervisor.scratch()
    write_files(folder, {"platform.yml": definition})
    start = time.monotonic()
    run = run_playbook(cluster, "plan", {"platform_file": str(folder / "platform.yml")})
    require(run.rc == 0, run.output[-3000:])
    return time.monotonic() - start


def cases(cluster: ControlPlane, options: argparse.Namespace) -> Iterator[tuple[str, Definition, int]]:
    """Each with the unused values that its plan must find. The cluster is brought to the state before each."""
    names = options.charts.split(",")
    old, new = real_charts(options.data, "old", names), with_values(real_charts(options.data, "new", names), USUAL)
    succeeds(install(cluster, old))
    yield "charts, an upgrade", new, 0
    succeeds(install(cluster, new))
    yield "charts, no change", new, 0
    # The schema of cert-manager refuses an unknown value by itself.
    misspelt = {name: {"replicaConut": 2} for name in names if name != "cert-manager"}
    yield "charts, a misspelt value in one", with_values(new, dict(list(misspelt.items())[:1])), 1
    yield "charts, a misspelt value in each", with_values(new, misspelt), len(misspelt)
    workloads = (workload(name=f"web-{number}", replicas=0) for number in range(options.workloads))
    many = platform("many", Api(cluster).create_namespace(), component("web", *workloads, wait=False))
    yield f"{options.workloads} Deployments, new", many, 0
    succeeds(install(cluster, many))
    yield f"{options.workloads} Deployments, no change", many, 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workloads", type=int, default=200)
    parser.add_argument("--charts", default=",".join(NAMES))
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    options = parser.parse_args()
    with ControlPlane() as cluster:
        os.environ["PATH"] = cluster.env()["PATH"]
        print(f"| seconds | the whole plan | problems | they add (target: {TARGET:.0%}) |\n| --- | --- | --- | --- |")
        for title, definition, unused in cases(cluster, options):
            wholes, parts = [], []
            for _round in range(options.rounds):
                wholes.append(seconds_for_the_playbook(cluster, definition))
                seconds, plan = seconds_for_problems(cluster, definition)
                parts.append(seconds)
                found = [problem["name"] for problem in plan["problems"] if problem["rule"] == "unused-value"]
                require(len(found) == unused, f"{title}: the plan names the values {found}")
            whole, part = median(wholes), median(parts)
            print(f"| {title} | {whole:.2f} | {part:.2f} | {part / (whole - part):.0%} |", flush=True)


if __name__ == "__main__":
    main()
