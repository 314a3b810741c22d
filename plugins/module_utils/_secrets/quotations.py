# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Takes the input out of a parser's or a program's error. Input that could not be read is not known to be secret."""

from __future__ import annotations

import re

from .objects import MASK

# In these, no marks tell where the input ends.
_UNMARKED = (
    (re.compile(r"literal sources .*", re.DOTALL), "an entry of a generator's `literals` is not key=value"),
    (re.compile(r"line \[[\d ]*\] has invalid utf8 bytes.*", re.DOTALL), "a line is not valid UTF-8"),
    (re.compile(r"(unknown anchor) .* referenced"), r"\1"),
    (re.compile(r"(invalid map key|unhashable type):? .*"), r"\1"),
)
_QUOTATION = re.compile(r"""(?<!\w)(?:'[^'\n]*'|"(?:[^"\\\n]|\\.)*"|`[^`]*`)|\bmap\[[^\]\n].*\]|\{.*\}""")
# After these words stands a file, a field or a key, which the reader needs.
_LOCATES = re.compile(r"(?:\b(?:from|on|in|file|path|directory|field|key|generator's|Get):? )$")
# Kustomize wraps one whole error in the quotes of another.
_WRAPPED = re.compile(r"accumulation err='(.*)': must build at directory.*", re.DOTALL)
_PARSERS = re.compile(r"\b(?:yaml|json): |error (?:converting YAML|unmarshaling)")


def without_quotations(error: str) -> str:
    """For an error that is wholly about reading input."""
    error = _WRAPPED.sub(r"\1", error)
    for pattern, replacement in _UNMARKED:
        error = pattern.sub(replacement, error)

    def hide(quotation: re.Match[str]) -> str:
        locates = _LOCATES.search(error, max(quotation.start() - 20, 0), quotation.start())
        return quotation[0] if locates else MASK

    return _QUOTATION.sub(hide, error)


def without_parsers_quotations(error: str) -> str:
    """For an error that may also be a chart's own message, which stays. Only what a parser says is changed."""
    parser = _PARSERS.search(error)
    return error[: parser.start()] + without_quotations(error[parser.start() :]) if parser else error
