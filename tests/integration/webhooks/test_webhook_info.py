"""The audit, on real Services and EndpointSlices."""

import base64

import pytest

from tests.support.managers import ADMISSION, GUARDED, MUTATING, VALIDATING, reference_to
from tests.support.tasks import run_task
from tests.support.widgets import Widgets


def audit(hooked, **options):
    result = run_task(hooked.api.sandbox, "webhook_info", **{"names": [hooked.name], **options})
    assert not (result["failed"] or result["changed"]), result
    return result


def reasons(hooked, **options):
    return [webhook["reasons"] for webhook in audit(hooked, **options)["webhooks"]]


def test_a_backend_is_followed_from_missing_to_ready(hooked):
    hooked.create_configuration()
    assert audit(hooked)["problems"] == [
        f"{MUTATING} {hooked.name}, webhook pods.webhook.test: its Service {hooked.namespace}/{hooked.name} does not "
        f"exist. It blocks CREATE of pods in namespaces with {GUARDED}={hooked.name}."
    ]
    hooked.create_service()
    assert reasons(hooked) == [["NoEndpoints"]]
    hooked.set_endpoint(ready=False)
    assert reasons(hooked) == [["NoEndpoints"]]
    hooked.set_endpoint(ready=True)
    result = audit(hooked)
    assert (result["problems"], result["webhooks"][0]["blocks"]) == ([], [])


def test_a_webhook_that_covers_its_own_namespace_is_flagged(hooked):
    hooked.create_configuration()
    hooked.guard(hooked.namespace)
    assert reasons(hooked) == [["ServiceMissing", "BlocksOwnPods"]]


def test_bad_owners_are_found_even_on_an_empty_configuration(api, hooked):
    metadata = {"name": hooked.name, "ownerReferences": [reference_to(hooked.create_manager())]}
    api.create({"apiVersion": ADMISSION, "kind": VALIDATING, "metadata": metadata})
    assert reasons(hooked) == [["OwnerUnresolvable"]]
    hooked.own(mutating=[], services=[], validating=[hooked.name])
    assert reasons(hooked) == [[]]
    hooked.delete_manager()
    assert reasons(hooked) == [["ManagerGone"]]


def test_names_pick_configurations_or_webhooks(make_hooked):
    one, other = make_hooked(), make_hooked()
    one.create_configuration()
    other.create_configuration(VALIDATING, webhook={"name": f"{other.name}.webhook.test"})

    def picked(names):
        return {webhook["configuration"] for webhook in audit(one, names=names)["webhooks"]}

    assert picked([]) >= {one.name, other.name}
    assert picked([f"{other.name}.webhook.test"]) == {other.name}
    missing = audit(one, names=[one.name, "no-such-name"])
    assert missing["warnings"] == ["found no configuration or webhook named no-such-name"]
    assert {webhook["configuration"] for webhook in missing["webhooks"]} == {one.name}


def test_what_the_account_may_not_read_is_unknown_rather_than_missing(api, hooked):
    hooked.anchored()
    rule = {"apiGroups": ["admissionregistration.k8s.io"], "resources": ["*"], "verbs": ["list"]}
    (webhook,) = audit(hooked, kubeconfig=api.service_account_kubeconfig([rule]))["webhooks"]
    assert (webhook["reasons"], webhook["blocks"]) == (["Unknown"], [])


def test_a_service_webhook_needs_a_ca_bundle(hooked):
    hooked.create_service()
    hooked.set_endpoint(ready=True)
    hooked.create_configuration(ca_bundle=None)
    (webhook,) = audit(hooked)["webhooks"]
    assert (webhook["reasons"], len(webhook["blocks"])) == (["NoCABundle"], 1)


@pytest.mark.parametrize("with_service", [True, False])
def test_an_owner_that_a_controller_overwrote_is_missed(api, hooked, with_service):
    hooked.create_all().set_endpoint(ready=True)
    assert reasons(hooked) == [[]]
    hooked.own(services=[hooked.name] * with_service)
    assert reasons(hooked) == [[]]
    theirs = reference_to(api.get("v1", "Namespace", hooked.namespace))
    api.patch(ADMISSION, MUTATING, hooked.name, None, {"metadata": {"ownerReferences": [theirs]}})
    assert reasons(hooked) == [["OwnerLost"]]
    assert f"it will outlive Deployment {hooked.namespace}/{hooked.name}" in audit(hooked)["problems"][0]


def test_a_dead_conversion_webhook_is_found(api, sandbox, hooked):
    crd = Widgets(f"{hooked.name}.test").crd()
    name, first = crd["metadata"]["name"], crd["spec"]["versions"][0]
    bundle = base64.b64encode(sandbox.ca_file.read_bytes()).decode()
    client = {"service": {"namespace": hooked.namespace, "name": hooked.name}, "caBundle": bundle}
    crd["spec"]["versions"].append({**first, "name": "v9", "storage": False})
    webhook = {"clientConfig": client, "conversionReviewVersions": ["v1"]}
    crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    api.create(crd)
    try:
        assert audit(hooked, names=[name])["problems"] == [
            f"CustomResourceDefinition {name}, webhook conversion: its Service {hooked.namespace}/{hooked.name} does "
            f"not exist. It blocks requests for {name} that convert between {first['name']}, v9."
        ]
        hooked.create_service()
        hooked.set_endpoint(ready=True)
        assert reasons(hooked, names=[name]) == [[]]
    finally:
        api.delete(crd["apiVersion"], crd["kind"], name)
