"""Files are read as kubectl reads them. The expected scalars and keys were measured with kubectl 1.32."""

import gc
import json
import random
import traceback

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError
from ansible_collections.slipway.k8s.plugins.module_utils._manifests import limits
from ansible_collections.slipway.k8s.plugins.module_utils._manifests.reader import read_objects, read_values

HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
BODY = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}
JSON = json.dumps(BODY)
SECRET = "hunter2"


@pytest.fixture(autouse=True, params=["libyaml", "python"])
def parser(request, monkeypatch):
    if request.param == "python":
        monkeypatch.delattr(yaml, "CBaseLoader", raising=False)


def bodies(data):
    return [document.body for document in read_objects(data, "f.yaml")]


TEXT = "= 2024-01-02 2020-03-25T13:37:11Z 12:30 _1 ._5 1e999 0x1FFFFFFFFFFFFFFFF yEs << 0x1p3 1.2.3 100m 1e é ٣"


@pytest.mark.parametrize(
    ("scalar", "value"),
    [
        *[(text, text) for text in TEXT.split()],
        *{"0644": 420, "0o555": 365, "08": 8, "0X1f": 31, "-0b11": -3, "0b-1": -1, "1_000": 1000, "+1": 1}.items(),
        *{"1e3": 1000, "1.0": 1, "1.": 1, "-.5": -0.5, ".5_0": 0.5, "1e-7": 1e-7, "1e21": 1e21}.items(),
        *{"9223372036854775807": 2**63 - 1, "9223372036854775808": 2.0**63}.items(),
        *{"y": True, "on": True, "N": False, "Off": False, "~": None, "Null": None, "": None}.items(),
        *{"'on'": "on", '"1"': "1", "!!str 1": "1", '!!int "1"': 1, "!!binary aGk=": "hi", "!x 1": "1"}.items(),
        ("'{{ a }}'", "{{ a }}"),
        ("a {{ b }}", "a {{ b }}"),
        ("|\n  no newline at the end", "no newline at the end\n"),
    ],
)
def test_scalar(scalar, value):
    found = read_values(f"key: {scalar}", "f.yaml")["key"]
    assert (found, type(found)) == (value, type(value))


def test_keys_become_strings():
    found = read_values("{9000: a, on: a, n: a, 0x10: a, 1.0: a, 1e7: a, 1e-5: a, 3.14159265358979: a}", "f.yaml")
    assert list(found) == ["9000", "true", "false", "16", "1", "1e+07", "1e-05", "3.1415927"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("{<<: {a: 1, b: 1}, a: 2}", {"a": 2, "b": 1}),
        ("{a: 1, <<: {a: 2}}", {"a": 2}),
        ("{<<: [{a: 1}, {a: 2, b: 2}]}", {"a": 1, "b": 2}),
        ("{<<: {a: 1}, <<: {b: 1}}", {"a": 1, "b": 1}),
        ("{'<<': {a: 1}}", {"<<": {"a": 1}}),
        ("[&a 1, &a 2, *a]", [1, 2, 2]),
        ("# nothing\n", {}),
        ('{"a": 1.0, "b": "\\ud83d\\ude00\\/"}', {"a": 1, "b": "😀/"}),
        ('{"a": yes}  # flow style', {"a": True}),
    ],
)
def test_values(text, value):
    assert json.dumps(read_values(text, "f.yaml"), sort_keys=True) == json.dumps(value, sort_keys=True)


def test_aliases_are_copies():
    found = read_values("a: &a {list: [1]}\nb: *a\nc: {<<: *a}", "f.yaml")
    found["a"]["list"].append(2)
    assert found["b"] == found["c"] == {"list": [1]}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_encodings_also_in_joined_files(encoding, newline):
    part = f"---\n{HEAD}text: |\n  Grüße\n  日本 😀\n".replace("\n", newline).encode(encoding)
    assert bodies(part * 2) == [{**BODY, "text": "Grüße\n日本 😀\n"}] * 2


