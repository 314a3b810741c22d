# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Platforms on a sandbox that imitates OpenShift."""

import re

import pytest

from tests.support import openshift
from tests.support.api import Api
from tests.support.background import Running
from tests.support.client import connect, whoami
from tests.support.objects import config_map, manifest, namespace_object, secret
from tests.support.openshift import KINDS
from tests.support.platforms import component, fails, install, kept, platform, succeeds, teardown
from tests.support.proxy import FaultProxy
from tests.support.tasks import run_task
from tools.sandbox import ControlPlane

pytestmark = pytest.mark.xdist_group("openshift")


@pytest.fixture(scope="module")
def admin():
    """A control plane of its own, because OpenShift's API groups change what counts as a default object."""
    with ControlPlane() as started:
        api = Api(started)
        openshift.serve_kinds(api)
        yield api


@pytest.fixture
def cluster(admin):
    with FaultProxy(admin.sandbox) as proxy:
        openshift.serve_processed_templates(proxy)
        yield proxy


@pytest.fixture
def tenant(admin, cluster):
    """The options of an account that has one project, and may request more."""
    rule = {"apiGroups": ["project.openshift.io"], "resources": ["projectrequests"], "verbs": ["create"]}
    kubeconfig = cluster.write_kubeconfig(user={"token": admin.service_account_token([rule])})
    user, home = whoami(connect(kubeconfig))["username"], admin.create_namespace()
    admin.create(openshift.binding("admin", home, "admin", {"kind": "User", "name": user}))
    openshift.grant_projects(cluster, admin, user)
    return {"kubeconfig": kubeconfig, "record_namespace": home}


def in_its_own_namespace(name, *objects, **keys):
    return platform(name, name, component("a", config_map("a"), *objects, create_namespace=True, **keys))


def test_default_objects_do_not_keep_a_namespace_but_a_strangers_template_does(cluster, admin, unique):
    template = KINDS["Template"]
    succeeds(install(cluster, in_its_own_namespace(unique, template.instance("ours"))))
    assert admin.get(template.api_version, "Template", "ours", unique)
    openshift.furnish(admin, unique)
    admin.create(template.instance("theirs", unique))
    admin.create(secret("builder-dockercfg-mine", unique, key="value"))
    reason = kept(succeeds(teardown(cluster, unique)))[f"Namespace {unique}"]
    assert set(re.findall(rf"(\w+) {unique}/([\w-]+)", reason)) == {
        ("Secret", "builder-dockercfg-mine"),
        ("Template", "theirs"),
    }

    admin.delete(template.api_version, "Template", "theirs", unique)
    admin.delete("v1", "Secret", "builder-dockercfg-mine", unique)
    assert kept(succeeds(teardown(cluster, unique))) == {}
    assert admin.get("v1", "Namespace", unique) is None


def test_a_platform_may_add_to_the_builder_of_its_own_namespace(cluster, admin, unique):
    succeeds(install(cluster, in_its_own_namespace(unique)))
    openshift.furnish(admin, unique)
    builder = manifest("v1", "ServiceAccount", "builder", secrets=[{"name": "git"}])
    succeeds(install(cluster, in_its_own_namespace(unique, builder)))
    assert kept(succeeds(teardown(cluster, unique, check=True))) == {}


def test_elsewhere_an_account_named_deployer_keeps_its_namespace(sandbox, api, unique):
    succeeds(install(sandbox, in_its_own_namespace(unique)))
    api.create(manifest("v1", "ServiceAccount", "deployer", unique))
    assert f"ServiceAccount {unique}/deployer" in kept(succeeds(teardown(sandbox, unique)))[f"Namespace {unique}"]


def test_a_tenant_requests_its_namespace_as_a_project(cluster, admin, tenant, unique):
    definition = in_its_own_namespace(unique, secret("s", key="a-long-value"))
    planned = succeeds(install(cluster, definition, check=True, **tenant))
    assert "requested as a project" in "\n".join(planned["changes"])
    assert not any(map(openshift.is_project_request, cluster.requests))

    installed = succeeds(install(cluster, definition, approved_plan=planned["plan"], **tenant))
    assert installed["summary"]["counts"] == planned["summary"]["counts"]
    assert admin.get("v1", "Secret", "s", unique)
    assert not succeeds(install(cluster, definition, **tenant))["changed"]

    succeeds(teardown(cluster, unique, **tenant))
    assert admin.get("v1", "Secret", "s", unique) is None
    assert "deletionTimestamp" not in admin.get("v1", "Namespace", unique)["metadata"]


def test_a_tenant_is_told_of_a_name_that_is_taken_and_of_a_manifest_that_it_may_not_apply(
    cluster, admin, tenant, unique
):
    declared = platform(unique, unique, component("a", namespace_object(unique)))
    fails(install(cluster, declared, **tenant), "nothing was changed", "create, patch namespaces")
    admin.create_namespace(unique)
    taken = install(cluster, in_its_own_namespace(unique, timeout=3), **tenant)
    fails(taken, f"the project {unique} exists, but this account may not read it")


