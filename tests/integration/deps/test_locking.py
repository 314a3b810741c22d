"""What the lock file holds, and how a run follows it. No test here has a cluster."""

import base64
import shutil
import subprocess

import pytest
import yaml

from tests.support.charts import Repository, write_chart
from tests.support.dependencies import archive, deps, fetched, locked, publish, sha256
from tests.support.objects import config_map, secret
from tests.support.platforms import fails, succeeds, write_files

MANIFEST = yaml.safe_dump(config_map("a"))
COMMAND = "ansible-playbook slipway.k8s.deps -e platform_file=platform.yml"


def chart(name, server, version=None, **keys):
    return {"name": name, "helm": {"chart": "app", "repo": server.url, "version": version, **keys}}


def test_every_kind_of_source_is_locked_and_then_needs_no_server(
    each_helm, project, define, tmp_path, registry, site, machine
):
    with Repository(tmp_path / "private", "ci:open-sesame") as private:
        older, newer, _outside = (publish(private, "app", version) for version in ("1.0.0", "1.2.0", "2.0.0"))
        pushed = registry.push("web", "3.1.0+build.1")
        site.pages["/a.yaml"] = yaml.safe_dump(secret("a", password="inside-sesame"))
        login = {"username": "ci", "password": "open-sesame"}
        oci = {"chart": f"{registry.url}/web", "version": "3.x", "plain_http": True}
        write_files(project, {"more.yml": {"components": [{"name": "web", "helm": oci}]}})
        define(
            chart("ranged", private, "^1.0", **login),
            {"name": "by-url", "helm": {"chart": f"{private.url.replace('//', '//ci:open-sesame@')}/app-1.0.0.tgz"}},
            {"include": "more.yml", "prefix": "shop-"},
            {"name": "plain", "manifests": [f"{site.url}/a.yaml?token=query-sesame"]},
        )
        assert succeeds(deps(project, check=True))["changed"] and not (project / "platform.lock").exists()
        result = succeeds(deps(project))
        assert result["changed"] and result["msg"] == "Saved platform.lock, with 4 dependencies"
        assert not succeeds(deps(project))["changed"]
    assert locked(project, "component", "version", "sha256") == [
        ("by-url", "1.0.0", sha256(older)),
        ("plain", None, sha256(site.pages["/a.yaml"].encode())),
        ("ranged", "1.2.0", sha256(newer)),
        ("shop-web", "3.1.0+build.1", sha256(pushed)),
    ]
    stored = [project / "platform.lock", *machine.cache.iterdir()]
    assert "sesame" not in str(result) and not any(b"sesame" in path.read_bytes() for path in stored)
    site.stop()
    cached = succeeds(fetched(project))
    assert [cached[name].archive for name in ("by-url", "ranged", "shop-web")] == [older, newer, pushed]
    assert cached["plain"][0][0]["stringData"] == {"password": "inside-sesame"}
    machine.forget()
    define({"include": "more.yml", "prefix": "shop-"})
    registry.push("web", "3.2.0")
    assert succeeds(fetched(project))["shop-web"].archive == pushed


def test_a_mirror_may_serve_the_locked_bytes_but_no_others(project, define, repository, registry, machine, tmp_path):
    content = registry.push("app", "1.0.0")
    define(chart("app", registry, "1.0.0", plain_http=True))
    succeeds(deps(project))
    define(chart("app", repository, "1.0.0"))
    publish(repository, "app", "1.0.0", mark="fork")
    fails(deps(project), "app 1.0.0 has the SHA-256")
    publish(repository, "app", "1.0.0", content)
    machine.forget()
    assert succeeds(fetched(project))["app"].archive == content and not succeeds(deps(project))["changed"]


def test_a_moved_tag_is_refused_until_it_is_accepted(project, define, registry, machine):
    first = registry.push("app", "1.0.0")
    define({"name": "app", "helm": {"chart": f"{registry.url}/app:1.0.0", "plain_http": True}})
    succeeds(deps(project))
    second = registry.push("app", "1.0.0", mark="moved")
    assert succeeds(fetched(project))["app"].archive == first
    assert succeeds(deps(project, outdated=True))["outdated"][0]["replaced"]
    fails(deps(project), sha256(first), sha256(second), f"{COMMAND} -e deps_upgrade=app")
    machine.forget()
    fails(fetched(project), sha256(first), sha256(second), f"{COMMAND} -e deps_upgrade=app")
    assert "under the same version" in succeeds(deps(project, upgrade="app"))["warnings"][0]
    assert succeeds(fetched(project))["app"].archive == second


