"""The commands of the pull-request workflow and the nightly drift job, and what a person reads in their output."""

import json
import shlex
from pathlib import Path

import pytest
import yaml

from tests.support.ansible import ROOT, run_playbook
from tests.support.api import Api
from tests.support.objects import config_map, deployment, secret
from tests.support.platforms import component, platform

JOBS = [job for path in ROOT.glob("examples/review/*.yml") for job in yaml.safe_load(path.read_text())["jobs"].values()]
STEPS = {step.get("name"): step for job in JOBS for step in job["steps"]}


@pytest.mark.slow
def test_plan_install_and_drift(fresh_sandbox, tmp_path):
    api = Api(fresh_sandbox)
    reader = api.service_account_kubeconfig([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}])
    secrets = {"${{ secrets.READER_KUBECONFIG }}": reader, "${{ secrets.WRITER_KUBECONFIG }}": fresh_sandbox.kubeconfig}

    def step(name, fails=False):
        _program, playbook, *arguments = shlex.split(STEPS[name]["run"])
        env = {key: Path(secrets[value]).read_text() for key, value in STEPS[name].get("env", {}).items()}
        run = run_playbook(fresh_sandbox, playbook, args=arguments, cwd=tmp_path, env={**env, "KUBECONFIG": None})
        assert bool(run.rc) == fails, run.output
        return run.output

    def define(image):
        objects = (
            config_map("c"),
            secret("s", password=f"password-of-{image}"),
            deployment("web", replicas=0, image=image),
        )
        definition = platform("shop", "shop", component("web", *objects, create_namespace=True))
        (tmp_path / "platform.yml").write_text(yaml.safe_dump(definition))

    assert "nothing is installed" in step("Readiness", fails=True)
    for image in ("web:1", "web:2"):
        define(image)
        shown = step("Plan")
        step("Install")
    saved, report = (tmp_path / "plan.json").read_text(), (tmp_path / "plan.md").read_text()
    for text in (shown, report):
        assert "2 to update" in text and "Pods will restart" in text and '.image: "web:2"' in text
    assert "password-of" not in shown + saved + report and len(json.loads(saved)["changes"]) == 2

    run = run_playbook(
        fresh_sandbox, "capture", {"capture_file": "production.cluster.json"}, cwd=tmp_path, env={"KUBECONFIG": reader}
    )
    assert "Marked as installed by: shop" in run.output and "as captured" in step("Render")
    written = (tmp_path / "rendered/web.yaml").read_text()
    assert "image: web:2" in written and "password: placeholder0" in written

    assert "No object will change" in step("Drift") and "web         ready   4/4     0" in step("Readiness")
    api.patch("v1", "ConfigMap", "c", "shop", {"data": {"key": "edited"}})
    assert "1 change that would repair drift" in step("Drift", fails=True)
    assert "ConfigMap shop/c has drifted, changed by test at" in step("Readiness")
    ending = step("Install", fails=True).rpartition("FAILED!")[2]
    assert "the plan does not list it" in ending and "Make a new plan" in ending and len(ending.splitlines()) < 25
