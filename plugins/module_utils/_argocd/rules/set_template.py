# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Compares an ApplicationSet with its Applications, as far as that is possible without running its generators.

The elements of a list generator fill in the plain placeholders. Any other placeholder stands for any text.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ..._client.objects import without_nulls
from ..._readiness.status import Object, dig, mapping, mappings, text
from .application_spec import canonical

_ACTION = re.compile(r"\{\{(.*?)\}\}", re.DOTALL)
_BLOCK = re.compile(r"-?\s*((if|range|with|define|block)\b|/\*)")


class Comparison(NamedTuple):
    #: The first thing in which the Applications are not what the spec asks for.
    difference: str = ""
    #: Whether the set has a setting that allows such a difference.
    is_excused: bool = False
    #: Whether the spec alone determines the Applications, so that no difference means no work left.
    is_exact: bool = False


class _Wanted(NamedTuple):
    name: str
    spec: Object
    #: Whether the Application must exist, and not only may.
    is_required: bool


def compare(owner: Object, applications: Sequence[Object] | None) -> Comparison:
    """Without `applications`, only the names in the status are compared."""
    spec, wanted = mapping(owner, "spec"), list(_wanted(owner))
    may_differ = is_reshaped(spec)
    is_lenient = bool(spec.get("ignoreApplicationDifferences")) or _keeps_applications(spec)
    named = {app.name: app for app in wanted if not _has_placeholder(app.name)}
    patterns = [app for app in wanted if _has_placeholder(app.name)]
    known_names: list[set[str]] = []
    if applications is not None:
        known_names.append({text(app, "metadata", "name") for app in applications})
    if is_listing_whole(owner):
        known_names.append(_listed_names(owner))
    for names in known_names:
        if missing := [name for name, app in named.items() if app.is_required and name not in names]:
            return Comparison(f"Application {text(missing[0])} has not been generated", may_differ)
    for app in applications or ():
        name = text(app, "metadata", "name")
        candidates = [pattern for pattern in patterns if _matches(pattern.name, name)] + (
            [named[name]] if name in named else []
        )
        actual = _comparable(mapping(app, "spec"), spec)
        fields = [next(_differences(candidate.spec, actual, "spec"), "") for candidate in candidates]
        if all(fields) and not dig(app, "metadata", "deletionTimestamp"):
            how = f"differs from the template in {text(fields[-1])}" if fields else "is left over"
            return Comparison(f"Application {name} {how}", may_differ or is_lenient)
    is_known = all(app.is_required and not _has_placeholder([app.name, app.spec]) for app in wanted)
    return Comparison(is_exact=is_known and not may_differ and applications is not None)


def has_outside_input(owner: Object) -> bool:
    """Whether a generator reads something besides the set itself, such as Git."""
    return not all("list" in generator for generator in mappings(owner, "spec", "generators"))


def is_reshaped(spec: Object) -> bool:
    """Whether something besides the set's template has a say in its Applications."""
    return bool(spec.get("templatePatch")) or any(map(_has_own_template, mappings(spec, "generators")))


def _listed_names(owner: Object) -> set[str]:
    return {text(entry, "name") for entry in mappings(owner, "status", "resources")}


def is_listing_whole(owner: Object) -> bool:
    """Whether the status names all Applications. Argo CD cuts a long list short, and old versions keep none."""
    listed = _listed_names(owner)
    return bool(listed) and dig(owner, "status", "resourcesCount") in (None, len(listed))


def _wanted(owner: Object) -> Iterator[_Wanted]:
    spec = mapping(owner, "spec")
    template = {"name": dig(spec, "template", "metadata", "name") or "", "spec": mapping(spec, "template", "spec")}
    for generator in mappings(spec, "generators"):
        is_list = isinstance(generator.get("list"), dict)
        for element in mappings(generator, "list", "elements"):
            filled = _filled(template, dict(_parameters(element, "." if spec.get("goTemplate") else "")))
            yield _Wanted(str(filled["name"]), _comparable(filled["spec"], spec), not generator.get("selector"))
        if not is_list or dig(generator, "list", "elementsYaml"):
            yield _Wanted(str(template["name"]), _comparable(mapping(template, "spec"), spec), False)


