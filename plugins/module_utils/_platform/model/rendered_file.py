# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A file that `render` writes. Its first line says so, and is the only proof that the file may be replaced."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from ..._client.objects import Object
from ..._errors import InputError
from ..._values import printable
from .yaml_text import as_yaml

_START = "# Written by slipway.k8s.render"
_FIRST_LINE = re.compile(rf"{re.escape(_START)} for component (\S+) of platform ([a-z0-9-]+)\.")
#: A first line is within this many bytes, in any encoding.
HEAD_BYTES = 1024


class Author(NamedTuple):
    component: str
    platform: str


def rendered_text(author: Author, bodies: Iterable[Object], gaps: Iterable[str] = ()) -> str:
    """`gaps` says what the file lacks."""
    lines = [f"{_START} for component {author.component} of platform {author.platform}. Do not edit or apply it."]
    lines += [f"# Not fully rendered: {printable(gap)}." for gap in gaps]
    return "".join([*(f"{line}\n" for line in lines), *(f"---\n{as_yaml(body)}" for body in bodies)])


def author_of(content: bytes | str) -> Author | None:
    """None for any other file."""
    head = content[:HEAD_BYTES]
    text = head if isinstance(head, str) else head.decode(json.detect_encoding(head), "replace")
    found = _FIRST_LINE.match(text.lstrip("\ufeff"))
    return Author(*found.groups()) if found else None


def refuse_rendered(content: bytes | str, place: str) -> None:
    if author_of(content):
        raise InputError(
            f"{place}:1: `render` has written this file, so it has placeholders where passwords belong and cannot be "
            "installed. Keep the folder of `render_to` apart from the manifests"
        )
