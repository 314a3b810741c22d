# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The list-and-watch cache keeps the truth through whatever happens to its watch."""

import threading
from itertools import pairwise

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client import cache as cache_module
from ansible_collections.slipway.k8s.plugins.module_utils._client import errors
from ansible_collections.slipway.k8s.plugins.module_utils._client import reader as reader_module
from ansible_collections.slipway.k8s.plugins.module_utils._client.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils._client.discovery import CONFIG_MAPS
from ansible_collections.slipway.k8s.plugins.module_utils._client.reader import Selection

from tests.support.client import ample, config_map, connect, is_list, is_watch, may
from tests.support.proxy import status_body
from tests.support.waiting import eventually
from tests.support.widgets import Widgets


@pytest.fixture
def put(api, namespace):
    return lambda name, **data: api.apply(config_map(name, namespace, data, labels={"ours": ""}))


@pytest.fixture
def cache(cluster, proxy, follow, put):
    """Holds `a`, and is watching."""
    put("a")
    started = follow(cluster)
    eventually(lambda: proxy.open_watches)
    return started


@pytest.fixture
def restricted(proxy, api, namespace, monkeypatch):
    monkeypatch.setattr(cache_module, "POLL_SECONDS", 0.1)
    return lambda rules: connect(proxy.write_kubeconfig(user={"token": api.service_account_token(rules, namespace)}))


def holds(cache, *names):
    eventually(lambda: cache.synced and sorted(obj["metadata"]["name"] for obj in cache.objects()) == list(names))


def story(cache):
    signs = {(False, True): "+", (True, True): "~", (True, False): "-"}
    return [signs[bool(old), bool(new)] + (new or old)["metadata"]["name"] for old, new in cache.changes]


def sent(proxy, when):
    return [request for request in proxy.requests if when(request)]


def test_one_list_and_one_watch_from_its_version_see_everything(cluster, proxy, follow, put, api, namespace):
    put("a")
    versions = []
    proxy.rewrite(is_list, lambda page: versions.append(page["metadata"]["resourceVersion"]))
    proxy.before(is_watch, lambda _: put("between"))
    cache = follow(cluster)
    holds(cache, "a", "between")
    put("a", k="1")
    api.patch("v1", "ConfigMap", "between", namespace, {"metadata": {"labels": None}})
    eventually(lambda: story(cache) == ["+a", "+between", "~a", "-between"])
    held = cache.get(namespace, "a")
    assert (held["kind"], held["data"], "managedFields" in held["metadata"]) == ("ConfigMap", {"k": "1"}, False)
    _, watch = proxy.requests
    assert (watch.query["resourceVersion"], watch.query["allowWatchBookmarks"]) == (versions[0], "true")
    assert int(watch.query["timeoutSeconds"]) > 0


def test_one_name_is_watched_before_it_exists_with_rights_to_that_name_only(restricted, proxy, follow, put, namespace):
    cache = follow(restricted(may("list", "watch", resourceNames=["a"])), selection=Selection(namespace, "a"))
    eventually(lambda: proxy.open_watches)
    assert cache.knows(namespace, "a")
    put("b"), put("a")
    holds(cache, "a")
    assert [request.status for request in proxy.requests] == [200, 200]


@pytest.mark.parametrize("how", [{}, {"mid_event": True}, {"clean": True}, {"clean": True, "mid_event": True}])
def test_a_cut_watch_resumes_without_a_list_and_misses_nothing(cache, proxy, put, how):
    version = put("b")["metadata"]["resourceVersion"]
    holds(cache, "a", "b")
    proxy.mute_watches()
    put("c")
    assert proxy.cut_watches(**how) == 1
    eventually(lambda: story(cache) == ["+a", "+b", "+c"])
    assert len(sent(proxy, is_list)) == 1
    assert int(sent(proxy, is_watch)[-1].query["resourceVersion"]) >= int(version)


def test_an_expired_watch_lists_again_and_replaces_what_was_held(cache, proxy, put, api, namespace):
    put("b"), put("same")
    holds(cache, "a", "b", "same")
    proxy.mute_watches()
    for name in "ab":
        api.delete("v1", "ConfigMap", name, namespace)
    put("b")
    proxy.expire_watches()
    eventually(lambda: story(cache)[3:] == ["-a", "-b", "+b"])
    holds(cache, "b", "same")


@pytest.mark.parametrize("status", [status_body(410), status_body(504, message="Too large resource version: 9")])
def test_a_refused_version_lists_again(cache, proxy, put, status):
    proxy.respond(is_watch, status["code"], body=status)
    proxy.cut_watches()
    put("b")
    holds(cache, "a", "b")
    assert len(sent(proxy, is_list)) == 2


@pytest.mark.parametrize(
    "event", [*({"type": "ERROR", "object": status_body(code)} for code in (401, 403, 429, 500)), b"<html>"]
)
def test_an_error_inside_the_stream_is_ridden_out(cluster, proxy, follow, put, event):
    rule = proxy.rewrite(is_watch, lambda _: event, times=1)
    cache = follow(cluster)
    eventually(lambda: rule.hits)
    put("a")
    holds(cache, "a")
    assert len(sent(proxy, is_watch)) == 2


