# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The main job, from a collection installed into an empty place, at both ends of what is supported."""

import json

import pytest
import yaml

from tests.support.ansible import run_playbook
from tests.support.api import Api
from tests.support.widgets import WidgetController, Widgets
from tools.environments import environment
from tools.sandbox import ControlPlane
from tools.sandbox.processes import run

pytestmark = pytest.mark.xdist_group("packaging")

TEMPLATE = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {greeting: '{{ greeting }}'}}"
# ansible-core 2.16 says this of the task that it adds to any role with an argument spec.
ANSIBLES_OWN_WARNING = "[DEPRECATION WARNING]: Using a mapping for `action`"
IMPORT_EVERYTHING = """
import importlib, pathlib
for path in pathlib.Path("ansible_collections/slipway/k8s/plugins").rglob("*.py"):
    importlib.import_module(".".join(path.with_suffix("").parts))
"""


@pytest.mark.slow
def test_the_tarball_works_with_the_oldest_ansible_library_and_cluster(galaxy, tarball, tmp_path, monkeypatch):
    monkeypatch.setenv("SLIPWAY_KUBERNETES_VERSION", "1.29")
    with ControlPlane() as old:
        assert Api(old).request("GET", "/version")["minor"].startswith("29")
        do_the_main_job(old, environment("oldest"), galaxy, tarball, tmp_path, "oldest")


@pytest.mark.slow
def test_a_git_url_works_with_the_newest_ansible_and_library(galaxy, git_url, sandbox, tmp_path, unique):
    do_the_main_job(sandbox, environment("newest"), galaxy, git_url, tmp_path, unique)


def do_the_main_job(sandbox, programs, galaxy, source, folder, name):
    api, widgets, installed = Api(sandbox), Widgets(), folder / "installed"
    galaxy("install", "--no-deps", "--collections-path", installed, source, programs=programs)
    run([programs / "python", "-W", "error::SyntaxWarning", "-c", IMPORT_EVERYTHING], cwd=installed)
    namespace = api.create_namespace()
    components = [
        {"name": "kinds", "definitions": [widgets.crd()]},
        {"name": "widget", "definitions": [widgets.instance("w")]},
        {"name": "settings", "manifests": ["settings.yaml.j2"], "vars": {"greeting": "héllo"}},
    ]
    platform = {"name": name, "namespace": namespace, "timeout": "2m", "components": components}
    (folder / "platform.yml").write_text(yaml.safe_dump(platform))
    (folder / "settings.yaml.j2").write_text(TEMPLATE)
    env = {"ANSIBLE_COLLECTIONS_PATH": installed, "KUBECONFIG": kubeconfig_with_helper(sandbox)}

    def changes(playbook, variable):
        done = run_playbook(sandbox, playbook, args=["-e", variable], cwd=folder, env=env, python=programs / "python")
        assert done.rc == 0, done.output
        assert "WARNING" not in done.output.replace(ANSIBLES_OWN_WARNING, ""), done.output
        return any(result["changed"] for result in done.results)

    with WidgetController(api, widgets, finalizer=True) as controller:
        assert changes("install", "platform_file=platform.yml")
        assert controller.names("ready") == ["w"]
        assert api.get("v1", "ConfigMap", "settings", namespace)["data"] == {"greeting": "héllo"}
        assert not changes("install", "platform_file=platform.yml")
        assert changes("teardown", f"platform_name={name}")
    assert api.get("v1", "ConfigMap", "settings", namespace) is None
    assert api.get("apiextensions.k8s.io/v1", "CustomResourceDefinition", widgets.crd_name) is None


def kubeconfig_with_helper(sandbox):
    """A credential helper is what the `kubernetes` package is used for, and so what its version could break."""
    version = "client.authentication.k8s.io/v1"
    answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": sandbox.token}})
    return sandbox.write_kubeconfig(user={"exec": {"apiVersion": version, "command": "echo", "args": [answer]}})
