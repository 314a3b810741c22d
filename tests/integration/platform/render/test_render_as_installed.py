"""`render` with a capture gives what an install sends, placeholders aside. The server's audit log says what that is."""

import json
import os
import random
import re
from string import Template

import pytest

from tests.differential.charts import PLAYER, random_chart
from tests.differential.cluster import running_cluster
from tests.differential.values import random_values_file
from tests.support.objects import config_map, deployment, manifest, secret, service
from tests.support.platforms import component, install_file, platform, succeeds, write_files
from tests.support.real_charts import VALUES, real_charts
from tests.support.rendering import PLACEHOLDER, capture, render, rendered
from tests.support.widgets import Widgets

FOREIGN = Widgets("foreign.test", kind="Gadget", namespaced=False, conditions=False)
ASKING = Template("""apiVersion: v1
kind: ConfigMap
metadata: {name: asking}
data:
  version: "{{ .Capabilities.KubeVersion.Version }}"
  foreign: "{{ .Capabilities.APIVersions.Has "foreign.test/v1/Gadget" }}"
  earlier: "{{ .Capabilities.APIVersions.Has "$earlier" }}"
  shipped: "{{ .Capabilities.APIVersions.Has "shipped.$name.test/v1" }}"
  removed: "{{ .Capabilities.APIVersions.Has "batch/v1beta1" }}"
  address: "{{ .Values.address }}"
  drawn: "d{{ randAlphaNum 12 }}"
""")


@pytest.fixture(scope="module")
def cluster():
    with running_cluster() as (sandbox, api):
        api.create(FOREIGN.crd())
        api.create(FOREIGN.instance("served"))
        yield sandbox, capture(sandbox.kubeconfig)


def random_platform(rng, name):
    """Returns the definition and its files."""

    def some(**keys):
        return {key: value for key, value in keys.items() if rng.random() < 0.5}

    own = Widgets(f"own.{name}.test", namespaced=rng.random() < 0.5, conditions=False)
    files, _hooks = random_chart(rng).files(rng, 1)
    files = {f"chart/{path}": text.replace(PLAYER, name) for path, text in files.items()}
    # A lookup's answer is what no rendering without a cluster can have.
    files["chart/templates/main.yaml"] = re.sub(r"  found: .*\n", "", files["chart/templates/main.yaml"])
    files["chart/templates/asking.yaml"] = ASKING.substitute(name=name, earlier=own.api_version)
    files["values.yaml"] = random_values_file(rng, False)
    files["base/kustomization.yaml"] = {"resources": ["service.yaml"], "namePrefix": "built-"}
    files["base/service.yaml"] = service("web")
    web = deployment("web", replicas=0, image="docker.io/library/nginx:1", envFrom=[{"secretRef": {"name": "login"}}])
    patch = {"patch": manifest("apps/v1", "Deployment", "web", spec={"minReadySeconds": 7})}
    values = {"edition": 1, "global": {"edition": 1, "fail": ""}, "address": "at-{{ slipway_outputs.address }}"}
    values["extra"] = {"enabled": rng.random() < 0.5}
    helm = {"chart": "chart", "values_files": ["values.yaml"], "values": values}
    components = [
        component(
            "first",
            own.crd(),
            config_map("first"),
            FOREIGN.instance(name),
            create_namespace=True,
            outputs={"address": {"kind": "ConfigMap", "name": "first", "path": "data.key"}},
            **some(keep=True, kustomize="base"),
        ),
        component(
            "second",
            own.instance("own"),
            secret("login", password="{{ slipway_generated.password }}"),
            config_map("unwanted"),
            web,
            **some(restart_on_change=True, patches=[patch], exclude=[{"kind": "ConfigMap"}]),
        ),
        {"name": "app", "helm": {**helm, **some(release="other", store_release=False, crds="create")}},
    ]
    keys = some(protect=True, image_mirrors={"docker.io": "mirror.test"})
    return platform(name, name, *components, generated={"password": {}}, **keys), files


def sent_objects(events):
    """The first body that was sent for each object, without the two fields that make the request a create."""
    found = {}
    for event in events:
        body = event.get("requestObject")
        if isinstance(body, dict) and "name" in body.get("metadata", {}) and "kind" in body:
            metadata = body["metadata"]
            metadata.pop("resourceVersion", None)
            metadata.get("annotations", {}).pop("slipway.dev/created-by", None)
            if metadata.get("annotations") == {}:
                del metadata["annotations"]
            if not metadata["name"].startswith(("slipway.", "sh.helm.release.")):
                found.setdefault((body["kind"], metadata["name"]), body)
    return found


def with_placeholders(sent, shown, filled):
    """What was sent, with the file's text wherever that has a placeholder and fits. `filled` gets those texts."""
    if isinstance(sent, dict) and isinstance(shown, dict):
        return {key: with_placeholders(value, shown.get(key), filled) for key, value in sent.items()}
    if isinstance(sent, list) and isinstance(shown, list) and len(sent) == len(shown):
        return [with_placeholders(*pair, filled) for pair in zip(sent, shown, strict=True)]
    if (
        isinstance(shown, str)
        and PLACEHOLDER in shown
        and re.fullmatch(re.escape(shown).replace(PLACEHOLDER, "(?s:.+)"), sent)
    ):
        filled.append(sent)
        return shown
    return sent


def is_for_an_install(obj):
    events = obj["metadata"].get("annotations", {}).get("helm.sh/hook", "install")
    return "install" in events.lower() or obj["metadata"]["name"] == "no-hook"  # an item of a List is no hook


def compare(cluster, folder, definition, files=None):
    """Returns the rendered objects, and the texts that were sent in the place of their placeholders."""
    sandbox, captured = cluster
    write_files(folder, {"cluster.json": captured})
    shown = rendered(succeeds(render(folder, definition, files, capture="cluster.json")))
    with sandbox.writes() as events:
        succeeds(install_file(sandbox.audited, folder, definition))
    due, filled = {key: obj for key, obj in shown.items() if is_for_an_install(obj)}, []
    assert {key: with_placeholders(obj, due.get(key), filled) for key, obj in sent_objects(events).items()} == due
    return due, filled


@pytest.fixture(autouse=True)
def programs(cluster, monkeypatch):
    monkeypatch.setenv("PATH", cluster[0].env()["PATH"])


@pytest.mark.parametrize("seed", range(6))
def test_render_gives_what_an_install_sends(cluster, seed, tmp_path):
    due, filled = compare(cluster, tmp_path, *random_platform(random.Random(seed), f"seed{seed}"))
    # A file of nothing but placeholders would pass the comparison too.
    assert "at-value" in filled and len(filled) <= 5, json.dumps(filled)
    answers = due["ConfigMap", "asking"]["data"]
    assert [answers[key] for key in ("foreign", "earlier", "removed")] == ["true", "true", "false"]


def test_so_it_does_for_published_charts(cluster, shared_data, tmp_path):
    names = tuple(VALUES) if os.environ.get("ALL_CHARTS") else ("harbor",)
    due, filled = compare(cluster, tmp_path, real_charts(shared_data, "new", names))
    assert 0 < len(filled) <= len(due) + 10
