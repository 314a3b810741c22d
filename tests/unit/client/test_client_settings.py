# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which cluster and identity the options, the variables and the kubeconfig files add up to. Nothing connects."""

import base64
import json

import pytest
import yaml
from ansible_collections.slipway.k8s.plugins.module_utils._client import client_config
from ansible_collections.slipway.k8s.plugins.module_utils._client.client_config import resolve
from ansible_collections.slipway.k8s.plugins.module_utils._client.options import ALIASES, CONNECTION_OPTIONS, combine
from ansible_collections.slipway.k8s.plugins.module_utils._client.proxies import choose_proxy
from ansible_collections.slipway.k8s.plugins.module_utils._errors import SlipwayError


def config(*names, **user):
    return {
        "current-context": names[0],
        "clusters": [{"name": name, "cluster": {"server": f"https://{name}.test"}} for name in names],
        "users": [{"name": name, "user": user or {"token": f"{name}-token"}} for name in names],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}} for name in names],
    }


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else yaml.safe_dump(content))
    return str(path)


def who(found):
    return found.server.removeprefix("https://"), found.credentials.current().authorization.removeprefix("Bearer ")


@pytest.fixture(autouse=True)
def _machine(tmp_path, monkeypatch):
    """Files named after the place that they are meant for."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "nobody"))
    for name in ("option", "variable", "plain"):
        save(tmp_path / name, config(name, f"{name}2"))
    save(tmp_path / "home/.kube/config", config("home"))
    for name, text in {"token": "pod-token\n", "ca.crt": "pod-ca", "namespace": "pod-ns\n"}.items():
        save(tmp_path / "pod" / name, text)
    monkeypatch.setattr(client_config, "SERVICE_ACCOUNT", str(tmp_path / "pod"))


VARIABLES = [
    ("HOST", "https://a.test/", "host", "https://a.test"),
    ("API_KEY", "k", "api_key", "k"),
    ("KUBECONFIG", "a:b", "kubeconfig", "a:b"),
    ("CONTEXT", "c", "context", "c"),
    ("USERNAME", "u", "username", "u"),
    ("PASSWORD", "p", "password", "p"),
    *((name, "f", "client_cert", "f") for name in ("CERT_FILE", "CLIENT_CERT")),
    *((name, "f", "client_key", "f") for name in ("KEY_FILE", "CLIENT_KEY")),
    *((name, "f", "ca_cert", "f") for name in ("SSL_CA_CERT", "CA_CERT")),
    *(("VERIFY_SSL", text, "validate_certs", False) for text in ("0", "False", "NO")),
    *(("VALIDATE_CERTS", text, "validate_certs", True) for text in ("True", "1", "flase")),
    ("PROXY", "http://p.test", "proxy", "http://p.test"),
    ("NO_PROXY", "a,b", "no_proxy", "a,b"),
    ("PROXY_HEADERS_PROXY_BASIC_AUTH", "u:p", "proxy_headers", {"proxy_basic_auth": "u:p"}),
    ("PROXY_HEADERS_BASIC_AUTH", "u:p", "proxy_headers", {"basic_auth": "u:p"}),
    ("PROXY_HEADERS_USER_AGENT", "ua", "proxy_headers", {"user_agent": "ua"}),
    ("PERSIST_CONFIG", "true", "persist_config", True),
    ("IMPERSONATE_USER", "u", "impersonate_user", "u"),
    ("IMPERSONATE_GROUPS", "a, b", "impersonate_groups", ["a", "b"]),
]
OTHER = {"str": "https://other.test", "path": "other", "raw": "other", "list": ["o"], "dict": {"user_agent": "other"}}


def test_every_option_has_a_variable():
    assert {row[2] for row in VARIABLES} == set(CONNECTION_OPTIONS)


@pytest.mark.parametrize(("variable", "text", "option", "value"), VARIABLES)
def test_a_variable_sets_its_option_and_the_option_beats_it(variable, text, option, value):
    environment = {f"K8S_AUTH_{variable}": text}
    unset = dict.fromkeys(CONNECTION_OPTIONS)
    assert combine(unset, environment) == combine({option: ""}, environment) == {option: value}
    other = OTHER.get(CONNECTION_OPTIONS[option]["type"], not value)
    assert combine({**unset, option: other}, environment) == {option: other}
    assert combine({}, {f"K8S_AUTH_{variable}": ""}) == {}


@pytest.mark.parametrize(
    ("alias", "option"),
    [
        ("cert_file", "client_cert"),
        ("key_file", "client_key"),
        ("ssl_ca_cert", "ca_cert"),
        ("verify_ssl", "validate_certs"),
    ],
)
def test_an_alias_works_and_its_variable_loses_to_the_options_own(alias, option):
    assert ALIASES[alias] == option
    expected = False if option == "validate_certs" else "no"
    assert combine({"connection": {"context": "c", alias: "no"}}, {})[option] == expected
    assert combine({}, {f"K8S_AUTH_{alias.upper()}": "yes", f"K8S_AUTH_{option.upper()}": "no"}) == {option: expected}


POD = {"KUBERNETES_SERVICE_HOST": "pod.test", "KUBERNETES_SERVICE_PORT": "443"}
HOME = {**POD, "HOME": "home"}
PLAIN = {**HOME, "KUBECONFIG": "plain"}
FILE = {**PLAIN, "K8S_AUTH_KUBECONFIG": "variable"}
AWX = {**PLAIN, "K8S_AUTH_HOST": "awx.test", "K8S_AUTH_API_KEY": "awx-token"}


@pytest.mark.parametrize(
    ("options", "environment", "expected"),
    [
        ({}, POD, ("pod.test:443", "pod-token")),
        ({}, {**POD, "KUBERNETES_SERVICE_HOST": "fd00::1"}, ("[fd00::1]:443", "pod-token")),
        ({}, HOME, ("home.test", "home-token")),
        ({}, PLAIN, ("plain.test", "plain-token")),
        ({}, FILE, ("variable.test", "variable-token")),
        ({}, {**FILE, "K8S_AUTH_CONTEXT": "variable2"}, ("variable2.test", "variable2-token")),
        ({}, AWX, ("awx.test", "awx-token")),
        ({"kubeconfig": "option"}, AWX, ("option.test", "option-token")),
        ({"kubeconfig": "option"}, {**FILE, "K8S_AUTH_CONTEXT": "variable2"}, ("option.test", "option-token")),
        ({"context": "plain2"}, AWX, ("plain2.test", "plain2-token")),
        ({"context": "variable2"}, FILE, ("variable2.test", "variable2-token")),
        ({"api_key": "mine"}, AWX, ("awx.test", "mine")),
        ({"api_key": "Bearer mine\n"}, PLAIN, ("plain.test", "mine")),
        ({"username": "u", "password": "p"}, AWX, ("awx.test", "Basic dTpw")),
        ({"host": "mine.test", "api_key": "mine"}, FILE, ("mine.test", "mine")),
        ({"host": "https://awx.test/"}, AWX, ("awx.test", "awx-token")),
        ({"host": "mine.test"}, {"K8S_AUTH_API_KEY": "loose"}, ("mine.test", "loose")),
        # A credential never goes to a server that it was not meant for.
        ({"host": "mine.test"}, AWX, ("mine.test", "")),
        ({"host": "mine.test"}, POD, ("mine.test", "")),
        ({"host": "plain2.test"}, PLAIN, ("plain2.test", "plain2-token")),
        ({"host": "mine.test", "kubeconfig": "option"}, {}, ("mine.test", "option-token")),
        ({"kubeconfig": config("inline")}, AWX, ("inline.test", "inline-token")),
        ({"kubeconfig": yaml.safe_dump(config("inline"))}, AWX, ("inline.test", "inline-token")),
        ({"kubeconfig": json.dumps(config("inline"))}, AWX, ("inline.test", "inline-token")),
        ({"kubeconfig": ["option", "plain"], "context": "plain"}, {}, ("plain.test", "plain-token")),
        ({"connection": {"kubeconfig": "option"}, "api_key": "mine"}, AWX, ("option.test", "option-token")),
        ({"connection": {"host": "awx.test"}}, AWX, ("awx.test", "")),
        ({"connection": {"context": "plain2"}}, FILE, ("plain2.test", "plain2-token")),
        ({"connection": {}}, AWX, ("awx.test", "awx-token")),
    ],
)
def test_precedence(options, environment, expected):
    assert who(resolve(options, environment)) == expected


def test_checking_is_not_switched_off_by_another_clusters_variable():
    environment = {**AWX, "K8S_AUTH_VERIFY_SSL": "False"}
    assert not resolve({}, environment).verify
    assert resolve({"kubeconfig": "option"}, environment).verify


def test_the_origin_is_named(tmp_path):
    assert resolve({}, PLAIN).origin == f"context plain of {tmp_path / 'plain'}"
    in_pod = resolve({}, POD)
    assert (in_pod.origin, in_pod.namespace, in_pod.ca) == ("this Pod's service account", "pod-ns", b"pod-ca")


def test_a_list_of_files_merges_as_kubectl_merges_it(tmp_path):
    cluster = {"server": "https://first.test", "certificate-authority": "ca.crt"}
    user = {"client-certificate": "keys/c.crt", "client-key": "keys/c.key"}
    context = {"cluster": "c", "user": "u", "namespace": "team"}
    for name in ("a/ca.crt", "b/keys/c.crt", "b/keys/c.key"):
        save(tmp_path / name, name)
    files = [
        "missing",
        save(tmp_path / "empty", ""),
        save(tmp_path / "a/config", {"clusters": [{"name": "c", "cluster": cluster}]}),
        save(tmp_path / "b/config", {"users": [{"name": "u", "user": user}], "current-context": ""}),
        save(tmp_path / "c/config", {"contexts": [{"name": "x", "context": context}], "current-context": "x"}),
        save(tmp_path / "d/config", config("c", "u", "x")),
    ]
    for found in (resolve({}, {"KUBECONFIG": ":".join(files)}), resolve({"kubeconfig": ":".join(files)}, {})):
        assert (found.server, found.namespace, found.ca) == ("https://first.test", "team", b"a/ca.crt")
        credential = found.credentials.current()
        assert (credential.certificate, credential.key) == (b"b/keys/c.crt", b"b/keys/c.key")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_kubeconfig_saved_on_windows_works(tmp_path, encoding):
    (tmp_path / "saved").write_bytes(yaml.safe_dump(config("win")).replace("\n", "\r\n").encode(encoding))
    assert who(resolve({"kubeconfig": tmp_path / "saved"}, {})) == ("win.test", "win-token")


def test_a_kubeconfigs_own_settings_count():
    content = config("a", **{"token": "t", "as": "ann", "as-groups": ["ops"]})
    content["clusters"][0]["cluster"] |= {
        "insecure-skip-tls-verify": True,
        "tls-server-name": "api.test",
        "proxy-url": "http://proxy.test:3128",
        "certificate-authority-data": base64.b64encode(b"ca").decode(),
    }
    found = resolve({"kubeconfig": content}, {})
    assert (found.verify, found.server_name, found.ca) == (False, "api.test", b"ca")
    assert (found.proxy, found.impersonate_user, found.impersonate_groups) == (
        "http://proxy.test:3128",
        "ann",
        ("ops",),
    )
    assert resolve({"kubeconfig": content, "validate_certs": "true"}, {}).verify


@pytest.mark.parametrize(
    ("options", "environment", "message"),
    [
        ({}, {}, "no cluster is configured"),
        ({}, {**HOME, "KUBECONFIG": "typo"}, "KUBECONFIG names no file that exists: typo"),
        ({"context": "c"}, POD, "no cluster is configured"),
        ({"kubeconfig": "typo"}, PLAIN, "cannot read kubeconfig .*typo: No such file"),
        ({"kubeconfig": "typo:typo2"}, PLAIN, "names no file that exists"),
        ({"kubeconfig": "pod"}, {}, "Is a directory"),
        ({"context": "plian"}, PLAIN, "no context 'plian'; did you mean 'plain'"),
        ({"kubeconfig": {**config("a"), "current-context": ""}}, {}, r"no current context.*it has: a"),
        ({"kubeconfig": {**config("a"), "clusters": []}}, {}, "no cluster 'a'"),
        ({"kubeconfig": {**config("a"), "users": ["hunter2"]}}, {}, "an entry of `users` is not a mapping"),
        ({"kubeconfig": config("a", exec="hunter2")}, {}, "`exec` in the kubeconfig is not a mapping"),
        ({"kubeconfig": "users:\n- token: hunter2: x\n"}, {}, r"not valid YAML \(line 2\)"),
        ({"host": "https://u:hunter2@a.test"}, {}, "must not hold credentials"),
        *(({"host": host}, {}, "not the URL") for host in ("ftp://a.test", "a.test:port", "https://[", "a b")),
        ({"host": "a.test", "username": "u"}, {}, "`username` and `password` must be given together"),
        ({"host": "a.test", "client_key": "k"}, {}, "`client_cert` and `client_key` must be given together"),
        ({"host": "a.test", "api_key": "hunter2\nx"}, {}, "holds a line break"),
        ({"host": "a.test", "ca_cert": "typo"}, {}, "cannot read ca_cert typo"),
        ({"host": "a.test", "ca_cert": "-----BEGIN\nhunter2"}, {}, "the path of a file, not its content"),
        ({"impersonate_groups": ["g"]}, PLAIN, "needs `impersonate_user`"),
        ({"proxy": "socks4://u:hunter2@p.test"}, PLAIN, "not a valid http, https or socks5 URL"),
        ({"proxy": "http://u:hunter2@p.test:port"}, PLAIN, "not a valid http, https or socks5 URL"),
        ({"connection": {"kubconfig": "x"}}, PLAIN, "unknown key 'kubconfig'; did you mean 'kubeconfig'"),
        ({"connection": {"kubeconfig": "", "api_key": "hunter2"}}, PLAIN, "names no cluster"),
        ({"connection": {"host": "a.test", "api_key": ["hunter2"]}}, {}, "api_key: expected text"),
        ({"connection": {"host": "a.test", "verify_ssl": "maybe"}}, {}, "neither true nor false"),
        ({"connection": "hunter2"}, {}, "expected a mapping"),
    ],
)
def test_bad_settings_are_refused_by_name_without_quoting_a_secret(options, environment, message):
    with pytest.raises(SlipwayError, match=message) as caught:
        who(resolve(options, environment))
    assert "hunter2" not in str(caught.value)


def test_a_connection_does_not_print_its_secrets():
    options = {"host": "a.test", "api_key": "hunter2", "proxy": "http://u:hunter2@p.test"}
    found = resolve({**options, "proxy_headers": {"basic_auth": "u:hunter2"}}, {})
    assert "hunter2" not in repr(found) + repr(found.credentials.current())
    assert "hunter2" in found.credentials.secrets


PROXY = "http://proxy.test"


@pytest.mark.parametrize(
    ("server", "no_proxy", "direct"),
    [
        ("192.0.2.7:6443", "", False),
        ("192.0.2.7:6443", "example.test, 192.0.2.0/24", True),
        ("192.0.2.7:6443", "192.0.2.128/25", False),
        ("192.0.2.7:6443", "192.0.2.7", True),
        ("192.0.2.7:6443", "192.0.2.7:6443", True),
        ("192.0.2.7:6443", "192.0.2.7:443", False),
        ("[2001:db8::1]:6443", "2001:db8::/32", True),
        ("[2001:db8::1]:6443", "192.0.2.0/24", False),
        *(("api.example.test", rule, True) for rule in ("*", ".example.test", "*.example.test", "EXAMPLE.test")),
        ("api.example.test", "ample.test", False),
        *((server, "", True) for server in ("localhost:6443", "127.0.0.1:6443", "[::1]:6443")),
    ],
)
def test_no_proxy(server, no_proxy, direct):
    for names in (("HTTPS_PROXY", "NO_PROXY"), ("https_proxy", "no_proxy")):
        environment = dict(zip(names, (PROXY, no_proxy), strict=True))
        assert choose_proxy(f"https://{server}", {}, None, environment) == ("" if direct else PROXY)


def test_which_proxy_wins():
    server, environment = "https://a.test", {"HTTPS_PROXY": "variable.test:3128", "HTTP_PROXY": "plain.test"}
    assert choose_proxy(server, {}, None, environment) == "http://variable.test:3128"
    assert choose_proxy(server, {}, None, {"HTTPS_PROXY": "socks5h://s.test:1080"}) == "socks5://s.test:1080"
    assert choose_proxy(server, {}, "http://file.test", environment) == "http://file.test"
    assert choose_proxy(server, {"proxy": PROXY}, "http://file.test", environment) == PROXY
    assert resolve({"connection": {"host": server, "proxy": PROXY, "no_proxy": ["b", "a.test"]}}, {}).proxy == ""
