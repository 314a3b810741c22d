"""The lock while task files run: held for as long as they take, and free soon after the playbook has ended."""

import signal
import time
from contextlib import ExitStack

import yaml

from tests.support.ansible import start_playbook
from tests.support.objects import config_map
from tests.support.platforms import component, fails, install, platform, succeeds
from tests.support.ssh import SshHost
from tests.support.waiting import eventually

LEASE = ("coordination.k8s.io/v1", "Lease")


def waiting_tasks(folder):
    script = f"touch {folder}/started; while [ -e {folder}/started ]; do sleep 0.1; done"
    return yaml.safe_dump([{"ansible.builtin.shell": script}])


def write_platform(folder, name, namespace, tasks):
    folder.mkdir(exist_ok=True)
    (folder / "tasks.yml").write_text(tasks)
    definition = platform(name, namespace, component("a", config_map(name), after_ready="tasks.yml"), timeout=600)
    (folder / "platform.yml").write_text(yaml.safe_dump(definition))
    return {"platform_file": folder / "platform.yml"}


def test_it_is_free_within_fifteen_seconds_however_the_playbook_ends(sandbox, api, namespace, unique, tmp_path):
    files = {"unparsable": "- name: [", "misspelt": "- ansible.builtin.debugg:"}
    signals = {"interrupted": signal.SIGINT, "terminated": signal.SIGTERM, "killed": signal.SIGKILL}
    ended = {}
    for ending in (*files, *signals):
        folder, name = tmp_path / ending, f"{unique}-{ending}"
        variables = write_platform(folder, name, namespace, files.get(ending) or waiting_tasks(folder))
        with start_playbook(sandbox, "install", variables) as playbook:
            if ending in signals:
                eventually((folder / "started").exists, timeout=90)
                playbook.send_signal(signals[ending])
            assert playbook.wait(90) != 0
            (folder / "started").unlink(missing_ok=True)
        ended[name] = time.monotonic()
    for name, since in ended.items():
        left = max(since + 15 - time.monotonic(), 0)
        succeeds(install(sandbox, platform(name, namespace, component("a", config_map(name))), lock_timeout=left))


def test_it_is_renewed_while_the_tasks_run(sandbox, api, namespace, unique, tmp_path):
    def renewed(name):
        return api.get(*LEASE, f"slipway.{name}", "kube-system")["spec"]["renewTime"]

    with SshHost() as host, ExitStack() as stack:
        remote = {"slipway_hosts": "remote"}
        remote["slipway_connection"] = {"kubeconfig": yaml.safe_load(sandbox.kubeconfig.read_text())}
        for place, more, args in (("local", {}, []), ("remote", remote, ["-i", host.inventory])):
            folder, name = tmp_path / place, f"{unique}-{place}"
            variables = write_platform(folder, name, namespace, waiting_tasks(folder))
            playbook = stack.enter_context(start_playbook(sandbox, "install", variables | more, args))
            stack.callback((folder / "started").unlink, missing_ok=True)
            eventually((folder / "started").exists, timeout=90)
            first = renewed(name)
            eventually(lambda name=name, first=first: renewed(name) != first)
            other = platform(name, namespace, component("a", config_map(name)))
            fails(install(sandbox, other, lock_timeout=0), "is locked by")
            (folder / "started").unlink()
            done = playbook.finish()
            assert done.rc == 0, done.output
            assert api.get(*LEASE, f"slipway.{name}", "kube-system") is None
