"""Mitogen starts modules in its own way."""

import sys

from tests.support.projects import role
from tools.environments import environment


def test_a_module_runs_in_another_interpreter(project):
    [strategies] = environment("mitogen").parent.glob("lib/*/site-packages/ansible_mitogen/plugins/strategy")
    python = project.folder / "python"
    python.write_text(f'#!/bin/sh\ntouch {project.folder}/started\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    tasks = [
        role("install", install_platform=project.platform("a")),
        {"slipway.k8s.wait_ready": {"kind": "ConfigMap", "name": "a", "namespace": project.namespace}},
    ]
    env = {"ANSIBLE_STRATEGY": "mitogen_linear", "ANSIBLE_STRATEGY_PLUGINS": strategies}
    run = project.run(tasks, env=env, ansible_python_interpreter=str(python))
    assert (project.folder / "started").exists() and set(project.maps()) == {"a"} and run.results[-1]["ready"]
