# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Webhooks that cannot answer, or that will outlive their manager, and what each of them blocks."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from .._client.deadline import Deadline
from .._client.discovery import CRDS, LEASES, PODS
from .._client.errors import Forbidden
from .._client.objects import Object, dig, owner_references_of
from .._client.reader import ClusterReader, Selection
from .._values import shorten
from . import anchor
from .backend import Backend, Problem, outage_of, read_backend
from .kinds import CLUSTER_ROLES, CONFIGURATIONS
from .reach import blocks_anchors, describe_rules, intercepts
from .references import Kinds, describe, is_owned_by, resolve_kinds, why_unresolvable

_NAME_LABEL = "kubernetes.io/metadata.name"


@dataclass(frozen=True)
class Audit:
    """`problems` has one line for each webhook that has any."""

    webhooks: list[dict[str, Any]]
    problems: list[str]
    #: Why the conversion webhooks were left out, if they were.
    unaudited: str = ""


def audit(cluster: ClusterReader, names: Collection[str], deadline: Deadline) -> Audit:
    """Every webhook, or those that `names` picks by their own name or their configuration's. Nothing is called."""
    listed = [obj for resource in CONFIGURATIONS for obj in cluster.list(resource, Selection(), deadline).objects]
    unaudited = ""
    try:
        listed += filter(None, cluster.list(CRDS, Selection(), deadline, transform=_as_configuration).objects)
    except Forbidden as error:
        unaudited = f"the conversion webhooks of CRDs were not audited: {error}"
    picked = [
        (configuration, webhook)
        for configuration in listed
        for webhook in configuration.get("webhooks") or [{}]  # an empty configuration can still have a bad owner
        if not names or configuration["metadata"]["name"] in names or webhook.get("name") in names
    ]
    kinds = resolve_kinds(cluster, (configuration for configuration, _webhook in picked), deadline)
    backend_of = cache(lambda namespace, name: read_backend(cluster, namespace, name, deadline))
    is_gone = cache(lambda manager: _manager_is_gone(cluster, manager, deadline))
    anchors_in = cache(lambda namespace: _anchors_with_pod_labels(cluster, namespace, deadline))
    entries = []
    for configuration, webhook in picked:
        service = dig(webhook, "clientConfig", "service")
        backend = backend_of(service["namespace"], service["name"]) if service else None
        of_owners = list(_owner_problems(configuration, kinds, is_gone))
        if backend and backend.service and configuration["kind"] != CRDS.kind:
            of_owners += _lost_owner(configuration, backend.service, anchors_in(service["namespace"]))
        entries.append(judge(configuration, webhook, backend, of_owners))
    return Audit(entries, [_line(entry) for entry in entries if entry["problems"]], unaudited)


def _as_configuration(crd: Object) -> Object:
    """A CRD's conversion webhook in the shape of an admission webhook. Empty if it has none."""
    if dig(crd, "spec", "conversion", "strategy") != "Webhook":
        return {}
    name = crd["metadata"]["name"]
    versions = {
        *(version["name"] for version in crd["spec"]["versions"] if version["served"]),
        *(dig(crd, "status", "storedVersions") or []),
    }
    converts = [f"requests for {name} that convert between {', '.join(sorted(versions))}"] if len(versions) > 1 else []
    client = dig(crd, "spec", "conversion", "webhook", "clientConfig")
    webhook = {"name": "conversion", "clientConfig": client, "failurePolicy": "Fail", "converts": converts}
    return {"apiVersion": CRDS.api_version, "kind": CRDS.kind, "metadata": {"name": name}, "webhooks": [webhook]}


def judge(configuration: Object, webhook: Object, backend: Backend | None, of_owners: list[Problem]) -> dict[str, Any]:
    """One entry of the result. A webhook that is called by URL has no backend that we can see."""
    client = webhook.get("clientConfig") or {}
    outage = outage_of(client, backend) if backend and not backend.unreadable else None
    if backend and not (outage or client.get("caBundle")):
        outage = Problem("NoCABundle", "it has no caBundle, so its certificate cannot be verified")
    problems = [outage] if outage else []
    if backend and backend.unreadable:
        problems.append(Problem("Unknown", f"cannot tell whether it has a backend: {backend.unreadable}"))
    blocking = outage is not None and webhook.get("failurePolicy") == "Fail"
    if backend and blocking:
        problems += _deadlocks(webhook, client["service"]["namespace"], backend)
    problems += of_owners
    rules = webhook.get("converts") or describe_rules(webhook)
    return {
        "kind": configuration["kind"],
        "configuration": configuration["metadata"]["name"],
        "name": webhook.get("name"),
        "failure_policy": webhook.get("failurePolicy"),
        "service": client.get("service"),
        "url": client.get("url"),
        "owners": owner_references_of(configuration),
        "intercepts": rules,
        "blocks": rules if blocking else [],
        "misses": rules if outage and not blocking else [],
        "problems": [problem.message for problem in problems],
        "reasons": [problem.reason for problem in problems],
    }


