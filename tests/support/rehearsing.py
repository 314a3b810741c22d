"""Runs the role `rehearse` in this process, on the sandbox's programs."""

import json
import os
from types import SimpleNamespace
from unittest import mock

from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.files import Files
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.offline.run import run_offline

from tests.support.platforms import write_files
from tools.sandbox.programs import control_plane_programs


def rehearse(folder, new=None, old=None, capture=None, variables=None, **options):
    """Writes what is given to platform.yml, old/platform.yml and cluster.json. Options lack the role's prefix."""
    given = {
        "definition_file": ("platform.yml", new),
        "from": ("old/platform.yml", old),
        "capture": ("cluster.json", capture),
    }
    write_files(folder, {name: content for name, content in given.values() if content})
    paths = {option: str(folder / name) for option, (name, content) in given.items() if content}
    programs = str(control_plane_programs())
    loader = DataLoader()
    task = SimpleNamespace(get_search_path=lambda: [str(folder)], get_dep_chain=list)
    task.get_variable_manager = lambda: SimpleNamespace(extra_vars={})
    files = Files(SimpleNamespace(_loader=loader, _task=task, _templar=Templar(loader)), variables or {})
    options = {**paths, "programs": programs, "report": str(folder / "report.md"), **options}
    with mock.patch.dict(os.environ, PATH=os.pathsep.join([programs, os.environ["PATH"]])):
        result = run_offline("rehearse", options, files, False, print, print)
    assert "exception" not in result, result["exception"]
    return {"failed": False, **json.loads(json.dumps(result))}


def steps(result):
    return {step["name"]: step["result"] for step in result["steps"]}


def problems(result, severity="error"):
    """By component, each of its problems as a line."""
    found = {}
    for problem in (it for it in result["problems"] if it["severity"] == severity):
        found.setdefault(problem["component"], []).append("{rule}: {kind} {name}: {message}".format(**problem))
    return {component: "\n".join(lines) for component, lines in found.items()}


def assumed(result, words):
    """The subjects of the reasons that have these words."""
    return sorted(subject for entry in result["unchecked"] if words in entry["reason"] for subject in entry["subjects"])
