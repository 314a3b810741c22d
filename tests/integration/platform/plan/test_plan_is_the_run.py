"""A run makes the changes that its plan showed, and no others. The API server's audit log is the witness."""

import os
import re

import pytest
import yaml

from tests.support.api import Api
from tests.support.audit import AuditedControlPlane, changed_fields
from tests.support.charts import Repository, Site
from tests.support.objects import config_map, deployment, live, namespace_object
from tests.support.platforms import component, fails, install, platform, succeeds, teardown
from tests.support.widgets import Widgets

LINE = re.compile(r"[\w.-]+: (?P<action>create|update|replace|delete) (?P<kind>\w+) (?P<name>\S+)")


@pytest.fixture(scope="module")
def cluster():
    with AuditedControlPlane() as running:
        yield running


@pytest.fixture(scope="module")
def api(cluster):
    return Api(cluster)


@pytest.fixture(autouse=True)
def programs(cluster, monkeypatch):
    monkeypatch.setenv("PATH", f"{cluster.bin_dir}{os.pathsep}{os.environ['PATH']}")


def planned(result):
    """Each object with its action, and for an update the fields that change."""
    changes = {}
    for diff in result.get("diff", []):
        line = LINE.match(diff["before_header"])
        if line and not re.search(r"\(with \w+ \S+\)", diff["before_header"]):  # Kubernetes deletes these
            sides = (yaml.safe_load(diff[side]) for side in ("before", "after"))
            fields = changed_fields(*sides) if line["action"] == "update" else None
            changes[line["name"].rpartition("/")[2]] = line["action"], fields
    return changes


def witnessed(events, before):
    """The same, from the audit log. Every object of a test has a name of its own."""
    by_name = {}
    for event in events:
        name = event["objectRef"].get("name") or event["requestObject"]["metadata"]["name"]
        if not re.fullmatch(r"slipway\.[\w-]+(\.key|\.r\d+-\w+)?|sh\.helm\.release\..*", name):  # our bookkeeping
            by_name.setdefault(name, []).append(event)
    changes = {}
    for name, writes in by_name.items():
        deletions, last = [it for it in writes if it["verb"] == "delete"], writes[-1]
        if deletions:
            changes[name] = "delete" if last in deletions else "replace", None
        elif any(it["responseStatus"]["code"] == 201 for it in writes):
            changes[name] = "create", None
        elif version_of(last["responseObject"]) != version_of(before[name]):  # or the server stored nothing
            changes[name] = "update", changed_fields(before[name], last["responseObject"])
    return changes


def version_of(obj):
    return obj["metadata"]["resourceVersion"]


class Scene:
    def __init__(self, cluster, api, name, folder):
        self.cluster, self.api, self.name, self.folder = cluster, api, name, folder
        self.kind = Widgets(conditions=False)

    def check(self, action, subject, **options):
        kinds = [("v1", it) for it in ("ConfigMap", "Secret", "Service", "Namespace")] + [("apps/v1", "Deployment")]
        kinds += [("apiextensions.k8s.io/v1", "CustomResourceDefinition"), ("batch/v1", "Job")]
        kinds += [(self.kind.api_version, "Widget")] if live(self.api, self.kind.crd()) else []
        before = {
            obj["metadata"]["name"]: {**obj, "apiVersion": version, "kind": kind}
            for version, kind in kinds
            for obj in self.api.list(version, kind)
            if obj["metadata"].get("namespace", self.name).startswith(self.name)
        }
        with self.cluster.writes() as events:
            plan = succeeds(action(self.cluster.audited, subject, self.folder, check=True, diff=True, **options))
        assert events == []
        with self.cluster.writes() as events:
            run = succeeds(action(self.cluster.audited, subject, self.folder, diff=True, **options))
        assert planned(plan) == witnessed(events, before), plan["changes"]
        assert planned(plan) == planned(run) and plan["kept"] == run["kept"]
        assert plan["summary"]["counts"] == run["summary"]["counts"]
        return plan


@pytest.fixture
def scene(cluster, api, unique, tmp_path):
    return Scene(cluster, api, unique, tmp_path)


@pytest.mark.parametrize("flags", [[], ["--server-side"]])
def test_adopting_shows_the_fields_that_go(scene, cluster, api, unique, flags):
    api.create_namespace(unique)
    old = [
        config_map("a", unique, {"a": "1", "b": "2"}),
        deployment("web", unique, 0, env=[{"name": "OLD", "value": "1"}]),
    ]
    cluster.kubectl("apply", *flags, "-f-", input=yaml.safe_dump_all(old))
    new = component("c", config_map("a", data={"a": "1"}), deployment("web", replicas=0), adopt=True, wait=False)
    changes = planned(scene.check(install, platform(unique, unique, new)))
    assert ".data.b" in changes["a"][1] and ".spec.template.spec.containers.0.env.0.name" in changes["web"][1]


