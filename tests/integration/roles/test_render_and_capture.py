"""The playbooks `capture` and `render`, under the real ansible-playbook."""

import os
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml

from tests.support.ansible import run_playbook
from tests.support.charts import write_chart
from tests.support.objects import config_map
from tests.support.platforms import component, platform, write_files
from tests.support.proxy import FaultProxy


@contextmanager
def noting_readers(path):
    """Makes a named pipe, and yields a list that gets an entry whenever somebody opens that for reading."""
    os.mkfifo(path)
    opened, ended = [], threading.Event()

    def watch():
        while not ended.wait(0.01):
            with suppress(OSError):  # it can be opened for writing only while a reader waits
                os.close(os.open(path, os.O_WRONLY | os.O_NONBLOCK))
                opened.append(path)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield opened
    finally:
        ended.set()


def test_each_host_is_captured_and_rendered_and_render_opens_no_kubeconfig(sandbox, tmp_path):
    hosts = {name: {"ansible_connection": "local", "site": name} for name in ("east", "west")}
    # With another path to Python, this host's capture is made by the module, as over SSH.
    hosts["west"]["ansible_python_interpreter"] = f"{Path(sys.executable).parent}/./python"
    facts = {"site": "{{ site }}", "drawn": "{{ ticket }}"}
    chart = write_chart(
        tmp_path / "chart", {"a.yaml": [config_map("a", data={"v": "{{ .Capabilities.KubeVersion }}"})]}
    )
    components = [component("plain", config_map("c", data=facts)), {"name": "app", "helm": {"chart": str(chart)}}]
    files = {
        "platform.yml": platform("shop", "default", *components, {"name": "built", "kustomize": "base"}),
        "base/kustomization.yaml": {"configMapGenerator": [{"name": "built", "literals": ["a=b"]}]},
        "fleet.yml": {"all": {"hosts": hosts, "vars": {"ticket": "t{{ 999999999 | random }}"}}},
        "notes.east.json": "{}",
    }
    write_files(tmp_path, files)

    def play(name, env=None, **variables):
        variables |= {"slipway_hosts": "all", "platform_file": "platform.yml"}
        return run_playbook(sandbox, name, variables, ["-i", "fleet.yml"], tmp_path, env)

    run = play("capture", capture_file="notes.json")
    assert run.rc and "notes.east.json exists and is not a capture" in run.output, run.output
    assert (tmp_path / "notes.east.json").read_text() == "{}" and "notes.west.json is saved" in run.output
    (tmp_path / "notes.east.json").write_bytes((tmp_path / "notes.west.json").read_bytes())

    home = tmp_path / "home"
    (home / ".kube").mkdir(parents=True)
    with FaultProxy(sandbox) as proxy, noting_readers(home / ".kube/config") as opened:
        (home / ".kube/config").read_text()
        assert opened
        env = dict.fromkeys(("KUBECONFIG", "K8S_AUTH_KUBECONFIG"), home / ".kube/config")
        env |= {"HOME": home, "HELM_KUBEAPISERVER": proxy.server, "K8S_AUTH_HOST": proxy.server}
        connection = {"kubeconfig": f"{{{{ lookup('file', '{home}/.kube/config') }}}}"}
        before = len(opened)
        unreachable = {"ansible_connection": "ssh", "ansible_ssh_executable": "/bin/false"}
        run = play(
            "render", env, render_to="out", render_capture="notes.json", slipway_connection=connection, **unreachable
        )
        assert (run.rc, len(opened), proxy.requests) == (0, before, []), run.output
    for host in hosts:
        [settings] = yaml.safe_load_all((tmp_path / "out" / host / "plain.yaml").read_text())
        assert settings["data"] == {"site": host, "drawn": "placeholder0"}
        assert f"[{host}] shop: 3 objects in 3 components" in run.output
