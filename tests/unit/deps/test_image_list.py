"""Which texts are taken for images, and where their copies belong."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.render.image_list import list_images
from ansible_collections.slipway.k8s.plugins.module_utils._redaction import Redactor

from tests.support.objects import config_map, deployment, manifest, secret

DIGEST = "sha256:" + "ab" * 32


def found_in(obj, *secrets):
    redactor = Redactor()
    redactor.add(*secrets)
    return sorted(listed.image for listed in list_images([obj], {}, {}, redactor) if listed.image != "main")


def thing(**spec):
    return manifest("x.test/v1", "Thing", "a", spec=spec)


def env(name, value):
    return {"env": [{"name": name, "value": value}]}


@pytest.mark.parametrize(
    ("container", "expected"),
    [
        ({"command": ["manager", "--engine-image", "vendor/engine:v1.6.0"]}, ["vendor/engine:v1.6.0"]),
        ({"args": ["--helper-image", "busybox", "run"]}, ["busybox"]),
        ({"args": ["--helper-image=busybox:stable"]}, ["busybox:stable"]),
        ({"args": ["--reloader=quay.io/b/c:edge"]}, ["quay.io/b/c:edge"]),
        (
            {"args": ["--reloader=vendor/reload:v0.5.0", "--agent", f"vendor/a@{DIGEST}"]},
            [f"vendor/a@{DIGEST}", "vendor/reload:v0.5.0"],
        ),
        ({"args": ["--proxy=registry:5000/a/b:1.2"]}, ["registry:5000/a/b:1.2"]),
        ({"args": ["-c", "exec run --pause-image 'pause:3.9' && AGENT_IMAGE=a/b:edge go"]}, ["a/b:edge", "pause:3.9"]),
        (env("CSI_ATTACHER_IMAGE", "vendor/attacher:master-head"), ["vendor/attacher:master-head"]),
        (env("RELATED_IMAGE_AGENT", "agent:edge"), ["agent:edge"]),
        (env("OPERATOR_IMAGE_NAME", "vendor/operator"), ["vendor/operator"]),
        (env("EXTRA_IMAGES", "a/b:edge, c:2"), ["a/b:edge", "c:2"]),
        (env("KAFKA_IMAGES", "3.7=quay.io/s/k:3.7\n3.8=quay.io/s/k:3.8\n"), ["quay.io/s/k:3.7", "quay.io/s/k:3.8"]),
        ({"args": ["--url=https://host.test/d:e", "example.com/annotation", "--service=team/web:8080"]}, []),
        ({"args": ["--image-pull-policy", "always", "--listen=0.0.0.0:80", "--pull-image=true"]}, []),
        ({"args": ["--agent-image=$(AGENT)", "--image-registry=registry.test:5000", "--image", "--verbose"]}, []),
        (env("IMAGE_GC_PERIOD", "5m"), []),
        (env("DB_PASSWORD", "looks/like:v1.0"), []),
        ({"args": ["--token=host.test/like:v1"]}, []),
    ],
)
def test_an_image_in_the_arguments_or_variables_of_a_container(container, expected):
    assert found_in(deployment("a", image="main", **container)) == expected


@pytest.mark.parametrize(
    ("obj", "expected"),
    [
        (thing(workers=[{"initContainers": [{"image": "h"}], "volumes": [{"image": {"reference": "i"}}]}]), ["h", "i"]),
        (thing(image="quay.io/p/prometheus:v3.1.0", version="v3.1.0"), ["quay.io/p/prometheus:v3.1.0"]),
        (thing(baseImage="quay.io/p/prometheus", version="v3.1.0"), ["quay.io/p/prometheus:v3.1.0"]),
        (thing(imageName="postgres:17", sidecar={"image": "envoy"}), ["envoy", "postgres:17"]),
        (thing(image={"registry": "r.test", "repository": "a/b", "tag": 7, "pullPolicy": "Always"}), ["r.test/a/b:7"]),
        (thing(image={"repository": "a/b", "tag": "v1", "digest": DIGEST}), [f"a/b:v1@{DIGEST}"]),
        (
            thing(driver={"repository": "r.test/gpu", "image": "driver", "version": "550.1"}),
            ["r.test/gpu/driver:550.1"],
        ),
        (thing(images=["a:1", {"major": 17, "image": "b:2"}]), ["a:1", "b:2"]),
        (thing(imagePullSecrets=[{"name": "login"}], chart={"repository": "a/b", "version": "1.0"}), []),
        (thing(image="logo.png", node={"image": "ami-0abc12"}, imagePullPolicy="Always"), []),
        (config_map("a", data={"pod.yaml": "containers:\n- name: a\n  image: busybox:1.37\n"}), ["busybox:1.37"]),
        (config_map("a", data={"a.json": '{"proxyImage": "a/b:edge", "up": "a/b:80"}'}), ["a/b:edge"]),
        (config_map("a", data={"notes": "It needs registry.test/a/b:v1."}), ["registry.test/a/b:v1"]),
        (config_map("a", data={"rules": 'sum(up{image!="", job="a"}) or image node:cpu:sum'}), []),
        (secret("a", image="quay.io/a/b:1"), []),
    ],
)
def test_an_image_in_a_custom_resource_or_a_file_of_settings(obj, expected):
    assert found_in(obj) == expected


def test_each_image_has_its_source_and_its_place_on_the_mirror():
    mirrors = {"docker.io": "m.test/hub", "quay.io": "m.test/all", "ghcr.io": "m.test/all"}
    obj = thing(
        containers=[{"image": "m.test/all/a/b:1"}],
        images=["m.test/hub/library/redis:7", "m.test/all/c/d:1", "nginx:1", "other.test/e:1"],
    )
    assert [
        listed[1:] for listed in list_images([obj], mirrors, {"m.test/all/a/b:1": "quay.io/a/b:1"}, Redactor())
    ] == [
        ("quay.io/a/b:1", "m.test/all/a/b:1", ""),
        ("m.test/all/c/d:1", "m.test/all/c/d:1", ""),  # two sources lead there
        ("docker.io/library/redis:7", "m.test/hub/library/redis:7", ""),
        ("docker.io/library/nginx:1", "m.test/hub/library/nginx:1", "Thing a: spec.images[2]"),
        ("other.test/e:1", "", "Thing a: spec.images[3]"),
    ]


@pytest.mark.parametrize(
    ("text", "secret_part"),
    [
        ("chat.test/bot12:AAH-sesame", "chat.test/bot12:AAH-sesame"),
        ("chat.test/bot12:AAH-sesame", "AAH-sesame"),
        ("post to chat.test/bot12:AAH-sesame=/x now", "AAH-sesame=/x"),
        ("host: db\npassword: a.test/b:sesame\n", "another"),
    ],
)
def test_a_secret_is_not_taken_for_an_image(text, secret_part):
    assert found_in(config_map("c", data={"conf": text, "helper": "a.test/b:1"}), secret_part) == ["a.test/b:1"]
