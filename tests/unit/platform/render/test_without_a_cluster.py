"""Manifests and charts are rendered by the real kustomize and helm, and neither asks a cluster."""

import http.server
import json
import os
import subprocess
import threading

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.discovery import Resource
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.chart import Chart
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.download import package
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.program import Helm, RenderRequest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.template import ChartTemplate
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.patches import parse_patch
from ansible_collections.slipway.k8s.plugins.module_utils._platform.render.builder import DesiredStateBuilder
from ansible_collections.slipway.k8s.plugins.module_utils._platform.render.capabilities import NothingInstalled
from ansible_collections.slipway.k8s.plugins.module_utils._platform.render.tools import Tools
from ansible_collections.slipway.k8s.plugins.module_utils._redaction import Redactor

from tests.support.availability import skip_if_unavailable
from tests.support.charts import hook, write_chart
from tests.support.objects import RBAC, config_map, deployment, job, manifest, secret
from tests.support.planning import FixedCapabilities, desired_state, run_program
from tests.support.platforms import component
from tests.support.widgets import Widgets
from tools.sandbox.programs import control_plane_programs

GADGETS = Widgets(group="gadgets.test", kind="Gadget", namespaced=False)
LABELS = {"slipway.dev/platform": "shop"}
FACTS = {
    "colour": "{{ .Values.colour }}",
    "size": "{{ .Values.size }}",
    "release": "{{ .Release.Namespace }}/{{ .Release.Name }}",
    "upgrade": "is {{ .Release.IsUpgrade }}",
    "version": "{{ .Capabilities.KubeVersion.Version }}",
    "widgets": "is {{ .Capabilities.APIVersions.Has `example.test/v1/Widget` }}",
    "gadgets": "is {{ .Capabilities.APIVersions.Has `gadgets.test/v1/Gadget` }}",
    "found": "{{ len (lookup `v1` `Secret` `shop` `db`) }} fields",
}


class Listener(http.server.HTTPServer):
    """Counts its connections, and answers each request with an error."""

    connections = 0

    def verify_request(self, request, address):
        self.connections += 1
        return True


@pytest.fixture(autouse=True)
def listener(tmp_path, monkeypatch):
    """The only cluster that the environment names. No test may leave it with a connection."""
    with skip_if_unavailable():
        monkeypatch.setenv("PATH", f"{control_plane_programs()}{os.pathsep}{os.environ['PATH']}")
    with Listener(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        config = {
            "clusters": [{"name": "test", "cluster": {"server": url}}],
            "contexts": [{"name": "test", "context": {"cluster": "test"}}],
            "current-context": "test",
        }
        (tmp_path / "kubeconfig").write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **config}))
        monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
        monkeypatch.setenv("HELM_KUBEAPISERVER", url)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
    assert server.connections == 0


def builder_of(*components):
    tools = Tools(FixedCapabilities(), run_program, Redactor(), pytest.fail)
    return DesiredStateBuilder(tools, desired_state(*components), NothingInstalled(), ())


def replicas_patch(name):
    content = manifest("apps/v1", "Deployment", name, spec={"replicas": 3})
    return parse_patch({"patch": content}, content, "patches[0]")


def test_the_listener_would_notice_a_helm_that_asks_the_cluster(listener):
    assert subprocess.run(["helm", "list"], capture_output=True).returncode != 0
    assert listener.connections > 0
    listener.connections = 0


def test_manifests_become_finished_objects():
    objects = [deployment("web"), secret("db", password="hunter22"), manifest(RBAC, "ClusterRole", "reader", rules=[])]
    objects += [GADGETS.crd(), GADGETS.instance("g")]
    builder = builder_of(component("app", *objects, patches=[replicas_patch("web")], create_namespace=True))
    builder.build({"app": []})
    finished = builder.state.objects["app"]
    assert [str(obj.key) for obj in finished] == [
        "Deployment shop/web",
        "Secret shop/db",
        "ClusterRole reader",
        "CustomResourceDefinition gadgets.gadgets.test",
        "Gadget g",
        "Namespace shop",
    ]
    assert finished[0].body == {
        **deployment("web", replicas=3),
        "metadata": {"name": "web", "namespace": "shop", "labels": LABELS},
    }
    assert finished[1].body == manifest("v1", "Secret", "db", "shop", LABELS, data={"password": "aHVudGVyMjI="})
    assert finished[4].resource == Resource("gadgets.test/v1", "Gadget", "gadgets", False)


def test_a_kind_that_the_capabilities_lack_is_refused():
    with pytest.raises(InputError, match=r"definitions\[0\]: the cluster does not serve Gadget"):
        builder_of(component("app", GADGETS.instance("g"))).build({"app": []})


@pytest.fixture
def template(tmp_path):
    hooks = [hook(job("migrate"), "pre-install,pre-upgrade"), hook(job("probe"), "test")]
    templates = {"a.yaml": [config_map("facts", data=FACTS), deployment("web")], "hooks.yaml": hooks}
    folder = write_chart(tmp_path / "chart", templates, [GADGETS.crd()], {"colour": "red", "size": "m"})
    builder = builder_of(component("app", patches=[replicas_patch("web")]))
    chart = Chart(package(Helm(builder.tools).run, str(folder)))
    return ChartTemplate(builder, "app", chart, {"colour": "blue"})


def request_for(template, as_upgrade=False):
    return RenderRequest(template.chart, "store", "shop", template.values, as_upgrade, 1)


def test_a_chart_gives_its_objects_crds_and_hooks(template):
    documents, hooks, release = template.render(request_for(template))
    facts, workload = (document.body for document in documents)
    assert facts["data"] == {
        "colour": "blue",
        "size": "m",
        "release": "shop/store",
        "upgrade": "is false",
        "version": "v1.31.4",
        "widgets": "is true",
        "gadgets": "is false",
        "found": "0 fields",
    }
    assert workload == deployment("web", replicas=3) and release is None
    assert [document.body for document in hooks] == [hook(job("migrate"), "pre-install,pre-upgrade")]
    assert [document.body for document in template.crds(request_for(template))] == [GADGETS.crd()]


def test_a_chart_sees_an_upgrade_and_the_kinds_that_are_to_come(template):
    coming = [Resource("gadgets.test/v1", "Gadget", "gadgets", False)]
    facts = template.render(request_for(template, as_upgrade=True), coming).documents[0].body["data"]
    assert (facts["upgrade"], facts["gadgets"]) == ("is true", "is true")
