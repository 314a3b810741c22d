"""The manual and the JSON Schema say what the code does."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model import (
    component,
    composing,
    definition,
    including,
    patches,
)
from ansible_collections.slipway.k8s.plugins.module_utils._platform.record import format as record
from ansible_collections.slipway.k8s.plugins.module_utils._waiting import target

ROOT = Path(__file__).resolve().parents[3]
SCHEMA = json.loads((ROOT / "docs" / "platform.schema.json").read_text())
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *sorted(ROOT.glob("[re]*/*/README.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def schema_accepts(platform):
    return jsonschema.Draft7Validator(SCHEMA).is_valid(platform)


def we_accept(platform):
    try:
        definition.parse_platform(platform)
    except InputError:
        return False
    return True


@pytest.mark.parametrize(
    ("part", "keys"),
    [
        (None, definition.PLATFORM_KEYS),
        ("component", component.COMPONENT_KEYS),
        ("helm", component.HELM_KEYS),
        ("manifest", component.URL_KEYS),
        ("ready", component.READY_RULE_KEYS),
        ("ignore", component.IGNORE_KEYS),
        ("output", component.OUTPUT_KEYS),
        ("exclude", component.EXCLUDE_KEYS),
        ("include", including.INCLUDE_KEYS),
        ("generated", composing.GENERATED_KEYS),
        ("patch", patches.PATCH_KEYS),
        ("patch_target", patches.TARGET_KEYS),
        ("target", (*target.READY_KEYS, "apiVersion")),
    ],
)
def test_the_schema_has_the_validators_keys(part, keys):
    assert set((SCHEMA["definitions"][part] if part else SCHEMA)["properties"]) == set(keys)


@pytest.mark.parametrize(
    ("keys", "valid"),
    [
        ({"timeout": "1h30m", "needs": [], "wait": "false", "discard": "*", "manifests": "a.yaml"}, True),
        ({"manifests": [{"url": "https://a.test", "checksum": "x"}], "state": "absent", "cascade": "none"}, True),
        ({"ready": {"kind": "A", "exists": True}, "wait_for": [{"kind": "Secret", "name": "a"}]}, True),
        ({"ready": {"kind": "Trial", "metrics": {"a": {"at_least": "1e-3", "at_most": 2, "of": "max"}}}}, True),
        ({"ready": {"kind": "Trial", "metrics": {"a": {"at_least": "90%"}}}}, False),
        ({"wait_for": {"kind": "Trial", "metrics": {"a": {"of": "max"}}}}, False),
        ({"timeout": "soon"}, False),
        ({"timeout": -1}, False),
        ({"namespace": "Upper"}, False),
        ({"wait": "perhaps"}, False),
        ({"cascade": "orphan"}, False),
        ({"helm": {"chart": "a", "version": 1.10}}, False),
        ({"helm": {"repo": "a"}}, False),
        ({"manifests": [{"checksum": "x"}]}, False),
        ({"outputs": {"a": {"kind": "Service", "name": "a"}}}, False),
        ({"ignore_fields": [{"kind": "A"}]}, False),
        ({"after_ready": ["a.yml"]}, False),
        ({"need": []}, False),
    ],
)
def test_the_schema_and_the_validator_agree(keys, valid):
    platform = {"name": "p", "components": [{"name": "c", **keys}]}
    assert (schema_accepts(platform), we_accept(platform)) == (valid, valid)


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*/platform.yml")), ids=lambda path: path.parent.name)
def test_the_schema_accepts_the_examples(path):
    jsonschema.validate(yaml.safe_load(path.read_text()), SCHEMA)


@pytest.mark.parametrize(
    "page", ["README.md", "docs/platform.md", "docs/composing.md", "docs/helm.md", "docs/tasks.md"]
)
def test_a_pages_first_example_is_valid(page):
    shown = yaml.safe_load(blocks(page, "yaml")[0])
    platform = {"name": "p", "components": shown} if isinstance(shown, list) else shown
    assert schema_accepts(platform) and we_accept(platform)


def test_every_key_and_role_variable_is_in_the_manual():
    page = (ROOT / "docs" / "platform.md").read_text()
    defaults = (yaml.safe_load((ROOT / f"roles/{it}/defaults/main.yml").read_text()) for it in ("install", "teardown"))
    variables = [name.partition("_")[2] for names in defaults for name in names]
    assert [
        key for key in (*definition.PLATFORM_KEYS, *component.COMPONENT_KEYS, *variables) if f"`{key}`" not in page
    ] == []


def test_the_documented_record_is_read_and_written_back_whole():
    [text] = blocks("docs/record.md", "json")
    assert json.loads(record.encode(record.decode(text))) == json.loads(text)
    assert [name for name in record.ENTRY_KEYS if f"`{name}`" not in (ROOT / "docs/record.md").read_text()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", text):
        name, _hash, anchor = link.partition("#")
        linked = page.parent / name if name else page
        assert linked.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings], link
