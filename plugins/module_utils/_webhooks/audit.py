# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Webhooks that cannot answer, or that will outlive their manager, and what each of them blocks."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from .._client.cluster import Cluster, Selection
from .._client.deadline import Deadline
from .._client.discovery import LEASES, NAMESPACES, PODS
from .._client.errors import Forbidden
from .._client.objects import Object, dig, labels_of
from .._values import shorten
from . import anchor
from .kinds import CLUSTER_ROLES, CONFIGURATIONS, ENDPOINT_SLICES, SERVICES
from .reach import blocks_anchors, describe_rules, intercepts
from .references import Kinds, describe, references_of, resolve_kinds, why_unresolvable

_NAME_LABEL = "kubernetes.io/metadata.name"


class Problem(NamedTuple):
    reason: str
    message: str


@dataclass(frozen=True)
class Backend:
    """What stands behind a Service's name. `unreadable` is why we could not tell."""

    service: Object | None = None
    slices: list[Object] = field(default_factory=list)
    namespace_labels: dict[str, str] = field(default_factory=dict)
    unreadable: str = ""


@dataclass(frozen=True)
class Audit:
    """`problems` has one line for each webhook that has any."""

    webhooks: list[dict[str, Any]]
    problems: list[str]


def audit(cluster: Cluster, names: Collection[str], deadline: Deadline) -> Audit:
    """Every webhook, or those that `names` picks by their own name or their configuration's. Nothing is called."""
    listed = [obj for resource in CONFIGURATIONS for obj in cluster.list(resource, Selection(), deadline).objects]
    picked = [
        (configuration, webhook)
        for configuration in listed
        for webhook in configuration.get("webhooks") or [{}]  # an empty configuration can still have a bad owner
        if not names or configuration["metadata"]["name"] in names or webhook.get("name") in names
    ]
    kinds = resolve_kinds(cluster, (configuration for configuration, _webhook in picked), deadline)
    backend_of = cache(lambda namespace, name: _read_backend(cluster, namespace, name, deadline))
    is_gone = cache(lambda manager: _manager_is_gone(cluster, manager, deadline))
    entries = []
    for configuration, webhook in picked:
        service = dig(webhook, "clientConfig", "service")
        backend = backend_of(service["namespace"], service["name"]) if service else None
        entries.append(judge(configuration, webhook, backend, list(_owner_problems(configuration, kinds, is_gone))))
    return Audit(entries, [_line(entry) for entry in entries if entry["problems"]])


def judge(configuration: Object, webhook: Object, backend: Backend | None, of_owners: list[Problem]) -> dict[str, Any]:
    """One entry of the result. A webhook that is called by URL has no backend that we can see."""
    client = webhook.get("clientConfig") or {}
    outage = _outage(client, backend) if backend and not backend.unreadable else None
    problems = [outage] if outage else []
    if backend and backend.unreadable:
        problems.append(Problem("Unknown", f"cannot tell whether it has a backend: {backend.unreadable}"))
    blocking = outage is not None and webhook.get("failurePolicy") == "Fail"
    if backend and blocking:
        problems += _deadlocks(webhook, client["service"]["namespace"], backend)
    problems += of_owners
    rules = describe_rules(webhook)
    return {
        "kind": configuration["kind"],
        "configuration": configuration["metadata"]["name"],
        "name": webhook.get("name"),
        "failure_policy": webhook.get("failurePolicy"),
        "service": client.get("service"),
        "url": client.get("url"),
        "owners": references_of(configuration),
        "intercepts": rules,
        "blocks": rules if blocking else [],
        "misses": rules if outage and not blocking else [],
        "problems": [problem.message for problem in problems],
        "reasons": [problem.reason for problem in problems],
    }


def _outage(client: Object, backend: Backend) -> Problem | None:
    wanted = client["service"]
    name, number = f"Service {wanted['namespace']}/{wanted['name']}", wanted.get("port", 443)
    if backend.service is None:
        return Problem("ServiceMissing", f"its {name} does not exist")
    spec = backend.service["spec"]
    if spec.get("type") == "ExternalName":
        return None
    port = next((port for port in spec.get("ports") or [] if port["port"] == number), None)
    if port is None:
        return Problem("PortMissing", f"its {name} has no port {number}")
    if not any(_serves(endpoints, port.get("name", "")) for endpoints in backend.slices):
        return Problem("NoEndpoints", f"its {name} has no ready endpoints")
    return None


def _serves(endpoints: Object, port_name: str) -> bool:
    has_port = any((port.get("name") or "") == port_name for port in endpoints.get("ports") or [])
    # An endpoint that does not say whether it is ready counts as ready.
    return has_port and any(dig(it, "conditions", "ready") is not False for it in endpoints.get("endpoints") or [])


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
    for reference in references_of(configuration):
        if reason := why_unresolvable(reference, configuration, kinds):
            text = f"it is never collected, because its owner {describe(reference)} can never resolve: {reason}"
            yield Problem("OwnerUnresolvable", text)
        elif reference["kind"] == CLUSTER_ROLES.kind:
            manager = anchor.manager_named_by(reference["name"])
            if manager and is_gone(manager):
                yield Problem("ManagerGone", f"its manager, {manager}, is gone, and no operator has removed the anchor")


def _read_backend(cluster: Cluster, namespace: str, name: str, deadline: Deadline) -> Backend:
    try:
        service = cluster.get(SERVICES, namespace, name, deadline)
        selection = Selection(namespace, labels=f"kubernetes.io/service-name={name}")
        slices = cluster.list(ENDPOINT_SLICES, selection, deadline).objects if service else []
    except Forbidden as error:
        return Backend(unreadable=str(error))
    try:
        home = cluster.get(NAMESPACES, None, namespace, deadline, metadata_only=True)
    except Forbidden:
        home = None
    return Backend(service, slices, labels_of(home) if home else {})


def _manager_is_gone(cluster: Cluster, manager: anchor.Manager, deadline: Deadline) -> bool:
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
