# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Certificates, impersonation and proxies: the real server says who it takes us for."""

import base64
import json
import subprocess
import sys

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils._client import errors

from tests.support.client import ample, connect, whoami
from tests.support.forward_proxy import forward_proxy, socks_proxy
from tests.support.https import HttpsServer
from tools.sandbox import Authority


def changed(sandbox, **cluster):
    config = yaml.safe_load(sandbox.kubeconfig.read_text())
    config["clusters"][0]["cluster"] |= cluster
    return config


def test_the_variables_of_an_awx_credential_work_alone(sandbox):
    variables = {"K8S_AUTH_HOST": sandbox.server, "K8S_AUTH_API_KEY": sandbox.token}
    for tls in ({"K8S_AUTH_VERIFY_SSL": "False"}, {"K8S_AUTH_SSL_CA_CERT": str(sandbox.ca_file)}):
        assert whoami(connect(environment=variables | tls))["username"] == "admin"


def test_a_client_certificate_as_options_or_as_data(sandbox):
    pair = sandbox.authority.issue("ann", ["ops"])
    by_option = connect(host=sandbox.server, ca_cert=sandbox.ca_file, cert_file=pair[0], key_file=pair[1])
    keys = ("client-certificate-data", "client-key-data")
    data = {key: base64.b64encode(path.read_bytes()).decode() for key, path in zip(keys, pair, strict=True)}
    replacing_a_token = connect(sandbox.kubeconfig, client_cert=pair[0], client_key=pair[1])
    for cluster in (by_option, connect(sandbox.write_kubeconfig(user=data)), replacing_a_token):
        assert whoami(cluster)["username"] == "ann"


def test_a_password_goes_as_basic_authentication(proxy):
    proxy.respond(None, 200, body={})
    connect(proxy.kubeconfig, username="ann", password="pä:ss").read("/version", ample())
    assert proxy.requests[0].headers["Authorization"] == "Basic " + base64.b64encode("ann:pä:ss".encode()).decode()


def test_impersonation(sandbox):
    user = whoami(connect(sandbox.kubeconfig, impersonate_user="żaneta", impersonate_groups=["ops", "dev"]))
    assert (user["username"], user["groups"]) == ("żaneta", ["ops", "dev", "system:authenticated"])


def test_a_path_in_the_servers_url_is_kept(proxy):
    proxy.respond(None, 200, body={})
    connect(proxy.kubeconfig, host=f"{proxy.server}/k8s/clusters/c-1/").read("/version", ample())
    assert proxy.requests[0].path == "/k8s/clusters/c-1/version"


def test_a_certificate_error_is_not_retried(sandbox, tmp_path):
    strangers = [
        connect(sandbox.kubeconfig, ca_cert=Authority(tmp_path).ca_file),
        connect(host=sandbox.server, api_key=sandbox.token),
        connect(changed(sandbox, **{"tls-server-name": "other.test"})),
    ]
    for cluster in strangers:
        with pytest.raises(errors.CannotConnect, match=r"cannot get /version: the secure connection .* was refused"):
            cluster.read("/version", ample())
    assert whoami(connect(changed(sandbox, **{"tls-server-name": "kubernetes.default"})))["username"] == "admin"


def test_a_certificate_for_another_address_is_refused(sandbox):
    with HttpsServer(sandbox.authority.issue("other", hosts=["127.0.0.2", "other.test"])) as impostor:
        cluster = connect(sandbox.kubeconfig, host=f"https://127.0.0.1:{impostor.port}")
        with pytest.raises(errors.CannotConnect, match=r"mismatch|doesn't match"):
            cluster.read("/version", ample())


def test_a_key_that_does_not_fit_is_named(sandbox):
    one, other = sandbox.authority.issue("ann"), sandbox.authority.issue("bob")
    with pytest.raises(errors.CannotConnect, match="cannot load the CA, client certificate or key"):
        whoami(connect(sandbox.kubeconfig, client_cert=one.cert_file, client_key=other.key_file))


def test_plain_http_to_a_tls_port_fails_at_once(sandbox):
    with pytest.raises(errors.ApiError, match="HTTP request to an HTTPS server"):
        connect(host=f"http://127.0.0.1:{sandbox.port}").read("/version", ample())


def test_a_proxy_carries_requests_and_watches_and_never_sees_the_token(sandbox, follow):
    with forward_proxy(sandbox.port, "Basic dTpwQA==") as proxy:
        headers = {"proxy_basic_auth": "u:p@", "user_agent": "ours"}
        by_option = connect(sandbox.kubeconfig, proxy=proxy.url, proxy_headers=headers)
        by_url = connect(changed(sandbox, **{"proxy-url": proxy.url.replace("//", "//u:p%40@")}))
        for cluster in (by_option, by_url):
            assert whoami(cluster)["username"] == "admin"
        follow(by_option).wait_synced(ample())
        assert {target for target, _ in proxy.tunnels} == {f"127.0.0.1:{sandbox.port}"}
        assert proxy.tunnels[0][1]["user-agent"] == "ours"
        assert sandbox.token not in json.dumps(proxy.tunnels)
        with pytest.raises(errors.CannotConnect, match="407"):
            whoami(connect(sandbox.kubeconfig, proxy=proxy.url))


def test_a_server_in_no_proxy_is_reached_directly(sandbox):
    with forward_proxy(sandbox.port) as proxy:
        variables = {"K8S_AUTH_PROXY": proxy.url, "K8S_AUTH_NO_PROXY": "127.0.0.0/8"}
        for environment in (variables, {"HTTPS_PROXY": proxy.url, "NO_PROXY": "127.0.0.0/8"}):
            assert whoami(connect(sandbox.kubeconfig, environment))["username"] == "admin"
        assert proxy.tunnels == []


def test_a_socks_proxy_is_given_the_servers_name_as_by_kubectl(sandbox, follow, tmp_path):
    with socks_proxy(sandbox.port, "u", "p@") as proxy:

        def through(login):
            cluster = {"server": f"https://localhost:{sandbox.port}", "proxy-url": f"socks5://{login}{proxy.address}"}
            return changed(sandbox, **cluster)

        (tmp_path / "config").write_text(json.dumps(through("u:p%40@")))
        kubectl = ["kubectl", "--kubeconfig", tmp_path / "config", "get", "--raw", "/version"]
        subprocess.run(kubectl, env=sandbox.env(), check=True)
        assert proxy.tunnels == ["localhost"]
        cluster = connect(tmp_path / "config")
        assert whoami(cluster)["username"] == "admin"
        follow(cluster).wait_synced(ample())
        assert set(proxy.tunnels[1:]) == {"localhost"}
        for login in ("u:hunter2@", ""):
            with pytest.raises(errors.CannotConnect, match="SOCKS5 authentication") as caught:
                whoami(connect(through(login)))
            assert "hunter2" not in str(caught.value)


def test_a_socks_proxy_without_its_library_is_explained(sandbox, monkeypatch):
    monkeypatch.setitem(sys.modules, "socks", None)
    with pytest.raises(errors.CannotConnect, match="needs the Python package PySocks"):
        connect(sandbox.kubeconfig, proxy="socks5://127.0.0.1")