@pytest.mark.parametrize(
    ("text", "places"),
    [
        ("", []),
        (f"# a\n---\n---\n{HEAD}--- # b\n# c\n---\nnull\n---\n{HEAD}...\n", ["4", "12"]),
        (f"{JSON}{JSON}\n\ufeff{JSON}", ["1", "1", "2"]),
        (f"{JSON}\n---\n{JSON}", ["1", "3"]),
        ("\n" + json.dumps(BODY, indent="\t"), ["2"]),
        (f"kind: List\nitems:\n- {JSON}\n- {{kind: List, items: [{JSON}]}}", ["1 items[0]", "1 items[1] items[0]"]),
        ("apiVersion: v1\nkind: ConfigMapList\nitems: [{metadata: {name: a}}]", ["1 items[0]"]),
        ("apiVersion: v1\nkind: List\nitems:", []),
    ],
)
def test_documents_and_their_places(text, places):
    found = read_objects(text, "f.yaml")
    assert [(each.place, each.body) for each in found] == [(f"f.yaml:{place}", BODY) for place in places]


def test_a_kind_that_only_ends_in_list_is_an_object():
    assert bodies(HEAD.replace("ConfigMap", "AllowList")) == [{**BODY, "kind": "AllowList"}]


@pytest.mark.parametrize(
    "text",
    [
        f"{HEAD}data: {{a: 'db', b: c, a: db}}",
        f"{HEAD}data: {{a: db, b: c}}\ndata: {{b: c, a: db}}",
        json.dumps(BODY)[:-1] + ', "data": {"a": "db", "b": "c", "a": "db"}}',
    ],
)
def test_a_key_may_be_repeated_with_the_same_value(text):
    assert bodies(text) == [{**BODY, "data": {"a": "db", "b": "c"}}]


