"""What stays after a removal still works, and says what is true of it."""

import pytest

from tests.support.objects import (
    RBAC,
    config_map,
    deployment,
    is_there,
    kept_by_annotation,
    live,
    manifest,
    secret,
    service,
)
from tests.support.platforms import component, fails, install, kept, platform, succeeds, teardown
from tests.support.widgets import Widgets

NO_CONVERSION = {"spec": {"conversion": {"strategy": "None", "webhook": None}}}


def converting(kind, namespace):
    crd, client = kind.crd(), {"service": {"namespace": namespace, "name": "convert"}}
    webhook = {"clientConfig": client, "conversionReviewVersions": ["v1"]}
    return {**crd, "spec": {**crd["spec"], "conversion": {"strategy": "Webhook", "webhook": webhook}}}


def converter(namespace):
    workload = deployment("convert", replicas=0)
    pod = {"serviceAccountName": "convert", "volumes": [{"name": "tls", "secret": {"secretName": "tls"}}]}
    workload["spec"]["template"]["spec"] |= pod
    binding = {
        "roleRef": {"apiGroup": RBAC.partition("/")[0], "kind": "Role", "name": "convert"},
        "subjects": [{"kind": "ServiceAccount", "name": "convert", "namespace": namespace}],
    }
    return [
        *(service("convert"), workload, secret("tls", key="value"), manifest("v1", "ServiceAccount", "convert")),
        *(manifest(RBAC, "Role", "convert", rules=[]), manifest(RBAC, "RoleBinding", "convert", **binding)),
    ]


@pytest.mark.parametrize("why", ["it is kept", "its component is kept", "an instance is kept"])
def test_a_crd_that_stays_keeps_its_converter(sandbox, api, namespace, unique, why):
    kind = Widgets(conditions=False)
    crd, parts = converting(kind, namespace), converter(namespace)
    crds = component("crds", kept_by_annotation(crd) if why == "it is kept" else crd, keep="component" in why)
    succeeds(install(sandbox, platform(unique, namespace, crds, component("b", config_map("unrelated"), *parts))))
    if "instance" in why:
        api.create(kept_by_annotation(kind.instance("w", namespace)))
    for _ in range(2):
        reason = kept(succeeds(teardown(sandbox, unique)))[f"Service {namespace}/convert"]
        assert f"the CRD {kind.crd_name} stays" in reason and "`strategy: None`" in reason
        assert all(is_there(api, obj, namespace) for obj in parts)
    assert not live(api, config_map("unrelated"), namespace)
    api.patch(crd["apiVersion"], crd["kind"], kind.crd_name, None, NO_CONVERSION)
    succeeds(teardown(sandbox, unique))
    assert not any(live(api, obj, namespace) for obj in parts)


def test_a_strangers_crd_that_loses_its_converter_is_named(sandbox, api, namespace, unique):
    succeeds(install(sandbox, platform(unique, namespace, component("a", service("convert")))))
    crd = api.create(converting(Widgets(), namespace))
    [warning] = succeeds(teardown(sandbox, unique))["warnings"]
    assert crd["metadata"]["name"] in warning and "`strategy: None`" in warning


def test_a_converter_that_has_gone_is_named_with_the_way_out(sandbox, api, namespace, unique):
    kind = Widgets(versions=("v1", "v2"), conditions=False)
    succeeds(install(sandbox, platform(unique, namespace, component("a", kind.crd(), kind.instance("w")))))
    crd = api.apply(converting(kind, namespace))
    try:
        message = fails(teardown(sandbox, unique, timeout="10m"), f"Service {namespace}/convert, has gone")["msg"]
        assert f"kubectl patch crd {kind.crd_name}" in message
    finally:
        api.patch(crd["apiVersion"], crd["kind"], kind.crd_name, None, NO_CONVERSION)
    succeeds(teardown(sandbox, unique))


def aggregated(name):
    rule = {"clusterRoleSelectors": [{"matchLabels": {"into": name}}]}
    return manifest(RBAC, "ClusterRole", name, aggregationRule=rule)


def make_leftover(api, name):
    api.apply(manifest(RBAC, "ClusterRole", name, rules=[]), manager="clusterrole-aggregation-controller")


def test_an_aggregated_role_does_not_come_back(proxy, api, namespace, unique):
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    part = manifest(RBAC, "ClusterRole", f"{unique}-part", labels={"into": unique}, rules=rules)
    succeeds(install(proxy, platform(unique, namespace, component("a", part, aggregated(unique)))))
    proxy.before(lambda it: it.method == "DELETE" and it.path.endswith("-part"), lambda it: make_leftover(api, unique))
    succeeds(teardown(proxy, unique))
    assert not live(api, aggregated(unique)) and not live(api, part)


def test_an_install_knows_such_a_leftover_for_what_it_is(sandbox, api, namespace, unique):
    make_leftover(api, unique)
    succeeds(install(sandbox, platform(unique, namespace, component("a", aggregated(unique)))))
    assert succeeds(teardown(sandbox, unique))["kept"] == [] and not live(api, aggregated(unique))


@pytest.mark.parametrize("path", ["prune", "teardown"])
def test_what_existed_before_loses_our_label_and_its_fields_are_named(sandbox, api, namespace, unique, path):
    base, account = component("base", config_map("base")), manifest("v1", "ServiceAccount", "default")
    api.create(config_map("theirs", namespace, {"theirs": "1"}, labels={"team": "a"}))
    part = component("a", {**account, "imagePullSecrets": [{"name": "pull"}]}, config_map("theirs"))
    succeeds(install(sandbox, platform(unique, namespace, base, part)))
    result = teardown(sandbox, unique) if path == "teardown" else install(sandbox, platform(unique, namespace, base))
    reasons = kept(succeeds(result))
    assert "the fields that we set: imagePullSecrets." in reasons[f"ServiceAccount {namespace}/default"]
    assert "the fields that we set: data.key." in reasons[f"ConfigMap {namespace}/theirs"]
    assert "labels" not in live(api, account, namespace)["metadata"]
    assert live(api, config_map("theirs"), namespace)["metadata"]["labels"] == {"team": "a"}
