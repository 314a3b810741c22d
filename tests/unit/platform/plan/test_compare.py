"""What the comparison of a manifest with the record and the cluster comes to."""

from dataclasses import replace

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.objects import with_metadata
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.change import Action
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.compare import (
    UNREAD,
    UNSEEN,
    Observed,
    compare,
    compare_unread,
    compare_unseen,
)
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.format import Entry

from tests.support.objects import config_map, deployment, job, manifest, secret
from tests.support.planning import MANAGER, Scene, created, edited, entry_of, ours, terminating
from tests.support.platforms import component

OLD, NEW = config_map("settings", data={"colour": "red"}), config_map("settings", data={"colour": "blue"})
COLOUR, REPLICAS = ("data", "colour"), ("spec", "replicas")
EDITOR = "kubectl-edit at 2025-02-02T00:00:00Z"
IGNORED = {"ignore_fields": [{"kind": "ConfigMap", "paths": ["data.colour"]}]}


def trial(*assignments, **spec):
    listed = [{"name": name, "value": "1"} for name in assignments]
    return manifest("kubeflow.org/v1beta1", "Trial", "tune", spec={"parameterAssignments": listed, **spec})


def rendered(body, **keys):
    scene = Scene().define(component("app", body, **keys))
    return scene.component(), scene.builder.state.objects["app"][0]


def compared(applied, wanted, event=None, keys=None, entry=None, seen=None, desired=None):
    """`event` turns the object as we applied it into the live one. The others amend the inputs of those names."""
    _part, former = rendered(applied, **keys or {})
    part, latest = rendered(wanted, **keys or {})
    live = ours(former.body)
    recorded = entry_of(former, live)._replace(**entry or {})
    observed = Observed(event(live) if event else live, owned=True)._replace(**seen or {})
    return compare(part, replace(latest, **desired or {}), latest.resource, recorded, observed, MANAGER)


def gone(live):
    return None


def edit(keys, value, *manager, **about):
    return lambda live: edited(live, keys, value, *manager, **about)


def failed(live):
    return {**live, "status": {"conditions": [{"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"}]}}


def recreated(live):
    return with_metadata(live, uid="another")


UNCHANGED = {
    "nothing has happened": (OLD, OLD, {}),
    "somebody added a field": (OLD, OLD, {"event": edit(("data", "size"), "m")}),
    "an ignored field was edited": (OLD, OLD, {"event": edit(COLOUR, "green"), "keys": IGNORED}),
    "an ignored field has changed in the manifest": (OLD, NEW, {"keys": IGNORED}),
    "it was handed over": (OLD, NEW, {"keys": {"handover": True}}),
    "a rollback only creates it": (OLD, NEW, {"desired": {"create_only": True}}),
    "it is only used": (OLD, NEW, {"desired": {"implicit": True}}),
    "it is ours already, and adopt is on": (OLD, OLD, {"seen": {"adoptable": True}}),
    "helm has not written to it": (OLD, OLD, {"desired": {"reclaims": "helm"}}),
    "an autoscaler has scaled it": (
        deployment("web"),
        deployment("web"),
        {"event": edit(REPLICAS, 5, "hpa", subresource="scale"), "seen": {"autoscaled": True}},
    ),
    "a completed Job has expired": (job("j"), job("j"), {"event": gone, "entry": {"done": True}}),
    "a Job has failed, without replace": (job("j"), job("j"), {"event": failed}),
    "somebody has filled a placeholder": (
        secret("s", token=""),
        secret("s", token=""),
        {"event": edit(("data", "token"), "dGhlaXJz")},
    ),
}


@pytest.mark.parametrize(("applied", "wanted", "more"), UNCHANGED.values(), ids=UNCHANGED)
def test_what_needs_no_change(applied, wanted, more):
    assert compared(applied, wanted, **more).action is Action.NONE


CAUSES = {
    "a new manifest": (OLD, NEW, {}, ("update", "definition", "")),
    "an edit": (OLD, OLD, {"event": edit(COLOUR, "green")}, ("update", "drift", EDITOR)),
    "an edit and a new manifest": (OLD, NEW, {"event": edit(COLOUR, "green")}, ("update", "both", EDITOR)),
    "a run that was cut short has applied it": (
        OLD,
        NEW,
        {"event": lambda live: {**live, "data": NEW["data"]}},
        ("update", "definition", ""),
    ),
    "re-created": (OLD, OLD, {"event": recreated}, ("update", "drift", "unknown")),
    "deleted": (OLD, OLD, {"event": gone}, ("create", "drift", "unknown")),
    "deleted, and a new manifest": (OLD, NEW, {"event": gone}, ("create", "both", "unknown")),
    "never created": (OLD, OLD, {"event": gone, "entry": {"uid": "", "input": ""}}, ("create", "definition", "")),
    "scaled by hand": (deployment("web"), deployment("web"), {"event": edit(REPLICAS, 5)}, ("update", "drift", EDITOR)),
    "a Secret's new value": (secret("s", token="old"), secret("s", token="new"), {}, ("update", "definition", "")),
    "a Secret's edited value": (
        secret("s", token="old"),
        secret("s", token="old"),
        {"event": edit(("data", "token"), "dGhlaXJz")},
        ("update", "drift", EDITOR),
    ),
    "a new script for an expired Job": (
        job("j"),
        job("j", script="date"),
        {"event": gone, "entry": {"done": True}},
        ("create", "definition", ""),
    ),
    "a completed Trial has gone": (
        trial("a"),
        trial("a"),
        {"event": gone, "entry": {"done": True}},
        ("create", "definition", ""),
    ),
    "a Trial's field that may change": (trial("a"), trial("a", retainRun=True), {}, ("update", "definition", "")),
}


