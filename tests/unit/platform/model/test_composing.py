"""The pure rules of mirrors, generated values, includes and restarts."""

import string

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model import generated, image_mirrors, includes
from ansible_collections.slipway.k8s.plugins.module_utils._platform.render import images, restarts
from ansible_collections.slipway.k8s.plugins.module_utils._secrets.sealing import sealed, unsealed

from tests.support.objects import config_map


@pytest.mark.parametrize(
    ("image", "mirrors", "expected"),
    [
        ("nginx", {"docker.io": "m.test/hub"}, "m.test/hub/library/nginx"),
        ("nginx:1@sha256:ab", {"docker.io/library/nginx": "m.test/web"}, "m.test/web:1@sha256:ab"),
        ("docker.io/nginx:1", {"nginx": "m.test/web"}, "m.test/web:1"),
        ("index.docker.io/library/nginx", {"docker.io/nginx": "m.test/web"}, "m.test/web"),
        ("bitnami/redis:7", {"bitnami": "m.test/b"}, "m.test/b/redis:7"),
        ("nginx:1.27", {"nginx:1.27": "m.test/web:1"}, "m.test/web:1"),
        ("nginx-unprivileged", {"nginx": "m.test/web"}, "nginx-unprivileged"),
        ("quay.io/a/b", {"quay.io": "m.test/q", "quay.io/a": "m.test/a"}, "m.test/a/b"),
        ("quay.io.test/a", {"quay.io": "m.test"}, "quay.io.test/a"),
        ("host.test:5000/a", {"host.test": "m.test"}, "host.test:5000/a"),
        ("host.test:5000/a:1", {"host.test:5000": "m.test"}, "m.test/a:1"),
        ("localhost/a", {"docker.io": "m.test"}, "localhost/a"),
        ("quay.io/copy/a", {"quay.io": "quay.io/copy"}, "quay.io/copy/a"),
    ],
)
def test_a_mirror_replaces_whole_parts_of_a_name(image, mirrors, expected):
    assert images.mirrored(image, mirrors) == expected


@pytest.mark.parametrize(
    ("characters", "expected"),
    [
        ("digits", string.digits),
        ("digits,-_", f"-{string.digits}_"),
        (["digits", "a"], f"{string.digits}a"),
        ("b,a", ",ab"),
    ],
)
def test_characters_are_named_or_given(characters, expected):
    assert generated.parse_generated({"a": {"characters": characters}}, "it")["a"].characters == expected


@pytest.mark.parametrize(
    "given",
    [
        ["a"],
        {"a b": {}},
        {"a": 32},
        {"a": {"length": 7}},
        {"a": {"size": 9}},
        {"a": {"characters": "aa"}},
        {"a": {"characters": 123}},
    ],
)
def test_a_bad_generated_value_is_refused(given):
    with pytest.raises(InputError, match=r"^it"):
        generated.parse_generated(given, "it")


@pytest.mark.parametrize("given", [["a"], {"a": None}, {"a": "https://m.test"}, {"": "m.test"}, {"a": "m test"}])
def test_a_bad_mirror_is_refused(given):
    with pytest.raises(InputError, match=r"^it"):
        image_mirrors.parse_mirrors(given, "it")


@pytest.mark.parametrize(
    ("needs", "expected"),
    [
        (None, ["p-b"]),
        ([], ["base"]),
        ("*", ["p-a", "p-b"]),
        (["a", "outer"], ["p-a", "outer"]),
        (["outer"], ["base", "outer"]),
    ],
)
def test_an_included_component_needs_its_own_and_the_includes(needs, expected):
    listed = [{"name": "a"}, {"name": "b"}, {"name": "gone", "state": "absent"}, {"name": "c", "needs": needs}]
    assert includes.included(listed, {}, "p-", ["base"])[-1]["needs"] == expected


def test_a_checksum_covers_only_the_values_that_are_read_and_ours():
    def checksum(keys=None, key=b"key", **data):
        return restarts.checksum(config_map("a", data={"a": "1", **data}), keys, ["data.ignored"], key)

    assert checksum() == checksum(ignored="2") == checksum(empty="") == checksum({"a"}, b="2")
    assert len({checksum(), checksum(b="2"), checksum(a="2"), checksum(key=b"other")}) == 4


def test_a_sealed_value_opens_only_with_its_key():
    text = sealed({"token": "a-secret-ü"}, "key")
    assert unsealed(text, "key") == {"token": "a-secret-ü"} and text != sealed({"token": "a-secret-ü"}, "other")
    with pytest.raises(ValueError):
        unsealed(text, "other")
