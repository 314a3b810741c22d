"""Live progress and options, through the real ansible-playbook."""

import os
import sys

import pytest
import yaml

from tests.support.ansible import run_playbook, start_playbook
from tests.support.objects import config_map
from tests.support.ssh import SshHost


def wait_task(namespace, **options):
    return {"slipway.k8s.wait_ready": {"kind": "ConfigMap", "name": "c", "namespace": namespace, **options}}


@pytest.fixture
def other_python(tmp_path):
    """An interpreter that is not the controller's own, so that the module really runs."""
    path = tmp_path / "python"
    path.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    path.chmod(0o755)
    return str(path)


@pytest.mark.parametrize("as_module", [False, True])
def test_lines_arrive_while_the_task_runs(sandbox, api, namespace, as_module, other_python):
    variables = {"ansible_python_interpreter": other_python} if as_module else {}
    with start_playbook(sandbox, [wait_task(namespace)], variables) as playbook:
        assert any(f"cluster {sandbox.server}" in line for line in playbook.stdout)
        assert any("does not exist yet" in line for line in playbook.stdout)
        api.create(config_map("c", namespace))
        assert playbook.finish().rc == 0


def test_no_log_prints_nothing(sandbox, api, namespace):
    api.create(config_map("c", namespace))
    run = run_playbook(sandbox, [{**wait_task(namespace), "no_log": True}], args=["-v"])
    assert run.rc == 0 and namespace not in run.output and sandbox.server not in run.output


def test_on_an_ssh_host_the_result_carries_the_history(sandbox, api, namespace):
    api.create(config_map("c", namespace))
    task = wait_task(namespace, kubeconfig=yaml.safe_load(sandbox.kubeconfig.read_text()))
    with SshHost() as host:
        play = [{"hosts": "remote", "gather_facts": False, "tasks": [task]}]
        run = run_playbook(sandbox, play, args=["-i", host.inventory, "-vvv"])
    assert run.rc == 0, run.output
    assert f"ConfigMap {namespace}/c: ready" in run.results[0]["history"][-1]
    assert sandbox.token not in run.output


def test_module_defaults_environment_and_a_vaulted_kubeconfig(sandbox, api, namespace, tmp_path):
    from ansible.parsing.vault import VaultLib, VaultSecret

    api.create(config_map("c", namespace))
    (tmp_path / "files").mkdir()
    vault = VaultLib([("default", VaultSecret(b"sesame"))])
    (tmp_path / "files" / "admin").write_bytes(vault.encrypt(sandbox.kubeconfig.read_bytes()))
    (tmp_path / "password").write_text("sesame")
    tasks = [
        {**wait_task(namespace, timeout=""), "module_defaults": {"group/slipway.k8s.k8s": {"kubeconfig": "admin"}}},
        {**wait_task(namespace), "environment": {"K8S_AUTH_KUBECONFIG": str(sandbox.kubeconfig)}},
        {**wait_task(namespace), "ignore_errors": True},
        {**wait_task(namespace, nmae="x"), "ignore_errors": True},
    ]
    (tmp_path / "play.yml").write_text(yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, "tasks": tasks}]))
    arguments = ["--vault-password-file", tmp_path / "password"]
    run = run_playbook(sandbox, os.fspath(tmp_path / "play.yml"), args=arguments, env={"KUBECONFIG": None})
    assert [result["failed"] for result in run.results] == [False, False, True, True], run.output
    assert "no cluster is configured" in run.results[2]["msg"]
    assert "Unsupported parameters" in run.results[3]["msg"] and "nmae" in run.results[3]["msg"]


def test_our_bytecode_is_cached(sandbox, api, namespace, tmp_path):
    api.create(config_map("c", namespace))
    assert run_playbook(sandbox, [wait_task(namespace)], env={"PYTHONPYCACHEPREFIX": tmp_path}).rc == 0
    assert list(tmp_path.rglob("module_utils/_waiting/wait.*.pyc"))
