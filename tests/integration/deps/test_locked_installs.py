"""The lock file in real installs and real playbooks."""

import shutil

import yaml

from tests.support.ansible import run_playbook
from tests.support.charts import Repository, write_chart
from tests.support.dependencies import deps, locked, publish
from tests.support.objects import config_map, deployment, live
from tests.support.platforms import fails, install_file, platform, succeeds, write_files, writes
from tests.support.proxy import FaultProxy
from tests.support.ssh import SshHost


def chart(name, server, version=None, **keys):
    return {"name": name, "helm": {"chart": "app", "repo": server.url, "version": version, **keys}}


def test_without_a_lock_a_run_fetches_each_index_once(sandbox, namespace, unique, project, repository):
    publish(repository, "app", "1.0.0"), publish(repository, "db", "1.0.0", objects=[config_map("db")])
    folder = write_chart(project / "chart", {})
    with (folder / "Chart.yaml").open("a") as file:
        yaml.safe_dump({"dependencies": [{"name": "db", "version": "1.x", "repository": f"{repository.url}/"}]}, file)
    components = chart("a", repository), chart("b", repository, "1.0.0"), {"name": "c", "helm": {"chart": "chart"}}
    succeeds(install_file(sandbox, project, platform(unique, namespace, *components), check=True))
    assert repository.asked.count("/index.yaml") == 1 and not (project / "platform.lock").exists()


def test_other_bytes_and_a_stale_lock_are_refused_before_any_write(
    sandbox, namespace, unique, project, repository, machine
):
    publish(repository, "app", "1.0.0")
    first = {"name": "first", "definitions": [config_map("first")]}
    definition = platform(unique, namespace, first, chart("app", repository, "1.0.0"))
    write_files(project, {"platform.yml": definition})
    succeeds(deps(project))
    publish(repository, "app", "1.0.0", mark="moved")
    machine.forget()
    with FaultProxy(sandbox) as proxy:
        fails(install_file(proxy, project, definition), "component app: app 1.0.0 has the SHA-256", "deps_upgrade=app")
        stale = platform(unique, namespace, first, chart("app", repository, "1.x"))
        fails(install_file(proxy, project, stale), "platform.lock lacks app 1.x")
        assert writes(proxy) == []


def test_a_run_keeps_its_lock_across_a_pause(sandbox, api, namespace, unique, project, repository):
    publish(repository, "app", "1.0.0")
    first = {"name": "first", "definitions": [config_map("first")], "after_ready": "tasks.yml"}
    definition = platform(unique, namespace, first, chart("app", repository))
    write_files(project, {"platform.yml": definition, "tasks.yml": ""})
    succeeds(deps(project))
    paused = succeeds(install_file(sandbox, project, definition, resume={}))
    publish(repository, "app", "2.0.0")
    succeeds(deps(project, upgrade=True))
    succeeds(install_file(sandbox, project, definition, resume={"token": paused["token"]}))
    assert live(api, config_map("app"), namespace)["data"]["version"] == "1.0.0"


def test_a_fresh_machine_installs_from_the_vendor_folder_with_every_server_stopped(
    sandbox, api, namespace, unique, project, tmp_path, registry, site, machine
):
    with Repository(tmp_path / "private", "ci:open-sesame") as private:
        publish(private, "app", "1.0.0"), registry.push("app", "2.0.0")
        site.pages["/a.yaml"] = yaml.safe_dump(config_map("plain"))
        definition = platform(
            unique,
            namespace,
            chart("private", private, "1.x", username="ci", password="open-sesame"),
            chart("oci", registry, plain_http=True),
            {"name": "plain", "manifests": [f"{site.url}/a.yaml"]},
        )
        write_files(project, {"platform.yml": definition})
        run = run_playbook(sandbox, "deps", {"platform_file": "platform.yml", "deps_vendor": "vendor"}, cwd=project)
        assert run.rc == 0 and "Saved platform.lock, with 3 dependencies" in run.output, run.output
    registry.stop(), site.stop(), machine.forget()
    moved = shutil.move(project, tmp_path / "carried in")
    run = run_playbook(sandbox, "install", {"platform_file": "platform.yml"}, cwd=moved)
    assert run.rc == 0, run.output
    found = [live(api, config_map(name), namespace) for name in ("private", "oci", "plain")]
    assert [it["data"]["version"] for it in found[:2]] == ["1.0.0", "2.0.0"] and found[2]


