"""Whatever Helm installs, we install, with the same objects."""

import base64
import os
import shutil
import subprocess

import pytest
import yaml

from tests.support.charts import Repository, Site, hook, write_chart
from tests.support.objects import config_map, live, secret
from tests.support.platforms import component, fails, install, platform, succeeds, teardown
from tests.support.widgets import Widgets

pytestmark = pytest.mark.usefixtures("programs")


def app(name="app", values=None, **keys):
    return component(name, helm={"chart": "chart", "values": values or {}, **keys.pop("helm", {})}, **keys)


def depend(folder, *dependencies):
    described = yaml.safe_load((folder / "Chart.yaml").read_text())
    (folder / "Chart.yaml").write_text(yaml.safe_dump({**described, "dependencies": list(dependencies)}))


def test_a_folder_is_read_as_helm_reads_it(each_helm, sandbox, api, namespace, unique, tmp_path):
    files = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: files\n  labels: {a: first, a: last}\n"
    files += 'data: {{ (.Files.Glob "*.env").AsConfig | fromYaml | toJson }}'
    unnamed = hook(config_map(""), "pre-install")
    unnamed["metadata"]["generateName"] = "greet-"
    chart = write_chart(tmp_path / "chart", {"a.yaml": files, "draft.yaml": [config_map("draft")], "h.yaml": [unnamed]})
    for name, text in {
        ".helmignore": "local.env\ntemplates/draft.yaml\n",
        "local.env": "token",
        "shared.env": "a",
    }.items():
        (chart / name).write_text(text)
    succeeds(install(sandbox, platform(unique, namespace, app()), tmp_path))
    found = live(api, config_map("files"), namespace)
    assert (found["data"], found["metadata"]["labels"]["a"]) == ({"shared.env": "a"}, "last")
    assert live(api, config_map("draft"), namespace) is None and live(api, config_map("greet-hook"), namespace)


def test_dependencies_are_built_and_only_the_crds_of_enabled_ones_apply(
    each_helm, sandbox, api, namespace, unique, tmp_path
):
    kinds = {name: Widgets(conditions=False) for name in ("used", "unused")}
    for name, kind in kinds.items():
        folder = write_chart(tmp_path / name, {"a.yaml": [config_map(name)]}, crds=[kind.crd()])
        (folder / "Chart.yaml").write_text(f"{{apiVersion: v2, name: {name}, version: 1.0.0}}")
    (tmp_path / "served").mkdir()
    with Repository(tmp_path / "served") as repository:
        repository.publish({"a.yaml": [config_map("remote")]})
        chart = write_chart(tmp_path / "chart", {}, values={"unused": {"enabled": False}})
        local = (
            {"name": it, "version": "1.0.0", "repository": f"file://../{it}", "condition": f"{it}.enabled"}
            for it in kinds
        )
        depend(chart, *local, {"name": "app", "alias": "remote", "version": "1.0.0", "repository": repository.url})
        before = sorted(chart.rglob("*"))
        runs = [succeeds(install(sandbox, platform(unique, namespace, app()), tmp_path)) for _run in range(2)]
    assert [it["summary"]["counts"]["created"] for it in runs] == [3, 0] and not runs[1]["changed"]
    assert [bool(live(api, it.crd())) for it in kinds.values()] == [True, False] and sorted(chart.rglob("*")) == before


def test_a_crd_that_two_charts_have_goes_with_the_last(sandbox, api, namespace, unique, tmp_path):
    kind = Widgets(conditions=False)
    write_chart(tmp_path / "chart", {"a.yaml": [kind.instance("w-{{ .Release.Name }}")]}, crds=[kind.crd()])

    def run(*names, **options):
        parts = (app(name, needs=[]) for name in names)
        return succeeds(install(sandbox, platform(unique, namespace, *parts), tmp_path, **options))

    assert [run(*"abc", check=it)["summary"]["counts"]["created"] for it in (True, False, False)] == [4, 4, 0]
    uid = live(api, kind.crd())["metadata"]["uid"]
    run("b", "c")
    succeeds(teardown(sandbox, unique, only="b"))
    assert (
        live(api, kind.crd())["metadata"]["uid"] == uid and len(api.list(kind.api_version, kind.kind, namespace)) == 1
    )
    run("b", "c")
    succeeds(teardown(sandbox, unique))
    assert live(api, kind.crd()) is None


