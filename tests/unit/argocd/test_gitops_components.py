"""From the gitops role's variables to components."""

import base64
import json

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._argocd.bootstrap import components
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError

from tests.support.argocd import HERE, REPOSITORY, application, spec

SOURCE = spec()["source"]
EDGE = {"name": "Edge 1", "server": "https://edge.example.com"}
PEM = "-----BEGIN CERTIFICATE-----\nhunter2\n-----END CERTIFICATE-----\n"
PEM_IN_BASE64 = base64.b64encode(PEM.encode()).decode()


def edge_with(**config):
    return {"clusters": [{**EDGE, "config": config}]}


def built(name, **settings):
    return next(component for component in components(settings) if component["name"] == name)


def test_the_order_is_the_reverse_of_a_safe_teardown():
    found = components(
        {
            "argocd": {"manifests": ["install.yaml"], "needs": ["dns"], "namespace": "cd"},
            "root": spec(),
            "projects": [{"name": "team"}],
            "clusters": [EDGE],
        }
    )
    assert [(it["name"], it["needs"]) for it in found] == [
        ("argo-cd", ["dns"]),
        ("argo-cd-credentials", "*"),
        ("argo-cd-projects", "*"),
        ("root-application", "*"),
    ]
    assert {obj["metadata"]["namespace"] for it in found for obj in it["definitions"]} == {"cd"}
    assert "cascade" not in found[-1]


@pytest.mark.parametrize(
    "root",
    [
        {"source": SOURCE},
        {"name": "root", "spec": {"source": SOURCE}},
        application("root", "argocd", {"source": SOURCE, "destination": {"server": HERE, "namespace": "argocd"}}),
    ],
)
def test_a_root_in_each_form(root):
    assert built("root-application", root=root)["definitions"] == [application("root", "argocd", spec(to="argocd"))]


def test_the_gate_and_a_root_from_a_file():
    root = built("root-application", root={"manifests": ["root.yaml"]}, wait_children=True, revision="1a2b3c4")
    assert root["manifests"] == ["root.yaml"]
    assert root["ready"] == [{"kind": "Application", "children": True, "revision": "1a2b3c4"}]


def test_the_roles_variables_outrank_those_of_a_root_that_is_a_component():
    own = {"kind": "Application", "name": "root", "children": True}
    given = {"name": "mine", "manifests": ["root.yaml"], "cascade": "foreground", "ready": [own]}
    root = built("root-application", root=given, cascade="none", revision="1a2b3c4")
    assert (root["name"], root["cascade"]) == ("root-application", "none")
    assert root["ready"] == [{**own, "revision": "1a2b3c4"}, {"kind": "Application", "revision": "1a2b3c4"}]
    assert built("root-application", root=given)["cascade"] == "foreground"


@pytest.mark.parametrize(
    ("argocd", "component", "setting"),
    [({"manifests": "install.yaml"}, "argo-cd", "ignore_fields"), ({}, "argo-cd-default-project", "handover")],
)
def test_the_default_project_is_updated_only_if_it_is_declared(argocd, component, setting):
    assert built(component, argocd=argocd)[setting]
    declared = built(component, argocd=argocd, projects=[{"name": "default", "sourceRepos": []}])
    assert (bool(declared[setting]), declared["definitions"][0]["spec"]) == (False, {"sourceRepos": []})
    assert "AppProject" not in str(components({"argocd": argocd, "default_project": "false"}))


