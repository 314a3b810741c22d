"""The operator's anchor reconciler, under the role's RBAC, with the real garbage collector."""

import time

import pytest

from tests.support.admission import NAME, Installation, create_dry, refusal_of
from tests.support.api import RBAC, Api
from tests.support.managers import EVERYTHING, bare_pod, cluster_role, workload
from tests.support.proxy import FaultProxy
from tests.support.waiting import eventually

pytestmark = pytest.mark.xdist_group("anchors")
HOLD = {"metadata": {"finalizers": ["test/hold"]}}


@pytest.fixture
def installation(api):
    with Installation(api) as made:
        yield made


def outlast_the_grace(witness):
    """Once a manager that was deleted last has lost its webhooks, every earlier grace is over."""
    witness.delete_manager()
    eventually(lambda: not witness.remains(), 60)


def test_webhooks_go_with_their_manager_and_with_nothing_less(api, installation, make_hooked, namespace):
    home = api.create_namespace()
    deleted = [make_hooked(namespace=home, kind=kind).anchored() for kind in ("Deployment", "StatefulSet", "DaemonSet")]
    early, held, scaled, rolled, replaced, witness = (make_hooked(namespace=home).anchored() for _ in range(6))
    stuck = make_hooked().anchored()
    deleted[0].guard(namespace)
    eventually(lambda: "failed calling webhook" in refusal_of(create_dry, api, bare_pod(namespace)))
    early.delete_manager()
    installation.start(2)
    installation.replicas[0].kill()
    installation.start()

    api.patch("apps/v1", "Deployment", scaled.name, home, {"spec": {"replicas": 0}})
    api.patch("apps/v1", "Deployment", rolled.name, home, {"spec": {"template": {"metadata": {"labels": {"v": "2"}}}}})
    replaced.delete_manager()
    time.sleep(0.5)
    replaced.create_manager()
    api.patch("apps/v1", "Deployment", held.name, home, HOLD)
    for hooked in (*deleted, held):
        hooked.delete_manager()
    # This Namespace never finishes terminating, and its manager stays, so only the operator can act.
    api.patch("apps/v1", "Deployment", stuck.name, stuck.namespace, HOLD)
    api.delete("v1", "Namespace", stuck.namespace)
    outlast_the_grace(witness)

    for hooked in (*deleted, early, held, stuck):
        eventually(lambda hooked=hooked: not hooked.remains())
    assert [hooked.remains() for hooked in (scaled, rolled, replaced)] == [EVERYTHING] * 3
    reasons = {it["manager"]: it["reason"] for replica in installation.replicas for it in replica.logged("deleted an")}
    assert reasons[f"Deployment {stuck.namespace}/{stuck.name}"] == "its Namespace is being deleted"
    eventually(lambda: not refusal_of(api.create, bare_pod(namespace)))


def test_webhooks_stay_for_as_long_as_orphaned_pods_answer(installation, make_hooked, namespace):
    orphaned, witness = (make_hooked(namespace=namespace).anchored() for _ in range(2))
    orphaned.set_endpoint(ready=True)
    operator = installation.start()
    orphaned.delete_manager()
    outlast_the_grace(witness)
    assert orphaned.remains() == EVERYTHING
    orphaned.set_endpoint(ready=False)
    eventually(lambda: not orphaned.remains(), 60)

    for result in ("success", "requeue_after"):
        assert operator.metric("controller_runtime_reconcile_total", controller="anchors", result=result) > 0
    assert operator.metric("leader_election_master_status", name=NAME) == 1


def test_an_error_or_a_lying_watch_proves_nothing(sandbox, api, installation, make_hooked, namespace):
    *unproven, alive, witness = (make_hooked(namespace=namespace).anchored() for _ in range(5))

    def reads_of(hooked):
        return lambda request: request.path.endswith(f"/deployments/{hooked.name}")

    def hide(listing):
        if "items" in listing:
            listing["items"] = [it for it in listing["items"] if it["metadata"]["name"] != alive.name]

    with FaultProxy(sandbox) as proxy:
        rules = [
            proxy.respond(reads_of(unproven[0]), 503, times=None),
            proxy.respond(reads_of(unproven[1]), 403, times=None),
            proxy.respond(reads_of(unproven[2]), 404, body="404 page not found", times=None),
        ]
        proxy.rewrite(lambda request: request.path.endswith("/deployments") and not request.is_watch, hide)
        installation.start(through=proxy)
        for hooked in unproven:
            hooked.delete_manager()
        outlast_the_grace(witness)
        assert all(rule.hits for rule in rules)
        assert any(map(reads_of(alive), proxy.requests))
        assert [hooked.remains() for hooked in (*unproven, alive)] == [EVERYTHING] * 4


def test_the_operator_may_delete_anchors_and_no_other_role(api, installation, hooked, unique):
    operator = Api(api.sandbox, installation.token)
    hooked.anchored()
    api.create(cluster_role(unique))
    labelled = {"metadata": {"labels": {"slipway.dev/anchor": "v1"}}}
    assert "forbidden" in refusal_of(operator.delete, f"{RBAC}/v1", "ClusterRole", unique)
    assert "forbidden" in refusal_of(operator.patch, f"{RBAC}/v1", "ClusterRole", unique, None, labelled)
    assert "forbidden" in refusal_of(
        operator.delete, "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", hooked.name
    )
    eventually(lambda: not refusal_of(operator.delete, f"{RBAC}/v1", "ClusterRole", hooked.anchor_name))


def test_an_operator_that_ends_takes_its_own_webhooks_only_if_its_deployment_went(api, installation, make_hooked):
    own, other = make_hooked(namespace=installation.namespace), make_hooked().anchored()
    own.create_service()
    own.create_configuration()
    api.create(workload(NAME, own.namespace))
    own.anchor_name = own.own(manager={"name": NAME, "namespace": own.namespace})["anchor"]
    installation.start(2)
    restarted, last = installation.replicas
    eventually(lambda: other.own()["operator_running"])

    assert restarted.terminate() == 0
    assert own.remains() == EVERYTHING
    api.delete("apps/v1", "Deployment", NAME, own.namespace)
    assert last.terminate() == 0
    eventually(lambda: not own.remains())
    assert other.remains() == EVERYTHING
