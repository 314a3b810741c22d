"""Charts, rendered by the real helm."""

import base64
import json
import os
import subprocess

import pytest
import yaml

from tests.support.charts import Site, hook, write_chart
from tests.support.objects import config_map, deployment, job, live, secret
from tests.support.platforms import component, fails, install, kept, platform, record_of, succeeds, teardown, writes
from tests.support.widgets import Widgets

pytestmark = pytest.mark.usefixtures("programs")

SETTINGS = """
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {colour: {{ .Values.colour | quote }}, size: {{ .Values.size | quote }}, release: {{ .Release.Name }}}
"""
PASSWORD = """
{{- $old := lookup "v1" "Secret" .Release.Namespace "password" }}
apiVersion: v1
kind: Secret
metadata: {name: password}
data: {value: {{ if $old }}{{ $old.data.value }}{{ else }}{{ randAlphaNum 24 | b64enc }}{{ end }}}
"""
DEFAULTS = {"colour": "red", "size": "s"}


def chart(values=None, **keys):
    return component("app", helm={"chart": "chart", "values": values or {}}, **keys)


def helm(sandbox, *arguments, cwd=None):
    return subprocess.run(["helm", *map(str, arguments)], env=sandbox.env(), cwd=cwd, capture_output=True, text=True)


def test_a_chart_is_installed_upgraded_and_pruned(proxy, api, namespace, unique, tmp_path):
    kind, extra = Widgets(conditions=False), "{{ if .Values.extra }}" + json.dumps(config_map("extra")) + "{{ end }}"
    kept_one = config_map("kept", annotations={"helm.sh/resource-policy": "keep"})
    templates = {"a.yaml": SETTINGS, "b.yaml": PASSWORD, "c.yaml": extra, "d.yaml": [kind.instance("w"), kept_one]}
    write_chart(tmp_path / "chart", templates, crds=[kind.crd()], values=DEFAULTS)
    (tmp_path / "values.yaml").write_text("colour: green\nsize: m\n")

    def definition(**values):
        source = {"chart": "chart", "release": "r", "values_files": ["values.yaml"], "values": values}
        return platform(unique, namespace, component("app", helm=source))

    plan = succeeds(install(proxy, definition(size="l", extra=True), tmp_path, check=True))
    assert plan["summary"]["counts"]["created"] == 6
    assert live(api, kind.crd()) is None

    succeeds(install(proxy, definition(size="l", extra=True), tmp_path))
    assert live(api, config_map("settings"), namespace)["data"] == {"colour": "green", "size": "l", "release": "r"}
    password, since = live(api, secret("password"), namespace)["data"], len(proxy.requests)

    assert not succeeds(install(proxy, definition(size="l", extra=True), tmp_path))["changed"]
    assert [write for write in writes(proxy, since) if "accessreviews" not in write] == []

    counts = succeeds(install(proxy, definition(), tmp_path))["summary"]["counts"]
    assert (counts["updated"], counts["deleted"]) == (1, 1)
    assert live(api, secret("password"), namespace)["data"] == password

    assert list(kept(succeeds(teardown(proxy, unique)))) == [f"ConfigMap {namespace}/kept"]
    assert live(api, kind.crd()) is None and live(api, secret("password"), namespace) is None


def test_hooks_run_in_order_and_only_on_a_change(proxy, api, namespace, unique, tmp_path):
    hooks = [
        hook(config_map("a-late"), "pre-install,pre-upgrade", 10),
        hook(config_map("z-early"), "pre-install", -5, "hook-succeeded"),
        hook(config_map("post"), "post-install"),
        hook(config_map("upgraded"), "post-upgrade"),
        hook(config_map("goodbye"), "pre-delete"),
        hook(config_map("swept"), "post-delete", policy="hook-succeeded"),
        hook(config_map("probe"), "test"),
    ]
    write_chart(tmp_path / "chart", {"a.yaml": SETTINGS, "hooks.yaml": hooks}, values=DEFAULTS)

    def writes_of(run):
        since = len(proxy.requests)
        succeeds(run())
        return [write.replace("configmaps/", "") for write in writes(proxy, since) if "configmaps/" in write]

    def installing(**values):
        return lambda: install(proxy, platform(unique, namespace, chart(values)), tmp_path)

    assert writes_of(installing()) == [
        *("PATCH z-early", "PATCH a-late", "DELETE z-early", "PATCH settings", "PATCH post")
    ]
    assert writes_of(installing()) == []
    assert writes_of(installing(colour="blue")) == ["DELETE a-late", "PATCH a-late", "PATCH settings", "PATCH upgraded"]
    assert writes_of(installing(colour="blue")) == []
    assert writes_of(lambda: teardown(proxy, unique))[:4] == [
        *("PATCH goodbye", "DELETE settings", "PATCH swept", "DELETE swept")
    ]
    assert [it["metadata"]["name"] for it in api.list("v1", "ConfigMap", namespace)] in ([], ["kube-root-ca.crt"])
    assert api.list("v1", "Secret", namespace) == [] and record_of(api, unique) is None