def test_subclass_of_str():
    assert bodies(type("Tagged", (str,), {})(HEAD)) == [BODY]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (f"{HEAD}a: {SECRET}\na: {SECRET}x", ":5: duplicate key 'a'"),
        ("a: 1\na: true", ":2: duplicate key 'a' with another value"),
        ("a: 1\na: '1'", ":2: duplicate key 'a' with another value"),
        ("a: {b: 1}\na:\n  c: 1", ":2: duplicate key 'a' with another value"),
        ('{"a": 1, "a": 1, "b": 1,\n"b": true}', ":2: duplicate key 'b' with another value"),
        ("on: 1\n'true': 2", ":2: duplicate key 'true'"),
        ("<<: {a: 1}\na: 2\na: 3", ":3: duplicate key 'a'"),
        (HEAD + HEAD.replace("name: ", "name: x"), ":6: duplicate key 'metadata' .*; is a --- missing"),
        (f'{{"a": {{"b": 1}}, "b": "{SECRET}",\n"b": 2}}', ":2: duplicate key 'b'"),
        (f'{{"a": "{SECRET}"\n"b": 2}}', ":2: broken JSON"),
        (f"{HEAD}a: {SECRET}: b", ":4: broken YAML"),
        (f'{HEAD}a: "{SECRET}\nb: 1\n', ":5: broken YAML.*starts on line 4"),
        (f"{HEAD}a: !{SECRET}!x b", ":4: broken YAML"),
        (f"{HEAD}a:\n\tb: {SECRET}", ":5: broken YAML.*not tabs"),
        (f"{HEAD}a: {SECRET}\x07", ":4: .*control character"),
        (f"{HEAD}a: {SECRET}\udc80", ":4: .*not Unicode"),
        (f"{HEAD}a: {SECRET}é".encode("latin-1"), ":4: .*save the file as UTF-8"),
        (f"{HEAD}a: {{{{ {SECRET} }}}}", r":4: .*\*\.j2"),
        (f"{HEAD}{{% if {SECRET} %}}\na: 1", r":4: .*\*\.j2"),
        (f"{HEAD}a: *{SECRET}", ":4: an alias has no"),
        ("a: &a [*a]", ":1: an alias has no"),
        (f"{HEAD}a: &a 1\n---\nb: *a", ":6: an alias has no"),
        (f"{HEAD}a: !!int {SECRET}", ":4: .*!!int"),
        (f"{HEAD}a: !!binary {SECRET}", ":4: .*base64"),
        (f"{HEAD}a: !vault {SECRET}", ":4: .*not decrypted"),
        (f"{HEAD}a: .inf", ":4: infinity"),
        (f"{HEAD}~: 1", ":4: a key is empty or null"),
        (f"{HEAD}<<: {SECRET}", ":4: a merge key"),
        (f"{HEAD}---\n{SECRET}", ":5: expected a Kubernetes object.*found text"),
        (f"- {JSON}", ":1: .*found a list"),
        ("kind: A\nmetadata: {name: a}", ":1: the object has no apiVersion"),
        ("apiVersion: v1\nmetadata: {name: a}", ":1: the object has no kind"),
        ("apiVersion: v1\nkind: A", ":1: the object has no metadata.name"),
        (HEAD.replace("name", "generateName"), ":1: .*generateName"),
        (HEAD.replace("name: a", "name: 123"), ":1: metadata.name must be text.*quotes"),
        (HEAD.replace("name: a", "name: a, namespace: no"), ":1: metadata.namespace must be text"),
        ("apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization", ":1: .*`kustomize`"),
        ("kind: List\nitmes: []", ":1: a List needs `items`"),
        ("kind: List\nitems: [null]", r":1 items\[0\]: expected"),
        pytest.param("[" * 100_000, ":1: .*nest", id="deep-yaml"),
        pytest.param("[" * 201 + "]" * 201, ":1: nested more than", id="just-too-deep-yaml"),
        (f"```yaml\n{HEAD}```", ":1: .*code fence"),
        (HEAD.replace(": ", ":\xa0", 1), ":2: .*no-break space"),
        ('{\n  // note\n  "a": 1\n}', ":2: .*JSON has no comments"),
        pytest.param('{"a":' * 100_000, ":1: nested more than", id="deep-json"),
        pytest.param('{"a":' * 201 + "1" + "}" * 201, ":1: nested more than", id="just-too-deep-json"),
        pytest.param(f"a: &a {'[' * 150}{']' * 150}\nb: {'[' * 150}*a{']' * 150}", ":2: nested", id="deep-alias"),
    ],
)
def test_refusal_names_the_place_and_quotes_no_value(data, message):
    with pytest.raises(InputError, match=rf"^f\.yaml{message}") as caught:
        read_objects(data, "f.yaml")
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    assert gc.isenabled()


def test_alias_expansion_is_bounded():
    levels = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    with pytest.raises(InputError, match="1,000,000 values"):
        read_values(f"a0: &a0 1\n{levels}", "f.yaml")
    with pytest.raises(InputError, match="characters"):
        read_values(f"a0: &a0 {'x' * 10_000}\n{levels}", "f.yaml")


def test_size_is_bounded():
    with pytest.raises(InputError, match="larger than 64 MiB"):
        read_objects(bytes(limits.MAX_BYTES + 1), "f.yaml")


def test_values_are_one_document():
    with pytest.raises(InputError, match=r"f\.yaml:3: a second document"):
        read_values("a: 1\n---\nb: 2", "f.yaml")


def test_damaged_files_are_read_or_refused_cleanly():
    rng = random.Random(1)
    samples = (f'{HEAD}a: &a {{b: [1.5, "c\\u00e9"], 3.4e38: x}}\nd:\n  <<: *a\n  e: |\n    f\n', f"{JSON}\n{JSON}")
    refusals = []
    for _ in range(1500):
        data = bytearray(rng.choice(samples).encode())
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(len(data))] = rng.choice(b"{}[]:,&*!|>%-?\"'\\\n\r\t 0.U\x00\xff")
        try:
            json.dumps(bodies(bytes(data)), allow_nan=False)
        except InputError as error:
            refusals.append(str(error))
    assert 0 < len(refusals) < 1500
    assert all(message.startswith("f.yaml:") for message in refusals)
