# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The checks that `argocd app create` makes and the CRD does not. Kubernetes would store these mistakes silently."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from typing import Any

from .._client.objects import Object
from .._errors import InputError
from .rules.application_fields import SPEC, TOOLS, Field
from .rules.application_spec import canonical

_TYPE_NAMES = {str: "text", bool: "true or false", int: "a whole number", list: "a list", dict: "a mapping"}
_TYPO_LIKENESS = 0.85
_SOURCE_FORMS = ("sourceHydrator", "sources", "source")  # the first that is set wins


def check_spec(spec: Any, place: str) -> None:
    """Raise InputError with every problem, each under the name of its field."""
    problems = list(_wrong_types(spec, SPEC, "spec"))
    if not problems:
        reduced = canonical(spec)
        problems = [*_destination_problems(reduced.get("destination") or {}), *_source_problems(reduced)]
    if problems:
        # A misspelt field is the usual reason for a missing one.
        unknown = [f"{path} is not a known field" for path in unfamiliar_fields(spec)]
        raise InputError(f"{place}: {'; '.join([*problems, *unknown])}")


def doubts(spec: Object) -> list[str]:
    """What is allowed in a valid spec, but hardly meant."""
    reduced = canonical(spec)
    used, *ignored = [form for form in _SOURCE_FORMS if form in reduced]
    found = [f"Argo CD ignores spec.{form}, because spec.{used} is set" for form in ignored]
    for path, source in _sources(reduced):
        if len(tools := [tool for tool in TOOLS if tool in source]) > 1:
            found.append(f"{path} has options for {' and '.join(tools)}, but Argo CD renders with one tool only")
    return found


def unfamiliar_fields(value: Any, field: Field = SPEC, path: str = "spec") -> dict[str, list[str]]:
    """The path of each field that we do not know, with the names that we do know in that place."""
    found: dict[str, list[str]] = {}
    if field.fields is not None and isinstance(value, list):
        for index, item in enumerate(value):
            found |= unfamiliar_fields(item, field, f"{path}[{index}]")
    elif field.fields is not None and isinstance(value, dict):
        for name, entry in value.items():
            if name in field.fields:
                found |= unfamiliar_fields(entry, field.fields[name], f"{path}.{name}")
            else:
                found[f"{path}.{name}"] = list(field.fields)
    return found


def near_miss(name: str, known: Iterable[str]) -> str:
    """The known name that this one is a typo of, if it is like one at all."""
    by_lower = {choice.lower(): choice for choice in known}
    return next((by_lower[match] for match in difflib.get_close_matches(name.lower(), by_lower, 1, _TYPO_LIKENESS)), "")


def _wrong_types(value: Any, field: Field, path: str) -> Iterator[str]:
    """The canonical form would take `value: false` for an empty text and drop it, so the server cannot be asked."""
    if not isinstance(value, field.type) or (field.type is int and isinstance(value, bool)):
        hint = "; put it in quotes" if field.type is str and isinstance(value, (int, float)) else ""
        yield f"{path} must be {_TYPE_NAMES[field.type]}{hint}"
    elif field.fields is not None and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _wrong_types(item, Field(dict, field.fields), f"{path}[{index}]")
    elif field.fields is not None and isinstance(value, dict):
        for name, entry in value.items():
            if name in field.fields and entry is not None:
                yield from _wrong_types(entry, field.fields[name], f"{path}.{name}")


def _destination_problems(destination: Object) -> Iterator[str]:
    if "server" in destination and "name" in destination:
        yield "spec.destination has both server and name; keep one"
    elif "server" not in destination and "name" not in destination:
        yield "spec.destination needs server or name (this cluster is server: https://kubernetes.default.svc)"


def _source_problems(spec: Object) -> Iterator[str]:
    if not any(form in spec for form in _SOURCE_FORMS):
        yield "spec needs source, sources or sourceHydrator"
    elif "sourceHydrator" in spec:
        yield from _hydrator_problems(spec["sourceHydrator"])
    else:
        names = [source["name"] for source in spec.get("sources", []) if "name" in source]
        for name in sorted({name for name in names if names.count(name) > 1}):
            yield f"spec.sources has the name '{name}' more than once"
        contents = ("path", "chart", "ref") if "sources" in spec else ("path", "chart")
        for path, source in _sources(spec):
            if not source.get("repoURL"):
                yield f"{path}.repoURL is required"
            if not any(content in source for content in contents):
                yield f"{path} needs {' or '.join(contents)} (the top of a repository is path: .)"
            if "chart" in source and "targetRevision" not in source:
                yield f"{path}.targetRevision is required for a chart: give its version"


def _hydrator_problems(hydrator: Object) -> Iterator[str]:
    required = {"drySource": ("repoURL", "targetRevision", "path"), "syncSource": ("targetBranch", "path")}
    for part, names in required.items():
        for name in names:
            if name not in hydrator.get(part, {}):
                yield f"spec.sourceHydrator.{part}.{name} is required"


def _sources(spec: Object) -> list[tuple[str, Object]]:
    if "sourceHydrator" in spec:
        return [("spec.sourceHydrator.drySource", spec["sourceHydrator"].get("drySource", {}))]
    if "sources" in spec:
        return [(f"spec.sources[{index}]", source) for index, source in enumerate(spec["sources"])]
    return [("spec.source", spec["source"])]
