"""Verdicts on a changed ApplicationSet, and the comparison of its template with its Applications."""

from datetime import datetime, timezone

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._argocd.rules.application_set import (
    needs_applications,
    slim_application,
    write_times,
)
from ansible_collections.slipway.k8s.plugins.module_utils._argocd.rules.set_template import compare, is_listing_whole
from ansible_collections.slipway.k8s.plugins.module_utils._kinds.rules import judge
from ansible_collections.slipway.k8s.plugins.module_utils._readiness.context import Context

from tests.support.argocd import SET_REFRESH, application, application_set, git_set, spec

HOME = "argocd"
CHANGED = 1_700_000_000
CONTROLLER = "argocd-applicationset-controller"
KEEPING = {"applicationsSync": "create-only"}
GIT = git_set("set", HOME, ["*"])


def listed(*names, **more):
    return application_set("set", HOME, names, **more)


def app(name, revision="v1", auto=True, **metadata):
    return application(name, HOME, spec(name, revision, HOME, auto), **metadata)


def with_list(**settings):
    return listed(generators=[{"list": settings}])


def naming(owner, *names, **status):
    return {**owner, "status": {"resources": [{"name": name} for name in names], **status}}


@pytest.mark.parametrize(
    ("owner", "apps", "outcome", "words"),
    [
        (listed("a", "b"), [app("a"), app("b")], "exact", ""),
        (listed(), [], "exact", ""),
        (listed("a", "b"), [app("a")], "differs", "Application b has not been generated"),
        (naming(listed("a", "b"), "a"), [app("a"), app("b")], "differs", "b has not been generated"),
        (naming(listed("a", "b"), "a", resourcesCount=2), [app("a"), app("b")], "exact", ""),
        (naming(listed("a", "b"), "a"), None, "differs", "b has not been generated"),
        (naming(listed("a"), "a"), None, "possible", ""),
        (listed("a"), [app("a"), app("b")], "differs", "Application b is left over"),
        (listed("a"), [app("a"), app("b", deletionTimestamp="now")], "exact", ""),
        (listed("a"), [app("a", "v0")], "differs", "a differs from the template in spec.source.targetRevision"),
        (listed("a"), [app("a", auto=False)], "differs", "spec.syncPolicy"),
        (listed("a", strategy={"type": "RollingSync"}), [app("a", auto=False)], "exact", ""),
        (listed("a", syncPolicy=KEEPING), [app("a", "v0")], "excused", "targetRevision"),
        (listed("a", syncPolicy=KEEPING), [], "differs", "has not been generated"),
        (listed("a", syncPolicy={"applicationsSync": "sync"}), [app("a", "v0")], "differs", "targetRevision"),
        (listed("a", ignoreApplicationDifferences=[{"name": "a"}]), [app("a", "v0")], "excused", "targetRevision"),
        (listed("a", templatePatch="spec: {}"), [app("a", "v0")], "excused", "targetRevision"),
        (listed("a", templatePatch="spec: {}"), [app("a")], "possible", ""),
        (with_list(elements=[{"name": "a"}], template={"spec": {"project": "p"}}), [app("a")], "possible", ""),
        (with_list(elements=[{"name": "a"}], template={"spec": {"project": ""}}), [app("a")], "exact", ""),
        (with_list(elements=[], elementsYaml="- name: a"), [app("a")], "possible", ""),
        (listed(generators=[{"list": {"elements": [{"name": "a"}]}, "selector": {"x": "y"}}]), [], "possible", ""),
        (GIT, [app("a"), app("b")], "possible", ""),
        (GIT, [app("a"), app("b", "v0")], "differs", "Application b differs"),
    ],
)
def test_a_set_against_its_applications(owner, apps, outcome, words):
    found = compare(owner, apps)
    if found.difference:
        assert ("excused" if found.is_excused else "differs") == outcome
    else:
        assert ("exact" if found.is_exact else "possible") == outcome
    assert words in found.difference


