"""The MAC pool, through the real API server and two replicas."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.admission import (
    NETWORKS,
    Installation,
    create_dry,
    machine,
    machine_macs,
    macs_of,
    networked_pod,
    opted_in_namespace,
    refusal_of,
)
from tests.support.managers import bare_pod
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("macpool")
SIZE = 64
ADDRESSES = {f"02:00:00:00:00:{index:02x}" for index in range(SIZE)}
LEASE = ("coordination.k8s.io/v1", "Lease")


@pytest.fixture(scope="module")
def pool(api):
    with Installation(api, mac_pool=f"{min(ADDRESSES)}-{max(ADDRESSES)}") as installation:
        installation.start(2)
        installation.configure()
        yield installation


@pytest.fixture
def home(api, pool):
    """An opted-in Namespace. Each test finds the pool empty, which shows that the one before gave everything back."""
    eventually(lambda: not pool.claims(), 60)
    name = opted_in_namespace(api)
    eventually(
        lambda: not refusal_of(create_dry, api, pod := networked_pod(name)) and all(macs_of(create_dry(api, pod)))
    )
    yield name
    api.request("DELETE", api.path("v1", "Pod", None, name))
    eventually(lambda: not age_pending_claims(pool), 60)


def age_pending_claims(pool):
    """Let the time run out for claims that no stored object has. Returns how many claims there were."""
    claims = pool.claims().values()
    for claim in claims:
        old = {"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}}
        refusal_of(pool.api.patch, *LEASE, claim["metadata"]["name"], pool.namespace, old)
    return len(claims)


def bound_uid(pool, address):
    return pool.claims()[address]["metadata"]["annotations"].get("slipway.dev/holder-uid")


def test_a_race_for_the_whole_range_gives_each_address_once(api, pool, home):
    with ThreadPoolExecutor(16) as threads:
        refusals = list(threads.map(lambda index: refusal_of(api.create, networked_pod(home)), range(SIZE + 6)))
    pods = api.list("v1", "Pod", home)
    assert sorted(mac for pod in pods for mac in macs_of(pod)) == sorted(ADDRESSES)
    assert ["the range is full" in text for text in refusals if text] == [True] * 6
    assert all(it.metric("controller_runtime_webhook_requests_total") > 1 for it in pool.replicas)

    api.delete("v1", "Pod", pods[0]["metadata"]["name"], home)
    eventually(lambda: len(pool.claims()) == SIZE - 1)
    assert "the range is full" in refusal_of(api.create, networked_pod(home, None, None))
    eventually(lambda: not refusal_of(api.create, networked_pod(home, name="next")))
    assert macs_of(api.get("v1", "Pod", "next", home)) == macs_of(pods[0])


def test_a_pod_keeps_its_other_fields_and_its_own_address(api, pool, home):
    networks = [{"name": "a", "ips": ["192.0.2.1"]}, {"name": "b", "namespace": "other", "mac": "0A:00:00:00:00:01"}]
    pod = api.create(bare_pod(home, annotations={NETWORKS: json.dumps(networks)}))
    given, own = json.loads(pod["metadata"]["annotations"][NETWORKS])
    assert given.pop("mac") in ADDRESSES
    assert [given, own] == [{**networks[0], "namespace": home}, networks[1]]
    eventually(lambda: bound_uid(pool, "0a:00:00:00:00:01") == pod["metadata"]["uid"])


def test_a_duplicate_is_refused_however_it_is_spelled_and_claims_nothing(api, pool, home):
    first = api.create(networked_pod(home, "0a:00:00:00:00:ab", name="first"))
    for spelling in ("0A:00:00:00:00:AB", "0a-00-00-00-00-ab", "0a00.0000.00ab", "0A00000000AB"):
        message = refusal_of(api.create, networked_pod(home, "0a:00:00:00:00:01", spelling, None))
        assert "0a:00:00:00:00:ab is already" in message
        assert f"Pod {home}/first" in message
    assert "is already" in refusal_of(api.create, bare_pod(home, annotations=first["metadata"]["annotations"]))
    assert "is already" in refusal_of(create_dry, api, networked_pod(home, "0a:00:00:00:00:ab"))
    assert "already exists" in refusal_of(api.create, networked_pod(home, "0a:00:00:00:00:ab", name="first"))
    stranger = networked_pod(opted_in_namespace(api), "0a:00:00:00:00:ab")
    assert "an object in another namespace" in eventually(lambda: refusal_of(create_dry, api, stranger))
    assert set(pool.claims()) == {"0a:00:00:00:00:ab"}

    age_pending_claims(pool)  # the namesake left it pending; the live read finds the Pod that has it
    eventually(lambda: bound_uid(pool, "0a:00:00:00:00:ab") == first["metadata"]["uid"])


def test_of_many_that_ask_for_one_address_at_once_one_gets_it(api, pool, home):
    pod = networked_pod(home, "0a:00:00:00:00:02")
    with ThreadPoolExecutor(12) as threads:
        refusals = list(threads.map(lambda index: refusal_of(api.create, pod), range(12)))
    assert sorted("is already" in text for text in refusals) == [False] + [True] * 11


def test_a_dry_run_claims_nothing(api, pool, home):
    assert macs_of(create_dry(api, networked_pod(home, None, "0a:00:00:00:00:03")))[0] in ADDRESSES
    assert not pool.claims()


def test_an_address_that_was_never_stored_comes_back_only_after_its_time(api, pool, home):
    invalid = networked_pod(home, "0a:00:00:00:00:04")
    invalid["spec"]["containers"][0]["name"] = "Not Valid"
    assert "is invalid" in refusal_of(api.create, invalid)
    witness = api.create(networked_pod(home))
    eventually(lambda: bound_uid(pool, macs_of(witness)[0]))
    assert "reserved for a new Pod" in refusal_of(api.create, networked_pod(home, "0a:00:00:00:00:04"))
    age_pending_claims(pool)
    eventually(lambda: set(pool.claims()) == set(macs_of(witness)))


def test_pods_that_go_before_their_claim_is_bound_free_it_at_once(api, pool, home):
    def come_and_go(index):
        api.create(networked_pod(home, name=f"brief-{index}"))
        api.delete("v1", "Pod", f"brief-{index}", home)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(come_and_go, range(24)))
    eventually(lambda: not pool.claims(), 60)


def test_a_pod_keeps_its_claim_when_its_annotation_is_edited(api, pool, home):
    edited, witness = (api.create(networked_pod(home)) for _ in range(2))
    eventually(lambda: bound_uid(pool, macs_of(edited)[0]))
    api.patch("v1", "Pod", edited["metadata"]["name"], home, {"metadata": {"annotations": None}})
    api.delete("v1", "Pod", witness["metadata"]["name"], home)
    eventually(lambda: set(pool.claims()) == set(macs_of(edited)))
    assert "in use by" in refusal_of(api.create, networked_pod(home, *macs_of(edited)))


def test_only_namespaces_that_opt_in_are_served_but_every_address_counts(api, pool, home, namespace):
    for outside in (namespace, opted_in_namespace(api, runlevel="0")):
        assert macs_of(create_dry(api, networked_pod(outside))) == [None]
    *taken, free = sorted(ADDRESSES)
    api.create(networked_pod(namespace, *taken, name="old"))
    try:
        eventually(lambda: all(macs_of(create_dry(api, networked_pod(home))) == [free] for _ in range(6)))
        assert "in use by" in refusal_of(api.create, networked_pod(home, taken[0]))
    finally:
        api.delete("v1", "Pod", "old", namespace)


def test_virtual_machines_keep_gain_and_free_addresses_by_interface(api, pool, home):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "kubevirt.io",
        "scope": "Namespaced",
        "names": {"kind": "VirtualMachine", "plural": "virtualmachines"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    crd = ("apiextensions.k8s.io/v1", "CustomResourceDefinition", "virtualmachines.kubevirt.io")
    api.create({"apiVersion": crd[0], "kind": crd[1], "metadata": {"name": crd[2]}, "spec": spec})
    try:
        first = machine_macs(api.apply(machine("vm", home, pod=None, plain=None, blue=None)))
        assert first["plain"] is None
        assert len({first["pod"], first["blue"]} & ADDRESSES) == 2
        eventually(lambda: bound_uid(pool, first["blue"]))
        assert f"VirtualMachine {home}/vm" in refusal_of(api.create, networked_pod(home, first["blue"]))

        second = machine_macs(api.apply(machine("vm", home, red=None, pod=None)))
        assert second["pod"] == first["pod"]
        eventually(lambda: set(pool.claims()) == set(second.values()))
        assert "is already" in refusal_of(api.apply, machine("other", home, blue=second["red"].upper()))
    finally:
        api.delete(*crd)
    eventually(lambda: not pool.claims())


def test_addresses_survive_a_restart_of_every_replica(api, pool, home):
    kept = api.create(networked_pod(home, *[None] * (SIZE - 1)))
    gone = api.create(networked_pod(home, name="gone"))
    eventually(lambda: bound_uid(pool, macs_of(gone)[0]))
    for replica in pool.replicas:
        assert replica.terminate() == 0
    api.delete("v1", "Pod", "gone", home)
    pool.replicas.clear()
    pool.start(2)
    eventually(lambda: not refusal_of(api.create, networked_pod(home, name="new")), 60)
    assert set(macs_of(api.get("v1", "Pod", "new", home))) == ADDRESSES - set(macs_of(kept))


@pytest.mark.parametrize("phase", ["Failed", "Succeeded"])
def test_a_pod_that_has_ended_holds_no_address(api, pool, home, phase):
    address = min(ADDRESSES)
    first = api.create(networked_pod(home, address, name="first"))
    eventually(lambda: bound_uid(pool, address) == first["metadata"]["uid"])
    assert "already in use" in refusal_of(api.create, networked_pod(home, address))
    api.patch("v1", "Pod", "first", home, {"status": {"phase": phase}}, "status")
    retry = api.create(networked_pod(home, address))
    eventually(lambda: bound_uid(pool, address) == retry["metadata"]["uid"])
    api.patch("v1", "Pod", retry["metadata"]["name"], home, {"status": {"phase": phase}}, "status")
    eventually(lambda: not pool.claims())


@pytest.mark.parametrize("name", ["network-status", "networks-status"])
def test_a_pod_that_is_already_attached_gets_no_address(api, pool, home, name):
    pod = networked_pod(home)
    pod["metadata"]["annotations"][f"k8s.v1.cni.cncf.io/{name}"] = "[]"
    assert macs_of(api.create(pod)) == [None]
