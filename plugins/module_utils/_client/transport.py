# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""HTTP to the API server, over urllib3 as the `kubernetes` package does it, with retries under one deadline."""

from __future__ import annotations

import contextlib
import json
import re
import socket
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from email.utils import parsedate_to_datetime
from functools import partial
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.parse import urlencode, urlsplit

from .connection import Connection
from .credentials import Credential
from .deadline import Backoff, Deadline
from .errors import (
    ApiError,
    CannotConnect,
    Forbidden,
    Unauthorized,
    Unavailable,
    is_passing,
    is_warming_up,
    pause_asked_by,
    refusal,
)
from .pools import open_pool
from .proxies import is_loopback
from .redirects import follow_redirects

with contextlib.suppress(ImportError):  # the edge reports a missing library before anything here runs
    import urllib3

JSON = "application/json"
_LEASES = "/apis/coordination.k8s.io/"
_CONNECT_TIMEOUT = 10.0
_READ_TIMEOUT = 65.0  # the server gives up on an ordinary request after 60 s
_FIRST_TRY = 5.0  # a request that starts at the deadline still gets an answer, so `timeout: 0` means "look once"
# A server that has just come back refuses everyone until it has read its roles and reached its identity provider.
_SETTLE_SECONDS = 10.0
_TLS_REFUSALS = re.compile(
    "CERTIFICATE_VERIFY_FAILED|doesn't match|WRONG_VERSION_NUMBER|RECORD_LAYER_FAILURE|UNKNOWN_CA|BAD_CERTIFICATE"
    "|CERTIFICATE_(REQUIRED|EXPIRED|UNKNOWN)|Tunnel connection failed: 40[37]|SOCKS5 authentication"
)


def _ignore(text: str) -> None:
    pass


def _read_available(response: Any) -> bytes:
    """`read` would wait until its buffer is full. Before version 2.2, urllib3 has no public way to do otherwise."""
    source = response if hasattr(type(response), "read1") else response._fp
    return bytes(source.read1(65536))


class Stream:
    """A response that is read while it arrives. Another thread may `close` it."""

    def __init__(self, response: Any) -> None:
        self._response = response

    def lines(self) -> Iterator[bytes]:
        """Whole lines; a last one that was cut off is dropped. Raises Unavailable if the connection breaks."""
        pending: list[bytes] = []
        for chunk in self.chunks():
            *ended, rest = chunk.split(b"\n")
            for line in ended:
                yield b"".join([*pending, line])
                pending = []
            pending.append(rest)

    def chunks(self) -> Iterator[bytes]:
        response = self._response
        try:
            if response.chunked:
                yield from response.read_chunked(decode_content=True)
            else:
                yield from iter(lambda: _read_available(response), b"")
        except (urllib3.exceptions.HTTPError, HTTPException, OSError, ValueError) as error:
            raise Unavailable(f"the stream broke: {_cause(error)}") from error
        finally:
            response.close()

    def set_timeout(self, seconds: float) -> None:
        """From now on, a silence of this length breaks the stream."""
        with contextlib.suppress(OSError, AttributeError):  # the connection has ended
            self._response.connection.sock.settimeout(seconds)

    def close(self) -> None:
        # Closing the response would wait for the reading thread; shutting the socket down wakes that thread.
        with contextlib.suppress(OSError, AttributeError, TypeError):
            socket.socket.shutdown(self._response.connection.sock, socket.SHUT_RDWR)


class _Setback(NamedTuple):
    """A failed try of a request that may succeed later."""

    fault: str
    #: None if the server did not answer.
    server_message: str | None = None
    asked_pause: float = 0.0
    is_throttled: bool = False