def test_crds_may_come_from_another_component_or_be_skipped(sandbox, api, namespace, unique, tmp_path):
    kind = Widgets(conditions=False)
    write_chart(tmp_path / "chart", {"a.yaml": [config_map("a")]}, crds=[kind.crd()])
    skipping = platform(unique, namespace, app(helm={"crds": "skip"}))
    succeeds(install(sandbox, skipping, tmp_path))
    assert live(api, kind.crd()) is None
    both = platform(unique, namespace, component("kinds", kind.crd()), app())
    assert [succeeds(install(sandbox, both, tmp_path))["changed"] for _run in range(2)] == [True, False]
    for definition in (platform(unique, namespace, app()), skipping):
        succeeds(install(sandbox, definition, tmp_path))
        assert live(api, kind.crd())


@pytest.mark.parametrize("only", [None, "login"])
def test_a_chart_may_require_what_an_earlier_component_makes(sandbox, api, namespace, unique, tmp_path, only):
    needed = "{{ (required `no login` (lookup `v1` `Secret` .Release.Namespace `login`).data).a | sha1sum }}"
    write_chart(tmp_path / "chart", {"a.yaml": [config_map("a", data={"digest": needed})]})
    definition = platform(unique, namespace, component("login", secret("login", a="value")), app())
    assert "known after login is ready" in str(
        succeeds(install(sandbox, definition, tmp_path, check=True))["plan"]["notes"]
    )
    succeeds(install(sandbox, definition, tmp_path, only=only))
    assert bool(live(api, config_map("a"), namespace)) == (only is None)
    assert succeeds(install(sandbox, definition, tmp_path))["changed"] == bool(only)
    fails(install(sandbox, platform(f"{unique}-2", api.create_namespace(), app()), tmp_path), "no login")


@pytest.fixture
def arguments(each_helm, tmp_path, monkeypatch):
    """The file that gets helm's command lines. helm also has a configuration of its own."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/helm").write_text(f'#!/bin/sh\necho "$@" >>{tmp_path}/argv\nexec {shutil.which("helm")} "$@"\n')
    (tmp_path / "bin/helm").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    for name in ("HELM_CONFIG_HOME", "HELM_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    return tmp_path / "argv"


def test_a_private_repository(sandbox, namespace, unique, tmp_path, arguments):
    login = {"username": "ci", "password": "open-sesame"}

    def plan(**source):
        result = install(
            sandbox, platform(unique, namespace, component("app", helm={"chart": "app", **source})), check=True
        )
        assert "-sesame" not in str(result) + arguments.read_text()
        return result

    with Repository(tmp_path, "ci:open-sesame") as repository:
        repository.publish({"a.yaml": [config_map("a")]})
        for wrong in ({}, {**login, "password": "shut-sesame"}):
            fails(plan(repo=repository.url, **wrong), "helm pull failed", "401")
        succeeds(plan(repo=repository.url, **login))
        succeeds(plan(repo=repository.url.replace("//", "//ci:open-sesame@")))
        succeeds(plan(chart=f"{repository.url}/app-1.0.0.tgz", **login))
        adding = ["helm", "repo", "add", "ours", repository.url, "--username=ci", "--password-stdin"]
        subprocess.run(adding, input=b"open-sesame", check=True, capture_output=True)
        succeeds(plan(repo=f"{repository.url}/"))
        succeeds(plan(chart="ours/app"))


def test_a_private_registry_with_an_authority_of_its_own(sandbox, namespace, unique, tmp_path, arguments):
    subprocess.run(
        ["helm", "package", write_chart(tmp_path / "chart", {"a.yaml": [config_map("a")]})], cwd=tmp_path, check=True
    )
    with Site(sandbox) as site:
        site.login = f"Basic {base64.b64encode(b'ci:open-sesame').decode()}"
        site.publish_in_registry((tmp_path / "app-1.0.0.tgz").read_bytes(), "1.0.0")
        source = {"chart": f"oci{site.url[5:]}/app", "version": "1.0.0", "username": "ci", "password": "open-sesame"}
        fails(install(sandbox, platform(unique, namespace, component("app", helm=source))), "certificate")
        source["ca_cert"] = str(sandbox.ca_file)
        succeeds(install(sandbox, platform(unique, namespace, component("app", helm=source))))
    assert "sesame" not in arguments.read_text()
