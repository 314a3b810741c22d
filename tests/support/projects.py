"""A user's project: a folder with playbooks, roles and platforms, whose objects go to one namespace."""

import json
import re

from tests.support.ansible import run_playbook
from tests.support.objects import config_map
from tests.support.platforms import component, platform, write_files


class Project:
    def __init__(self, sandbox, api, namespace, unique, folder):
        self.sandbox, self.api, self.namespace, self.unique, self.folder = sandbox, api, namespace, unique, folder
        folder.mkdir()

    def name(self, word):
        return f"{self.unique}-{word}"

    def platform(self, word, *components, **keys):
        """Without components, it has one step that is called `word`."""
        return platform(self.name(word), self.namespace, *(components or [step(word)]), **keys)

    def write(self, files):
        write_files(self.folder, files)

    def run(self, playbook, *args, rc=0, env=None, **extra_vars):
        """`playbook` is the name of one of ours, a file of the project, or a list of tasks."""
        if isinstance(playbook, list):
            self.write({"site.yml": [{"hosts": "localhost", "gather_facts": False, "tasks": playbook}]})
            playbook = "site.yml"
        env = {"ANSIBLE_SHOW_CUSTOM_STATS": "true", **(env or {})}
        done = run_playbook(self.sandbox, playbook, extra_vars, args, cwd=self.folder, env=env)
        assert done.rc == rc, done.output
        return done

    def maps(self):
        """The data of each ConfigMap that a platform has made."""
        found = self.api.list("v1", "ConfigMap", self.namespace, "slipway.dev/platform")
        return {it["metadata"]["name"]: it["data"] for it in found}


def step(name, data=None, **keys):
    """A component with one ConfigMap of the same name."""
    return component(name, config_map(name, data=data), **keys)


def role(name, **variables):
    return {"ansible.builtin.include_role": {"name": f"slipway.k8s.{name}"}, "vars": variables}


def note(name, expression):
    """A task after which `run.tasks[name]["msg"]` has the expression's value."""
    return {"name": name, "ansible.builtin.debug": {"msg": f"{{{{ {expression} }}}}"}}


def rescued(task, *rescue):
    return {"block": [task], "rescue": list(rescue)}


def artifacts(run):
    """What set_stats has published by the end of the playbook."""
    return json.loads(re.search(r"RUN: (.*)", run.output)[1])


def failure(run):
    """The result of the last task that failed."""
    return [result for result in run.results if result["failed"]][-1]
