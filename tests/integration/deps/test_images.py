"""The list of images, from which a mirror is filled."""

import json
import re
import subprocess
import tarfile
from pathlib import Path

import pytest

from tests.support.charts import hook, write_chart
from tests.support.dependencies import Registry, deps, publish
from tests.support.objects import config_map, deployment, job, manifest, secret, service
from tests.support.platforms import component, fails, install, platform, succeeds, write_files
from tests.support.rendering import render

GUIDE = Path(__file__).resolve().parents[3] / "docs/guides/dependencies.md"


def with_image(obj, image):
    obj["spec"]["template"]["spec"]["containers"][0]["image"] = image
    return obj


def test_the_list_has_the_locked_charts_hooks_upgrades_and_arguments(project, define, repository):
    operator = deployment("a", image="vendor/manager:v1", command=["run", "--engine-image", "vendor/engine:v1"])
    publish(
        repository, "app", "1.0.0", objects=[operator, hook(with_image(job("h"), "quay.io/a/hook:1"), "pre-delete")]
    )
    upgrade = json.dumps(with_image(job("u"), "vendor/migrate:{{ .Capabilities.KubeVersion.Minor }}"))
    write_chart(project / "chart", {"u.yaml": "{{ if .Release.IsUpgrade }}\n" + upgrade + "\n{{ end }}"})
    define(
        {"name": "app", "helm": {"chart": "app", "repo": repository.url}},
        {"name": "local", "helm": {"chart": "chart"}},
        {"name": "off", "enabled": False, "definitions": [deployment("off", image="unused:1")]},
        image_mirrors={"docker.io": "mirror.test/hub"},
    )
    succeeds(deps(project))
    publish(repository, "app", "2.0.0", objects=[deployment("a", image="vendor/manager:v2")])
    result = succeeds(deps(project, images="images.txt", variables={"render_kube_version": "1.31"}))
    assert (project / "images.txt").read_text().splitlines() == [
        "docker.io/vendor/engine:v1 mirror.test/hub/vendor/engine:v1",
        "docker.io/vendor/manager:v1 mirror.test/hub/vendor/manager:v1",
        "docker.io/vendor/migrate:31 mirror.test/hub/vendor/migrate:31",
        "quay.io/a/hook:1",
    ]
    left = [line.split()[0] for line in result["report"] if line.startswith("  ")]
    assert left == ["docker.io/vendor/engine:v1", "quay.io/a/hook:1"]
    assert not succeeds(deps(project, images="images.txt", variables={"render_kube_version": "1.31"}))["changed"]


def test_an_image_that_depends_on_an_output_is_named_and_not_guessed(project, define):
    output = {"registry": {"kind": "Service", "name": "registry", "path": "spec.clusterIP"}}
    late = deployment("b", image="{{ slipway_outputs.registry }}/app:1")
    define(
        {"name": "first", "definitions": [service("registry")], "outputs": output},
        {"name": "second", "definitions": [late, deployment("c", image="known:1")]},
    )
    result = succeeds(deps(project, images="images.txt"))
    assert (project / "images.txt").read_text() == "docker.io/library/known:1\n"
    assert result["warnings"][0].startswith("component second: the list of images may lack some")


def test_a_secret_that_looks_like_an_image_is_in_no_list(sandbox, namespace, unique, project, define):
    token = "chat.test/bot12:AAH-sesame"
    parts = component("web", config_map("c", data={"bot": token})), component("login", secret("s", bot=token))
    define(*parts)
    result = succeeds(deps(project, images="images.txt"))
    assert (project / "images.txt").read_text() == ""
    assert "is a secret, in ConfigMap default/c: data.bot" in result["warnings"][0]
    definition = platform(unique, namespace, *parts, image_mirrors={"docker.io": "m.test"})
    assert "sesame" not in json.dumps(succeeds(install(sandbox, definition, check=True)))


@pytest.mark.parametrize(("option", "value"), [("vendor", "true"), ("vendor", False), ("images", "no")])
def test_a_switch_is_not_taken_for_a_path(project, define, option, value):
    define(component("web", config_map("c")))
    fails(deps(project, **{option: value}), f"deps_{option} takes a path")
    assert [path.name for path in project.iterdir()] == ["platform.yml"]


