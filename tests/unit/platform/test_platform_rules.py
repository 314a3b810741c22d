"""The platform's pure decisions, as tables."""

import json
from pathlib import Path

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils import _values as values
from ansible_collections.slipway.k8s.plugins.module_utils._client.objects import Key, key_of
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model import fields, marks, stages
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.change import Action
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.removal.decisions import RemovalRequest, decide
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store import format as record
from ansible_collections.slipway.k8s.plugins.module_utils._redaction import MASK, Redactor

from tests.support.objects import config_map, deployment, manifest

MINE = {marks.CREATED_BY: "p"}


def test_a_record_of_format_1_opens_whole():
    """The file is what clusters hold. Never edit it: a new format gets a new file and a migration."""
    text = Path(__file__).with_name("record-format-1.json").read_text()
    opened = record.decode(json.loads(text))
    assert record.encode(opened) == json.loads(text)
    assert opened.graph == {"base": [], "migrate": ["base"]}
    assert opened.entries[Key("batch", "Job", "shop", "migrate")].done


def test_the_digests_of_format_1_do_not_change():
    """If they did, the next install would write every object again, and run every finished Job."""
    body = config_map("a", "b")
    owned = [{"manager": "m", "operation": "Apply", "fieldsV1": {"f:data": {"f:key": {}}}}]
    live = {**body, "metadata": {**body["metadata"], "managedFields": owned}}
    assert fields.input_digest(body, []) == "7a5a6fd9af35678a09c7"
    assert fields.fields_digest(live, "m", []) == "11077cf110c796199924"


def found(uid="u", annotations=None, labels=None, managers=("slipway/p",), kind="ConfigMap", name="a"):
    obj = manifest("v1", kind, name, None if kind == "Namespace" else "n", labels, annotations)
    obj["metadata"] |= {"uid": uid, "managedFields": [{"manager": manager} for manager in managers]}
    return obj


@pytest.mark.parametrize(
    ("live", "recorded_uid", "terms", "action", "words"),
    [
        (found(annotations=MINE), "u", {}, Action.DELETE, ""),
        (found(annotations=MINE), "", {}, Action.DELETE, ""),  # killed just after the create
        (found(managers=["other"]), "", {}, Action.FORGET, ""),  # killed before reaching it
        (found(), "u", {}, Action.LEAVE, "`teardown_adopted: true`"),
        (found(), "u", {"pruning": True}, Action.LEAVE, "`adopt: true`"),
        (found(), "u", {"adopted": True}, Action.DELETE, ""),
        (found("copy", MINE, managers=["kubectl"]), "u", {"adopted": True}, Action.FORGET, "re-created"),
        (found(annotations=MINE), "u", {"keep": True}, Action.FORGET, "`keep: true`"),
        (found(annotations={**MINE, marks.KEEP: "True"}), "u", {}, Action.FORGET, marks.KEEP),
        (found(annotations=MINE), "u", {"handover": True}, Action.DELETE, ""),
        (found(annotations=MINE), "u", {"handover": True, "pruning": True}, Action.FORGET, "handed over"),
        (found("u", MINE, managers=["helm-controller"]), "u", {"pruning": True}, Action.FORGET, "Flux"),
        (found(annotations=MINE, kind="Namespace", name="default"), "u", {}, Action.FORGET, "Kubernetes' own"),
        (found(annotations=MINE, kind="ServiceAccount", name="default"), "u", {}, Action.FORGET, ""),
    ],
)
def test_the_decision_about_an_object(live, recorded_uid, terms, action, words):
    request = RemovalRequest(**{"name": "c", "entries": [], "whole": True, "pruning": False, "timeout": 1, **terms})
    decision = decide(record.Entry(key_of(live), "v1", "c", recorded_uid), live, request, "p", None)
    assert decision.action is action and words in decision.reason and bool(words) == bool(decision.reason)


def test_the_stages_of_a_component():
    kinds = [
        *("/Namespace", "apiextensions.k8s.io/CustomResourceDefinition", "/ServiceAccount", "/Secret"),
        *("rbac.authorization.k8s.io/RoleBinding", "other.test/Issuer", "/Service", "apps/Deployment", "batch/Job"),
        *("admissionregistration.k8s.io/ValidatingWebhookConfiguration", "own.test/Widget", "argoproj.io/Application"),
    ]
    keys = [Key(*kind.split("/"), "", "widgets.own.test") for kind in kinds]
    staged = stages.by_stage(reversed(keys), lambda key: key, stages.supplied_groups(keys))
    assert list(staged.values()) == [[key] for key in keys]


def test_an_ignored_field_follows_its_list_item_by_name():
    wanted, live = deployment("a", image="ours"), deployment("a", image="theirs")
    live["spec"]["template"]["spec"]["containers"].insert(0, {"name": "sidecar", "image": "proxy"})
    sent = fields.with_live_values(wanted, live, ["spec.template.spec.containers[*].image"])
    assert sent == deployment("a", image="theirs") and wanted == deployment("a", image="ours")


def test_a_secrets_values_are_in_no_digest():
    one, other = (manifest("v1", "Secret", "s", "n", data={"a": value}) for value in ("MQ==", "Mg=="))
    assert fields.input_digest(one, []) == fields.input_digest(other, [])
    assert not fields.same_secret_values(one, other, "us", [])


@pytest.mark.parametrize(
    ("value", "text", "shown"),
    [
        ("correct horse", "got correct horse!", f"got {MASK}!"),
        ("correct horse", "Y29ycmVjdCBob3JzZQ==", MASK),
        ("pass", "bad password: pass", f"bad password: {MASK}"),
        ('say "when"', '{"a": "say \\"when\\""}', f'{{"a": "{MASK}"}}'),
        ("a first long line\na second long line", "at a second long line", f"at {MASK}"),
        ("true", "ready: true", "ready: true"),
    ],
)
def test_a_quoted_value_is_masked(value, text, shown):
    redactor = Redactor()
    redactor.add(value)
    assert redactor.text(text) == shown


@pytest.mark.parametrize(("given", "seconds"), [(90, 90), ("90", 90), ("90s", 90), ("1h30m", 5400), (" 1.5m ", 90)])
def test_durations(given, seconds):
    assert values.parse_duration(given, "timeout") == seconds


@pytest.mark.parametrize("given", ["soon", -1, "inf", "nan", True, "10 minutes", [1]])
def test_what_is_no_duration(given):
    with pytest.raises(InputError, match=r"timeout: .* is not a duration"):
        values.parse_duration(given, "timeout")


@pytest.mark.parametrize("given", [["a", "b"], "a,b", "a, b, a", "[a, 'b']", "a\nb\n", "- a\r\n- b"])
def test_names_as_a_survey_sends_them(given):
    assert values.parse_names(given, "only") == ["a", "b"]
