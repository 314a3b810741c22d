"""The platform file, the roles and the playbooks, through the real ansible-playbook."""

import base64
import json
import textwrap

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret

from tests.support.ansible import run_playbook
from tests.support.objects import config_map, live, secret
from tests.support.platforms import record_of
from tests.support.ssh import SshHost

VAULT = VaultLib([("default", VaultSecret(b"sesame"))])


@pytest.fixture
def play(sandbox, tmp_path, namespace, unique):
    """Runs a playbook from the folder above the platform file's."""
    (tmp_path / "password").write_text("sesame")

    def run(playbook, *args, rc=0, **variables):
        variables = {"platform_file": "site/platform.yml", "ns": namespace, "unique": unique, **variables}
        arguments = ["--vault-password-file", "password", *args]
        done = run_playbook(sandbox, playbook, variables, arguments, cwd=tmp_path)
        assert done.rc == rc, done.output
        return done

    return run


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / "site" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())

    return write


def inline_vault(value, indent):
    return "!vault |\n" + textwrap.indent(VAULT.encrypt(value).decode(), " " * indent)


def changed(run):
    return any(result["changed"] for result in run.results)


def test_a_platform_file_is_read_as_a_vars_file(play, write, api, namespace, unique):
    text = f"""\ufeff
name: "{{{{ unique }}}}"
namespace: "{{{{ ns }}}}"
vars:
  colour: red
  size: small
  word: {inline_vault("vaulted-word", 4)}
x-kind: &kind {{apiVersion: v1, kind: ConfigMap}}
components:
  - name: files
    vars: {{count: 2}}
    manifests: [plain.yaml, made.yaml.j2, locked.yaml]
  - name: inline
    definitions:
      - <<: *kind
        metadata: {{name: inline}}
        data: {{look: "{{{{ colour }}}} {{{{ size }}}} {{{{ word }}}}", alert: !unsafe "{{{{ $labels.pod }}}}"}}
    outputs:
      alert: {{kind: ConfigMap, name: inline, path: data.alert}}
  - name: optional
    enabled: "{{{{ with_option | default('false') }}}}"
    manifests: ["{{{{ never_defined }}}}"]
"""
    write("platform.yml", text.replace("\n", "\r\n").encode())
    write("plain.yaml", yaml.safe_dump(config_map("plain", data={"a": "{{ 1 + 1 }} é"})).encode("utf-16"))
    write("locked.yaml", VAULT.encrypt(yaml.safe_dump(config_map("locked"))))
    write("made.yaml.j2", "{% for n in range(count) %}\n---\n{% include 'part.j2' %}\n{% endfor %}\n")
    write("part.j2", "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: made-{{ n }}\n\n")

    first = play("install", size="large")
    data = {it["metadata"]["name"]: it.get("data") for it in api.list("v1", "ConfigMap", namespace)}
    assert data["inline"] == {"look": "red large vaulted-word", "alert": "{{ $labels.pod }}"}
    assert data["plain"] == {"a": "{{ 1 + 1 }} é"} and {"locked", "made-0", "made-1"} <= set(data)
    assert changed(first) and "critical path: files > inline" in first.output.replace("→", ">")
    assert not changed(play("install", size="large"))

    status = play("status", platform_name=unique).output
    assert "files" in status and "ready" in status
    assert changed(play("teardown", platform_name=unique, platform_file=""))
    assert live(api, config_map("plain"), namespace) is None
    again = play("teardown")
    assert not changed(again) and "nothing to tear down" in again.output


def test_a_bad_platform_file_is_refused_with_its_place(play, write):
    bad = {
        "name: a\ncomponents:\n  - name: a\ncomponents: []\n": "0.yml:4: duplicate key 'components'",
        "name: a\ncomponents:\n  - name: a\n   needs: []\n": "1.yml:4: broken YAML",
        "name: {{ unique }}\n": "2.yml:1: a value that starts with {{ needs quotes",
        "name: a\ncomponents:\n  - {name: a, namespace: '{{ nope }}'}\n": "component a: namespace: 'nope' is undefined",
        "name: a\ncomponents:\n  - {name: a, manifests: [a.yaml.j2]}\n": "a.yaml.j2: 'nope' is undefined",
        "name: a\ncomponents:\n  - {name: a, before_delete: b.yml}\n": "component a: b.yml does not exist",
        "name: a\ncomponents:\n\t- name: a\n": "indented with spaces, not tabs",
        "- name: a\n": "a platform is a mapping",
        "": "a platform is a mapping",
    }
    write("a.yaml.j2", "{{ nope }}")
    for index, text in enumerate(bad):
        write(f"{index}.yml", text)
    files = [f"site/{index}.yml" for index in range(len(bad) + 1)]
    tasks = [{"slipway.k8s.platform": {"definition_file": file}, "ignore_errors": True} for file in files]
    for result, words in zip(play(tasks).results, [*bad.values(), "does not exist"], strict=True):
        assert words in result["msg"]