def test_the_list_replaces_only_a_list(project, define):
    define(component("web", deployment("a", image="new:1")))
    before = (project / "platform.yml").read_bytes()
    fails(deps(project, images="platform.yml"), "is not a list of images")
    assert (project / "platform.yml").read_bytes() == before
    (project / "images.txt").write_bytes(b"docker.io/library/old:1 m.test/library/old:1\r\nquay.io/a/b:1\r\n\r\n")
    succeeds(deps(project, images="images.txt"))
    assert (project / "images.txt").read_text() == "docker.io/library/new:1\n"


def test_a_chart_that_does_not_render_leaves_no_list_and_no_lock(project, define):
    write_chart(project / "chart", {"a.yaml": '{{ fail "broken" }}'})
    define({"name": "local", "helm": {"chart": "chart"}})
    fails(deps(project, images="images.txt"), "broken")
    assert sorted(path.name for path in project.iterdir()) == ["chart", "platform.yml"]


def test_render_follows_the_lock(project, define, repository, machine):
    publish(repository, "app", "1.0.0")
    define({"name": "app", "helm": {"chart": "app", "repo": repository.url}})
    succeeds(deps(project))
    publish(repository, "app", "2.0.0"), machine.forget()
    succeeds(render(project))
    assert "version: 1.0.0" in (project / "out/app.yaml").read_text()
    publish(repository, "app", "1.0.0", mark="moved"), machine.forget()
    fails(render(project), "app 1.0.0 has the SHA-256")


def test_the_guides_commands_fill_a_mirror_and_keep_the_digests(project, define, registry, tools, monkeypatch):
    def crane(*arguments):
        return subprocess.run([tools.crane, *arguments], check=True, capture_output=True, text=True).stdout.strip()

    write_files(project, {"file": "content"})
    with tarfile.open("layer.tar", "w") as layer:
        layer.add("file")
    for architecture in ("amd64", "arm64"):
        part = f"{registry.address}/app:{architecture}"
        crane("append", "--new_layer=layer.tar", f"--new_tag={part}")
        crane("mutate", f"--set-platform=linux/{architecture}", part)
    parts = [f"--manifest={registry.address}/app:{architecture}" for architecture in ("amd64", "arm64")]
    crane("index", "append", "--docker-empty-base", f"--tag={registry.address}/app:v1", *parts)
    digest = crane("digest", f"{registry.address}/app:v1")
    direct, *carried = [
        text for text in re.findall(r"```sh\n(.*?)```", GUIDE.read_text(), re.DOTALL) if "crane" in text
    ]
    monkeypatch.setenv("PATH", str(tools.crane.parent), prepend=":")
    for script in (direct, "".join(carried)):
        with Registry(tools.crane) as mirror:
            images = [f"{registry.address}/app:v1@{digest}", f"{registry.address}/app:arm64"]
            thing = manifest("v1", "ConfigMap", "a", data={"images": ",".join(images)})
            define({"name": "a", "definitions": [thing]}, image_mirrors={registry.address: f"{mirror.address}/copy"})
            succeeds(deps(project, images="images.txt"))
            subprocess.run(["sh", "-ec", script], check=True)
            assert crane("digest", f"{mirror.address}/copy/app@{digest}") == digest
            assert crane("digest", f"{mirror.address}/copy/app:arm64") == crane("digest", images[1])


def test_the_published_charts_name_32_images(project, define, shared_data):
    charts = sorted((shared_data / "charts/new").glob("*.tgz"))
    define(
        *(
            {"name": path.stem, "namespace": f"n{n}", "helm": {"chart": str(path), "release": "x"}}
            for n, path in enumerate(charts)
        )
    )
    listed = {image["source"] for image in succeeds(deps(project, images="images.txt"))["images"]}
    assert len(listed) == 32 and "quay.io/jetstack/cert-manager-acmesolver:v1.21.1" in listed
