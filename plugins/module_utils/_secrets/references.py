# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The Secrets that a Pod is given, and that its log may therefore quote."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any


def secret_names(value: Any, parent: str = "") -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from secret_names(item, parent)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key == "secretName" or (key == "name" and parent in ("secret", "secretRef", "secretKeyRef")):
                yield str(item)
            else:
                yield from secret_names(item, key)
