# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Checks YAML that Ansible is about to load. Ansible sets no limits, and keeps the last of two equal keys."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from .._errors import InputError
from . import limits
from .scalars import Refused

_TYPES = ("null", "bool", "int", "float", "binary", "timestamp", "omap", "pairs", "set", "str", "seq", "map", "merge")
# Ansible's error for any other tag quotes it, and it may be a password.
_TAGS = frozenset(
    (None, "!", "!vault", "!vault-encrypted", "!unsafe", *(f"tag:yaml.org,2002:{name}" for name in _TYPES))
)


@dataclass
class _Node:
    """The size of a value, with its aliases expanded."""

    anchor: str | None = None
    values: int = 1
    characters: int = 0
    levels: int = 0
    is_mapping: bool = False
    children: int = 0
    keys: set[str] = field(default_factory=set)
    #: None for a list or a mapping.
    text: str | None = None


def check_structure(text: str, source: str) -> None:
    """Refuse what exceeds the limits, without expanding any alias. PyYAML's own errors pass through."""
    import yaml

    check = _Check()
    for event in yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
        try:
            if getattr(event, "tag", None) not in _TAGS:
                raise Refused("a value that starts with ! needs quotes, unless it is !vault or !unsafe")
            if isinstance(event, yaml.ScalarEvent):
                check.add(_Node(event.anchor, characters=len(event.value), text=event.value))
            elif isinstance(event, yaml.AliasEvent):
                check.add_alias(event.anchor)
            elif isinstance(event, yaml.CollectionStartEvent):
                check.enter(_Node(event.anchor, levels=1, is_mapping=isinstance(event, yaml.MappingStartEvent)))
            elif isinstance(event, yaml.CollectionEndEvent):
                check.leave()
        except Refused as error:
            mark: Any = event.start_mark
            raise InputError(f"{source}:{mark.line + 1}: {error}") from None
    if check.repeats_a_key:
        _refuse_two_values(yaml.compose(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)), source)


def _refuse_two_values(node: Any, source: str) -> None:
    """A key may be repeated only with the same value. `node` is one of PyYAML's."""
    if node.id == "sequence":
        for item in node.value:
            _refuse_two_values(item, source)
    elif node.id == "mapping":
        seen: dict[str, Any] = {}
        for key, value in node.value:
            _refuse_two_values(value, source)
            if key.value in seen and key.value != "<<" and _content(seen[key.value]) != _content(value):
                raise InputError(f"{source}:{key.start_mark.line + 1}: duplicate key '{key.value}' with another value")
            seen[key.value] = value


def _content(node: Any) -> Any:
    if node.id == "mapping":
        return node.tag, {key.value: _content(value) for key, value in node.value}
    if node.id == "sequence":
        return node.tag, [_content(item) for item in node.value]
    return node.tag, node.value


class _Check:
    def __init__(self) -> None:
        self.repeats_a_key = False
        self._open: list[_Node] = []
        self._anchors: dict[str | None, _Node] = {}
        self._copied_values = self._copied_characters = 0

    def enter(self, node: _Node) -> None:
        self._anchors.pop(node.anchor, None)
        self._open.append(node)
        if len(self._open) > limits.MAX_DEPTH:
            raise Refused(limits.TOO_DEEP)

    def leave(self) -> None:
        self.add(self._open.pop())

    def add_alias(self, anchor: str | None) -> None:
        if anchor not in self._anchors:
            raise Refused(limits.NO_ANCHOR)
        node = self._anchors[anchor]
        self._copied_values += node.values
        self._copied_characters += node.characters
        if self._copied_values > limits.MAX_ALIAS_VALUES:
            raise Refused(limits.TOO_MANY_VALUES)
        if self._copied_characters > limits.MAX_ALIAS_CHARACTERS:
            raise Refused(limits.TOO_MANY_CHARACTERS)
        if len(self._open) + node.levels > limits.MAX_DEPTH:
            raise Refused(limits.TOO_DEEP)
        self.add(node)

    def add(self, node: _Node) -> None:
        if node.anchor:
            self._anchors[node.anchor] = node
        if not self._open:
            return
        parent = self._open[-1]
        if parent.is_mapping and parent.children % 2 == 0:
            if node.text is None:
                raise Refused("a value that starts with {{ needs quotes")
            self.repeats_a_key |= node.text in parent.keys and node.text != "<<"
            parent.keys.add(node.text)
        parent.children += 1
        parent.values += node.values
        parent.characters += node.characters
        parent.levels = max(parent.levels, node.levels + 1)
