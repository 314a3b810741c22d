# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Objects and values that stand in for what a controller, a hook or a task file would have made."""

from __future__ import annotations

import base64
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from ....module_utils._client.cluster import Cluster
from ....module_utils._client.deadline import Deadline
from ....module_utils._client.discovery import CONFIG_MAPS, CRDS, SECRETS, Resource
from ....module_utils._client.errors import ApiError, Conflict
from ....module_utils._client.objects import Key, Object, group_of
from ....module_utils._platform.model.component import Output
from ....module_utils._platform.model.kinds import CONFIG_MAP, SECRET
from ....module_utils._platform.problems.references import ACCOUNT, Reference
from ....module_utils._readiness.paths import MISSING, Match, Step, parse_path
from .controller import MANAGER

#: It passes for a name and for base64.
TEXT = "assumedvalue"
#: The kinds of which an empty object lets a Pod start.
CAN_BE_MADE = {
    SECRET: SECRETS,
    CONFIG_MAP: CONFIG_MAPS,
    ACCOUNT: Resource("v1", "ServiceAccount", "serviceaccounts", True),
}
_ADDRESS = "192.0.2.1"  # reserved for documentation


def make_referenced(cluster: Cluster, reference: Reference, deadline: Deadline) -> None:
    """Make an object of a kind in CAN_BE_MADE if it is absent, and give it the key that a Pod reads."""
    key, resource = reference.target, CAN_BE_MADE[reference.target.group_kind]
    _make_empty(cluster, resource, key, deadline)
    if reference.entry:
        patch = {"stringData" if key.group_kind == SECRET else "data": {reference.entry: TEXT}}
        cluster.patch(resource, key.namespace, key.name, patch, deadline, manager=MANAGER)


def make_kind(cluster: Cluster, api_version: str, kind: str, deadline: Deadline) -> None:
    """Serve a kind whose CRD is not known. Its name is all that tells whether it has namespaces."""
    group, lower = group_of(api_version), kind.lower()
    plural = f"{lower}es" if lower.endswith("s") else re.sub("(?<![aeiou])y$", "ie", lower) + "s"
    known = cluster.get(CRDS, None, f"{plural}.{group}", deadline)
    served = [f"{group}/{version['name']}" for version in known["spec"]["versions"]] if known else []
    versions = dict.fromkeys([*served, api_version])
    resources = [Resource(version, kind, plural, not kind.startswith("Cluster")) for version in versions]
    cluster.apply(CRDS, crd_without_schema(resources), deadline, manager=MANAGER, force=True)


def crd_without_schema(versions: Sequence[Resource]) -> Object:
    """A CRD that takes any object of one kind, in each of these API versions."""
    first, schema = versions[0], {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    # The server wants this annotation for a group under k8s.io, as that of the metrics API is.
    annotations = {"api-approved.kubernetes.io": "unapproved, a stand-in"}
    return {
        "apiVersion": CRDS.api_version,
        "kind": CRDS.kind,
        "metadata": {"name": f"{first.plural}.{first.group}", "annotations": annotations},
        "spec": {
            "group": first.group,
            "names": {"kind": first.kind, "plural": first.plural},
            "scope": "Namespaced" if first.namespaced else "Cluster",
            "versions": [
                {"name": it.api_version.partition("/")[2], "served": True, "storage": it is first, "schema": schema}
                for it in versions
            ],
        },
    }


def values_for(path: str) -> list[Any]:
    """What an output may be, judged by the name of its field, the likeliest first."""
    name = next((step for step in reversed(parse_path(path)) if isinstance(step, str)), "")
    if re.search("(?:^ip|IP|Ip|[aA]ddress(?:es)?)s?$", name):
        return [_ADDRESS]
    return [8080, "8080"] if re.search("(?:^port|Port)$", name) else [TEXT, 1, True]


def holding(path: Collection[Step], value: Any) -> Any:
    """The smallest tree that has this value at this path."""
    for step in reversed(list(path)):
        if isinstance(step, Match):
            value = [{**(value if isinstance(value, dict) else {}), **holding(step.path, step.value)}]
        elif isinstance(step, int) or str(step).isdecimal():
            value = [value] * (max(int(str(step)), 0) + 1)
        else:
            value = {step: value} if isinstance(step, str) else [value]
    return value


def write_output(cluster: Cluster, resource: Resource, key: Key, output: Output, deadline: Deadline) -> bool:
    """Put a value where an output reads it, so that later plans find it too. False if the server takes none."""
    path = parse_path(output.path)
    with suppress(ApiError):
        _make_empty(cluster, resource, key, deadline)
    for value in values_for(output.path):
        is_encoded = key.group_kind == SECRET and path[0] == "data"
        patch = holding(path, base64.b64encode(str(value).encode()).decode() if is_encoded else value)
        for subresource in ("status", None) if path[0] == "status" else (None,):
            with suppress(ApiError):
                place = key.namespace, key.name
                written = cluster.patch(resource, *place, patch, deadline, subresource=subresource, manager=MANAGER)
                if output.value_in(written) is not MISSING:
                    return True
    return False


def _make_empty(cluster: Cluster, resource: Resource, key: Key, deadline: Deadline) -> None:
    metadata = {"name": key.name, **({"namespace": key.namespace} if resource.namespaced else {})}
    with suppress(Conflict):
        obj = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata}
        cluster.create(resource, obj, deadline, manager=MANAGER)