def test_a_remote_host_checks_what_it_downloads(sandbox, namespace, unique, project, repository, machine, tools):
    publish(repository, "app", "1.0.0")
    write_files(project, {"platform.yml": platform(unique, namespace, chart("app", repository))})
    succeeds(deps(project))
    publish(repository, "app", "1.0.0", mark="moved")
    machine.forget()
    options = {"definition_file": "platform.yml", "kubeconfig": str(sandbox.kubeconfig)}
    task = {"slipway.k8s.platform": options, "environment": {"PATH": f"{tools.helm_4}:/usr/bin:/bin"}}
    with SshHost() as host:
        play = [{"hosts": host.name, "gather_facts": False, "tasks": [task]}]
        run = run_playbook(sandbox, play, args=["-i", host.inventory], cwd=project)
    assert run.rc == 2 and "app 1.0.0 has the SHA-256" in run.output, run.output


def test_the_lock_of_a_fleet_is_the_union_of_its_hosts(sandbox, project, define, repository):
    def run(*args, **variables):
        variables = {"platform_file": "platform.yml", "slipway_hosts": "all", **variables}
        return run_playbook(sandbox, "deps", variables, ["-i", "hosts.yml", *args], cwd=project)

    for version in ("1.0.0", "2.0.0"):
        publish(repository, "app", version)
    hosts = {"eu": {"wanted": "1.x"}, "us": {"wanted": "1.x"}, "lab": {"wanted": "2.x"}}
    write_files(project, {"hosts.yml": {"all": {"hosts": hosts}}})
    define(chart("app", repository, "{{ wanted }}"))
    first = run(deps_vendor="vendor")
    assert first.rc == 0 and locked(project, "version") == [("1.0.0",), ("2.0.0",)], first.output
    assert repository.asked.count("/app-1.0.0.tgz") == 1 and len(list(project.glob("vendor/*.tgz"))) == 2
    before = (project / "platform.lock").read_bytes()
    limited = run("--limit", "eu")
    assert limited.rc == 0 and "did not have lab, us" in " ".join(limited.output.split()), limited.output
    hosts |= {"eu": {"wanted": "2.0.0"}, "us": {"wanted": "9.x"}}
    write_files(project, {"hosts.yml": {"all": {"hosts": hosts}}})
    failed = run()
    assert failed.rc == 2 and "us: component app" in failed.output, failed.output
    assert (project / "platform.lock").read_bytes() == before


def test_a_plan_names_a_remote_base_and_an_image_that_follows_a_flag(sandbox, namespace, unique, project, repository):
    operator = deployment("a", image="vendor/manager:v1", command=["run", "--engine-image", "vendor/engine:v1"])
    write_files(repository.folder, {"a.yaml": operator})
    definition = platform(unique, namespace, {"name": "k", "kustomize": "k"}, image_mirrors={"docker.io": "m.test"})
    write_files(
        project, {"platform.yml": definition, "k/kustomization.yaml": {"resources": [f"{repository.url}/a.yaml"]}}
    )
    succeeds(deps(project))
    result = succeeds(install_file(sandbox, project, definition, check=True))
    assert sum(f"{repository.url}/a.yaml is not locked" in warning for warning in result["warnings"]) == 1
    assert [it["image"] for it in result["plan"]["images"]] == ["m.test/vendor/manager:v1", "vendor/engine:v1"]
    assert [it["image"] for it in result["plan"]["images_left"]] == ["vendor/engine:v1"]