def test_an_archive_that_differs_from_its_index_is_not_locked(project, define, repository):
    publish(repository, "app", "1.0.0")
    (repository.folder / "app-1.0.0.tgz").write_bytes(archive("app", "1.0.0", "swapped"))
    define(chart("app", repository))
    fails(deps(project), "component app", "but the repository's index says")
    assert not (project / "platform.lock").exists()


def test_a_url_that_has_changed_is_refused_and_its_query_counts(project, define, site, machine):
    def at(query, **keys):
        define({"name": "plain", "manifests": [{"url": f"{site.url}/a.yaml?{query}", **keys}]})

    site.pages["/a.yaml"] = MANIFEST
    at("ref=v1&private_token=first-sesame")
    succeeds(deps(project))
    at("ref=v1&private_token=second-sesame")
    succeeds(fetched(project))
    site.pages["/a.yaml"] = MANIFEST + "# changed"
    machine.forget()
    assert "sesame" not in fails(fetched(project), "a.yaml has the SHA-256", "deps_upgrade=plain")["msg"]
    at("ref=v2")
    fails(fetched(project), "platform.lock lacks", COMMAND)
    at("ref=v1", checksum=sha256(b"other"))
    fails(fetched(project), "platform.lock lacks")
    fails(deps(project), "the checksum is")


def test_a_secret_in_a_path_stays_out_of_the_lock_and_the_vendor_folder(project, define, site):
    variables = {"download_token": "Zx81-sesame-77Qp"}
    site.pages["/Zx81-sesame-77Qp/a.yaml"] = MANIFEST
    define({"name": "plain", "manifests": [site.url + "/{{ download_token }}/a.yaml"]}, vars=variables)
    result = succeeds(deps(project, vendor="vendor"))
    assert "sesame" not in (project / "platform.lock").read_text() + str(result) + str(list(project.rglob("*")))
    succeeds(fetched(project))


def test_a_damaged_cache_is_mended_and_an_unusable_one_does_no_harm(project, define, repository, site, machine):
    content, site.pages["/a.yaml"] = publish(repository, "app", "1.0.0"), MANIFEST
    define(chart("app", repository), {"name": "plain", "manifests": [f"{site.url}/a.yaml", f"{site.url}/a.yaml?b"]})
    succeeds(deps(project))
    for damage in (b"", archive("app", "1.0.0", "planted")):
        for path in machine.cache.iterdir():
            path.write_bytes(damage)
        for requests in (4, 0):
            del repository.asked[:], site.asked[:]
            assert succeeds(fetched(project))["app"].archive == content
            assert len(repository.asked + site.asked) == requests
    shutil.rmtree(machine.cache)
    machine.cache.write_text("a file, where the folder should be")
    assert succeeds(fetched(project))["app"].archive == content


def test_a_lock_holds_until_its_component_is_upgraded(project, define, repository):
    publish(repository, "app", "1.0.0")
    components = [chart(name, repository, "^1.0") for name in ("a", "b", "c")]
    define(*components)
    succeeds(deps(project))
    assert repository.asked == ["/index.yaml", "/app-1.0.0.tgz"]
    assert succeeds(deps(project, outdated="true"))["outdated"] == []
    for version in ("1.1.0", "2.0.0", "3.0.0-rc.1"):
        publish(repository, "app", version)
    before = (project / "platform.lock").read_bytes()
    listed = succeeds(deps(project, outdated=True, vendor="vendor"))
    assert listed["report"][1].split() == ["a", "app", "^1.0", "1.0.0", "1.1.0", "2.0.0"] and not listed["changed"]
    assert not succeeds(deps(project))["changed"] and (project / "platform.lock").read_bytes() == before
    assert not (project / "vendor").exists()
    fails(deps(project, upgrade="a, bb"), "no enabled component is called 'bb'; did you mean 'b'?")
    fails(deps(project, upgrade=True, outdated=True), "Give one of the two")
    assert "a  app  1.0.0 → 1.1.0" in succeeds(deps(project, upgrade="a"))["report"]
    define(components[0], {**components[1], "name": "renamed"}, {**components[2], "enabled": False})
    succeeds(deps(project))
    assert locked(project, "component", "version") == [("a", "1.1.0"), ("c", "1.0.0"), ("renamed", "1.0.0")]
    define(components[0], chart("renamed", repository, "2.0.0"), components[2])
    fails(fetched(project), "component renamed: platform.lock lacks app 2.0.0", COMMAND)
    succeeds(deps(project, upgrade="true"))
    assert locked(project, "component", "version") == [("a", "1.1.0"), ("c", "1.1.0"), ("renamed", "2.0.0")]


