# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Times a rehearsal of the published charts from old to new, with their default values, hooks and waits.

    .venv/bin/python -m benchmarks.rehearsal [--charts harbor metallb] [--data ../shared/data]

Memory is the peak of all the run's processes together, with shared pages counted once, plus etcd's files, which are
kept in memory.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from tools.collection import ROOT
from tools.sandbox.programs import control_plane_programs

CHARTS = ("argo-cd", "cert-manager", "cloudnative-pg", "harbor", "ingress-nginx", "kube-prometheus-stack", "metallb")
_SAMPLE_SECONDS = 1.0


def platform(data: Path, age: str, names: list[str]) -> dict[str, object]:
    def component(name: str) -> dict[str, object]:
        chart = next((data / "charts" / age).glob(f"{name}-*.tgz"))
        return {"name": name, "needs": [], "namespace": name, "create_namespace": True, "helm": {"chart": str(chart)}}

    return {"name": "charts", "components": [component(name) for name in names]}


def descendants(pid: int) -> Iterator[Path]:
    folder = Path(f"/proc/{pid}")
    yield folder
    for children in folder.glob("task/*/children"):
        for child in children.read_text().split():
            yield from descendants(int(child))


class Usage:
    """What a process and its descendants use, by program."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        #: The bytes at the moment when their sum was highest.
        self.peak: Counter[str] = Counter()
        self._ticks: dict[tuple[str, Path], int] = {}

    def sample(self) -> None:
        now: Counter[str] = Counter()
        with contextlib.suppress(OSError):
            for process in descendants(self._pid):
                with contextlib.suppress(OSError):
                    self._read(process, now)
        self.peak = max(self.peak, now, key=Counter.total)

    def cpu_seconds(self, program: str) -> float:
        """It misses what a process used after the last sample."""
        return sum(ticks for (name, _process), ticks in self._ticks.items() if name == program) / os.sysconf(
            "SC_CLK_TCK"
        )

    def _read(self, process: Path, now: Counter[str]) -> None:
        name = (process / "comm").read_text().strip()
        self._ticks[name, process] = sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:13]))
        now[name] += 1024 * sum(map(int, re.findall(r"(?m)^Pss: +(\d+)", (process / "smaps_rollup").read_text())))
        for data in re.findall("--data-dir=([^\0]+)", (process / "cmdline").read_text()):
            now[name] += sum(path.stat().st_blocks * 512 for path in Path(data).rglob("*"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--charts", nargs="+", choices=CHARTS, default=list(CHARTS))
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data", help="has charts/old and charts/new")
    parser.add_argument("--keep", type=Path, help="a folder for the platform files, the output and the report")
    options = parser.parse_args()
    if not (options.data / "charts").is_dir():
        parser.error(f"there are no charts in {options.data}")
    programs = control_plane_programs()
    with tempfile.TemporaryDirectory(prefix="slipway-") as scratch:
        folder = (options.keep or Path(scratch)).absolute()
        folder.mkdir(exist_ok=True)
        for age in ("old", "new"):
            (folder / f"{age}.yml").write_text(json.dumps(platform(options.data.absolute(), age, options.charts)))
        (folder / "ansible.cfg").touch()
        variables = (
            f"platform_file=new.yml rehearse_from=old.yml rehearse_report=report.md rehearse_programs={programs}"
        )
        command = [sys.executable, "-m", "ansible", "playbook", "slipway.k8s.rehearse", "-e", variables]
        env = {name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE_", "PYTHON"))}
        env |= {"ANSIBLE_COLLECTIONS_PATH": str(ROOT / "collections"), "ANSIBLE_HOME": f"{scratch}/ansible"}
        env["PATH"] = os.pathsep.join([str(programs), env["PATH"]])
        began = time.monotonic()
        with (folder / "output.txt").open("w") as output:
            run = subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
            usage = Usage(run.pid)
            while run.poll() is None:
                usage.sample()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    run.wait(_SAMPLE_SECONDS)
        seconds, printed = time.monotonic() - began, (folder / "output.txt").read_text()
    if run.returncode:
        print(printed[-6000:], file=sys.stderr)
        return 1
    print(*re.findall(r"(?m)^ *[\d.]+s (?:step: |starting a ).*|^the rehearsal of .*", printed), sep="\n")
    for program, size in usage.peak.most_common():
        print(f"{program:16} {usage.cpu_seconds(program):4.0f} s of CPU time, {size / 1e6:4.0f} MB at the peak")
    cpu, gigabytes = os.times().children_user + os.times().children_system, usage.peak.total() / 1e9
    print(f"{len(options.charts)} charts: {seconds:.0f} s, {cpu:.0f} s of CPU time, {gigabytes:.2f} GB at most")
    return 0


if __name__ == "__main__":
    sys.exit(main())
