# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
# Exact types are meant: a bool is an int too.
# pylint: disable=unidiomatic-typecheck
"""Give YAML scalars the values that kubectl gives them.

kubectl follows neither YAML 1.1 nor 1.2: it takes 1.1's booleans, Go's number syntax, and leaves dates as text.
The result then passes through JSON, where 1.0 becomes 1 and keys become strings.
"""

from __future__ import annotations

import base64
import json
import math
import re
import struct
from typing import Any


class Refused(Exception):
    """Something in the file has no meaning. The text never holds a value, which might be a secret."""


_WORDS: dict[str, Any] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys((".inf", ".Inf", ".INF", "+.inf", "+.Inf", "+.INF"), math.inf),
    **dict.fromkeys(("-.inf", "-.Inf", "-.INF"), -math.inf),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
}
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|(?P<octal>0[0-7]*)|[1-9][0-9]{0,19})")
_SIGNED_BINARY = re.compile(r"0b[-+][01]+")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_FRACTION = re.compile(r"\.[0-9]+(?:_[0-9]+)*(?:[eE][-+]?[0-9]+(?:_[0-9]+)*)?")
_INT64 = 2**63
_CORE_TAG = "tag:yaml.org,2002:"
_TAG_TYPES: dict[str, tuple[type, ...]] = {
    f"{_CORE_TAG}bool": (bool,),
    f"{_CORE_TAG}int": (int,),
    f"{_CORE_TAG}float": (int, float),
    f"{_CORE_TAG}null": (type(None),),
}


def resolve(text: str) -> Any:
    """The meaning of an unquoted scalar."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] == ".":
        return _float(text, text) if _FRACTION.fullmatch(text) else text
    if text[0] not in "+-0123456789":
        return text
    digits = text.replace("_", "")
    if found := _INTEGER.fullmatch(digits):
        value = int(digits, 8 if found["octal"] else 0)
        if -_INT64 <= value < (_INT64 if digits[0] == "+" else 2 * _INT64):
            return value
    if _SIGNED_BINARY.fullmatch(digits) and -_INT64 <= int(digits[2:], 2) < _INT64:
        return int(digits[2:], 2)
    return _float(digits, text) if _FLOAT.fullmatch(digits) else text


def _float(digits: str, text: str) -> float | str:
    value = float(digits)
    return value if math.isfinite(value) else text


def resolve_tagged(text: str, tag: str) -> Any:
    if tag == f"{_CORE_TAG}binary":
        try:
            return base64.b64decode("".join(text.split()), validate=True).decode("utf-8", "replace")
        except ValueError:
            raise Refused("a !!binary value is not base64") from None
    if tag == "!vault":
        # kubectl would drop the tag and send the ciphertext to the cluster.
        raise Refused("a !vault value is not decrypted here; encrypt the whole file, or use a variable in a *.j2 file")
    if tag not in _TAG_TYPES:
        return text
    value = resolve(text)
    if type(value) not in _TAG_TYPES[tag]:
        raise Refused(f"a value does not fit its tag !!{tag.removeprefix(_CORE_TAG)}")
    return float(value) if tag == f"{_CORE_TAG}float" else value


def as_value(value: Any) -> Any:
    """A resolved scalar as it comes out of JSON."""
    if type(value) is float:
        if not math.isfinite(value):
            raise Refused("infinity and NaN cannot be sent to Kubernetes; quote the value if it is text")
        return int(value) if value.is_integer() and abs(value) < _INT64 else value
    return float(value) if type(value) is int and value >= _INT64 else value


def as_key(value: Any) -> str:
    if isinstance(value, float):
        return _float_key(value)
    if value is None:
        raise Refused("a key is empty or null; quote it if it is text")
    if isinstance(value, (dict, list)):
        raise Refused("a mapping or a list stands where a key should")
    return str(value).lower() if isinstance(value, bool) else str(value)


def _float_key(value: float) -> str:
    """Go's %g with the fewest digits that identify a 32-bit float."""
    if math.isnan(value):
        return ".nan"
    if abs(value) > 3.4028235e38:
        return ".inf" if value > 0 else "-.inf"
    single = _single(value)
    spellings = (f"{single:.{digits}e}" for digits in range(9))
    shortest = next(spelling for spelling in spellings if _single(float(spelling)) == single)
    return f"{float(shortest):.9g}" if -4 <= int(shortest.partition("e")[2]) < 6 else shortest


def _single(value: float) -> float:
    return float(struct.unpack("f", struct.pack("f", value))[0])


def is_same(one: Any, other: Any) -> bool:
    """Whether two values are the same JSON. To Python, 1 and True would be equal."""
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)
