# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The benchmarks count what a contender does, and give no figure for work that was not done."""

import sys

import pytest

from benchmarks.compare import charts, contenders, tables, workloads
from benchmarks.compare.breakdown import BreakdownRig
from benchmarks.compare.rig import BenchmarkError, Measurement
from benchmarks.compare.rounds import play
from tools.collection import ROOT
from tools.sandbox.processes import run


@pytest.mark.parametrize("name", ["compare", "fleet", "problems", "rehearsal"])
def test_a_benchmark_starts_outside_of_pytest(name):
    assert "usage:" in run([sys.executable, "-m", f"benchmarks.{name}", "--help"], cwd=ROOT).stdout


def test_a_round_counts_and_breaks_down_only_the_contenders_requests(tmp_path):
    rig = BreakdownRig()
    phases = play(workloads.many(tmp_path, 4), contenders.kubectl, rig=rig).phases
    assert [phase.writes for phase in phases] == [4, 4, 4]
    assert all(4 <= phase.requests < 30 and phase.megabytes > 10 for phase in phases)
    assert len(rig.breakdowns) == 3
    assert all(min(part.before, part.during, part.after, part.client_cpu) > 0 for part in rig.breakdowns)
    assert sum(part.server_cpu for part in rig.breakdowns) > 0


def test_a_teardown_that_does_nothing_is_caught(tmp_path):
    def idler(workload, folder):
        return contenders.kubectl(workload, folder)[0], contenders.Command(["true"])

    with pytest.raises(BenchmarkError, match=r"the teardown left .*many-00000"):
        play(workloads.many(tmp_path, 1), idler)


def test_each_share_is_held_against_its_target():
    results = {
        name: [Measurement(seconds, 50, 9, 3) for seconds in times]
        for name, times in {"slipway": (1, 1, 3), "kubectl": (2, 2, 2)}.items()
    }
    lines = tables.comparison(results, (0.5, 0.4, 2)).splitlines()
    assert lines[2] == "| slipway | 1.00 / 1.00 / 3.00 | 50 / 50 / 50 | 9 / 9 / 9 | 3 / 3 / 3 |"
    assert lines[-3:] == [
        "| install | 0.50 | 0.5 | met |",
        "| second install | 0.50 | 0.4 | **missed** |",
        "| teardown | 1.50 | 2 | met |",
    ]


def test_a_chart_that_is_not_upgraded_is_caught_also_at_a_distance(shared_data):
    old, new, *_later = charts.phases(shared_data, ("ingress-nginx",))
    rig = BreakdownRig(delay=0.001)
    with pytest.raises(BenchmarkError, match=r"Helm lists .*ingress-nginx-.*, not .*ingress-nginx-"):
        charts.play([old, new], lambda components, folder: charts.helm_script(old, folder), rig)
    assert len(rig.breakdowns) == 2
