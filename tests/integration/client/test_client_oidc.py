# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The kubeconfig's `oidc` auth-provider, against an issuer that replaces the refresh token at each use."""

import base64
import json
import time
from urllib.parse import parse_qsl

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.client_config import resolve
from ansible_collections.slipway.k8s.plugins.module_utils._client.errors import CannotConnect

from tests.support.forward_proxy import forward_proxy
from tests.support.https import HttpsServer


def jwt(seconds, serial=0):
    claims = json.dumps({"exp": int(time.time() + seconds), "jti": serial}).encode()
    return f"e30.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.c2ln"


class Issuer(HttpsServer):
    def __init__(self, key_pair):
        super().__init__(key_pair)
        self.url = f"https://127.0.0.1:{self.port}"
        self.endpoint = f"{self.url}/token"
        self.client = {"client_id": "cli"}  # what it wants in the form, or the header's value
        self.paths, self.issued = [], []

    def handle(self, exchange):
        self.paths.append(exchange.path)
        form = dict(parse_qsl(exchange.body.decode()))
        client = exchange.headers.get("Authorization") or {key: form[key] for key in form if "client" in key}
        if exchange.path == "/moved/.well-known/openid-configuration":
            exchange.answer(302, "", {"Location": "/.well-known/openid-configuration"})
        elif not form:
            exchange.answer(200, {"token_endpoint": self.endpoint})
        elif client != self.client:
            exchange.answer(401, {"error": "invalid_client"})
        elif form["refresh_token"] != f"refresh-{len(self.issued)}":
            exchange.answer(400, {"error": "invalid_grant", "error_description": form["refresh_token"]})
        else:
            self.issued.append(jwt(3600, len(self.issued)))
            exchange.answer(200, {"id_token": self.issued[-1], "refresh_token": f"refresh-{len(self.issued)}"})


@pytest.fixture
def issuer(sandbox):
    with Issuer(sandbox.authority.issue("issuer", hosts=["127.0.0.1", "issuer.test"])) as running:
        yield running


@pytest.fixture
def kubeconfig(sandbox, issuer):
    def write(**changes):
        usual = {
            "idp-issuer-url": issuer.url,
            "idp-certificate-authority": str(sandbox.ca_file),
            "client-id": "cli",
            "refresh-token": "refresh-0",
        }
        config = usual | {name.replace("_", "-"): value for name, value in changes.items()}
        given = {name: value for name, value in config.items() if value}
        return sandbox.write_kubeconfig(user={"auth-provider": {"name": "oidc", "config": given}})

    return write


def credentials(path, environment=None, **options):
    return resolve({"kubeconfig": str(path), **options}, environment or {}).credentials


@pytest.mark.parametrize(
    ("secret", "wanted"),
    [
        (None, {"client_id": "cli"}),
        ("s:t", "Basic " + base64.b64encode(b"cli:s%3At").decode()),
        ("s:t", {"client_id": "cli", "client_secret": "s:t"}),
    ],
)
def test_a_refresh_token_is_enough(kubeconfig, issuer, secret, wanted):
    issuer.client = wanted
    assert credentials(kubeconfig(client_secret=secret)).current().authorization == f"Bearer {issuer.issued[0]}"


def test_a_valid_token_is_used_until_just_before_it_expires(kubeconfig, issuer):
    token = jwt(600)
    credential = credentials(kubeconfig(id_token=token, refresh_token=None)).current()
    assert (credential.authorization, issuer.paths) == (f"Bearer {token}", [])
    assert credential.expires <= time.time() + 590


def test_an_untrusted_issuer_is_sent_nothing(kubeconfig, issuer):
    with pytest.raises(CannotConnect, match=r"cannot trust.*idp-certificate-authority"):
        credentials(kubeconfig(idp_certificate_authority=None, id_token=jwt(-1)), validate_certs=False).current()
    assert issuer.paths == []


def test_a_certificate_for_another_host_is_not_trusted(sandbox, kubeconfig):
    with Issuer(sandbox.authority.issue("other", hosts=["other.test"])) as other:
        with pytest.raises(CannotConnect, match="cannot trust"):
            credentials(kubeconfig(idp_issuer_url=other.url)).current()
        assert other.paths == []


def test_the_refresh_token_is_not_sent_in_the_clear(kubeconfig, issuer):
    issuer.endpoint = issuer.endpoint.replace("https", "http")
    with pytest.raises(CannotConnect, match="not an https URL"):
        credentials(kubeconfig()).current()


def test_discovery_follows_the_proxy_and_a_redirect(kubeconfig, issuer):
    with forward_proxy(issuer.port) as proxy:
        path = kubeconfig(idp_issuer_url="https://issuer.test/moved/")
        assert credentials(path, {"HTTPS_PROXY": proxy.url}).current().authorization == f"Bearer {issuer.issued[0]}"
        assert {target for target, _ in proxy.tunnels} == {"issuer.test:443"}


def test_a_rotated_refresh_token_is_used_and_saved(kubeconfig, issuer):
    path = kubeconfig()
    for _task in range(2):
        held = credentials(path, persist_config=True)
        assert held.current(rejected=held.current()).authorization == f"Bearer {issuer.issued[-1]}"
    assert "refresh-3" in path.read_text()


@pytest.mark.parametrize(("token", "words"), [("revoked-token", "invalid_grant"), (None, "no `refresh-token`")])
def test_a_failure_is_explained_without_the_token(kubeconfig, token, words):
    with pytest.raises(CannotConnect, match=words) as raised:
        credentials(kubeconfig(refresh_token=token)).current()
    assert "revoked-token" not in str(raised.value)
