"""Helm's stored release follows the present state, so no helm command deletes what the guards would keep."""

import json

import pytest

from tests.support.charts import Helm, write_chart
from tests.support.objects import claim, config_map, is_there, kept_by_annotation, live, owned_by
from tests.support.platforms import install, kept, platform, rollback, succeeds, teardown

pytestmark = pytest.mark.usefixtures("each_helm")

SETTINGS = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {v: "{{ .Values.v }}"}\n'
DRAWN = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {pw: {{ randAlphaNum 20 }}}\n"
DISCARD = {"discard": ["PersistentVolumeClaim"]}


@pytest.fixture
def helm(sandbox, namespace):
    return Helm(sandbox, namespace)


@pytest.fixture
def up(sandbox, namespace, unique, tmp_path):
    def run(*objects, version=1, keys=None, secret="", release="app", **options):
        chart = write_chart(
            tmp_path, {"settings.yaml": SETTINGS, "more.yaml": list(objects), "secret.yaml": secret}, values={"d": 5}
        )
        source = {"chart": str(chart), "release": release, "values": {"v": version}}
        return succeeds(
            install(
                sandbox,
                platform(unique, namespace, {"name": "app", "wait": False, "helm": source, **(keys or {})}),
                **options,
            )
        )

    return run


def test_a_discard_that_was_withdrawn_is_withdrawn_in_every_revision(up, helm, api, namespace):
    up(claim("data"), keys=DISCARD, secret=DRAWN)
    up(claim("data"), keys=DISCARD, secret=DRAWN, version=2)
    plan = up(claim("data"), secret=DRAWN, version=2, check=True)["plan"]
    up(claim("data"), secret=DRAWN, version=2, approved_plan=plan)
    assert up(claim("data"), secret=DRAWN, version=2)["changes"] == [] and len(helm.statuses()) == 2
    helm("rollback", 1)
    helm("uninstall")
    assert is_there(api, claim("data"), namespace) and api.get("v1", "Secret", "db", namespace)
    assert not is_there(api, config_map("settings"), namespace)


def test_helm_rollback_leaves_what_is_guarded_and_the_guards_ignore_our_mark(up, helm, sandbox, api, namespace, unique):
    up()
    up(claim("data"), kept_by_annotation(config_map("kept")))
    helm("rollback", 1)
    assert is_there(api, claim("data"), namespace) and is_there(api, config_map("kept"), namespace)
    up(claim("data"), config_map("kept"))
    assert "helm.sh/resource-policy" not in live(api, config_map("kept"), namespace)["metadata"]["annotations"]
    assert kept(succeeds(teardown(sandbox, unique, **DISCARD))) == {}
    assert not is_there(api, claim("data"), namespace)


@pytest.mark.parametrize("keys", [{}, DISCARD], ids=["guarded", "discarded"])
def test_helm_uninstall_leaves_the_owner_of_a_claim(up, helm, api, namespace, keys):
    up(config_map("cluster"), keys=keys)
    member = api.create(owned_by(live(api, config_map("cluster"), namespace), config_map("member", namespace)))
    api.create(owned_by(member, claim("data", namespace)))
    assert not up(config_map("cluster"), keys=keys)["changed"]
    helm("uninstall")
    assert is_there(api, config_map("cluster"), namespace) != bool(keys)
    assert not is_there(api, config_map("settings"), namespace)


def test_an_object_that_was_not_adopted_is_not_the_releases(up, helm, api, namespace):
    api.create(config_map("theirs", namespace, data={"theirs": "1"}))
    up(config_map("theirs"))
    assert up(config_map("theirs"))["changes"] == []
    helm("uninstall")
    assert is_there(api, config_map("theirs"), namespace)


def test_an_annotation_by_hand_reaches_the_release_with_the_next_run(up, helm, api, namespace):
    up()
    api.patch("v1", "ConfigMap", "settings", namespace, {"metadata": {"annotations": {"slipway.dev/keep": "true"}}})
    up()
    helm("uninstall")
    assert is_there(api, config_map("settings"), namespace)


@pytest.mark.parametrize("loss", ["restore", "rename"])
def test_a_rollback_stores_the_values_although_helm_has_lost_that_revision(
    up, helm, sandbox, api, namespace, unique, loss
):
    up()
    up(version=2, release="other" if loss == "rename" else "app")
    for old in api.list("v1", "Secret", namespace, "owner=helm") if loss == "restore" else []:
        api.delete("v1", "Secret", old["metadata"]["name"], namespace)
        api.create({**old, "metadata": {key: old["metadata"][key] for key in ("name", "namespace", "labels")}})
    succeeds(rollback(sandbox, unique))
    assert json.loads(helm("get values", "--all", "--output=json")) == {"v": 1, "d": 5}


def test_a_policy_in_capitals_holds_against_helm_rollback_too(up, helm, api, namespace):
    policy = {"helm.sh/resource-policy": "Keep"}
    objects = config_map("in-the-chart", annotations=policy), config_map("by-hand")
    up()
    up(*objects)
    api.patch("v1", "ConfigMap", "by-hand", namespace, {"metadata": {"annotations": policy}})
    assert not up(*objects)["changed"]
    helm("rollback", 1)
    assert all(is_there(api, it, namespace) for it in objects)
