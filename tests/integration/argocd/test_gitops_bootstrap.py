"""The example bootstrap, through ansible-playbook, from an empty cluster and back; and the role's components."""

import base64
import shutil

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret
from ansible_collections.slipway.k8s.plugins.module_utils._argocd.bootstrap import components

from tests.support.ansible import ROOT, run_playbook
from tests.support.api import Api
from tests.support.argocd import API, application, marked, project, small_crds, spec, workload
from tests.support.argocd_controller import ArgoCD
from tests.support.platforms import install, platform, record_of, succeeds, teardown
from tests.support.proxy import FaultProxy

TOKENS = {"vault_git_token": "git-{{ s3cr3t }}", "vault_staging_token": "cluster-s3cr3t"}


def copy_of_the_example(folder):
    """With vaulted tokens, and with nothing but CRDs for Argo CD: the test controller does the rest."""
    shutil.copytree(ROOT / "examples/bootstrap", folder)
    text = "".join(f"{name}: !unsafe '{value}'\n" for name, value in TOKENS.items())
    (folder / "vault.yml").write_bytes(VaultLib().encrypt(text, VaultSecret(b"password")))
    (folder / "password").write_text("password")
    (folder / "install.yaml").write_text(yaml.safe_dump_all(small_crds()))
    settings = yaml.safe_load((folder / "bootstrap.yml").read_text())
    settings["gitops_argocd"] |= {"manifests": ["install.yaml"]}
    (folder / "bootstrap.yml").write_text(yaml.safe_dump(settings))
    return folder


@pytest.mark.slow
def test_the_example_goes_up_and_comes_down(fresh_sandbox, tmp_path):
    api, example = Api(fresh_sandbox), copy_of_the_example(tmp_path / "example")
    api.create_namespace("hello")
    with FaultProxy(fresh_sandbox) as proxy, ArgoCD(api, "argocd") as argo:
        for path in ("clusters/edge", "apps/hello"):
            manifests = [yaml.safe_load(file.read_text()) for file in (example / "git" / path).iterdir()]
            argo.push(path, manifests + ([project("from-git", "argocd")] if path == "clusters/edge" else []), "main")

        def bootstrap(*arguments):
            given = ["-e", "@bootstrap.yml", "-e", "@vault.yml", "--vault-password-file", "password", "-vvv", "--diff"]
            proxy.requests.clear()
            run = run_playbook(proxy, "bootstrap", args=[*given, *arguments], cwd=example)
            assert run.rc == 0, run.output[-4000:]
            assert "s3cr3t" not in run.output
            assert "platform edge" in run.output  # the repository is named "platform", which is no secret
            assert not any(base64.b64encode(token.encode()).decode() in run.output for token in TOKENS.values())
            return any(result["changed"] for result in run.results)

        assert bootstrap("--check")
        assert not any(request.is_write for request in proxy.requests)
        assert bootstrap()
        assert api.get("v1", "ConfigMap", "greeting", "hello")
        assert api.get(API, "AppProject", "default", "argocd")
        password = api.get("v1", "Secret", "repo-platform", "argocd")["data"]["password"]
        assert base64.b64decode(password).decode() == TOKENS["vault_git_token"]

        api.patch(
            API, "AppProject", "default", "argocd", {"spec": {"description": "ours", "sourceRepos": ["https://*"]}}
        )
        assert not bootstrap()
        assert api.get(API, "AppProject", "default", "argocd")["spec"]["sourceRepos"] == ["https://*"]

        assert bootstrap("-e", "gitops_state=absent")

    deleted = [
        request.path.partition("/argocd/")[2] or request.path
        for request in proxy.requests
        if request.method == "DELETE"
    ]
    crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/applications.argoproj.io"
    order = ["applications/hello", "applications/root", "appprojects/apps", "secrets/cluster-staging"]
    order += ["appprojects/from-git", crd, "/api/v1/namespaces/argocd"]
    assert [path for path in dict.fromkeys(deleted) if path in order] == order
    assert api.get("v1", "ConfigMap", "greeting", "hello")
    assert api.get("scheduling.k8s.io/v1", "PriorityClass", "edge-apps") is None
    assert api.get("v1", "Namespace", "argocd") is None


