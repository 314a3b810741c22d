"""The examples of the guides, as they are printed: their files, and their commands."""

from pathlib import Path

import yaml

from tests.support.ansible import run_playbook
from tests.support.objects import deployment, secret
from tests.support.projects import failure
from tests.support.reader import Reader
from tools.environments import environment


def test_the_guide_to_roles(project, api, sandbox):
    reader = Reader("roles", sandbox, project.folder)
    # Nothing may log in to the servers, or use their Python.
    server = {"ansible_ssh_executable": "/bin/false", "ansible_python_interpreter": "/bin/false"}
    project.write({"inventory.yml": {"servers": {"hosts": {"one": server, "two": server}}}})

    def greeting():
        return api.get("v1", "ConfigMap", "settings", "greeter")["data"]["greeting"]

    reader.run_next()
    assert greeting() == "Hello"
    reader.run_next()
    assert greeting() == "Welcome"

    assert "install of platform greeter" not in reader.run_next().output
    installed = project.run("tagged.yml", "--tags", "greeter", greeter_greeting="Tagged")
    assert "platform greeter: ready" not in installed.output and greeting() == "Tagged"

    assert "update ConfigMap greeter/settings" in reader.run_next().tasks["Announce the change"]["msg"]
    assert "Announce the change" not in project.run("notifying.yml", greeter_greeting="Hi").tasks

    output = reader.run_next().output
    assert output.count("install of platform greeter") == 1 and greeting() == "Welcome"
    assert all(f"{host} can use the platform greeter" in output for host in ("one", "two"))

    run = reader.run_next()
    assert "rollback of platform greeter" in run.output and greeting() == "Welcome"
    assert api.get("v1", "Service", "greeter", "greeter")["spec"]["type"] == "ClusterIP"
    assert failure(run)["msg"].startswith("The upgrade failed: component settings")
    refused = project.run("careful.yml", rc=2, greeter_greeting=42)  # a ConfigMap holds only text
    assert "rollback of platform greeter" not in refused.output and greeting() == "Welcome"
    reader.finish()


def test_the_guide_from_kubernetes_core(project, api, sandbox):
    reader = Reader("from-kubernetes-core", sandbox, project.folder)
    reader.save_files()
    database = [deployment("database", replicas=0), secret("database-login", password="not-a-real-one")]
    project.write(
        {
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
    reader.finish()
    assert set(installed) == {"database", "web"} and deployments() == installed
    assert (project.folder / "loads").read_text().split() == ["loaded"] * 2
    project.run("teardown", platform_name="bookshop")
    assert deployments() == {}
