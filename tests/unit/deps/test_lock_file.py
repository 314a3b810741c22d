"""The lock file's format, what counts as the same dependency, and the union of several hosts."""

import random

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.deps.kustomize_bases import remote_bases
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.deps.lock_file import (
    Lock,
    Pin,
    Request,
    chart_request,
    lock_text,
    parse_lock,
    url_request,
)
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.deps.union import Findings, union

from tests.support.platforms import write_files

A, B = "a" * 64, "b" * 64
#: Every later release must read this.
FORMAT_1 = f"""\
# The playbook slipway.k8s.deps writes this file. Commit it with the platform file.
format: 1
hosts:
  - "eu"
vendor: "vendor"
dependencies:
  - component: "crds"
    url: "https://files.test/crds.yaml"
    sha256: "{B}"
  - component: "ingress"
    chart: "nginx"
    constraint: "^4.10"
    version: "4.11.3"
    sha256: "{A}"
"""
LOCK = Lock(
    {
        Request("ingress", "chart", "nginx", "^4.10"): Pin("4.11.3", A),
        Request("crds", "url", "https://files.test/crds.yaml", ""): Pin("", B),
    },
    ("eu",),
    "vendor",
)


def test_a_lock_is_written_sorted():
    assert lock_text(LOCK) == FORMAT_1


@pytest.mark.parametrize(
    "saved",
    [
        FORMAT_1.encode(),
        FORMAT_1.replace("\n", "\r\n").encode("utf-8-sig"),
        FORMAT_1.encode("utf-16"),
        f"---\n{FORMAT_1}".replace('"', "").encode(),
    ],
)
def test_a_lock_is_read_however_an_editor_or_git_has_saved_it(saved):
    assert parse_lock(saved, "platform.lock") == LOCK


def test_any_lock_is_read_as_it_was_written():
    choose = random.Random(1).choice
    texts = ["y", "1.10", "1e3", "null", "a: b", '"', "#", "é", "*", ">=1 <2", "{{ x }}", "a\\b"]
    for _turn in range(50):
        pins = {Request(choose(texts), "chart", choose(texts), choose(["", *texts])): Pin(choose(texts), "1" * 64)}
        lock = Lock(pins, (choose(texts),), choose(["", *texts]))
        assert parse_lock(lock_text(lock).encode(), "platform.lock") == lock


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("format: 2\nwhatever: comes", "has format 2, and this release of Slipway reads only format 1"),
        ("", "lacks the line `format: 1`"),
        ("- a", "expected a mapping"),
        (FORMAT_1[:-30], "is damaged"),
        (FORMAT_1.partition("dependencies")[0], "must be lists"),
        (FORMAT_1.replace('    version: "4.11.3"\n', ""), "dependencies[1] lacks `version`"),
        (FORMAT_1.replace('"4.11.3"', "4.10"), "`version` must be text in quotes"),
        (FORMAT_1.replace(A, "../../a"), "64 hex digits"),
        (FORMAT_1.replace("vendor:", "vendr:"), "did you mean 'vendor'"),
        (FORMAT_1 + "<<<<<<< HEAD\n", "merge conflict"),
        (FORMAT_1 + FORMAT_1.partition("dependencies:\n")[2].replace(A, B), "two different entries for nginx"),
        ("a: " + "[" * 300 + "]" * 300, "nested more than"),
    ],
)
def test_a_lock_that_cannot_be_trusted_is_refused(text, words):
    with pytest.raises(InputError, match=r"platform\.lock") as refusal:
        parse_lock(text.encode(), "platform.lock")
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ({"chart": "app", "repo": "https://a.test"}, {"chart": "oci://u:p@mirror.test/charts/app"}, True),
        ({"chart": "ours/app"}, {"chart": "app", "repo": "oci://mirror.test"}, True),
        ({"chart": "https://a.test/app-1.0.0.tgz"}, {"chart": "https://b.test/x/app-1.0.0.tgz?token=1"}, True),
        ({"chart": "https://a.test/v1/app.tgz"}, {"chart": "https://a.test/v2/app.tgz"}, False),
        ({"chart": "oci://a.test/app:1.0.0"}, {"chart": "oci://a.test/app:2.0.0"}, False),
        ({"chart": "ours/app", "version": "1.x"}, {"chart": "ours/app"}, False),
        ("https://u:p@a.test/a.yaml?X-Amz-Signature=1&access_token=2", "https://a.test/a.yaml", True),
        ("https://a.test/a.yaml?ref=v1", "https://a.test/a.yaml?ref=v2", False),
        ("https://a.test/a.yaml", "https://b.test/a.yaml", False),
    ],
)
def test_a_dependency_is_the_same_at_a_mirror_and_with_other_credentials(one, other, is_same):
    requests = [url_request("c", it, None) if isinstance(it, str) else chart_request("c", it) for it in (one, other)]
    assert (requests[0] == requests[1]) == is_same


def asks(host, *versions, digest=A, enabled=True):
    entries = [["app", "chart", "app", version, version, digest] for version in versions]
    return Findings(host, "platform.yml", ["app"] * enabled, ["app"] * (not enabled), entries)


@pytest.mark.parametrize(
    ("findings", "versions"),
    [
        ([asks("eu", "3"), asks("us", "3")], ["3"]),
        ([asks("eu", "3"), asks("us", enabled=False)], ["3"]),
        ([asks("eu", "3")], ["1", "2", "3"]),
        ([asks("eu", enabled=False), asks("us", enabled=False)], ["1", "2"]),
        ([asks("eu"), asks("us"), asks("new", "4")], ["4"]),
    ],
)
def test_an_entry_goes_only_when_no_host_can_need_it(findings, versions):
    old = union(Lock(), [asks("eu", "1"), asks("us", "2")], "").lock
    assert sorted(pin.version for pin in union(old, findings, "").lock.pins.values()) == versions


def test_hosts_must_agree_on_the_bytes():
    with pytest.raises(InputError, match=r"eu gets app as 1 \(a+\), but us gets it as 1 \(b+\)"):
        union(Lock(), [asks("eu", "1"), asks("us", "1", digest=B)], "")


def test_whatever_a_kustomization_fetches_is_found(tmp_path):
    own = {
        "resources": ["../base", "a.yaml", "github.com/org/one/config?ref=v1&token=x"],
        "components": ["git@git.test:org/two.git//part"],
        "patches": [{"path": "https://files.test/patch.yaml"}, {"patch": "https://not.test/a-file"}],
        "configMapGenerator": [{"files": ["key=https://files.test/a.conf"], "literals": ["u=https://not.test"]}],
    }
    base = {"bases": ["../own", "ssh://git@git.test/org/three"]}
    write_files(tmp_path, {"own/kustomization.yaml": own, "own/a.yaml": "", "base/Kustomization": base})
    assert remote_bases(str(tmp_path / "own")) == [
        "git@git.test:org/two.git//part",
        "github.com/org/one/config?ref=v1",
        "https://files.test/a.conf",
        "https://files.test/patch.yaml",
        "ssh://git.test/org/three",
    ]
