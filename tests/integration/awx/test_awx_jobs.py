"""Jobs as AWX launches them: ansible-runner, a credential's variables and no kubeconfig."""

import json
import os

import pytest
import yaml

from tests.support.ansible import ROOT
from tests.support.manual import blocks, missing
from tests.support.objects import config_map, secret
from tests.support.platforms import component, platform, write_files
from tests.support.runner import bearer_token_credential, launch

PROJECT = ROOT / "examples/awx"
SETUP = yaml.safe_load((PROJECT / "setup/templates.yml").read_text())
TEMPLATES = {template["name"]: template for template in SETUP["job_templates"]}
EVENT_LIMIT = 700_000


def answered(holder, **answers):
    defaults = {it["variable"]: it["default"] for it in holder.get("survey_spec", {}).get("spec", [])}
    assert set(answers) <= set(defaults)
    return {**defaults, **answers}


def launch_template(sandbox, name, inherited=None, **answers):
    template = TEMPLATES[name]
    variables = {**template["extra_vars"], **(inherited or {}), **answered(template, **answers)}
    return launch(sandbox, PROJECT, template["playbook"], variables)


def run_workflow(sandbox, **answers):
    """Yields each node's job, or None where AWX would wait for an approval."""
    nodes = {node["identifier"]: node for node in SETUP["workflow"]["workflow_nodes"]}
    node, artifacts = nodes["plan"], {}
    while node:
        job, template = None, node["unified_job_template"]
        if template["type"] == "job_template":
            inherited = {**artifacts, **answered(SETUP["workflow"], **answers)}
            job = launch_template(sandbox, template["name"], inherited).succeeded()
            artifacts |= job.artifacts
        yield job
        node = next((nodes[it["identifier"]] for it in node.get("related", {}).get("success_nodes", [])), None)


def summary(job):
    return job.artifacts["slipway"]["localhost"]


def test_the_example_plans_installs_reports_and_tears_down(sandbox, api):
    workflow = run_workflow(sandbox, team_limits="false", team_settings="tier: gold\r\nmotd: '{{ 6 * 7 }}'\r\n")
    plan = next(workflow)
    assert (summary(plan)["result"], summary(plan)["counts"]["created"]) == ("planned", 2)
    assert "+   tier: gold" in plan.shown
    assert plan.artifacts["slipway_plan_team"] == plan.artifacts["slipway_plan"]
    other = {**plan.artifacts, "team_limits": "false", "team_settings": "tier: lead"}
    assert (
        "its manifest is not the one that was planned" in launch_template(sandbox, "Install the platform", other).output
    )
    assert launch_template(sandbox, "Install the platform").status == "failed"
    assert next(workflow) is None
    assert api.get("v1", "Namespace", "team") is None

    (install,) = workflow
    assert summary(install)["counts"] == summary(plan)["counts"]
    switch, published = blocks("docs/guides/awx.md", "yaml")
    assert yaml.safe_load(published) == {"slipway": install.artifacts["slipway"]}
    for shown, job in zip(blocks("docs/guides/awx.md", "text"), (plan, install), strict=True):
        assert missing(shown.splitlines(), job.shown.splitlines()) is None, job.shown
    assert switch in (PROJECT / "platforms/team.yml").read_text()
    assert api.get("v1", "ConfigMap", "settings", "team")["data"] == {"tier": "gold", "motd": "{{ 6 * 7 }}"}
    assert api.list("v1", "LimitRange", "team") == []
    assert "TLS checking is off" not in install.output
    assert sandbox.token not in json.dumps([plan.events, install.events])

    assert "platform team: ready" in launch_template(sandbox, "Show the platform's status").succeeded().output

    list(run_workflow(sandbox, team_limits="false", team_settings="tier: lead"))
    assert summary(launch_template(sandbox, "Roll the platform back").succeeded())["action"] == "rollback"
    assert api.get("v1", "ConfigMap", "settings", "team")["data"]["tier"] == "gold"

    refused = launch_template(sandbox, "Tear the platform down", teardown_confirm="taem")
    assert (refused.status, summary(refused)["result"]) == ("failed", "failed")
    assert "teardown_confirm" in refused.output
    removed = launch_template(sandbox, "Tear the platform down", teardown_confirm="team").succeeded()
    assert summary(removed)["counts"]["deleted"] == 2
    assert removed.artifacts["slipway_platform_team"] == removed.artifacts["slipway"]
    assert api.get("v1", "Namespace", "team") is None


