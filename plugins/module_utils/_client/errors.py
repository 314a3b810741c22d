# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What can go wrong between us and an API server."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from .._errors import SlipwayError


class ClusterError(SlipwayError):
    """The base of every failure of the client."""


class CannotConnect(ClusterError):
    """A fault that waiting does not mend: bad settings, a refused certificate, a failed credential helper."""


class Unavailable(ClusterError):
    """A passing fault that outlasted the deadline. It means "cannot tell", never "absent"."""

    def __init__(self, message: str, *, retry_after: float = 0.0, server_message: str | None = None) -> None:
        super().__init__(message)
        #: The server's own words at the last try. None if it did not answer.
        self.server_message = server_message
        #: What is left of the pause that was due when the deadline came.
        self.retry_after = retry_after


class KindMissing(ClusterError):
    """The server does not serve this kind in this API version."""

    def __init__(self, message: str, served: Sequence[str] = ()) -> None:
        super().__init__(message)
        #: The kinds that it does serve in that version.
        self.served = served


class Stopped(ClusterError):
    """The work was called off."""


class ApiError(ClusterError):
    """The server's refusal, with its Status."""

    def __init__(self, message: str, status: dict[str, Any], what: str = "") -> None:
        super().__init__(message)
        self.what = what
        self.code: int = status.get("code") or 0
        self.reason: str = status.get("reason") or ""
        self.server_message: str = status.get("message") or ""
        self.details: dict[str, Any] = status.get("details") or {}
        self.causes: list[dict[str, str]] = self.details.get("causes") or []


class Unauthorized(ApiError):
    """401: the credential was not accepted."""


class Forbidden(ApiError):
    """403."""


class Unreadable(Forbidden):
    """403 for a client that only previews a change. The account that makes the change may have the right."""


class NotFound(ApiError):
    """404 for a named object: the object itself, or its Namespace."""


class NotServed(ApiError):
    """404 for the path. It comes from a proxy or for an unserved API version, and proves nothing about an object."""


class Conflict(ApiError):
    """409: it already exists, a precondition failed, or another manager owns a field."""


class Expired(ApiError):
    """The resource version or continue token is of no use any more: list again."""


class Invalid(ApiError):
    """422."""


_BY_CODE = {401: Unauthorized, 403: Forbidden, 409: Conflict, 410: Expired, 422: Invalid}
#: An apply cannot read a stored object that no longer fits its schema.
UNTYPED = "failed to create typed live object"
# The server answers these with a 500, although the request itself is at fault.
_FINAL = (
    "denied the request",
    "failed to create typed patch object",
    UNTYPED,
    "request is too large",
    "larger than max",
)
# An apply fails like this when the object does not fit the API version that one of its field managers has used.
_IN_ANOTHER_VERSION = re.compile(r"failed to prune fields|failed to convert (new|old|merged|pruned|live) object")
# It answers these with a 403, although a controller is about to mend them.
_PASSING = ("error looking up service account", "status unknown for quota", "not yet ready to handle request")


def refusal(what: str, status: dict[str, Any]) -> ApiError:
    """The exception for a Status. `what` is the verb and the resource."""
    code, message = status.get("code") or 0, status.get("message") or ""
    kind: type[ApiError] = _BY_CODE.get(code, ApiError)
    if "denied the request" in message:
        # A webhook chooses its own code. Only one that names the faulty fields is taken at its word.
        kind = Invalid if code == 422 and (status.get("details") or {}).get("causes") else ApiError
    elif code == 404:
        names_an_object = (status.get("details") or {}).get("name") and "could not find the requested" not in message
        kind = NotFound if names_an_object else NotServed
    elif "too large resource version" in message.lower():
        kind = Expired
    elif code == 401:
        message = f"authentication failed, the server rejected the credential ({message})"
    return kind(f"cannot {what}: {message} (HTTP {code})", status, what)


def is_about_another_version(error: ApiError) -> bool:
    """A conversion webhook that is down fails in the same place, but may come back."""
    return bool(_IN_ANOTHER_VERSION.search(error.server_message)) and "conversion webhook" not in error.server_message


def is_passing(error: ApiError) -> bool:
    """Whether the same request may well succeed in a moment."""
    if isinstance(error, Expired) or any(text in error.server_message for text in _FINAL):
        return False
    if is_about_another_version(error):
        return False
    if error.code == 403:
        return any(text in error.server_message for text in _PASSING)
    if error.code == 409:  # writes that count against one quota race to update it
        return error.details.get("kind") == "resourcequotas" and " resourcequotas" not in error.what
    return error.code in (408, 429) or (error.code >= 500 and error.code != 501)


def is_warming_up(error: ApiError) -> bool:
    """Whether a 429 means only that the server is filling its cache of one kind, as it does for a new CRD."""
    return error.code == 429 and "storage is (re)initializing" in error.server_message


def pause_asked_by(error: ApiError, header: str | None = None) -> float:
    """The seconds that the server wants us to wait, by its Retry-After header or else by its Status."""
    text = str(header or error.details.get("retryAfterSeconds"))
    seconds = float(text) if text.isdecimal() else 0.0
    # One second is the least that it can ask for, and a new kind's cache fills in a tenth of that.
    return 0.0 if seconds <= 1 and is_warming_up(error) else seconds


def is_denied_by_rbac(error: ApiError) -> bool:
    """Admission answers with a 403 too, but in other words."""
    return error.code == 403 and bool(re.search(r'User ".*" cannot \w+ resource', error.server_message))
