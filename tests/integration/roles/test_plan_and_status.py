"""The roles plan and status, and the variables that the roles pass on."""

import json
import subprocess
import sys

import pytest
import yaml

from tests.support.ansible import ROOT
from tests.support.charts import write_chart
from tests.support.objects import claim, secret_values
from tests.support.platforms import component
from tests.support.projects import artifacts, failure, note, rescued, role

ROLES = sorted(path.parents[1].name for path in ROOT.glob("roles/*/meta/argument_specs.yml"))


def test_a_playbook_plans_installs_that_plan_and_reads_the_status(project):
    project.write({"platform.yml": project.platform("a")})
    tasks = [
        role("plan", plan_platform_file="platform.yml", plan_file="plan.json"),
        rescued(
            role("status", status_platform_file="platform.yml", status_require_ready=True),
            note("before", "[status_result.failed, status_result.msg]"),
        ),
        role("install", install_platform_file="platform.yml", install_approved_plan="{{ plan_result.plan }}"),
        role("status", status_name=project.name("a"), status_require_ready=True),
        note("after", "status_result.platforms | map(attribute='name') | list"),
        role("plan", plan_action="teardown", plan_name=project.name("a")),
        note("teardown", "plan_result.plan.changes | map(attribute='action') | list"),
    ]
    run = project.run(tasks)
    assert run.tasks["before"]["msg"] == [True, "nothing is installed to be ready"]
    assert (run.tasks["after"]["msg"], run.tasks["teardown"]["msg"]) == ([project.name("a")], ["delete"])
    assert json.loads((project.folder / "plan.json").read_text())["action"] == "install"
    assert artifacts(run)["slipway_plan"]["localhost"]["action"] == "teardown" and set(project.maps()) == {"a"}


def test_a_failed_plan_approves_nothing(project):
    definition = project.platform("a")
    tasks = [
        role("plan", plan_platform=definition),
        role("plan", plan_platform=definition, plan_fail_on="changes"),
    ]
    published = artifacts(project.run(tasks, rc=2))["slipway_plan"]["localhost"]
    assert published == {"result": "failed"}
    project.run([role("install", install_platform=definition, install_approved_plan=published)], rc=2)
    assert project.maps() == {}


def test_a_rotation_is_planned_and_then_installed(project, api):
    drawn = (
        "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {password: {{ randAlphaNum 20 | quote }}}\n"
    )
    write_chart(project.folder / "chart", {"secret.yaml": drawn})
    project.write({"platform.yml": project.platform("a", {"name": "db", "helm": {"chart": "chart"}})})

    def password_after(playbook, **variables):
        project.run(playbook, platform_file="platform.yml", **variables)
        return secret_values(api, "db", project.namespace)["password"]

    first = password_after("install")
    assert password_after("plan", install_rotate="db", plan_file="plan.json") == first
    assert json.loads((project.folder / "plan.json").read_text())["counts"]["irreversible"] == 1
    assert password_after("install", install_rotate=["db"], install_approved_plan="plan.json") != first


def test_an_unknown_action_is_refused(project):
    assert "plan_action must be install," in failure(project.run("plan", rc=2, plan_action="upgrade"))["msg"]


def test_install_timeout_limits_the_wait_for_each_component(project):
    project.write({"platform.yml": project.platform("a", component("data", claim("data")), timeout="1h")})
    run = project.run("install", rc=2, platform_file="platform.yml", install_timeout="2s")
    assert "not ready after 2s" in failure(run)["msg"]


@pytest.mark.parametrize("name", ROLES)
def test_a_roles_variables_are_those_of_its_argument_spec(name):
    spec = yaml.safe_load((ROOT / f"roles/{name}/meta/argument_specs.yml").read_text())["argument_specs"]["main"]
    assert set(yaml.safe_load((ROOT / f"roles/{name}/defaults/main.yml").read_text())) == set(spec["options"])


def test_ansible_doc_has_the_variables_of_plan_and_status():
    command = [sys.executable, "-m", "ansible", "doc", "-t", "role", "--json", "slipway.k8s.plan", "slipway.k8s.status"]
    shown = subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
    options = {name for it in json.loads(shown.stdout).values() for name in it["entry_points"]["main"]["options"]}
    assert {"plan_platform_file", "plan_fail_on", "status_require_ready"} <= options


@pytest.mark.parametrize(
    "path",
    [*ROOT.glob("playbooks/*.yml"), *ROOT.glob("examples/awx/[!e]*.yml")],
    ids=lambda path: "-".join(path.parts[-2:]),
)
def test_a_playbook_only_calls_a_role(path):
    [play] = yaml.safe_load(path.read_text())
    if "ansible.builtin.import_playbook" in play:  # one of ours, or the plays for one host or for a fleet
        assert play["ansible.builtin.import_playbook"].startswith("slipway.k8s.")
    else:
        assert len(play["roles"]) == 1
        assert set(play) - {"serial", "throttle"} == {"name", "hosts", "gather_facts", "vars", "roles"}
