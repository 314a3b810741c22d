# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Changed copies of a chart's templates. Comparing what they give shows what the real rendering depends on. It is pure.

Each change replaces one of helm's functions or values. What a changed template gives is never sent or saved.
"""

from __future__ import annotations

import re

_BEFORE, _AFTER = rb"(?<=[\s(|{])", rb"(?=[\s)|}]|-\})"
#: A year, a month, a day, an hour, a minute and a second, so that every part of a date changes.
_LATER = b"(dateModify `9553h1m1s` now)"
#: For each hash function, two others. A chart may fail with one, as when the start of a checksum reads as a number.
_OTHER_HASHES = {
    b"sha256sum": (b"sha512sum", b"sha1sum"),
    b"sha512sum": (b"sha256sum", b"sha1sum"),
    b"sha1sum": (b"sha256sum", b"sha512sum"),
    b"adler32sum": (b"sha256sum", b"len"),
    b"derivePassword": (b"cat", b"print"),
}
_HASH = re.compile(_BEFORE + b"(" + b"|".join(_OTHER_HASHES) + b")" + _AFTER)
_ACTION = re.compile(rb"\{\{.*?\}\}", re.DOTALL)
_NOW_OR_TEXT = re.compile(rb'"(?:[^"\\\n]|\\.)*"|' + _BEFORE + b"now" + _AFTER)
_FEW_CHARACTERS = re.compile(_BEFORE + rb"(rand(?:AlphaNum|Alpha|Numeric|Ascii|Bytes) +)[1-5]\b")
_NUMBER = re.compile(_BEFORE + rb"randInt(?=\s)")
_LOOKUP = re.compile(_BEFORE + rb"lookup(?=\s+[\\\"`$.(])")
_REVISION = re.compile(_BEFORE + rb"(?:\$\w*)?(?:\.\w+)*\.Release\.Revision" + _AFTER)
#: A comment, a text or a function's name, within an action.
_NAME_OR_TEXT = re.compile(rb'/\*.*?\*/|"(?:[^"\\\n]|\\.)*"|`[^`]*`|' + _BEFORE + rb"[a-z]\w+" + _AFTER, re.DOTALL)
# `or` gives its first argument and `and` an empty first one, whatever other arguments the replaced function had.
_FIXED_TEXT = b"or `zq7xw3kvzq7xw3kvzq7xw3kvzq7xw3kv`"
_FIXED_PAIR = b"or (dict `Cert` `zq7xw3kvcert` `Key` (repeat 4096 `%s`))"
_CERTIFICATES = (b"CA", b"SelfSignedCert", b"SignedCert")
_COMPARABLE = {
    **{b"rand" + name: _FIXED_TEXT for name in (b"AlphaNum", b"Alpha", b"Ascii", b"Bytes")},
    **{b"gen" + name + ending: _FIXED_PAIR % b"z" for name in _CERTIFICATES for ending in (b"", b"WithKey")},
    b"genPrivateKey": _FIXED_TEXT,
    b"randNumeric": b"or `73519`",
    b"randInt": b"or",
    b"uuidv4": b"(print `7e57ab1e-7e57-4b1e-8e57-ab1e7e57ab1e`)",
    b"shuffle": b"print",
    b"now": b"(toDate `2006` `2001`)",
    # A salted hash still depends on its password.
    b"bcrypt": b"sha256sum",
    b"htpasswd": b"printf `%s:%x`",
    b"encryptAES": b"printf `%x%x`",
    b"fail": b"and ``",
}
#: What helm says when it comes to a lookup that `failing_at_lookups` has changed.
LOOKUP_FAILURE = "error calling call"


def may_hash(template: bytes) -> bool:
    return any(name in template for name in _OTHER_HASHES)


def with_other_hashes(choice: int, template: bytes) -> bytes:
    """Each checksum that it computes is another. `choice` is 0 or 1."""
    return _HASH.sub(lambda found: _OTHER_HASHES[found[0]][choice], template) if may_hash(template) else template


def with_other_draws(template: bytes) -> bytes:
    """A date, or a small random value, could be the same in two renderings by chance. With this it is not."""
    if b"now" in template:
        template = _ACTION.sub(lambda action: _NOW_OR_TEXT.sub(_later, action[0]), template)
    if b"rand" in template:
        # The sum of a range's ends lies outside of the range.
        template = _NUMBER.sub(b"add", _FEW_CHARACTERS.sub(rb"\g<1>6", template))
    return template


def comparable(is_real: bool, template: bytes) -> bytes:
    """It gives the same each time, and never calls `fail`. It is for the real secret values, or for stand-ins.

    No stand-in passes for a private key, so the function that parses one gives a text for each of the two cases.
    """
    names = {**_COMPARABLE, b"buildCustomCert": _FIXED_PAIR % (b"q" if is_real else b"x")}
    if not any(name in template for name in names):
        return template
    return _ACTION.sub(lambda action: _NAME_OR_TEXT.sub(lambda it: names.get(it[0], it[0]), action[0]), template)


def failing_at_lookups(template: bytes) -> bytes:
    """It fails as soon as it looks something up. `call` takes any arguments, and fails unless one is a function."""
    return _LOOKUP.sub(b"call", template) if b"lookup" in template else template


def as_second_revision(template: bytes) -> bytes:
    """`helm template` renders the first revision, even as an upgrade."""
    return _REVISION.sub(b"2", template) if b".Revision" in template else template


def _later(found: re.Match[bytes]) -> bytes:
    return _LATER if found[0] == b"now" else found[0]
