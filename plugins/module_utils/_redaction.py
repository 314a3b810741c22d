# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Keeps Secret values and credentials out of whatever we show. The rest of the code imports these names from here.

A Secret is masked by its structure. Any other object is masked field by field, and text by what the Redactor knows.
Mask a text before you shorten it. docs/reference/secrets.md has the rules.
"""

from __future__ import annotations

from ._secrets.fields import mask_diff, mask_fields, mask_object_diff
from ._secrets.objects import MASK, is_secret, masked
from ._secrets.redactor import Redactor
from ._secrets.rule import secrets_in

__all__ = ["MASK", "Redactor", "is_secret", "mask_diff", "mask_fields", "mask_object_diff", "masked", "secrets_in"]
