"""A platform has the limits of a manifest, whether it is a file or text."""

from types import SimpleNamespace

import pytest
from ansible.parsing.dataloader import DataLoader
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError
from ansible_collections.slipway.k8s.plugins.module_utils._manifests import limits
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.files import Files
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.platform import prepare_platform

HEAD = "name: edge\ncomponents: [{name: a}]\n"


def prepare(folder, **options):
    task = SimpleNamespace(get_search_path=lambda: [str(folder)], get_dep_chain=list)
    return prepare_platform(options, Files(SimpleNamespace(_loader=DataLoader(), _task=task), {}))


def multiplied(first, times):
    return f"x-0: &a0 {first}\n" + "".join(f"x-{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(times))


CASES = {
    "a long text": (multiplied("x" * 1_000_000, 4), "characters"),
    "a long key": (multiplied("{? " + "x" * 100_000 + " : 1}", 4), "characters"),
    "many values": (multiplied("1", 12), "values"),
    "600 levels": ("x-a: " + "[" * 600 + "]" * 600, "nested more than 200"),
    "100,000 levels": ("x-a: " + "[" * 100_000 + "]" * 100_000, "nest"),
    "levels by aliases": ("x-0: &a0 1\n" + "".join(f"x-{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(300)), "nested"),
    "a loop": ("x-a: &a [*a]", "no finished anchor"),
    "a duplicate": ("name: other", "duplicate key 'name'"),
}


@pytest.mark.parametrize("case", CASES)
def test_what_is_refused(tmp_path, case):
    text, problem = CASES[case]
    (tmp_path / "edge.yml").write_text(HEAD + text)
    with pytest.raises(InputError, match=rf"edge.yml:\d+: .*{problem}"):
        prepare(tmp_path, definition_file="edge.yml")
    with pytest.raises(InputError, match=rf"the platform:\d+: .*{problem}"):
        prepare(tmp_path, definition=HEAD + text)


def test_a_file_that_is_too_large(tmp_path):
    with open(tmp_path / "edge.yml", "wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(InputError, match=r"edge\.yml: the file is larger than 64 MiB"):
        prepare(tmp_path, definition_file="edge.yml")


def test_ordinary_aliases_merges_and_nesting_are_read(tmp_path):
    deep = "x-deep: " + "[" * 199 + "]" * 199
    text = f"name: edge\n{deep}\nx-a: &a {{timeout: 5}}\ncomponents: [{{<<: *a, name: a}}, {{<<: *a, name: b}}]"
    (tmp_path / "edge.yml").write_text(text)
    components = prepare(tmp_path, definition_file="edge.yml")["definition"]["components"]
    assert components == [{"timeout": 5, "name": "a"}, {"timeout": 5, "name": "b"}]


def test_a_component_that_is_off_names_the_keys_that_it_lost(tmp_path, monkeypatch):
    def template(self, value, where, extra=None):
        if "{{" in str(value):
            raise InputError(f"{where}: undefined")
        return value

    monkeypatch.setattr(Files, "template", template)
    components = "[{name: a, enabled: false, definitions: '{{ gone }}', manifests: null}, {name: b, enabled: false}]"
    (tmp_path / "edge.yml").write_text(f"name: edge\ncomponents: {components}")
    prepared = prepare(tmp_path, definition_file="edge.yml")
    assert prepared["components"]["a"]["unreadable"] == ["definitions"]
    assert "unreadable" not in prepared["components"]["b"]
    assert prepared["definition"]["components"][0] == {"name": "a", "enabled": False, "manifests": None}
