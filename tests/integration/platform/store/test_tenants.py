"""A record is trusted only as far as its writers' rights reach, and a reader needs no right on Secrets."""

import json

import pytest

from tests.support.charts import hook, write_chart
from tests.support.objects import config_map, deployment, is_there, live, manifest, secret, secret_values
from tests.support.platforms import (
    component,
    fails,
    install,
    kept,
    packs_of,
    platform,
    record_of,
    revisions,
    rollback,
    succeeds,
    teardown,
)
from tests.support.tasks import run_task
from tests.support.waiting import eventually

READING, WRITING = ["get", "list", "watch"], ["create", "update", "patch", "delete"]


def rule(resources, verbs, **more):
    return {"apiGroups": ["", "apps", "coordination.k8s.io"], "resources": resources, "verbs": verbs, **more}


@pytest.fixture
def shop(namespace, unique):
    """A platform whose record is in its own namespace."""
    return lambda *objects, **keys: platform(
        unique, namespace, component("app", *objects), record_namespace=namespace, **keys
    )


@pytest.fixture
def other(api):
    return api.create_namespace()


def forge(api, name, namespace, change):
    record = record_of(api, name, namespace)
    change(record["components"][0])
    api.patch("v1", "ConfigMap", f"slipway.{name}", namespace, {"data": {"record": json.dumps(record)}})


def entry_for(obj):
    metadata = obj["metadata"]
    names = {key: metadata[key] for key in ("name", "namespace", "uid") if key in metadata}
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], **names, "owned": True, "inherited": True}


def test_a_teardown_by_name_deletes_only_what_is_provably_the_platforms(sandbox, api, namespace, unique, shop, other):
    succeeds(install(sandbox, shop(config_map("inside"), config_map("own", other))))
    theirs = [api.create(config_map("theirs", other)), api.get("v1", "Namespace", other)]
    forge(api, unique, namespace, lambda it: it["objects"].extend(map(entry_for, theirs)))

    reasons = kept(succeeds(teardown(sandbox, unique, discard=["*"])))

    assert all(
        f"teardown_record_namespace: {namespace}" in reasons[it]
        for it in (f"ConfigMap {other}/theirs", f"Namespace {other}")
    )
    assert all(is_there(api, it) for it in theirs) and not is_there(api, config_map("own", other))


def test_a_run_by_name_creates_nothing_outside_the_records_namespace(
    sandbox, api, namespace, unique, shop, other, tmp_path, programs
):
    chart = write_chart(tmp_path, {"all.yaml": [config_map("c"), hook(config_map("farewell", other), "pre-delete")]})
    definition = shop(config_map("first", other))
    succeeds(install(sandbox, definition))
    succeeds(install(sandbox, {**definition, "components": [{"name": "app", "helm": {"chart": str(chart)}}]}))

    assert not fails(rollback(sandbox, unique), f"ConfigMap {other}/first", f"rollback_record_namespace: {namespace}")[
        "changed"
    ]
    fails(teardown(sandbox, unique), "farewell", "was not touched")
    assert api.list("v1", "ConfigMap", other, "slipway.dev/platform") == []
    succeeds(teardown(sandbox, unique, record_namespace=namespace))


@pytest.mark.parametrize("check", [True, False])
def test_an_install_neither_takes_a_record_from_elsewhere_nor_starts_afresh(
    sandbox, api, namespace, unique, shop, other, check
):
    succeeds(install(sandbox, shop(config_map("theirs"))))
    ours = platform(unique, other, component("db", secret("db", pw="some-value")))
    fails(
        install(sandbox, ours, check=check),
        f"record in {namespace}",
        f"`record_namespace: {namespace}`",
        "another `name`",
    )
    assert record_of(api, unique) is None and is_there(api, config_map("theirs"), namespace)


@pytest.mark.parametrize("uid", ["", "made-up"])
def test_an_entry_alone_claims_nothing(sandbox, api, namespace, unique, shop, other, uid):
    succeeds(install(sandbox, shop(config_map("inside"), config_map("own", other))))
    claimed = entry_for({**config_map("note"), "metadata": {"name": "note", "namespace": other, "uid": uid}})
    forge(api, unique, namespace, lambda it: it["objects"].append(claimed))
    succeeds(install(sandbox, platform(f"{unique}-admin", other, component("c", config_map("note")))))
    fails(
        install(sandbox, platform(f"{unique}-b", other, component("c", config_map("own")))),
        f"belongs to platform {unique}",
    )