def _parameters(element: Object, prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in element.items():
        if isinstance(value, dict):
            yield from _parameters(value, f"{prefix}{key}.")
        elif isinstance(value, str):
            yield f"{prefix}{key}", value


def _filled(value: Any, parameters: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {_filled(key, parameters): _filled(entry, parameters) for key, entry in value.items()}
    if isinstance(value, list):
        return [_filled(item, parameters) for item in value]
    if not isinstance(value, str):
        return value
    return _ACTION.sub(lambda action: parameters.get(action[1].strip(), action[0]), value)


def _comparable(app_spec: Object, set_spec: Object) -> Object:
    """In a rolling sync the controller turns auto-sync off."""
    if dig(set_spec, "strategy", "type") == "RollingSync":
        app_spec = {**app_spec, "syncPolicy": {**mapping(app_spec, "syncPolicy"), "automated": None}}
    return canonical(without_nulls(app_spec))


def _differences(wanted: Any, actual: Any, path: str) -> Iterator[str]:
    """The paths at which they differ. A field with a placeholder may have come out empty, and so be absent."""
    may_be_absent = actual is None and _has_placeholder(wanted)
    if isinstance(wanted, dict) and (isinstance(actual, dict) or may_be_absent):
        plain = [key for key in wanted if not _has_placeholder(key)]
        # A key with a placeholder may have become any key, so then an extra key is no difference.
        keys = sorted({*plain, *(actual or ())}) if len(plain) == len(wanted) else plain
        for key in keys:
            yield from _differences(wanted.get(key), dig(actual, key), f"{path}.{key}")
    elif isinstance(wanted, list) and isinstance(actual, list) and len(wanted) == len(actual):
        for index, pair in enumerate(zip(wanted, actual, strict=True)):
            yield from _differences(*pair, f"{path}[{index}]")
    elif isinstance(wanted, str) and (isinstance(actual, str) or may_be_absent):
        if not _matches(wanted, actual or ""):
            yield path
    elif _as_float(wanted) != _as_float(actual):
        yield path


def _as_float(value: Any) -> Any:
    """The controller takes the numbers in a chart's values through floats."""
    return ("number", float(value)) if type(value) in (int, float) else value


def _matches(pattern: str, actual: str) -> bool:
    """Whether the pattern could give this text. An action may trim spaces, and a block may drop its own text."""
    if not _has_placeholder(pattern):
        return pattern == actual
    first, *middle, last = [pattern.partition("{{")[0], *_ACTION.split(pattern)[2:-1:2], pattern.rpartition("}}")[2]]
    first, last = first.rstrip(), last.lstrip()
    if not (actual.startswith(first) and actual[len(first) :].endswith(last)):
        return False
    if _has_blocks(pattern):
        return True
    rest = actual[len(first) : len(actual) - len(last)]
    for literal in filter(None, map(str.strip, middle)):
        _before, found, rest = rest.partition(literal)
        if not found:
            return False
    return True


def _has_blocks(pattern: str) -> bool:
    """Whether it has an `if`, a `range` or the like. Quoted braces count too, since they hide where an action ends."""
    return any(_BLOCK.match(action) or "{{" in action for action in _ACTION.findall(pattern))


def _has_placeholder(value: Any) -> bool:
    if isinstance(value, dict):
        return _has_placeholder([*value, *value.values()])
    if isinstance(value, list):
        return any(map(_has_placeholder, value))
    return isinstance(value, str) and bool(_ACTION.search(value))


def _has_own_template(generator: Object) -> bool:
    """An empty template does not count: the controller leaves one in each generator when it writes a set."""
    return any(_has_content(dig(settings, "template")) for settings in generator.values())


def _has_content(value: Any) -> bool:
    return any(map(_has_content, value.values())) if isinstance(value, dict) else bool(value)


def _keeps_applications(spec: Object) -> bool:
    return text(spec, "syncPolicy", "applicationsSync") not in ("", "sync")
