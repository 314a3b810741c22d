"""A playbook rehearses a platform that needs every kind of assumption, beside a cluster that it must not reach."""

import json
import socket
from textwrap import indent

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

from tests.support.ansible import run_playbook
from tests.support.charts import hook, write_chart
from tests.support.objects import RBAC, claim, config_map, dead_api_service, deployment, job, manifest, secret, service
from tests.support.platforms import component, platform, write_files
from tests.support.rehearsing import assumed, steps
from tests.support.widgets import Widgets
from tools.sandbox import ControlPlane

LOOKUP = """
apiVersion: v1
kind: ConfigMap
metadata: {name: looked-up}
data: {system: "{{ (lookup "v1" "Namespace" "" "kube-system").metadata.name }}"}
"""
# Nothing uses it, and the run lacks its password.
LOCKED = "locked: !vault |\n" + indent(VaultLib([("", VaultSecret(b"lost"))]).encrypt("unused").decode(), "  ")


class Witness(ControlPlane):
    """It logs each request of the account `real`."""

    def requests(self):
        return [json.loads(line)["requestURI"] for line in (self.directory / "audit.jsonl").read_text().splitlines()]

    def _prepare(self):
        super()._prepare()
        with (self.directory / "tokens.csv").open("a") as tokens:
            tokens.write("token-of-the-real-cluster,real,real,system:masters\n")
        rules = [{"level": "Metadata", "users": ["real", "system:anonymous"]}, {"level": "None"}]
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}
        write_files(self.directory, {"audit.yaml": policy, "audit.jsonl": ""})

    def _apiserver_flags(self):
        return [*super()._apiserver_flags(), "--audit-policy-file=audit.yaml", "--audit-log-path=audit.jsonl"]