def test_delete_hooks_that_were_altered_are_not_run(sandbox, api, namespace, unique, tmp_path):
    templates = {"a.yaml": [config_map("a"), hook(config_map("goodbye"), "pre-delete")]}
    write_chart(tmp_path / "chart", templates)
    succeeds(install(sandbox, platform(unique, namespace, chart()), tmp_path))
    api.patch("v1", "Secret", f"slipway.{unique}.app.hooks", namespace, {"data": {"hooks": "e30="}})

    fails(teardown(sandbox, unique), "missing or altered", "skip_delete_hooks: true")
    assert live(api, config_map("a"), namespace)
    succeeds(teardown(sandbox, unique, skip_delete_hooks=True))
    assert live(api, config_map("a"), namespace) is None and api.list("v1", "Secret", namespace) == []


def test_a_failed_hook_stops_the_chart_and_runs_again(node, node_api, node_namespace, unique, tmp_path):
    migrate = hook(job("migrate", script="echo schema is locked; exit {{ .Values.code }}"), "pre-install")
    write_chart(tmp_path / "chart", {"a.yaml": [config_map("a"), migrate]})

    failed = install(node, platform(unique, node_namespace, chart({"code": 3})), tmp_path)
    fails(failed, "pre-install hook", f"Job {node_namespace}/migrate", "schema is locked")
    assert live(node_api, config_map("a"), node_namespace) is None

    succeeds(install(node, platform(unique, node_namespace, chart({"code": 0})), tmp_path))
    assert live(node_api, migrate, node_namespace)["status"]["succeeded"] == 1
    succeeds(teardown(node, unique))
    assert live(node_api, migrate, node_namespace) is None


def test_a_chart_sees_the_kinds_that_an_earlier_component_brings(sandbox, api, namespace, unique, tmp_path):
    kind = Widgets(conditions=False)
    optional = f'{{{{ if .Capabilities.APIVersions.Has "{kind.api_version}" }}}}\n'
    templates = {"a.yaml": optional + json.dumps(kind.instance("maybe")) + "{{ end }}", "b.yaml": [kind.instance("w")]}
    write_chart(tmp_path / "chart", templates)
    definition = platform(unique, namespace, component("kinds", kind.crd()), chart())

    assert succeeds(install(sandbox, definition, tmp_path, check=True))["summary"]["counts"]["created"] == 3
    succeeds(install(sandbox, definition, tmp_path))
    assert len(api.list(kind.api_version, kind.kind, namespace)) == 2
    assert not succeeds(install(sandbox, definition, tmp_path))["changed"]


def test_a_random_value_is_tamed_by_ignore_fields(sandbox, namespace, unique, tmp_path):
    write_chart(tmp_path / "chart", {"a.yaml": [secret("token", value="{{ randAlphaNum 24 }}")]})
    rule = {"kind": "Secret", "name": "token", "paths": ["data.value"]}
    definition = platform(unique, namespace, chart(ignore_fields=[rule]))
    assert [succeeds(install(sandbox, definition, tmp_path))["changed"] for _ in range(2)] == [True, False]


