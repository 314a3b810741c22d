# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What the record itself says of each revision's objects, for an account that may not read the Secrets that hold them.

The inventory maps a line, which names a component, an object or a hook, to the values that it has had. Each value
stands with the number of the first revision that had it, and None means that the line was absent. It is pure.
"""

from __future__ import annotations

import hmac
import secrets
from collections.abc import Collection, Mapping
from typing import Any

from ...._client.objects import Key, Object, annotations_of, key_of
from .manifest import Content, Listing, Manifest, encoded

Inventory = dict[str, list[list[Any]]]
Lines = dict[str, Any]

_HOOK_ANNOTATIONS = ("helm.sh/hook", "helm.sh/hook-weight")
_TERMS = ("name", "namespace", "create_namespace", "helm", "webhook_owner", "keep", "handover", "discard", "cascade")
_CHART_STATE = ("marked", "hooks")


def lines_of(component: str, listing: Listing, content: Content, key: bytes) -> Lines:
    """Without a key, no digest can be given, so each object counts as changed."""
    key = key or secrets.token_bytes(32)
    lines: Lines = {}
    for obj in content.objects:
        lines[_line("object", obj)] = f"{component} {hmac.new(key, encoded(obj).encode(), 'sha256').hexdigest()[:12]}"
    for hook in content.hooks:
        annotations = {name: text for name, text in annotations_of(hook).items() if name in _HOOK_ANNOTATIONS}
        lines[_line(f"hook:{component}", hook)] = annotations
    details = listing["details"]
    state = {name: value for name, value in details.get("state", {}).items() if name in _CHART_STATE}
    summary = {"terms": {name: value for name, value in listing["terms"].items() if name in _TERMS and value}}
    if "chart" in details:
        summary["details"] = {"chart": details["chart"], "state": state}
    lines[f"component {component}"] = summary
    return lines


def graph_lines(manifest: Manifest) -> Lines:
    needs = {f"needs {name}": list(listed) for name, listed in manifest["needs"]}
    recorded = {name: listing["recorded"] for name, listing in manifest["components"].items()}
    return needs | {f"recorded {name}": list(map(list, keys)) for name, keys in recorded.items() if keys}


def _line(role: str, obj: Object) -> str:
    key = key_of(obj)
    return " ".join((role, obj["apiVersion"], key.kind, key.namespace, key.name))


def lines_at(inventory: Inventory, number: int) -> Lines:
    found = {}
    for line, values in inventory.items():
        value = next((value for first, value in reversed(values) if first <= number), None)
        if value is not None:
            found[line] = value
    return found


def with_revision(inventory: Inventory, number: int, lines: Lines) -> Inventory:
    """The inventory with these as the lines of its newest revision, which may be in it already."""
    result = {}
    for line in {**inventory, **lines}:
        values = [entry for entry in inventory.get(line, []) if entry[0] < number]
        if lines.get(line) != (values[-1][1] if values else None):
            values.append([number, lines.get(line)])
        if values:
            result[line] = values
    return result


def only_for(inventory: Inventory, numbers: Collection[int]) -> Inventory:
    """The inventory without the values that none of these revisions has."""
    result = {}
    for line, values in inventory.items():
        ends = [*(first for first, _value in values[1:]), float("inf")]
        used = [
            entry
            for entry, end in zip(values, ends, strict=True)
            if any(entry[0] <= number < end for number in numbers)
        ]
        if any(value is not None for _first, value in used):
            result[line] = used
    return result


def outline(lines: Lines) -> tuple[Manifest, dict[str, Content]]:
    """Rebuilds as much of a revision as its lines tell. Its objects have nothing but their names."""
    names = [line.partition(" ")[2] for line in lines if line.startswith("component ")]
    listings = {
        name: {"details": {}, "sources": None, "revision": 0, "recorded": lines.get(f"recorded {name}", [])}
        | lines[f"component {name}"]
        for name in names
    }
    contents = {name: Content() for name in names}
    for line, value in lines.items():
        if line.startswith("object "):
            contents[value.partition(" ")[0]].objects.append(_named(line, {}))
        elif line.startswith("hook:"):
            contents[line.partition(" ")[0].removeprefix("hook:")].hooks.append(_named(line, value))
    needs = [(name, lines[f"needs {name}"]) for name in names]
    return {"components": listings, "needs": needs, "protect": False}, contents


def digests(lines: Lines) -> dict[Key, str]:
    objects = ((line, value) for line, value in lines.items() if line.startswith("object "))
    return {key_of(_named(line, {})): value.partition(" ")[2] for line, value in objects}


def _named(line: str, annotations: Mapping[str, str]) -> Object:
    _role, api_version, kind, namespace, name = line.split(" ", 4)
    metadata = {"name": name, "namespace": namespace, "annotations": dict(annotations)}
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {key: value for key, value in metadata.items() if value},
    }
