# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which requests a webhook intercepts: in words, and for the few that a recovery depends on."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._client.discovery import Resource
from .._client.objects import Object
from . import anchor
from .kinds import CLUSTER_ROLES

_OPERATORS = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}


def describe_rules(webhook: Object) -> list[str]:
    """One text for each rule, such as "CREATE of pods in namespaces with team=a"."""
    limits = ""
    if namespaces := _describe_selector(webhook.get("namespaceSelector")):
        limits += f" in namespaces with {namespaces}"
    if objects := _describe_selector(webhook.get("objectSelector")):
        limits += f" labelled {objects}"
    if conditions := webhook.get("matchConditions"):
        limits += f" that meet {', '.join(condition['name'] for condition in conditions)}"
    return [f"{_operations(rule)} of {_resources(rule)}{limits}" for rule in webhook.get("rules") or []]


def intercepts(
    webhook: Object,
    operation: str,
    resource: Resource,
    *,
    labels: Mapping[str, str],
    namespace_labels: Mapping[str, str] | None = None,
) -> bool:
    """Whether it surely does. A webhook with matchConditions may not: those are CEL, which only the server runs."""
    if webhook.get("matchConditions") or not _selects(webhook.get("objectSelector"), labels):
        return False
    if resource.namespaced and not _selects(webhook.get("namespaceSelector"), namespace_labels or {}):
        return False
    return any(_covers(rule, operation, resource) for rule in webhook.get("rules") or [])


def blocks_anchors(webhook: Object) -> bool:
    """Whether no anchor can be deleted while this webhook is down."""
    covered = intercepts(webhook, "DELETE", CLUSTER_ROLES, labels={anchor.LABEL: anchor.FORMAT})
    return covered and webhook.get("failurePolicy") == "Fail"


def _covers(rule: Object, operation: str, resource: Resource) -> bool:
    wanted = {
        "operations": {operation},
        "apiGroups": {resource.group},
        "apiVersions": {resource.api_version.rpartition("/")[2]},
        "resources": {resource.plural, f"{resource.plural}/*", "*/*"},
    }
    in_scope = rule.get("scope", "*") in ("*", "Namespaced" if resource.namespaced else "Cluster")
    return in_scope and all(not {"*", *names}.isdisjoint(rule.get(key) or []) for key, names in wanted.items())


def _selects(selector: Object | None, labels: Mapping[str, str]) -> bool:
    selector = selector or {}
    if any(labels.get(key) != value for key, value in (selector.get("matchLabels") or {}).items()):
        return False
    return all(_holds(expression, labels) for expression in selector.get("matchExpressions") or [])


def _holds(expression: Object, labels: Mapping[str, str]) -> bool:
    key, operator = expression["key"], expression["operator"]
    if operator in ("Exists", "DoesNotExist"):
        return key in labels if operator == "Exists" else key not in labels
    is_listed = labels.get(key) in (expression.get("values") or [])
    return is_listed if operator == "In" else not is_listed


def _describe_selector(selector: Any) -> str:
    selector = selector or {}
    terms = [f"{key}={value}" for key, value in (selector.get("matchLabels") or {}).items()]
    for term in selector.get("matchExpressions") or []:
        terms.append(_OPERATORS[term["operator"]].format(term["key"], ",".join(term.get("values") or [])))
    return ",".join(terms)


def _operations(rule: Object) -> str:
    return "every operation" if "*" in rule["operations"] else ", ".join(rule["operations"])


def _resources(rule: Object) -> str:
    names = []
    for group in rule["apiGroups"]:
        for resource in rule["resources"]:
            if resource in ("*", "*/*"):
                names.append("everything" if group == "*" else f"everything in {group or 'the core group'}")
            else:
                names.append(resource if group in ("", "*") else f"{resource}.{group}")
    return ", ".join(dict.fromkeys(names))
