# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
# Exact types are meant: a bool is an int too.
# pylint: disable=unidiomatic-typecheck
"""Build values straight from the YAML parser's events.

PyYAML's loaders build a tree of nodes first and resolve scalars by other rules than kubectl's.
Working from events is faster, and lets the limits stop a file before it has been read to its end.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from .._errors import InputError, SlipwayError
from . import limits
from .scalars import Refused, as_key, as_value, is_same, resolve, resolve_tagged

try:
    import yaml
    from yaml.events import (
        AliasEvent,
        DocumentStartEvent,
        MappingEndEvent,
        MappingStartEvent,
        ScalarEvent,
        SequenceEndEvent,
    )
except ImportError:
    HAS_YAML = False
else:
    HAS_YAML = True

# Only a scalar that starts with one of these can be anything but text.
_TYPED_STARTS = frozenset(["", *"+-.0123456789~yYnNtTfFoO"])
_TEMPLATE_MARK = re.compile(r"\{[{%#]")
_TEMPLATE_HINT = ". It looks like a template: only files named *.j2 are rendered; otherwise quote the value"
# libyaml's messages are fixed text, but the pure-Python parser's go on to quote what it found.
_QUOTATION = re.compile(r""",? but (?:found|got) .*|(?<=character) ['"].*['"]|(?<=handle) .*|'\w+' codec.*""")


class BrokenYaml(InputError):
    """The text is not YAML at all."""


def read_yaml(text: str, source: str, allows_duplicates: bool = False) -> list[tuple[Any, int]]:
    """Each document with its first line."""
    if not HAS_YAML:
        raise SlipwayError("reading manifests needs the Python package PyYAML")
    builder = None
    kind: type[InputError] = BrokenYaml
    try:
        # kubectl reads line by line, so a last block scalar ends in a newline even where the file does not.
        builder = _Builder(text if text.endswith("\n") else text + "\n", allows_duplicates)
        return list(builder.documents())
    except Refused as error:
        line = builder.line if builder else 1
        problem, kind = str(error), InputError
        suspects = range(line, line + 1)
    except yaml.MarkedYAMLError as error:
        suspects, problem = _syntax_error(error, text)
        line = suspects[-1]
    except (yaml.YAMLError, ValueError, OverflowError):
        suspects, problem = range(0), "broken YAML: it holds a control character, or one that is not Unicode"
        if found := yaml.reader.Reader.NON_PRINTABLE.search(text):
            line = text.count("\n", 0, found.start()) + 1
        else:
            line = builder.line if builder else 1
    # Raised out here so that the parser's exception, which quotes the file, is not attached.
    raise kind(f"{source}:{line}: {problem}{likely_cause(text, suspects, source.endswith('.j2'))}")


def _syntax_error(error: Any, text: str) -> tuple[range, str]:
    """The lines from the start of the broken construct to where the parser gave up, and the reason."""
    last = min(error.problem_mark.line + 1, text.rstrip("\r\n").count("\n") + 1)
    first = min(error.context_mark.line + 1, last) if error.context_mark else last
    problem = f"broken YAML: {without_input(error.problem)}"
    if first != last:
        problem += f" ({error.context} that starts on line {first})"
    return range(first, last + 1), problem


def without_input(problem: str) -> str:
    """The parser's words for a problem, without what they quote of the file."""
    return _QUOTATION.sub("", problem)


def likely_cause(text: str, suspects: range, is_template: bool) -> str:
    """The tail of an error about these lines."""
    if not suspects:
        return ""
    lines = text.split("\n", suspects[-1])[suspects[0] - 1 : suspects[-1]]
    ends = lines[:1] + lines[-1:]
    if not is_template and any(map(_TEMPLATE_MARK.search, ends)):
        return _TEMPLATE_HINT
    if any("\t" in line[: len(line) - len(line.lstrip())] for line in ends):
        return ". YAML is indented with spaces, not tabs"
    # A key with a no-break space after its colon reads as text, and the parser stumbles one line later.
    if any("\xa0" in line for line in text.split("\n", suspects[-1])[max(suspects[0] - 2, 0) : suspects[-1]]):
        return ". There is a no-break space (U+00A0) here or just above; use a plain space"
    if any(line.startswith("```") for line in ends):
        return ". Remove the Markdown code fence"
    return ""


