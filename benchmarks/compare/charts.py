# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Six published charts, installed and upgraded by Slipway, helmfile and a script of Helm commands."""

from __future__ import annotations

import json
import shlex
from collections.abc import Callable
from pathlib import Path

import yaml

from tests.support.api import Api
from tests.support.real_charts import VALUES, real_charts
from tools.sandbox.processes import run
from tools.sandbox.programs import helmfile_program

from .contenders import OURS, Command, slipway_install
from .rig import Rig, require
from .rounds import Round
from .workloads import Object

NAMES = tuple(name for name in VALUES if name != "harbor")
PHASES = ("install", "upgrade", "again", "one value changed")
#: Our share of helmfile's time, at most, for each phase.
TARGETS = (0.9, 0.9, 0.2, 0.35)
_CHANGED, _REPLICAS = "cert-manager", 2

#: Writes its files into a folder, and returns the command that puts these components on the cluster.
ChartContender = Callable[[list[Object], Path], Command]


def helmfile(components: list[Object], folder: Path) -> Command:
    """With its defaults, by which it works on all releases at once."""
    releases = [
        {
            "name": component["name"],
            "namespace": component["namespace"],
            "chart": component["helm"]["chart"],
            "values": [values_file(component, folder)],
        }
        for component in components
    ]
    return helmfile_command({"releases": releases}, folder, "sync")


def helmfile_command(content: Object, folder: Path, *arguments: str) -> Command:
    path = folder / "helmfile.yaml"
    path.write_text(yaml.safe_dump(content))
    return Command(
        [str(helmfile_program()), f"--file={path}", *arguments], {"HELMFILE_UPGRADE_NOTICE_DISABLED": "true"}
    )


def helm_script(components: list[Object], folder: Path) -> Command:
    def line(it: Object) -> str:
        flags = ["--create-namespace", f"--namespace={it['namespace']}", f"--values={values_file(it, folder)}"]
        return shlex.join(["helm", "upgrade", "--install", it["name"], it["helm"]["chart"], *flags])

    return Command(["sh", "-ec", "\n".join(map(line, components))])


CONTENDERS: dict[str, ChartContender] = {OURS: slipway_install, "helmfile": helmfile, "helm": helm_script}


def phases(data: Path, names: tuple[str, ...] = NAMES) -> list[list[Object]]:
    """The components of each phase."""
    old, new = (real_charts(data, age, names)["components"] for age in ("old", "new"))
    changed = [
        {
            **component,
            "helm": {**component["helm"], "values": {**component["helm"]["values"], "replicaCount": _REPLICAS}},
        }
        if component["name"] == _CHANGED
        else component
        for component in new
    ]
    return [old, new, new, changed]


def play(steps: list[list[Object]], contender: ChartContender, rig: Rig) -> Round:
    """One contender on a fresh sandbox. Helm itself must then list each release, deployed from the right chart."""
    measured = []
    with rig:
        folder = rig.supervisor.scratch()
        for components in steps:
            measured.append(rig.measure(contender(components, folder)))
            require_deployed(rig, {it["name"]: Path(it["helm"]["chart"]).stem for it in components})
        replicas = Api(rig).get("apps/v1", "Deployment", _CHANGED, _CHANGED)["spec"]["replicas"]
        require(replicas == _REPLICAS, "the changed value did not reach the cluster")
    return Round(measured, [])


def require_deployed(rig: Rig, wanted: dict[str, str]) -> None:
    """`wanted` has the chart of each release, with its version."""
    listing = run([rig.bin_dir / "helm", "list", "--all-namespaces", "--deployed", "-ojson"], env=rig.env())
    charts = {release["name"]: release["chart"] for release in json.loads(listing.stdout)}
    require(charts == wanted, f"Helm lists {charts}, not {wanted}")


def values_file(component: Object, folder: Path) -> str:
    path = folder / f"{component['name']}.yaml"
    path.write_text(yaml.safe_dump(component["helm"]["values"]))
    return str(path)
