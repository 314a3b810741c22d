# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Renders a chart with stand-ins for its secret values, which shows what it makes of them.

A search cannot find a secret that a template has cut, split or hashed.
"""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from ..._client.objects import Object, key_of
from ..._errors import InputError
from ..._redaction import Redactor, secrets_in
from ..._secrets.comparison import words_in
from ..._secrets.derived import ANYWHERE, unpacked
from ..._secrets.places import Place, fields_in, with_fields_replaced
from ..._secrets.stand_ins import of_the_same_form, with_spans_replaced
from ..._secrets.vocabulary import VOCABULARY
from ..render.images import images_in
from . import variants
from .program import RenderRequest

#: Gives a chart's objects and hooks, or raises an InputError.
Render = Callable[[RenderRequest], list[Object]]
#: The digits after the point, and the exponent, of a number as helm prints it.
_DECIMALS = re.compile(r"\d+e|0\d")


class OtherSecrets:
    """The secrets among one chart's values, and its renderings with and without them."""

    def __init__(self, request: RenderRequest, bodies: Iterable[Object], redactor: Redactor) -> None:
        """`bodies` are the chart's real objects."""
        self._request, self._redactor = request, redactor
        known = {it for it in redactor.secrets_within(list(secrets_in(request.values))) if not unpacked(it)}
        shown = [it for body in bodies for it in (key_of(body).name, *(image for _keys, image in images_in(body)))]
        # An encrypted file may also have settings that steer the chart, and parts of names and images. Those stay.
        self._secrets = {secret for secret in known if not any(secret in text for text in shown)}

    @cached_property
    def exist(self) -> bool:
        return bool(self._values_with(of_the_same_form) != self._request.values)

    def with_real_values(self, render: Render) -> list[Object] | None:
        """The rendering to compare `with_stand_ins` with, in which nothing is random either. None if it fails."""
        with suppress(InputError):
            return render(_comparable(self._request, is_real=True))
        return None

    def with_stand_ins(self, render: Render) -> list[Object] | None:
        """None if the chart refuses them. A plain copy of a secret is put back, since it is found by its value."""
        tried = []
        for alter in (of_the_same_form, _of_the_same_encoding):
            if (values := self._values_with(alter)) in tried:
                continue
            tried.append(values)
            with suppress(InputError):
                bodies = render(_comparable(self._request._replace(values=values), is_real=False))
                restore = _replacer({alter(secret): secret for secret in self._secrets})
                return list(_with_each_text(bodies, restore))
        return None

    def plain_words(self) -> set[str]:
        """The words of the chart's files, of what `.Release` gives it, and of the values that hold no secret."""
        request = self._request
        files = (data.decode(errors="replace") for path, data in request.chart.files.items() if "crds/" not in path)
        values = json.dumps(self._values_with(lambda _secret: " "), ensure_ascii=False).replace("\\n", " ")
        return words_in([*files, values, request.release, request.namespace, "Helm"])

    def suspects_among(self, words: set[str]) -> set[str]:
        """Those that are not plain words. A chart may change a word's case, and helm prints 1048576 as 1.048576e+06."""
        plain = set(map(str.casefold, self.plain_words())) if words else set()
        return {word for word in words if word.casefold() not in plain and not _DECIMALS.fullmatch(word)}

    def _values_with(self, alter: Callable[[str], str]) -> Any:
        replace = _replacer({secret: alter(secret) for secret in self._secrets})

        def swapped(value: Any, name: str) -> Any:
            if isinstance(value, dict):
                own_name = value.get("name", name)  # as in a container's `env`
                return {key: swapped(item, str(own_name if key == "value" else key)) for key, item in value.items()}
            if isinstance(value, list):
                return [swapped(item, name) for item in value]
            if not isinstance(value, (str, int)) or isinstance(value, bool):
                return value
            text = str(value)
            other = replace(text)
            if other == text and _is_credential(name, text):  # it is too short or too plain to be searched for
                other = alter(text)
            else:
                other = with_spans_replaced(other, self._redactor.derived_spans(ANYWHERE, other), alter)
            return int(other) if isinstance(value, int) and re.fullmatch(r"-?\d+", other) else other

        return swapped(self._request.values, "")


def _is_credential(name: str, text: str) -> bool:
    """`secretKey: password` only names an entry."""
    return fields_in({name: text})[0].place is Place.CREDENTIAL and text.lower() not in VOCABULARY


def _comparable(request: RenderRequest, is_real: bool) -> RenderRequest:
    """The chart draws nothing, and does not check its values. A value may be a template too."""
    change = partial(variants.comparable, is_real)
    schemas = {path: b"{}" for path in request.chart.files if path.endswith("values.schema.json")}
    values = _with_each_text(request.values, lambda text: change(text.encode()).decode() if "{{" in text else text)
    return request._replace(chart=request.chart.changed(change).with_files(schemas), values=values)


def _of_the_same_encoding(secret: str) -> str:
    """For a chart that decodes a secret: base64 still holds a text, and JSON keeps its keys."""
    with suppress(ValueError):
        text = base64.b64decode(secret, validate=True).decode()
        if "".join(text.split()).isprintable():
            return base64.b64encode(_of_the_same_encoding(text).encode()).decode() if text else secret
    with suppress(ValueError):
        if isinstance(content := json.loads(secret), (dict, list)):
            return json.dumps(with_fields_replaced(content, lambda field: of_the_same_form(field.text)))
    return of_the_same_form(secret)


def _replacer(replacements: Mapping[str, str]) -> Callable[[str], str]:
    """The longest match wins."""
    if not replacements:
        return str
    pattern = re.compile("|".join(map(re.escape, sorted(replacements, key=len, reverse=True))))
    return partial(pattern.sub, lambda found: replacements[found[0]])


def _with_each_text(value: Any, replace: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_each_text(item, replace) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_each_text(item, replace) for item in value]
    return replace(value) if isinstance(value, str) else value
