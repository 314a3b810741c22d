"""The histories of `make kill-test` use every documented key, every step and every way in. This needs no cluster."""

import json
from collections import defaultdict

import jsonschema
import pytest
import yaml

from tests.model.bundle import Addresses, bundle_of
from tests.model.definition import MAIN, SCHEMA, Definition
from tests.model.edits import EDITS
from tests.model.generator import generate
from tests.model.items import KINDS
from tests.model.player import STEPS
from tests.model.templating import WAYS

#: The keys that no history uses, each with the reason.
EXCUSED = {
    "helm": {"plain_http": "it only says how to reach a registry, and the histories use a chart repository"},
    "component": {"ignore_problems": "it only shortens a plan's report, and changes no run"},
}
ADDRESSES = Addresses("some-uid", "https://127.0.0.1", "ca.pem")


class Loader(yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader):
    pass


Loader.add_constructor("!vault", Loader.construct_scalar)


@pytest.fixture(scope="module")
def histories():
    return [generate(seed) for seed in range(200)]


@pytest.fixture(scope="module")
def bundles(histories):
    found = []
    for history in histories:
        definition = Definition()
        for step in history:
            arguments = {name: it for name, it in step.items() if name != "do"}
            if step["do"] in EDITS:
                EDITS[step["do"]](definition, **arguments)
            elif step["do"] == "install":
                found.append(bundle_of(definition, "history", step.get("of", MAIN), ADDRESSES))
    return found


@pytest.fixture(scope="module")
def used_keys(bundles):
    used = defaultdict(set)
    for bundle in bundles:
        used["platform"] |= bundle.platform.keys()
        for recipe in bundle.platform.get("generated", {}).values():
            used["generated"] |= recipe.keys()
        for entry in bundle.platform["components"]:
            used["include" if "include" in entry else "component"] |= entry.keys()
            used["helm"] |= entry.get("helm", {}).keys()
    return used


@pytest.mark.parametrize("section", ["platform", "component", "include", "helm", "generated"])
def test_every_documented_key_is_generated_or_excused(used_keys, section):
    documented = (SCHEMA if section == "platform" else SCHEMA["definitions"][section])["properties"]
    assert documented.keys() - used_keys[section] == EXCUSED.get(section, {}).keys()


def test_the_platform_files_follow_the_schema(bundles):
    validator = jsonschema.Draft7Validator(SCHEMA)
    for bundle in bundles[::10]:
        validator.validate(yaml.load(bundle.files["platform.yml"], Loader))


def test_every_step_and_kind_of_item_is_generated(histories):
    steps = [step for history in histories for step in history]
    assert {step["do"] for step in steps} == STEPS.keys()
    assert {step["kind"] for step in steps if step["do"] == "add"} == KINDS.keys()
    assert {step["command"] for step in steps if step["do"] == "helm"} == {"upgrade", "rollback", "uninstall"}


def test_secrets_are_planted_by_every_way_in(bundles):
    assert {way for bundle in bundles for way in bundle.secrets.values()} == {*WAYS, "a template that cuts one"}


def test_a_seed_always_gives_the_same_history_which_can_be_saved(histories):
    assert json.loads(json.dumps(histories[:20])) == [generate(seed) for seed in range(20)]
