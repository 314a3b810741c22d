# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Verdicts on the kinds of OpenShift and OLM, with statuses as their controllers write them."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._kinds.rules import judge
from ansible_collections.slipway.k8s.plugins.module_utils._readiness.context import Context

OLM = "operators.coreos.com/v1alpha1"
ROLLED_OUT = "Progressing True NewReplicationControllerAvailable"


def listed(*conditions):
    return [dict(zip(("type", "status", "reason"), it.split(), strict=False)) for it in conditions]


def made(api_version, kind, spec, status):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"generation": 2}, "spec": spec, "status": status}


def config(*conditions, pods=2, spec=(), **status):
    counters = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), pods)
    available = f"Available {bool(pods)}"
    status = {"observedGeneration": 2, "latestVersion": 1, **counters, **status}
    spec = {"replicas": 2, "triggers": [{"type": "ConfigChange"}], **dict(spec)}
    return made(
        "apps.openshift.io/v1", "DeploymentConfig", spec, {**status, "conditions": listed(available, *conditions)}
    )


def route(host, **routers):
    ingress = [{"routerName": name, "host": "a.test", "conditions": listed(*it)} for name, it in routers.items()]
    return made("route.openshift.io/v1", "Route", {"host": host}, {"ingress": ingress})


def version(phase, reason=""):
    history = [{"phase": "Succeeded", "reason": "InstallSucceeded"}]
    return made(OLM, "ClusterServiceVersion", {}, {"phase": phase, "reason": reason, "conditions": history})


def subscription(state, *conditions, installed="v1", current="v1"):
    status = {"state": state, "installedCSV": installed, "currentCSV": current, "installPlanRef": {"name": "install-x"}}
    return made(OLM, "Subscription", {}, {**status, "conditions": listed(*conditions)})


def catalog(state):
    return made(OLM, "CatalogSource", {}, {"connectionState": {"lastObservedState": state}})


def check(verdict, state, words):
    assert ("troubled" if verdict.troubled else verdict.state.value) == state, verdict
    assert words in f"{verdict.message}; {verdict.note}"


@pytest.mark.parametrize(
    ("obj", "state", "words"),
    [
        (config(ROLLED_OUT), "ready", "2/2 Pods available"),
        (config(ROLLED_OUT, pods=0, spec={"replicas": 0}), "ready", "0/0"),
        (config(ROLLED_OUT, pods=0, spec={"test": True}), "ready", "0/0"),
        (config(ROLLED_OUT, spec={"triggers": []}), "ready", "no ConfigChange trigger"),
        (config(ROLLED_OUT, observedGeneration=1), "progressing", "generation 1"),
        (config(ROLLED_OUT, readyReplicas=1), "progressing", "1/2 Pods ready"),
        (config(ROLLED_OUT, replicas=3), "progressing", "1 old Pod"),
        (config(ROLLED_OUT, spec={"paused": True}), "progressing", "it is paused"),
        (config("Progressing True ReplicationControllerUpdated"), "progressing", "has not finished"),
        (config("Progressing Unknown", updatedReplicas=0), "progressing", "Progressing=Unknown"),
        (config("Progressing False ReplicationControllerCreateError"), "progressing", "CreateError"),
        (config("Progressing False ProgressDeadlineExceeded"), "failed", "ProgressDeadlineExceeded"),
        (config("Progressing False RolloutCancelled"), "failed", "RolloutCancelled"),
        (config(pods=0, latestVersion=0, spec={"triggers": [{"type": "ImageChange"}]}), "progressing", "its image"),
        (config(pods=0, latestVersion=0, spec={"replicas": 0}), "progressing", "no rollout has started"),
        (route("a.test", default=["Admitted True", "UnservableInFutureVersions True"]), "ready", "router default"),
        (route("", default=["Admitted True"], shard=[]), "ready", "router default;"),
        (route("a.test"), "progressing", "no router has admitted a.test"),
        (route("a.test", default=[]), "progressing", "no router"),
        (route("b.test", default=["Admitted True"]), "progressing", "no router has admitted b.test"),
        (
            route("a.test", shard=["Admitted True"], default=["Admitted False HostAlreadyClaimed"]),
            "troubled",
            "Claimed",
        ),
        (version("Succeeded", "Copied"), "ready", "Succeeded"),
        (version(""), "progressing", "no controller"),
        *(
            (version(it), "progressing", it)
            for it in ("Pending", "InstallReady", "Installing", "Replacing", "Deleting")
        ),
        (version("Failed", "NoOperatorGroup"), "troubled", "NoOperatorGroup"),
        (version("Failed", "InstallComponentFailedNoRetry"), "failed", "NoRetry"),
        (subscription("AtLatestKnown"), "ready", "only its ClusterServiceVersion tells"),
        (catalog("READY"), "ready", "READY"),
        (catalog("TRANSIENT_FAILURE"), "progressing", "TRANSIENT_FAILURE"),
        (made("image.openshift.io/v1", "ImageStream", {}, {}), "ready", "exists"),
        (made("operators.coreos.com/v1", "OperatorGroup", {}, {"namespaces": [""]}), "ready", "exists"),
    ],
)
def test_an_object_by_itself(obj, state, words):
    check(judge(obj), state, words)


