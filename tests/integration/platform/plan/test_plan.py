"""Check mode and diffs."""

import json

from tests.support.objects import RBAC, config_map, deployment, manifest, namespace_object, secret
from tests.support.platforms import component, fails, install, platform, succeeds, teardown
from tests.support.waiting import eventually
from tests.support.webhook import WebhookServer
from tests.support.widgets import Widgets


def wrote(proxy, since=0):
    return [request for request in proxy.requests[since:] if request.is_write or request.is_watch]


def test_it_works_on_an_empty_cluster_and_writes_nothing(proxy, unique):
    kind = Widgets()
    objects = kind.instance("w"), kind.crd(), namespace_object(unique), config_map("c")
    result = succeeds(install(proxy, platform(unique, unique, component("a", *objects)), check=True, diff=True))
    assert result["changed"] and result["changes"] == [
        f"a: create Namespace {unique}",
        f"a: create CustomResourceDefinition {kind.crd_name}",
        f"a: create ConfigMap {unique}/c (not validated by the server: its Namespace is new)",
        f"a: create Widget {unique}/w (not validated by the server: its CRD is new)",
    ]
    assert [diff["before"] for diff in result["diff"]] == [""] * 4 and "size: 1" in result["diff"][3]["after"]
    for rest in (objects[:2], objects[3:]):
        fails(install(proxy, platform(unique, unique, component("a", *rest)), check=True), unique, "create_namespace")
    assert wrote(proxy) == []


def test_it_shows_changed_fields_prunes_and_deletions_in_order(proxy, api, namespace, unique):
    def definition(image, password, *more):
        first = component(
            "a", deployment("web", image=image), secret("s", password=password, user="same-user"), wait=False
        )
        return platform(unique, namespace, first, *more)

    succeeds(install(proxy, definition("old", "old-password", component("b", config_map("b")))))
    mark = len(proxy.requests)
    assert not succeeds(install(proxy, definition("old", "old-password", component("b", config_map("b"))), check=True))[
        "changed"
    ]
    result = succeeds(install(proxy, definition("new", "new-password"), check=True, diff=True))
    expected = ["a: update Secret {}/s", "a: update Deployment {}/web", "b: delete ConfigMap {}/b"]
    assert result["changes"] == [line.format(namespace) for line in expected]
    added = [set(diff["after"].splitlines()) - set(diff["before"].splitlines()) for diff in result["diff"]]
    assert [sorted(map(str.strip, lines)) for lines in added] == [
        ["password: '******** (changed)'"],
        ["image: new"],
        [],
    ]
    removal = succeeds(teardown(proxy, unique, check=True))
    assert removal["changed"] and [line.split()[2] for line in removal["changes"]] == [
        "ConfigMap",
        "Deployment",
        "Secret",
    ]
    assert wrote(proxy, mark) == []


def test_the_server_validates_what_it_can(sandbox, namespace, unique):
    fails(
        install(sandbox, platform(unique, namespace, component("a", deployment("web", replicas=-1))), check=True),
        "spec.replicas",
    )


def test_a_field_that_the_plans_own_crd_adds_is_no_error(sandbox, namespace, unique):
    kind = Widgets(conditions=False)
    succeeds(install(sandbox, platform(unique, namespace, component("a", kind.crd(), kind.instance("w")))))
    crd = kind.crd()
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["extra"] = {"type": "string"}
    grown = platform(unique, namespace, component("a", crd, kind.instance("w") | {"extra": "x"}))
    assert "its CRD changes too" in succeeds(install(sandbox, grown, check=True))["changes"][1]
    succeeds(install(sandbox, grown))


def test_a_webhook_that_is_down_spoils_neither_a_plan_nor_an_unchanged_run(sandbox, api, namespace, unique):
    kind = Widgets(conditions=False)
    api.create(kind.crd())
    succeeds(install(sandbox, platform(unique, namespace, component("a", kind.instance("w")))))
    with WebhookServer(sandbox) as server:
        api.create(server.configuration(unique, kind.group, ["widgets"]))
    changed = platform(unique, namespace, component("a", kind.instance("w", spec={"size": 2})))

    eventually(lambda: "not validated" in succeeds(install(sandbox, changed, check=True))["changes"][0])
    assert not succeeds(install(sandbox, platform(unique, namespace, component("a", kind.instance("w")))))["changed"]


def test_a_teardowns_plan_knows_what_would_be_gone_by_then(sandbox, unique):
    kind = Widgets(conditions=False)
    base = component("base", kind.crd(), manifest(RBAC, "Role", "r"), create_namespace=True)
    succeeds(
        install(
            sandbox, platform(unique, unique, base, component("top", kind.instance("w"), deployment("d"), wait=False))
        )
    )
    result = succeeds(teardown(sandbox, unique, check=True, diff=True))
    assert (
        result["kept"] == [] and len(result["changes"]) == 5 and result["changes"][-1].endswith(f"Namespace {unique}")
    )
    assert len(json.dumps(result)) < 20_000


def test_the_plan_of_ten_thousand_objects_is_a_small_result(proxy, unique):
    objects = [config_map(f"{'long-' * 40}{number}") for number in range(10_000)]
    definition = platform(unique, unique, component("a", *objects, create_namespace=True))
    result = succeeds(install(proxy, definition, check=True, diff=True))
    assert result["summary"]["counts"]["created"] == 10_001 and result["changes"][-1].endswith("more changes")
    assert len(json.dumps(result)) < 350_000 and len(proxy.requests) < 20


def test_a_secret_that_no_server_has_validated_is_masked_however_it_is_spelt(sandbox, unique):
    misspelt = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringdata": {"word": "sesame"}}
    definition = platform(unique, unique, component("a", misspelt, create_namespace=True))
    diff = str(succeeds(install(sandbox, definition, check=True, diff=True))["diff"])
    assert "word" in diff and "sesame" not in diff