@pytest.fixture
def backend():
    """A port for webhooks, which tells whether anybody has dialled it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        yield listener


def write_platform(folder, version, cluster, url):
    widgets = Widgets("lab.test", versions=("v1", "v2"))
    crd = widgets.crd()
    crd["spec"]["conversion"] = {
        "strategy": "Webhook",
        "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": {"url": f"{url}/{version}"}},
    }
    everything = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}
    webhook = {
        "name": "all.lab.test",
        "clientConfig": {"url": url},
        "rules": [everything],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"}
    account = {"kind": "ServiceAccount", "name": "default", "namespace": "shop"}
    key = {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "certificate", "key": "tls.key"}}}
    operator = [
        manifest(RBAC, "ClusterRoleBinding", "operator", roleRef=role, subjects=[account]),
        deployment("operator", image=f"operator:{version}", env=[key]),
        hook(
            job("certify", ttlSecondsAfterFinished=0), "pre-install,pre-upgrade,pre-rollback", policy="hook-succeeded"
        ),
        manifest("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "all", webhooks=[webhook]),
        service("nowhere", "default"),
        dead_api_service("metrics.lab.test"),
    ]
    write_chart(folder / "chart", {"all.yaml": operator, "lookup.yaml": LOOKUP}, version=f"{version}.0.0")
    outputs = {
        "address": {"kind": "Service", "name": "edge", "path": "status.loadBalancer.ingress[0].ip"},
        "endpoint": {"kind": "Widget", "name": "w", "path": "status.endpoint"},
    }
    definition = platform(
        "shop",
        "shop",
        component("operator", crd, helm={"chart": "chart"}, create_namespace=True, after_ready="tasks.yml"),
        component(
            "instances",
            widgets.instance("w", version="v2", finalizers=["lab.test/drain"]),
            Widgets("brought.test", "Policy").instance("p"),
            service("edge", type="LoadBalancer"),
            wait_for=[{"kind": "ConfigMap", "name": "w-status"}],
            outputs=outputs,
        ),
        component(
            "app",
            claim("data"),
            secret("login", password=f"password-number-{version}"),
            job("migrate", script=f"migrate {version}", ttlSecondsAfterFinished=600),
            manifest(
                "v1", "Endpoints", "edge-by-address", subsets=[{"addresses": [{"ip": "{{ slipway_outputs.address }}"}]}]
            ),
            config_map("endpoint", data={"at": "{{ slipway_outputs.endpoint }}"}),
            config_map(
                "colour",
                data={"of-the-group": "{{ colour }}", "overruled": "{{ size }}", "of-the-child": "{{ shape }}"},
            ),
            before_delete="tasks.yml",
        ),
        cluster=cluster,
        protect=True,
    )
    variables = {"colour": f"colour-{version}", "size": f"size-{version}"}
    write_files(folder, {"group_vars/all/a.yml": variables, "group_vars/all/b.yml": "", "group_vars/all/c.yml": LOCKED})
    inventory = {"zone": {"children": {"edge": {"hosts": {"localhost": {"ansible_connection": "local"}}}}}}
    shapes = {f"inventory/group_vars/{group}.yml": {"shape": f"{group}-{version}"} for group in ("zone", "edge")}
    write_files(folder, {"inventory/hosts.yml": inventory, **shapes})
    write_files(folder, {"platform.yml": definition, "tasks.yml": [{"ansible.builtin.fail": {"msg": "it ran"}}]})


def test_it_passes_says_what_it_assumed_and_reaches_nothing(tmp_path, backend):
    with Witness() as real:
        url, token = f"https://127.0.0.1:{backend.getsockname()[1]}", "token-of-the-real-cluster"
        write_platform(tmp_path / "main", 1, real.server, url)
        write_platform(tmp_path / "change", 2, real.server, url)
        kubeconfig = real.write_kubeconfig(user={"token": token})
        write_files(tmp_path, {"home/.kube/config": kubeconfig.read_text(), "temporary/.keep": ""})
        env = {
            "HOME": tmp_path / "home",
            "TMPDIR": tmp_path / "temporary",
            "XDG_CACHE_HOME": tmp_path / "temporary",
            "KUBECONFIG": kubeconfig,
            "K8S_AUTH_KUBECONFIG": kubeconfig,
            "K8S_AUTH_HOST": real.server,
            "K8S_AUTH_API_KEY": token,
            "K8S_AUTH_CA_CERT": real.ca_file,
            "KUBERNETES_MASTER": real.server,
            "HELM_KUBEAPISERVER": real.server,
            "HELM_KUBETOKEN": token,
            "HELM_KUBECAFILE": real.ca_file,
            "KUBERNETES_SERVICE_HOST": "127.0.0.1",
            "KUBERNETES_SERVICE_PORT": real.port,
        }
        variables = {
            "platform_file": "platform.yml",
            "rehearse_from": "../main/platform.yml",
            "rehearse_report": "review.md",
            "size": "large",
            "rehearse_programs": real.bin_dir,
            "slipway_connection": {"kubeconfig": kubeconfig},
        }

        run = run_playbook(
            real, "rehearse", variables, ["-v", "-i", "inventory"], cwd=tmp_path / "change", env=env, timeout=900
        )

        assert run.rc == 0, run.output
        assert real.requests() == []
        real.kubectl("--kubeconfig", kubeconfig, "get", "--raw", "/version")
        assert "/version" in real.requests()
    with pytest.raises(BlockingIOError):
        backend.accept()
    assert [path.name for path in (tmp_path / "temporary").iterdir()] == [".keep"]

    [result] = (it for it in run.results if "steps" in it)
    assert list(steps(result).values()) == ["passed"] * 7 and "changed=0" in run.output
    assert {
        words: assumed(result, words)
        for words in (
            "Jobs and hooks",
            "webhooks were not",
            "conversion",
            "APIServices",
            "taken to be ready",
            "finalizers",
            "kinds",
            "outputs",
            "task files",
        )
    } == {
        "Jobs and hooks": ["Job shop/certify", "Job shop/migrate"],
        "webhooks were not": ["MutatingWebhookConfiguration all"],
        "conversion": ["CustomResourceDefinition widgets.lab.test"],
        "APIServices": ["APIService v1.metrics.lab.test"],
        "taken to be ready": ["Service shop/edge", "Widget shop/w"],
        "finalizers": ["lab.test/drain"],
        "kinds": ["Policy.brought.test"],
        "outputs": ["address", "endpoint"],
        "task files": ["after_ready of operator", "before_delete of app"],
    }
    assert [subject.partition(",")[0] for subject in assumed(result, "taken to appear")] == [
        "ConfigMap shop/w-status",
        "Secret shop/certificate",
        "the key tls.key of Secret shop/certificate",
    ]
    changed = {change["name"] for change in result["plan"]["changes"] if change["action"] == "update"}
    assert changed == {"widgets.lab.test", "operator", "login", "colour"}
    report = (tmp_path / "change/review.md").read_text()
    assert "**It passed" in report and '.image: "operator:2"' in report and f"{url}/2" in report
    assert '"colour-1"' in report and '"colour-2"' in report and "size-" not in report
    assert '"edge-1"' in report and '"edge-2"' in report and "zone-" not in report
    assert "password-number" not in report + run.output and "127.0.0.1" not in report.replace(url, "")
