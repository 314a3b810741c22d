# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the values that do nothing, and proves it: the chart renders the same without them, and with others."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from ..._client.discovery import Resource
from ..._client.objects import Object, dig, key_of
from ..._errors import InputError
from ..._redaction import is_secret
from ..model import fields
from ..model.kinds import CRD
from ..model.problems import WARNING, Findings, Problem
from ..model.tree_diff import by_position, differences
from .chart import Chart
from .manifest import Rendering, bodies_of
from .program import RenderRequest
from .template import ChartTemplate
from .value_suspects import Path, Suspects

#: Gives a chart's objects and hooks for these values, or raises InputError.
Render = Callable[[Any], list[Object]]

_MARK = "slipway-probe"
_MOST_TRIALS = 12


def unused_values(
    component: str,
    template: ChartTemplate,
    request: RenderRequest,
    rendering: Rendering,
    coming: Iterable[Resource] = (),
) -> Findings:
    """`rendering` is what the request has given. It needs no cluster, and most values need no further rendering."""
    kinds = list(coming)

    def render(values: Any) -> list[Object]:
        return bodies_of(template.render(request._replace(values=values), kinds))

    return check_values(component, request.chart, request.values, bodies_of(rendering), render)


def check_values(component: str, chart: Chart, values: Any, rendered: list[Object], render: Render) -> Findings:
    findings = Findings()
    if not values:
        return findings
    suspects = Suspects(chart, values)
    trials = _Trials(suspects, values, rendered, render)
    try:
        groups = [[path for path in suspects.paths() if not trials.is_copied(path)]]
    except InputError:  # helm takes more than our reader does, such as several documents in one file
        findings.note_unchecked("the defaults of these components' charts could not be read", component)
        return findings
    # One trial settles a whole group if none of its values does anything. Otherwise each half gets its own.
    for number, group in enumerate(filter(None, groups)):
        if number >= _MOST_TRIALS or (is_unused := trials.are_unused(group)) is None:
            for path in group:
                findings.note_unchecked(
                    "no rendering could prove that these values are used", f"{component}: {_text(path)}"
                )
        elif is_unused:
            findings.problems += [_problem(component, chart, path, suspects.hint(path)) for path in group]
        elif len(group) > 1:
            groups += [group[: len(group) // 2], group[len(group) // 2 :]]
    return findings


def _problem(component: str, chart: Chart, path: Path, meant: str) -> Problem:
    message = f"{chart.version} renders the same without the value {_text(path)}"
    return Problem(
        "unused-value", WARNING, component, "value", "", _text(path), message + (meant and f". Did you mean {meant}?")
    )


def _text(path: Path) -> str:
    return ".".join(path)


class _Trials:
    """Renders a chart with some of its values taken out or changed."""

    def __init__(self, suspects: Suspects, values: Any, rendered: list[Object], render: Render) -> None:
        self._suspects, self._values, self._rendered, self._render = suspects, values, rendered, render

    def is_copied(self, path: Path) -> bool:
        """Whether the objects show the key with its value, as they show the entries of a free-form map."""
        suspects = self._suspects
        if len(path) == 1 or (suspects.is_word_of_templates(path[-1]) and not suspects.is_taken_whole(path[:-1])):
            return False  # the pair may come from the place where the key belongs
        # Of a list, only the first item stands beside its key.
        leaves = fields.leaves(dig(self._values, *path), path)
        entries = ((keys, value) for keys, value in leaves if not any(key for key in keys if isinstance(key, int)))
        pairs = ((next(key for key in reversed(keys) if isinstance(key, str)), value) for keys, value in entries)
        return path[-1] in self._shown and all(_has_pair(self._shown, key, value) for key, value in pairs)

    def are_unused(self, paths: Sequence[Path]) -> bool | None:
        """None if the chart cannot be rendered without a cluster."""
        without = self._try(fields.without(self._values, paths))
        is_same = without is not None and _by_key(without) == _by_key(self._rendered)
        if is_same and not any(self._suspects.is_word_of_templates(path[-1]) for path in paths):
            return True
        if not is_same and self._baseline is None:
            return None
        if not (is_same or self._is_like_the_baseline(without)):
            return False
        # A value may equal the default that a template has for it, or show only in a field that has random parts too.
        values = self._values
        for path in paths:
            values = fields.with_value(values, path, _changed(dig(values, *path)))
        changed = self._try(values)
        if changed is None or _MARK in _as_text(changed):
            return False
        return _by_key(changed) == _by_key(without or []) or self._is_like_the_baseline(changed)

    def _try(self, values: Any) -> list[Object] | None:
        with suppress(InputError):
            return self._render(values)
        return None

    def _is_like_the_baseline(self, objects: list[Object] | None) -> bool:
        """The places in which two renderings of the same values differ are random, or have been looked up."""
        if objects is None or self._baseline is None:
            return False
        return _differing(self._baseline, objects) <= _differing(self._baseline, self._rendered)

    @cached_property
    def _baseline(self) -> list[Object] | None:
        return self._try(self._values)

    @cached_property
    def _shown(self) -> str:
        return _as_text(self._rendered)


def _by_key(objects: list[Object]) -> dict[str, Object]:
    return {str(key_of(obj)): obj for obj in objects}


def _differing(first: list[Object], second: list[Object]) -> set[tuple[Any, ...]]:
    return {place.steps for place in differences(_by_key(first), _by_key(second), by_position)}


def _changed(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {**{key: _changed(inner) for key, inner in value.items()}, _MARK: _MARK}
    if isinstance(value, list):
        return [_changed(item) for item in value] or [_MARK]
    return not value if isinstance(value, bool) else value + 1 if isinstance(value, (int, float)) else _MARK


def _as_text(objects: list[Object]) -> str:
    """The objects as one text to search, with the values of Secrets decoded."""
    texts = [json.dumps(obj, ensure_ascii=False, default=str) for obj in objects if key_of(obj).group_kind != CRD]
    for secret in filter(is_secret, objects):
        for _keys, value in fields.leaves(secret.get("data")):
            with suppress(ValueError):
                texts.append(base64.b64decode(str(value)).decode(errors="replace"))
    return "\n".join(texts)


def _has_pair(text: str, key: str, value: Any) -> bool:
    """As JSON, YAML and most other formats write an entry. Of a long value, the start is enough."""
    start = re.match(r"\W*(\w*)", value if isinstance(value, str) else json.dumps(value))
    return bool(start and re.search(rf"{re.escape(key)}(\W|\\n){{1,24}}{start[1]}", text))
