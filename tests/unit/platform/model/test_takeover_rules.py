"""Which fields an adoption inherits, whether it changes anything, and whether Flux still manages an object."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.errors import is_passing, refusal
from ansible_collections.slipway.k8s.plugins.module_utils._client.objects import Key, with_metadata
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model import fieldsets, flux, takeover
from ansible_collections.slipway.k8s.plugins.module_utils._platform.review.diffs import field_changes
from ansible_collections.slipway.k8s.plugins.module_utils._redaction import Redactor

from tests.support.objects import config_map, manifest, secret

US = "slipway/shop"
DATA = {"f:data": {"f:key": {}}}
STAMP = {"f:metadata": {"f:annotations": {"f:slipway.dev/created-by": {}}}}
FLUX_LABEL = "kustomize.toolkit.fluxcd.io/name"
ROLE = Key("rbac.authorization.k8s.io", "ClusterRole", "", "system:web")
LISTED = {"entries": [{"id": "_system__web_rbac.authorization.k8s.io_ClusterRole"}]}
READY = [{"type": "Ready", "status": "True"}]


def entry(manager, owned=DATA, operation="Update", **more):
    return {"manager": manager, "operation": operation, "apiVersion": "v1", "fieldsV1": owned, **more}


def managed(obj, *entries):
    return with_metadata(obj, managedFields=list(entries))


@pytest.mark.parametrize(
    ("theirs", "adopting", "is_inherited"),
    [
        *((entry(name), True, True) for name in ("helm", "kubectl", "kustomize-controller", "helm-controller")),
        (entry("kustomize-controller"), False, False),
        (entry("kustomize-controller", subresource="status"), True, False),
        (entry("an-operator"), True, False),
    ],
)
def test_whose_fields_are_inherited(theirs, adopting, is_inherited):
    inherited = takeover.inherited_fields(managed(config_map("c"), theirs), US, adopting)
    assert inherited == ([entry(US, operation="Apply")] if is_inherited else None)


def test_a_tracking_label_is_inherited_from_anybody():
    label = {"f:metadata": {"f:labels": {f"f:{FLUX_LABEL}": {}}}}
    live = managed(config_map("c", labels={FLUX_LABEL: "apps"}), entry("velero", {**label, **DATA}))
    assert [it["fieldsV1"] for it in takeover.inherited_fields(live, US, True)] == [label, DATA]


def test_keys_that_were_applied_as_string_data_are_inherited():
    live = managed(secret("s"), entry("helm", {"f:stringData": {"f:key": {}}}, "Apply"))
    assert takeover.inherited_fields(live, US, True)[0]["fieldsV1"]["f:data"] == {"f:key": {}}


@pytest.mark.parametrize(
    ("entries", "copiers"),
    [
        ([entry("velero", STAMP)], {"velero"}),
        ([entry("velero", STAMP), entry(US, operation="Apply")], set()),
        ([entry("an-operator")], set()),
        ([entry("kubectl-annotate", STAMP)], set()),
        ([entry("argocd-controller", STAMP, "Apply")], set()),
    ],
)
def test_who_has_restored_an_object(entries, copiers):
    assert takeover.copiers_of(managed(config_map("c"), *entries), US, False) == copiers


@pytest.mark.parametrize(
    ("former", "found", "is_same"),
    [
        ({"a": "1"}, {"a": "1"}, True),
        ({"a": "1"}, {"a": "1", "theirs": "x"}, True),
        ({"a": "1"}, {"a": "edited"}, False),
        ({"a": "1", "dropped": ""}, {"a": "1", "dropped": ""}, False),
        (None, {"a": "1"}, False),
    ],
)
def test_whether_an_adoption_changes_only_marks(former, found, is_same):
    body = config_map("c", "shop", {"a": "1"}, labels={"slipway.dev/platform": "shop"})
    former = former and config_map("c", data=former, labels={FLUX_LABEL: "apps"})
    assert takeover.is_as_installed(body, [], config_map("c", "shop", found), former) == is_same


@pytest.mark.parametrize(
    ("spec", "status", "manages"),
    [
        ({}, {}, True),
        ({"suspend": True}, {"inventory": LISTED, "conditions": READY}, False),
        ({}, {"inventory": LISTED, "conditions": READY}, True),
        ({}, {"inventory": {"entries": []}, "conditions": READY}, False),
        ({}, {"inventory": {"entries": []}}, True),
    ],
)
def test_whether_a_kustomization_manages_an_object(spec, status, manages):
    assert flux.manages({"kind": "Kustomization", "spec": spec, "status": status}, ROLE) == manages


def test_entries_that_differ_only_in_their_version_become_one():
    entries = [entry("a", {"f:x": {}}), entry("a", {"f:y": {}}, apiVersion="v2")]
    assert fieldsets.in_version(entries, "v3") == [entry("a", {"f:x": {}, "f:y": {}}, apiVersion="v3")]


@pytest.mark.parametrize(
    ("cause", "is_retried"),
    [(".spec.policy: field not declared in schema", False), ("conversion webhook failed", True)],
)
def test_an_object_that_does_not_fit_another_version_is_not_retried(cause, is_retried):
    message = f"failed to prune fields: failed to convert merged object to last applied version: {cause}"
    assert is_passing(refusal("apply", {"code": 500, "message": message})) == is_retried


def test_a_diff_leaves_out_the_servers_counter():
    counter = "deprecated.daemonset.template.generation"
    old, new = (manifest("apps/v1", "DaemonSet", "d", annotations={counter: number}) for number in "12")
    assert field_changes(old, new, Redactor()) == []
