# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Who we are to the server, and how that is renewed during a long run."""

from __future__ import annotations

import base64
import os
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from . import kubeconfig
from .deadline import Deadline
from .errors import CannotConnect, Unavailable
from .exec_helper import Answer, ask_helper
from .kubeconfig import Entry
from .objects import dig

_REREAD_TOKEN_FILE = 60.0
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


def read_file(path: str, what: str) -> bytes:
    try:
        with open(os.path.expanduser(path), "rb") as file:
            return file.read()
    except (OSError, ValueError) as error:
        if "\n" in path or len(path) > 400:
            raise CannotConnect(f"{what} must be the path of a file, not its content") from None
        raise CannotConnect(f"cannot read {what} {path}: {getattr(error, 'strerror', error)}") from error


def file_or_data(entry: Entry, key: str) -> bytes:
    if data := entry.values.get(f"{key}-data"):
        try:
            return base64.b64decode(data)
        except (ValueError, TypeError):
            raise CannotConnect(f"`{key}-data` in the kubeconfig is not base64") from None
    return read_file(entry.source.locate(entry.values[key]), key) if entry.values.get(key) else b""


def from_user(
    user: Entry, cluster: Mapping[str, Any], environment: Mapping[str, str], *, persist: bool = False
) -> Credentials:
    """`cluster` is what an `exec` helper may be told."""
    for key in ("exec", "auth-provider"):
        if not isinstance(user.values.get(key) or {}, dict):
            raise CannotConnect(f"`{key}` in the kubeconfig is not a mapping")
    helper = dig(user.values, "exec", "command") or dig(user.values, "auth-provider", "name") or ""
    save = partial(_write_back, user) if persist and user.source.path else None
    provider: Callable[[], Credential] = partial(_ask_provider, user, save)
    if dig(user.values, "auth-provider", "name") == "oidc":
        from .oidc import OidcTokens  # which builds on this file

        provider = OidcTokens(user, environment, save).fetch

    def ask() -> Answer:
        return ask_helper(user, cluster, environment, credentials.on_message)

    credentials = Credentials(partial(_fetch, user, ask, provider), str(helper))
    return credentials


def _fetch(user: Entry, helper: Callable[[], Answer], provider: Callable[[], Credential]) -> Credential:
    values = user.values
    certificate, key = file_or_data(user, "client-certificate"), file_or_data(user, "client-key")
    if values.get("tokenFile"):
        return Credential(bearer(_token_from_file(user)), certificate, key, time.time() + _REREAD_TOKEN_FILE)
    if values.get("token"):
        return Credential(bearer(values["token"]), certificate, key)
    if values.get("username") and values.get("password"):
        pair = base64.b64encode(f"{values['username']}:{values['password']}".encode()).decode()
        return Credential(f"Basic {pair}", certificate, key)
    if values.get("exec") and not (certificate and key):  # kubectl asks no helper if it has a certificate
        given = helper()
        authorization = bearer(given.token) if given.token else ""
        return Credential(authorization, given.certificate or certificate, given.key or key, given.expires)
    if values.get("auth-provider"):
        return replace(provider(), certificate=certificate, key=key)
    return Credential("", certificate, key)


def _token_from_file(user: Entry) -> Any:
    """As with kubectl, `token` stands in for a `tokenFile` that is unreadable or empty."""
    path, fallback = user.source.locate(user.values["tokenFile"]), user.values.get("token")
    try:
        token = read_file(path, "token file").decode("utf-8-sig", errors="replace").strip()
    except CannotConnect:
        if not fallback:
            raise
        return fallback
    if not (token or fallback):
        raise CannotConnect(f"the token file {path} is empty")
    return token or fallback


def bearer(token: Any) -> str:
    text = str(token).strip().removeprefix("Bearer ")
    if not (text.isascii() and text.isprintable()):
        raise CannotConnect("the bearer token holds a line break or another character that a token cannot have")
    return f"Bearer {text}"


def _ask_provider(user: Entry, save: Callable[[], None] | None) -> Credential:
    """A token from an `auth-provider` other than `oidc`, which the library refreshes in place."""
    from kubernetes.client import Configuration
    from kubernetes.config.kube_config import KubeConfigLoader

    name = user.values["auth-provider"].get("name")
    config = {
        "current-context": "it",
        "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
        "clusters": [{"name": "it", "cluster": {}}],
        "users": [{"name": "it", "user": {"auth-provider": user.values["auth-provider"]}}],
    }
    settings = Configuration()
    try:
        KubeConfigLoader(config, config_persister=save).load_and_set(settings)
    except Exception as error:  # it lets the errors of three other libraries through
        raise CannotConnect(f"the kubeconfig's auth-provider '{name}' failed: {error}") from error
    if not settings.api_key:
        raise CannotConnect(f"the kubeconfig's auth-provider '{name}' gave no token")
    return Credential(bearer(next(iter(settings.api_key.values()))))


def _write_back(user: Entry) -> None:
    import yaml

    path = os.path.realpath(user.source.path)
    try:
        kubeconfig.parse(read_file(path, "kubeconfig"))
    except CannotConnect:
        return  # it was decrypted for us, and must not be saved in the clear
    # Replaced in one step, so that a kill cannot leave half a file.
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=os.path.dirname(path), delete=False) as file:
        file.write(yaml.safe_dump(user.source.content))
    shutil.copymode(path, file.name)
    os.replace(file.name, path)
