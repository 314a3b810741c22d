# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Fields: which are ours, whether they have changed, and which we leave to others.

Neither a dry run (it fails while a webhook is down) nor a comparison with the manifest (the server rewrites values)
can say "unchanged". So the record holds a digest of what we sent, and one of our fields as the server returned them.
A Secret's values are in neither: they are compared directly.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ..._client.objects import Object, dig, key_of
from ..._readiness.paths import Keys, expand
from .marks import API_SERVICE, CRD, NAMESPACE, SECRET, managers_of, platform_behind

REPLICAS: Keys = ("spec", "replicas")
_ABSENT = object()
_WEBHOOK_FIELDS = tuple(
    f"webhooks[*].{field}" for field in ("clientConfig.caBundle", "rules", "failurePolicy", "namespaceSelector")
)
_REWRITTEN_BY_CONTROLLERS = {
    ("admissionregistration.k8s.io", "MutatingWebhookConfiguration"): _WEBHOOK_FIELDS,
    ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration"): _WEBHOOK_FIELDS,
    API_SERVICE: ("spec.caBundle",),
    CRD: ("spec.conversion.webhook.clientConfig.caBundle",),
}
_BOOKKEEPING = ("managedFields", "resourceVersion", "generation", "uid", "creationTimestamp", "selfLink")
_EARLIER_INSTALLERS = ("kubectl", "kubectl-client-side-apply", "kubectl-create", "helm", "before-first-apply")


def digest(value: Any) -> str:
    text = json.dumps(value, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:20]


def content(obj: Object) -> Object:
    """An object without its status and the server's bookkeeping."""
    metadata = {key: value for key, value in obj["metadata"].items() if key not in _BOOKKEEPING}
    return {**{key: value for key, value in obj.items() if key != "status"}, "metadata": metadata}


def value_at(obj: Any, keys: Keys) -> Any:
    for key in keys:
        obj = obj[key]
    return obj


def without(obj: Object, places: Iterable[Keys]) -> Object:
    """A copy that lacks these fields, and shares the rest."""
    # Later list items first, so that the indexes of the earlier ones stay true.
    for keys in sorted(set(places), key=lambda it: [(isinstance(key, int), key) for key in it], reverse=True):
        obj = _replaced(obj, keys, _ABSENT)
    return obj


def expanded(obj: Object, paths: Iterable[str]) -> list[Keys]:
    return [keys for path in paths for keys in expand(obj, path)]


def yieldable(obj: Object) -> list[Keys]:
    """The fields that controllers rewrite. Forcing them back would wipe a CA, or shrink a loaded service."""
    kind = key_of(obj).group_kind
    if kind == SECRET:
        return [("data", name) for name, value in (obj.get("data") or {}).items() if not value]  # placeholders
    aggregated = kind[1] == "ClusterRole" and obj.get("aggregationRule")
    return expanded(obj, _REWRITTEN_BY_CONTROLLERS.get(kind, ("rules",) if aggregated else ("spec.replicas",)))


def conflict_path(obj: Object, keys: Keys) -> str:
    """A yieldable field as the server names it in a conflict."""
    return "".join(
        f".{key}" if isinstance(key, str) else f'[name="{value_at(obj, keys[: depth + 1]).get("name")}"]'
        for depth, key in enumerate(keys)
    )


def yieldable_digests(obj: Object) -> dict[str, str]:
    return {conflict_path(obj, keys): digest(value_at(obj, keys))[:8] for keys in yieldable(obj)}


def input_digest(body: Object, ignored: Sequence[str]) -> str:
    body = without(body, expanded(body, ignored))
    if key_of(body).group_kind == SECRET:
        body = {**body, "data": sorted(body.get("data") or {})}
    return digest([body, list(ignored)])


def fields_digest(live: Object, manager: str, ignored: Sequence[str]) -> str:
    """Whoever changes or removes one of our fields takes it from us, which shows here as well."""
    ours = next((it for it in managers_of(live) if (it.get("manager"), it.get("operation")) == (manager, "Apply")), {})
    hidden = [("data",)] if key_of(live).group_kind == SECRET and "data" in live else yieldable(live)
    visible = without(live, [*expanded(live, ignored), *hidden])
    return digest(list(_owned(visible, ours.get("fieldsV1") or {}, "")))


def same_secret_values(body: Object, live: Object, ignored: Sequence[str]) -> bool:
    if key_of(body).group_kind != SECRET:
        return True
    wanted, found = without(body, expanded(body, ignored)).get("data") or {}, live.get("data") or {}
    return all(name in found and value in ("", found[name]) for name, value in wanted.items())


