# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Kubernetes quantities, such as 500m or 2Gi."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Any

_LOOKS_LIKE_ONE = re.compile(r"[+-]?[0-9.]+(?:[numkMGTPE]|[KMGTPE]i|[eE][+-]?[0-9]+)?")


def quantity(value: Any) -> Decimal | None:
    """None for anything that is not one."""
    if not _LOOKS_LIKE_ONE.fullmatch(str(value)):
        return None
    from kubernetes.utils import parse_quantity  # importing it takes a quarter of a second

    try:
        return Decimal(parse_quantity(str(value)))
    except ValueError:
        return None