@pytest.mark.parametrize(
    ("wanted", "actual", "outcome"),
    [
        ("{{ .name }}-{{.values.tier}}", "a-gold", "exact"),
        ("{{ .name }}-{{.values.tier}}", "a-iron", "differs"),
        ("apps/{{ .name | upper }}/prod", "apps/A/prod", "possible"),
        ("apps/{{ .name | upper }}/prod", "apps/A/test", "differs"),
        ("{{ .x }}/prod/{{ .y }}", "1/test/2", "differs"),
        ("ab{{ .x }}bc", "abc", "differs"),
        ("a {{- .x -}} b", "a1b", "possible"),
        ("{{ if .x }}big{{ else }}small{{ end }}", "small", "possible"),
        ("{{ .x }}", None, "possible"),
        ("plain", None, "differs"),
        ({"{{ .x }}": "1", "b": "2"}, {"a": "1", "b": "2"}, "possible"),
        ({"a": "1"}, {"a": "1", "b": "2"}, "differs"),
        ({"a": None, "b": 1}, {"b": 1.0}, "exact"),
        (1, True, "differs"),
        (["{{ .name }}", "b"], ["a", "b"], "exact"),
        (["a", "b"], ["a"], "differs"),
    ],
)
def test_a_value_of_a_go_template(wanted, actual, outcome):
    def holding(value):
        return {"source": {"helm": {"valuesObject": {"fixed": "yes", "value": value}}}}

    template = {"metadata": {"name": "{{.name}}"}, "spec": holding(wanted)}
    generators = [{"list": {"elements": [{"name": "a", "values": {"tier": "gold"}}]}}]
    owner = listed(goTemplate=True, template=template, generators=generators)
    found = compare(owner, [application("a", HOME, holding(actual))])
    assert ("differs" if found.difference else "exact" if found.is_exact else "possible") == outcome


@pytest.mark.parametrize(
    ("names", "count", "is_whole"), [("ab", None, True), ("ab", 2, True), ("ab", 3, False), ("", None, False)]
)
def test_whether_the_status_names_every_application(names, count, is_whole):
    assert is_listing_whole(naming(GIT, *names, resourcesCount=count)) == is_whole


def write(manager, after, fields, **more):
    """An entry of managedFields, from so many seconds after the change."""
    time = datetime.fromtimestamp(CHANGED + after, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {"manager": manager, "time": time, "fieldsV1": fields, **more}


def changed(owner, *writes, reported=-60, **metadata):
    """The set as a wait keeps it, with a status that the controller wrote at `reported`."""
    report = write(CONTROLLER, reported, {"f:status": {"f:conditions": {}}}, subresource="status")
    entries = [write("kubectl", 0, {"f:spec": {"f:template": {}}}), report, *writes]
    kept = write_times({"metadata": {"managedFields": entries}})
    status = {"conditions": [{"type": "ResourcesUpToDate", "status": "True"}]}
    return {**owner, "metadata": {"generation": 2, "managedFields": kept, **metadata}, "status": status}


def written(fields):
    return [app("a", managedFields=[write("anyone", 2, fields)])]


@pytest.mark.parametrize(
    ("owner", "apps", "after", "outcome", "words"),
    [
        (changed(listed("a", "b"), generation=1), [], 0, "ready", ""),
        (changed(listed("a")), [app("a")], 0, "ready", ""),
        (changed(listed("a", "b"), reported=5), [app("a")], 999, "progressing", "b has not been generated"),
        (changed(GIT), [app("a")], 29, "progressing", "written nothing since"),
        (changed(GIT), [app("a")], 30, "warning", "written nothing since"),
        (changed(GIT, reported=0), [app("a")], 10, "progressing", "written nothing since"),
        (changed(GIT, reported=2), [app("a")], 6, "progressing", "may still be at work"),
        (changed(GIT, reported=2), [app("a")], 7, "ready", ""),
        (changed(GIT, reported=29), [app("a")], 30, "ready", ""),
        (changed(GIT, write(CONTROLLER, 3, {"f:spec": {}}), reported=2), [app("a")], 7, "ready", ""),
        (changed(GIT), written({"f:metadata": {"f:ownerReferences": {".": {}}}}), 7, "ready", ""),
        (changed(GIT), written({"f:status": {}}), 7, "progressing", "written nothing since"),
        (changed(GIT, managedFields=[]), [app("a")], 0, "warning", "without proof"),
        (changed(listed("a", syncPolicy=KEEPING), reported=2), [app("a", "v0")], 7, "progressing", "may allow"),
        (changed(listed("a", syncPolicy=KEEPING), reported=2), [app("a", "v0")], 30, "warning", "may allow"),
        (changed(GIT), None, 0, "warning", "may not list Applications"),
    ],
)
def test_a_set_after_its_change(owner, apps, after, outcome, words):
    verdict = judge(owner, Context(owned=apps and [*map(slim_application, apps)], now=CHANGED + after))
    assert ("warning" if verdict.warning else verdict.state.value) == outcome, verdict
    assert words in f"{verdict.message}; {verdict.warning}"
    assert verdict.unproven == (outcome != "ready")


@pytest.mark.parametrize(
    ("owner", "needed"),
    [
        (changed(GIT), True),
        (changed(GIT, generation=1), False),
        (changed(GIT, annotations={SET_REFRESH: "true"}), False),
        (changed(app("a")), False),
    ],
)
def test_applications_are_read_only_where_they_can_change_the_verdict(owner, needed):
    assert needs_applications(owner) == needed
