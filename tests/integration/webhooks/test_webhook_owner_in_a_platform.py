"""`webhook_owner` as a component's key. No Pod starts here, so the manager has no replicas."""

import pytest

from tests.support.admission import create_dry, refusal_of
from tests.support.ansible import run_playbook
from tests.support.managers import (
    ADMISSION,
    EVERYTHING,
    MUTATING,
    VALIDATING,
    bare_pod,
    cluster_role,
    reference_to,
    workload,
)
from tests.support.objects import namespace_object
from tests.support.platforms import component, fails, install, kept, platform, record_of, succeeds, teardown, writes
from tests.support.proxy import FaultProxy
from tests.support.waiting import eventually


@pytest.fixture
def proxy(sandbox):
    with FaultProxy(sandbox) as made:
        yield made


def manager(hooked):
    return workload(hooked.name, hooked.namespace, replicas=0)


def options(hooked, **more):
    return {"manager": {"name": hooked.name}, "mutating": [hooked.name], "services": [hooked.name], **more}


def alone(hooked, *objects, owner=None, **keys):
    """A platform of one component, which holds the manager."""
    only = component("hooks", manager(hooked), *objects, webhook_owner=owner or options(hooked), **keys)
    return platform(hooked.name, hooked.namespace, only)


def deletions(proxy):
    kinds = (write.split()[1].partition("/")[0] for write in writes(proxy) if write.startswith("DELETE"))
    return list(dict.fromkeys(kinds))


def owners_of(obj):
    return obj["metadata"].get("ownerReferences", [])


def test_plan_install_second_run_repair_and_teardown(sandbox, proxy, api, hooked, namespace, no_operator):
    definition = alone(hooked, hooked.service_manifest(), hooked.configuration_manifest())
    assert succeeds(install(sandbox, definition, check=True))["changed"]
    assert not hooked.remains()

    result = succeeds(install(sandbox, definition))
    assert any(f"only deleting the Namespace {hooked.namespace}" in warning for warning in result["warnings"])
    assert owners_of(hooked.configuration()) == owners_of(hooked.service()) == [reference_to(hooked.anchor())]
    for check in (True, False):
        assert not succeeds(install(proxy, definition, check=check))["changed"]
    assert writes(proxy) == []

    api.patch(ADMISSION, MUTATING, hooked.name, None, {"metadata": {"ownerReferences": []}})
    [change] = succeeds(install(sandbox, definition))["changes"]
    assert (
        change.startswith("hooks: update the owners of its webhooks") and hooked.anchor()["metadata"]["name"] in change
    )
    assert owners_of(hooked.configuration()) == [reference_to(hooked.anchor())]

    hooked.guard(namespace)
    eventually(lambda: "failed calling webhook" in refusal_of(create_dry, api, bare_pod(namespace)))
    plan = succeeds(teardown(proxy, hooked.name, check=True))
    assert (writes(proxy), hooked.remains()) == ([], EVERYTHING)
    assert succeeds(teardown(proxy, hooked.name))["changes"] == plan["changes"]
    assert deletions(proxy)[0] == "mutatingwebhookconfigurations"
    assert (hooked.remains(), record_of(api, hooked.name)) == (set(), None)
    eventually(lambda: not refusal_of(api.create, bare_pod(namespace)))


@pytest.mark.parametrize("made_by", ["its controller", "create"])
def test_what_is_in_no_manifest_leaves_before_its_manager(proxy, hooked, made_by):
    if made_by == "its controller":
        hooked.create_configuration()
        hooked.create_service()
    awaited = [{"api_version": ADMISSION, "kind": MUTATING, "name": hooked.name}] if hooked.remains() else []
    succeeds(install(proxy, alone(hooked, owner=options(hooked, create=True), wait_for=awaited)))
    assert hooked.remains() == EVERYTHING
    succeeds(teardown(proxy, hooked.name))
    assert deletions(proxy) == ["mutatingwebhookconfigurations", "services", "clusterroles", "deployments"]
    assert not hooked.remains()


def test_a_pruned_component_takes_its_webhook_from_a_namespace_that_stays(sandbox, api, make_hooked, unique):
    hooked = make_hooked(namespace=unique)
    home = component("home", namespace_object(unique))
    backend = component("backend", manager(hooked), hooked.service_manifest())
    succeeds(install(sandbox, platform(unique, unique, home, backend)))
    hooked.create_configuration()
    succeeds(
        install(sandbox, platform(unique, unique, home, backend, component("hooks", webhook_owner=options(hooked))))
    )
    assert not succeeds(install(sandbox, platform(unique, unique, home)))["warnings"]
    assert not hooked.remains()


