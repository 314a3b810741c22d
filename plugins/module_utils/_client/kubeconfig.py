# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Kubeconfig files, merged as kubectl merges them.

The `kubernetes` package differs where it matters: it takes the current context from the last file rather than the
first, and refuses an empty file.
"""

from __future__ import annotations

import base64
import os
from dataclasses import dataclass, field
from typing import Any

from .._values import suggestion
from .errors import CannotConnect


@dataclass(frozen=True)
class Source:
    """One kubeconfig. `path` is empty for an inline one."""

    content: dict[str, Any] = field(repr=False)
    path: str = ""

    def locate(self, path: str) -> str:
        """A path in a kubeconfig is relative to the file that holds it."""
        return os.path.join(os.path.dirname(self.path), os.path.expanduser(path))


@dataclass(frozen=True)
class Entry:
    """A named cluster, user or context."""

    values: dict[str, Any] = field(repr=False)
    source: Source


def parse(text: str | bytes, path: str = "") -> Source:
    import yaml

    try:
        content = yaml.load(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}
    except yaml.YAMLError as error:
        # The parser's own message quotes the file, credentials and all.
        mark = getattr(error, "problem_mark", None)
        line = f" (line {mark.line + 1})" if mark else ""
        raise CannotConnect(f"kubeconfig {path or '(inline)'} is not valid YAML{line}") from None
    if not isinstance(content, dict):
        raise CannotConnect(f"kubeconfig {path or '(inline)'} does not hold a mapping")
    return Source(content, path)


def read(paths: str, *, skip_missing: bool) -> list[Source]:
    sources = []
    for name in filter(None, paths.split(os.pathsep)):
        path = os.path.abspath(os.path.expanduser(name))
        try:
            with open(path, "rb") as file:
                sources.append(parse(file.read(), path))
        except OSError as error:
            if not (skip_missing and isinstance(error, FileNotFoundError)):
                raise CannotConnect(f"cannot read kubeconfig {path}: {error.strerror}") from error
    return sources


class Kubeconfig:
    """Several files as one: the first definition of anything wins."""

    def __init__(self, sources: list[Source]) -> None:
        self._sources = sources
        self.name = os.pathsep.join(source.path or "(inline)" for source in sources)
        self.current_context = next(filter(None, (source.content.get("current-context") for source in sources)), None)

    def entries(self, section: str) -> dict[str, Entry]:
        found: dict[str, Entry] = {}
        for source in self._sources:
            for item in source.content.get(f"{section}s") or []:
                if not isinstance(item, dict) or not isinstance(item.get(section) or {}, dict):
                    raise CannotConnect(f"kubeconfig {self.name}: an entry of `{section}s` is not a mapping")
                found.setdefault(str(item.get("name")), Entry(item.get(section) or {}, source))
        return found

    def entry(self, section: str, name: Any) -> Entry:
        entries = self.entries(section)
        if str(name) not in entries:
            raise CannotConnect(f"kubeconfig {self.name} has no {section} '{name}'{suggestion(name, entries)}")
        return entries[str(name)]

    def context_for(self, server: str) -> str | None:
        """A context for this server, the current one if it will do."""
        names = {
            name
            for name, cluster in self.entries("cluster").items()
            if str(cluster.values.get("server")).rstrip("/") == server
        }
        matching = [name for name, context in self.entries("context").items() if context.values.get("cluster") in names]
        return str(self.current_context) if self.current_context in matching else next(iter(matching), None)


def read_file(path: str, what: str) -> bytes:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            return file.read()
    except (OSError, ValueError) as error:
        if "\n" in path or len(path) > 400:
            raise CannotConnect(f"{what} must be the path of a file, not its content") from None
        raise CannotConnect(f"cannot read {what} {path}: {getattr(error, 'strerror', error)}") from error


def file_or_data(entry: Entry, key: str) -> bytes:
    if data := entry.values.get(f"{key}-data"):
        try:
            return base64.b64decode(data)
        except (ValueError, TypeError):
            raise CannotConnect(f"`{key}-data` in the kubeconfig is not base64") from None
    return read_file(entry.source.locate(entry.values[key]), key) if entry.values.get(key) else b""
