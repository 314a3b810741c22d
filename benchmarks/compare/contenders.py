# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The commands with which each contender installs and tears down a workload."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from pathlib import Path

import yaml

from tools.collection import ROOT
from tools.environments import environment

from .workloads import Object, Step, Workload

OURS, HASTY = "slipway", "kubectl-no-wait"
_WAIT_SECONDS = 600


@dataclass(frozen=True)
class Command:
    arguments: list[str]
    variables: dict[str, str] = field(default_factory=dict)


#: Writes its files into a folder, and returns the commands that install and tear down.
Contender = Callable[[Workload, Path], tuple[Command, Command]]


def slipway(workload: Workload, folder: Path) -> tuple[Command, Command]:
    teardown = our_playbook("slipway.k8s.teardown", "-e", "platform_name=bench")
    return slipway_install(workload.components, folder), teardown


def slipway_install(components: list[Object], folder: Path) -> Command:
    path = folder / "platform.yml"
    path.write_text(yaml.safe_dump({"name": "bench", "components": components}))
    return our_playbook("slipway.k8s.install", "-e", f"platform_file={path}")


def kubectl(workload: Workload, folder: Path, *, hasty: bool = False) -> tuple[Command, Command]:
    """`hasty` does not check that what it deleted has gone, which kubectl does at five requests a second."""

    def line(step: Step, *words: str) -> str:
        namespace = ["--namespace", step.namespace] if step.namespace else []
        return shlex.join(["kubectl", *words, *namespace, *(f"--filename={path}" for path in step.files)])

    install = []
    for step in workload.steps:
        install.append(line(step, "apply", "--server-side"))
        if step.condition:
            install.append(line(step, "wait", f"--for=condition={step.condition}", f"--timeout={_WAIT_SECONDS}s"))
    teardown = [line(step, "delete", f"--wait={str(not hasty).lower()}") for step in reversed(workload.steps)]
    return Command(["sh", "-ec", "\n".join(install)]), Command(["sh", "-ec", "\n".join(teardown)])


def kubernetes_core(workload: Workload, folder: Path, *, tuned: bool) -> tuple[Command, Command]:
    """Tuned: pipelining, server-side apply, polling every second, and one task for steps that are alike."""
    steps = workload.steps
    if tuned:  # the module waits for each object of a file before it takes the next, so the order still holds
        runs = groupby(steps, lambda step: (step.namespace, step.condition))
        steps = [Step([path for step in run for path in step.files], *alike) for alike, run in runs]
    waiting = {"wait": True, "wait_timeout": _WAIT_SECONDS, **({"wait_sleep": 1} if tuned else {})}
    applying = {"apply": True, "server_side_apply": {"field_manager": "ansible"}} if tuned else {}
    install: list[Object] = []
    teardown: list[Object] = []
    for number, step in enumerate(steps):
        where = {"namespace": step.namespace} if step.namespace else {}
        gate = {**waiting, "wait_condition": {"type": step.condition}} if step.condition else {}
        install.append({"src": _joined(folder / f"in-{number}.yaml", step.files), **where, **applying, **gate})
        backwards = _joined(folder / f"out-{number}.yaml", step.files[::-1])
        teardown.insert(0, {"src": backwards, "state": "absent", **where, **waiting})
    return (
        their_playbook(save_playbook(folder / "install.yml", "kubernetes.core.k8s", install), tuned=tuned),
        their_playbook(save_playbook(folder / "teardown.yml", "kubernetes.core.k8s", teardown), tuned=tuned),
    )


CONTENDERS: dict[str, Contender] = {
    OURS: slipway,
    "kubectl": kubectl,
    HASTY: partial(kubectl, hasty=True),
    "core-tuned": partial(kubernetes_core, tuned=True),
    "core-default": partial(kubernetes_core, tuned=False),
}


def our_playbook(*arguments: str) -> Command:
    program = Path(sys.executable).with_name("ansible-playbook")
    return Command([str(program), *arguments], {"ANSIBLE_COLLECTIONS_PATH": str(ROOT / "collections")})


def their_playbook(path: str, *, tuned: bool) -> Command:
    program = environment("comparison") / "ansible-playbook"
    return Command([str(program), path], {"ANSIBLE_PIPELINING": "true"} if tuned else {})


def save_playbook(path: Path, module: str, calls: list[Object]) -> str:
    play = {"hosts": "localhost", "gather_facts": False, "tasks": [{module: options} for options in calls]}
    path.write_text(yaml.safe_dump([play]))
    return str(path)


def _joined(path: Path, files: list[Path]) -> str:
    """`src` takes one file, and cannot load a bare `=`."""
    text = "\n---\n".join(file.read_text(encoding="utf-8") for file in files)
    path.write_text(re.sub(r"(?m)^( *- )=$", r"\1'='", text), encoding="utf-8")
    return str(path)
