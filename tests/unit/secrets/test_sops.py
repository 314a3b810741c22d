"""What the controller reads from files that the real sops has encrypted. This needs no cluster."""

import json
import re
from types import SimpleNamespace

import pytest
import yaml
from ansible.parsing.dataloader import DataLoader
from ansible.template import Templar
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.files import Files
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.platform import prepare_platform

from tests.support import sops
from tests.support.objects import config_map, manifest
from tests.support.platforms import platform

MOTTO = "swordfish-41"
SETTINGS = config_map("settings", data={"motto": MOTTO, "colour": "turquoise"})
AS_YAML, ONLY_MOTTO = yaml.safe_dump(SETTINGS), "--encrypted-regex=^motto$"


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    for name, value in sops.environment().items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def read(tmp_path):
    def prepare(name, content, options=None, **keys):
        """Returns the component's sources, and the secrets that were found."""
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        task, loader = SimpleNamespace(get_search_path=lambda: [str(tmp_path)], get_dep_chain=list), DataLoader()
        files = Files(SimpleNamespace(_loader=loader, _task=task, _templar=Templar(loader)), {"size": "large"})
        source = {} if keys.keys() & {"helm", "definitions"} else {"manifests": [name]}
        definition = platform("shop", "shop", {"name": "app", **source, **keys})
        prepared = prepare_platform({"definition": definition, **(options or {})}, files)
        return prepared["components"]["app"], set(prepared["secrets"])

    return prepare


def bodies(source):
    return [body for body, _place in source["documents"]]


def refusal(read, *arguments, **keys):
    with pytest.raises(InputError) as caught:
        read(*arguments, **keys)
    assert MOTTO not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("name", "text", "form"),
    [
        ("a.yaml", AS_YAML, "yaml"),
        ("a.json", json.dumps(SETTINGS), "json"),
        ("json.yaml", json.dumps(SETTINGS), "json"),
        ("a.yaml.enc", AS_YAML, "binary"),
    ],
)
def test_each_value_of_a_whole_file_is_a_secret_but_the_objects_type(read, name, text, form):
    source, secrets = read(name, sops.encrypted(text, form=form))
    assert bodies(source) == [SETTINGS] and secrets == {MOTTO, "turquoise", "settings"}


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"---\n# a remark\n{text}",
    ],
)
def test_only_what_the_regex_has_encrypted_is_secret_however_the_file_is_saved(read, saved):
    source, secrets = read("a.yaml", saved(sops.encrypted(AS_YAML, ONLY_MOTTO)))
    assert bodies(source) == [SETTINGS] and secrets == {MOTTO}


def test_several_documents_with_comments_and_an_empty_one(read):
    listing = "apiVersion: example.test/v1\nkind: Widget\nmetadata: {name: w}\nmotto:\n# a remark\n- 48151623\n- blue\n"
    source, secrets = read("a.yaml", sops.encrypted(f"{AS_YAML}---\n{listing}---\n", ONLY_MOTTO))
    assert bodies(source) == [SETTINGS, yaml.safe_load(listing)] and secrets == {MOTTO, "48151623", "blue"}


def test_values_are_merged_and_are_not_templated(read):
    text = sops.encrypted("base: &base {motto: '{{ size }}'}\napp: {<<: *base, on_call: 'yes', count: 3}\n")
    source, secrets = read(
        "v.yaml", text, helm={"chart": "repo/app", "values_files": ["v.yaml"], "values": {"base": 1}}
    )
    assert source["chart"]["values"] == {"base": 1, "app": {"motto": "{{ size }}", "on_call": "yes", "count": 3}}
    assert secrets == {"{{ size }}", "yes", "3"}


@pytest.mark.parametrize(
    ("text", "values", "expected"),
    [
        (lambda: sops.encrypted(f"a: first\n---\nb: {MOTTO}\n"), {"a": "first", "b": MOTTO}, {"first", MOTTO}),
        (lambda: sops.encrypted(f"a: first\na: {MOTTO}\n", form="binary"), {"a": MOTTO}, {MOTTO}),
        (lambda: "sops: {mac: '00:11'}", {"sops": {"mac": "00:11"}}, set()),
    ],
)
def test_whatever_helm_takes_as_values(read, text, values, expected):
    source, secrets = read("v.enc", text(), helm={"chart": "repo/app", "values_files": ["v.enc"]})
    assert source["chart"]["values"] == values and secrets == expected


def test_a_patch_is_decrypted(read):
    keys = {"definitions": [config_map("settings")], "patches": [{"path": "p.yaml"}]}
    source, secrets = read("p.yaml", sops.encrypted(AS_YAML, ONLY_MOTTO), **keys)
    assert MOTTO in json.dumps(source["patches"]) and secrets == {MOTTO}


