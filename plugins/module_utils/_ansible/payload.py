# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What an action plugin sends to its module besides plain options.

It travels as one opaque `no_log` string. Marking a mapping `no_log` would have Ansible mask every word in it, object
names included, and an unmarked one would be logged with its credentials and Secrets.
"""

from __future__ import annotations

import base64
import json
import zlib
from typing import Any

from .._client.kubeconfig import Source


def pack(content: dict[str, Any]) -> str:
    return base64.b64encode(zlib.compress(json.dumps(content).encode(), 1)).decode()


def unpack(text: str | None) -> dict[str, Any]:
    content: dict[str, Any] = json.loads(zlib.decompress(base64.b64decode(text))) if text else {}
    return content


def with_hidden(options: dict[str, Any], payload: dict[str, Any]) -> dict[str, Any]:
    """The options, with those that travelled in the payload put back."""
    merged = {**options, **payload.get("options", {})}
    if files := payload.get("kubeconfigs"):
        sources = {"kubeconfig": [Source(file["content"], file["path"]) for file in files]}
        merged |= {"connection": {**merged["connection"], **sources}} if merged.get("connection") else sources
    return merged