def test_secrets_are_in_argo_cds_format():
    repositories = [
        {"name": "Apps", "url": REPOSITORY, "ssh_private_key": "key\n", "insecure": True, "githubAppId": 7},
        {"url": "https://git.example.com", "template": True, "username": "u", "password": "p", "proxy": None},
    ]
    cluster = {**EDGE, "config": {"bearer_token": "t"}, "namespaces": ["a", "b"], "labels": {"tier": "edge"}}
    repository, template, edge = built("argo-cd-credentials", repositories=repositories, clusters=[cluster])[
        "definitions"
    ]
    types = [it["metadata"]["labels"].pop("argocd.argoproj.io/secret-type") for it in (repository, template, edge)]
    assert types == ["repository", "repo-creds", "cluster"]
    assert repository["stringData"] == {
        "name": "Apps",
        "url": REPOSITORY,
        "sshPrivateKey": "key\n",
        "insecure": "true",
        "githubAppID": "7",
    }
    assert template["stringData"] == {"url": "https://git.example.com", "username": "u", "password": "p"}
    assert edge["metadata"] == {"name": "cluster-edge-1", "namespace": "argocd", "labels": {"tier": "edge"}}
    assert edge["stringData"] == {**EDGE, "config": json.dumps({"bearerToken": "t"}), "namespaces": "a,b"}


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"argocd": "install.yaml"}, "gitops_argocd: expected a component"),
        ({"repositories": {"url": REPOSITORY}}, "gitops_repositories: expected a list"),
        ({"repositories": [{"password": "hunter2"}]}, "gitops_repositories[0]: `url` is missing"),
        ({"repositories": [{"url": "u", "pasword": "hunter2"}]}, "did you mean 'password'"),
        ({"repositories": [{"url": "u", "token": "hunter2"}]}, "`password`"),
        ({"repositories": [{"url": "u", "password": ["hunter2"]}]}, "`password` must be text"),
        ({"repositories": [{"url": "u"}, {"url": "u"}]}, "gitops_repositories[1]: an earlier entry"),
        ({"clusters": [{**EDGE, "bearerToken": "hunter2"}]}, "`bearerToken` belongs under `config`"),
        ({"clusters": [{**EDGE, "config": "{hunter2"}]}, "neither a mapping nor JSON"),
        (
            edge_with(tlsClientConfig={"caDta": PEM}),
            "config.tlsClientConfig: unknown key 'caDta'; did you mean 'caData'",
        ),
        (edge_with(tlsClientConfig={"caFile": "hunter2"}), "unknown key 'caFile'; Argo CD knows insecure, serverName"),
        (edge_with(tlsClientConfig={"caData": "/etc/hunter2.crt"}), "tlsClientConfig.caData must be PEM"),
        (edge_with(tlsClientConfig={"keyData": "hunter2="}), "tlsClientConfig.keyData must be PEM"),
        (edge_with(tlsClientConfig="hunter2"), "config.tlsClientConfig: expected a mapping"),
        (edge_with(ca_data=PEM), "`ca_data` belongs under `tlsClientConfig`"),
        (edge_with(awsAuthConfig={"clustrName": "hunter2"}), "did you mean 'clusterName'"),
        (edge_with(execProviderConfig={"args": "hunter2"}), "execProviderConfig.args: expected a list"),
        (edge_with(password=1234), "config.password must be text"),
        ({"clusters": [{**EDGE, "caData": PEM}]}, "`caData` belongs under `config.tlsClientConfig`"),
        ({"projects": [{"sourceRepos": ["*"]}]}, "gitops_projects[0]: `name` is missing"),
        ({"root": {"spec": spec(), "project": "p"}}, "gitops_root: unknown key 'project'"),
        ({"root": {"kind": "Deployment"}}, "expected an Application"),
        ({"root": {"source": {"repoURL": REPOSITORY}}}, "spec.source needs path or chart"),
    ],
)
def test_a_mistake_is_named_without_its_value(settings, words):
    with pytest.raises(InputError) as caught:
        components(settings)
    assert words in str(caught.value)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ({"tlsClientConfig": {"ca_data": PEM_IN_BASE64}}, {"tlsClientConfig": {"caData": PEM_IN_BASE64}}),
        ({"tls_client_config": {"caData": PEM}}, {"tlsClientConfig": {"caData": PEM_IN_BASE64}}),
        (
            {"tlsClientConfig": {"certData": f"{PEM_IN_BASE64[:20]} {PEM_IN_BASE64[20:]}\n", "insecure": "false"}},
            {"tlsClientConfig": {"certData": PEM_IN_BASE64, "insecure": False}},
        ),
        ({"awsAuthConfig": {"role_arn": "arn"}}, {"awsAuthConfig": {"roleARN": "arn"}}),
        (
            {"execProviderConfig": {"api_version": "v1", "env": {"MY_PORT": 80}, "newer": 1}},
            {"execProviderConfig": {"apiVersion": "v1", "env": {"MY_PORT": "80"}, "newer": 1}},
        ),
    ],
)
def test_a_clusters_config_is_written_as_argo_cd_reads_it(given, written):
    [cluster] = built("argo-cd-credentials", **edge_with(**given))["definitions"]
    assert json.loads(cluster["stringData"]["config"]) == written


def test_one_repository_has_a_secret_for_each_use():
    uses = [{"template": template, "write": write} for template in (False, True) for write in (False, True)]
    entries = [{"url": "https://git.example.com/a.git", "password": "p", **use} for use in uses]
    secrets = built("argo-cd-credentials", repositories=entries)["definitions"]
    types = [it["metadata"]["labels"]["argocd.argoproj.io/secret-type"] for it in secrets]
    assert types == ["repository", "repository-write", "repo-creds", "repo-write-creds"]
    assert all(it["stringData"].keys() == {"url", "password"} for it in secrets)
