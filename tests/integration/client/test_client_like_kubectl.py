# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Credentials go where kubectl would send them. Each test asks the real kubectl too."""

import http.server
import json
import threading

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.discovery import CONFIG_MAPS
from ansible_collections.slipway.k8s.plugins.module_utils._client.errors import CannotConnect
from ansible_collections.slipway.k8s.plugins.module_utils._client.reader import Selection

from tests.support.client import ample, config_map, connect, whoami
from tests.support.proxy import FaultProxy


@pytest.fixture
def plain():
    """A server without TLS, which notes each Authorization header."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append(self.headers["Authorization"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"{}")

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def helper(sandbox, tmp_path):
    """A kubeconfig's `exec`, which leaves the file `asked` behind."""
    version = "client.authentication.k8s.io/v1"
    answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": sandbox.token}})
    script = f"touch {tmp_path}/asked; echo '{answer}'"
    return {"apiVersion": version, "command": "sh", "args": ["-c", script], "interactiveMode": "Never"}


def names(sandbox, kubeconfig):
    """Who the server takes kubectl for, and who it takes us for."""
    review = json.loads(sandbox.kubectl("--kubeconfig", kubeconfig, "auth", "whoami", "-o", "json").stdout)
    return review["status"]["userInfo"]["username"], whoami(connect(kubeconfig))["username"]


@pytest.mark.parametrize("kind", ["token", "password", "helper"])
def test_a_kubeconfigs_credential_is_not_sent_in_the_clear(sandbox, plain, helper, tmp_path, kind):
    users = {"token": {"token": "t"}, "password": {"username": "u", "password": "p"}, "helper": {"exec": helper}}
    kubeconfig = sandbox.write_kubeconfig(user=users[kind], server=plain.url)
    sandbox.kubectl("--kubeconfig", kubeconfig, "get", "--raw", "/version")
    connect(kubeconfig).read("/version", ample())
    connect(sandbox.write_kubeconfig(user=users[kind]), host=plain.url.upper()).read("/version", ample())
    assert set(plain.seen) == {None} and not (tmp_path / "asked").exists()


def test_an_explicit_key_is_sent_to_any_server(sandbox, plain):
    connect(sandbox.write_kubeconfig(server=plain.url), api_key="given").read("/version", ample())
    assert plain.seen == ["Bearer given"]


def test_a_certificate_spares_the_helper(sandbox, helper, tmp_path):
    certificate, key = map(str, sandbox.authority.issue("ann"))
    user = {"client-certificate": certificate, "client-key": key, "exec": helper}
    assert names(sandbox, sandbox.write_kubeconfig(user=user)) == ("ann", "ann")
    assert not (tmp_path / "asked").exists()


@pytest.mark.parametrize("content", [None, "\n"], ids=["missing", "empty"])
def test_the_token_stands_in_for_its_file(sandbox, tmp_path, content):
    if content:
        (tmp_path / "token").write_text(content)
    user = {"tokenFile": str(tmp_path / "token")}
    assert names(sandbox, sandbox.write_kubeconfig(user={**user, "token": sandbox.token})) == ("admin", "admin")
    with pytest.raises(CannotConnect, match="token file"):
        whoami(connect(sandbox.write_kubeconfig(user=user)))


def test_the_file_beats_the_token(sandbox, tmp_path):
    (tmp_path / "token").write_text(sandbox.token)
    user = {"tokenFile": str(tmp_path / "token"), "token": "outdated"}
    assert names(sandbox, sandbox.write_kubeconfig(user=user)) == ("admin", "admin")


@pytest.mark.parametrize("status", [307, 308])
def test_a_redirect_on_the_same_server_is_followed(sandbox, proxy, cluster, namespace, status):
    path = f"/api/v1/namespaces/{namespace}/configmaps"
    location = {"Location": f"{proxy.server if status == 307 else ''}{path}?redirected=1&watch=false"}
    proxy.respond(lambda it: it.path == path and "redirected" not in it.query, status, location, times=None)
    cluster.create(CONFIG_MAPS, config_map("a", namespace), ample())
    assert "a" in [it["metadata"]["name"] for it in cluster.list(CONFIG_MAPS, Selection(namespace), ample()).objects]
    assert '"name":"a"' in sandbox.kubectl("--kubeconfig", proxy.kubeconfig, "get", "--raw", path).stdout


def test_any_other_redirect_is_named_and_not_followed(sandbox, proxy, cluster, plain):
    with FaultProxy(sandbox) as other:
        for server in (other.server, plain.url, proxy.server.replace("https", "http")):
            proxy.respond(None, 307, {"Location": f"{server}/login?state=private"})
            with pytest.raises(CannotConnect, match=rf"redirects to {server}/login \(HTTP 307\)"):
                cluster.read("/version", ample())
        assert not other.requests and not plain.seen


def test_a_redirect_never_turns_a_write_into_a_read(proxy, cluster, namespace):
    proxy.respond(None, 302, {"Location": "/version"})
    with pytest.raises(CannotConnect, match="only 307 and 308"):
        cluster.create(CONFIG_MAPS, config_map("a", namespace), ample())


def test_a_circle_of_redirects_ends(proxy, cluster):
    proxy.respond(None, 307, {"Location": "/version"}, times=None)
    with pytest.raises(CannotConnect, match="10 times in a row"):
        cluster.read("/version", ample())