def test_a_bookmark_only_advances_the_version(cluster, proxy, follow, put):
    def as_bookmark(event):
        version = event["object"]["metadata"]["resourceVersion"]
        return {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": version}}}

    rule = proxy.rewrite(is_watch, as_bookmark, times=1)
    cache = follow(cluster)
    eventually(lambda: rule.hits)
    version = put("a")["metadata"]["resourceVersion"]
    eventually(lambda: int(cache._version) >= int(version))
    proxy.cut_watches()
    put("b")
    holds(cache, "b")
    assert story(cache) == ["+b"]


def test_a_large_event_arrives_whole(cache, put, namespace):
    put("b", k="é" * 400_000)
    holds(cache, "a", "b")
    assert cache.get(namespace, "b")["data"]["k"] == "é" * 400_000


def test_a_watch_that_closes_at_once_is_tried_ever_more_slowly(cluster, proxy, follow):
    rule = proxy.respond(is_watch, 200, body="", times=5)
    follow(cluster)
    eventually(lambda: proxy.open_watches)
    gaps = [later.time - earlier.time for earlier, later in pairwise(sent(proxy, is_watch))]
    assert rule.hits == 5
    assert gaps[-1] >= 0.6


@pytest.mark.parametrize("when", [is_list, is_watch])
def test_retry_after_is_obeyed_however_long(cluster, proxy, follow, when):
    proxy.respond(when, 503, {"Retry-After": "2"})
    follow(cluster)
    eventually(lambda: proxy.open_watches)
    first, second = sent(proxy, when)
    assert second.time - first.time >= 2


def test_a_silent_connection_is_given_up(cluster, proxy, follow, put, monkeypatch):
    monkeypatch.setattr(reader_module, "WATCH_GRACE_SECONDS", 1 - reader_module.WATCH_SECONDS)
    cache = follow(cluster)
    eventually(proxy.mute_watches)
    put("a")
    holds(cache, "a")


def test_the_barrier_gives_the_reason_and_the_cache_then_recovers(cluster, proxy, follow, put, namespace):
    put("a")
    rule = proxy.respond(None, 503, times=None)
    cache = follow(cluster)
    eventually(lambda: cache.fault)
    with pytest.raises(errors.Unavailable, match=f"cannot list configmaps in {namespace}: .*503"):
        cache.wait_synced(Deadline(0.1))
    assert not cache.knows(namespace, "b")
    assert not cache.is_alive(tolerance=0.5)
    rule.remove()
    cache.wait_synced(ample())
    assert (cache.fault, cache.is_alive(), story(cache)) == (None, True, ["+a"])


def test_half_a_list_is_never_shown(cluster, proxy, follow, put, monkeypatch):
    monkeypatch.setattr(reader_module, "PAGE_SIZE", 1)
    put("a"), put("b")
    release = threading.Event()
    rule = proxy.before(lambda request: "continue" in request.query, lambda _: release.wait(60))
    cache = follow(cluster)
    eventually(lambda: rule.hits)
    assert (cache.synced, cache.objects()) == (False, [])
    release.set()
    holds(cache, "a", "b")


def test_without_the_right_to_watch_it_polls_the_list(restricted, follow, put, api, namespace):
    cache = follow(restricted(may("list")))
    cache.wait_synced(ample())
    put("a")
    holds(cache, "a")
    api.delete("v1", "ConfigMap", "a", namespace)
    eventually(lambda: story(cache) == ["+a", "-a"])


def test_without_the_right_to_list_it_polls_the_names_it_was_given(restricted, follow, put, namespace):
    reader = restricted(may("get"))
    caches = [follow(reader, selection=Selection(namespace, "a")), follow(reader, names=lambda: [(namespace, "a")])]
    put("b"), put("a")
    for cache in caches:
        holds(cache, "a")
        assert (cache.knows(namespace, "a"), cache.knows(namespace, "b")) == (True, False)


def test_without_any_right_it_fails_with_verb_and_resource(restricted, follow, namespace):
    writer = restricted(may("create"))
    for verb, selection in (("list", Selection(namespace)), ("get", Selection(namespace, "a"))):
        cache = follow(writer, selection=selection)
        with pytest.raises(errors.Forbidden, match=f"cannot {verb} configmaps"):
            cache.wait_synced(ample())
        assert (cache.final, cache.is_alive()) == (True, False)


def test_a_persistent_cache_outlasts_a_refusal(cluster, proxy, follow, put, monkeypatch):
    monkeypatch.setattr(cache_module, "POLL_SECONDS", 0.1)
    put("a")
    proxy.respond(None, 403, times=2)
    holds(follow(cluster, persistent=True), "a")


def test_a_removed_crd_empties_and_ends_the_cache(cluster, follow, api, namespace):
    widgets = Widgets()
    api.create(widgets.crd())
    api.create(widgets.instance("a", namespace))
    cache = follow(cluster, cluster.resource(widgets.api_version, "Widget", ample()), Selection(namespace))
    holds(cache, "a")
    api.delete("apiextensions.k8s.io/v1", "CustomResourceDefinition", widgets.crd_name)
    eventually(lambda: cache.final, timeout=90)
    assert isinstance(cache.fault, errors.NotServed)
    assert not cache.knows(namespace, "a")


def test_a_stop_ends_the_thread_in_the_middle_of_a_watch(cluster, proxy, follow):
    before = set(threading.enumerate())
    cache = follow(cluster)
    eventually(lambda: proxy.open_watches)
    (thread,) = (thread for thread in set(threading.enumerate()) - before if thread.name == "watch configmaps")
    cache.stop()
    thread.join(30)
    assert not thread.is_alive()


def test_a_watch_leaves_the_next_write_its_open_connection(cluster, proxy, cache, namespace):
    cluster.create(CONFIG_MAPS, config_map("b", namespace), ample())
    [listing], [watch] = sent(proxy, is_list), sent(proxy, is_watch)
    assert proxy.requests[-1].port == listing.port != watch.port
