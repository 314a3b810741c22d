# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The kubeconfig's `oidc` auth-provider, as kubectl treats it.

The `kubernetes` package differs: it may skip the check of the issuer's certificate, and it insists on a client secret
and an id-token.
"""

from __future__ import annotations

import base64
import contextlib
import json
import os
import time
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote_plus, urlencode, urljoin, urlsplit

from .connection import Connection
from .credentials import Credential, Credentials, bearer
from .errors import CannotConnect
from .kubeconfig import Entry, Source, file_or_data
from .pools import open_pool
from .proxies import choose_proxy

with contextlib.suppress(ImportError):  # the edge reports a missing library before anything here runs
    import urllib3

_EARLY_SECONDS = 10.0  # the server's clock may be ahead of ours
_REQUEST_SECONDS = 30.0
_MOST_REDIRECTS = 5
_CA = "idp-certificate-authority"


class OidcTokens:
    """Gives the kubeconfig's id-token first, and after that new ones from the issuer."""

    def __init__(self, user: Entry, environment: Mapping[str, str], save: Callable[[], None] | None) -> None:
        """New tokens go into the user's entry, and then `save` is called."""
        self._config: dict[str, Any] = user.values["auth-provider"].get("config") or {}
        if not isinstance(self._config, dict):
            raise _failure("its `config` is not a mapping")
        self._source, self._environment, self._save = user.source, environment, save
        self._was_used = False

    def fetch(self) -> Credential:
        # A second call means that the token has expired or that the server has rejected it.
        is_spent = self._was_used and self._setting("refresh-token")
        if is_spent or _good_until(self._setting("id-token")) <= time.time():
            self._refresh()
        self._was_used = True
        token = self._setting("id-token")
        expires = _good_until(token)
        # If even a new token looks expired, our clock is wrong. Then only the server can tell.
        return Credential(bearer(token), expires=expires if expires > time.time() else float("inf"))

    def _refresh(self) -> None:
        for name in ("refresh-token", "idp-issuer-url", "client-id"):
            if not self._setting(name):
                raise _failure(f"it has no valid id-token, and no `{name}` to get one with. Log in again")
        answer = self._redeem(self._token_endpoint())
        # An issuer that sends a new refresh token has usually revoked the old one.
        tokens = {"id-token": answer.get("id_token"), "refresh-token": answer.get("refresh_token")}
        fresh = {name: token for name, token in tokens.items() if token and isinstance(token, str)}
        self._config.update(fresh)
        if fresh and self._save:
            try:
                self._save()
            except OSError as error:
                raise _failure(f"cannot save the new tokens: {error}") from error
        if "id-token" not in fresh:
            raise _failure("the issuer sent no id_token. Log in again, with the scope openid")

    def _token_endpoint(self) -> str:
        url = f"{self._setting('idp-issuer-url').rstrip('/')}/.well-known/openid-configuration"
        response = self._send("GET", url)
        for _hop in range(_MOST_REDIRECTS):
            if location := response.get_redirect_location():
                url = urljoin(url, location)
                response = self._send("GET", url)
        endpoint = _content(response).get("token_endpoint")
        if response.status != 200 or not isinstance(endpoint, str):
            raise _failure(f"{url} names no token_endpoint (HTTP {response.status})")
        return endpoint

    def _redeem(self, endpoint: str) -> dict[str, Any]:
        """Some issuers want the client named in a header, and others in the form. So both are tried."""
        client, secret = self._setting("client-id"), self._setting("client-secret")
        grant = {"grant_type": "refresh_token", "refresh_token": self._setting("refresh-token")}
        pair = base64.b64encode(f"{quote_plus(client)}:{quote_plus(secret)}".encode()).decode()
        in_header = (grant, {"Authorization": f"Basic {pair}"})
        in_form: tuple[dict[str, str], dict[str, str]] = (
            {**grant, "client_id": client, **({"client_secret": secret} if secret else {})},
            {},
        )
        refusals = []
        for form, headers in (in_header, in_form) if secret else (in_form, in_header):
            kind = {"Content-Type": "application/x-www-form-urlencoded"}
            response = self._send("POST", endpoint, urlencode(form), {**kind, **headers})
            if response.status == 200:
                return _content(response)
            # Only the error's code is quoted, because its description may repeat the token.
            code = str(_content(response).get("error") or "")
            is_code = code.isidentifier() and not any(
                hidden and hidden in code for hidden in (secret, grant["refresh_token"])
            )
            refusals.append(f"HTTP {response.status}" + (f" {code}" if is_code else ""))
        raise _failure(f"the issuer refused the refresh token ({', '.join(dict.fromkeys(refusals))}). Log in again")

    def _send(self, method: str, url: str, body: str | None = None, headers: Mapping[str, str] | None = None) -> Any:
        """The cluster's own TLS settings, proxy and client certificate are not for the issuer."""
        try:
            if urlsplit(url).scheme != "https" and not self._setting("idp-issuer-url").startswith("http://"):
                raise _failure(f"{url} is not an https URL")
            proxy = choose_proxy(url, {}, None, self._environment)
            issuer = Connection(url, "the OIDC issuer", Credentials(Credential), ca=self._authority(), proxy=proxy)
            with open_pool(issuer, Credential()) as pool:
                return pool.request(
                    method,
                    url if pool.proxy and url.startswith("http:") else urllib3.util.parse_url(url).request_uri,
                    body=body,
                    headers={"Accept": "application/json", **(headers or {})},
                    retries=False,
                    redirect=False,
                    assert_same_host=False,
                    timeout=_REQUEST_SECONDS,
                )
        except urllib3.exceptions.SSLError as error:
            raise _failure(f"cannot trust {url}: {error}. For a private CA, set `{_CA}` or `{_CA}-data`") from error
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            raise _failure(f"cannot reach {url}: {error}") from error

    def _authority(self) -> bytes:
        """kubectl looks for this file from the working directory. Beside the kubeconfig will do too."""
        source = Source({}) if os.path.exists(self._setting(_CA)) else self._source
        return file_or_data(Entry({name: self._setting(name) for name in (_CA, f"{_CA}-data")}, source), _CA)

    def _setting(self, name: str) -> str:
        return str(self._config.get(name) or "")


def _good_until(token: str) -> float:
    """When a JWT should be replaced. Anything that is no JWT is overdue."""
    try:
        _header, payload, _signature = token.split(".")
        claims = json.loads(base64.urlsafe_b64decode(payload + "=" * (-len(payload) % 4)))
        return float(claims.get("exp", "inf")) - _EARLY_SECONDS
    except (AttributeError, TypeError, ValueError):
        return 0.0


def _content(response: Any) -> dict[str, Any]:
    try:
        content = json.loads(response.data)
    except ValueError:
        return {}
    return content if isinstance(content, dict) else {}


def _failure(reason: str) -> CannotConnect:
    return CannotConnect(f"the kubeconfig's auth-provider 'oidc' failed: {reason}")
