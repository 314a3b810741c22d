"""Faults are ridden out inside the deadline, refusals fail at once, and one run at a time has the platform."""

import json
import threading

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store import config_maps as store
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store import lock

from tests.support.api import Api
from tests.support.background import Running
from tests.support.objects import config_map, dead_api_service, live, namespace_object
from tests.support.platforms import component, fails, install, platform, record_of, succeeds, teardown, writes
from tests.support.waiting import eventually
from tests.support.webhook import WebhookServer
from tests.support.widgets import Widgets, set_ready

LEASE = "coordination.k8s.io/v1", "Lease"


def gated(unique, namespace, widgets):
    return platform(unique, namespace, component("a", widgets.instance("w")), component("b", config_map("after")))


@pytest.mark.parametrize("fault", ["429", "503", "lost request", "lost answer"])
def test_every_request_may_fail_once(proxy, api, widgets, controller, namespace, unique, fault):
    seen = set()

    def is_first(request):
        key = request.method, request.path, request.is_watch
        return key not in seen and not seen.add(key)

    if fault.isdigit():
        proxy.respond(is_first, int(fault), {"Retry-After": "0"}, times=None)
    else:
        proxy.drop(lambda it: not it.is_watch and is_first(it), after=fault == "lost answer", times=None)
    definition = gated(unique, namespace, widgets)
    assert succeeds(install(proxy, definition))["summary"]["counts"]["created"] == 2
    assert not succeeds(install(proxy, definition))["changed"]
    assert succeeds(teardown(proxy, unique))["kept"] == []
    assert api.list(widgets.api_version, "Widget", namespace) == [] and record_of(api, unique) is None


def test_a_restart_of_the_server_and_a_broken_api_group(fresh_sandbox):
    api, kind = Api(fresh_sandbox), Widgets()
    api.create(kind.crd())
    run = Running(install, fresh_sandbox, gated("p", "default", kind) | {"timeout": 300}).until_it_says("no controller")
    fresh_sandbox.stop_apiserver()
    run.until_it_says("no answer from")
    fresh_sandbox.start_apiserver()
    set_ready(api, eventually(lambda: live(api, kind.instance("w", "default"))))
    succeeds(run.result())

    # Our own dead APIService must go before any Namespace can; somebody else's is named.
    parts = component("api", dead_api_service("ours.test"), wait=False), component("home", namespace_object("home"))
    succeeds(install(fresh_sandbox, platform("q", None, *parts)))
    api.create(dead_api_service("theirs.test"))
    succeeds(install(fresh_sandbox, gated("p", "default", kind)))
    fails(teardown(fresh_sandbox, "q", timeout=3), "APIService v1.theirs.test")
    api.delete("apiregistration.k8s.io/v1", "APIService", "v1.theirs.test")
    succeeds(teardown(fresh_sandbox, "q"))
    assert api.get("v1", "Namespace", "home") is None


def test_a_webhook_that_is_not_serving_is_retried_and_a_denial_is_final(sandbox, api, namespace, unique):
    kind = Widgets(conditions=False)
    api.create(kind.crd())

    def sized(size):
        return platform(unique, namespace, component("a", kind.instance("w", spec={"size": size})), timeout="1h")

    with WebhookServer(sandbox) as server:
        hook = server.configuration(unique, kind.group, ["widgets"])
        api.create(hook)
        eventually(lambda: install(sandbox, sized(0), check=True) and server.reviews)
        server.stop()
        run = Running(install, sandbox, sized(1)).until_it_says("connection refused")
        api.apply({**hook, "webhooks": [{**hook["webhooks"][0], "clientConfig": {"url": server.url, "caBundle": ""}}]})
        server.start()
        run.until_it_says("unknown authority")
        api.apply(hook)
        succeeds(run.result())
        server.deny("too large", 500)
        fails(install(sandbox, sized(2)), "component a", f"Widget {namespace}/w", "too large")


def test_a_403_fails_at_once_with_verb_and_resource(sandbox, api, namespace, unique):
    rules = [{"apiGroups": ["", "coordination.k8s.io"], "resources": ["configmaps", "leases"], "verbs": ["*"]}]
    definition = platform(
        unique, namespace, component("a", namespace_object(unique)), record_namespace=namespace, timeout="1h"
    )
    result = install(sandbox, definition, kubeconfig=api.service_account_kubeconfig(rules, namespace), preflight=False)
    fails(result, f"cannot get namespaces '{unique}'", "403")