class _Builder:
    def __init__(self, text: str, allows_duplicates: bool) -> None:
        self._allows_duplicates = allows_duplicates
        loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
        self._next = loader(text).get_event
        self._anchors: dict[str, Any] = {}
        self._copied_values = 0
        self._copied_characters = 0
        self._blamed: Any = None

    @property
    def line(self) -> int:
        """The line of the last event that could be refused."""
        return int(self._blamed.start_mark.line) + 1 if self._blamed else 1

    def documents(self) -> Iterator[tuple[Any, int]]:
        while event := self._next():
            if type(event) is DocumentStartEvent:
                self._anchors.clear()
                root = self._next()
                yield self._value(root, 1), root.start_mark.line + 1

    def _value(self, event: Any, depth: int) -> Any:
        self._blamed = event
        kind = type(event)
        if kind is ScalarEvent:
            return as_value(self._scalar(event))
        if kind is AliasEvent:
            return self._copy(self._anchored(event), depth)
        if depth > limits.MAX_DEPTH:
            raise Refused(limits.TOO_DEEP)
        self._anchors.pop(event.anchor, None)
        value = self._mapping(depth + 1) if kind is MappingStartEvent else self._sequence(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _scalar(self, event: Any) -> Any:
        value = event.value
        if event.tag:
            value = resolve_tagged(value, event.tag)
        elif not event.style and value[:1] in _TYPED_STARTS:
            value = resolve(value)
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _sequence(self, depth: int) -> list[Any]:
        items = []
        while type(event := self._next()) is not SequenceEndEvent:
            items.append(self._value(event, depth))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        result: dict[str, Any] = {}
        inherited: set[str] = set()
        while type(event := self._next()) is not MappingEndEvent:
            key = self._key(event, depth)
            if key == "<<" and _is_merge(event):
                merged = self._merged(depth)
                inherited.update(merged.keys() - result.keys())
                # As in kubectl, and against the YAML specification, a merge replaces the keys above it.
                result.update(merged)
                continue
            value = self._value(self._next(), depth)
            if key in result and not self._allows_duplicates:
                if key not in inherited and not is_same(result[key], value):
                    self._blamed = event
                    raise Refused(f"duplicate key {key[:100]!r} with another value{_duplicate_hint(key, depth)}")
                inherited.discard(key)
            result[key] = value
        return result

    def _key(self, event: Any, depth: int) -> str:
        self._blamed = event
        if type(event) is ScalarEvent:
            key = self._scalar(event)
            return key if type(key) is str else as_key(key)
        return as_key(self._value(event, depth) if type(event) is AliasEvent else {})

    def _merged(self, depth: int) -> dict[str, Any]:
        value = self._value(self._next(), depth)
        merged: dict[str, Any] = {}
        sources = value if isinstance(value, list) else [value]
        for source in reversed(sources):
            if not isinstance(source, dict):
                raise Refused("a merge key (<<) takes a mapping or a list of mappings")
            merged.update(source)
        return merged

    def _anchored(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise Refused(limits.NO_ANCHOR)
        return self._anchors[event.anchor]

    def _copy(self, value: Any, depth: int) -> Any:
        """An alias's own copy, so that a change to one object never shows in another."""
        self._copied_values += 1
        if self._copied_values > limits.MAX_ALIAS_VALUES:
            raise Refused(limits.TOO_MANY_VALUES)
        if isinstance(value, str):
            self._copied_characters += len(value)
            if self._copied_characters > limits.MAX_ALIAS_CHARACTERS:
                raise Refused(limits.TOO_MANY_CHARACTERS)
            return value
        if not isinstance(value, (dict, list)):
            return as_value(value)
        if depth > limits.MAX_DEPTH:
            raise Refused(limits.TOO_DEEP)
        if isinstance(value, list):
            return [self._copy(item, depth + 1) for item in value]
        return {self._copy(key, depth): self._copy(item, depth + 1) for key, item in value.items()}


def _is_merge(event: Any) -> bool:
    if type(event) is not ScalarEvent:
        return False
    return bool(event.tag == "tag:yaml.org,2002:merge" if event.tag else not event.style)


def _duplicate_hint(key: str, depth: int) -> str:
    top_level = depth == 2
    return "; is a --- missing between two objects?" if top_level and key in ("apiVersion", "kind", "metadata") else ""