def test_a_failure_leaves_the_lock_as_it_was_and_a_dead_source_is_named(project, define, repository, machine):
    publish(repository, "app", "1.0.0")
    define(chart("a", repository))
    succeeds(deps(project))
    before = (project / "platform.lock").read_bytes()
    define(chart("a", repository), chart("b", repository, "9.x"))
    fails(deps(project), "component b", "9.x")
    define(chart("a", repository))
    repository.stop()
    assert "app 1.0.0 stays locked, unchecked" in succeeds(deps(project))["warnings"][0]
    machine.forget()
    fails(deps(project), "component a")
    assert (project / "platform.lock").read_bytes() == before


@pytest.mark.parametrize(("text", "words"), [("format: 2\nnew: 1", "has format 2"), ("", "is damaged")])
def test_a_lock_that_cannot_be_read_stops_every_run_and_is_not_written_over(project, define, text, words):
    define({"name": "a", "definitions": [config_map("a")]})
    (project / "platform.lock").write_text(text)
    fails(fetched(project), words)
    fails(deps(project, upgrade=True), words)
    assert (project / "platform.lock").read_text() == text


def depend(project, *dependencies, pinned=None):
    folder = write_chart(project / "chart", {})
    description = {"apiVersion": "v2", "name": "outer", "version": "1.0.0", "dependencies": list(dependencies)}
    write_files(folder, {"Chart.yaml": description, **({"Chart.lock": {"dependencies": pinned}} if pinned else {})})
    return folder


def subchart_versions(result):
    files = succeeds(result)["local"].files
    return sorted(yaml.safe_load(files[path])["version"] for path in files if path.endswith("/Chart.yaml"))


def test_the_dependencies_of_a_local_chart_are_locked(each_helm, project, define, repository, machine, monkeypatch):
    publish(repository, "db", "1.0.0")
    subprocess.run(["helm", "repo", "add", "ours", repository.url], check=True, capture_output=True)
    publish(repository, "queue", "5.0.0")
    write_chart(project / "library", {}, version="7.0.0")
    folder = depend(
        project,
        {"name": "db", "version": "^1.0", "repository": repository.url},
        {"name": "queue", "version": "5.x", "repository": "@ours"},
        {"name": "app", "version": "7.0.0", "repository": "file://../library"},
    )
    define({"name": "local", "helm": {"chart": "chart"}})
    before = sorted(folder.rglob("*"))
    succeeds(deps(project))
    assert locked(project, "chart", "constraint", "version") == [("db", "^1.0", "1.0.0"), ("queue", "5.x", "5.0.0")]
    publish(repository, "db", "1.1.0")
    del repository.asked[:]
    assert subchart_versions(fetched(project)) == ["1.0.0", "5.0.0", "7.0.0"] and repository.asked == []
    machine.forget()
    assert subchart_versions(fetched(project)) == ["1.0.0", "5.0.0", "7.0.0"] and sorted(folder.rglob("*")) == before


def test_a_local_chart_keeps_to_its_own_lock_and_its_archives_are_checked(project, define, repository):
    content = publish(repository, "db", "1.0.0")
    publish(repository, "db", "1.1.0")
    wanted = {"name": "db", "version": "^1.0", "repository": repository.url}
    folder = depend(project, wanted, pinned=[{**wanted, "version": "1.0.0"}])
    define({"name": "local", "helm": {"chart": "chart"}})
    (folder / "charts").mkdir()
    (folder / "charts/db-1.0.0.tgz").write_bytes(content)
    succeeds(deps(project))
    assert locked(project, "version", "sha256") == [("1.0.0", sha256(content))] and repository.asked == []
    (folder / "charts/db-1.0.0.tgz").write_bytes(archive("db", "1.0.0", "edited"))
    fails(fetched(project), "charts/db-1.0.0.tgz has the SHA-256", "deps_upgrade=local")
    (folder / "charts/db-1.0.0.tgz").write_bytes(stale := archive("db", "0.9.0"))
    assert subchart_versions(fetched(project)) == ["1.0.0"] and (folder / "charts/db-1.0.0.tgz").read_bytes() == stale
    depend(project, {**wanted, "version": "^2.0"})
    fails(fetched(project), "Chart.lock has a version of db that its Chart.yaml does not allow")


