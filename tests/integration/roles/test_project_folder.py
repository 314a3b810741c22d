"""The collection's playbooks run in the user's project, and write nothing into the collection."""

import os

import pytest

from tests.support.ansible import ROOT, run_playbook
from tests.support.projects import failure, role, step
from tools.collection import copy_collection

TIER = step("a", {"tier": "{{ tier }}"})


@pytest.fixture
def installed(tmp_path):
    """A collection of the test's own."""
    collection = copy_collection(tmp_path / "installed")
    (collection / "MANIFEST.json").write_text('{"collection_info": {"version": "0.1.0"}}')
    return collection


def using(collection):
    return {"ANSIBLE_COLLECTIONS_PATH": collection.parents[2]}


def test_task_files_find_the_projects_scripts_and_roles_and_write_there(project, installed):
    def files():
        return {path for path in installed.rglob("*") if "__pycache__" not in path.parts}

    copied = {"ansible.builtin.copy": {"content": "{{ lookup('password', 'drawn') }}", "dest": "copied"}}
    project.write(
        {
            "site/platform.yml": project.platform("a", step("a", after_ready="up.yml", before_delete="down.yml")),
            "site/up.yml": [
                {"command": "./unseal.sh"},
                {"include_role": {"name": "status"}},
                {"include_tasks": "x.yml"},
            ],
            "site/x.yml": [copied],
            "site/down.yml": [{"ansible.builtin.shell": "echo dump > backup.sql"}],
            "unseal.sh": "#!/bin/sh\ntouch unsealed\n",
            "roles/status/tasks/main.yml": [{"ansible.builtin.command": "touch by-the-users-role"}],
        }
    )
    (project.folder / "unseal.sh").chmod(0o755)
    before = files()
    for playbook in ("install", "teardown"):
        project.run(playbook, env=using(installed), platform_file="site/platform.yml")
    assert {"unsealed", "by-the-users-role", "copied", "drawn", "backup.sql"} <= set(os.listdir(project.folder))
    assert files() == before


def test_a_task_file_that_would_write_into_the_collection_is_refused(project, installed):
    saving = [{"ansible.builtin.copy": {"content": "dump", "dest": "{{ role_path }}/backup.sql"}}]
    project.write({"platform.yml": project.platform("a", step("a", before_delete="t.yml")), "t.yml": saving})
    run = project.run("install", rc=2, env=using(installed), platform_file="platform.yml")
    assert "t.yml uses `role_path`" in failure(run)["msg"]

    project.write({"t.yml": [{"ansible.builtin.shell": "echo dump > backup.sql"}]})
    variables = {"platform_file": project.folder / "platform.yml"}
    run = run_playbook(project.sandbox, "install", variables, cwd=installed / "examples", env=using(installed))
    assert "inside the collection" in failure(run)["msg"] and project.maps() == {}


@pytest.mark.parametrize("playbook", ["ours", "imported", "examples/awx"])
def test_the_projects_group_vars_apply(project, playbook):
    project.write(
        {
            "platform.yml": project.platform("a", TIER, vars={"tier": "dev"}),
            "group_vars/all.yml": {"tier": "production"},
            "imported.yml": [{"import_playbook": "slipway.k8s.install"}],
            "awx.yml": (ROOT / "examples/awx/install.yml").read_text(),
        }
    )
    if playbook == "ours":
        project.run("install", platform_file="platform.yml")
    else:  # from another folder
        path = project.folder / ("imported.yml" if playbook == "imported" else "awx.yml")
        run = run_playbook(project.sandbox, path, {"platform_file": "platform.yml"})
        assert run.rc == 0, run.output
    assert project.maps()["a"] == {"tier": "production"}


def test_variables_beside_the_platform_file_are_never_ignored(project):
    project.write(
        {
            "site/platform.yml": project.platform("a", TIER, vars={"tier": "dev"}),
            "site/group_vars/all/tier.yml": {"tier": "production"},
            "site/inventory.yml": {"all": {"hosts": {}}},
        }
    )
    message = failure(project.run("install", rc=2, platform_file="site/platform.yml"))["msg"]
    assert "would ignore" in message and "group_vars/all/tier.yml" in message and project.maps() == {}
    project.run("install", "-i", "site/inventory.yml", platform_file="site/platform.yml")
    assert project.maps()["a"] == {"tier": "production"}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder to another user")
def test_another_users_group_vars_in_a_shared_folder_are_refused(project):
    project.write({"group_vars/all.yml": {"tier": "planted"}})
    project.folder.chmod(0o1777)
    os.chown(project.folder / "group_vars", 65534, 65534)
    run = run_playbook(project.sandbox, "status", cwd=project.folder)
    assert run.rc != 0 and "is another user's" in run.output


def test_a_password_inside_the_collection_is_refused_until_it_is_moved(project, installed):
    stranded, home = installed / "playbooks/credentials/db", project.folder / "site/credentials/db"
    stranded.parent.mkdir()
    stranded.write_text("the-old-password\n")
    project.write(
        {"site/platform.yml": project.platform("a", step("a", {"it": "{{ lookup('password', 'credentials/db') }}"}))}
    )
    own = [role("install", install_platform_file="site/platform.yml")]
    for playbook in ("install", own):
        run = project.run(playbook, rc=2, env=using(installed), platform_file="site/platform.yml")
        assert f"move it to {home}" in failure(run)["msg"] and not home.exists()
    home.parent.mkdir()
    stranded.rename(home)
    project.run("install", env=using(installed), platform_file="site/platform.yml")
    assert project.maps()["a"] == {"it": "the-old-password"}
