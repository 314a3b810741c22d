# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What an `include` does to the components of its file, and to those around it. It is pure."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..._errors import InputError
from ..._values import parse_names
from .definition import with_star_expanded

INCLUDE_KEYS = ("include", "vars", "needs", "prefix", "enabled")
#: An included file may be a platform of its own, whose `name` is then ignored.
INCLUDED_KEYS = ("name", "components", "vars", "namespace", "timeout", "generated", "image_mirrors")
_PREFIX = re.compile(r"([A-Za-z0-9][A-Za-z0-9_.-]*)?")

Written = dict[str, Any]


def parse_prefix(given: Any, where: str) -> str:
    if not _PREFIX.fullmatch(prefix := "" if given is None else str(given)):
        raise InputError(f"{where}: the prefix {prefix!r} must be letters, digits, '-', '_' or '.'")
    return prefix


def present(components: Sequence[Written]) -> list[str]:
    return [str(component["name"]) for component in components if str(component.get("state")).lower() != "absent"]


def needs_of(given: Any, previous: Sequence[str], earlier: Sequence[str], where: str) -> list[str]:
    """An entry's needs, with the default and "*" spelt out. `previous` has the components of the entry before."""
    named = previous if given is None else parse_names(given, f"{where}: needs")
    return list(dict.fromkeys(with_star_expanded(named, earlier)))


def included(components: Sequence[Written], file: Mapping[str, Any], prefix: str, needs: list[str]) -> list[Written]:
    """The components of a file, as the file that includes it sees them. None starts before the include's `needs`."""
    own = {str(component["name"]) for component in components}
    result = []
    for index, component in enumerate(components):
        name = str(component["name"])
        earlier = present(components[:index])
        inner = needs_of(component.get("needs"), earlier[-1:], earlier, f"component {name}")
        outer = [] if own.intersection(inner) else needs
        defaults = {key: file[key] for key in ("namespace", "timeout") if key in file and component.get(key) is None}
        changed: Written = {
            "name": prefix + name,
            "needs": [*outer, *(prefix + need if need in own else need for need in inner)],
        }
        if isinstance(outputs := component.get("outputs"), Mapping):
            changed["outputs"] = {prefix + str(key): output for key, output in outputs.items()}
        result.append({**component, **defaults, **changed})
    return result