@pytest.mark.parametrize("form", ["yaml", "binary"])
def test_a_template_is_decrypted_and_then_rendered(read, form):
    source, secrets = read("a.yaml.j2", sops.encrypted(AS_YAML.replace(MOTTO, MOTTO + "-{{ size }}"), form=form))
    assert bodies(source)[0]["data"]["motto"] == f"{MOTTO}-large" and f"{MOTTO}-large" in secrets


@pytest.mark.parametrize("password", ["a{{ swordfish }}", "a{{ b swordfish }}"])
def test_a_password_that_passes_for_jinja_is_not_quoted(read, password):
    message = refusal(read, "a.yaml.j2", sops.encrypted(AS_YAML.replace(MOTTO, password)))
    assert "its Jinja is broken" in message and "swordfish" not in message


def test_a_file_that_only_looks_encrypted_is_read_as_it_is(read, monkeypatch):
    whole = sops.encrypted(AS_YAML, ONLY_MOTTO)
    for_an_operator = {**yaml.safe_load(whole), "apiVersion": "isindir.github.com/v1alpha3", "kind": "SopsSecret"}
    monkeypatch.setenv("PATH", "")
    for body in (
        config_map("holder", data={"secrets.yaml": whole, "example": "ENC[AES256_GCM,data:...]"}),
        manifest("example.test/v1", "Widget", "w", sops={"mac": "00:11:22:33:44:55", "version": "3"}),
        manifest("example.test/v1", "Widget", "w", spec=yaml.safe_load(whole)),
        for_an_operator,
    ):
        source, secrets = read("a.yaml", yaml.safe_dump(body))
        assert bodies(source) == [body] and not secrets


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda text: text.replace("turquoise", "red"), "changed after it was encrypted"),
        (lambda text: re.sub(r"motto: ENC.*", f"motto: {MOTTO}", text), "changed after it was encrypted"),
        (lambda text: f"{text}---\n{text}", "changed after it was encrypted"),
        (lambda text: text.partition("sops:")[0], "has lost its section `sops`"),
        (lambda text: f"{AS_YAML}---\n{text}", "only some documents"),
        (lambda text: re.sub(r"lastmodified: .*", "lastmodified: never", text), "sops failed with exit code"),
    ],
)
def test_a_spoilt_file_is_refused_without_its_values_or_their_checksum(read, spoil, words):
    message = refusal(read, "a.yaml", spoil(sops.encrypted(AS_YAML, ONLY_MOTTO)))
    assert words in message and "a.yaml" in message and not re.search("[0-9A-F]{64}", message)


def test_ciphertext_from_anywhere_else_is_refused(read):
    text = sops.encrypted(AS_YAML, ONLY_MOTTO)
    for keys in ({"definitions": [text]}, {"helm": {"chart": "repo/app", "values": yaml.safe_load(text)}}):
        assert "Only a local file" in refusal(read, "a.yaml", text, **keys)
    assert "Only a local file" in refusal(read, "b.yaml.j2", "{% include 'a.yaml' %}")


def test_a_missing_program_is_named(read, monkeypatch):
    text = sops.encrypted(AS_YAML)
    monkeypatch.setenv("PATH", "")
    assert "a.yaml is encrypted by SOPS, but the program `sops` is not on" in refusal(read, "a.yaml", text)


@pytest.mark.parametrize("spoil", [lambda key: "", lambda key: key, lambda key: key[:-1], lambda key: f"key: {key}"])
def test_a_missing_or_wrong_key_is_named_by_its_recipient(read, monkeypatch, spoil):
    other = sops.age_key("another").private
    monkeypatch.setenv("SOPS_AGE_KEY", spoil(other))
    message = refusal(read, "a.yaml", sops.encrypted(AS_YAML))
    assert "sops has no key for it" in message and sops.age_key().public in message and other[20:40] not in message


@pytest.mark.parametrize(("options", "names"), [([ONLY_MOTTO], ["settings"]), ([], [])])
def test_a_disabled_component_and_a_teardown_need_no_key(read, monkeypatch, options, names):
    text = sops.encrypted(AS_YAML, *options)
    monkeypatch.delenv("SOPS_AGE_KEY")
    source, _secrets = read("a.yaml", text, enabled=False)
    assert [body["metadata"]["name"] for body in bodies(source)] == names and source["complete"] == bool(names)
    assert read("a.yaml", text, {"state": "absent"}) == ({}, set())
