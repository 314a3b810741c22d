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
    definition,
    generated,
    includes,
    patches,
)
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store import format as record
from ansible_collections.slipway.k8s.plugins.module_utils._waiting import target

ROOT = Path(__file__).resolve().parents[3]
SCHEMA = json.loads((ROOT / "docs" / "platform.schema.json").read_text())
MANUAL = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = [*MANUAL, *sorted(ROOT.glob("[re]*/*/README.md"))]
SOURCES = [
    *(path for folder in ("plugins", "tools", "benchmarks") for path in ROOT.glob(f"{folder}/**/*.py")),
    *(path for folder in ("roles", "playbooks", "examples") for path in ROOT.glob(f"{folder}/**/*.yml")),
]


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
        ("file", component.PATH_KEYS),
        ("ready", component.READY_RULE_KEYS),
        ("ignore", component.IGNORE_KEYS),
        ("output", component.OUTPUT_KEYS),
        ("exclude", component.EXCLUDE_KEYS),
        ("problem", component.IGNORED_PROBLEM_KEYS),
        ("include", includes.INCLUDE_KEYS),
        ("generated", generated.GENERATED_KEYS),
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
        ({"manifests": [{"path": "a", "optional": True}], "helm": {"chart": "a", "values_files": {"path": "b"}}}, True),
        ({"manifests": [{"url": "https://a.test", "optional": True}]}, False),
        ({"manifests": [{"url": "https://a.test", "path": "a"}]}, False),
        ({"helm": {"chart": "a", "values_files": [{"optional": True}]}}, False),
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


def as_platform(shown):
    """A platform around an example that is a part of one, or None for any other YAML."""
    if isinstance(shown, list):
        is_task = any("." in key or key == "hosts" for key in shown[0])
        return None if is_task else {"name": "p", "components": shown}
    if "components" in shown:
        return {"name": "p", **shown}
    is_component = shown.keys() & set(component.COMPONENT_KEYS)
    return {"name": "p", "components": [{"name": "c", **shown}]} if is_component else None


def test_the_manuals_platforms_are_valid():
    texts = [text for page in MANUAL for text in blocks(page, "yaml")]
    platforms = {text: platform for text in texts if (platform := as_platform(yaml.safe_load(text)))}
    assert len(platforms) >= 10
    assert [text for text, platform in platforms.items() if not schema_accepts(platform)] == []
    # The validator sees a platform only after its includes and its Jinja have been resolved.
    plain = {text: it for text, it in platforms.items() if "include:" not in text and "| default" not in text}
    assert [text for text, platform in plain.items() if not we_accept(platform)] == []


def test_the_reference_has_every_key():
    page = (ROOT / "docs/reference/platform-file.md").read_text()
    assert [key for key in (*definition.PLATFORM_KEYS, *component.COMPONENT_KEYS) if f"`{key}`" not in page] == []


def test_the_manuals_variables_exist():
    text = "".join(page.read_text() for page in MANUAL)
    named = set(
        re.findall(r"\b(?:install|teardown|rollback|gitops|operator|plan|status|render|capture)_[a-z_]*[a-z]\b", text)
    )
    specs = [*ROOT.glob("roles/*/meta/argument_specs.yml"), *ROOT.glob("playbooks/**/*.yml")]
    assert named and named - {word for path in specs for word in re.findall(r"\w+", path.read_text())} == set()


def test_the_troubleshooting_table_quotes_real_messages():
    quoted = re.findall(r"^\| `([^`]+)`", (ROOT / "docs/guides/troubleshooting.md").read_text(), re.MULTILINE)
    code = "".join(path.read_text() for path in ROOT.glob("plugins/**/*.py"))
    assert quoted and [words for words in quoted if words not in code] == []


def test_the_readme_links_to_every_page():
    readme, *pages = MANUAL
    assert [page for page in pages if f"({page.relative_to(ROOT)})" not in readme.read_text()] == []


def test_the_code_names_pages_that_exist():
    named = {name for path in SOURCES for name in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text())}
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_the_documented_record_is_read_and_written_back_whole():
    [text] = blocks("docs/reference/stored-formats.md", "json")
    assert record.encode(record.decode(json.loads(text))) == json.loads(text)
    page = (ROOT / "docs/reference/stored-formats.md").read_text()
    assert [name for name in record.ENTRY_KEYS if f"`{name}`" not in page] == []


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
