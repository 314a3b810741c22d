"""The module `application`: present and patched."""

import contextlib
import threading
from unittest.mock import ANY

import pytest
import yaml

from tests.support.argocd import (
    API,
    FINALIZER,
    HERE,
    REFRESH,
    REFRESHED_AT,
    REPOSITORY,
    application,
    application_set,
    crds,
    small_crds,
    spec,
    status,
    workload,
)
from tests.support.tasks import run_task
from tests.support.waiting import eventually

STRATEGIES = pytest.mark.parametrize("strategy", ["patch", "update"])
HOOKS = ["pre-delete-finalizer.argocd.argoproj.io", "pre-delete-finalizer.argocd.argoproj.io/cleanup"]
SOURCE = {"repoURL": REPOSITORY, "path": "app", "targetRevision": "v1"}
FORMS = [
    {"source": SOURCE},
    {"sources": [{"repoURL": REPOSITORY, "ref": "values", "targetRevision": "v1"}, SOURCE]},
    {"sourceHydrator": {"drySource": SOURCE, "syncSource": {"targetBranch": "v1", "path": "app"}}},
]


def writes(proxy):
    return [request.method for request in proxy.requests if request.is_write]


def test_each_form_of_source_replaces_the_last_and_gets_ready(manage, argo, live, home):
    argo.push("app", [workload("web")])
    rest = {"destination": {"name": "in-cluster", "namespace": home}, "syncPolicy": {"automated": {}}}
    for form in [*FORMS, FORMS[0]]:
        result = manage(spec={**form, **rest}, wait=True)
        assert (result["failed"], result["changed"], result["summary"]["ready"]) == (False, True, True), result
        assert live("shop")["spec"] == {**form, **rest, "project": "default"}
        assert not manage(spec={**form, **rest})["changed"]


def test_spelt_out_defaults_are_no_change_after_the_controller_drops_them(api, manage, argo, live, home, proxy):
    argo.push("app", [workload("web")])
    given = spec(to=home, syncPolicy={"automated": {"prune": False}, "syncOptions": [], "retry": {"limit": 0}})
    given["source"]["directory"] = {"recurse": False}
    api.create(application("shop", home, given))
    eventually(
        lambda: argo.names("synced") and run_task(proxy, "application_info", namespace=home)["applications"][0]["ready"]
    )
    assert "directory" not in live("shop")["spec"]["source"]
    assert live("shop")["spec"]["syncPolicy"] == {"automated": {}, "retry": {}}

    result = manage(proxy, spec=given, wait=True)

    assert (result["failed"], result["changed"], writes(proxy)) == (False, False, [])


@STRATEGIES
def test_an_update_keeps_what_is_not_ours(api, manage, live, home, strategy):
    old = spec(revisionHistoryLimit=3)
    theirs = {"labels": {"theirs": "x", "old": "x"}, "annotations": {"a/b": "x"}, "finalizers": [FINALIZER, *HOOKS]}
    api.create({**application("shop", home, old, **theirs), "status": status(old), "operation": {"sync": {}}})
    assert not manage(spec=old, cascade="foreground", strategy=strategy)["changed"]

    result = manage(spec=spec(revision="v2"), labels={"ours": 1, "old": None}, strategy=strategy, diff=True)

    after = live("shop")
    assert after["spec"] == spec(revision="v2")
    assert (after["status"], after["operation"]) == (status(old), {"sync": {}})
    assert after["metadata"]["labels"] == {"theirs": "x", "ours": "1"}
    assert after["metadata"]["annotations"] == {"a/b": "x", REFRESH: "normal", REFRESHED_AT: ANY}
    assert after["metadata"]["finalizers"] == [FINALIZER, *HOOKS]
    assert (result["diff"]["before"]["spec"], result["diff"]["after"]["spec"]) == (old, spec(revision="v2"))


def test_null_and_false_among_chart_values_are_stored(manage, live):
    for values in ({"a": 1}, {"a": True}, {"a": None, "b": {"c": False, "d": "<&>"}}):
        given = spec(source={**SOURCE, "helm": {"valuesObject": values}})
        assert [manage(spec=given)["changed"] for _ in range(2)] == [True, False]
        assert live("shop")["spec"]["source"]["helm"]["valuesObject"] == values


def test_cascade_keeps_exactly_one_finalizer(manage, live):
    for cascade, expected in [
        ("foreground", [FINALIZER]),
        (None, [FINALIZER]),
        ("background", [f"{FINALIZER}/background"]),
        ("none", None),
    ]:
        assert manage(spec=spec(), cascade=cascade)["changed"] == (cascade is not None)
        assert live("shop")["metadata"].get("finalizers") == expected


@contextlib.contextmanager
def status_written_all_the_time(api, home):
    stop = threading.Event()

    def write():
        count = 0
        while not stop.wait(0.01):
            count += 1
            api.patch(API, "Application", "shop", home, {"status": {"health": {"message": str(count)}}})

    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@STRATEGIES
