"""The manual and the JSON Schema say what the code does."""

import importlib
import json
import re
import shlex
import subprocess
from itertools import pairwise

import jsonschema
import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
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

from tests.support.manual import MANUAL, as_platform, blocks, console_commands
from tools.collection import ROOT
from tools.reference import SCHEMA, role_specs

PAGES = [*MANUAL, *sorted(ROOT.glob("[re]*/*/README.md"))]
SOURCES = [
    *(path for folder in ("plugins", "tools", "benchmarks") for path in ROOT.glob(f"{folder}/**/*.py")),
    *(path for folder in ("roles", "playbooks", "examples") for path in ROOT.glob(f"{folder}/**/*.yml")),
]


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


def yaml_examples():
    """Each document of each YAML block, with the block's text."""
    texts = [text for page in PAGES for text in blocks(page, "yaml")]
    return [(text, shown) for text in texts for shown in yaml.safe_load_all(text)]


def test_the_manuals_platforms_are_valid():
    platforms = {text: platform for text, shown in yaml_examples() if (platform := as_platform(shown))}
    assert len(platforms) >= 10
    assert [text for text, platform in platforms.items() if not schema_accepts(platform)] == []
    # The validator sees a platform only after its includes and its Jinja have been resolved.
    plain = {text: it for text, it in platforms.items() if "include:" not in text and "| default" not in text}
    assert [text for text, platform in plain.items() if not we_accept(platform)] == []


def test_the_manuals_variables_exist():
    text = "".join(page.read_text() for page in PAGES)
    named = set(re.findall(rf"\b(?:{'|'.join(role_specs())})_[a-z_]*[a-z]\b(?!\.py)", text))
    specs = [*ROOT.glob("roles/*/meta/argument_specs.yml"), *ROOT.glob("playbooks/**/*.yml")]
    known = {word for path in specs for word in re.findall(r"\w+", path.read_text())}
    assert named and named - known == set()


def commands():
    """Each command line of the manual, with its page."""
    for page in PAGES:
        yield from ((page, it.line) for text in blocks(page, "console") for it in console_commands(text))
        yield from ((page, line) for text in blocks(page, "sh") for line in text.replace("\\\n", "").splitlines())


def variables_of(playbook):
    """Those of its role, and those of other roles that the role's description says it reads."""
    borrowed = {
        "bootstrap": ["gitops", "install", "teardown"],
        "plan": ["plan", "install", "teardown", "rollback"],
        "rehearse": ["rehearse", "install"],
        "deps": ["deps", "render"],
    }
    specs = role_specs()
    return {
        name: option for role in borrowed.get(playbook, [playbook]) for name, option in specs[role]["options"].items()
    }


def test_each_playbook_of_the_manual_is_given_variables_that_it_takes():
    pattern = re.compile(r"ansible-playbook slipway\.k8s\.(\w+)(.*)")
    runs = [(page, *found.groups()) for page, line in commands() if (found := pattern.search(line))]
    assert len(runs) > 50
    examples = [*PAGES, *ROOT.glob("examples/**/*.yml"), *ROOT.glob("examples/**/*.j2")]
    in_templates = {name for path in examples for name in re.findall(r"\{\{ *(\w+)", path.read_text())}
    for page, playbook, rest in runs:
        text = (ROOT / f"playbooks/{playbook}.yml").read_text()
        words = shlex.split(rest, comments=True)
        given = dict(it.split("=", 1) for flag, it in pairwise(words) if flag == "-e" and "=" in it)
        spec = variables_of(playbook)
        own = {name: given.pop(name) for name in given.keys() & spec.keys()}
        assert ArgumentSpecValidator(spec).validate(own).error_messages == [], (page, rest)
        # The rest must be the playbook's own, those of a fleet, or used by a template of an example.
        fleet = {"slipway_hosts", "slipway_serial", "slipway_soak", "slipway_max_failures"}
        assert {name for name in given if name not in text} - fleet - in_templates == set(), (page, rest)


def test_the_manuals_shell_commands_parse_and_name_real_make_targets():
    script = "\n".join(line for _page, line in commands())
    checked = subprocess.run(["bash", "-n"], input=script, text=True, capture_output=True, check=False)
    assert checked.stderr == ""
    named = set(re.findall(r"(?:^|`)make ([a-z-]+)", "".join(page.read_text() for page in PAGES), re.MULTILINE))
    assert named and named <= set(re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))


def test_the_manuals_tasks_give_the_modules_options_that_they_take():
    tasks = [task for _text, shown in yaml_examples() if isinstance(shown, list) for task in shown]
    calls = [(key, options) for task in tasks for key, options in task.items() if key.startswith("slipway.k8s.")]
    assert len(calls) >= 5
    for name, options in calls:
        task = importlib.import_module(f"ansible_collections.slipway.k8s.plugins.modules.{name.split('.')[-1]}").TASK
        assert ArgumentSpecValidator(task.argument_spec, **task.constraints).validate(options).error_messages == [], (
            name
        )


def test_the_troubleshooting_table_quotes_real_messages():
    quoted = re.findall(r"^\| `([^`]+)`", (ROOT / "docs/guides/troubleshooting.md").read_text(), re.MULTILINE)
    code = "".join(path.read_text() for path in ROOT.glob("plugins/**/*.py"))
    assert quoted and [words for words in quoted if words not in code] == []


def test_the_readmes_rehearsal_is_an_excerpt_of_the_one_that_the_guides_test_runs():
    [excerpt] = blocks("README.md", "text")
    whole = "".join(blocks("docs/guides/rehearsing.md", "console"))
    assert [part for part in excerpt.split("...") if part.strip() not in whole] == []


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
