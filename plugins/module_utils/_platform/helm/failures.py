# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Masks what a failing chart tells of a secret in helm's error."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from ..._redaction import Redactor
from ..._secrets.comparison import words_in
from ..._secrets.derived import without_suspects
from ..._secrets.inline import Span
from ..._secrets.stand_ins import with_spans_replaced
from .other_secrets import OtherSecrets
from .program import RenderError, RenderRequest

#: In helm's error: the message of a chart's `fail` or `required`, and the error of a function that is no template.
_CHARTS_MESSAGE = re.compile(r"execution error at \([^)]*\):(.*)", re.DOTALL)
_FUNCTIONS_ERROR = re.compile(r"error calling (?!include|tpl)\w+:")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')


@contextmanager
def masking_failures(request: RenderRequest, redactor: Redactor) -> Iterator[None]:
    """A chart that fails may tell what it has made of a secret value, or of a Secret that it has looked up."""
    try:
        yield
    except RenderError as error:
        message = str(error)
        if not (spans := _from_the_chart(message)):
            raise
        secrets = OtherSecrets(request, (), redactor)
        if not (secrets.exist or request.traits().looks_up):
            raise
        suspects = secrets.suspects_among(words_in(message[start:end] for start, end in spans))
        raise RenderError(with_spans_replaced(message, spans, lambda told: without_suspects(told, suspects))) from None


def _from_the_chart(message: str) -> list[Span]:
    """The parts of helm's error that may hold a value."""
    if told := _CHARTS_MESSAGE.search(message):
        return [told.span(1)]
    call = _FUNCTIONS_ERROR.search(message)
    return [quoted.span() for quoted in _QUOTED.finditer(message, call.end())] if call else []
