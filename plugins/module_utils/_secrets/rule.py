# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Tells secrets from plain settings, where both lie in one vaulted file. docs/reference/secrets.md shows how."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from .names import names_credential, words_of

#: A password, or a token in place of the user's name. A short name alone, as in Azure's URLs, is no secret.
URL_CREDENTIAL = re.compile(r"""://(?:[^/@:\s]*:([^/\s"']+|[^/@\s]+)|([^/@:\s]{20,}))(?=@)""")

_SECRET_NAME = re.compile(r"pass|pwd|secret|token|credential|private|api ?key|\b(?:pw|key|auth|salt|seed|pin|otp)s?\b")
_SETTING_NAME = re.compile(
    r"\b(?:env|environment|stage|tier|profile|name|namespace|ns|cluster|context|project|region|zone|domain|host"
    r"|hostname|server|url|repo|repository|registry|image|tag|version|revision|branch|chart|release|kind|type|class|mode|level"
    r"|policy|port|replica|count|size|timeout|file|path|dir|manifest|kustomize|need|label|app|ready|delete)s?$"
)
# A name, a path, an image or an address in lower case; or words without digits, such as IfNotPresent.
_LIKE_A_NAME = re.compile(r"(?!.*://)[a-z0-9_.:/*-]+|[A-Za-z_./-]+|(?:https?|oci)://[a-z0-9.:-]+[a-z_./-]*")
# A small number or quantity, a version, a short word, or a command's switch.
_TRIVIAL = re.compile(r"-?\d{1,5}(?:\.\d{1,3})?(?:[a-zA-Z]i?|ms|%)?|v?\d+(?:\.\d+){2}|[A-Za-z][a-z]{0,6}|--?[a-z-]+")
_COMMON_WORDS = frozenset(
    ("production", "development", "preproduction", "integration", "acceptance", "disabled", "succeeded", "available")
)
# In Kubernetes, a field `key` mostly names an entry of a Secret, or a label.
_NAMES_A_KEY = re.compile(r"[a-z]{1,7}|password|username|[a-z]+\.[a-z./-]+")
_ACCOUNT_NAME = re.compile(r"\b(?:user|username|database|dbname|\w+ db)$")
_PLAIN_WORD = re.compile(r"[a-z]+")
_SHORTEST_LINE = 12
_SETTING_LINE = re.compile(
    r"""(?:- )?["']?(?P<name>[A-Za-z][\w.-]*)["']? ?(?::|=(?!=*$)) ?["']?(?P<value>.*?)["'{\[]?,?"""
)
_ASSIGNMENT = re.compile(r"--?([\w.-]+)=(.*)")


def is_sensitive(names: Sequence[str], value: str) -> bool:
    """Whether a value counts as secret. `names` are the keys that lead to it, the outermost first."""
    if option := _ASSIGNMENT.fullmatch(value):
        return is_sensitive([*names, option[1]], option[2])
    if names and _SETTING_NAME.search(words_of(names[-1])) and _LIKE_A_NAME.fullmatch(value):
        return False
    if names and names[-1] == "key" and _NAMES_A_KEY.fullmatch(value):
        return False
    return is_named_secret(names) or not is_trivial(value)


def is_trivial(value: str) -> bool:
    return bool(_TRIVIAL.fullmatch(value)) or value.lower() in _COMMON_WORDS


def is_plain_setting(name: str, value: str) -> bool:
    """Whether both its name and its look say that a value is no secret, as with `DB_PORT: 5432` in a Secret."""
    is_named_setting = _SETTING_NAME.search(words_of(name)) or _ACCOUNT_NAME.search(words_of(name))
    return bool(is_named_setting and (is_trivial(value) or _PLAIN_WORD.fullmatch(value)) and not names_credential(name))


def telling_lines(text: str) -> list[str]:
    """The lines of a secret file that give it away even alone. `"editable": false` is in many a plain file too."""
    lines = (line.strip() for line in text.splitlines())
    return [line for line in lines if len(line) >= _SHORTEST_LINE and not is_plain_line(line)]


def is_plain_line(line: str) -> bool:
    setting = _SETTING_LINE.fullmatch(line)
    return bool(setting and not (setting["value"] and is_sensitive([setting["name"]], setting["value"])))


def is_named_secret(names: Sequence[str]) -> bool:
    return any(_SECRET_NAME.search(words_of(name)) for name in names)


def secrets_in(content: Any) -> Iterator[str]:
    """The values of a vaulted file that count as secret."""
    return (value for names, value in named_values(content) if is_sensitive(names, value))


def url_credentials(text: str) -> Iterator[str]:
    return (unquote(password or token) for password, token in URL_CREDENTIAL.findall(text))


def named_values(value: Any, names: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each text and number, with the keys that lead to it."""
    if isinstance(value, Mapping):
        for key, item in value.items():
            # In a container's `env`, it is the entry's name that says what its value is.
            name = value.get("name", key) if key == "value" else key
            yield from named_values(item, (*names, str(name)))
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from named_values(item, names)
    elif isinstance(value, (str, int, float)) and not isinstance(value, bool):
        yield names, f"{value}"
