"""Requests, owner references and the audit's verdicts, as tables."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.discovery import Resource
from ansible_collections.slipway.k8s.plugins.module_utils._client.objects import Key
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError
from ansible_collections.slipway.k8s.plugins.module_utils._webhooks import references
from ansible_collections.slipway.k8s.plugins.module_utils._webhooks.anchor import Manager, manager_named_by
from ansible_collections.slipway.k8s.plugins.module_utils._webhooks.audit import Backend, judge
from ansible_collections.slipway.k8s.plugins.module_utils._webhooks.dependants import cautions
from ansible_collections.slipway.k8s.plugins.module_utils._webhooks.reach import describe_rules
from ansible_collections.slipway.k8s.plugins.module_utils._webhooks.request import parse_request

MANAGER = {"name": "m", "namespace": "ns"}
ROLE = {"kind": "ClusterRole", "name": "r"}


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"mutating": ["a"]}, "either `manager`"),
        ({"manager": MANAGER, "owner": ROLE, "mutating": ["a"]}, "either `manager`"),
        ({"manager": MANAGER}, "name something to own"),
        ({"manager": "m", "mutating": ["a"]}, "manager: expected a mapping"),
        ({"manager": {"name": "m"}, "mutating": ["a"]}, "manager: namespace is required"),
        ({"manager": {**MANAGER, "kind": "Deploymnt"}, "mutating": ["a"]}, "did you mean 'Deployment'"),
        ({"manager": MANAGER, "mutatin": ["a"]}, "did you mean 'mutating'"),
        ({"manager": MANAGER, "mutating": ["a/../b"]}, "is not a name"),
        ({"manager": MANAGER, "mutating": [{"name": "a"}]}, "expected a list of names"),
        ({"manager": MANAGER, "mutating": ["a"], "state": "gone"}, "state: unknown value"),
        ({"manager": MANAGER, "services": ["other/a"], "service_owner": "manager"}, "in another namespace"),
        ({"owner": ROLE, "services": ["ns/a"], "service_owner": "manager"}, "needs `manager`"),
        ({"owner": ROLE, "services": ["a"]}, "Write NAMESPACE/a"),
        ({"owner": {"kind": "Deployment", "name": "m"}, "validating": ["a"]}, "a Deployment is namespaced"),
    ],
)
def test_a_bad_request_names_its_cause(options, text):
    with pytest.raises(InputError, match=r"^here: ") as caught:
        parse_request(options, "here")
    assert text in str(caught.value)


@pytest.mark.parametrize(
    ("options", "namespace"),
    [
        ({"manager": MANAGER}, "ns"),
        ({"manager": {"name": "m"}}, "component"),
        ({"manager": MANAGER, "namespace": "given"}, "given"),
        ({"owner": {"kind": "Namespace", "name": "owner"}}, "owner"),
        ({"owner": ROLE}, "component"),
    ],
)
def test_where_services_are_looked_for(options, namespace):
    request = parse_request({**options, "services": "a, elsewhere/b"}, "here", "component")
    assert request.services == ((namespace, "a"), ("elsewhere", "b"))


def test_an_anchors_name_leads_back_to_its_manager():
    manager = Manager("StatefulSet", "a-b", "c.d")
    assert manager_named_by(manager.anchor_name) == manager
    for name in ("admin", "slipway:anchor:job:a:b", "slipway:anchor:deployment::b", "x:slipway:anchor:deployment:a:b"):
        assert manager_named_by(name) is None


def ref(api_version, kind, name="x", uid="other", **flags):
    return {"apiVersion": api_version, "kind": kind, "name": name, "uid": uid, **flags}


WANTED = ref("v1", "Namespace", "home", "live")
OURS = [Key("", "Namespace", "", "home")]
KINDS = {
    ("v1", "Namespace"): Resource("v1", "Namespace", "namespaces", False),
    ("apps/v1", "Deployment"): Resource("apps/v1", "Deployment", "deployments", True),
    ("a.test/v1beta1", "Moved"): Resource("a.test/v1", "Moved", "moveds", False),
    ("a.test/v1", "Gone"): None,
}
CONTROLLERS = {**WANTED, "controller": True}


@pytest.mark.parametrize(
    ("namespace", "before", "after"),
    [
        (None, [], [WANTED]),
        (None, [{**WANTED, "uid": "stale"}], [WANTED]),
        (None, [{**CONTROLLERS, "uid": "stale"}], [WANTED]),
        (None, [CONTROLLERS], [CONTROLLERS]),
        (None, [WANTED, ref("v1", "Namespace")], [WANTED, ref("v1", "Namespace")]),
        (None, [ref("apps/v1", "Deployment"), WANTED], [WANTED]),
        ("ns", [ref("apps/v1", "Deployment")], [ref("apps/v1", "Deployment"), WANTED]),
        ("ns", [ref("a.test/v1", "Gone")], [WANTED]),
        (None, [ref("a.test/v1beta1", "Moved")], [ref("a.test/v1", "Moved"), WANTED]),
        (None, [ref("down.test/v1", "Unknown")], [ref("down.test/v1", "Unknown"), WANTED]),
    ],
)
def test_references_after_adding_ours(namespace, before, after):
    dependant = {"metadata": {"namespace": namespace, "ownerReferences": before}}
    assert references.with_owner(dependant, WANTED, OURS, KINDS).references == after
    assert not any(references.why_unresolvable(reference, dependant, KINDS) for reference in after)


def test_a_retired_api_version_is_unresolvable_until_mended():
    assert "a.test/v1beta1" in references.why_unresolvable(ref("a.test/v1beta1", "Moved"), {"metadata": {}}, KINDS)


@pytest.mark.parametrize(("reference", "stays"), [(WANTED, False), (CONTROLLERS, True), (ref("v1", "Namespace"), True)])
def test_taking_ours_back(reference, stays):
    assert bool(references.without_owner({"metadata": {"ownerReferences": [reference]}}, OURS).references) == stays


@pytest.mark.parametrize(
    ("metadata", "tracked"),
    [
        ({"labels": {"argocd.argoproj.io/instance": "app"}}, True),
        ({"labels": {"app.kubernetes.io/instance": "app"}, "managedFields": [{"manager": "argocd-controller"}]}, True),
        ({"labels": {"app.kubernetes.io/instance": "app"}, "managedFields": [{"manager": "helm"}]}, False),
    ],
)
def test_argo_cd_is_told_from_helm(metadata, tracked):
    obj = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "a", **metadata}}
    assert bool(cautions(obj, references.Revision(), anchored=True)) == tracked


def rule(resources, operations=("*",), groups=("*",), **more):
    return {"apiGroups": groups, "apiVersions": ["*"], "resources": resources, "operations": operations, **more}


def selector(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}


def entry(backend, **webhook):
    client = {"service": {"namespace": "home", "name": "hook", "port": 443}, "caBundle": "Y2E="}
    webhook = {"clientConfig": client, "failurePolicy": "Fail", "rules": [rule(["secrets"])], **webhook}
    return judge({"kind": "K", "metadata": {"name": "c"}}, webhook, backend, [])


SERVICE = {"spec": {"ports": [{"name": "https", "port": 443}]}}


@pytest.mark.parametrize(
    ("backend", "reasons"),
    [
        (None, []),
        (Backend({"spec": {"type": "ExternalName"}}), []),
        (Backend({"spec": {"ports": [{"port": 80}]}}), ["PortMissing"]),
        (Backend(SERVICE, [{"ports": None, "endpoints": None}]), ["NoEndpoints"]),
        (Backend(SERVICE, [{"ports": [{"name": "metrics"}], "endpoints": [{}]}]), ["NoEndpoints"]),
        (Backend(SERVICE, [{"ports": [{"name": "https"}], "endpoints": [{}]}]), []),
    ],
)
def test_backends(backend, reasons):
    assert entry(backend)["reasons"] == reasons


EXEMPT = selector("kubernetes.io/metadata.name", "NotIn", "home", "kube-system")


@pytest.mark.parametrize(
    ("webhook", "deadlocks"),
    [
        ({"rules": [rule(["*/*"])]}, ["BlocksOwnPods", "BlocksAnchor", "BlocksLeases"]),
        ({"rules": [rule(["*"], ["CREATE", "UPDATE"])]}, ["BlocksOwnPods", "BlocksLeases"]),
        ({"rules": [rule(["*"])], "namespaceSelector": EXEMPT}, ["BlocksAnchor"]),
        ({"rules": [rule(["*"], scope="Namespaced")], "namespaceSelector": EXEMPT}, []),
        ({"rules": [rule(["*"])], "objectSelector": selector("opt-in", "Exists")}, []),
        ({"rules": [rule(["*"])], "matchConditions": [{"name": "some"}]}, []),
        ({"rules": [rule(["pods/exec"])]}, []),
        ({"rules": [rule(["*"])], "failurePolicy": "Ignore"}, []),
    ],
)
def test_deadlocks_of_a_dead_webhook(webhook, deadlocks):
    assert entry(Backend(), **webhook)["reasons"] == ["ServiceMissing", *deadlocks]


@pytest.mark.parametrize(("exempt", "warnings"), [(None, 1), (selector("slipway.dev/anchor", "DoesNotExist"), 0)])
def test_a_webhook_that_would_block_its_own_anchor_is_warned_of(exempt, warnings):
    webhook = {"failurePolicy": "Fail", "rules": [rule(["*"])], "objectSelector": exempt}
    obj = {"apiVersion": "v1", "kind": "K", "metadata": {"name": "a"}, "webhooks": [webhook]}
    assert len(cautions(obj, references.Revision(), anchored=True)) == warnings


def test_a_webhook_that_fails_open_blocks_nothing():
    found = entry(Backend(), failurePolicy="Ignore")
    assert (found["blocks"], found["misses"]) == ([], ["every operation of secrets"])


def test_rules_in_words():
    rules = [rule(["deployments", "*"], ["CREATE", "UPDATE"], ["apps"])]
    assert describe_rules({"rules": rules, "namespaceSelector": selector("skip", "DoesNotExist")}) == [
        "CREATE, UPDATE of deployments.apps, everything in apps in namespaces with !skip"
    ]
