# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Puts stand-ins in the place of the secrets that a template reads."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import yaml

from ....module_utils._redaction import Redactor, secrets_in
from ....module_utils._secrets.derived import ANYWHERE
from ....module_utils._secrets.names import holds_credential
from ....module_utils._secrets.places import with_fields_replaced
from ....module_utils._secrets.redactor import is_distinctive
from ....module_utils._secrets.stand_ins import with_spans_replaced
from ..plain import as_data, plain
from ..values import Lazy
from ..vault import is_text
from .comparison import documents_in


class Swapper:
    """The stand-ins of one evaluation."""

    def __init__(self, redactor: Redactor, alter: Callable[[str], str]) -> None:
        self._redactor, self._alter = redactor, alter
        self._secrets_by_stand_in: dict[str, str] = {}
        #: The variables whose values are being swapped. From ansible-core 2.19 a mapping's entry may read its mapping.
        self._open: set[str] = set()
        self.has_swapped = False

    def variable(self, name: str, value: Any) -> Any:
        if name == "vars" or name in self._open:  # Ansible would template all of the former
            return self._lazily(value) if isinstance(value, Mapping) else value
        self._open.add(name)
        try:
            return self.value(value, name)
        finally:
            self._open.remove(name)

    def value(self, value: Any, name: str = ANYWHERE, is_secret: bool = False) -> Any:
        """The same object if it holds no secret. With `is_secret`, every text and number in it counts as one."""
        if isinstance(value, dict):
            entries = {key: (item, self.value(item, str(key), is_secret)) for key, item in value.items()}
            is_same = all(old is new for old, new in entries.values())
            return value if is_same else {key: new for key, (_old, new) in entries.items()}
        if isinstance(value, (list, tuple)):
            items = [(item, self.value(item, name, is_secret)) for item in value]
            return value if all(old is new for old, new in items) else [new for _old, new in items]
        if isinstance(value, Mapping):
            return self._lazily(value)
        if not (is_text(value) or isinstance(value, int)) or isinstance(value, bool):
            return value
        text = str(plain(value))
        other = self._alter(text) if is_secret else self._text(text, name)
        if other == text:
            return value
        self.has_swapped = True
        return int(other) if isinstance(value, int) else as_data(other)

    def restore(self, text: str) -> str:
        """The text with each secret in the place of its stand-in."""
        held = [stand_in for stand_in in self._secrets_by_stand_in if stand_in in text]
        if not held:
            return text
        pattern = "|".join(map(re.escape, sorted(held, key=len, reverse=True)))
        return re.sub(pattern, lambda found: self._secrets_by_stand_in[found[0]], text)

    def _lazily(self, mapping: Mapping[str, Any]) -> Lazy:
        """For `hostvars` and its like, which work an entry out as it is read."""
        return Lazy(lambda name: self.value(mapping[name], name), lambda: list(mapping))

    def _text(self, text: str, name: str) -> str:
        if text in self._secrets_by_stand_in:  # one variable has passed it to another
            return text
        if holds_credential(name, text) and self.restore(text) == text:
            if is_distinctive(text):
                self._redactor.add(text)
            return self._alter(text) if self._redactor.derived_spans(name, text) else self._stand_in(text)
        # A copy of a derived text is not restored, so that it is found in its new place too.
        spans = self._redactor.derived_spans(name, text)
        derived = {text[start:end] for start, end in spans}
        spans += self._redactor.spans_in(text)
        return with_spans_replaced(text, spans, lambda it: self._alter(it) if it in derived else self._stand_in(it))

    def _stand_in(self, secret: str) -> str:
        if secret in self._secrets_by_stand_in:
            return secret
        stand_in = self._with_its_keys(secret) or self._encoded_alike(secret) or self._alter(secret)
        self._secrets_by_stand_in[stand_in] = self.restore(secret)
        return stand_in

    def _encoded_alike(self, secret: str) -> str:
        """A secret that is text in base64 gets a stand-in that is too, so that a template can still decode it."""
        with suppress(ValueError):
            text = base64.b64decode(secret, validate=True).decode("ascii")
            if "".join(text.split()).isprintable():
                return base64.b64encode((self._with_its_keys(text) or self._alter(text)).encode()).decode()
        return ""

    def _with_its_keys(self, secret: str) -> str:
        """A secret that is a whole file keeps its keys and plain settings, so that a template can still parse it."""
        is_json = secret.lstrip().startswith('{"') or secret.lstrip().startswith("{\n")
        documents = documents_in(secret) if is_json or "\n" in secret.strip() else []
        if not (inner := set(secrets_in(documents))):
            return ""
        others = with_fields_replaced(documents, lambda field: self._alter(field.text) if field.text in inner else None)
        if others == documents:
            return ""
        return json.dumps(others[0]) if is_json else str(yaml.safe_dump_all(others, sort_keys=False)).rstrip("\n")