def test_writes_get_through_a_busy_controller(api, manage, live, home, strategy):
    manage(spec=spec())
    with status_written_all_the_time(api, home):
        for number in range(3):
            assert manage(spec=spec(revision=f"r{number}"), strategy=strategy)["changed"]
            patch = [{"op": "replace", "path": "/spec/source/path", "value": f"p{number}"}]
            assert manage(state="patched", patch=patch, strategy=strategy)["changed"]
    assert live("shop")["spec"] == spec("p2", "r2")


@STRATEGIES
@pytest.mark.parametrize("existing", [{}, {"finalizers": ["example.com/a"], "labels": {"a": "a"}}])
def test_what_another_party_adds_during_our_write_survives(api, manage, live, home, proxy, strategy, existing):
    api.create(application("shop", home, spec(), **existing))
    theirs = {"finalizers": HOOKS, "labels": {"theirs": "x"}, "annotations": {"theirs": "x"}}
    proxy.before(lambda it: it.is_write, lambda _: api.patch(API, "Application", "shop", home, {"metadata": theirs}))

    result = manage(proxy, spec=spec(revision="v2"), labels={"ours": "x"}, cascade="foreground", strategy=strategy)

    metadata = live("shop")["metadata"]
    assert result["changed"], result
    assert metadata["finalizers"] == [*HOOKS, FINALIZER]
    assert {"ours", "theirs"} <= set(metadata["labels"])
    assert "theirs" in metadata["annotations"]


def test_a_patch_does_not_race_with_status_writes(api, manage, home, proxy):
    manage(spec=spec())
    health = {"status": {"health": {"status": "Healthy"}}}
    proxy.before(lambda it: it.is_write, lambda _: api.patch(API, "Application", "shop", home, health))
    assert manage(proxy, spec=spec(revision="v2"), cascade="foreground", labels={"a": "b"})["changed"]
    assert writes(proxy) == ["PATCH"]


def test_a_lost_answer_is_still_a_change(manage, live, proxy):
    for revision in ("v1", "v2"):
        proxy.drop(lambda request: request.is_write, after=True)
        result = manage(proxy, spec=spec(revision=revision))
        assert (result["failed"], result["changed"]) == (False, True), result
        assert live("shop")["spec"] == spec(revision=revision)


def test_an_account_that_may_only_update(api, manage, live, home):
    rules = [{"apiGroups": ["argoproj.io"], "resources": ["applications"], "verbs": ["get", "create", "update"]}]
    account = {"kubeconfig": api.service_account_kubeconfig(rules, home)}
    assert manage(spec=spec(), **account)["changed"]
    assert "cannot patch" in manage(spec=spec(revision="v2"), **account)["msg"]
    assert manage(state="patched", patch={"spec": {"project": "p"}}, strategy="update", **account)["changed"]
    assert live("shop")["spec"]["project"] == "p"


def test_check_mode_predicts_and_writes_nothing(manage, live, proxy):
    created = manage(proxy, spec=spec(), check=True, diff=True, wait=True)
    assert (created["changed"], created["diff"]["before"], live("shop")) == (True, {}, None)
    manage(spec=spec(), cascade="foreground")
    assert not manage(proxy, spec=spec(), check=True)["changed"]
    version = live("shop")["metadata"]["resourceVersion"]
    for options in (
        {"spec": spec(revision="v2")},
        {"state": "patched", "labels": {"a": "b"}},
        {"state": "absent", "cascade": "none"},
    ):
        assert manage(proxy, check=True, wait=True, **options)["changed"]
    assert live("shop")["metadata"]["resourceVersion"] == version


def test_patched_takes_both_kinds_of_patch_and_is_idempotent(manage, live):
    assert "does not exist" in manage(state="patched", patch={"spec": {"project": "p"}})["msg"]
    manage(spec=spec())
    merge = {"spec": {"destination": {"server": None, "name": "edge"}}}
    steps = [{"op": "add", "path": "/spec/source/targetRevision", "value": "v2"}]
    for patch in (merge, steps):
        assert [manage(state="patched", patch=patch)["changed"] for _ in range(2)] == [True, False]
    assert live("shop")["spec"] == spec(revision="v2", destination={"name": "edge", "namespace": "default"})
    assert not manage(state="patched", patch='{"spec": {"source": {"directory": {"recurse": false}}}}')["changed"]
    for patch, words in [
        ({"spec": {"destination": {"server": HERE}}}, "both server and name"),
        ([{"op": "test", "path": "/spec/project", "value": "other"}], "patch[0]: the test of /spec/project failed"),
        ({"metadata": {"name": "other"}}, "metadata.name"),
        ({"source": {"targetRevision": "v3"}}, "unknown key 'source'"),
        ({"spec": {"source": {"directory": {"recurs": False}}}}, "spec.source.directory.recurs"),
    ]:
        assert words in manage(state="patched", patch=patch)["msg"]