def test_concurrency_bounds_the_requests_of_all_components(proxy, namespace, unique):
    state, guard = {"now": 0, "most": 0}, threading.Lock()

    def count(request):
        with guard:
            state["now"] += 1
            state["most"] = max(state.values())
        threading.Event().wait(0.05)
        with guard:
            state["now"] -= 1

    proxy.before(lambda request: request.method == "PATCH", count, times=None)
    parts = (component(it, *(config_map(f"{it}{n}") for n in range(6)), needs=[]) for it in "abc")
    succeeds(install(proxy, platform(unique, namespace, *parts), concurrency=3))
    assert 2 <= state["most"] <= 3


def test_a_second_run_names_the_holder_and_waits(sandbox, api, widgets, namespace, unique):
    definition = gated(unique, namespace, widgets)
    first = Running(install, sandbox, definition).until_it_says("no controller")
    holder = api.get(*LEASE, f"slipway.{unique}", "kube-system")["spec"]["holderIdentity"]
    fails(teardown(sandbox, unique, lock_timeout=0), holder, "`teardown_lock_timeout`")
    second = Running(install, sandbox, definition).until_it_says(holder)
    set_ready(api, live(api, widgets.instance("w", namespace)))
    assert [succeeds(run.result())["changed"] for run in (first, second)] == [True, False]


def test_a_run_that_loses_its_lock_stops_writing(proxy, api, widgets, namespace, unique, monkeypatch):
    monkeypatch.setattr(lock, "RENEW_SECONDS", 0.1)
    run = Running(install, proxy, gated(unique, namespace, widgets)).until_it_says("no controller")
    api.patch(*LEASE, f"slipway.{unique}", "kube-system", {"spec": {"holderIdentity": "a rival"}})
    fails(run.result(), "lost the lock", "a rival")
    assert writes(proxy) == ["PATCH widgets/w"]
    assert api.get(*LEASE, f"slipway.{unique}", "kube-system")["spec"]["holderIdentity"] == "a rival"


def test_no_write_leaves_while_the_lock_cannot_be_renewed(proxy, api, widgets, namespace, unique, monkeypatch):
    monkeypatch.setattr(lock, "LEASE_SECONDS", 3)
    monkeypatch.setattr(lock, "RENEW_SECONDS", 0.1)
    run = Running(install, proxy, gated(unique, namespace, widgets)).until_it_says("no controller")
    outage = proxy.respond(lambda request: "leases" in request.path, 503, times=None)
    eventually(lambda: outage.hits > 4)
    set_ready(api, live(api, widgets.instance("w", namespace)))
    run.until_it_says("b: applying")
    hits = outage.hits
    eventually(lambda: outage.hits > hits + 1)
    assert writes(proxy) == ["PATCH widgets/w"]
    outage.remove()
    succeeds(run.result())


def test_an_object_is_recorded_before_it_is_created(proxy, api, namespace, unique):
    seen = []
    proxy.before(
        lambda request: request.path.endswith("/configmaps/c"), lambda request: seen.append(record_of(api, unique))
    )
    succeeds(install(proxy, platform(unique, namespace, component("a", config_map("c")))))
    assert [obj["name"] for obj in seen[0]["components"][0]["objects"]] == ["c"]


def test_a_large_record_is_split_and_its_parts_are_swept(sandbox, api, namespace, unique, monkeypatch):
    monkeypatch.setattr(store, "PART_SIZE", 1000)

    def parts():
        return len(api.list("v1", "ConfigMap", "kube-system", f"slipway.dev/record-part={unique}"))

    for count in (30, 10):
        succeeds(
            install(sandbox, platform(unique, namespace, component("a", *(config_map(f"c{n}") for n in range(count)))))
        )
        record = record_of(api, unique)
        assert len(record["components"][0]["objects"]) == count
        assert parts() == len(json.dumps(record, separators=(",", ":"))) // 1000 > 0
    succeeds(teardown(sandbox, unique))
    assert parts() == 0


@pytest.mark.parametrize(
    ("data", "error"), [({"format": "2"}, "upgrade the collection"), ({"record": "{"}, "is damaged")]
)
def test_a_newer_or_damaged_record_is_refused_untouched(proxy, api, namespace, unique, data, error):
    definition = platform(unique, namespace, component("a", config_map("c")))
    succeeds(install(proxy, definition))
    api.patch("v1", "ConfigMap", f"slipway.{unique}", "kube-system", {"data": data})
    mark = len(proxy.requests)
    fails(install(proxy, definition), error)
    fails(teardown(proxy, unique), error)
    assert not any(request.is_write for request in proxy.requests[mark:])
    api.delete("v1", "ConfigMap", f"slipway.{unique}", "kube-system")
    succeeds(install(proxy, definition))
    succeeds(teardown(proxy, unique))
    assert api.get("v1", "ConfigMap", "c", namespace) is None
