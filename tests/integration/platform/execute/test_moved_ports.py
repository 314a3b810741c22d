"""A node port that moves from one component's Service to another's."""

import random

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.apply import object_planner

from tests.support.objects import config_map, live, service
from tests.support.platforms import component, fails, install, platform, rollback, succeeds, teardown


@pytest.fixture
def port(sandbox, unique):
    yield random.Random(unique).randrange(30000, 30084, 2)  # Kubernetes itself picks from the rest first
    succeeds(teardown(sandbox, unique))


@pytest.fixture
def shop(namespace, unique, port):
    """A platform in which `holder` has the port."""

    def definition(holder, **needs):
        def part(name):
            if name == "base":
                return component(name, config_map(name), needs=needs[name])
            ports = [{"port": 80, "nodePort": port}] if name == holder else [{"port": 80}]
            exposed = service(name, type="NodePort" if name == holder else "ClusterIP", ports=ports)
            return component(name, exposed, needs=needs[name], wait=False)

        return platform(unique, namespace, *map(part, needs))

    return definition


def holder_of(api, namespace, port):
    [name] = [
        it for it in ("old", "new") if live(api, service(it), namespace)["spec"]["ports"][0].get("nodePort") == port
    ]
    return name


@pytest.mark.parametrize(
    "needs",
    [{"old": [], "new": ["old"]}, {"old": [], "new": []}, {"new": [], "old": []}],
    ids=["after it", "beside it", "beside it and listed first"],
)
def test_it_moves_if_the_holder_starts_no_later(sandbox, api, namespace, unique, port, shop, needs):
    succeeds(install(sandbox, shop("old", **needs)))
    plan = succeeds(install(sandbox, shop("new", **needs), check=True))
    assert f"once Service {namespace}/old has let go" in str(plan["changes"])
    succeeds(install(sandbox, shop("new", **needs), approved_plan=plan["plan"]))
    assert holder_of(api, namespace, port) == "new"
    succeeds(rollback(sandbox, unique))
    assert holder_of(api, namespace, port) == "old"


def test_it_waits_for_as_long_as_the_holder_is_under_way(proxy, api, namespace, port, shop, monkeypatch):
    succeeds(install(proxy, shop("old", old=[], new=[])))
    monkeypatch.setattr(object_planner, "_RELEASING_SECONDS", 0)
    proxy.delay(lambda request: request.is_write and request.path.endswith("/services/old"), 1, times=1)
    succeeds(install(proxy, shop("new", old=[], new=[])))
    assert holder_of(api, namespace, port) == "new"


def test_a_plan_does_not_count_on_a_holder_that_may_start_later(sandbox, namespace, shop):
    needs = {"base": [], "old": ["base"], "new": []}
    succeeds(install(sandbox, shop("old", **needs)))
    fails(install(sandbox, shop("new", **needs), check=True), f"{namespace}/old holds that now", "Put old in `needs`")


@pytest.mark.parametrize("check", [True, False])
def test_a_holder_that_the_run_leaves_out_is_named(sandbox, namespace, shop, check):
    needs = {"old": [], "new": ["old"]}
    succeeds(install(sandbox, shop("old", **needs)))
    result = install(sandbox, shop("new", **needs), only="new", check=check)
    fails(result, f"{namespace}/old holds that now", "Add old to `install_only`")


def test_a_rollback_names_the_holder_that_must_go_back_first(sandbox, api, namespace, unique, port, shop):
    for holder in ("new", None, "old"):
        succeeds(install(sandbox, shop(holder, old=[], new=["old"])))
    fails(rollback(sandbox, unique, 1), "Take old back first, with `rollback_only`", "nothing was changed")
    succeeds(rollback(sandbox, unique, 1, only="old"))
    succeeds(rollback(sandbox, unique, 1))
    assert holder_of(api, namespace, port) == "new"


def test_a_holder_also_waits_for_a_component_that_the_run_only_checks(sandbox, namespace, shop):
    needs = {"base": [], "old": ["base"], "new": []}
    succeeds(install(sandbox, shop("old", **needs)))
    fails(install(sandbox, shop("new", **needs), only=["old", "new"], check=True), "Put old in `needs`")


def test_a_holder_that_needs_its_successor_is_not_to_be_put_in_its_needs(sandbox, namespace, shop):
    needs = {"new": [], "old": ["new"]}
    succeeds(install(sandbox, shop("old", **needs)))
    fails(install(sandbox, shop("new", **needs), check=True), "Install old first, with `install_only`")
    succeeds(install(sandbox, shop("new", **needs), only="old"))
    succeeds(install(sandbox, shop("new", **needs)))
