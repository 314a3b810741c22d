# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Rules for the kinds of OpenShift and of the Operator Lifecycle Manager, which follow no common convention."""

from __future__ import annotations

from .context import Context
from .status import UNREPORTED, Object, conditions, dig, group_of, holding, mappings, text, was_changed
from .verdict import State, Verdict, failed, progressing, ready

OLM = "operators.coreos.com"
#: These report no readiness, and have no CRD that would say so, or one that promises conditions only for faults.
READY_ON_EXISTENCE = {
    *(("authorization.openshift.io", kind) for kind in ("Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding")),
    ("build.openshift.io", "BuildConfig"),
    ("image.openshift.io", "ImageStream"),
    ("image.openshift.io", "ImageStreamTag"),
    ("oauth.openshift.io", "OAuthClient"),
    (OLM, "OperatorGroup"),
    ("template.openshift.io", "Template"),
    ("user.openshift.io", "Group"),
    ("user.openshift.io", "User"),
}
# OLM takes a ClusterServiceVersion that failed for any other reason back to Pending, once the cause has gone.
_FINAL_REASONS = ("InstallComponentFailedNoRetry", "InvalidInstallStrategy")


def route(obj: Object, context: Context) -> Verdict:
    """A Route has no generation in its status, but each router names the host that it has judged."""
    host = text(obj, "spec", "host")
    current = [ingress for ingress in mappings(obj, "status", "ingress") if host in ("", text(ingress, "host"))]
    answers = {text(ingress, "routerName"): conditions(obj, ingress).get("admitted") for ingress in current}
    for router, admitted in answers.items():
        if admitted and admitted.status == "False":
            return progressing(f"router {router}: {admitted.detail}", troubled=True)
    if routers := [router for router, admitted in answers.items() if admitted and admitted.true]:
        return ready(f"admitted by router {', '.join(routers)}")
    return progressing(f"no router has admitted {host or 'it'} yet")


def service_version(obj: Object, context: Context) -> Verdict:
    phase, reason = text(obj, "status", "phase"), text(obj, "status", "reason")
    if phase == "Succeeded":
        return ready("phase Succeeded")
    why = ": ".join(filter(None, (reason, text(obj, "status", "message"))))
    message = f"phase {phase}{f' ({why})' if why else ''}" if phase else UNREPORTED
    if phase == "Failed" and reason in _FINAL_REASONS:
        return failed(message)
    return progressing(message, troubled=phase == "Failed")


def installed_version(obj: Object) -> str:
    """The name of a Subscription's ClusterServiceVersion. Empty for any other object."""
    return text(obj, "status", "installedCSV") if (group_of(obj), obj.get("kind")) == (OLM, "Subscription") else ""


def subscription(obj: Object, context: Context) -> Verdict:
    """AtLatestKnown says only that the ClusterServiceVersion exists. That object tells whether the operator runs."""
    state, installed = text(obj, "status", "state"), installed_version(obj)
    if (failure := holding(obj, "InstallPlanFailed")) or state == "UpgradeFailed":
        return failed(failure.detail if failure else f"state {state}")
    if trouble := holding(obj, "ResolutionFailed", "BundleUnpackFailed"):  # as while a catalog is starting
        return progressing(trouble.detail, troubled=True)
    pending, approval = holding(obj, "InstallPlanPending"), ""
    if pending and pending.reason == "RequiresApproval":
        approval = f"InstallPlan {text(obj, 'status', 'installPlanRef', 'name')} waits for approval"
    is_latest = state == "AtLatestKnown" and installed == text(obj, "status", "currentCSV")
    if not (installed and (approval or (is_latest and not holding(obj, "InstallPlanPending", "BundleUnpacking")))):
        cause = pending or holding(obj, "BundleUnpacking", "InstallPlanMissing", "CatalogSourcesUnhealthy")
        reason = f"state {state}" if state else UNREPORTED
        return progressing(approval or (cause.detail if cause else reason))
    return _installed_operator(obj, context, approval)


def _installed_operator(obj: Object, context: Context, approval: str) -> Verdict:
    """The verdict on a Subscription that has nothing more to install, unless an upgrade waits for `approval`."""
    installed = installed_version(obj)
    if not context.may_read_service_version:
        return Verdict(State.UNKNOWN, f"this account may not get its ClusterServiceVersion {installed}")
    if context.service_version is None:
        return ready(f"{installed} is installed; only its ClusterServiceVersion tells whether it runs", approval)
    version = context.service_version
    if not version or dig(version, "metadata", "deletionTimestamp"):
        return progressing(f"its ClusterServiceVersion {installed} does not exist", troubled=True)
    own = service_version(version, context)
    if own.state is State.READY and (doubt := _off_channel(obj, context, approval)):
        return doubt
    note = approval if own.state is State.READY else ""
    return Verdict(own.state, f"ClusterServiceVersion {installed}: {own.message}", own.troubled, note)


def _off_channel(obj: Object, context: Context, approval: str) -> Verdict | None:
    """The verdict on a running operator that may not be the one that the Subscription now asks for.

    The status never names its channel, and says AtLatestKnown between the steps of an upgrade too. So only the catalog
    can tell. `approval` is set while an upgrade waits for one, and then any version of the channel will do.
    """
    installed, package = installed_version(obj), context.package
    name = text(obj, "spec", "channel") or text(package, "status", "defaultChannel")
    channel = next((entry for entry in mappings(package, "status", "channels") if text(entry, "name") == name), None)
    latest = text(channel, "currentCSV")
    if channel and not approval and installed != latest:
        return progressing(f"{installed} is installed, but channel {name} is at {latest}", unproven=True)
    if not was_changed(obj):  # It has had no other channel.
        return None
    if context.package_fault:
        doubt = f"{installed} may be from an earlier channel, and {context.package_fault}"
        return Verdict(State.UNKNOWN, doubt, unproven=True)
    if package is None or installed in (latest, *(text(entry, "name") for entry in mappings(channel, "entries"))):
        return None
    if channel:
        return progressing(f"{installed} is not in channel {name}; {approval}", unproven=True)
    catalog = f"{text(obj, 'spec', 'sourceNamespace')}/{text(obj, 'spec', 'source')}"
    wanted = f"channel {name} of the package" if package else "the package"
    return progressing(f"CatalogSource {catalog} does not offer {wanted} {text(obj, 'spec', 'name')}", unproven=True)


def catalog_source(obj: Object, context: Context) -> Verdict:
    state = text(obj, "status", "connectionState", "lastObservedState")
    if state == "READY":
        return ready("its registry is READY")
    return progressing(f"its registry is {state}" if state else text(obj, "status", "message") or UNREPORTED)
