# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Who we are to the server, and how that is renewed during a long run."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field
from typing import Any

from .deadline import Deadline
from .errors import CannotConnect, Unavailable

_HELPER_SECONDS = 30.0  # what a helper gets even at the deadline, since a login may take some


@dataclass(frozen=True)
class Credential:
    authorization: str = field(default="", repr=False)
    certificate: bytes = field(default=b"", repr=False)
    key: bytes = field(default=b"", repr=False)
    expires: float = float("inf")


class Credentials:
    """The credential in use, fetched again when it has expired or the server has rejected it."""

    def __init__(self, fetch: Callable[[], Credential], helper: str = "") -> None:
        """`helper` names the program or service that `fetch` asks, if it asks one."""
        self._fetch = fetch
        self._helper = helper
        self._lock = threading.Lock()
        self._latest: Future[Credential] | None = None
        self.secrets: set[str] = set()
        #: Gets what a helper says while it waits, such as a code to type into a browser.
        self.on_message: Callable[[str], None] = lambda line: None

    def current(self, rejected: Credential | None = None, deadline: Deadline | None = None) -> Credential:
        with self._lock:
            if self._latest is None or _is_spent(self._latest, rejected):
                self._latest = Future()
                if self._helper:  # it may hang, and cannot be interrupted
                    threading.Thread(target=self._renew, args=(self._latest,), name="credential", daemon=True).start()
                else:
                    self._renew(self._latest)
            latest = self._latest
        deadline = deadline or Deadline()
        patience = Deadline(max(deadline.remaining, _HELPER_SECONDS), deadline.stop)
        while not (latest.done() or wait([latest], timeout=0.2).done):
            patience.check_stopped()
            if patience.expired:
                raise Unavailable(f"the kubeconfig's credential helper `{self._helper}` has not answered")
        return latest.result()

    def _renew(self, outcome: Future[Credential]) -> None:
        try:
            credential = self._fetch()
        except Exception as error:  # raised again in every thread that waits for it
            outcome.set_exception(error)
        else:
            fresh = {credential.authorization.partition(" ")[2], credential.key.decode(errors="replace")}
            self.secrets = self.secrets | fresh
            outcome.set_result(credential)


def _is_spent(outcome: Future[Credential], rejected: Credential | None) -> bool:
    if not outcome.done():
        return False
    return outcome.exception() is not None or outcome.result() is rejected or outcome.result().expires <= time.time()


def bearer(token: Any) -> str:
    text = str(token).strip().removeprefix("Bearer ")
    if not (text.isascii() and text.isprintable()):
        raise CannotConnect("the bearer token holds a line break or another character that a token cannot have")
    return f"Bearer {text}"
