# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Writes a value as YAML that Kubernetes reads back the same."""

from __future__ import annotations

import re
from typing import Any

_TEXT = "tag:yaml.org,2002:str"
_ODD_LINE_BREAK = re.compile("[\x85\u2028\u2029]")
_LIKE_A_NUMBER = re.compile(r"[yYnN]|[-+.\d][\da-fA-FxXoO_.+-]*")


def as_yaml(value: Any) -> str:
    """With sorted keys, without anchors, and with text of several lines as a block.

    It hands PyYAML's emitter its events. `yaml.dump` first builds a node for each value, which is slow for a CRD.
    """
    import yaml

    resolver: Any = yaml.resolver.Resolver()
    representer = yaml.representer.SafeRepresenter()
    start_of_map, end_of_map = yaml.MappingStartEvent(None, None, True), yaml.MappingEndEvent()
    start_of_list, end_of_list = yaml.SequenceStartEvent(None, None, True), yaml.SequenceEndEvent()
    events: list[Any] = [yaml.StreamStartEvent(), yaml.DocumentStartEvent()]
    texts: dict[str, Any] = {}

    def add(part: Any) -> None:
        if isinstance(part, str):
            if part not in texts:
                is_plain = resolver.resolve(yaml.ScalarNode, part, (True, False)) == _TEXT
                texts[part] = yaml.ScalarEvent(None, _TEXT, (is_plain, True), str.__str__(part), style=_style(part))
            events.append(texts[part])
        elif isinstance(part, dict):
            events.append(start_of_map)
            for key in sorted(part, key=str):
                add(key)
                add(part[key])
            events.append(end_of_map)
        elif isinstance(part, (list, tuple)):
            events.append(start_of_list)
            for item in part:
                add(item)
            events.append(end_of_list)
        else:
            node = representer.represent_data(part)
            events.append(yaml.ScalarEvent(None, node.tag, (True, False), node.value))

    add(value)
    events += [yaml.DocumentEndEvent(), yaml.StreamEndEvent()]
    return str(yaml.emit(events, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper), allow_unicode=True, width=1000))


def _style(text: str) -> str | None:
    if _ODD_LINE_BREAK.search(text):  # YAML takes these for line breaks, unless they are escaped
        return '"'
    return "|" if "\n" in text else _quoting(text)


def _quoting(text: str) -> str | None:
    """Kubernetes takes more plain words for numbers and booleans than PyYAML does, such as 1e3 and y."""
    return "'" if _LIKE_A_NUMBER.fullmatch(text) and text.count(".") <= 1 else None
