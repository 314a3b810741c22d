"""When an Application is ready."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._argocd.rules.application import (
    branches,
    child_applications,
    child_sets,
)
from ansible_collections.slipway.k8s.plugins.module_utils._kinds.rules import judge
from ansible_collections.slipway.k8s.plugins.module_utils._readiness.context import Context
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.argocd import (
    GENERATE_PATHS,
    HERE,
    HYDRATE,
    LAST_UPDATED,
    REFRESH,
    SOURCE_UID,
    application,
    application_set,
    spec,
    status,
)

COMMIT = status(spec())["sync"]["revision"]
SOURCE = spec()["source"]
HYDRATOR = {"drySource": {**SOURCE, "path": "dry"}, "syncSource": {"path": "app", "targetBranch": "v1"}}
STAGED = {**HYDRATOR, "hydrateTo": {"targetBranch": "next"}}
EDGE, IN_CLUSTER, MIRRORED = {"name": "edge"}, {"name": "in-cluster"}, {SOURCE_UID: "1", LAST_UPDATED: "now"}
SYNC_ERROR = [{"type": "SyncError", "message": "retried 5 times"}]


def app(wanted=None, reported=None, **metadata):
    return {**application("shop", "argocd", wanted or spec(), **metadata), "status": reported or status(spec())}


def synced(phase="Succeeded", finished="10:00:01", revision=COMMIT, dry_run=False, **more):
    bad = {"kind": "Job", "namespace": "shop", "name": "migrate", "hookPhase": "Failed", "message": "backoff limit"}
    state = {
        "phase": phase,
        "message": "how it went",
        "finishedAt": f"2026-01-01T{finished}Z",
        "operation": {"sync": {"dryRun": dry_run}},
        "syncResult": {"revision": revision, "source": SOURCE, "resources": [bad] if phase == "Failed" else []},
    }
    return status(spec(), operationState=state, **more)


def compared_to(**record):
    reported = status(spec())
    reported["sync"]["comparedTo"] |= record
    return reported


def hydrated(phase, hydrator=HYDRATOR, finished="10:00:00", commit="", deployed="09:00:00", annotations=None):
    operation = {"phase": phase, "sourceHydrator": hydrator, "finishedAt": f"2026-01-01T{finished}Z", "message": "why"}
    reported = status(spec(), history=[{"revision": COMMIT, "deployedAt": f"2026-01-01T{deployed}Z"}])
    reported["sourceHydrator"] = {
        "currentOperation": {**operation, "hydratedSHA": commit},
        "lastSuccessfulOperation": {"drySHA": "d" * 40},
        "lastComparedDryRevision": "e" * 40,
    }
    wanted = hydrator if "hydrateTo" in hydrator else HYDRATOR
    return app(spec(source=None, sourceHydrator=wanted), reported, annotations=annotations or {})


def on_hub(wanted, compared, manager=None, project="default", **metadata):
    fields = [{"manager": manager, "fieldsV1": {"f:status": {"f:reconciledAt": {}}}}]
    given = spec(destination={"namespace": "shop", **wanted}, project=project)
    return app(given, compared_to(destination={"namespace": "shop", **compared}), managedFields=fields, **metadata)


def helm(values):
    return {**SOURCE, "helm": {"valuesObject": values}}


GAVE_UP = synced("Failed", sync="OutOfSync", conditions=SYNC_ERROR)
EXTRA = [{"kind": "Service", "namespace": "shop", "name": "old", "status": "OutOfSync", "requiresPruning": True}]
CASES = {
    "current": (app(), "ready", "Synced, Healthy at c0ffee0"),
    "no status": (application("shop", "argocd"), "progressing", "no controller has reported yet"),
    "empty status": (app(reported={"sync": {"status": ""}, "health": {}}), "progressing", "no controller"),
    "skipped": (
        application("a", "b", annotations={"argocd.argoproj.io/skip-reconcile": "true"}),
        "progressing",
        "skip-reconcile",
    ),
    "deleted": (app(deletionTimestamp="2026-01-01T10:00:00Z"), "terminating", "being deleted"),
    "refresh pending": (app(annotations={REFRESH: "normal"}), "progressing", "refresh"),
    "old revision": (app(spec(revision="v2")), "progressing", "current source"),
    "old destination": (app(spec(to="other")), "progressing", "current destination"),
    "old ignores": (app(spec(ignoreDifferences=[{"kind": "Secret"}])), "progressing", "current ignoreDifferences"),
    "normalised": (app(spec(source={**SOURCE, "directory": {"recurse": False}})), "ready", ""),
    "inferred server": (
        app(spec(destination={"name": "a"}), compared_to(destination={"name": "a", "server": HERE})),
        "ready",
        "",
    ),
    "null value": (app(spec(source=helm({"a": None, "b": 1})), compared_to(source=helm({"b": 1}))), "ready", ""),
    "sources": (app(spec(sources=[SOURCE]), compared_to(source={"repoURL": ""}, sources=[SOURCE])), "ready", ""),
    "became sources": (app(spec(sources=[SOURCE])), "progressing", "current source"),
    "managed agent": (on_hub(EDGE, IN_CLUSTER), "ready", ""),
    "agent of its namespace": (on_hub({"name": "argocd"}, {"server": HERE}), "ready", ""),
    "agent, old namespace": (on_hub(EDGE, {**IN_CLUSTER, "namespace": "old"}), "progressing", "destination"),
    "autonomous agent": (on_hub(EDGE, {"server": HERE}, project="argocd-a", annotations=MIRRORED), "ready", ""),
    "moved from here": (on_hub(EDGE, {"server": HERE}), "progressing", "destination"),
    "moved from in-cluster": (on_hub(EDGE, IN_CLUSTER, "argocd-application-controller"), "progressing", "destination"),
    "never hydrated": (app(spec(source=None, sourceHydrator=HYDRATOR)), "progressing", "never been hydrated"),
    "hydration asked": (hydrated("Hydrated", annotations={HYDRATE: "normal"}), "progressing", "hydrating"),
    "hydrated this second": (hydrated("Hydrated", finished="10:00:01", commit="a" * 40), "progressing", "hydrating"),
    "hydrated with others": (hydrated("Hydrated", commit="a" * 40), "ready", ""),
    "staged": (hydrated("Hydrated", STAGED, commit="a" * 40), "progressing", "aaaaaaa is staged on next"),
    "promoted": (hydrated("Hydrated", STAGED, commit=COMMIT), "ready", ""),
    "merged": (hydrated("Hydrated", STAGED, commit="a" * 40, deployed="10:00:01"), "ready", ""),
    "hydrated": (hydrated("Hydrated"), "ready", ""),
    "just hydrated": (hydrated("Hydrated", finished="10:00:09"), "progressing", "hydrating"),
    "hydrating": (hydrated("Hydrating"), "progressing", "hydrating"),
    "hydration failed": (hydrated("Failed"), "progressing", "hydration failed: why"),
    "old dry source": (hydrated("Hydrated", {**HYDRATOR, "drySource": SOURCE}), "progressing", "dry source"),
    "requested": ({**app(), "operation": {"sync": {}}}, "progressing", "a sync is requested"),
    "between retries": (app(reported=synced("Running")), "progressing", "a sync is running (how it went)"),
    "health predates sync": (app(reported=synced(finished="10:00:05")), "progressing", "since the last sync"),
    "same second": (app(reported=synced()), "ready", ""),
    "dry run": (app(reported=synced(finished="10:00:05", dry_run=True)), "ready", ""),
    "failed but in sync": (app(reported=synced("Failed")), "ready", ""),
    "gave up": (app(reported=GAVE_UP), "failed", "Job shop/migrate: backoff limit"),
    "gave up on the old spec": (app(spec(revision="v2"), GAVE_UP), "progressing", "SyncError"),
    "gave up on an old commit": (
        app(reported=synced("Failed", revision="a", conditions=SYNC_ERROR)),
        "progressing",
        "",
    ),
    "gave up before a refresh": (app(reported=GAVE_UP, annotations={REFRESH: "hard"}), "progressing", "refresh"),
    "invalid, never compared": (
        app(spec(revision="v2"), status(spec(), "Unknown", conditions=[{"type": "InvalidSpecError", "message": "no"}])),
        "progressing",
        "InvalidSpecError: no",
    ),
    "cause at the end": (
        app(
            reported=status(spec(), conditions=[{"type": "ComparisonError", "message": "rpc error: " * 99 + "no path"}])
        ),
        "progressing",
        "no path",
    ),
    "warning": (app(reported=status(spec(), conditions=[{"type": "SharedResourceWarning"}])), "ready", ""),
    "manual": (app(reported=status(spec(), "OutOfSync", "Missing")), "progressing", "auto-sync is off"),
    "unpruned": (
        app(spec(syncPolicy={"automated": {}}), status(spec(), "OutOfSync", resources=EXTRA)),
        "progressing",
        "Service shop/old; only pruning is left",
    ),
    **{
        health: (app(reported=status(spec(), health=health)), "progressing", health)
        for health in ("Suspended", "Progressing", "Missing", "Degraded", "Unknown")
    },
}


@pytest.mark.parametrize(("obj", "state", "words"), CASES.values(), ids=CASES)
def test_verdicts(obj, state, words):
    verdict = judge(obj)
    assert (verdict.state.value, words in verdict.message) == (state, True), verdict


def test_a_failed_hook_is_noted_on_a_ready_application():
    assert judge(app(reported=synced("Failed"))).note == "the last sync failed: how it went"


@pytest.mark.parametrize(
    ("revision", "state"), [(COMMIT, "ready"), ("C0FFEE0", "ready"), ("c0f", "progressing"), ("abcdef0", "progressing")]
)
def test_an_expected_commit(revision, state):
    assert judge(app(), Context(revision=revision)).state.value == state


@pytest.mark.parametrize(
    ("obj", "revision", "state"),
    [
        (hydrated("Hydrated"), "d" * 7, "ready"),
        (hydrated("Hydrated"), "e" * 7, "progressing"),
        (hydrated("Hydrated", annotations={GENERATE_PATHS: "."}), "e" * 7, "ready"),
        (hydrated("Hydrated", STAGED, commit="a" * 40, deployed="10:00:01"), "d" * 7, "progressing"),
        (hydrated("Hydrated", STAGED, commit="a" * 40), COMMIT, "ready"),
    ],
    ids=["hydrated", "queued", "needs none", "perhaps merged", "the merge itself"],
)
def test_an_expected_dry_commit(obj, revision, state):
    assert judge(obj, Context(revision=revision)).state.value == state


@pytest.mark.parametrize(
    ("source", "is_same"),
    [
        ({"path": "other"}, True),
        ({"repoURL": "git@git.example.com:Platform", "targetRevision": "refs/heads/v1"}, True),
        ({"repoURL": "https://git.example.com/other.git"}, False),
        ({"targetRevision": "v2"}, False),
    ],
)
def test_who_follows_the_same_branch(source, is_same):
    child = application("child", "argocd", spec(sources=[{**SOURCE, "chart": "a"}, SOURCE | source]))
    assert bool(branches(app(), COMMIT) & branches(child)) == is_same
    assert not branches(app(), "abcdef0")


def test_a_failure_on_another_commit_than_the_expected_one_is_not_final():
    assert judge(app(reported=GAVE_UP), Context(revision="abcdef0")).state.value == "progressing"


@pytest.mark.parametrize(
    ("conditions", "state"),
    [
        ({}, "progressing"),
        ({"ResourcesUpToDate": "True"}, "ready"),
        ({"ResourcesUpToDate": "True", "ErrorOccurred": "True"}, "progressing"),
        ({"ResourcesUpToDate": "True", "RolloutProgressing": "True"}, "progressing"),
        ({"ResourcesUpToDate": "True", "RolloutProgressing": "False"}, "ready"),
    ],
)
def test_a_set(conditions, state):
    listed = [{"type": name, "status": value} for name, value in conditions.items()]
    assert judge({**application_set("a", "argocd", []), "status": {"conditions": listed}}).state.value == state


def test_children_are_those_that_it_wants_on_this_cluster():
    def entry(name, kind="Application", **more):
        return {"group": "argoproj.io", "kind": kind, "namespace": "argocd", "name": name, **more}

    resources = [entry("a"), entry("shop"), entry("old", requiresPruning=True), entry("b", group="app.k8s.io")]
    reported = status(spec(), resources=[*resources, entry("set", "ApplicationSet")])
    assert (child_applications(app(None, reported)), child_sets(app(None, reported))) == (
        [("argocd", "a")],
        [("argocd", "set")],
    )
    assert child_applications(app(spec(destination={"name": "edge"}), reported)) == []


def paths(value, path=()):
    entries = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [path, *(found for key, entry in entries for found in paths(entry, (*path, key)))]


def replaced(value, path, new):
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.data())
def test_no_shape_of_object_breaks_the_rule(data):
    obj = data.draw(st.sampled_from([case[0] for case in CASES.values()]))
    junk = data.draw(st.sampled_from([None, "", "a\nb", 0, True, [], [None], {}, {"a": []}]))
    assert "\n" not in judge(replaced(obj, data.draw(st.sampled_from(paths(obj)[1:])), junk)).message
