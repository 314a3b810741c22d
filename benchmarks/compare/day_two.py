# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What plans, approval and history cost, each against the same run without it."""

from __future__ import annotations

import base64
import re
from dataclasses import replace
from pathlib import Path

import yaml

from tests.support.api import Api

from .contenders import Command, our_playbook
from .rig import BenchmarkError, Measurement, Rig
from .rounds import Round
from .workloads import Workload

PLAIN, WITHOUT_HISTORY, APPROVED = "plain", "without history", "approved"
_REVISIONS = 10
_PACKS = "slipway.dev/history=bench"


def play(workload: Workload, variant: str) -> Round:
    """An install, a second install, and a plan of the unchanged platform."""
    with Rig() as rig:
        folder, history = rig.supervisor.scratch(), {"history": 0} if variant == WITHOUT_HISTORY else {}
        plan = _playbook("plan", workload, folder, f"plan_file={folder / 'plan.json'}", **history)
        approval = f"install_approved_plan={folder / 'plan.json'}" if variant == APPROVED else ""
        install = _playbook("install", workload, folder, approval, **history)
        rig.measure(plan)  # in every variant, since it warms the server up
        phases: list[Measurement] = [rig.measure(command) for command in (install, install, plan)]
    return Round(phases, [])


def space(workload: Workload) -> tuple[int, int]:
    """The bytes that one revision takes, and ten that differ in one image of the first component."""
    with Rig() as rig:
        folder, sizes = rig.supervisor.scratch(), []
        first, *others = workload.components
        text, path = Path(first["manifests"][0]).read_text(), folder / "changed.yaml"
        changed = replace(workload, components=[{**first, "manifests": [str(path)]}, *others])
        for number in range(_REVISIONS):
            path.write_text(re.sub(r"(?m)^( +image: \S+)$", rf"\g<1>-{number}", text, count=1))
            rig.measure(_playbook("install", changed, folder, ""))
            packs = Api(rig).list("v1", "Secret", None, _PACKS)
            sizes.append(sum(len(base64.b64decode(pack["data"]["pack"])) for pack in packs))
    if len(set(sizes)) < _REVISIONS:
        raise BenchmarkError("an install stored no revision")
    return sizes[0], sizes[-1]


def _playbook(name: str, workload: Workload, folder: Path, variable: str, **keys: int) -> Command:
    path = folder / "platform.yml"
    path.write_text(yaml.safe_dump({"name": "bench", "components": workload.components, **keys}))
    return our_playbook(f"slipway.k8s.{name}", "-e", f"platform_file={path} {variable}")