def test_tasks_run_between_steps_under_the_lock(play, write, api, namespace, unique, tmp_path):
    def definition(*components):
        write("platform.yml", yaml.safe_dump({"name": unique, "namespace": namespace, "components": components}))

    def notes():
        path = tmp_path / "notes"
        lines = path.read_text().splitlines() if path.exists() else []
        path.unlink(missing_ok=True)
        return lines

    write(
        "note.yml",
        f"""
        - name: Look around
          ansible.builtin.shell: >-
            echo {{{{ slipway_component }}}} {{{{ slipway_changed }}}} {{{{ slipway_outputs.key }}}}
            $(kubectl get configmap -n {namespace} -l slipway.dev/platform -o name)
            $(kubectl get lease -n kube-system slipway.{unique} -o name | cut -d. -f1) >>{tmp_path}/notes
        - name: Refuse when told to
          ansible.builtin.fail:
          when: refuse | default(false)
        """,
    )
    output = {"key": {"kind": "ConfigMap", "name": "vault", "path": "data.key"}}
    vault = {"name": "vault", "definitions": [config_map("vault")], "outputs": output}
    vault |= {"after_ready": "note.yml", "before_delete": "note.yml"}
    app = {"name": "app", "definitions": [config_map("app")]}
    definition(vault, app)

    assert "vault: run its after_ready tasks" in play("install", "--check").output and notes() == []
    failed = play("install", rc=2, refuse=True).output
    assert "the task 'Refuse when told to' failed" in failed and "not started: app" in failed
    assert api.get("coordination.k8s.io/v1", "Lease", f"slipway.{unique}", "kube-system") is None
    play("install")
    # The change is announced until the tasks have once succeeded.
    assert notes() == ["vault True value configmap/vault lease"] * 2
    play("install")
    assert notes() == ["vault False value configmap/app configmap/vault lease"]

    play("teardown", rc=2, refuse=True)
    assert live(api, config_map("vault"), namespace) and live(api, config_map("app"), namespace) is None
    play("teardown")
    assert notes() == ["vault True value configmap/vault lease"] * 2 and record_of(api, unique) is None


def test_secret_values_and_credentials_appear_nowhere(play, write, sandbox, api, namespace, unique):
    values = {
        name: f"{name}-{unique}-Zq8/x+Yk" for name in ("old", "new", "inline", "filed", "bad", "variable", "file")
    }
    applied = secret("s", namespace, password=values["old"], user="someone")
    applied["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(applied)}
    api.apply(applied, manager="kubectl-client-side-apply")
    write(
        "s.yaml",
        yaml.safe_dump_all([secret("s", password=values["new"], user="someone"), secret("t", a=values["filed"])]),
    )
    write("vars.yml", f"locked: {inline_vault(values['variable'], 2)}".encode())
    write("locked.yaml", VAULT.encrypt(yaml.safe_dump(config_map("f", data={"a": values["file"]}))))
    objects = [secret("u", a="{{ typed }}"), config_map("v", data={"a": "{{ locked }}"})]
    inline = {"name": "inline", "definitions": objects, "manifests": ["locked.yaml"]}
    components = [{"name": "files", "adopt": True, "manifests": ["s.yaml"]}, inline]
    write("platform.yml", yaml.safe_dump({"name": unique, "namespace": namespace, "components": components}))
    connection = {"kubeconfig": yaml.safe_load(sandbox.kubeconfig.read_text())}

    def run(playbook, *args, **more):
        return play(
            playbook,
            "-vvv",
            "--diff",
            "-e@site/vars.yml",
            *args,
            slipway_connection=connection,
            typed=values["inline"],
            **more,
        )

    runs = [run("install", "--check"), run("install")]
    assert any(line.startswith("+") and "password" in line for line in runs[0].output.splitlines())
    record = json.dumps([record_of(api, unique), api.list("coordination.k8s.io/v1", "Lease", "kube-system")])
    refused = {**secret("t", a=values["bad"]), "type": "kubernetes.io/dockerconfigjson"}
    refused["stringData"][".dockerconfigjson"] = values["bad"]
    write("s.yaml", yaml.safe_dump(refused))
    runs += [run("install", rc=2), run("status"), run("teardown")]

    shown = "\n".join([record, *(it.output + json.dumps(it.results) for it in runs)])
    for value in [*values.values(), sandbox.token]:
        assert value not in shown and base64.b64encode(value.encode()).decode().rstrip("=") not in shown


def test_on_an_ssh_host_files_are_read_on_the_controller(play, write, sandbox, api, namespace, unique):
    write("s.yaml", VAULT.encrypt(yaml.safe_dump(secret("s", a="a-long-remote-value"))))
    components = [{"name": "a", "manifests": ["s.yaml"]}]
    write("platform.yml", yaml.safe_dump({"name": unique, "namespace": namespace, "components": components}))
    connection = {"kubeconfig": yaml.safe_load(sandbox.kubeconfig.read_text())}
    with SshHost() as host:
        run = play("install", "-i", host.inventory, "-vvv", slipway_hosts="remote", slipway_connection=connection)
    assert live(api, secret("s"), namespace)
    assert any("a: ready" in line for result in run.results for line in result.get("history", []))
    assert "a-long-remote-value" not in run.output and sandbox.token not in run.output
