# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Decide whether an object is ready: the checks that every kind shares, then the rule for its kind."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import application, application_set, infrastructure, openshift, trial, workloads
from .context import Context
from .custom import custom_resource, depends_on_crd
from .override import Override
from .schema import slim_crd
from .status import Object, dig, group_of, holding, mapping, number, staleness, text
from .verdict import State, Verdict, failed, progressing, ready

__all__ = ["RULES", "Context", "is_built_in", "judge", "needs_crd", "slim_crd"]

Rule = Callable[[Object, Context], Verdict]

RULES: dict[tuple[str, str], Rule] = {
    ("", "Node"): infrastructure.node,
    ("", "PersistentVolumeClaim"): infrastructure.claim,
    ("", "Pod"): workloads.pod,
    ("", "Service"): infrastructure.service,
    ("apiextensions.k8s.io", "CustomResourceDefinition"): infrastructure.definition,
    ("apiregistration.k8s.io", "APIService"): infrastructure.api_service,
    ("apps", "DaemonSet"): workloads.daemon_set,
    ("apps", "Deployment"): workloads.deployment,
    ("apps", "ReplicaSet"): workloads.replica_set,
    ("apps", "StatefulSet"): workloads.stateful_set,
    ("apps.openshift.io", "DeploymentConfig"): workloads.deployment_config,
    ("argoproj.io", "Application"): application.application,
    ("argoproj.io", "ApplicationSet"): application_set.application_set,
    ("batch", "Job"): workloads.job,
    trial.TRIAL: trial.trial,
    (openshift.OLM, "CatalogSource"): openshift.catalog_source,
    (openshift.OLM, "ClusterServiceVersion"): openshift.service_version,
    (openshift.OLM, "Subscription"): openshift.subscription,
    ("route.openshift.io", "Route"): openshift.route,
}

# Listed one by one, because CRDs live under k8s.io too: gateway.networking, snapshot.storage.
_BUILT_IN_GROUPS = frozenset(
    f"{name}.k8s.io"
    for name in (
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "authentication",
        "authorization",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "internal.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
        "storagemigration",
    )
)
_NO_CONTEXT = Context()
_NO_OVERRIDE = Override()


def judge(obj: dict[str, Any], context: Context = _NO_CONTEXT, override: Override | None = None) -> Verdict:
    override = override or _NO_OVERRIDE
    if override.ignore_generation:
        obj = {**obj, "metadata": {**mapping(obj, "metadata"), "generation": None}}
    if verdict := _not_current(obj):
        return verdict
    if override.fail_condition and (failure := override.fail_condition.met_by(obj)):
        return failed(failure.detail)
    rule = _rule_for(obj)
    usual = _reconciliation(obj) or rule(obj, context)
    if rule is trial.trial and trial.has_bounds(override):
        return trial.within_bounds(obj, usual, override)
    if override.metrics:
        return failed("`metrics` is only for the Trials of kubeflow.org")
    asked = override.judge(obj)
    if asked is None:
        return usual
    if asked.state is State.READY:
        return asked
    # A Job is known to have failed a moment before it has the condition of that name.
    if usual.state is State.FAILED and not (override.condition and override.condition.type == "Failed"):
        return usual
    return progressing(f"{asked.message}; {usual.message}", troubled=True) if usual.troubled else asked


def needs_crd(obj: dict[str, Any]) -> bool:
    """Whether the object's CRD could change its verdict as it stands."""
    if _rule_for(obj) is not custom_resource or _not_current(obj) or _reconciliation(obj):
        return False
    return depends_on_crd(obj)


def is_built_in(group: str) -> bool:
    return group in _BUILT_IN_GROUPS or "." not in group  # a CRD's group must hold a dot


def _not_current(obj: Object) -> Verdict | None:
    if dig(obj, "metadata", "deletionTimestamp"):
        finalizers = dig(obj, "metadata", "finalizers")
        names = text(", ".join(map(str, finalizers))) if isinstance(finalizers, list) else ""
        return Verdict(State.TERMINATING, f"being deleted, held by {names}" if names else "being deleted")
    stale = staleness(obj, number(obj, "status", "observedGeneration"), "the status")
    return progressing(stale) if stale else None


def _reconciliation(obj: Object) -> Verdict | None:
    found = holding(obj, "Reconciling", "Stalled")
    if found is None:
        return None
    return failed(found.detail) if found.type.lower() == "stalled" else progressing(found.detail)


def _rule_for(obj: Object) -> Rule:
    group = group_of(obj)
    # Without an apiVersion nothing says that the kind is built in.
    built_in = is_built_in(group) and bool(obj.get("apiVersion"))
    kind = (group, text(obj, "kind"))
    return RULES.get(kind, _exists if built_in or kind in openshift.READY_ON_EXISTENCE else custom_resource)


def _exists(obj: Object, context: Context) -> Verdict:
    return ready("exists")
