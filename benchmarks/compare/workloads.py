# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What is installed and torn down, described once for every contender."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from tests.support.widgets import Widgets
from tools.collection import ROOT

Object = dict[str, Any]
PUBLISHED = ROOT.parent / "shared/data"
WIDGETS = Widgets(group="bench.test")
CONTROLLER_SECONDS = 0.2


@dataclass(frozen=True)
class Step:
    """Files that a script applies with one command, and the condition that it then waits for."""

    files: list[Path]
    namespace: str | None = None
    condition: str | None = None


@dataclass(frozen=True)
class Workload:
    name: str
    steps: list[Step]
    #: The same files, as a platform file lists them.
    components: list[Object]
    #: Our share of kubectl's time, at most, for each phase.
    targets: tuple[float, float, float]
    #: The Widgets that must come and go in this order. Their CRD and controller are there beforehand.
    chain: tuple[str, ...] = ()
    #: Nothing has a finalizer, so a script need not wait after deleting.
    goes_at_once: bool = False

    def objects(self) -> Iterator[tuple[Object, str]]:
        """Each object, and its namespace should it need one."""
        for step in self.steps:
            for path in step.files:
                for document in filter(None, yaml.load_all(path.read_bytes(), yaml.CBaseLoader)):
                    for obj in document.get("items", [document]):
                        yield obj, obj["metadata"].get("namespace") or step.namespace or "default"


def chain(folder: Path, length: int) -> Workload:
    names = tuple(f"link-{number:02}" for number in range(length))
    files = [_save(folder / f"{name}.yaml", [WIDGETS.instance(name, "default")]) for name in names]
    steps = [Step([path], condition="Ready") for path in files]
    components = [{"name": path.stem, "manifests": [str(path)]} for path in files]
    return Workload("chain", steps, components, (1.0, 0.3, 1.05), names)


def fed_chain(folder: Path, length: int) -> Workload:
    """The chain, in which each link has the UID of the one before it as a label."""
    plain, components = chain(folder, length), []
    for number, name in enumerate(plain.chain):
        link = WIDGETS.instance(name, "default")
        link["metadata"]["labels"] = {"after": f"{{{{ slipway_outputs.uid_{number - 1} }}}}" if number else "none"}
        output = {"kind": WIDGETS.kind, "namespace": "default", "name": name, "path": "metadata.uid"}
        path = _save(folder / f"{name}.yaml.j2", [link])
        components.append({"name": name, "manifests": [str(path)], "outputs": {f"uid_{number}": output}})
    return replace(plain, components=components)


def many(folder: Path, count: int) -> Workload:
    path = _save(folder / f"many-{count}.yaml", [config_map(f"many-{number:05}") for number in range(count)])
    components: list[Object] = [{"name": "many", "manifests": [str(path)]}]
    return Workload("many", [Step([path])], components, (1.0, 0.7, 0.8), goes_at_once=True)


def namespaces(folder: Path, count: int) -> Workload:
    """Each with one ConfigMap."""
    names = [f"team-{number:03}" for number in range(count)]
    spaces = [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in names]
    path = _save(folder / f"namespaces-{count}.yaml", [*spaces, *(config_map("settings", name) for name in names)])
    return Workload("namespaces", [Step([path])], [{"name": "teams", "manifests": [str(path)]}], (1.0, 1.0, 1.0))


def real(folder: Path, data: Path) -> Workload:
    argo = data / "argo-cd/install.yaml"
    monitoring = data / "kube-prometheus/setup/namespace.yaml"
    crds = sorted(set((data / "kube-prometheus/setup").glob("*.yaml")) - {monitoring})
    stack = sorted((data / "kube-prometheus").glob("*.yaml"))
    argocd = _save(folder / "argocd.yaml", [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "argocd"}}])
    steps = [Step([argocd, monitoring]), Step([argo], "argocd"), Step(crds, condition="Established"), Step(stack)]
    components: list[Object] = [
        {"name": "argo-cd", "namespace": "argocd", "create_namespace": True, "manifests": [str(argo)]},
        {"name": "monitoring", "needs": [], "manifests": [str(path) for path in (monitoring, *crds, *stack)]},
    ]
    return Workload("real", steps, [{**component, "wait": False} for component in components], (0.6, 0.3, 0.3))


def config_map(name: str, namespace: str = "default") -> Object:
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"name": name, "mode": "plain"}}


def _save(path: Path, objects: list[Object]) -> Path:
    path.write_text(yaml.dump_all(objects, Dumper=yaml.CSafeDumper))
    return path