@pytest.fixture
def reader(api, namespace):
    return {
        "kubeconfig": api.service_account_kubeconfig(
            [rule(["configmaps", "deployments", "leases"], READING)], namespace
        )
    }


def test_a_reader_plans_a_first_chart_and_sees_a_ready_platform(
    sandbox, namespace, unique, shop, reader, tmp_path, programs
):
    chart = write_chart(tmp_path, {"all.yaml": [secret("login", pw="some-value"), config_map("c")]})
    definition = {**shop(), "components": [{"name": "app", "helm": {"chart": str(chart)}}]}
    plan = succeeds(install(sandbox, definition, check=True, **reader))["plan"]
    assert plan["counts"]["create"] == 2
    succeeds(install(sandbox, definition, approved_plan=plan))

    status = succeeds(run_task(sandbox, "platform_info", name=unique, **reader))
    assert status["platforms"][0]["ready"] and status["platforms"][0]["not_checked"] == [f"Secret {namespace}/login"]
    assert sum("may not read" in line for line in status["report"]) == 1


def test_a_reader_plans_a_rollback_that_can_be_approved(
    sandbox, api, namespace, unique, shop, reader, tmp_path, programs
):
    def definition(version, *more):
        objects = [config_map("charted", data={"v": version}), hook(config_map("back"), "post-rollback")]
        chart = write_chart(tmp_path / version, {"all.yaml": objects})
        app = shop(
            config_map("same"),
            deployment("web", replicas=0, args=[version]),
            secret("login", pw=f"password-{version}"),
            *more,
        )
        return {**app, "components": [*app["components"], {"name": "chart", "helm": {"chart": str(chart)}}]}

    succeeds(install(sandbox, definition("1", config_map("old"))))
    succeeds(install(sandbox, definition("2", config_map("new"))))
    plan = succeeds(rollback(sandbox, unique, 1, check=True, **reader))["plan"]

    assert {(it["action"], it["name"]) for it in plan["changes"]} == {
        ("update", "web"),
        ("update", "login"),
        ("update", "charted"),
        ("create", "old"),
        ("delete", "new"),
        ("run", "back"),
    }
    assert sum("has not seen their contents" in it for it in plan["notes"]) == 1
    assert "password-" not in json.dumps([plan, record_of(api, unique, namespace)])
    fails(rollback(sandbox, unique, 2, approved_plan=plan), "the revision to go back to")
    succeeds(rollback(sandbox, unique, 1, approved_plan=plan))
    assert secret_values(api, "login", namespace) == {"pw": "password-1"}


def test_an_account_that_could_not_remove_revisions_stores_none_and_leaves_a_gap(sandbox, api, namespace, unique, shop):
    rules = [rule(["configmaps", "leases"], READING + WRITING), rule(["secrets"], ["create"])]
    limited = {"kubeconfig": api.service_account_kubeconfig(rules, namespace)}

    def definition(version, *more):
        return shop(config_map("app", data={"v": version}), *more, on_failure="rollback")

    succeeds(install(sandbox, definition("1")))
    packs = packs_of(api, unique)
    for version in "23":
        [warning] = succeeds(install(sandbox, definition(version), **limited))["warnings"]
        assert "revision was not stored" in warning and "delete secrets" in warning
    assert packs_of(api, unique) == packs
    fails(rollback(sandbox, unique), "revision 2 did not store its objects", "`rollback_to`")
    fails(
        install(sandbox, definition("4", config_map("bad", data={"not a key": ""})), **limited),
        "revision 3 was not stored",
    )
    assert live(api, config_map("app"), namespace)["data"] == {"v": "4"}
    succeeds(rollback(sandbox, unique, 1))


def test_old_revisions_give_way_to_a_quota(sandbox, api, namespace, unique, shop):
    api.create(manifest("v1", "ResourceQuota", "few", namespace, spec={"hard": {"secrets": "5"}}))
    eventually(lambda: api.get("v1", "ResourceQuota", "few", namespace).get("status", {}).get("used"))
    for version in "123":
        succeeds(install(sandbox, shop(secret("login", pw=f"password-{version}"))))
    wanted = shop(secret("login", pw="password-3"), secret("second", pw="another-one"))
    succeeds(install(sandbox, wanted, check=True))
    assert "only the last good revision" in succeeds(install(sandbox, wanted))["warnings"][0]
    assert revisions(sandbox, unique, "number", "stored") == [(1, False), (2, False), (3, True), (4, True)]
    succeeds(rollback(sandbox, unique))
    assert secret_values(api, "second", namespace) == {}