def test_text_answers_work_and_progress_arrives_while_the_task_runs(sandbox, api, namespace, unique):
    awaited = {"kind": "ConfigMap", "name": "late"}
    components = [
        {"name": "first", "definitions": [config_map("first", namespace)], "wait_for": [awaited]},
        {"name": "second", "definitions": [config_map("second", namespace)]},
        {"name": "third", "definitions": [config_map("third", namespace)]},
    ]
    answers = {
        "install_platform": yaml.safe_dump(
            {"name": unique, "namespace": namespace, "timeout": "1m", "components": components}
        ),
        "install_only": "first, second",
        "install_prune": "false",
        "install_concurrency": "2",
        **dict.fromkeys(("platform_file", "slipway_hosts", "slipway_serial", "slipway_connection"), ""),
        **dict.fromkeys(("install_force_conflicts", "install_lock_timeout", "install_discard"), ""),
    }
    prompts = []

    def create_what_it_waits_for(event):
        if event["event"] == "verbose" and "late: the object does not exist" in event["stdout"] and not prompts:
            prompts.append(event)
            api.create(config_map("late", namespace))

    unverified = bearer_token_credential(sandbox, verify=False)
    job = launch(sandbox, PROJECT, "install.yml", answers, env=unverified, on_event=create_what_it_waits_for)
    assert job.succeeded() and prompts
    assert summary(job)["components"] == {"first": "ready", "second": "ready", "third": "skipped"}
    assert job.output.count(f"TLS checking is off for {sandbox.server}") == 1


def test_the_result_of_a_large_plan_stops_growing_far_below_the_event_limit(sandbox, unique, tmp_path):
    count = int(os.environ.get("PLAN_OBJECTS", 1100))  # enough to fill every list in the result
    objects = [config_map(f"c{number}", unique, {"text": "x" * 200}) for number in range(count)]
    (tmp_path / "many.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    component = {"name": "many", "namespace": unique, "create_namespace": True, "manifests": ["many.json"]}
    (tmp_path / "platform.yml").write_text(yaml.safe_dump({"name": unique, "components": [component]}))
    answers = {"platform_file": str(tmp_path / "platform.yml")}
    job = launch(sandbox, PROJECT, "install.yml", answers, ["--check", "--diff"]).succeeded()
    assert summary(job)["counts"]["created"] == count + 1
    results = [event["event_data"]["res"] for event in job.events if event["event"] == "runner_on_ok"]
    (result,) = (it for it in results if "summary" in it)
    assert all(len(value) < count for value in result.values() if isinstance(value, list))
    assert len(json.dumps(result)) < EVENT_LIMIT / 2


@pytest.mark.parametrize(("playbook", "arguments"), [("plan.yml", []), ("install.yml", ["--check", "--diff"])])
def test_a_plan_loses_nothing_to_the_limit_on_an_events_text(sandbox, namespace, unique, playbook, arguments):
    objects = [config_map(f"c{number}", data={f"key{number}": f"{'é' * 90}end{number}"}) for number in range(12)]
    objects.append(config_map("wide", data={"line": "w" * 1100}))
    answers = {"install_platform": platform(unique, namespace, component("a", *objects, secret("s", key="hunter2!")))}
    job = launch(sandbox, PROJECT, playbook, answers, arguments).succeeded()
    assert job.shown == job.output
    assert all(f"key{number}: é" in job.shown for number in range(12))
    assert "hunter2!" not in job.output


def test_each_platform_of_a_job_has_an_artifact_of_its_own(sandbox, namespace, unique, tmp_path):
    def installing(name):
        outputs = {name: {"kind": "ConfigMap", "name": name, "path": "data.key"}}
        part = component(name, config_map(name, data={"key": "{{ '{{' }} 6 * 7 }}"}), outputs=outputs)
        write_files(tmp_path, {f"{name}.yml": platform(f"{unique}-{name}", namespace, part)})
        role = {"ansible.builtin.include_role": {"name": "slipway.k8s.install"}}
        return {**role, "vars": {"install_platform_file": f"{name}.yml"}}

    play = {"hosts": "localhost", "gather_facts": False, "tasks": [installing("one"), installing("two")]}
    write_files(tmp_path, {"both.yml": [play]})
    job = launch(sandbox, tmp_path, "both.yml").succeeded()
    for name in ("one", "two"):
        own = job.artifacts[f"slipway_platform_{unique}_{name}"]["localhost"]
        assert (own["components"], own["outputs"]) == ({name: "ready"}, {name: "{{ 6 * 7 }}"})
    assert summary(job)["platform"] == f"{unique}-two"


def test_a_cancelled_job_leaves_its_lock_and_the_next_job_takes_over(sandbox, api, namespace, unique):
    waiting = component("a", config_map("a"), wait_for=[{"kind": "ConfigMap", "name": "late"}])
    answers = {"install_platform": platform(unique, namespace, waiting, component("b", config_map("b")))}

    def is_halfway():
        return api.get("v1", "ConfigMap", "a", namespace) is not None

    job = launch(sandbox, PROJECT, "install.yml", answers, is_cancelled=is_halfway)
    assert job.status == "canceled"
    assert not any(event["event"] == "playbook_on_stats" for event in job.events)
    assert api.get("coordination.k8s.io/v1", "Lease", f"slipway.{unique}", "kube-system")

    api.create(config_map("late", namespace))
    again = launch(sandbox, PROJECT, "install.yml", answers).succeeded()
    assert summary(again)["components"] == {"a": "ready", "b": "ready"}
