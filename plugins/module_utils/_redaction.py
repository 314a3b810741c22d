# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Keeps Secret values and credentials out of whatever we show. The rest of the code imports these names from here.

An object is masked field by field: by the place of each field, and then by the values that the Redactor knows.
Mask a text before you shorten it. docs/reference/secrets.md has the rules.
"""

from __future__ import annotations

from ._secrets.fields import learn_replaced, mask_diff, mask_fields
from ._secrets.objects import MASK, is_secret, masked
from ._secrets.quotations import without_parsers_quotations, without_quotations
from ._secrets.redactor import Redactor
from ._secrets.rule import secrets_in

__all__ = [
    "MASK",
    "Redactor",
    "is_secret",
    "learn_replaced",
    "mask_diff",
    "mask_fields",
    "masked",
    "secrets_in",
    "without_parsers_quotations",
    "without_quotations",
]
