"""The relay through which helm reaches a proxy."""

import base64
import http.client
from urllib.parse import urlsplit

from ansible_collections.slipway.k8s.plugins.module_utils._client.connection import Connection
from ansible_collections.slipway.k8s.plugins.module_utils._client.proxy_relay import proxy_for_programs

from tests.support.forward_proxy import forward_proxy


def status_of_connect(url, login):
    client = http.client.HTTPConnection(urlsplit(url).hostname, urlsplit(url).port, timeout=60)
    headers = {"Proxy-Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}
    client.request("CONNECT", "127.0.0.1:1", headers=headers)
    return client.getresponse().status


def test_only_the_program_that_has_the_relays_login_reaches_the_proxy():
    with forward_proxy(None, "it admits nobody") as proxy:
        connection = Connection(
            "https://127.0.0.1:1", "a test", None, proxy=proxy.url, proxy_headers={"user_agent": "a"}
        )
        with proxy_for_programs(connection) as url:
            assert status_of_connect(url, "slipway:guess") == 407 and proxy.tunnels == []
            assert status_of_connect(url, urlsplit(url).netloc.partition("@")[0]) == 407
    [(_target, headers)] = proxy.tunnels
    assert headers["User-Agent"] == "a" and "Proxy-Authorization" not in headers
