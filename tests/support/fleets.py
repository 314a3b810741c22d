"""A project with an inventory of clusters, and what a run on it prints."""

import re

import yaml

from tests.support.ansible import start_playbook
from tests.support.platforms import write_files

LOCAL = {"ansible_connection": "local", "ansible_python_interpreter": "{{ ansible_playbook_python }}"}
_ROW = re.compile(r"^(\S+) +(\d+|-) +(done|unchanged|failed|rolled back|not started)(?: +(.*))?$", re.MULTILINE)


class Fleet:
    """`sandbox` is the environment's cluster."""

    def __init__(self, sandbox, folder, hosts, definition):
        self.sandbox, self.folder = sandbox, folder
        self.write({"platform.yml": definition})
        inventory = {"clusters": {"vars": LOCAL, "hosts": hosts}}
        (folder / "hosts.yml").write_text(yaml.safe_dump(inventory, sort_keys=False))

    def write(self, files):
        write_files(self.folder, files)

    def start(self, playbook, *args, **variables):
        variables = {"slipway_hosts": "clusters", "platform_file": "platform.yml", **variables}
        env = {"ANSIBLE_SHOW_CUSTOM_STATS": "true"}
        return start_playbook(self.sandbox, playbook, variables, ["-i", "hosts.yml", *args], self.folder, env)

    def run(self, playbook, *args, rc=0, at=None, **variables):
        with self.start(playbook, *args, **variables) as process:
            done = process.finish_with(at)
        assert done.rc == rc, done.output
        return done


def closing_table(run):
    """Each host's result."""
    return {host: result for host, _wave, result, _detail in _ROW.findall(run.output)}


def detail_of(run, host):
    return next(detail for name, _wave, _result, detail in _ROW.findall(run.output) if name == host)


def kubeconfig_of(files):
    """The text of one kubeconfig, with a context for each name of `files`."""
    config = {"apiVersion": "v1", "kind": "Config", "clusters": [], "users": [], "contexts": []}
    for name, file in files.items():
        own = yaml.safe_load(file.read_text())
        config["clusters"].append({**own["clusters"][0], "name": name})
        config["users"].append({**own["users"][0], "name": name})
        config["contexts"].append({"name": name, "context": {"cluster": name, "user": name}})
    return yaml.safe_dump(config)
