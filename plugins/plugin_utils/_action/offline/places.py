# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds the file and the line of a mistake whose message has none."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

from ....module_utils._errors import InputError
from ....module_utils._manifests.reader import decode
from ....module_utils._platform.model.mistakes import Mistake
from ..files import Files

_OWN_PLACE = re.compile(r"(?<!rendered )(?<!\S)\(?[^\s:(]+:\d+(?=[:)\s]|$)")
_UNDEFINED_IN_A_FILE = re.compile(
    r"(?P<path>/[^:]+\.j2): (?P<rest>.*?'(?P<name>\w+)'(?: is undefined|\.|$).*)", re.DOTALL
)
_QUOTED = re.compile(r"['`]([^'`\s]+)['`]")
_INDEXED = re.compile(r"\b(\w+)\[(\d+)\]")


def placed(mistake: Mistake, origin: str, files: Files) -> str:
    """Its message, with a file and a line in it. `origin` is where its component starts, or else the platform file."""
    path, start = origin.rsplit(":", 1) if re.search(r":\d+$", origin) else (origin, "0")
    message = re.sub(rf"^(?:{re.escape(path)}(?::{start})?: )?(?:component [^\s:]+: )?", "", mistake.message)
    if (found := _UNDEFINED_IN_A_FILE.match(message)) and (line := _line_of_variable(found, files)):
        message = f"{found['path']}:{line}: {found['rest']}"
    elif origin and (message.startswith("helm ") or not _OWN_PLACE.search(message)):
        message = f"{path}:{_line_in_platform_file(path, int(start), mistake, files)}: {message}"
    return message.replace(os.getcwd().rstrip(os.sep) + os.sep, "") if os.getcwd() != os.sep else message


def _line_of_variable(found: re.Match[str], files: Files) -> int | None:
    with suppress(InputError):
        text = decode(files.read(found["path"]), found["path"])
        use = re.search(rf"\{{[{{%](?:(?![}}%]\}}).)*?\b{found['name']}\b", text, re.DOTALL)
        return text.count("\n", 0, use.end()) + 1 if use else 1
    return None


def _line_in_platform_file(path: str, start: int, mistake: Mistake, files: Files) -> int:
    """The line of what the message names, inside the component on line `start`. Without `start`, in the whole file."""
    try:
        node = yaml.compose(decode(files.read(path), path), Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except (InputError, yaml.YAMLError):
        return start or 1
    if start:
        entries = _items(_value(node, "components"))
        node = next((entry for entry in entries if entry.start_mark.line + 1 == start), None)
    line, indexed = start or 1, _INDEXED.search(mistake.message)
    key = mistake.key or (indexed[1] if indexed else "helm" if "rendered " in mistake.message else "")
    if not key:
        return line
    for step in key.split("."):
        for name, value in _pairs(node):
            if name.value == step:
                line, node = name.start_mark.line + 1, value
    if indexed and indexed[1] == key and int(indexed[2]) < len(_items(node)):
        node = _items(node)[int(indexed[2])]
        line = node.start_mark.line + 1
    quoted, scalars = _QUOTED.findall(mistake.message)[:1], list(_scalars(node))
    named = (
        *(it for it in scalars if it.value in quoted),
        *(
            it
            for it in scalars
            if re.search(rf"(?<!\S){re.escape(it.value)} (?:does|is|holds|matches) ", mistake.message)
        ),
        *(it for it in scalars if "{{" in it.value and any(word in it.value for word in quoted)),
    )
    return int(named[0].start_mark.line + 1 if named else line)


def _pairs(node: Any) -> list[tuple[Any, Any]]:
    return list(node.value) if isinstance(node, yaml.MappingNode) else []


def _items(node: Any) -> list[Any]:
    return list(node.value) if isinstance(node, yaml.SequenceNode) else []


def _value(node: Any, key: str) -> Any:
    return next((value for name, value in _pairs(node) if name.value == key), None)


def _scalars(node: Any) -> Iterator[Any]:
    if isinstance(node, yaml.ScalarNode):
        yield node
    for inner in [*_items(node), *(part for pair in _pairs(node) for part in pair)]:
        yield from _scalars(inner)
