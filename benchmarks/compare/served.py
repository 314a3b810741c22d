# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The six charts as users meet them: from a distant repository, onto a distant cluster, in order, and with Pods."""

from __future__ import annotations

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from tests.support.api import Api
from tests.support.charts import Repository
from tests.support.real_charts import real_charts
from tests.support.stand_ins import pretended_node
from tools.collection import ROOT
from tools.sandbox.processes import run

from . import charts
from .contenders import OURS, Command, our_playbook, slipway_install
from .delay import DistantPort
from .rig import Rig, require
from .rounds import Round
from .workloads import Object

#: The seconds of a round trip to the repository and to the API server, and those that a Pod takes to become ready.
ROUND_TRIP, POD_SECONDS = 0.05, 2
PHASES = ("install", "upgrade", "again")
#: Our share of helmfile's time, at most, for each phase.
TARGETS = (0.6, 0.6, 0.15)

_NEEDS = {
    "cert-manager": [],
    "metallb": [],
    "cloudnative-pg": ["cert-manager"],
    "ingress-nginx": ["cert-manager", "metallb"],
    "argo-cd": ["ingress-nginx"],
    "kube-prometheus-stack": ["ingress-nginx"],
}
# No program runs in the Pods, so nothing makes these Secrets, gives a Service an address, or reports on these kinds.
_SECRETS = {"argo-cd": ("argocd-redis", "auth"), "metallb": ("metallb-memberlist", "secretkey")}
_VALUES = {"ingress-nginx": {"controller": {"admissionWebhooks": {"enabled": False}, "service": {"type": "NodePort"}}}}
_READY = {"kube-prometheus-stack": [{"kind": kind, "exists": True} for kind in ("Prometheus", "Alertmanager")]}


class Commands(NamedTuple):
    #: It is not timed. It locks the versions, and fills the tool's caches with the downloads.
    prepare: Command
    apply: Command
    #: What applies the platform on a machine where `prepare` has not run.
    apply_first: Command


#: Writes its files into a folder, and returns its commands for these components.
ServedContender = Callable[[list[Object], Path], Commands]


def slipway(components: list[Object], folder: Path) -> Commands:
    """The first run has a copy of the collection that Python has not compiled, as `ansible-galaxy` leaves it."""
    install, fresh = slipway_install(components, folder), folder / "collections"
    shutil.copytree(ROOT / "collections", fresh, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    lock = our_playbook("slipway.k8s.deps", "-e", f"platform_file={folder / 'platform.yml'} deps_upgrade=true")
    return Commands(lock, install, replace(install, variables={"ANSIBLE_COLLECTIONS_PATH": str(fresh)}))


def helmfile(components: list[Object], folder: Path) -> Commands:
    """With exact versions, and without asking for the index again where it has that already."""
    releases = [
        {
            "name": component["name"],
            "namespace": component["namespace"],
            "chart": f"served/{component['helm']['chart']}",
            "version": component["helm"]["version"],
            "needs": [f"{need}/{need}" for need in component["needs"]],
            "values": [charts.values_file(component, folder)],
        }
        for component in components
    ]
    repositories = [{"name": "served", "url": components[0]["helm"]["repo"]}]

    def command(*arguments: str) -> Command:
        return charts.helmfile_command({"repositories": repositories, "releases": releases}, folder, *arguments)

    return Commands(command("template"), command("sync", "--wait", "--skip-deps"), command("sync", "--wait"))


CONTENDERS: dict[str, ServedContender] = {OURS: slipway, "helmfile": helmfile}


def play(data: Path, contender: ServedContender, rig: Rig) -> Round:
    measured = []
    with stage(data, rig) as url:
        folder = rig.supervisor.scratch()
        for age in ("old", "new", "new"):
            components = components_of(data, age, url)
            commands = contender(components, folder)
            rig.prepare(commands.prepare)
            measured.append(rig.measure(commands.apply))
            _require_running(rig, components)
    return Round(measured, [])


def play_first(data: Path, contender: ServedContender, rig: Rig) -> Round:
    """An install from a machine that has the lock file, and nothing compiled or cached."""
    with stage(data, rig) as url:
        components = components_of(data, "old", url)
        commands = contender(components, rig.supervisor.scratch())
        rig.prepare(commands.prepare)
        rig.empty_caches()
        measured = rig.measure(commands.apply_first)
        _require_running(rig, components)
    return Round([measured], [])


def components_of(data: Path, age: str, url: str) -> list[Object]:
    def served(component: Object) -> Object:
        name, helm = component["name"], component["helm"]
        version, values = Path(helm["chart"]).stem.removeprefix(f"{name}-"), _VALUES.get(name, helm["values"])
        # MetalLB's two archives have one version, so each age has a repository of its own.
        source = {"chart": name, "repo": f"{url}/{age}", "version": version, "values": values}
        return {**component, "helm": source, "needs": _NEEDS[name], "wait": True, "ready": _READY.get(name, [])}

    return [served(component) for component in real_charts(data, age, tuple(_NEEDS))["components"]]


@contextmanager
def stage(data: Path, rig: Rig) -> Iterator[str]:
    """Starts the sandbox with its Node, and the repository. Gives the repository's address."""
    with rig, pretended_node(rig, POD_SECONDS):
        api, folder = Api(rig), rig.supervisor.scratch()
        for namespace, (name, key) in _SECRETS.items():
            api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
            metadata = {"name": name, "namespace": namespace}
            api.create({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {key: "unused"}})
        for age in ("old", "new"):
            (folder / age).mkdir()
            for archive in (data / "charts" / age).glob("*.tgz"):
                shutil.copyfile(archive, folder / age / archive.name)
            run([rig.bin_dir / "helm", "repo", "index", folder / age], env=rig.env())
        with Repository(folder) as repository, closing(DistantPort(repository.server_port, ROUND_TRIP)) as distant:
            yield f"http://127.0.0.1:{distant.port}"


def _require_running(rig: Rig, components: list[Object]) -> None:
    charts.require_deployed(rig, {it["name"]: f"{it['name']}-{it['helm']['version']}" for it in components})
    listing = json.loads(rig.kubectl("get", "deployments,statefulsets", "--all-namespaces", "-ojson").stdout)
    for workload in listing["items"]:
        counts = {workload["status"].get(count, 0) for count in ("readyReplicas", "updatedReplicas")}
        require(min(counts) >= workload["spec"]["replicas"], f"{workload['metadata']['name']} was not awaited")
