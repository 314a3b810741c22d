# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The `vars` of a platform, a component or an include. Ansible would work each out anew at every use."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

from ...module_utils._errors import InputError
from .fetched import Fetched
from .files import Files, has_jinja
from .plain import as_data, as_template, plain
from .values import Lazy, Reading

#: The filters and lookups that give another value at each use.
_DRAWING = re.compile(
    r"\|\s*[\w.]*(random|shuffle|password_hash|strftime)|\bnow\s*\("
    r"""|\b(lookup|query|q)\s*\(\s*["'][\w.]*(random\w*|password|pipe)["']"""
)
_OURS = re.compile(r"_*slipway_\w+")
_WORD = re.compile(r"[A-Za-z_]\w*")
_NUMBERS = count()


def drawn_once(
    given: Mapping[str, Any], scope: Callable[[], Files], fetched: Fetched, where: str, own: bool = False
) -> dict[str, Any]:
    """The same variables, each of which is worked out at its first use. `own` is for those of a component."""
    table = f"__slipway_once_{next(_NUMBERS)}"
    raw: dict[str, Any] = {}
    known: dict[str, Any] = {}

    def value(name: str) -> Any:
        """Raises KeyError to have Ansible template the variable as usual, with its usual errors."""
        files, text = scope(), raw[name]
        variables = {**files.variables, **(wrapped if own else {})}
        words = sorted(word for word in words_behind(text, variables) if not _OURS.fullmatch(word))
        # A component or an include may give it another input, and so may a stand-in for a secret.
        has_other_input = not own and any(files.shared.variables.get(word) is not variables.get(word) for word in words)
        if has_other_input or (files.derivations.has_stand_ins and name not in known):
            raise KeyError(name)

        def evaluate() -> bytes:
            with files.reading(Reading()) as reading:
                found = files.template(text, where, wrapped if own else None, _without_loss)
            if reading.has_used_any:  # it differs from one reading to the next
                raise KeyError(name)
            return json.dumps(found).encode()

        try:
            if name not in known:
                # It outlasts a pause, unless a task file changes one of its inputs.
                inputs = [
                    found for found in map(variables.get, words) if isinstance(found, (str, int, float, list, dict))
                ]
                address = _OURS.sub("", f"{where} {list(raw).index(name)} {text} {inputs}")
                known[name] = json.loads(fetched.get(address, evaluate))
        except InputError:
            raise KeyError(name) from None
        return as_data(known[name])

    def wrap(text: Any) -> Any:
        if not _DRAWING.search(text):
            return text
        name = f"{table}_{len(raw)}"
        raw[name] = text
        return as_template(f"{{{{ {table}['{name}'] if '{name}' in {table} else {name} }}}}")

    wrapped: dict[str, Any] = _with_templates(given, wrap)
    if raw:
        wrapped |= {table: Lazy(value), **raw}
    return wrapped


def from_outside(given: Mapping[str, Any], outer: Files, fetched: Fetched, where: str) -> dict[str, Any]:
    """An include's `vars`, which are worked out with the variables of the file that has the include."""
    table = f"__slipway_outer_{next(_NUMBERS)}"
    texts: list[Any] = []
    fixed = drawn_once(given, lambda: outer, fetched, where)
    helpers = {name: helper for name, helper in fixed.items() if name not in given}

    def value(number: str) -> Any:
        try:
            return as_data(outer.template(texts[int(number)], where, helpers, is_inner=True))
        except InputError as error:
            outer.shared.reading.error = error
            raise KeyError(number) from None

    def wrap(text: Any) -> Any:
        texts.append(text)
        return as_template(f"{{{{ {table}['{len(texts) - 1}'] }}}}")

    wrapped = _with_templates({name: fixed[name] for name in given}, wrap)
    return {**wrapped, table: Lazy(value)}


def _without_loss(value: Any) -> Any:
    if (converted := plain(value)) != value:
        raise InputError("it holds a date, a number as a key, or something else that JSON does not have")
    return converted


def _with_templates(value: Any, wrap: Callable[[Any], Any]) -> Any:
    if not has_jinja(value):
        return dict(value) if isinstance(value, Mapping) else value
    if isinstance(value, Mapping):
        return {key: _with_templates(item, wrap) for key, item in value.items()}
    return [_with_templates(item, wrap) for item in value] if isinstance(value, list) else wrap(value)


def words_behind(template: Any, variables: Mapping[str, Any]) -> set[str]:
    """Each word that may name a variable, in a template and in the variables that it may use."""
    words: set[str] = set()
    pending: list[Any] = [template]
    while pending:
        value = pending.pop()
        if isinstance(value, (dict, list)):
            pending += dict.values(value) if isinstance(value, dict) else list.__iter__(value)
        elif isinstance(value, str) and has_jinja(value):
            new = set(_WORD.findall(value)) - words
            words |= new
            pending += [variables[word] for word in new if word in variables]
    return words
