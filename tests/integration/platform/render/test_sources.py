"""Kustomizations, URLs, folders and globs."""

import hashlib

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils._manifests import limits
from ansible_collections.slipway.k8s.plugins.plugin_utils._action import download

from tests.support.charts import Site
from tests.support.objects import config_map, live
from tests.support.platforms import component, fails, install, platform, succeeds

MANIFEST = yaml.safe_dump(config_map("a"))


def names(api, namespace):
    found = api.list("v1", "ConfigMap", namespace, "slipway.dev/platform")
    return [it["metadata"]["name"] for it in found]


@pytest.fixture
def site(sandbox, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(sandbox.ca_file))
    monkeypatch.setattr(download, "_PAUSES", (0, 0, 0))
    with Site(sandbox) as running:
        yield running


def test_a_kustomization_is_built_and_its_old_objects_are_pruned(sandbox, api, namespace, unique, tmp_path, programs):
    def run(**kustomization):
        (tmp_path / "kustomization.yaml").write_text(yaml.safe_dump(kustomization))
        return install(sandbox, platform(unique, namespace, component("k", kustomize=".")), tmp_path)

    succeeds(run(configMapGenerator=[{"name": "c", "literals": ["a=1"]}]))
    first = names(api, namespace)
    assert not succeeds(run(configMapGenerator=[{"name": "c", "literals": ["a=1"]}]))["changed"]
    succeeds(run(configMapGenerator=[{"name": "c", "literals": ["a=2"]}]))
    assert len(first) == len(names(api, namespace)) == 1 and names(api, namespace) != first
    fails(run(resources=["nowhere.yaml"]), "component k: kustomize failed", "nowhere.yaml")


def test_a_missing_kustomize_is_named(sandbox, namespace, unique, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    definition = platform(unique, namespace, component("k", kustomize="."))
    fails(install(sandbox, definition, tmp_path), "neither the program kustomize nor kubectl")


def test_folders_and_globs_take_only_manifests(sandbox, api, namespace, unique, tmp_path):
    files = ["base/a.yaml", "base/deep/b.YML", "base/.hidden.yaml", "base/c.yaml.bak", "more/d.json", "more/e.txt"]
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(yaml.safe_dump(config_map((tmp_path / name).name.strip(".").split(".")[0])))
    (tmp_path / "base" / "kustomization.yaml").write_text("resources: [a.yaml]")
    succeeds(install(sandbox, platform(unique, namespace, component("c", manifests=["base", "mo*/*"])), tmp_path))
    assert names(api, namespace) == ["a", "b", "d"]


def test_a_url_is_retried_and_checked(sandbox, api, namespace, unique, site):
    answers = [lambda exchange: exchange.answer(503, "busy"), site.do_not_finish(MANIFEST)]
    site.pages["/a.yaml"] = lambda exchange: answers.pop(0)(exchange) if answers else exchange.answer(200, MANIFEST)
    entry = {"url": f"{site.url}/a.yaml", "checksum": f"sha256:{hashlib.sha256(MANIFEST.encode()).hexdigest()}"}
    succeeds(install(sandbox, platform(unique, namespace, component("c", manifests=[entry]))))
    assert live(api, config_map("a"), namespace) and len(site.asked) == 3


@pytest.mark.parametrize(
    ("path", "checksum", "words", "requests"),
    [
        ("/a.yaml", "sha256:" + "0" * 64, "the checksum is sha256:", 1),
        ("/a.yaml", "md5:abc", "write the checksum as sha256:", 0),
        ("/missing?token=sesame", None, "404", 1),
        ("/large", None, "larger than", 1),
        ("/cut", None, "cannot fetch", 4),
        ("/page", None, "/page:1", 1),
    ],
)
def test_a_bad_download_is_refused(proxy, namespace, unique, site, monkeypatch, path, checksum, words, requests):
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    site.pages |= {"/a.yaml": MANIFEST, "/large": MANIFEST + "#" * 1000, "/cut": site.do_not_finish(MANIFEST)}
    site.pages["/page"] = "<html>Please sign in</html>"
    entry = {"url": site.url + path, "checksum": checksum}
    message = fails(install(proxy, platform(unique, namespace, component("c", manifests=[entry]))), words)["msg"]
    assert len(site.asked) == requests and "sesame" not in message and proxy.requests == []


def test_only_a_trusted_https_server_will_do(sandbox, namespace, unique, site, monkeypatch):
    def run(url):
        return install(sandbox, platform(unique, namespace, component("c", manifests=[url])))

    site.pages["/a.yaml"] = MANIFEST
    fails(run(f"http://127.0.0.1:{site.port}/a.yaml"), "only https")
    monkeypatch.delenv("SSL_CERT_FILE")
    fails(run(f"{site.url}/a.yaml"), "certificate verify failed")
    assert site.asked == []
