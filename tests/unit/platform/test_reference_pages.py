"""The generated pages are current, and the defaults and examples that they take from the schema are true."""

import dataclasses

import jsonschema
import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.definition import parse_platform

from tools import reference
from tools.reference import SCHEMA, SECTIONS


def in_component(**keys):
    return {"name": "p", "namespace": "n", "components": [{"name": "c", **keys}]}


#: For each section of the page, a platform that has the given keys in that place.
AROUND = {
    "Platform": lambda keys: {"name": "p", **keys},
    "Component": lambda keys: in_component(**keys),
    "Include": lambda keys: {"name": "p", "components": [keys]},
    "Helm": lambda keys: in_component(helm=keys),
    "File": lambda keys: in_component(manifests=[keys]),
    "URL": lambda keys: in_component(manifests=[keys]),
    "Generated value": lambda keys: {"name": "p", "generated": {"a": keys}},
    "Output": lambda keys: in_component(outputs={"a": keys}),
    "Ready rule": lambda keys: in_component(ready=[{"condition": "Ready", **keys}]),
    "Awaited object": lambda keys: in_component(wait_for=[keys]),
    "Metric": lambda keys: in_component(ready=[{"kind": "Trial", "metrics": {"a": {"at_most": 99, **keys}}}]),
    "Patch": lambda keys: in_component(patches=[keys if "patch" in keys else {"path": "a", **keys}]),
    "Patch target": lambda keys: in_component(patches=[{"path": "a", "target": keys}]),
    "Excluded object": lambda keys: in_component(exclude=[keys]),
    "Ignored fields": lambda keys: in_component(ignore_fields=[keys]),
    "Ignored problem": lambda keys: in_component(ignore_problems=[keys]),
}
#: Examples that are valid only beside other keys.
COMPANIONS = {
    "needs": None,
    "metrics": {"kind": "Trial"},
    "revision": {"kind": "Application"},
    "children": {"kind": "Application"},
}


def platform_with(section, **keys):
    required = {key: section["properties"][key]["examples"][0] for key in section.get("required", ())}
    return AROUND[section["title"]]({**required, **keys})


def meaning(platform):
    """What the parser has made of a platform, without its copies of the keys as they were written."""
    parsed = parse_platform(platform)
    components = {name: dataclasses.replace(it, given={}) for name, it in parsed.components.items()}
    return dataclasses.replace(parsed, components=components, given={})


def test_the_generated_pages_are_current():
    stale = [page.name for page, text in reference.pages().items() if page.read_text() != text]
    assert stale == [], "run `make reference`"


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section["title"])
def test_each_keys_example_is_valid(section):
    for key, schema in section["properties"].items():
        companions = COMPANIONS.get(key, {})
        platform = platform_with(section, **{key: schema["examples"][0], **(companions or {})})
        jsonschema.Draft7Validator(SCHEMA).validate(platform)
        # The parser sees no include, since those are resolved first, and `needs` must name other components.
        if section["title"] != "Include" and companions is not None:
            parse_platform(platform)


@pytest.mark.parametrize("title", ["Platform", "Component", "Generated value", "Output", "Metric"])
def test_giving_a_default_changes_nothing(title):
    [section] = (it for it in SECTIONS if it["title"] == title)
    defaults = {key: schema["default"] for key, schema in section["properties"].items() if "default" in schema}
    # The parser leaves this one unset, since a run must know whether the file has named a namespace.
    defaults.pop("record_namespace", None)
    assert defaults and meaning(platform_with(section, **defaults)) == meaning(platform_with(section))
