# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Parses the key `image_mirrors`. The mirrors are applied in render/images.py."""

from __future__ import annotations

import re
from collections.abc import Mapping
from itertools import chain
from typing import Any

from ..._errors import InputError

_PREFIX = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.:/-]*")


def parse_mirrors(given: Any, where: str) -> dict[str, str]:
    if not isinstance(given or {}, Mapping):
        raise InputError(f"{where}: expected a mapping from an image's prefix to its replacement")
    for text in chain.from_iterable((given or {}).items()):
        if not (isinstance(text, str) and _PREFIX.fullmatch(text)) or "://" in text:
            raise InputError(f"{where}: '{text}' is not the start of an image's name, such as registry.k8s.io")
    return {prefix.rstrip("/"): mirror.rstrip("/") for prefix, mirror in (given or {}).items()}
