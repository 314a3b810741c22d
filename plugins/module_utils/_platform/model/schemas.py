# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Two versions of a CRD's schema: how they differ, and what the new one does to an instance. It is pure."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..._client.objects import Object, dig

_KEEPS_UNKNOWN = "x-kubernetes-preserve-unknown-fields"
_TYPES: dict[str, type | tuple[type, ...]] = {
    "object": dict,
    "array": list,
    "string": str,
    "boolean": bool,
    "integer": int,
    "number": (int, float),
}
_OWN_FIELDS = ("apiVersion", "kind", "metadata")
_OTHER_RULES = (
    *("pattern", "format", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties", "uniqueItems"),
    *("oneOf", "anyOf", "allOf", "not", "x-kubernetes-validations", "x-kubernetes-list-map-keys"),
)


@dataclass
class SchemaDiff:
    """The paths at which two schemas differ."""

    gained: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    #: By `required`, `enum` or `type`.
    narrowed: list[str] = field(default_factory=list)
    #: By a new or changed rule that we cannot evaluate.
    unchecked: list[str] = field(default_factory=list)


def versions_of(crd: Object) -> dict[str, Object]:
    return {version["name"]: version for version in dig(crd, "spec", "versions") or []}


def storage_version(crd: Object) -> str:
    return next((name for name, version in versions_of(crd).items() if version.get("storage")), "")


def schema_of(version: Object) -> Object:
    """A version's schema, in which a status subresource allows anything. Its controller will write that again."""
    schema: Object = dig(version, "schema", "openAPIV3Schema") or {_KEEPS_UNKNOWN: True}
    if dig(version, "subresources", "status") is None:
        return schema
    return {**schema, "properties": {**schema.get("properties", {}), "status": {_KEEPS_UNKNOWN: True}}}


def compare_schemas(old: Object, new: Object) -> SchemaDiff:
    diff = SchemaDiff()
    _compare(old, new, "", diff)
    return diff


def narrowings(old: Object, new: Object) -> list[str]:
    """What one CRD offers that its successor does not, or may not because a rule differs that we cannot evaluate."""
    found, successors = [], versions_of(new)
    for name, version in versions_of(old).items():
        successor = successors.get(name)
        if successor is None or (version.get("served") and not successor.get("served")):
            found.append(f"version {name}")
            continue
        kept = successor.get("subresources") or {}
        found += [f"the subresource {it}" for it in version.get("subresources") or {} if kept.get(it) is None]
        before, after = (dig(it, "schema", "openAPIV3Schema") or {_KEEPS_UNKNOWN: True} for it in (version, successor))
        diff = compare_schemas(before, after)
        found += [*diff.lost, *diff.narrowed, *diff.unchecked]
    return list(dict.fromkeys(found))


def _compare(old: Object, new: Object, path: str, diff: SchemaDiff) -> None:
    if old == new:
        return
    here = path or "."
    is_enum_narrower = "enum" in new and ("enum" not in old or any(value not in new["enum"] for value in old["enum"]))
    is_type_narrower = bool(_types(new)) and not (_types(old) and _types(old) <= _types(new))
    if is_enum_narrower or is_type_narrower or (_takes_any_key(old) and not _takes_any_key(new)):
        diff.narrowed.append(here)
    diff.narrowed += [_join(path, name) for name in _required(new) if name not in _required(old)]
    if any(name in new and _rule(new, name) != _rule(old, name) for name in _OTHER_RULES):
        diff.unchecked.append(here)
    for name in {**(old.get("properties") or {}), **(new.get("properties") or {})}:
        was, now = _schema_for(old, name), _schema_for(new, name)
        if was is None:
            diff.gained.append(_join(path, name))
        elif now is None:
            diff.lost.append(_join(path, name))
        else:
            _compare(was, now, _join(path, name), diff)
    for key, suffix in (("items", "[]"), ("additionalProperties", ".*")):
        if isinstance(new.get(key), dict) and (isinstance(old.get(key), dict) or old.get(_KEEPS_UNKNOWN)):
            _compare(old.get(key) or {_KEEPS_UNKNOWN: True}, new[key], path + suffix, diff)


def losses(instance: Object, old: Object, new: Object) -> list[str]:
    """What the new schema drops from an instance or refuses in it, and the old one does not."""
    known = set(_faults(instance, old, old, ""))
    return [fault for fault in dict.fromkeys(_faults(instance, new, old, "")) if fault not in known]


def _faults(value: Any, schema: Object, old: Object, path: str) -> Iterator[str]:
    """Values are not quoted, since they may be secrets."""
    if value is None:
        return
    if (types := _types(schema)) and not any(_has_type(value, name) for name in types):
        yield f"{path} must be of type {schema.get('type') or 'integer or string'}"
    elif "enum" in schema and value not in schema["enum"]:
        yield f"{path} has a value that is no longer allowed"
    elif isinstance(value, list) and isinstance(schema.get("items"), dict):
        for index, item in enumerate(value):
            yield from _faults(item, schema["items"], old.get("items") or {}, f"{path}[{index}]")
    elif isinstance(value, dict):
        yield from _faults_of_map(value, schema, old, path)


def _faults_of_map(value: Object, schema: Object, old: Object, path: str) -> Iterator[str]:
    is_resource = not path or schema.get("x-kubernetes-embedded-resource")
    for name in _required(schema):
        if name not in value:
            yield f"{_join(path, name)} is now required"
    for name in value:
        if is_resource and name in _OWN_FIELDS:
            continue
        was = _schema_for(old, name) or {}
        now = _schema_for(schema, name)
        if now is not None:
            yield from _faults(value[name], now, was, _join(path, name))
        elif not _is_default(value[name], was):
            yield f"{_join(path, name)} would be dropped"


def _is_default(value: Any, schema: Object) -> bool:
    """The server fills in defaults, so they do not show that anybody uses a field."""
    if "default" in schema and value == schema["default"]:
        return True
    properties = schema.get("properties") or {}
    is_filled_in = "default" in schema and isinstance(value, dict)
    return is_filled_in and all(_is_default(inner, properties.get(name, {})) for name, inner in value.items())


def _schema_for(schema: Object, name: str) -> Object | None:
    """None for a field that the server drops."""
    found = (schema.get("properties") or {}).get(name, schema.get("additionalProperties"))
    if isinstance(found, dict):
        return found
    return {_KEEPS_UNKNOWN: True} if _takes_any_key(schema) else None


def _takes_any_key(schema: Object) -> bool:
    return bool(schema.get(_KEEPS_UNKNOWN) or schema.get("additionalProperties"))


def _required(schema: Object) -> list[str]:
    return [name for name in schema.get("required") or [] if "default" not in (dig(schema, "properties", name) or {})]


def _types(schema: Object) -> set[str]:
    """The types that a schema allows. Empty if it allows any."""
    if schema.get("x-kubernetes-int-or-string"):
        return {"integer", "string"}
    name = schema.get("type", "")
    if name == "number":
        return {"number", "integer"}
    return {name} if name in _TYPES else set()


def _has_type(value: Any, name: str) -> bool:
    if isinstance(value, bool):  # Python takes a boolean for an integer too
        return name == "boolean"
    return isinstance(value, _TYPES[name])


def _rule(schema: Object, name: str) -> Any:
    """A validation's message has no effect, and the server does not store a rule that is false."""
    found = schema.get(name)
    if found is False:
        return None
    return [dig(validation, "rule") for validation in found or []] if name == "x-kubernetes-validations" else found


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name