def test_a_controller_without_helm_sends_the_pins_of_a_local_chart_along(
    project, define, repository, monkeypatch, machine
):
    publish(repository, "db", "1.0.0")
    depend(project, {"name": "db", "version": "^1.0", "repository": repository.url})
    define({"name": "local", "helm": {"chart": "chart"}})
    succeeds(deps(project))
    publish(repository, "db", "1.1.0")
    machine.forget()
    without_helm = type("shutil", (), {"which": staticmethod(lambda name: None)})
    monkeypatch.setattr("ansible_collections.slipway.k8s.plugins.plugin_utils._action.sources.shutil", without_helm)
    assert subchart_versions(fetched(project)) == ["1.0.0"]


def test_a_remote_kustomize_base_is_named(project, define):
    write_files(
        project,
        {
            "overlay/kustomization.yaml": {"resources": ["../base", "a.yaml"]},
            "overlay/a.yaml": MANIFEST,
            "base/kustomization.yaml": {"resources": ["https://ci:open-sesame@127.0.0.1:1/org/repo//config?ref=v1"]},
        },
    )
    define({"name": "k", "kustomize": "overlay"})
    result = succeeds(deps(project))
    assert result["warnings"] == result["notes"]
    assert result["notes"][0].startswith("component k: https://127.0.0.1:1/org/repo//config?ref=v1 is not locked")


def test_the_vendor_folder_follows_the_lock_and_loses_nothing_else(project, define, repository, site, machine):
    def vendored():
        return sorted(path.name.rsplit("-", 1)[0] for path in project.glob("vendor/[!.]*"))

    first, site.pages["/a.yaml"] = publish(repository, "app", "1.0.0"), MANIFEST
    define(chart("app", repository), {"name": "plain", "manifests": [f"{site.url}/a.yaml"]})
    assert succeeds(deps(project, vendor="vendor", check=True))["changed"] and not (project / "vendor").exists()
    succeeds(deps(project, vendor="vendor"))
    assert vendored() == ["a", "app-1.0.0"] and not succeeds(deps(project))["changed"]
    [copy] = project.glob("vendor/app-*")
    copy.write_bytes(archive("app", "1.0.0", "edited"))
    fails(fetched(project), f"{copy.name} does not have the SHA-256", COMMAND)
    copy.unlink()
    fails(fetched(project), f"{copy.name} is missing")
    assert succeeds(deps(project))["changed"] and copy.read_bytes() == first
    publish(repository, "app", "1.0.0", mark="moved")
    assert "keeps its vendored copy" in succeeds(deps(project))["warnings"][0]
    publish(repository, "app", "1.0.0", first)

    write_files(project, {"vendor/mine-0123456789ab.yaml": "mine", "other.yml": (project / "platform.yml").read_text()})
    succeeds(deps(project, file="other.yml", vendor="vendor"))
    publish(repository, "app", "2.0.0")
    succeeds(deps(project, upgrade=True))
    assert vendored() == ["a", "app-1.0.0", "app-2.0.0", "mine"]
    succeeds(deps(project, file="other.yml", upgrade=True))
    assert vendored() == ["a", "app-2.0.0", "mine"]


def test_a_private_manifest_with_a_secret_is_not_vendored_unremarked(project, define, site):
    site.login = f"Basic {base64.b64encode(b'ci:open-sesame').decode()}"
    site.pages["/a.yaml"] = yaml.safe_dump(secret("a", password="inside-sesame"))
    define({"name": "plain", "manifests": [site.url.replace("//", "//ci:open-sesame@") + "/a.yaml"]})
    assert "ansible-vault" in succeeds(deps(project, vendor="vendor"))["warnings"][0]


def test_an_extra_component_is_locked_when_deps_is_told_of_it(project, define, repository):
    publish(repository, "app", "1.0.0")
    define({"name": "a", "definitions": [config_map("a")]})
    extra = {"extra_components": [chart("extra", repository)]}
    succeeds(deps(project))
    fails(fetched(project, **extra), "platform.lock lacks app", "deps_extra_components")
    succeeds(deps(project, **extra))
    assert succeeds(fetched(project, **extra))["extra"].version == "app-1.0.0"


def test_an_inline_platform_can_have_no_lock(project, repository):
    publish(repository, "app", "1.0.0"), publish(repository, "app", "2.0.0")
    definition = {"name": "edge", "components": [chart("app", repository, "1.0.0")]}
    fails(deps(project, definition=definition), "this platform is given inline")
    assert succeeds(deps(project, definition=definition, outdated=True))["outdated"][0]["newest"] == "2.0.0"
