"""The lock when an answer is lost, the server is away, or another run takes over."""

import threading

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils._client.discovery import Resource
from ansible_collections.slipway.k8s.plugins.module_utils._client.errors import Unavailable
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store import lock as locking
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.lock import Lock, LockLost

from tests.support.client import ample, connect
from tests.support.objects import config_map, live
from tests.support.waiting import eventually

LEASE = ("coordination.k8s.io/v1", "Lease", "slipway.shop")
CONFIG_MAPS = Resource("v1", "ConfigMap", "configmaps", True)


def is_renewal(request):
    return request.method == "PUT" and "/leases/" in request.path


def renewals(proxy):
    """The status of each renewal. One without an answer has None."""
    return [request.status for request in proxy.requests if is_renewal(request)]


@pytest.fixture
def cluster(proxy):
    return connect(proxy.kubeconfig)


@pytest.fixture
def stop():
    return threading.Event()


@pytest.fixture
def new_lock(cluster, namespace, stop, monkeypatch):
    """Each lock stands for another process of one run."""
    monkeypatch.setattr(locking, "RENEW_SECONDS", 0.2)
    made = []

    def make():
        made.append(Lock(cluster, "shop", namespace, "this run", stop))
        return made[-1]

    yield make
    for lock in made:
        lock.stop_renewing()


@pytest.fixture
def lock(new_lock):
    held = new_lock()
    held.acquire(0, print)
    return held


@pytest.fixture
def holder(api, namespace):
    return lambda: (api.get(*LEASE, namespace) or {}).get("spec", {}).get("holderIdentity")


@pytest.fixture
def take_over(api, namespace):
    return lambda: api.patch(*LEASE, namespace, {"spec": {"holderIdentity": "another run"}})


def test_a_run_does_not_wait_for_its_own_lease_whose_answer_was_lost(proxy, new_lock, holder):
    rule = proxy.drop(lambda request: request.method == "POST", after=True)
    assert new_lock().acquire(0, print) is False
    assert (rule.hits, holder()) == (1, "this run")


def test_a_renewal_whose_answer_is_lost_does_not_lose_the_lock(proxy, api, cluster, namespace, lock, stop):
    proxy.drop(is_renewal, after=True)
    eventually(lambda: 409 in (statuses := renewals(proxy)) and 200 in statuses[statuses.index(409) :])
    cluster.create(CONFIG_MAPS, config_map("a", namespace), ample())
    assert live(api, config_map("a"), namespace) and not (lock.lost or stop.is_set())


@pytest.mark.parametrize("is_taken", [False, True])
def test_after_a_lost_answer_a_run_frees_only_its_own_lock(proxy, lock, holder, take_over, is_taken):
    lost = proxy.drop(is_renewal, after=True)
    proxy.respond(is_renewal, 503, times=None)
    eventually(lambda: lost.hits and 503 in renewals(proxy))
    if is_taken:
        take_over()
    lock.release()
    assert next(request.status for request in proxy.requests if request.method == "DELETE") == 409
    assert holder() == ("another run" if is_taken else None)


def test_nothing_is_written_while_the_lock_may_have_expired(
    proxy, api, cluster, namespace, new_lock, take_over, stop, monkeypatch
):
    monkeypatch.setattr(locking, "LEASE_SECONDS", 2)  # all of which is the margin for the clocks
    outage = proxy.respond(is_renewal, 503, times=None)
    new_lock().acquire(0, print)
    with pytest.raises(Unavailable, match="could not be renewed in time"):
        cluster.create(CONFIG_MAPS, config_map("a", namespace), Deadline(0.2))
    take_over()
    outage.remove()
    with pytest.raises(LockLost, match="another run has it now"):
        cluster.create(CONFIG_MAPS, config_map("a", namespace), ample())
    assert stop.wait(10) and not live(api, config_map("a"), namespace)


def test_a_run_that_has_lost_the_lock_neither_pauses_nor_resumes(lock, new_lock, holder, take_over, stop):
    take_over()
    with pytest.raises(LockLost, match="another run has it now"):
        lock.pause(1)
    stop.clear()  # another process resumes
    with pytest.raises(LockLost, match="another run has it now"):
        new_lock().resume()
    assert holder() == "another run"


@pytest.mark.parametrize("ending", ["resumed", "taken"])
def test_a_pause_is_held_through_a_lost_answer_until_it_ends(proxy, lock, new_lock, holder, take_over, ending):
    lock.pause(1)
    proxy.requests.clear()
    proxy.drop(is_renewal, after=True)
    holding = threading.Thread(target=new_lock().hold_during_pause, args=(1, ample()), daemon=True)
    holding.start()
    eventually(lambda: 200 in renewals(proxy))
    assert renewals(proxy)[0] is None and holding.is_alive()
    if ending == "resumed":
        new_lock().resume()
    else:
        take_over()
    holding.join(10)
    assert not holding.is_alive() and holder() == ("this run" if ending == "resumed" else "another run")
