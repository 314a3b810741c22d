# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Other secrets for a chart's values. A rendering with them shows what the chart makes of a secret. It is pure.

A search cannot find a secret that a template has cut, split or put in capitals.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..._client.objects import Object, key_of
from ..._redaction import Redactor, secrets_in
from ..._secrets.derived import ANYWHERE, unpacked
from ..._secrets.stand_ins import of_the_same_form, with_spans_replaced
from ..render.images import images_in


def other_secrets(values: Any, bodies: Iterable[Object], redactor: Redactor) -> dict[str, str]:
    """Another text for each secret in the values.

    An encrypted file may also have settings that steer the chart, and parts of names and images. Those stay.
    """
    secrets = redactor.secrets_within(list(secrets_in(values)))
    secrets = {secret for secret in secrets if not unpacked(secret)}
    shown = [text for body in bodies for text in (key_of(body).name, *(image for _keys, image in images_in(body)))]
    return {secret: of_the_same_form(secret) for secret in secrets if not any(secret in text for text in shown)}


def with_other_derived(values: Any, redactor: Redactor) -> Any:
    """The values with another text for each that the user's templates have derived from a secret."""
    return _with_each_text(
        values, lambda text: with_spans_replaced(text, redactor.derived_spans(ANYWHERE, text), of_the_same_form)
    )


def with_texts_replaced(value: Any, replacements: Mapping[str, str]) -> Any:
    """JSON data with these replacements in each of its texts. The longest match wins."""
    if not replacements:
        return value
    pattern = re.compile("|".join(map(re.escape, sorted(replacements, key=len, reverse=True))))
    return _with_each_text(value, lambda text: pattern.sub(lambda found: replacements[found[0]], text))


def _with_each_text(value: Any, replace: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_each_text(item, replace) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_each_text(item, replace) for item in value]
    return replace(value) if isinstance(value, str) else value
