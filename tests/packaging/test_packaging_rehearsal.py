"""The pull-request workflow's rehearsal, from the installed tarball, for a user who is not root."""

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest
import yaml

from tests.support.objects import deployment
from tests.support.platforms import component, platform, write_files
from tests.support.rendering import capture
from tests.support.waiting import eventually
from tools.collection import ROOT
from tools.sandbox.processes import run
from tools.sandbox.programs import control_plane_programs

pytestmark = pytest.mark.xdist_group("packaging")

NOBODY = 65534
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
WORKFLOW = yaml.safe_load((ROOT / "examples/review/rehearse.yml").read_text())
[COMMAND] = (step["run"] for step in WORKFLOW["jobs"]["rehearse"]["steps"] if step.get("name") == "Rehearse")


@pytest.fixture
def home():
    """Not under pytest's own folder, which another user cannot enter."""
    with tempfile.TemporaryDirectory(prefix="slipway-user-") as folder:
        yield Path(folder)


def link_or_copy(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)


def ordinary_user(home):
    """The Python to start, and the arguments of Popen. Root's own Python and packages may be closed to others."""
    env = {"HOME": home, "TMPDIR": home / "tmp", "LC_ALL": "C.UTF-8", "PATH": "/usr/bin:/bin", "PYTHONUNBUFFERED": "1"}
    if os.geteuid():
        return sys.executable, {"env": env}
    python = shutil.which(f"python3.{sys.version_info.minor}", path=env["PATH"])
    if not python:
        pytest.skip("an ordinary user of this machine has no Python of the tests' version")
    run(["chown", "-hR", f"{NOBODY}:{NOBODY}", home])
    shutil.copytree(sysconfig.get_path("purelib"), home / "packages", copy_function=link_or_copy)
    return python, {
        "env": {**env, "PYTHONPATH": home / "packages"},
        "user": NOBODY,
        "group": NOBODY,
        "extra_groups": [],
    }


def processes_with(text):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            found += [process.name] if text in (process / "cmdline").read_text() else []
    return found


def test_it_rehearses_and_a_kill_leaves_nothing(galaxy, tarball, home, fresh_sandbox):
    galaxy("install", "--offline", "--collections-path", home / ".ansible/collections", tarball)
    for folder, image in (("base", "web:1"), ("change", "web:2")):
        write_files(
            home / folder,
            {"platform.yml": platform("shop", "default", component("web", deployment("web", image=image)))},
        )
    write_files(
        home, {"change/production.cluster.json": capture(fresh_sandbox.kubeconfig), "tmp/.keep": "", "bin/.keep": ""}
    )
    python, user = ordinary_user(home)
    for name in PROGRAMS:
        link_or_copy(control_plane_programs() / name, home / "bin" / name)
    command = [python, "-m", "ansible", "playbook", *shlex.split(COMMAND)[1:], "-e", f"rehearse_programs={home}/bin"]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    report = home / "change/rehearsal.md"

    done = subprocess.run(command, cwd=home / "change", check=False, **streams, **user)
    assert done.returncode == 0, done.stdout
    assert "**It passed" in report.read_text() and '.image: "web:2"' in report.read_text()

    with subprocess.Popen(command, cwd=home / "change", **streams, **user) as playbook:
        assert any("step: install the old version" in line for line in playbook.stdout)
        assert len(processes_with(f"{home}/bin/")) == len(PROGRAMS)
        playbook.send_signal(signal.SIGKILL)
    eventually(lambda: not processes_with(str(home)) and [path.name for path in (home / "tmp").iterdir()] == [".keep"])
    assert "**It failed, and has tested nothing.**" in report.read_text()
