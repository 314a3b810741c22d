# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The verbs, paging, discovery and retries, against a real server."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client import errors
from ansible_collections.slipway.k8s.plugins.module_utils._client import reader as reader_module
from ansible_collections.slipway.k8s.plugins.module_utils._client.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils._client.discovery import (
    CONFIG_MAPS,
    LEASES,
    NAMESPACES,
    Resource,
)
from ansible_collections.slipway.k8s.plugins.module_utils._client.reader import Selection

from tests.support.client import ample, config_map, connect, is_list, may
from tests.support.proxy import status_body
from tests.support.waiting import eventually
from tests.support.webhook import WebhookServer
from tests.support.widgets import Widgets


def names(listing):
    return [obj["metadata"]["name"] for obj in listing.objects]


def test_the_verbs(cluster, namespace):
    assert cluster.get(CONFIG_MAPS, namespace, "a", ample()) is None
    cluster.create(CONFIG_MAPS, config_map("a", namespace), ample(), dry_run=True)
    made = cluster.create(CONFIG_MAPS, config_map("a", namespace, {"k": "1"}), ample())
    cluster.update(CONFIG_MAPS, {**made, "data": {"k": "2"}}, ample())
    with pytest.raises(errors.Conflict):
        cluster.update(CONFIG_MAPS, made, ample())
    cluster.patch(CONFIG_MAPS, namespace, "a", {"data": {"m": "3"}}, ample())
    cluster.patch(CONFIG_MAPS, namespace, "a", [{"op": "add", "path": "/data/j", "value": "4"}], ample())
    with pytest.raises(errors.Conflict) as caught:
        cluster.apply(CONFIG_MAPS, config_map("a", namespace, {"k": "5"}), ample(), manager="other")
    assert [cause["field"] for cause in caught.value.causes] == [".data.k"]
    cluster.apply(CONFIG_MAPS, config_map("a", namespace, {"k": "5"}), ample(), manager="other", force=True)
    cluster.delete(CONFIG_MAPS, namespace, "a", ample(), uid=made["metadata"]["uid"], dry_run=True)
    assert cluster.get(CONFIG_MAPS, namespace, "a", ample())["data"] == {"k": "5", "m": "3", "j": "4"}
    slim = cluster.get(CONFIG_MAPS, namespace, "a", ample(), metadata_only=True)
    assert (slim["kind"], "data" in slim) == ("ConfigMap", False)
    for _ in range(2):
        assert cluster.delete(CONFIG_MAPS, namespace, "a", ample(), uid=made["metadata"]["uid"]) is None
    assert cluster.get(CONFIG_MAPS, namespace, "a", ample()) is None


def test_any_text_survives_an_apply(cluster, namespace):
    text = "".join(map(chr, [*range(0x300), 0x2028, 0x2029, 0xFEFF, 0xFFFD, 0xFFFE, 0xFFFF, 0x1F680])) + " \\/ "
    applied = cluster.apply(CONFIG_MAPS, config_map("a", namespace, {"k": text}), ample(), manager="m")
    assert applied["data"] == {"k": text}


def test_a_misspelt_field_is_refused_by_name_at_once(cluster, proxy, namespace):
    misspelt = {**config_map("a", namespace), "dta": {}}
    with pytest.raises(errors.ApiError, match="dta"):
        cluster.create(CONFIG_MAPS, misspelt, ample())
    with pytest.raises(errors.ApiError, match="dta"):
        cluster.apply(CONFIG_MAPS, misspelt, ample(), manager="m")
    assert len(proxy.requests) == 2


def test_a_delete_spares_another_object_of_the_same_name(cluster, api, namespace):
    api.create(config_map("a", namespace))
    for resource, where in ((CONFIG_MAPS, (namespace, "a")), (NAMESPACES, (None, namespace))):
        assert cluster.delete(resource, *where, ample(), uid="an-earlier-one") is None
        assert "deletionTimestamp" not in cluster.get(resource, *where, ample())["metadata"]


def test_a_delete_reports_a_change_since_or_an_object_that_lingers(cluster, api, namespace):
    uid = api.create(config_map("a", namespace, finalizers=["example.test/hold"]))["metadata"]["uid"]
    with pytest.raises(errors.Conflict):
        cluster.delete(CONFIG_MAPS, namespace, "a", ample(), uid=uid, version="1")
    lingering = cluster.delete(CONFIG_MAPS, namespace, "a", ample(), uid=uid, propagation="Foreground")
    assert set(lingering["metadata"]["finalizers"]) == {"example.test/hold", "foregroundDeletion"}


@pytest.fixture
def five(api, namespace, monkeypatch):
    monkeypatch.setattr(reader_module, "PAGE_SIZE", 2)
    for name in "abcde":
        api.create(config_map(name, namespace, labels={"ours": ""}))
    return Selection(namespace, labels="ours")


