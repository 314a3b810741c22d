"""Which objects imitate a capture, and what is said of the rest."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.discovery import Resource
from ansible_collections.slipway.k8s.plugins.module_utils._client.objects import Key, key_of
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.capture import Capture, Captured, Unlisted
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.captured_fields import KINDS
from ansible_collections.slipway.k8s.plugins.plugin_utils._rehearsal import assumptions
from ansible_collections.slipway.k8s.plugins.plugin_utils._rehearsal.imitation import Imitation

from tests.support.objects import claim, config_map, deployment, manifest, namespace_object, stateful_set

ADMISSION = "admissionregistration.k8s.io/v1"
NODE = manifest("v1", "Node", "one")
OWN = Captured(namespace_object("shop"), "shop")


def captured(*objects, apis=None, unlisted=()):
    listed = [obj if isinstance(obj, Captured) else Captured(obj) for obj in objects]
    return Capture("v1.34.1", {"v1": [], **(apis or {})}, listed, frozenset(KINDS), unlisted)


def names(batch):
    return {part: [str(key_of(obj)) for obj in objects] for part, objects in vars(batch).items() if objects}


def test_a_plain_cluster_has_a_node_and_a_default_class():
    assert names(Imitation(None, "shop").base) == {"plain": ["Node rehearsal", "StorageClass standard"]}


def test_pods_come_before_policies_and_the_platforms_namespaces_get_theirs_later():
    strict = namespace_object("strict", labels={"pod-security.kubernetes.io/enforce": "restricted"})
    quotas = [manifest("v1", "ResourceQuota", "small", home) for home in ("strict", "shop")]
    mine, other = Captured(deployment("mine", "strict"), "shop"), Captured(deployment("theirs", "strict"), "blog")
    imitation = Imitation(captured(NODE, OWN, strict, *quotas, mine, other), "shop")
    assert names(imitation.base) == {
        "first": ["Namespace strict"],
        "plain": ["Node one"],
        "workloads": ["Deployment strict/theirs"],
        "policies": ["Namespace strict", "ResourceQuota strict/small"],
    }
    assert not imitation.base.first[0]["metadata"]["labels"] and imitation.base.policies[0] == strict
    assert names(imitation.added_later) == {"policies": ["Namespace shop", "ResourceQuota shop/small"]}


@pytest.mark.parametrize(
    ("name", "namespace", "is_left_by_installs"),
    [
        ("data-db-0", "apps", True),
        ("my-data-db-12", "apps", True),
        ("data-their-db-0", "apps", False),
        ("data-db-0", "others", False),
        ("data-db", "apps", False),
        ("db-0", "apps", False),
    ],
)
def test_the_claims_of_its_stateful_sets_exist_only_where_it_is_installed(name, namespace, is_left_by_installs):
    sets = Captured(stateful_set("db", "apps"), "shop"), stateful_set("their-db", "apps")
    imitation, wanted = (
        Imitation(captured(*sets, claim(name, namespace)), "shop"),
        f"PersistentVolumeClaim {namespace}/{name}",
    )
    assert (wanted in names(imitation.left_by_installs).get("plain", [])) == is_left_by_installs
    assert (wanted in names(imitation.base)["plain"]) != is_left_by_installs


@pytest.mark.parametrize(
    ("is_hook", "is_in_old_version", "is_installed", "is_made"),
    [(True, True, True, False), (False, True, True, True), (True, False, True, True), (True, True, False, True)],
)
def test_what_helm_has_left_of_the_platforms_hooks_is_not_made(is_hook, is_in_old_version, is_installed, is_made):
    left = config_map("left", "apps", annotations={"helm.sh/hook": "pre-upgrade"} if is_hook else {})
    imitation = Imitation(
        captured(left, *[OWN] * is_installed), "shop", [key_of(left)], [key_of(left)] * is_in_old_version
    )
    assert ("ConfigMap apps/left" in names(imitation.base)["plain"]) == is_made


def test_what_cannot_be_imitated_is_said():
    webhooks = manifest(ADMISSION, "ValidatingWebhookConfiguration", "kyverno", webhooks=[])
    binding = manifest(ADMISSION, "ValidatingAdmissionPolicyBinding", "sizes", spec={"paramRef": {"name": "a"}})
    gaps = [Unlisted("storage.k8s.io", "StorageClass", "", "no right"), Unlisted("", "Namespace", "", "no right")]
    routes = {"route.openshift.io/v1": [Resource("route.openshift.io/v1", "Route", "routes", True)]}
    account = manifest("v1", "ServiceAccount", "default", "team")
    imitation = Imitation(captured(webhooks, binding, account, apis=routes, unlisted=gaps), "shop")
    assert names(imitation.base) == {
        "first": ["CustomResourceDefinition routes.route.openshift.io", "Namespace team"],
        "plain": ["Node rehearsal", "StorageClass standard"],
    }
    said = imitation.gaps.unchecked
    assert said[assumptions.WEBHOOKS] == ["ValidatingWebhookConfiguration kyverno"]
    assert "sizes, whose parameters" in said[assumptions.NOT_IMITATED][0] and len(said[assumptions.UNLISTED]) == 2
    assert "its Nodes" in said[assumptions.CLUSTER][0]
    assert imitation.kinds_without_schema == {("route.openshift.io", "Route")}


@pytest.mark.parametrize(
    ("key", "is_installed", "expected"),
    [
        (Key("", "Secret", "shop", "by-hand"), True, True),
        (Key("", "Secret", "shop", "by-hand"), False, False),
        (Key("", "Secret", "default", "absent"), True, False),
        (Key("", "Secret", "hidden", "any"), False, True),
        (Key("cert-manager.io", "ClusterIssuer", "", "not-captured"), False, True),
    ],
)
def test_what_the_real_cluster_may_have(key, is_installed, expected):
    capture = captured(
        OWN, manifest("v1", "Secret", "by-hand", "shop"), unlisted=[Unlisted("", "Secret", "hidden", "")]
    )
    assert Imitation(capture, "shop").may_have(key, is_installed) is expected


@pytest.mark.parametrize(
    ("cidrs", "expected"),
    [(["172.20.0.0/16"], "172.20.0.0/16"), (["fd00::/108", "10.43.0.0/16"], "10.43.0.0/16"), (["x"], "10.96.0.0/12")],
)
def test_services_get_the_captured_range(cidrs, expected):
    ranges = manifest("networking.k8s.io/v1", "ServiceCIDR", "kubernetes", spec={"cidrs": cidrs})
    assert Imitation(captured(ranges), "shop").service_range == expected


@pytest.mark.parametrize(("name", "expected"), [("aws-cluster-autoscaler", True), ("karpenter", True), ("web", False)])
def test_an_autoscaler_is_noticed(name, expected):
    assert Imitation(captured(deployment(name, "kube-system")), "shop").adds_nodes is expected