def test_a_subscription_is_ready_when_its_operator_is(cluster, admin):
    namespace = admin.create_namespace()

    def report(kind, name, **status):
        admin.patch(KINDS[kind].api_version, kind, name, namespace, {"status": status}, "status")

    admin.create(KINDS["Subscription"].instance("mesh", namespace))
    admin.create(KINDS["ClusterServiceVersion"].instance("mesh.v2", namespace))
    report("ClusterServiceVersion", "mesh.v2", phase="Installing")
    report("Subscription", "mesh", state="AtLatestKnown", currentCSV="mesh.v2", installedCSV="mesh.v2")
    target = {"api_version": KINDS["Subscription"].api_version, "kind": "Subscription", "namespace": namespace}
    waiting = Running(run_task, cluster, "wait_ready", **target, name="mesh", timeout=100)
    waiting.until_it_says("ClusterServiceVersion mesh.v2: phase Installing")
    report("ClusterServiceVersion", "mesh.v2", phase="Succeeded")
    assert "ClusterServiceVersion mesh.v2: phase Succeeded" in succeeds(waiting.result())["history"][-1]

    rule = {"apiGroups": [openshift.OLM], "resources": ["subscriptions"], "verbs": ["get", "list", "watch"]}
    blind = admin.service_account_kubeconfig([rule])
    unproven = run_task(cluster, "wait_ready", **target, name="mesh", timeout=0, kubeconfig=blind)
    fails(unproven, "this account may not get its ClusterServiceVersion mesh.v2")


def test_a_subscription_does_not_pass_for_its_old_channel(cluster, admin):
    namespace, api_version = admin.create_namespace(), KINDS["Subscription"].api_version
    openshift.offer(admin, namespace, "mesh", "main", old=["mesh.v1"], same=["mesh.v1"], new=["mesh.v3", "mesh.v2"])
    target = {"api_version": api_version, "kind": "Subscription", "namespace": namespace, "name": "mesh"}

    def subscribed(channel, source="main", **keys):
        spec = {"name": "mesh", "channel": channel, "source": source, "sourceNamespace": "olm"}
        mesh = component("mesh", KINDS["Subscription"].instance("mesh", spec=spec), **{"timeout": 1, **keys})
        return install(cluster, platform(namespace, namespace, mesh))

    def olm_installs(name):
        admin.create(KINDS["ClusterServiceVersion"].instance(name, namespace))
        admin.patch(api_version, "ClusterServiceVersion", name, namespace, {"status": {"phase": "Succeeded"}}, "status")
        status = {"state": "AtLatestKnown", "currentCSV": name, "installedCSV": name}
        admin.patch(api_version, "Subscription", "mesh", namespace, {"status": status}, "status")

    succeeds(subscribed("old", wait=False, timeout=60))
    olm_installs("mesh.v1")
    succeeds(subscribed("same", timeout=60))  # OLM writes nothing, since there is nothing to install
    fails(subscribed("same", source="starting"), "CatalogSource olm/starting does not offer the package mesh")
    fails(subscribed("new"), "mesh.v1 is installed, but channel new is at mesh.v3")

    olm_installs("mesh.v2")
    waiting = Running(run_task, cluster, "wait_ready", **target, timeout=100)
    waiting.until_it_says("mesh.v2 is installed, but channel new is at mesh.v3")
    olm_installs("mesh.v3")
    assert "mesh.v3: phase Succeeded" in succeeds(waiting.result())["history"][-1]

    blind = admin.service_account_kubeconfig([{"apiGroups": [openshift.OLM], "resources": ["*"], "verbs": ["*"]}])
    fails(run_task(cluster, "wait_ready", **target, timeout=0, kubeconfig=blind), "may not list PackageManifests")


def test_an_override_needs_no_rights_beyond_the_subscription(cluster, admin):
    namespace, api_version = admin.create_namespace(), KINDS["Subscription"].api_version
    admin.create(KINDS["Subscription"].instance("mesh", namespace))
    admin.patch(api_version, "Subscription", "mesh", namespace, {"spec": {"channel": "new"}})
    status = {"state": "AtLatestKnown", "currentCSV": "mesh.v1", "installedCSV": "mesh.v1"}
    admin.patch(api_version, "Subscription", "mesh", namespace, {"status": status}, "status")
    rule = {"apiGroups": [openshift.OLM], "resources": ["subscriptions"], "verbs": ["get", "list", "watch"]}
    target = {"api_version": api_version, "kind": "Subscription", "namespace": namespace, "name": "mesh"}
    field, account = {"path": "status.state", "equals": "AtLatestKnown"}, admin.service_account_kubeconfig([rule])
    assert succeeds(run_task(cluster, "wait_ready", **target, field=field, timeout=0, kubeconfig=account))["ready"]
