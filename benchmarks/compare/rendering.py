# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Six published charts, rendered with no cluster by Slipway and by helmfile."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import yaml

from tests.support.real_charts import real_charts

from .charts import NAMES, helmfile
from .contenders import OURS, Command, our_playbook, save_playbook
from .rig import Measurement, Rig, require
from .rounds import median
from .tables import COSTS, against, costs, table

#: Our time as a multiple of helmfile's, at most.
TARGET = 1.5
_THEIRS = "helmfile template"


def compare(data: Path, repeats: int) -> str:
    """Both write files, CRDs included. The sandbox is there only to show that Slipway sends it no request."""
    components = real_charts(data, "new", NAMES)["components"]
    measured: dict[str, list[Measurement]] = {OURS: [], _THEIRS: [], "a playbook that does nothing": []}
    with Rig() as rig:
        rig.stop_controller_manager()
        for _round in range(repeats + 1):
            folder = rig.supervisor.scratch()
            for runs, command in zip(measured.values(), _commands(components, folder), strict=True):
                runs.append(rig.measure(command))
            ours, theirs = _objects_in(folder / "ours"), _objects_in(folder / "theirs")
            require(bool(ours) and ours == theirs, f"only one of the two has rendered {sorted(ours ^ theirs)[:5]}")
    require(not any(run.requests for run in measured[OURS]), "render has sent a request to the cluster")
    results = {name: median(runs[1:]) for name, runs in measured.items()}  # the first round fills the caches
    share = ["render", *against(results[OURS].seconds / results[_THEIRS].seconds, TARGET)]
    return "\n\n".join(
        [
            table(["contender", *COSTS], ([name, *costs([result])] for name, result in results.items())),
            table(["phase", f"share of the time of {_THEIRS}", "at most", "target"], [share]),
        ]
    )


def _commands(components: list[dict[str, object]], folder: Path) -> list[Command]:
    path = folder / "platform.yml"
    path.write_text(yaml.safe_dump({"name": "bench", "components": components}))
    sync = helmfile(components, folder)
    template = ["template", "--include-crds", "--skip-tests", f"--output-dir={folder / 'theirs'}"]
    return [
        our_playbook("slipway.k8s.render", "-e", f"platform_file={path}", "-e", f"render_to={folder / 'ours'}"),
        replace(sync, arguments=[*sync.arguments[:-1], *template]),
        our_playbook(save_playbook(folder / "nothing.yml", "ansible.builtin.debug", [])),
    ]


def _objects_in(folder: Path) -> set[tuple[str, str]]:
    """Their kinds and names, apart from the Namespaces that only Slipway writes."""
    documents = (it for path in folder.rglob("*.yaml") for it in yaml.load_all(path.read_text(), yaml.CBaseLoader))
    objects = (obj for document in documents if document for obj in document.get("items", [document]))
    return {(obj["kind"], obj["metadata"]["name"]) for obj in objects if obj["kind"] != "Namespace"}