def test_a_list_is_paged_current_and_typed(cluster, proxy, five):
    listing = cluster.list(CONFIG_MAPS, five, ample())
    assert names(listing) == list("abcde")
    assert {(obj["apiVersion"], obj["kind"]) for obj in listing.objects} == {("v1", "ConfigMap")}
    assert len(proxy.requests) >= 3
    assert not any("resourceVersion" in request.query for request in proxy.requests)


def test_an_empty_page_is_not_the_end(cluster, proxy, five):
    proxy.rewrite(is_list, lambda page: {**page, "items": []}, times=1)
    assert names(cluster.list(CONFIG_MAPS, five, ample())) == list("cde")


def test_an_expired_page_starts_the_list_again(cluster, proxy, api, five):
    proxy.before(
        lambda request: "continue" in request.query, lambda _: api.delete("v1", "ConfigMap", "a", five.namespace)
    )
    proxy.respond(lambda request: "continue" in request.query, 410)
    assert names(cluster.list(CONFIG_MAPS, five, ample())) == list("bcde")


@pytest.mark.parametrize(
    ("status", "body", "error"),
    [
        (404, "<html>no such route</html>", errors.NotServed),
        (403, None, errors.Forbidden),
        (503, None, errors.Unavailable),
        (200, "<html>please log in</html>", errors.Unavailable),
    ],
)
def test_cannot_tell_is_never_absent(cluster, proxy, status, body, error):
    proxy.respond(None, status, body=body, times=None)
    with pytest.raises(error):
        cluster.get(CONFIG_MAPS, "default", "a", Deadline(0))
    with pytest.raises(error):
        cluster.delete(CONFIG_MAPS, "default", "a", Deadline(0), uid="u")
    with pytest.raises(error):
        cluster.list(CONFIG_MAPS, Selection("default"), Deadline(0))


def test_a_strangers_json_is_not_an_empty_list(cluster, proxy):
    proxy.respond(None, 200, body={"metadata": {}})
    with pytest.raises(errors.Unavailable, match="does not answer like a Kubernetes API server"):
        cluster.list(CONFIG_MAPS, Selection(), ample())


def test_an_unserved_version_is_not_absence(cluster, api, namespace):
    widgets = Widgets()
    api.create(widgets.crd())
    api.create(widgets.instance("a", namespace))
    with pytest.raises(errors.NotServed):
        cluster.get(Resource(f"{widgets.group}/v2", "Widget", "widgets", True), namespace, "a", ample())
    eventually(lambda: widgets.group in cluster.discovery.group_versions(ample()))
    assert cluster.discovery.in_any_version(f"{widgets.group}/v2", "Widget", ample()).api_version == widgets.api_version


def test_passing_faults_are_retried_and_each_try_is_guarded(cluster, proxy, namespace):
    tries, told = [], []
    cluster.before_write, cluster.transport.on_retry = tries.append, told.append
    rules = [*(proxy.respond(None, status) for status in (500, 502, 429)), proxy.drop(None), proxy.drop(None, True)]
    assert cluster.apply(CONFIG_MAPS, config_map("a", namespace), ample(), manager="m")["metadata"]["uid"]
    assert ([rule.hits for rule in rules], len(tries)) == ([1] * 5, 6)
    assert told[-1].startswith(f"cannot apply (patch) configmaps 'a' in {namespace}: no answer from {proxy.server}")


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_is_obeyed(cluster, proxy, status):
    proxy.respond(None, status, {"Retry-After": "1"})
    assert cluster.get(NAMESPACES, None, "default", ample())
    assert proxy.requests[1].time - proxy.requests[0].time >= 1


def test_a_429_holds_back_other_requests_too(cluster, proxy):
    proxy.respond(None, 429, {"Retry-After": "1"})
    with pytest.raises(errors.Unavailable):
        cluster.get(NAMESPACES, None, "default", Deadline(0))
    assert cluster.get(NAMESPACES, None, "kube-system", ample())
    assert proxy.requests[1].time - proxy.requests[0].time >= 1


def test_a_limit_bounds_requests_but_not_leases_or_watches(cluster, proxy):
    cluster.transport.limit(2)
    release = threading.Event()
    held = proxy.before(lambda request: request.path.endswith("/default"), lambda _: release.wait(60), times=None)
    with ThreadPoolExecutor(5) as pool:
        reads = [pool.submit(cluster.get, NAMESPACES, None, "default", ample()) for _ in range(5)]
        eventually(lambda: held.hits >= 2)
        assert cluster.get(LEASES, "default", "none", ample()) is None
        cluster.watch(NAMESPACES, Selection(), "0", ample()).close()
        assert held.hits == 2
        release.set()
        assert all(read.result() for read in reads)


