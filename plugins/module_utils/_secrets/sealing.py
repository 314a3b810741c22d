# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Hides values in a module's result, which Ansible prints at -vvv and may keep in a file."""

from __future__ import annotations

import base64
import hashlib
import json
from typing import Any


def sealed(value: Any, key: str) -> str:
    """`key` must be random, reach the module unlogged, and be used only once. A module has no library of ciphers."""
    return base64.b64encode(_xored(json.dumps(value).encode(), key)).decode()


def unsealed(text: str, key: str) -> Any:
    return json.loads(_xored(base64.b64decode(text), key))


def _xored(data: bytes, key: str) -> bytes:
    return bytes(
        one ^ other for one, other in zip(data, hashlib.shake_256(key.encode()).digest(len(data)), strict=True)
    )
