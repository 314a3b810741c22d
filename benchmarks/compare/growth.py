# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""How the cost of a rollback grows with the components, and what is sent to the record with the charts."""

from __future__ import annotations

import json
import resource
from dataclasses import replace
from pathlib import Path
from typing import Any

from tests.support.charts import write_chart
from tests.support.objects import config_map
from tests.support.proxy import FaultProxy

from .contenders import Command, our_playbook
from .rig import Rig, require

_OBJECTS_IN_A_CHART = 20


def rollback_cost(components: int) -> tuple[float, float]:
    """The CPU seconds and the requests of rolling back a chain, in which each component has one changed ConfigMap."""
    with Rig() as rig:
        folder = rig.supervisor.scratch()
        for version in "12":
            chain = [
                {"name": f"c{n}", "definitions": [config_map(f"c{n}", data={"v": version})]} for n in range(components)
            ]
            rig.measure(_install(folder, chain))
        before = _cpu_of_children()
        measured = rig.measure(our_playbook("slipway.k8s.rollback", "-e", "platform_name=bench"))
        seconds = _cpu_of_children() - before
    require(measured.writes >= components, "the rollback did not write each ConfigMap")
    return seconds, measured.requests


def record_bytes(charts: int) -> int:
    """What an upgrade of so many charts sends to the record."""
    with Rig() as rig, FaultProxy(rig) as proxy:
        folder, sent = rig.supervisor.scratch(), 0
        for version in "12":
            objects = [
                config_map(f"{{{{ .Release.Name }}}}-{n}", data={"v": version}) for n in range(_OBJECTS_IN_A_CHART)
            ]
            chart = str(write_chart(folder / "chart", {"all.yaml": objects}))
            install = _install(folder, [{"name": f"c{n}", "helm": {"chart": chart}} for n in range(charts)])
            since = len(proxy.requests)
            rig.measure(replace(install, variables={**install.variables, "KUBECONFIG": str(proxy.kubeconfig)}))
            sent = sum(
                request.body_size for request in proxy.requests[since:] if "/kube-system/configmaps" in request.path
            )
    require(sent > 0, "the upgrade did not save the record")
    return sent


def _install(folder: Path, components: list[dict[str, Any]]) -> Command:
    path = folder / "platform.yml"
    path.write_text(json.dumps({"name": "bench", "components": components}))
    return our_playbook("slipway.k8s.install", "-e", f"platform_file={path}")


def _cpu_of_children() -> float:
    """Only children that have ended count, so the sandbox's servers do not."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
