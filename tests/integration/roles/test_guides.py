"""The examples of the guides, as they are printed: their files, and their commands."""

import re
import shlex
from pathlib import Path

import yaml

from tests.support.ansible import ROOT, run_playbook
from tests.support.objects import deployment, secret
from tests.support.projects import failure
from tools.environments import environment


def read_guide(name):
    """The files by the names in their first lines, and the arguments of each command."""
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs/guides" / name).read_text(), re.DOTALL)
    files = {found[1]: found[2] for _kind, text in blocks if (found := re.match(r"# (\S+)\n(.*)", text, re.DOTALL))}
    commands = [shlex.split(line)[1:] for kind, text in blocks if kind == "sh" for line in text.splitlines()]
    return files, commands


def test_the_guide_to_roles(project, api):
    files, (site, ours, tagged, notifying, servers, careful) = read_guide("roles.md")
    group_vars = {"group_vars/all.yml": files.pop("group_vars/all.yml")}
    # Nothing may log in to the servers, or use their Python.
    server = {"ansible_ssh_executable": "/bin/false", "ansible_python_interpreter": "/bin/false"}
    project.write({**files, "inventory.yml": {"servers": {"hosts": {"one": server, "two": server}}}})

    def greeting():
        return api.get("v1", "ConfigMap", "settings", "greeter")["data"]["greeting"]

    project.run(*site)
    assert greeting() == "Hello"
    project.write(group_vars)
    project.run(*ours)
    assert greeting() == "Welcome"

    checked = project.run(*tagged, greeter_greeting="Skipped")
    assert "platform greeter: ready" in checked.output and greeting() == "Welcome"
    installed = project.run("tagged.yml", "--tags", "greeter", greeter_greeting="Tagged")
    assert "platform greeter: ready" not in installed.output and greeting() == "Tagged"

    assert "update ConfigMap greeter/settings" in project.run(*notifying).tasks["Announce the change"]["msg"]
    assert "Announce the change" not in project.run(*notifying).tasks

    output = project.run(*servers).output
    assert output.count("install of platform greeter") == 1 and greeting() == "Welcome"
    assert all(f"{host} can use the platform greeter" in output for host in ("one", "two"))

    run = project.run(*careful, rc=2)
    assert "rollback of platform greeter" in run.output and greeting() == "Welcome"
    assert api.get("v1", "Service", "greeter", "greeter")["spec"]["type"] == "ClusterIP"
    assert failure(run)["msg"].startswith("The upgrade failed: component settings")
    refused = project.run("careful.yml", rc=2, greeter_greeting=42)  # a ConfigMap holds only text
    assert "rollback of platform greeter" not in refused.output and greeting() == "Welcome"


def test_the_guide_from_kubernetes_core(project, api, sandbox):
    files, commands = read_guide("from-kubernetes-core.md")
    database = [deployment("database", replicas=0), secret("database-login", password="not-a-real-one")]
    project.write(
        {
            **files,
            "database.yaml": yaml.safe_dump_all(database),
            "web.yaml.j2": deployment("web", replicas=0, image="{{ image | default(1) }}"),
            "load.yml": [{"ansible.builtin.shell": "echo loaded >> loads"}],
        }
    )

    def deployments():
        found = api.list("apps/v1", "Deployment", "bookshop")
        return {it["metadata"]["name"]: (it["metadata"]["uid"], it["spec"]) for it in found}

    python = environment("comparison") / "python"
    before = run_playbook(sandbox, Path("before.yml"), cwd=project.folder, python=python)
    assert before.rc == 0, before.output
    installed = deployments()
    for command in commands:
        project.run(*command)
    assert set(installed) == {"database", "web"} and deployments() == installed
    assert (project.folder / "loads").read_text().split() == ["loaded"] * 2
    project.run("teardown", platform_name="bookshop")
    assert deployments() == {}