def test_what_is_kept_or_has_another_owner_only_loses_our_reference(sandbox, api, hooked, unique):
    other = reference_to(api.create(cluster_role(unique)))
    hooked.create_configuration(annotations={"slipway.dev/keep": "true"})
    hooked.create_configuration(VALIDATING, ownerReferences=[other])
    succeeds(install(sandbox, alone(hooked, owner=options(hooked, services=[], validating=[hooked.name]))))
    succeeds(teardown(sandbox, hooked.name))
    assert [owners_of(hooked.configuration(kind)) for kind in (MUTATING, VALIDATING)] == [[], [other]]
    assert not hooked.anchor()


def test_a_kept_component_keeps_its_webhooks_and_their_anchor(sandbox, hooked):
    succeeds(install(sandbox, alone(hooked, owner=options(hooked, create=True), keep=True)))
    assert list(kept(succeeds(teardown(sandbox, hooked.name)))) == [f"Deployment {hooked.namespace}/{hooked.name}"]
    assert owners_of(hooked.configuration()) == owners_of(hooked.service()) == [reference_to(hooked.anchor())]


def test_the_webhooks_of_somebody_elses_manager_are_left_as_they_were(sandbox, hooked):
    hooked.create_all()
    hooks = component("hooks", webhook_owner=options(hooked, validating=[hooked.name], create=True))
    succeeds(install(sandbox, platform(hooked.name, hooked.namespace, hooks)))
    assert hooked.configuration(VALIDATING)
    succeeds(teardown(sandbox, hooked.name))
    assert owners_of(hooked.configuration()) == owners_of(hooked.service()) == []
    assert not (hooked.anchor() or hooked.configuration(VALIDATING))


def test_a_changed_key_moves_the_references_and_a_removed_one_takes_them_back(sandbox, api, hooked):
    objects = (hooked.service_manifest(), hooked.configuration_manifest())
    succeeds(install(sandbox, alone(hooked, *objects)))
    home = {"owner": {"kind": "Namespace", "name": hooked.namespace}, "mutating": [hooked.name]}
    assert succeeds(install(sandbox, alone(hooked, *objects, owner=home)))["changed"]
    assert owners_of(hooked.configuration()) == [reference_to(api.get("v1", "Namespace", hooked.namespace))]
    assert owners_of(hooked.service()) == []
    eventually(lambda: not hooked.anchor())
    plain = platform(hooked.name, hooked.namespace, component("hooks", manager(hooked), *objects))
    assert succeeds(install(sandbox, plain))["changed"]
    assert owners_of(hooked.configuration()) == []
    succeeds(teardown(sandbox, hooked.name))


def test_under_argo_cd_a_namespace_as_owner_warns_and_teardown_deletes_the_configuration(sandbox, hooked):
    tracked = hooked.configuration_manifest(annotations={"argocd.argoproj.io/tracking-id": "app:x"})
    home = {"owner": {"kind": "Namespace", "name": hooked.namespace}, "mutating": [hooked.name]}
    assert "Argo CD tracks" in " ".join(succeeds(install(sandbox, alone(hooked, tracked, owner=home)))["warnings"])
    succeeds(teardown(sandbox, hooked.name))
    assert not hooked.configuration()


def test_a_bad_key_is_refused_before_any_write_and_a_missing_object_fails_the_component(proxy, hooked):
    direct = {"owner": {"kind": "Deployment", "name": hooked.name}, "validating": [hooked.name]}
    fails(install(proxy, alone(hooked, owner=direct)), "webhook_owner", "Name the workload as `manager`")
    assert writes(proxy) == []
    fails(install(proxy, alone(hooked)), "hooks", f"{MUTATING} {hooked.name} does not exist")
    succeeds(teardown(proxy, hooked.name))


def test_the_status_playbook_audits_webhooks_and_says_so_when_it_may_not(sandbox, api, hooked):
    succeeds(install(sandbox, alone(hooked, hooked.service_manifest(), hooked.configuration_manifest())))
    reader = {"apiGroups": ["", "apps", "coordination.k8s.io"], "resources": ["*"], "verbs": ["get", "list"]}
    tenant = {"slipway_connection": {"kubeconfig": api.service_account_kubeconfig([reader])}}
    status = {"import_playbook": "slipway.k8s.status"}
    run = run_playbook(sandbox, [status, {**status, "vars": tenant}], {"platform_name": hooked.name})
    assert run.rc == 0, run.output
    _before, full, partial = run.output.split("Read the platforms]")
    assert f"its Service {hooked.namespace}/{hooked.name} has no ready endpoints. It blocks CREATE of pods" in full
    assert "the webhooks were not audited" in partial
    assert "forbidden" in partial.lower()
    succeeds(teardown(sandbox, hooked.name))


def test_renaming_the_component_keeps_the_owner(sandbox, hooked):
    definition = alone(hooked, hooked.service_manifest(), hooked.configuration_manifest())
    succeeds(install(sandbox, definition))
    anchor = reference_to(hooked.anchor())
    definition["components"][-1]["name"] = "renamed"
    succeeds(install(sandbox, definition))
    assert owners_of(hooked.configuration()) == [anchor] == [reference_to(hooked.anchor())]
