# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The documented ways to install the collection, followed to the letter."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
import yaml

from tests.support.objects import config_map, live
from tests.support.platforms import component, platform, write_files
from tools.collection import ROOT
from tools.sandbox.processes import run

pytestmark = pytest.mark.xdist_group("packaging")

NOBODY = 65534
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


@pytest.fixture
def home():
    """Not under pytest's own folder, which another user cannot enter."""
    with tempfile.TemporaryDirectory(prefix="slipway-readme-") as folder:
        yield Path(folder)


def as_an_ordinary_user(script, home):
    """In a shell that knows of no Ansible and no collection, only of the machine's package index."""
    kept = re.compile(r"PIP_|SSL_|REQUESTS_CA|(https?|no)_proxy$|(HTTPS?|NO)_PROXY$")
    env = {name: value for name, value in os.environ.items() if kept.match(name)}
    env |= {"HOME": str(home), "LC_ALL": "C.UTF-8", "PATH": os.environ["PATH"]}
    user = {}
    if os.geteuid() == 0:
        run(["chown", "-hR", f"{NOBODY}:{NOBODY}", home])
        env["PATH"], user = SYSTEM_PATH, {"user": NOBODY, "group": NOBODY, "extra_groups": []}
        if subprocess.run(["sh", "-c", "python3 -c 'import ensurepip'"], env=env, check=False, **user).returncode:
            pytest.skip("an ordinary user of this machine has no python3 with venv")
    else:
        env["XDG_CONFIG_HOME"] = os.environ["XDG_CONFIG_HOME"]  # pip's settings
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    done = subprocess.run(["bash", "-ec", script], cwd=home, env=env, text=True, check=False, **streams, **user)
    assert done.returncode == 0, done.stdout
    return done.stdout


def test_the_readmes_commands_install_it_for_use_in_another_folder(git_url, home, sandbox, api, namespace, unique):
    blocks = re.findall(r"```(?:sh|console)\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    [installing] = (block for block in blocks if "ansible-galaxy" in block)
    [reading] = (block for block in blocks if "ansible-doc" in block)
    [using] = re.findall(r"^\$ (ansible-playbook .*)", "".join(blocks), re.MULTILINE)
    run(["git", "clone", "--no-hardlinks", git_url.removeprefix("git+"), home / "my checkout"])
    definition = platform(unique, namespace, component("a", config_map("a")))
    kubeconfig = sandbox.kubectl("config", "view", "--flatten", "--raw").stdout
    assert sandbox.server in kubeconfig
    write_files(home, {"project/platform.yml": definition, "kubeconfig": kubeconfig})
    script = f"""
        cd "my checkout"
        {installing}
        git status --short --ignored > ~/changes
        mv ~/"my checkout" ~/moved
        cd ~/project
        export KUBECONFIG=~/kubeconfig
        {using}
        {reading}
    """
    output = as_an_ordinary_user(script, home)
    assert (home / "changes").read_text() == ""
    assert live(api, config_map("a"), namespace)
    assert "slipway.k8s.wait_ready" in output and "install_platform_file" in output


def test_the_awx_example_installs_the_collection_from_git(galaxy, git_url, tmp_path):
    requirements = yaml.safe_load((ROOT / "examples/awx/collections/requirements.yml").read_text())
    requirements["collections"][0]["name"] = git_url.removeprefix("git+")  # as its comment asks
    write_files(tmp_path, {"requirements.yml": requirements})
    galaxy("install", "--requirements-file", tmp_path / "requirements.yml", "--collections-path", tmp_path)
    assert (tmp_path / "ansible_collections/slipway/k8s/roles/plan/tasks/main.yml").exists()