def with_live_values(body: Object, live: Object, ignored: Sequence[str]) -> Object:
    """Ignored fields as they stand. Leaving them out would have the server remove those that we own."""
    missing = []
    for keys in sorted(expanded(body, ignored), key=len, reverse=True):
        value = _counterpart(body, keys, live)
        if value is _ABSENT:
            missing.append(keys)
        else:
            missing = [it for it in missing if it[: len(keys)] != keys]
            body = _replaced(body, keys, value)
    return without(body, missing)


def applied_fields(live: Object, manager: str) -> list[str]:
    """The paths of the fields that a manager has applied, without our own marks. A list counts as one field."""

    def paths(fields: Object, path: str) -> Iterator[str]:
        named = {step[2:]: inner for step, inner in fields.items() if step.startswith("f:")}
        if path and not named:
            yield path
        for name, inner in sorted(named.items()):
            yield from [] if name.startswith("slipway.dev/") else paths(inner, f"{path}.{name}" if path else name)

    entries = (it for it in managers_of(live) if it.get("manager") == manager)
    return [path for entry in entries for path in paths(entry.get("fieldsV1") or {}, "")]


def replica_managers(live: Object) -> list[Object]:
    return [entry for entry in managers_of(live) if dig(entry, "fieldsV1", "f:spec", "f:replicas") is not None]


def inherited_fields(live: Object, manager: str, adopting: bool) -> list[Object] | None:
    """managedFields in which our own patches count as applied, so that our next apply can remove them.

    With `adopting`, so do the fields of kubectl, Helm and a platform that has let the object go.
    """

    def is_taken(entry: Object) -> bool:
        name = entry.get("manager", "")
        is_earlier = name in _EARLIER_INSTALLERS or (platform_behind(name) and key_of(live).group_kind != NAMESPACE)
        return bool(name == manager or (adopting and is_earlier)) and not entry.get("subresource")

    taken = [entry for entry in managers_of(live) if is_taken(entry)]
    if all((entry["manager"], entry.get("operation")) == (manager, "Apply") for entry in taken):
        return None
    merged: Object = {}
    for entry in taken:
        merged = _union(merged, entry.get("fieldsV1") or {})
    ours = {**taken[0], "manager": manager, "operation": "Apply", "fieldsV1": merged}
    return [ours, *(entry for entry in managers_of(live) if not is_taken(entry))]


def _union(one: Object, other: Object) -> Object:
    return {name: _union(one.get(name, {}), other.get(name, {})) for name in {**one, **other}}


def _replaced(value: Any, keys: Keys, new: Any) -> Any:
    if not keys:
        return new
    copy = value.copy()
    copy[keys[0]] = _replaced(value[keys[0]], keys[1:], new)
    if copy[keys[0]] is _ABSENT:
        del copy[keys[0]]
    return copy


def _counterpart(wanted: Any, keys: Keys, live: Any) -> Any:
    """The live value at a place in the manifest. List items are matched by name, since others may add some."""
    for key in keys:
        wanted = wanted[key]
        if isinstance(key, str):
            live = live.get(key, _ABSENT) if isinstance(live, dict) else _ABSENT
        elif not isinstance(live, list):
            live = _ABSENT
        elif name := dig(wanted, "name"):
            live = next((item for item in live if dig(item, "name") == name), _ABSENT)
        else:
            live = live[key] if key < len(live) else _ABSENT
    return live


def _owned(value: Any, fields: Object, path: str) -> Iterator[tuple[str, Any]]:
    for step, inner in sorted(fields.items()):
        found = _step_into(value, step)
        if found is _ABSENT:
            continue
        if inner:
            yield from _owned(found, inner, f"{path}/{step}")
        else:
            # Others may add to a map or a list item of which we own only the presence.
            yield f"{path}/{step}", None if step == "." or step.startswith("k:") else found


def _step_into(value: Any, step: str) -> Any:
    style, _colon, argument = step.partition(":")
    if step == ".":
        return value
    if style == "f":
        return value.get(argument, _ABSENT) if isinstance(value, dict) else _ABSENT
    if not isinstance(value, list):
        return _ABSENT
    wanted = json.loads(argument)
    if style == "k":
        return next((it for it in value if all(dig(it, key) in (None, wanted[key]) for key in wanted)), _ABSENT)
    if style == "v":
        return wanted if wanted in value else _ABSENT
    return value[wanted] if wanted < len(value) else _ABSENT
