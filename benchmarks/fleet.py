# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""How the time and the controller's memory grow with the number of hosts.

Usage: python -m benchmarks.fleet [--hosts 10,100] [--keep FOLDER]

The hosts share one control plane, each with a platform and a namespace of its own. Each size gets a fresh one. A chart
is upgraded on all of them: one plan with a summary, one approved install in waves, and one status. Memory is the peak
of ansible-playbook and its workers together, with the pages that they share counted once.
"""

from __future__ import annotations

import argparse
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ansible_collections.slipway.k8s.plugins.module_utils._platform.review.markdown import LONGEST

from benchmarks.compare.rig import require
from tests.support.charts import write_chart
from tests.support.fleets import Fleet, closing_table
from tests.support.objects import config_map, deployment, secret
from tests.support.platforms import platform
from tools.sandbox import ControlPlane

PLATFORM = platform(
    "{{ inventory_hostname }}",
    "{{ inventory_hostname }}",
    {"name": "web", "create_namespace": True, "restart_on_change": True, "helm": {"chart": "chart"}},
    timeout="5m",
)


def write_release(folder: Path, number: int) -> None:
    objects = [
        config_map("settings", data={"release": f"r{number}"}),
        secret("db", password=f"password-of-release-{number}"),
        deployment("web", replicas=0, image=f"web:{number}", envFrom=[{"secretRef": {"name": "db"}}]),
    ]
    write_chart(folder / "chart", {"all.yaml": objects}, version=f"{number}.0.0")


def megabytes_of(pid: int) -> float:
    """The proportional set size of a process and its descendants."""
    with suppress(OSError, IndexError):
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().partition("\nPss:")[2].split()[0]) / 1024
        children = (
            child for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()
        )
        return own + sum(megabytes_of(int(child)) for child in children)
    return 0


def measure(fleet: Fleet, playbook: str, **variables: Any) -> tuple[float, float, Any]:
    peak, ended, began = 0.0, threading.Event(), time.monotonic()
    with fleet.start(playbook, **variables) as process:

        def watch() -> None:
            nonlocal peak
            while not ended.wait(0.25):
                peak = max(peak, megabytes_of(process.pid))

        threading.Thread(target=watch, daemon=True).start()
        run = process.finish(3600)
        ended.set()
    require(run.rc == 0, run.output[-3000:])
    return time.monotonic() - began, peak, run


def steps(fleet: Fleet, count: int) -> Iterator[tuple[str, float, float]]:
    write_release(fleet.folder, 1)
    measure(fleet, "install")
    write_release(fleet.folder, 2)

    seconds, peak, _run = measure(fleet, "plan", plan_file="plans/plan.json", plan_summary="fleet.md")
    summary = (fleet.folder / "fleet.md").read_text()
    require(len(summary) <= LONGEST and f"**{count} will change" in summary and "password-of" not in summary, summary)
    yield f"plan, with a summary of {len(summary):,} characters", seconds, peak

    seconds, peak, run = measure(
        fleet, "install", install_approved_plan="plans/plan.json", slipway_serial=[1, 5, "100%"]
    )
    require(list(closing_table(run).values()) == ["done"] * count, run.output[-3000:])
    yield "approved install in waves", seconds, peak

    seconds, peak, run = measure(fleet, "status", status_report="status.md")
    require((fleet.folder / "status.md").read_text().count("ready, app-2.0.0") == count, run.output[-3000:])
    yield "status", seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", default="10,100")
    parser.add_argument("--keep", type=Path, help="a folder that gets each size's summary and status report")
    options = parser.parse_args()
    print("| hosts | run | seconds | seconds a host | peak MB |\n| --- | --- | --- | --- | --- |")
    for count in map(int, options.hosts.split(",")):
        with ControlPlane() as cluster, tempfile.TemporaryDirectory() as folder:
            fleet = Fleet(cluster, Path(folder), {f"edge-{number:03}": {} for number in range(count)}, PLATFORM)
            for title, seconds, peak in steps(fleet, count):
                print(f"| {count} | {title} | {seconds:.1f} | {seconds / count:.2f} | {peak:.0f} |", flush=True)
            for name in ("fleet", "status") if options.keep else ():
                options.keep.mkdir(parents=True, exist_ok=True)
                shutil.copy(fleet.folder / f"{name}.md", options.keep / f"{name}-{count}.md")


if __name__ == "__main__":
    main()