def _deadlocks(webhook: Object, namespace: str, backend: Backend) -> Iterator[Problem]:
    """The ways in which a dead webhook stands in the way of its own repair or removal."""
    pod_labels = dig(backend.service, "spec", "selector") or {}
    home = {_NAME_LABEL: namespace, **backend.namespace_labels}
    if intercepts(webhook, "CREATE", PODS, labels=pod_labels, namespace_labels=home):
        yield Problem("BlocksOwnPods", f"its own Pods cannot be created, because {namespace} is not exempt")
    if blocks_anchors(webhook):
        yield Problem("BlocksAnchor", "no anchor can be deleted, so delete this configuration by hand")
    if intercepts(webhook, "UPDATE", LEASES, labels={}, namespace_labels={_NAME_LABEL: "kube-system"}):
        yield Problem("BlocksLeases", "Leases in kube-system cannot be renewed, which stops the control plane")


def _owner_problems(
    configuration: Object, kinds: Kinds, is_gone: Callable[[anchor.Manager], bool]
) -> Iterator[Problem]:
    for reference in owner_references_of(configuration):
        if reason := why_unresolvable(reference, configuration, kinds):
            text = f"it is never collected, because its owner {describe(reference)} can never resolve: {reason}"
            yield Problem("OwnerUnresolvable", text)
        elif reference["kind"] == CLUSTER_ROLES.kind:
            manager = anchor.manager_named_by(reference["name"])
            if manager and is_gone(manager):
                yield Problem("ManagerGone", f"its manager, {manager}, is gone, and the anchor has not been removed")


def _lost_owner(configuration: Object, service: Object, anchors: list[tuple[Object, Object]]) -> Iterator[Problem]:
    """An anchor owns the Service or stands for its Pods, and yet does not own the configuration that calls it."""
    selector = (service["spec"].get("selector") or {}).items()
    theirs = [
        role for role, labels in anchors if is_owned_by(service, role) or (selector and selector <= labels.items())
    ]
    if theirs and not any(is_owned_by(configuration, role) for role in theirs):
        yield Problem(
            "OwnerLost",
            f"it will outlive {anchor.manager_of(theirs[0])}, whose anchor does not own it. Name it in webhook_owner; "
            "if this comes back, its controller overwrites ownerReferences",
        )


def _anchors_with_pod_labels(cluster: ClusterReader, namespace: str, deadline: Deadline) -> list[tuple[Object, Object]]:
    """The anchors of the managers in a namespace, as far as this account may see them."""
    found, labelled = [], Selection(labels=f"{anchor.LABEL}={anchor.FORMAT}", metadata_only=True)
    with suppress(Forbidden):
        for role in cluster.list(CLUSTER_ROLES, labelled, deadline).objects:
            if (manager := anchor.manager_of(role)) and manager.namespace == namespace:
                workload = cluster.get(manager.resource, namespace, manager.name, deadline)
                found.append((role, dig(workload, "spec", "template", "metadata", "labels") or {}))
    return found


def _manager_is_gone(cluster: ClusterReader, manager: anchor.Manager, deadline: Deadline) -> bool:
    try:
        return anchor.manager_is_going(cluster, manager, deadline)
    except Forbidden:
        return False


def _line(entry: dict[str, Any]) -> str:
    subject = f"{entry['kind']} {entry['configuration']}" + (f", webhook {entry['name']}" if entry["name"] else "")
    if entry["blocks"]:
        effect = f". It blocks {shorten(entry['blocks'], 3, '; ')}"
    elif entry["misses"]:
        effect = f". It fails open, so it misses {shorten(entry['misses'], 3, '; ')}"
    elif entry["intercepts"] and entry["failure_policy"] == "Fail":
        effect = f". Without its backend it would block {shorten(entry['intercepts'], 3, '; ')}"
    else:
        effect = ""
    return f"{subject}: {'; '.join(entry['problems'])}{effect}."