@STRATEGIES
@pytest.mark.parametrize("value", [True, False])
def test_an_unknown_field_is_named_without_quoting_the_object(manage, live, strategy, value):
    good = spec(source={**SOURCE, "helm": {"values": "password: hunter2"}}, auto=True)
    bad = {**good, "syncPolicy": {"automated": {"prune": True, "selfHeal": True, "allowEmty": value}}}
    for before in (None, good):
        if before:
            manage(spec=before)
        result = manage(spec=bad, labels={"new": "label"}, strategy=strategy)
        assert "unknown field spec.syncPolicy.automated.allowEmty; did you mean 'allowEmpty'?" in result["msg"]
        assert "hunter2" not in str(result)
        assert (live("shop") or {}).get("spec") == before
        assert "labels" not in (live("shop") or {}).get("metadata", {})


def test_a_generated_application_is_refused_unless_allowed(api, manage, live, home):
    uid = api.create(application_set("shops", home, []))["metadata"]["uid"]
    owner = {"apiVersion": API, "kind": "ApplicationSet", "name": "shops", "uid": uid}
    api.create(application("shop", home, spec(), ownerReferences=[owner]))
    assert not manage(spec=spec())["failed"]
    for options in ({"spec": spec(revision="v2")}, {"state": "patched", "labels": {"a": "b"}}, {"state": "absent"}):
        assert "generated by ApplicationSet shops" in manage(**options)["msg"]
    assert live("shop")["metadata"]["generation"] == 1
    assert manage(spec=spec(revision="v2"), allow_generated=True)["changed"]


def test_without_the_crd_argo_cd_is_not_installed(manage, proxy):
    proxy.rewrite(lambda request: request.path == f"/apis/{API}", lambda body: {**body, "resources": []})
    assert "Argo CD is not installed" in manage(proxy, spec=spec())["msg"]
    for module in ("application_info", "application_sync"):
        assert "Argo CD is not installed" in run_task(proxy, module, name="shop")["msg"]
    result = manage(proxy, state="absent")
    assert (result["failed"], result["changed"]) == (False, False)


def test_an_export_works_as_a_definition(api, sandbox, live, home):
    exported = api.create({**application("shop", home, finalizers=[FINALIZER]), "operation": {"sync": {}}})
    exported["metadata"]["name"] = "copy"
    results = [run_task(sandbox, "application", definition=yaml.safe_dump(exported)) for _ in range(2)]
    assert [result["changed"] for result in results] == [True, False]
    assert "operation" in results[0]["warnings"][0]
    assert "operation" not in live("copy")
    assert live("copy")["metadata"]["finalizers"] == [FINALIZER]


def test_the_published_example_of_every_field(manage, shared_data, home):
    if crds() == small_crds():
        pytest.skip("needs the published CRD")
    definition = yaml.safe_load((shared_data / "argo-cd/application-every-field.yaml").read_text())
    definition["metadata"] |= {"name": "shop", "namespace": home}
    results = [manage(definition=definition) for _ in range(2)]
    assert [(result["failed"], result["changed"]) for result in results] == [(False, True), (False, False)]
    assert "ignores spec.sources" in results[0]["warnings"][0]


def test_a_password_that_has_left_the_spec_is_masked_in_the_history(api, sandbox, manage, home):
    old = {**SOURCE, "repoURL": "https://robot:s3cr3t-t0ken@git.example.com/x.git"}
    history = [{"id": 1, "deployedAt": "2026-01-01T10:00:00Z", "revision": "1", "source": old}]
    api.create({**application("shop", home, spec()), "status": {"history": history}})
    awaited = run_task(sandbox, "wait_ready", api_version=API, kind="Application", namespace=home, exists=True)
    for shown in map(str, (manage(spec=spec()), awaited)):
        assert ("robot:********@" in shown, "s3cr3t" in shown) == (True, False)


@pytest.mark.parametrize("metadata", [{"finalizers": 5}, {"finalizers": [{}]}, {"ownerReferences": ["x"]}])
def test_a_patch_that_spoils_the_metadata_is_refused_by_name(api, manage, home, metadata):
    api.create(application("shop", home, spec()))
    assert (
        f"metadata.{next(iter(metadata))} must be a list"
        in manage(state="patched", patch={"metadata": metadata})["msg"]
    )


def test_a_password_in_a_url_appears_nowhere(manage, argo, sandbox, home):
    given = spec(source={**SOURCE, "repoURL": "https://robot:s3cr3t-t0ken@git.example.com/x.git"})
    result = manage(spec=given, diff=True)
    eventually(lambda: run_task(sandbox, "application_info", namespace=home)["applications"][0]["errors"])
    others = [run_task(sandbox, module, namespace=home) for module in ("application_info", "application_sync")]
    for shown in (result, manage(spec=given, wait=True, timeout=0.3), *others):
        assert "git.example.com" in str(shown)
        assert "s3cr3t" not in str(shown)
