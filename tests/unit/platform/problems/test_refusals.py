"""When the server's refusal of a dry-run Pod counts, given what the run itself writes."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.objects import Key, key_of
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.placeholders import PLACEHOLDER
from ansible_collections.slipway.k8s.plugins.module_utils._platform.problems.refusals import (
    Planned,
    PodAnswer,
    judge_pod,
    warnings_of,
)

from tests.support.objects import manifest, namespace_object
from tests.support.workloads import cron_job, workload

WEB, OTHER = workload("shop"), workload("shop", name="other")
SECURITY = 'pods "web-xxxxx" is forbidden: violates PodSecurity "baseline:latest": privileged'
FULL = 'pods "web-xxxxx" is forbidden: exceeded quota: small, requested: pods=1, used: pods=1, limited: pods=1'
POLICY = 'admission webhook "policy.test" denied the request: the default service account is not allowed'
INVALID = 'Pod "web-xxxxx" is invalid: spec.containers[0].image: Invalid value: " "'
ADMISSION = "admissionregistration.k8s.io/v1"
QUOTA = manifest("v1", "ResourceQuota", "small", "shop")
UNCHECKED = "unchecked"


def webhook(kind, group, resource):
    rules = [{"apiGroups": [group], "resources": [resource]}]
    return manifest(ADMISSION, f"{kind}WebhookConfiguration", "w", webhooks=[{"rules": rules}])


def policy(resource):
    constraints = {"resourceRules": [{"apiGroups": [""], "resources": [resource]}]}
    return [
        manifest(ADMISSION, "ValidatingAdmissionPolicy", "p", spec={"matchConstraints": constraints}),
        manifest(ADMISSION, "ValidatingAdmissionPolicyBinding", "b", spec={"policyName": "p"}),
    ]


def verdict(refusal, obj=WEB, created=(), updated=(), absent=(), dormant=()):
    keys = set(map(key_of, updated))
    planned = Planned({key_of(one): one for one in (*created, *updated)}, keys, keys, set(map(key_of, dormant)))
    findings = judge_pod("app", obj, PodAnswer(refusal, absent=list(absent)), planned)
    return UNCHECKED if findings.unchecked else next((problem.severity for problem in findings.problems), None)


@pytest.mark.parametrize(
    ("refusal", "circumstances", "expected"),
    [
        ("", {}, None),
        ("", {"created": [QUOTA]}, UNCHECKED),
        ("", {"created": [manifest("v1", "ResourceQuota", "small", "elsewhere")]}, None),
        ("", {"created": policy("pods")}, UNCHECKED),
        ("", {"created": policy("services")}, None),
        (SECURITY, {}, "error"),
        (SECURITY, {"dormant": [WEB]}, "warning"),
        (SECURITY, {"obj": workload("shop", replicas=0)}, "warning"),
        (SECURITY, {"created": [QUOTA, webhook("Validating", "", "pods")]}, "error"),
        (SECURITY, {"updated": [namespace_object("shop")]}, UNCHECKED),
        (SECURITY, {"created": [webhook("Mutating", "", "pods")]}, UNCHECKED),
        (SECURITY, {"created": [webhook("Mutating", "cert-manager.io", "*")]}, "error"),
        (SECURITY, {"obj": workload("shop", image=PLACEHOLDER)}, "error"),
        (FULL, {}, None),
        (FULL, {"created": [WEB]}, "error"),
        (FULL, {"created": [WEB], "updated": [OTHER]}, "warning"),
        (FULL, {"created": [WEB], "updated": [QUOTA]}, UNCHECKED),
        (FULL, {"created": [cron_job("shop")], "obj": cron_job("shop")}, "warning"),
        (FULL, {"updated": [WEB]}, "warning"),
        (FULL, {"updated": [{**WEB, "kind": "StatefulSet"}], "obj": {**WEB, "kind": "StatefulSet"}}, None),
        (FULL, {"created": [WEB], "absent": [Key("scheduling.k8s.io", "PriorityClass", "", "new")]}, UNCHECKED),
        (POLICY, {}, "error"),
        (POLICY, {"absent": [Key("", "ServiceAccount", "shop", "new")]}, UNCHECKED),
        (POLICY, {"updated": [manifest("kyverno.io/v1", "ClusterPolicy", "p", spec={"kinds": ["Pod"]})]}, UNCHECKED),
        (INVALID, {"created": policy("pods")}, "error"),
        (INVALID, {"obj": workload("shop", image=PLACEHOLDER)}, UNCHECKED),
        (INVALID, {"obj": {**WEB, "kind": "DeploymentConfig"}}, UNCHECKED),
    ],
)
def test_a_refusal_counts_if_the_run_leaves_its_cause(refusal, circumstances, expected):
    assert verdict(refusal, **circumstances) == expected


def test_a_workload_and_its_pod_share_their_warnings():
    said = ["spec.template.spec.a hides spec.template.spec.b", "spec.a hides spec.b", "would violate PodSecurity"]
    assert [problem.message for problem in warnings_of("app", key_of(WEB), said)] == said[1:]
    assert [problem.message for problem in warnings_of("app", key_of(WEB), said, SECURITY)] == said[1:2]
