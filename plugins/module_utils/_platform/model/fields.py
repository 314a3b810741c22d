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
from itertools import islice
from typing import Any

from ..._client.objects import Object, dig, key_of
from ..._readiness.paths import Keys, expand
from .fieldsets import applied_by, owned_values
from .kinds import API_SERVICE, CRD, SECRET

REPLICAS: Keys = ("spec", "replicas")
ABSENT = object()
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


def path_text(keys: Keys) -> str:
    """A place as the server writes it, as in spec.ports[0].name."""
    return "".join(f".{key}" if isinstance(key, str) else f"[{key}]" for key in keys).removeprefix(".")


def leaves(value: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """Each place that holds neither a map nor a list, with its value."""
    if not isinstance(value, (dict, list)):
        yield keys, value
        return
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(inner, (*keys, key))


def with_value(obj: Object, keys: Keys, value: Any) -> Object:
    """A copy with this value at a place whose parent exists. ABSENT removes the field."""
    return dict(_replaced(obj, keys, value))


def without(obj: Object, places: Iterable[Keys]) -> Object:
    """A copy that lacks these fields, and shares the rest."""
    # Later list items first, so that the indexes of the earlier ones stay true.
    for keys in sorted(set(places), key=lambda place: [(isinstance(key, int), key) for key in place], reverse=True):
        obj = _replaced(obj, keys, ABSENT)
    return obj


def json_patch(old: Object, new: Object) -> list[Object]:
    """A JSON Patch that turns one object into the other, by replacing whole top-level fields."""
    removals = [{"op": "remove", "path": f"/{name}"} for name in old.keys() - new.keys()]
    return removals + [
        {"op": "add", "path": f"/{name}", "value": value} for name, value in new.items() if value != old.get(name)
    ]


def expanded(obj: Object, paths: Iterable[str]) -> list[Keys]:
    return [keys for path in paths for keys in expand(obj, path)]


def controller_managed(obj: Object) -> list[Keys]:
    """The fields that controllers rewrite. Forcing them back would wipe a CA, or shrink a loaded service."""
    kind = key_of(obj).group_kind
    if kind == SECRET:
        return [("data", name) for name, value in (obj.get("data") or {}).items() if not value]  # placeholders
    aggregated = kind[1] == "ClusterRole" and obj.get("aggregationRule")
    return expanded(obj, _REWRITTEN_BY_CONTROLLERS.get(kind, ("rules",) if aggregated else ("spec.replicas",)))


def conflict_path(obj: Object, keys: Keys) -> str:
    """A controller-managed field as the server names it in a conflict."""
    return "".join(
        f".{key}" if isinstance(key, str) else f'[name="{value_at(obj, keys[: depth + 1]).get("name")}"]'
        for depth, key in enumerate(keys)
    )


def controller_managed_digests(obj: Object) -> dict[str, str]:
    return {conflict_path(obj, keys): digest(value_at(obj, keys))[:8] for keys in controller_managed(obj)}


def input_digest(body: Object, ignored: Sequence[str]) -> str:
    body = without(body, expanded(body, ignored))
    if key_of(body).group_kind == SECRET:
        body = {**body, "data": sorted(body.get("data") or {})}
    return digest([body, list(ignored)])


def fields_digest(live: Object, manager: str, ignored: Sequence[str]) -> str:
    """A digest of the fields that we own. Whoever edits one takes its ownership, so any drift changes the digest."""
    hidden = [("data",)] if key_of(live).group_kind == SECRET and "data" in live else controller_managed(live)
    visible = without(live, [*expanded(live, ignored), *hidden])
    return digest(list(owned_values(visible, applied_by(live, manager), "")))


def same_secret_values(body: Object, live: Object, manager: str, ignored: Sequence[str]) -> bool:
    """An empty value is a placeholder, which matches whatever somebody else has put there."""
    if key_of(body).group_kind != SECRET:
        return True
    wanted, found = without(body, expanded(body, ignored)).get("data") or {}, live.get("data") or {}
    ours = applied_by(live, manager).get("f:data", {})
    return all(
        name in found and (value == found[name] or not (value or f"f:{name}" in ours)) for name, value in wanted.items()
    )


def with_live_values(body: Object, live: Object, ignored: Sequence[str]) -> Object:
    """The manifest with the live values of its ignored fields. The server would remove those that we left out."""
    missing = []
    for keys in sorted(expanded(body, ignored), key=len, reverse=True):
        value = counterpart(body, keys, live)
        if value is ABSENT:
            missing.append(keys)
        else:
            missing = [place for place in missing if place[: len(keys)] != keys]
            body = _replaced(body, keys, value)
    return without(body, missing)


def _replaced(value: Any, keys: Keys, new: Any) -> Any:
    if not keys:
        return new
    copy = value.copy()
    copy[keys[0]] = _replaced(value[keys[0]], keys[1:], new) if keys[1:] else new
    if copy[keys[0]] is ABSENT:
        del copy[keys[0]]
    return copy


def counterpart(wanted: Any, keys: Keys, live: Any) -> Any:
    """The value in `live` at a place of `wanted`, or ABSENT. List items are matched by name, since others add some."""
    for key in keys:
        siblings, wanted = wanted, wanted[key]
        if isinstance(key, str):
            live = live.get(key, ABSENT) if isinstance(live, dict) else ABSENT
        elif not isinstance(live, list):
            live = ABSENT
        elif name := dig(wanted, "name"):
            # A name may repeat, as when one volume is mounted twice.
            rank = sum(dig(item, "name") == name for item in siblings[:key])
            live = next(islice((item for item in live if dig(item, "name") == name), rank, None), ABSENT)
        else:
            live = live[key] if key < len(live) else ABSENT
    return live


def outline_of(obj: Object) -> Object:
    """The object with nothing but what identifies it."""
    key = key_of(obj)
    names = {"name": key.name}
    if key.namespace:
        names["namespace"] = key.namespace
    return {"apiVersion": obj["apiVersion"], "kind": key.kind, "metadata": names}
