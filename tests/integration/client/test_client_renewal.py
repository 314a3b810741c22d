# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Credentials that run out during a run. The server's own tokens last ten minutes at least, so the proxy swaps
a test's token, while that is valid, for the administrator's."""

import base64
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils._client import credentials, errors
from ansible_collections.slipway.k8s.plugins.module_utils._client.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils._client.kubeconfig import Source

from tests.support.client import ample, config_map, connect, whoami
from tests.support.https import HttpsServer
from tests.support.tasks import run_task
from tests.support.waiting import eventually

API = "client.authentication.k8s.io/v1"


@pytest.fixture
def valid(proxy):
    """The set of tokens that the server accepts."""
    tokens = set()

    def swap(request):
        if request.headers.get("Authorization", "").removeprefix("Bearer ") in tokens:
            request.headers["Authorization"] = f"Bearer {proxy.token}"

    proxy.before(None, swap, times=None)
    return tokens


class Helper:
    """An exec helper that prints what it was last given, and counts its runs."""

    def __init__(self, folder):
        self._folder = folder
        self.user = self.running(f"echo >> {folder}/runs; cat {folder}/answer")

    @staticmethod
    def running(script, **more):
        return {"exec": {"apiVersion": API, "command": "sh", "args": ["-c", script], **more}}

    def gives(self, **status):
        (self._folder / "answer").write_text(answer(status))

    @property
    def runs(self):
        return len((self._folder / "runs").read_text())


def answer(status):
    return json.dumps({"apiVersion": API, "kind": "ExecCredential", "status": status})


@pytest.fixture
def helper(tmp_path):
    return Helper(tmp_path)


def test_a_helpers_token_is_kept_until_it_expires(proxy, valid, helper):
    valid |= {"one", "two"}
    cluster = connect(proxy.write_kubeconfig(user=helper.user))
    helper.gives(token="one", expirationTimestamp="2020-01-01T00:00:00Z")
    whoami(cluster)
    helper.gives(token="two", expirationTimestamp="2999-01-01T00:00:00.5+02:00")
    valid.remove("one")
    for _ in range(3):
        whoami(cluster)
    assert (helper.runs, {request.status for request in proxy.requests}) == (2, {201})
    assert {"one", "two"} <= cluster.connection.credentials.secrets


def test_many_threads_renew_a_rejected_token_once(proxy, valid, helper):
    cluster = connect(proxy.write_kubeconfig(user=helper.user))
    for token in ("one", "two"):
        helper.gives(token=token)
        valid.clear(), valid.add(token)
        with ThreadPoolExecutor(8) as pool:
            assert {user["username"] for user in pool.map(whoami, [cluster] * 8)} == {"admin"}
    assert helper.runs == 2


@pytest.mark.parametrize("source", ["helper", "file"])
def test_a_watch_outlives_its_tokens(proxy, valid, helper, follow, api, namespace, tmp_path, source):
    def rotate(token):
        helper.gives(token=token)
        (tmp_path / "token").write_text(f"{token}\n")
        valid.clear(), valid.add(token)

    rotate("first")
    user = helper.user if source == "helper" else {"tokenFile": str(tmp_path / "token")}
    cache = follow(connect(proxy.write_kubeconfig(user=user)))
    for name in ("a", "b", "c"):
        eventually(lambda: proxy.open_watches)
        rotate(name)
        proxy.cut_watches(clean=True)
        api.create(config_map(name, namespace, labels={"ours": ""}))
        eventually(lambda name=name: cache.get(namespace, name))
    assert [request.status for request in proxy.requests].count(401) == 3


def test_a_rejected_static_token_fails_after_one_more_try(proxy):
    with pytest.raises(errors.Unauthorized, match="cannot get /api: authentication failed") as caught:
        connect(proxy.kubeconfig, api_key="hunter2").read("/api", ample())
    assert (len(proxy.requests), "hunter2" in str(caught.value)) == (2, False)


def test_a_helper_may_give_certificates_and_change_them(sandbox, helper):
    cluster = connect(sandbox.write_kubeconfig(user=helper.user))
    for name in ("ann", "bob"):
        certificate, key = (path.read_text() for path in sandbox.authority.issue(name))
        helper.gives(clientCertificateData=certificate, clientKeyData=key, expirationTimestamp="2020-01-01T00:00:00Z")
        assert whoami(cluster)["username"] == name


def test_a_helper_sees_the_tasks_variables_under_its_own(proxy, valid):
    valid.add("task-own")
    script = f"echo '{answer({'token': 'X'})}' | sed s/X/$A-$B/"
    user = Helper.running(script, env=[{"name": "B", "value": "own"}])
    assert whoami(connect(proxy.write_kubeconfig(user=user), {"A": "task", "B": "task"}))["username"] == "admin"


def test_a_helper_is_found_beside_its_kubeconfig(sandbox, tmp_path):
    config = yaml.safe_load(sandbox.kubeconfig.read_text())
    config["users"][0]["user"] = {"exec": {"apiVersion": API, "command": "./login", "args": [7], "env": None}}
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    (tmp_path / "login").write_text(f"#!/bin/sh\necho '{answer({'token': sandbox.token})}'\n")
    (tmp_path / "login").chmod(0o755)
    assert whoami(connect(tmp_path / "config"))["username"] == "admin"


@pytest.mark.parametrize(
    ("user", "message"),
    [
        (Helper.running("echo please log in >&2; exit 3"), "returned 3. please log in"),
        (Helper.running("", command="no-such-helper", installHint="Install it."), "no-such-helper.*Install it."),
        (Helper.running("echo hunter2"), "its output is not JSON"),
        (Helper.running("echo 5"), "`sh` failed"),
        (Helper.running(f"echo '{answer(None)}'"), "gave no `status`"),
        (Helper.running(f"echo '{answer({})}'"), "neither a token nor a certificate"),
        (Helper.running(f"echo '{answer({'clientKeyData': 'hunter2'})}'"), "only one of a certificate and its key"),
        (
            Helper.running(f"echo '{answer({'token': 'hunter2'})}'", apiVersion=f"{API}beta1"),
            "ExecCredential of .*beta1",
        ),
        (Helper.running("read password", interactiveMode="Always"), "a task has no terminal"),
        (Helper.running(f"echo bad token {'hunter2' * 5} >&2; exit 1"), r"bad token \*+$"),
        (Helper.running("", apiVersion=None), "has no `apiVersion`"),
        (Helper.running("", env={"A": "hunter2"}), "needs lists"),
        (Helper.running(f"echo '{answer({'token': 'hunter2', 'expirationTimestamp': 'soon'})}'"), "`sh` failed"),
    ],
)
def test_a_broken_helper_is_reported_in_its_own_words(sandbox, user, message):
    with pytest.raises(errors.CannotConnect, match=message) as caught:
        whoami(connect(sandbox.write_kubeconfig(user=user)))
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("mode", ["Never", "IfAvailable"])
def test_a_helper_is_told_what_kubectl_tells_it(sandbox, tmp_path, mode):
    script = f"echo \"$KUBERNETES_EXEC_INFO\" > {tmp_path}/told; echo '{answer({'token': sandbox.token})}'"
    config = yaml.safe_load(sandbox.kubeconfig.read_text())
    config["users"][0]["user"] = Helper.running(script, provideClusterInfo=True, interactiveMode=mode)
    config["clusters"][0]["cluster"] = {
        "server": sandbox.server,
        "certificate-authority": str(sandbox.ca_file),
        "tls-server-name": "kubernetes.default",
        "extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "edge"}}],
    }
    (tmp_path / "config").write_text(yaml.safe_dump(config))
    kubectl = ["kubectl", "--kubeconfig", tmp_path / "config", "get", "--raw", "/version"]
    subprocess.run(kubectl, env=sandbox.env(), stdin=subprocess.DEVNULL, check=True)
    by_kubectl = json.loads((tmp_path / "told").read_text())
    (tmp_path / "told").unlink()
    whoami(connect(tmp_path / "config"))
    assert json.loads((tmp_path / "told").read_text()) == by_kubectl
    assert by_kubectl["spec"]["cluster"]["certificate-authority-data"]


def test_a_code_to_type_is_shown_while_the_helper_waits_for_it(sandbox, tmp_path):
    address = f"https://login.test/device?state={'a1' * 20}"
    script = f"""printf 'token %s\\nOpen {address} and type ABCD-1234' {"hunter2" * 5} >&2
        for i in $(seq 600); do [ -e {tmp_path}/typed ] && break; sleep 0.1; done
        [ -e {tmp_path}/typed ] && echo '{answer({"token": sandbox.token})}'"""
    lines = []

    def show(line):
        lines.append(line.split(maxsplit=1)[1])
        if "ABCD-1234" in line:
            (tmp_path / "typed").touch()

    kubeconfig = sandbox.write_kubeconfig(user=Helper.running(script))
    result = run_task(sandbox, "wait_ready", kubeconfig=kubeconfig, show=show, kind="Namespace", name="default")
    assert not result["failed"], result["msg"]
    assert lines[1:3] == ["sh: token ********", f"sh: Open {address} and type ABCD-1234"]


def test_what_a_helper_leaves_running_is_not_waited_for(sandbox, tmp_path):
    browser = f"for i in $(seq 900); do [ -e {tmp_path}/closed ] && break; sleep 0.1; done >/dev/null"
    user = Helper.running(f"({browser}) & echo '{answer({'token': sandbox.token})}'")
    try:
        assert whoami(connect(sandbox.write_kubeconfig(user=user)))["username"] == "admin"
    finally:
        (tmp_path / "closed").touch()


def test_a_hanging_helper_does_not_outlast_the_deadline(sandbox, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "_HELPER_SECONDS", 0)
    script = f"until [ -e {tmp_path}/go ]; do sleep 0.1; done; echo '{answer({'token': sandbox.token})}'"
    cluster = connect(sandbox.write_kubeconfig(user=Helper.running(script)))
    try:
        with pytest.raises(errors.Unavailable, match="credential helper `sh` has not answered"):
            cluster.read("/version", Deadline(0.2))
    finally:
        (tmp_path / "go").touch()
    assert whoami(cluster)["username"] == "admin"


def id_token(expires):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": int(expires)}).encode()).decode().rstrip("=")
    return f"e30.{claims}.c2ln"


class IdentityProvider(HttpsServer):
    token = id_token(time.time() + 86400)

    def handle(self, exchange):
        tokens = {"id_token": self.token, "access_token": "a", "refresh_token": "next", "token_type": "Bearer"}
        exchange.answer(200, tokens if exchange.body else {"token_endpoint": f"https://127.0.0.1:{self.port}/token"})


@pytest.mark.parametrize("mode", ["forget", "persist", "persist but encrypted"])
def test_an_oidc_token_is_refreshed_and_saved_only_on_request(sandbox, proxy, valid, mode):
    with IdentityProvider(sandbox.authority.issue("idp", hosts=["127.0.0.1"])) as provider:
        valid.add(provider.token)
        settings = {
            "idp-issuer-url": f"https://127.0.0.1:{provider.port}",
            "idp-certificate-authority-data": base64.b64encode(sandbox.ca_file.read_bytes()).decode(),
            "id-token": id_token(1),
            **dict.fromkeys(("client-id", "client-secret", "refresh-token"), "first"),
        }
        given = path = proxy.write_kubeconfig(user={"auth-provider": {"name": "oidc", "config": settings}})
        if "encrypted" in mode:
            given = [Source(yaml.safe_load(path.read_text()), str(path))]
            path.write_text("$ANSIBLE_VAULT;1.1;AES256\n6162\n")
        assert whoami(connect(given, persist_config=mode != "forget"))["username"] == "admin"
    assert (provider.token in path.read_text()) == (mode == "persist")
    assert path.stat().st_mode & 0o777 == 0o600
