# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Follows a front end's redirects, as long as they stay on the server that the credential was given for."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any
from urllib.parse import urljoin, urlsplit, urlunsplit

from .errors import CannotConnect

_MOST_REQUESTS = 10
_REDIRECTS = (301, 302, 303, 307, 308)
# After the others a client asks with GET, and a write would seem to have succeeded although it was never made.
_KEEP_THE_METHOD = (307, 308)
_DEFAULT_PORTS = {"http": 80, "https": 443}


def follow_redirects(ask: Callable[[str], Any], server: str, method: str, path: str, what: str) -> Any:
    """The first response that is no redirect. `ask` sends the request to a path, with its query, on the server."""
    for _request in range(_MOST_REQUESTS):
        response = ask(path)
        location = response.headers.get("Location")
        if response.status not in _REDIRECTS or not location:
            return response
        response.drain_conn()
        try:
            target = urlsplit(urljoin(urljoin(server, path), location))
            is_same_origin = _origin(target.geturl()) == _origin(server)
        except ValueError:
            raise CannotConnect(f"cannot {what}: {server} redirects to something that is not a URL") from None
        # A login page's query may hold a token.
        shown = urlunsplit((target.scheme, target.netloc.rpartition("@")[2], target.path, "", ""))
        refusal = f"cannot {what}: {server} redirects to {shown} (HTTP {response.status})"
        if not is_same_origin:
            raise CannotConnect(f"{refusal}, which gets no credential. If that is the API server, connect to it")
        if method != "GET" and response.status not in _KEEP_THE_METHOD:
            raise CannotConnect(f"{refusal}, but only 307 and 308 can redirect a write")
        path = urlunsplit(("", "", target.path or "/", target.query, ""))
    raise CannotConnect(f"{refusal}, and has redirected {_MOST_REQUESTS} times in a row")


def _origin(url: str) -> tuple[str, str | None, int | None]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or _DEFAULT_PORTS.get(parts.scheme)
