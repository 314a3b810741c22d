"""An object that somebody else changes just as a teardown removes its finalizer."""

import time

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.execute.writer import deletion

from tests.support.objects import config_map, live, manifest
from tests.support.platforms import component, fails, install, platform, record_of, succeeds, teardown

NAMED, OTHER = "named.test/hold", "other.test/hold"
HELD = config_map("held")


def is_removal(request):
    return request.method == "PATCH" and request.path.endswith("/configmaps/held")


@pytest.fixture
def set_finalizers(api, namespace):
    return lambda *names: api.patch("v1", "ConfigMap", "held", namespace, {"metadata": {"finalizers": names}})


@pytest.fixture
def remove(proxy, namespace, unique, set_finalizers):
    succeeds(install(proxy, platform(unique, namespace, component("a", HELD))))
    set_finalizers(NAMED)
    proxy.requests.clear()
    return lambda: teardown(proxy, unique, timeout=0.3, remove_finalizers=[NAMED])


def removals(proxy):
    return [request.status for request in proxy.requests if is_removal(request)]


def test_a_finalizer_that_its_controller_has_just_removed_is_not_put_back(
    proxy, api, namespace, remove, set_finalizers
):
    set_finalizers(NAMED, OTHER)
    proxy.before(is_removal, lambda request: (set_finalizers(NAMED), time.sleep(0.4)))  # longer than the timeout
    succeeds(remove())
    assert removals(proxy) == [409, 200] and not live(api, HELD, namespace)


def test_an_object_that_has_just_gone_is_no_error(proxy, api, unique, remove, set_finalizers):
    proxy.before(is_removal, lambda request: set_finalizers())
    succeeds(remove())
    assert removals(proxy) == [404] and record_of(api, unique) is None


def test_a_new_object_of_the_same_name_keeps_its_finalizer(proxy, api, namespace, remove, set_finalizers):
    def replace(request):
        set_finalizers()
        api.create(manifest("v1", "ConfigMap", "held", namespace))
        set_finalizers(NAMED)

    proxy.before(is_removal, replace)
    succeeds(remove())
    metadata = live(api, HELD, namespace)["metadata"]
    assert removals(proxy) == [409] and metadata["finalizers"] == [NAMED] and "deletionTimestamp" not in metadata


def test_conflicts_without_end_fail_the_run(proxy, api, namespace, unique, remove, monkeypatch):
    monkeypatch.setattr(deletion, "_STRIPPING_SECONDS", 2)
    proxy.respond(is_removal, 409, times=None)
    fails(remove(), "injected by the test")
    assert len(removals(proxy)) > 1 and live(api, HELD, namespace) and record_of(api, unique)
