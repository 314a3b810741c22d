"""The guides as a reader follows them: their files are saved, and each `console` block prints what it shows."""

import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import argocd
from tests.support.ansible import run_playbook
from tests.support.api import Api
from tests.support.argocd_controller import ArgoCD
from tests.support.manual import File, files_and_commands, missing
from tests.support.objects import config_map
from tests.support.operator_trials import Trials, ended, trial_crd
from tests.support.platforms import write_files
from tests.support.waiting import eventually
from tools.sandbox import ControlPlane

pytestmark = pytest.mark.xdist_group("guides")

SELF_CONTAINED = [
    *("charts", "composing", "connecting", "from-helmfile", "includes", "migrating", "operator", "patching", "plans"),
    *("problems", "pull-requests", "rehearsing", "rendering", "rollback", "tasks", "teardown", "troubleshooting"),
    *("upgrades", "waiting", "webhooks"),
]


@pytest.fixture(scope="module")
def cluster():
    """The guides use fixed names and cluster-wide objects, so they do not get the sandbox that other tests share."""
    with ControlPlane() as started:
        yield started


def run_command(line, cluster, folder, env):
    program, *arguments = shlex.split(line)
    if program == "ansible-playbook":
        done = run_playbook(cluster, arguments[0], args=arguments[1:], cwd=folder, env=env)
        return done.rc, done.output
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = ["bash", "-o", "pipefail", "-c", line]
    done = subprocess.run(command, cwd=folder, env=cluster.env(), text=True, check=False, **streams)
    return done.returncode, done.stdout


def follow(guide, cluster, folder, env=None):
    steps = list(files_and_commands(f"docs/guides/{guide}.md"))
    assert any(step.shown for step in steps if not isinstance(step, File))
    for step in steps:
        if isinstance(step, File):
            write_files(folder, {step.name: step.text})
            continue
        status, output = run_command(step.line, cluster, folder, env)
        fails = any("FAILED!" in line for line in step.shown)
        assert (status != 0, missing(step.shown, output.splitlines())) == (fails, None), f"$ {step.line}\n{output}"


@pytest.mark.parametrize("guide", SELF_CONTAINED)
def test_a_guide_prints_what_it_shows(guide, cluster, tmp_path):
    follow(guide, cluster, tmp_path)


def test_the_guide_to_argo_cd(cluster, tmp_path):
    api = Api(cluster)
    argocd.install_crds(api)
    write_files(tmp_path, {"argo-cd/install.yaml": config_map("argocd-cm")})
    with ArgoCD(api, "argocd") as controller:
        controller.push("clusters/edge", [argocd.workload("shop")], "main")
        follow("argo-cd", cluster, tmp_path, {"GIT_TOKEN": "not-a-real-token"})


def test_the_guide_to_trials(cluster, tmp_path):
    """The status is what the operator makes of the example's log. The operator's own tests run real Jobs."""
    api = Api(cluster)
    api.create(trial_crd())
    trials = Trials(api, "default")

    def report():
        eventually(lambda: trials.get("load-test"), 120, 0.1)
        trials.patch("load-test", {"status": ended(p99_ms=("42", "81", "81"))}, "status")

    with ThreadPoolExecutor() as pool:
        reported = pool.submit(report)
        follow("trials", cluster, tmp_path)
        reported.result()
