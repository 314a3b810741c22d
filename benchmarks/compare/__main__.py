# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Time Slipway beside helmfile, Helm, kubectl and kubernetes.core, and print the results as Markdown.

charts              each contender installs six charts, upgrades them, runs again and changes one value (a default)
served              the six charts from a repository, 50 ms away, in order and waiting for Pods (a default)
first               the install of served, from a machine with nothing compiled or cached
render              the six charts with no cluster, beside `helmfile template`
chain, real, many   each contender installs, installs again and tears down (defaults)
scale               Slipway with ten times the ConfigMaps
crowded             Slipway among many API groups, and among many objects of others
namespaces          the teardown of many Namespaces
task                one wait_ready task beside one kubernetes.core.k8s_info task
handoff             the time from one custom resource turning Ready to the next being created
upgrades            what plans, approval and history cost
outputs             the chain, with and without an output passed at each step
growth              a rollback of ten times the components, and the record under ten times the charts
all                 every one of these
"""

from __future__ import annotations

import argparse
import os
import platform
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from tools.sandbox import SandboxError
from tools.sandbox.programs import kubernetes_version

from . import charts, contenders
from .rig import BenchmarkError
from .suite import BENCHMARKS, Settings, Sizes
from .workloads import PUBLISHED

CONTENDERS = [*{**contenders.CONTENDERS, **charts.CONTENDERS}]


def main() -> int:
    options = _options()
    sizes = (
        Sizes(chain=3, many=10, groups=3, foreign=30, namespaces=10, components=10, charts=10)
        if options.tiny
        else Sizes()
    )
    print(
        f"{os.cpu_count()} cores, Python {platform.python_version()}, ansible-core {version('ansible-core')}, "
        f"Kubernetes {kubernetes_version()}. Medians of {options.repeats}, as install / second install / teardown. "
        f"{options.delay} ms of delay. Memory is the peak of the largest process."
        f"{' Tiny sizes: the figures mean nothing.' if options.tiny else ''}"
    )
    failed = False
    with tempfile.TemporaryDirectory(prefix="slipway-bench-") as folder:
        settings = Settings(
            Path(folder), options.data.resolve(), options.contenders, options.repeats, sizes, options.delay / 1000
        )
        for name in BENCHMARKS if "all" in options.benchmarks else options.benchmarks:
            print(f"\n## {name}\n", flush=True)
            try:
                print(BENCHMARKS[name](settings), flush=True)
            except (BenchmarkError, SandboxError) as error:
                print(f"Failed: {error}", flush=True)
                failed = True
    return int(failed)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.compare", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument(
        "benchmarks", nargs="*", default=["charts", "served", "chain", "real", "many"], metavar="BENCHMARK"
    )
    parser.add_argument(
        "--contenders", type=lambda text: text.split(","), default=CONTENDERS, help=",".join(CONTENDERS)
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--data", type=Path, default=PUBLISHED, help="holds argo-cd/, kube-prometheus/ and charts/")
    parser.add_argument(
        "--delay",
        type=int,
        default=0,
        metavar="MS",
        help="added to each round trip",
    )
    parser.add_argument("--tiny", action="store_true", help="a few objects, to try the harness")
    options = parser.parse_args()
    for given, known in ((options.benchmarks, [*BENCHMARKS, "all"]), (options.contenders, CONTENDERS)):
        if unknown := [name for name in given if name not in known]:
            parser.error(f"'{unknown[0]}' is not one of {', '.join(known)}")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    if options.delay < 0:
        parser.error("--delay must not be negative")
    return options


if __name__ == "__main__":
    sys.exit(main())
