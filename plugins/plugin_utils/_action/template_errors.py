# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Says where templating has failed, and how to keep braces that are meant for another tool."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from jinja2 import Environment, TemplateSyntaxError

IN_A_VALUE = "If the braces are meant for another tool, write `!unsafe` before the value"
IN_A_FILE = "If the braces are meant for another tool, put them between {% raw %} and {% endraw %}"
_REFERENCE = re.compile(r"\{\{\s*([A-Za-z_]\w*)\s*\}\}")


def path_to_fault(value: Any, fails: Callable[[Any], bool], variables: Mapping[str, Any]) -> str:
    """The keys that lead to the first part of `value` that cannot be templated, as in `.texts[0].title`."""
    path, followed = "", set()
    while True:
        reference = _REFERENCE.fullmatch(value) if isinstance(value, str) else None
        if reference and reference[1] in variables and reference[1] not in followed:
            followed.add(reference[1])
            value = variables[reference[1]]
            continue
        if isinstance(value, Mapping):
            parts = [(f".{key}", item) for key, item in value.items()]
        elif isinstance(value, list):
            parts = [(f"[{index}]", item) for index, item in enumerate(value)]
        else:
            return path
        faulty = next(((step, item) for step, item in parts if fails(item)), None)
        if faulty is None:
            return path
        path, value = path + faulty[0], faulty[1]


def is_syntax_error(error: BaseException) -> bool:
    """Ansible wraps Jinja's error in errors of its own."""
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, TemplateSyntaxError):
        cause = cause.__cause__ or cause.__context__
    return cause is not None


def line_of_broken_syntax(template: str) -> int | None:
    """None if the fault is not in this text, but in a variable or a file that it uses."""
    if template.startswith("#jinja2:"):  # it may have chosen other delimiters
        return None
    try:
        Environment().parse(template)
    except TemplateSyntaxError as error:
        return error.lineno
    return None