def test_dropping_a_field_that_somebody_has_taken_over_leaves_it_theirs(scene, api, unique):
    api.create_namespace(unique)
    scene.check(install, platform(unique, unique, component("c", config_map("a", data={"a": "1", "b": "1"}))))
    api.patch("v1", "ConfigMap", "a", unique, {"data": {"b": "edited"}})
    plan = scene.check(install, platform(unique, unique, component("c", config_map("a", data={"a": "1"}))))
    assert planned(plan) == {} and live(api, config_map("a"), unique)["data"] == {"a": "1", "b": "edited"}


@pytest.mark.parametrize("own", [{}, {"create_namespace": True}, {"definitions": "declared"}])
def test_the_namespace_of_the_record_may_be_new(scene, unique, own):
    objects = [config_map("a"), *([namespace_object(unique, labels={"a": "b"})] if "definitions" in own else [])]
    part = {"name": "c", **own, "definitions": objects}
    plan = scene.check(install, platform(unique, unique, part, record_namespace=unique))
    assert planned(plan) == {unique: ("create", None), "a": ("create", None)}
    scene.check(teardown, unique)


def test_an_object_that_moves_to_a_new_version_of_its_crd_is_updated(scene, api, unique):
    api.create_namespace(unique)
    for versions, size in ((("v1",), 1), (("v1", "v2"), 2)):
        kind = Widgets(group=scene.kind.group, conditions=False, versions=versions)
        part = component("c", kind.crd(), kind.instance("w", spec={"size": size}, version=versions[-1]))
        plan = succeeds(install(scene.cluster, platform(unique, unique, part), check=True, diff=True))
        run = succeeds(install(scene.cluster, platform(unique, unique, part), diff=True))
        assert planned(plan) == planned(run)


@pytest.mark.parametrize("brought", ["NetworkRuleSet", "NetworkRole", "NetworkRules2"])
def test_a_kind_that_a_controller_brings_is_no_misspelling(cluster, api, unique, brought):
    served = Widgets(kind="NetworkRule", conditions=False)
    later = Widgets(group=served.group, kind=brought, conditions=False)
    api.create(served.crd())
    crd = {"api_version": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "name": later.crd_name}
    parts = [component("controller", config_map("c")), component("rules", later.instance("r"))]
    definition = platform(unique, api.create_namespace(), *parts)
    if brought == "NetworkRole":  # one letter apart, which takes the user's word
        fails(install(cluster, definition, check=True), "did you mean 'NetworkRule'", "`wait_for`")
        parts[0]["wait_for"] = [crd]
    assert f"create {brought}" in succeeds(install(cluster, definition, check=True))["changes"][1]
    succeeds(install(cluster, definition, show=lambda line: "controller: applying" in line and api.create(later.crd())))


def test_one_run_sees_one_version_of_a_url(cluster, api, unique, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(cluster.ca_file))
    (tmp_path / "tasks.yml").touch()
    with Site(cluster) as site:
        parts = (
            component("first", config_map("a"), after_ready="tasks.yml"),
            {"name": "second", "manifests": [f"{site.url}/b"]},
        )
        definition = platform(unique, api.create_namespace(unique), *parts)
        site.pages["/b"] = yaml.safe_dump(config_map("b", data={"version": "1"}))
        paused = succeeds(install(cluster, definition, tmp_path, resume={}))
        site.pages["/b"] = yaml.safe_dump(config_map("b", data={"version": "2"}))
        succeeds(install(cluster, definition, tmp_path, resume={"token": paused["token"]}))
    assert live(api, config_map("b"), unique)["data"] == {"version": "1"} and site.asked == ["/b"]


@pytest.mark.parametrize(("republished", "is_cached"), [(False, False), (True, False), (True, True)])
def test_one_run_sees_one_version_of_a_chart(cluster, api, unique, tmp_path, monkeypatch, republished, is_cached):
    (tmp_path / "tasks.yml").touch()
    with Repository(tmp_path / "repository") as repository:
        helm = {"chart": "app", "repo": repository.url}
        parts = component("first", config_map("a"), after_ready="tasks.yml"), {"name": "second", "helm": helm}
        definition = platform(unique, api.create_namespace(unique), *parts)
        repository.publish({"all.yaml": [config_map("b", data={"version": "1"})]}, "1.0.0")
        paused = succeeds(install(cluster, definition, tmp_path, resume={}))
        repository.publish({"all.yaml": [config_map("b", data={"version": "2"})]}, "1.0.0" if republished else "2.0.0")
        if not is_cached:
            monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty"))
        result = install(cluster, definition, tmp_path, resume={"token": paused["token"]})
    assert repository.asked.count("/index.yaml") == (1 if is_cached else 2)
    if republished and not is_cached:
        fails(result, "version 1.0.0 of its chart was replaced")
    else:
        assert succeeds(result) and live(api, config_map("b"), unique)["data"] == {"version": "1"}