class Transport:
    """Safe to share between threads."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.on_retry: Callable[[str], None] = _ignore
        self.on_warning: Callable[[str], None] = _ignore
        self._of_thread = threading.local()
        self._lock = threading.Lock()
        self._pools: dict[bool, tuple[bytes | None, Any]] = {}
        self._hold_until = 0.0
        self._slots: threading.Semaphore | None = None
        self._was_down = False
        self._settled_at = 0.0
        self._last_date = ("", 0.0)
        self._prefix = urlsplit(connection.server).path
        self._compress = not is_loopback(urlsplit(connection.server).hostname or "")

    def limit(self, most: int) -> None:
        """Allow at most this many requests in flight. Streams, Leases and pauses between tries do not count."""
        self._slots = threading.Semaphore(most)

    @contextlib.contextmanager
    def warnings_to(self, receiver: Callable[[str], None]) -> Iterator[None]:
        """Meanwhile, the server's warnings about this thread's requests go there, and not to `on_warning`."""
        self._of_thread.receiver = receiver
        try:
            yield
        finally:
            del self._of_thread.receiver

    def server_time(self) -> float:
        """The server's clock to within a second, so that two machines agree on when a Lease runs out."""
        date, seen = self._last_date
        try:
            return parsedate_to_datetime(date).timestamp() + 0.5 + time.monotonic() - seen
        except (TypeError, ValueError):
            return time.time()

    def send(
        self,
        method: str,
        path: str,
        deadline: Deadline,
        *,
        what: str,
        query: Mapping[str, Any] | None = None,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        stream_timeout: float | None = None,
        before_try: Callable[[Deadline], None] | None = None,
    ) -> Any:
        """A successful response. With `stream_timeout` its body is left unread, for a Stream."""
        arguments = urlencode({name: value for name, value in (query or {}).items() if value not in (None, "")})
        url = f"{self._prefix}{path}{'?' if arguments else ''}{arguments}"
        backoff = Backoff()
        rejected: Credential | None = None
        urgent = path.startswith(_LEASES)  # renewing a lock must not wait behind the work that it protects
        slot = self._slots if self._slots and stream_timeout is None and not urgent else contextlib.nullcontext()
        while True:
            deadline.pause(0 if urgent else max(0.0, self._hold_until - time.monotonic()))
            try:
                with slot:
                    credential = self.connection.credentials.current(rejected, deadline)
                    deadline.check_stopped()
                    if before_try:  # last, so that nothing can take long between the check and the write
                        before_try(deadline)
                    ask = partial(self._try, method, body, headers or {}, credential, deadline, stream_timeout)
                    response = follow_redirects(ask, self.connection.server, method, url, what)
                if response.status < 300:
                    return response
                error = refusal(what, _status(response))
            except (urllib3.exceptions.HTTPError, HTTPException, OSError) as broken:
                setback = _Setback(self._unanswered(what, broken))
            else:
                if isinstance(error, Unauthorized) and rejected is None:
                    rejected = credential
                    continue
                if not (is_passing(error) or self._is_settling(error)):
                    raise error
                setback = _Setback(
                    fault=str(error),
                    server_message=error.server_message,
                    asked_pause=pause_asked_by(error, response.headers.get("Retry-After")),
                    is_throttled=error.code == 429 and stream_timeout is None and not is_warming_up(error),
                )
            rejected = None
            self._pause_after(setback, backoff, deadline)

    def _pause_after(self, setback: _Setback, backoff: Backoff, deadline: Deadline) -> None:
        """Waits until the next try is due. Raises Unavailable if the deadline comes first."""
        pause = max(setback.asked_pause, backoff.next())
        resume = time.monotonic() + pause
        if setback.is_throttled:
            self._hold_until = max(self._hold_until, resume)  # every thread backs off, not only this one
        if pause > 0.3 and not deadline.expired:
            self.on_retry(setback.fault)
        deadline.pause(pause)
        if deadline.expired:
            retry_after = max(0.0, resume - time.monotonic())
            raise Unavailable(setback.fault, retry_after=retry_after, server_message=setback.server_message)

    def _unanswered(self, what: str, error: Exception) -> str:
        """The fault to report. Raises if it is one that another try cannot mend."""
        server = self.connection.server
        if _TLS_REFUSALS.search(repr(error)):
            raise CannotConnect(
                f"cannot {what}: the secure connection to {server} was refused "
                f"({_cause(error)}); check `ca_cert`, the client certificate and any proxy"
            ) from error
        if isinstance(error, (urllib3.exceptions.ConnectTimeoutError, urllib3.exceptions.ProxyError)):
            self._was_down = True
        route = " through the proxy" if self.connection.proxy else ""
        return f"cannot {what}: no answer from {server}{route} ({_cause(error)})"

    def _is_settling(self, error: ApiError) -> bool:
        return isinstance(error, (Unauthorized, Forbidden)) and time.monotonic() < self._settled_at

    def _try(
        self,
        method: str,
        body: bytes | None,
        extra: Mapping[str, str],
        credential: Credential,
        deadline: Deadline,
        stream_timeout: float | None,
        url: str,
    ) -> Any:
        headers = urllib3.response.HTTPHeaderDict(  # type: ignore[attr-defined]
            {"Accept": JSON, "User-Agent": "slipway", **extra}
        )
        if self._compress and stream_timeout is None:
            headers["Accept-Encoding"] = "gzip"
        if credential.authorization:
            headers["Authorization"] = credential.authorization
        if self.connection.impersonate_user:
            headers["Impersonate-User"] = _header(self.connection.impersonate_user)
        for group in self.connection.impersonate_groups:
            headers.add("Impersonate-Group", _header(group))
        allowed = max(deadline.remaining, _FIRST_TRY)
        pool = self._pool(credential, for_stream=stream_timeout is not None)
        response = pool.request_encode_url(  # with no fields, it passes everything on as it is
            method,
            url if pool.proxy is None or pool.scheme == "https" else self._absolute(url),
            body=body,
            headers=headers,
            retries=False,
            redirect=False,
            assert_same_host=False,
            preload_content=stream_timeout is None,
            timeout=urllib3.Timeout(
                connect=min(allowed, _CONNECT_TIMEOUT), read=stream_timeout or min(allowed, _READ_TIMEOUT)
            ),
        )
        if self._was_down:
            self._settled_at = time.monotonic() + _SETTLE_SECONDS
            self._was_down = False
        self._last_date = (response.headers.get("Date", ""), time.monotonic())
        for warning in response.headers.getlist("Warning"):
            if "prefer a domain-qualified finalizer name" in warning:
                continue  # advice to a controller's authors, such as Argo CD's, which its users cannot follow
            receiver = getattr(self._of_thread, "receiver", self.on_warning)
            receiver(warning.removeprefix("299 - ").strip('"').replace('\\"', '"'))
        return response

    def _absolute(self, url: str) -> str:
        return self.connection.server.removesuffix(self._prefix) + url

    def _pool(self, credential: Credential, for_stream: bool) -> Any:
        """A stream closes its connection. Streams have their own pool, so that writes keep their open connections."""
        with self._lock:
            certificate, pool = self._pools.get(for_stream, (None, None))
            if pool is None or certificate != credential.certificate:
                pool = open_pool(self.connection, credential)
                self._pools[for_stream] = credential.certificate, pool
            return pool


def _status(response: Any) -> dict[str, Any]:
    try:
        status = json.loads(response.data)
    except ValueError:
        status = None
    if not isinstance(status, dict) or status.get("kind") != "Status":
        status = {"message": " ".join(response.data[:300].decode(errors="replace").split()) or response.reason}
    return {**status, "code": response.status}


def _header(text: str) -> str:
    """A name as UTF-8, which is how the server reads it. http.client would send Latin-1."""
    return text.encode().decode("latin-1")


def _cause(error: BaseException) -> str:
    """The innermost reason, without urllib3's wrappers and object addresses."""
    while isinstance(error, urllib3.exceptions.HTTPError) and (
        inner := error.__cause__
        or next((part for part in error.args if isinstance(part, BaseException)), None)
        or error.__context__
    ):
        error = inner
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