def test_the_deadline_ends_retries_with_the_last_fault(cluster, proxy):
    proxy.respond(None, 503, {"Retry-After": "3600"}, status_body(503, message="etcd is away"), times=None)
    with pytest.raises(errors.Unavailable, match=r"cannot get namespaces 'default': etcd is away \(HTTP 503\)"):
        cluster.get(NAMESPACES, None, "default", Deadline(0.3))


def test_a_stop_ends_retries(cluster, proxy):
    deadline = Deadline()
    proxy.respond(None, 503, {"Retry-After": "3600"})
    proxy.before(None, lambda _: deadline.stop.set())
    with pytest.raises(errors.Stopped):
        cluster.get(NAMESPACES, None, "default", deadline)


def test_a_dead_server_is_named_with_its_own_cause(cluster, proxy):
    proxy.stop()
    try:
        raise KeyError("what the caller was handling")
    except KeyError:
        with pytest.raises(errors.Unavailable, match=rf"no answer from {proxy.server} \(Connection refused\)"):
            cluster.get(NAMESPACES, None, "default", Deadline(0))


def test_a_403_fails_at_once_with_verb_and_resource(proxy, api, namespace):
    reader = connect(proxy.write_kubeconfig(user={"token": api.service_account_token(may("get"), namespace)}))
    with pytest.raises(errors.Forbidden, match=f"cannot create configmaps in {namespace}: .*is forbidden"):
        reader.create(CONFIG_MAPS, config_map("a", namespace), ample())
    assert len(proxy.requests) == 1


@pytest.mark.parametrize("status", [401, 403])
def test_a_server_that_has_just_come_back_may_refuse_for_a_moment(cluster, proxy, status):
    proxy.stop()
    with pytest.raises(errors.Unavailable):
        cluster.get(NAMESPACES, None, "default", Deadline(0))
    proxy.respond(None, status, times=3)
    proxy.start()
    assert cluster.get(NAMESPACES, None, "default", ample())


def test_a_webhook_is_awaited_but_its_denial_is_final(cluster, proxy, sandbox, api, namespace, unique):
    obj = config_map("a", namespace, labels={unique: ""})
    with WebhookServer(sandbox) as hook:
        api.create(hook.configuration(unique, "", ["configmaps"], objectSelector={"matchLabels": {unique: ""}}))
        eventually(lambda: cluster.create(CONFIG_MAPS, obj, ample(), dry_run=True) and hook.reviews)
        hook.deny("not on a Friday", code=500)
        proxy.requests.clear()
        with pytest.raises(errors.ApiError, match="not on a Friday"):
            cluster.create(CONFIG_MAPS, obj, ample())
        assert len(proxy.requests) == 1
        hook.allow()
        hook.stop()
        proxy.before(lambda _: len(proxy.requests) > 3, lambda _: hook.start())
        assert cluster.create(CONFIG_MAPS, obj, ample())["metadata"]["uid"]
    api.delete("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", unique)


def test_only_the_groups_in_use_are_discovered_and_once(cluster, proxy):
    kinds = ["Deployment", "deployments", "deploy", "DaemonSet"]
    found = [cluster.resource("apps/v1", kind, ample()).kind for kind in kinds]
    assert found == ["Deployment"] * 3 + ["DaemonSet"]
    assert [request.path for request in proxy.requests] == ["/apis/apps/v1"]


def test_a_missing_kind_is_looked_for_again(cluster, api):
    with pytest.raises(errors.KindMissing, match="Deploymnt in apps/v1; did you mean 'Deployment'"):
        cluster.resource("apps/v1", "Deploymnt", ample())
    widgets = Widgets()
    with pytest.raises(errors.KindMissing):
        cluster.resource(widgets.api_version, "Widget", ample())
    api.create(widgets.crd())
    assert cluster.resource(widgets.api_version, "Widget", ample()).plural == "widgets"


def test_a_registered_group_that_answers_404_is_unavailable(cluster, proxy):
    proxy.respond(lambda request: request.path == "/apis/apps/v1", 404, times=None)
    with pytest.raises(errors.Unavailable, match="the API group apps/v1 is unavailable"):
        cluster.resource("apps/v1", "Deployment", Deadline(0))


def test_one_threads_discovery_does_not_hold_another_past_its_deadline(cluster, proxy):
    rule = proxy.respond(None, 503, times=None)
    with ThreadPoolExecutor(1) as pool:
        patient = pool.submit(cluster.resource, "apps/v1", "Deployment", ample())
        eventually(lambda: rule.hits)
        with pytest.raises(errors.Unavailable):
            cluster.resource("apps/v1", "Deployment", Deadline(0))
        assert not patient.done()
        rule.remove()
        assert patient.result().plural == "deployments"


def test_a_servers_warning_is_passed_on(cluster):
    warnings = []
    cluster.transport.on_warning = warnings.append
    cluster.read("/api/v1/componentstatuses?fieldSelector=metadata.name=none", ample())
    assert warnings == ["v1 ComponentStatus is deprecated in v1.19+"]
