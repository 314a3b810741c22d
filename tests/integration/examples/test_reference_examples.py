"""The examples of the reference that need a cluster or a real program."""

import json
import shutil
import subprocess

import pytest
import yaml

from tests.support import sops
from tests.support.manual import blocks
from tests.support.objects import claim, deployment, live, secret, secret_values, service
from tests.support.platforms import (
    component,
    install,
    install_file,
    platform,
    rollback,
    succeeds,
    teardown,
    write_files,
)


def shell(command, env, folder):
    done = subprocess.run(["bash", "-c", command], cwd=folder, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_role_is_enough_for_a_platforms_whole_life(sandbox, api, namespace, unique, tmp_path):
    [role] = map(yaml.safe_load, blocks("docs/reference/permissions.md", "yaml"))
    account = {"kubeconfig": api.service_account_kubeconfig(role["rules"], namespace)}
    for password in ("first-password", "second-password"):
        objects = deployment("web", replicas=0), service("web"), secret("login", password=password)
        definition = platform(unique, namespace, component("app", *objects), record_namespace=namespace)
        assert succeeds(install(sandbox, definition, **account))["warnings"] == []
    listing, _query = blocks("docs/reference/stored-formats.md", "sh")
    assert f"slipway.{unique}" in shell(listing, sandbox.env(), tmp_path)
    succeeds(rollback(sandbox, unique, **account))
    assert secret_values(api, "login", namespace) == {"password": "first-password"}
    succeeds(teardown(sandbox, unique, **account))
    assert [live(api, obj, namespace) for obj in objects] == [None] * 3


@pytest.mark.skipif(not shutil.which("jq"), reason="this machine has no jq")
def test_the_query_lists_what_cannot_be_undone(sandbox, namespace, unique, tmp_path):
    succeeds(install(sandbox, platform(unique, namespace, component("a", claim("data"), service("web"), wait=False))))
    plan = succeeds(teardown(sandbox, unique, check=True, discard=["PersistentVolumeClaim"]))["plan"]
    (tmp_path / "plan.json").write_text(json.dumps(plan))
    _listing, query = blocks("docs/reference/stored-formats.md", "sh")
    [line] = shell(query, sandbox.env(), tmp_path).splitlines()
    assert line.startswith("PersistentVolumeClaim data: ")


def test_the_command_of_sops_makes_a_file_that_installs(sandbox, api, namespace, unique, tmp_path, monkeypatch):
    encrypting, installing = blocks("docs/reference/secrets.md", "sh")[0].splitlines()
    variable, key_file = installing.split()[0].split("=")
    write_files(tmp_path, {"login.yaml": secret("login", password="swordfish"), key_file: sops.age_key().private})
    monkeypatch.setenv("PATH", sops.environment()["PATH"])
    monkeypatch.setenv(variable, str(tmp_path / key_file))
    shell(encrypting.replace("age1…", sops.age_key().public), sandbox.env(), tmp_path)
    assert "swordfish" not in (tmp_path / "login.yaml").read_text()
    succeeds(install_file(sandbox, tmp_path, platform(unique, namespace, {"name": "a", "manifests": ["login.yaml"]})))
    assert secret_values(api, "login", namespace) == {"password": "swordfish"}