@pytest.fixture
def gitops(sandbox, argo, home, tmp_path):
    """Does what the role does, without starting Ansible. The root deploys the ConfigMap web."""
    argo.push("app", [workload("web")])

    def run(state="present", **settings):
        settings = {"state": state, "namespace": home, "root": spec(to=home, auto=True), **settings}
        action = install if state == "present" else teardown
        return succeeds(action(sandbox, platform(home, None, *components(settings)), tmp_path))

    return run


@pytest.mark.parametrize("source", [{"helm": {"chart": "./argo"}}, {"kustomize": "argo"}])
def test_argo_cd_from_another_source(api, sandbox, gitops, live, home, tmp_path, monkeypatch, source):
    monkeypatch.setenv("PATH", sandbox.env()["PATH"])
    api.delete(API, "AppProject", "default", home)
    (tmp_path / "argo/templates").mkdir(parents=True)
    (tmp_path / "argo/templates/settings.yaml").write_text(yaml.safe_dump(workload("argocd-cm")))
    (tmp_path / "argo/Chart.yaml").write_text("{apiVersion: v2, name: argo, version: 1.0.0}")
    (tmp_path / "argo/kustomization.yaml").write_text("resources: [templates/settings.yaml]")
    gitops(argocd=source)
    assert all([live("argocd-cm", "ConfigMap"), live("default", "AppProject"), live("web", "ConfigMap")])
    assert not gitops(argocd=source)["changed"]

    gitops("absent", root={}, cascade="foreground")

    assert not any([live("argocd-cm", "ConfigMap"), live("default", "AppProject"), live("web", "ConfigMap")])


@pytest.mark.parametrize("has_project", [True, False])
def test_somebody_elses_argo_cd_keeps_its_default_project(api, gitops, live, home, has_project):
    if not has_project:
        api.delete(API, "AppProject", "default", home)
    gitops()
    gitops("absent")
    assert (bool(live("default", "AppProject")), live("root"), record_of(api, home)) == (True, None, None)


def test_the_cascade_of_the_run_that_drops_the_root_holds(gitops, live):
    gitops(cascade="foreground")
    gitops(root={}, cascade="none")
    assert (live("root"), bool(live("web", "ConfigMap"))) == (None, True)
    assert not gitops(root={}, cascade="none")["changed"]


def test_the_role_passes_the_confirmation_on(sandbox, argo, gitops, live, home):
    argo.push("app", [workload("web", **marked("Delete=confirm"))])
    gitops(cascade="foreground")
    given = {"gitops_state": "absent", "gitops_name": home, "gitops_namespace": home}
    given |= {"gitops_cascade": "foreground", "teardown_confirm_deletion": True}
    run = run_playbook(sandbox, "bootstrap", args=[f"--extra-vars={name}={value}" for name, value in given.items()])
    assert (run.rc, live("root"), live("web", "ConfigMap")) == (0, None, None), run.output[-2000:]


def test_a_bootstrap_of_nothing_is_refused(sandbox):
    run = run_playbook(sandbox, "bootstrap")
    assert (run.rc, "Set gitops_argocd, gitops_root or both" in run.output) == (2, True)


def test_the_modules_run_under_ansible_and_an_empty_name_syncs_nothing(api, sandbox, argo, live, home):
    argo.push("app", [])
    api.create(application("other", home, spec()))
    tasks = [
        {"slipway.k8s.application": {"name": "shop", "spec": spec(), "wait": True}},
        {"slipway.k8s.application_sync": {"name": ""}},
        {"slipway.k8s.application_sync": {"name": "shop"}, "vars": {"ansible_python_interpreter": "python"}},
        {"slipway.k8s.application_info": {"name": "shop", "objects": False}},
    ]
    defaults = {"group/slipway.k8s.k8s": {"namespace": home}}
    run = run_playbook(
        sandbox, [{"hosts": "localhost", "gather_facts": False, "module_defaults": defaults, "tasks": tasks}]
    )
    assert [result["changed"] for result in run.results] == [True, False, True, False], run.output
    assert run.results[-1]["applications"][0]["operation_phase"] == "Succeeded"
    assert argo.names("synced") == ["shop"]
