# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The texts that a template gets in the place of an output that is not known yet."""

from __future__ import annotations

from typing import Any

from .fields import digest

#: The start of what a template gets for an output that is not known yet. It passes for a name and for base64.
PLACEHOLDER = "notknownyet0"
#: A field depends on such an output if it differs with one of these.
OTHER_PLACEHOLDERS = ("10.8.4.2", "80428042", "othervalue00")


def placeholder_for(output: str) -> str:
    return PLACEHOLDER + digest(output)[:4]


def is_placeholder(value: Any) -> bool:
    return value in OTHER_PLACEHOLDERS or str(value).startswith(PLACEHOLDER)
