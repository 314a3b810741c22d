# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Gets a credential in the way that a kubeconfig's user names: a token, a certificate, a helper or a provider."""

from __future__ import annotations

import base64
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from . import kubeconfig
from .credentials import Credential, Credentials, bearer
from .errors import CannotConnect
from .exec_helper import Answer, ask_helper
from .kubeconfig import Entry, file_or_data, read_file
from .objects import dig
from .oidc import OidcTokens

_REREAD_TOKEN_FILE = 60.0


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


def _ask_provider(user: Entry, save: Callable[[], None] | None) -> Credential:
    """A token from an `auth-provider` other than `oidc`, which the library refreshes in place."""
    from kubernetes.client import Configuration
    from kubernetes.config.kube_config import KubeConfigLoader

    name = user.values["auth-provider"].get("name")
    config = {
        "current-context": "only",
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": {}}],
        "users": [{"name": "only", "user": {"auth-provider": user.values["auth-provider"]}}],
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
