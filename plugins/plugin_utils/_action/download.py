# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Manifests by https URL."""

from __future__ import annotations

import hashlib
import re
import ssl
import time
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit

from ...module_utils._errors import InputError
from ...module_utils._manifests import limits
from .fetched import Fetched

_PAUSES = (0.5, 1.0, 2.0, 4.0)
_SECONDS = 30
_ALGORITHMS = {64: "sha256", 96: "sha384", 128: "sha512"}


def shown_url(url: str) -> str:
    """Without credentials or a query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def download(url: str, checksum: Any, fetched: Fetched) -> bytes:
    shown = shown_url(url)
    if urlsplit(url).scheme != "https":
        raise InputError(f"{shown}: only https URLs are fetched")
    wanted = re.fullmatch(r"(?:(sha\d+):)?([0-9a-f]+)", str(checksum).strip().lower()) if checksum else None
    algorithm = wanted and _ALGORITHMS.get(len(wanted[2]))
    if checksum and not (wanted and algorithm and wanted[1] in (None, algorithm)):
        raise InputError(f"{shown}: write the checksum as sha256:<64 hex digits>, or likewise sha384 or sha512")
    data = fetched.get(url, lambda: _with_retries(url, shown))
    if wanted and algorithm and (found := hashlib.new(algorithm, data).hexdigest()) != wanted[2]:
        raise InputError(f"{shown}: the checksum is {algorithm}:{found}, not {checksum}")
    return data


def _with_retries(url: str, shown: str) -> bytes:
    pauses = list(_PAUSES)
    while True:
        try:
            return _fetch(url, shown)
        except (OSError, HTTPException) as error:
            reason = getattr(error, "reason", error)
            is_refusal = isinstance(error, HTTPError) and error.code < 500 and error.code not in (408, 429)
            if is_refusal or isinstance(reason, ssl.SSLCertVerificationError) or not pauses:
                raise InputError(f"cannot fetch {shown}: {error if isinstance(error, HTTPError) else reason}") from None
            time.sleep(pauses.pop(0))


def _fetch(url: str, shown: str) -> bytes:
    from ansible.module_utils.urls import open_url  # a slow import, which few runs need

    with open_url(
        url,
        timeout=_SECONDS,
        http_agent="slipway",
        force_basic_auth=True,
        decompress=False,
        unredirected_headers=["Authorization"],
    ) as response:
        if not response.geturl().startswith("https:"):
            raise InputError(f"{shown} redirects to a URL that is not https")
        data: bytes = response.read(limits.MAX_BYTES + 1)
        if len(data) > limits.MAX_BYTES:
            raise InputError(f"{shown}: the file is larger than {limits.MAX_BYTES // 2**20} MiB")
        # A cut-off file may still be valid YAML, and what it lacks would be pruned.
        if int(response.headers.get("Content-Length") or len(data)) != len(data):
            raise HTTPException("the connection closed before the end of the file")
        return data