def test_a_release_of_helms_is_taken_over_without_a_restart(sandbox, api, namespace, unique, tmp_path):
    hooks = [hook(config_map("installed"), "post-install", policy="hook-succeeded")]
    hooks += [hook(config_map("upgraded"), "post-upgrade")]
    label = "{{ if .Values.old }}" + json.dumps(config_map("shrinks", data={"a": "1", "b": "2"})) + "{{ else }}"
    label += json.dumps(config_map("shrinks", data={"a": "1"})) + "{{ end }}"
    templates = {"a.yaml": [deployment("web"), *hooks], "b.yaml": PASSWORD, "c.yaml": label}
    write_chart(tmp_path / "chart", templates)
    made = helm(sandbox, "install", "app", tmp_path / "chart", "-n", namespace, "--set", "old=true")
    assert made.returncode == 0, made.stderr
    password = live(api, secret("password"), namespace)["data"]

    fails(install(sandbox, platform(unique, namespace, chart(wait=False)), tmp_path), "release app", "`adopt: true`")
    definition = platform(unique, namespace, chart(wait=False, adopt=True))
    changes = succeeds(install(sandbox, definition, tmp_path))["changes"]

    assert [line.split()[3] for line in changes if " hook " in line] == ["post-upgrade"]
    assert [it["metadata"]["name"] for it in api.list("apps/v1", "ReplicaSet", namespace)][1:] == []
    assert live(api, secret("password"), namespace)["data"] == password
    assert live(api, config_map("shrinks"), namespace)["data"] == {"a": "1"}
    assert "REVISION: 2" in helm(sandbox, "status", "app", "-n", namespace).stdout
    assert not succeeds(install(sandbox, definition, tmp_path))["changed"]
    succeeds(teardown(sandbox, unique))
    assert live(api, deployment("web"), namespace) is None and api.list("v1", "Secret", namespace) == []


@pytest.mark.parametrize("scheme", ["repository", "oci"])
def test_a_chart_comes_from_a_repository_or_a_registry(sandbox, api, namespace, unique, tmp_path, monkeypatch, scheme):
    monkeypatch.setenv("SSL_CERT_FILE", str(sandbox.ca_file))
    with Site(sandbox) as site:
        for version in ("1.0.0", "2.0.0"):
            folder = write_chart(
                tmp_path / version, {"a.yaml": [config_map("a", data={"v": version})]}, version=version
            )
            helm(sandbox, "package", folder, cwd=tmp_path)
            site.pages[f"/app-{version}.tgz"] = (tmp_path / f"app-{version}.tgz").read_bytes()
        helm(sandbox, "repo", "index", tmp_path, "--url", site.url)
        site.pages["/index.yaml"] = (tmp_path / "index.yaml").read_bytes()
        site.publish_in_registry(site.pages["/app-1.0.0.tgz"], "1.0.0")
        where = {"chart": "app", "repo": site.url} if scheme == "repository" else {"chart": f"oci{site.url[5:]}/app"}

        succeeds(install(sandbox, platform(unique, namespace, component("a", helm={**where, "version": "1.0.0"}))))
        assert live(api, config_map("a"), namespace)["data"] == {"v": "1.0.0"}
        missing = platform(unique, namespace, component("a", helm={**where, "version": "3.0.0"}))
        fails(install(sandbox, missing), "component a: helm pull failed", "3.0.0")


def test_secret_values_stay_off_the_command_line(sandbox, api, namespace, unique, tmp_path, monkeypatch):
    write_chart(tmp_path / "chart", {"a.yaml": [secret("s", value="{{ .Values.password }}")]})
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "helm").write_text(
        f'#!/bin/sh\necho "$@" >>{tmp_path}/argv\nexec {sandbox.bin_dir}/helm "$@"\n'
    )
    (tmp_path / "bin" / "helm").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")

    succeeds(install(sandbox, platform(unique, namespace, chart({"password": "hunter2-hunter2"})), tmp_path))
    assert base64.b64decode(live(api, secret("s"), namespace)["data"]["value"]) == b"hunter2-hunter2"
    arguments = (tmp_path / "argv").read_text()
    assert "--dry-run" in arguments and "hunter2" not in arguments and sandbox.token not in arguments


def test_a_render_error_and_a_missing_program_come_before_any_write(proxy, namespace, unique, tmp_path, monkeypatch):
    write_chart(
        tmp_path / "chart", {"a.yaml": yaml.safe_dump(config_map("a")) + '{{ required "say which" .Values.x }}'}
    )
    definition = platform(unique, namespace, component("first", config_map("first")), chart())
    fails(install(proxy, definition, tmp_path), "component app: helm template failed", "templates/a.yaml", "say which")
    monkeypatch.setenv("PATH", str(tmp_path))
    fails(install(proxy, definition, tmp_path), "the program helm is not on the PATH")
    assert [request for request in proxy.requests if request.is_write] == []