RUNNING = version("Succeeded")
UNAPPROVED = "InstallPlanPending True RequiresApproval"


@pytest.mark.parametrize(
    ("obj", "installed", "state", "words"),
    [
        (subscription("AtLatestKnown", "CatalogSourcesUnhealthy True", "Deprecated True"), RUNNING, "ready", "v1"),
        (subscription("AtLatestKnown"), version("Installing"), "progressing", "v1: phase Installing"),
        (subscription("AtLatestKnown"), version("Failed", "InvalidInstallStrategy"), "failed", "InvalidInstall"),
        (subscription("AtLatestKnown"), {}, "troubled", "does not exist"),
        (subscription("AtLatestKnown", "ResolutionFailed True NotSatisfiable"), RUNNING, "troubled", "NotSatisfiable"),
        (subscription("AtLatestKnown", "BundleUnpacking True"), RUNNING, "progressing", "BundleUnpacking"),
        (subscription("AtLatestKnown", current="v2"), RUNNING, "progressing", "AtLatestKnown"),
        (subscription("UpgradePending", current="v2"), RUNNING, "progressing", "UpgradePending"),
        (subscription("UpgradePending", UNAPPROVED, current="v2"), RUNNING, "ready", "install-x waits for approval"),
        (subscription("UpgradePending", UNAPPROVED, installed=""), None, "progressing", "install-x waits for approval"),
        (subscription("UpgradePending", "InstallPlanFailed True"), RUNNING, "failed", "InstallPlanFailed"),
        (subscription("UpgradeFailed"), RUNNING, "failed", "UpgradeFailed"),
        (subscription("", installed="", current=""), None, "progressing", "no controller"),
    ],
)
def test_a_subscription_with_its_service_version(obj, installed, state, words):
    check(judge(obj, Context(service_version=installed)), state, words)


def subscribed(channel, installed, *conditions, generation=2):
    obj = subscription("AtLatestKnown", *conditions, installed=installed, current=installed)
    spec = {"name": "mesh", "channel": channel, "source": "main", "sourceNamespace": "olm"}
    return {**obj, "metadata": {"generation": generation}, "spec": spec}


CHANNELS = [
    {"name": "old", "currentCSV": "v1"},
    {"name": "new", "currentCSV": "v3", "entries": [{"name": "v3"}, {"name": "v2"}]},
]
OFFERED = {"package": {"status": {"defaultChannel": "new", "channels": CHANNELS}}}
UNREADABLE = {"package_fault": "this account may not list PackageManifests"}


@pytest.mark.parametrize(
    ("obj", "known", "state", "words"),
    [
        (subscribed("old", "v1"), OFFERED, "ready", "v1"),
        (subscribed("new", "v3"), OFFERED, "ready", "v3"),
        (subscribed("new", "v1"), OFFERED, "progressing", "v1 is installed, but channel new is at v3"),
        (subscribed("", "v1"), OFFERED, "progressing", "channel new is at v3"),
        (subscribed("new", "v2", generation=1), OFFERED, "progressing", "channel new is at v3"),
        (subscribed("new", "v2", UNAPPROVED), OFFERED, "ready", "waits for approval"),
        (subscribed("new", "v1", UNAPPROVED), OFFERED, "progressing", "v1 is not in channel new; InstallPlan"),
        (subscribed("new", "v1", UNAPPROVED, generation=1), OFFERED, "ready", "waits for approval"),
        (subscribed("typo", "v1"), OFFERED, "progressing", "olm/main does not offer channel typo of the package mesh"),
        (subscribed("old", "v1"), {"package": {}}, "progressing", "olm/main does not offer the package mesh"),
        (subscribed("old", "v1", generation=1), {"package": {}}, "ready", "v1"),
        (subscribed("new", "v1"), UNREADABLE, "unknown", "may not list PackageManifests"),
        (subscribed("new", "v1", generation=1), UNREADABLE, "ready", "v1"),
    ],
)
def test_a_subscription_against_its_channel(obj, known, state, words):
    verdict = judge(obj, Context(service_version=RUNNING, **known))
    check(verdict, state, words)
    assert verdict.unproven == (state != "ready")  # no watch tells of a change in the catalog
