"""What a run prints fits the callback, and a failure says its cause once."""

import json
import socket
import sys

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.failure import NEXT_STEPS, explain_failure

from tests.support.ansible import ROOT, run_playbook
from tests.support.objects import claim, config_map
from tests.support.platforms import component
from tests.support.projects import failure, note, rescued, role, step
from tests.support.ssh import SshHost

JSON_CALLBACK = """
import json
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    CALLBACK_VERSION, CALLBACK_TYPE, CALLBACK_NAME = 2.0, "stdout", "one_document"

    def v2_playbook_on_stats(self, stats):
        self._display.display(json.dumps(stats.summarize("localhost")))
"""


def test_with_a_json_callback_standard_output_is_json(project):
    project.write({"callback_plugins/one_document.py": JSON_CALLBACK, "platform.yml": project.platform("a")})
    python = project.folder / "python"  # it keeps the two streams apart
    python.write_text(f'#!/bin/sh\nexec {sys.executable} "$@" >{project.folder}/stdout\n')
    python.chmod(0o755)
    file = "platform.yml"
    tasks = [
        role("plan", plan_platform_file=file),
        role("install", install_platform_file=file),
        role("status", status_platform_file=file),
        role("install", install_platform_file="missing.yml"),
    ]
    project.write({"site.yml": [{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]})
    env = {"ANSIBLE_STDOUT_CALLBACK": "one_document", "ANSIBLE_PYTHON_INTERPRETER": sys.executable}
    run = run_playbook(project.sandbox, project.folder / "site.yml", env=env, python=str(python))
    assert json.loads((project.folder / "stdout").read_text())["failures"] == 1
    assert "a: ready: 1 created" in run.output


def test_a_failure_shows_its_cause_once_and_then_its_own_next_step(project):
    project.write({"failing.yml": [{"name": "Unseal", "ansible.builtin.command": "false"}]})
    cases = {
        "'nope' is undefined": (step("a", {"a": "{{ nope }}"}), "define it"),
        "missing.yaml does not exist": ({"name": "a", "manifests": ["missing.yaml"]}, "Correct the path"),
        "the task 'Unseal' failed": (step("a", after_ready="failing.yml"), "Correct that task"),
        "not ready after 1s: Persistent": (component("a", claim("c"), timeout=1), "describe persistentvolumeclaim c"),
        "a valid config key must consist": (step("a", {"a b": "c"}), "The server refused ConfigMap a"),
    }
    tasks = []
    for number, (part, _step) in enumerate(cases.values()):
        project.write({f"{number}.yml": project.platform(str(number), {**part, "namespace": project.namespace})})
        tasks += [rescued(role("install", install_platform_file=f"{number}.yml"), note("next", "1"))]
        tasks += [role("teardown", teardown_name=project.name(str(number)))] if "after_ready" in part else []
    output = project.run(tasks).output
    for cause, (_part, next_step) in cases.items():
        assert output.count(cause) == 1, output
        assert next_step in output.partition(cause)[2].partition("\n}")[0].partition('"next": ')[2]
    assert "no_log" not in output and "finish.yml" not in output


def test_a_server_that_does_not_answer_has_its_own_next_step(project):
    with socket.socket() as silent:  # bound, so that nobody else has the port, but not listening
        silent.bind(("127.0.0.1", 0))
        connection = {"host": f"https://127.0.0.1:{silent.getsockname()[1]}", "api_key": "not-a-real-one"}
        run = project.run("teardown", rc=2, platform_name="a", teardown_timeout=1, slipway_connection=connection)
    assert f"`kubectl cluster-info` reaches {connection['host']}" in failure(run)["next"]


@pytest.mark.parametrize(
    ("message", "places"),
    [
        ("crds/widgets.yaml:3: mapping values are not allowed here", "crds/widgets.yaml:3"),
        ("CustomResourceDefinition widgets.test (crds/widgets.yaml:1): it is being deleted", "crds/widgets.yaml:1"),
        ("the record of platform shop cannot be read", "the platform, in a variable"),
    ],
)
def test_an_early_refusal_does_not_blame_the_file_alone(message, places):
    ending, _lines = explain_failure({"msg": message})
    assert ending["next"] == f"Remove the cause, which may be in {places} or on the cluster, and run again."


@pytest.mark.parametrize(("outcome", "goes_on"), [("succeeded", False), ("failed", True)])
def test_after_a_rollback_the_next_run_does_not_go_on(outcome, goes_on):
    result = {"msg": "component web: not ready after 5s: Service shop/web: no external address yet"}
    result |= {"components": [{"name": "web", "verdict": "failed"}], "rollback": {"to": 2, "result": outcome}}
    assert ("kubectl describe" in explain_failure(result)[0]["next"]) == goes_on


def test_the_next_steps_answer_to_real_messages():
    code = "".join(path.read_text() for path in ROOT.glob("plugins/**/*.py") if path.name != "failure.py")
    code = code.replace("helm {step} failed", "helm pull failed")
    assert [words for words in NEXT_STEPS if words not in code] == []


def test_a_rescue_finds_the_cause_where_it_does_for_any_task(project):
    run = project.run([rescued(role("install"), note("seen", "ansible_failed_result.msg"))])
    assert run.tasks["seen"]["msg"].startswith("no platform was given") and failure(run)["next"].startswith("Name ")


def test_over_ssh_the_progress_lines_come_with_the_result(project, sandbox):
    project.write({"platform.yml": project.platform("a")})
    connection = {"kubeconfig": yaml.safe_load(sandbox.kubeconfig.read_text())}
    with SshHost() as host:
        variables = {"slipway_hosts": "remote", "slipway_connection": connection, "platform_file": "platform.yml"}
        output = project.run("install", "-i", host.inventory, **variables).output
    assert output.count(f"s cluster {sandbox.server}") == output.count("s a: ready: 1 created") == 1


def test_the_waits_take_wait_timeout(project, api):
    api.create(config_map("there", project.namespace))
    options = {"kind": "ConfigMap", "namespace": project.namespace, "wait_timeout": 1}
    tasks = [
        {"slipway.k8s.wait_ready": {**options, "name": "absent"}, "ignore_errors": True},
        {"slipway.k8s.wait_gone": {**options, "name": "there"}, "ignore_errors": True},
    ]
    assert ["after 1s" in result["msg"] for result in project.run(tasks).results] == [True, True]