@pytest.mark.parametrize(("applied", "wanted", "more", "expected"), CAUSES.values(), ids=CAUSES)
def test_a_change_and_its_cause(applied, wanted, more, expected):
    change = compared(applied, wanted, **more)
    assert (change.action.value, change.cause, change.changed_by) == expected
    assert change.after == change.desired.body and change.note == ""


def test_an_object_that_is_being_deleted_is_created_after_it():
    change = compared(OLD, OLD, terminating)
    assert (change.action, change.before) == (Action.CREATE, None)
    assert change.note == "once the one that is being deleted has gone" and change.live


@pytest.mark.parametrize(
    ("applied", "wanted", "more", "why"),
    [
        (job("j"), job("j"), {"event": failed, "keys": {"replace": True}}, "it had failed"),
        (trial("a"), trial("b"), {}, "spec.parameterAssignments cannot be changed"),
        (trial("a", "b"), trial("b", "a"), {}, "spec.parameterAssignments cannot be changed"),
        (trial("a", "b"), trial("a"), {}, "spec.parameterAssignments cannot be changed"),
        (trial("a"), trial("a", primaryContainerName="main"), {}, "spec.primaryContainerName cannot be changed"),
    ],
)
def test_what_is_replaced_without_asking_the_server(applied, wanted, more, why):
    change = compared(applied, wanted, **more)
    assert (change.action, change.note) == (Action.REPLACE, why)


@pytest.mark.parametrize(
    ("adoptable", "note"), [(False, "it existed before, so teardown will leave it"), (True, "adopted")]
)
def test_an_object_that_existed_before_is_ours_only_if_adopted(adoptable, note):
    part, desired = rendered(OLD)
    seen = Observed(created(desired.body), adoptable=adoptable)
    change = compare(part, desired, desired.resource, Entry(desired.key, "v1", "app"), seen, MANAGER)
    assert (change.action, change.note, change.owned, change.adopts) == (Action.UPDATE, note, adoptable, adoptable)


def test_adopt_takes_over_an_unchanged_object_that_we_have_only_written_to():
    change = compared(OLD, OLD, entry={"owned": False}, seen={"owned": False, "adoptable": True})
    assert (change.action, change.adopts) == (Action.UPDATE, True)


@pytest.mark.parametrize(("wanted", "cause"), [(OLD, "drift"), (NEW, "both")])
def test_what_helm_has_written_is_taken_back(wanted, cause):
    change = compared(OLD, wanted, edit(("data", "size"), "m", "helm"), desired={"reclaims": "helm"})
    assert (change.action, change.adopts, change.cause) == (Action.UPDATE, True, cause)
    assert change.changed_by == "helm at 2025-02-02T00:00:00Z"


@pytest.mark.parametrize(
    ("uid", "is_same", "handover", "action"),
    [
        ("", False, False, Action.CREATE),
        ("", False, True, Action.CREATE),
        ("u", True, False, Action.NONE),
        ("u", False, False, Action.UPDATE),
        ("u", False, True, Action.NONE),
    ],
)
def test_a_secret_that_cannot_be_read_is_judged_by_the_record(uid, is_same, handover, action):
    part, desired = rendered(secret("s", token="new"), handover=handover)
    entry = Entry(desired.key, "v1", "app", uid, input=desired.digest if is_same else "other")
    change = compare_unread(part, desired, desired.resource, entry)
    assert (change.action, change.uid, change.unvalidated) == (action, uid, UNREAD)


@pytest.mark.parametrize(
    ("is_there", "has_drifted", "more", "action"),
    [
        (False, False, {"unseen_change": False}, Action.CREATE),
        (True, False, {"unseen_change": False}, Action.NONE),
        (True, True, {"unseen_change": False}, Action.UPDATE),
        (True, False, {"unseen_change": True}, Action.UPDATE),
        (True, True, {"unseen_change": True, "create_only": True}, Action.NONE),
    ],
)
def test_an_object_of_a_revision_that_cannot_be_read(is_there, has_drifted, more, action):
    part, desired = rendered(OLD)
    entry = Entry(desired.key, "v1", "app", "u")
    change = compare_unseen(part, replace(desired, **more), desired.resource, entry, is_there, has_drifted)
    assert (change.action, change.uid, change.unvalidated) == (action, "u" if is_there else "", UNSEEN)
