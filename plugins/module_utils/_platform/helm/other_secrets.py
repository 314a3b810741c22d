# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Other secrets for a chart's values. A rendering with them shows what the chart makes of a secret. It is pure.

A search cannot find a secret that a template has cut, split or put in capitals.
"""

from __future__ import annotations

import re
import string
from collections.abc import Iterable, Mapping
from typing import Any

from ..._client.objects import Object, key_of
from ..._redaction import Redactor, secrets_in
from ..render.images import images_in

#: Each character becomes the next of its class, so that a secret keeps its length and still passes for hex or base64.
_CLASSES = (string.digits, "abcdef", "ABCDEF", string.ascii_lowercase[6:], string.ascii_uppercase[6:])
_NEXT = str.maketrans("".join(_CLASSES), "".join(characters[1:] + characters[0] for characters in _CLASSES))


def other_secrets(values: Any, bodies: Iterable[Object], redactor: Redactor) -> dict[str, str]:
    """Another text for each secret in the values.

    An encrypted file may also have settings that steer the chart, and parts of names and images. Those stay.
    """
    secrets = redactor.secrets_within(list(secrets_in(values)))
    shown = [text for body in bodies for text in (key_of(body).name, *(image for _keys, image in images_in(body)))]
    return {secret: secret.translate(_NEXT) for secret in secrets if not any(secret in text for text in shown)}


def with_texts_replaced(value: Any, replacements: Mapping[str, str]) -> Any:
    """JSON data with these replacements in each of its texts. The longest match wins."""
    pattern = re.compile("|".join(map(re.escape, sorted(replacements, key=len, reverse=True))))

    def replaced(inner: Any) -> Any:
        if isinstance(inner, dict):
            return {key: replaced(item) for key, item in inner.items()}
        if isinstance(inner, list):
            return [replaced(item) for item in inner]
        return pattern.sub(lambda found: replacements[found[0]], inner) if isinstance(inner, str) else inner

    return replaced(value)
