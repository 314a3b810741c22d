"""`include`, `vars`, and lookups."""

import pytest

from tests.support.ansible import ROOT, run_playbook
from tests.support.objects import config_map, secret, service
from tests.support.platforms import component, fails, install, install_file, platform, record_of, succeeds, write_files
from tests.support.ssh import SshHost

SHARED = {
    "vars": {"size": "small", "id": "none"},
    "generated": {"password": {}},
    "components": [
        component(
            "db",
            manifests=["db.yaml.j2"],
            outputs={"size": {"kind": "ConfigMap", "name": "db-{{ id }}", "path": "data.size"}},
        ),
        component(
            "user",
            config_map("user-{{ id }}", data={"it": "{{ slipway_outputs.size }} {{ slipway_generated.password }}"}),
        ),
    ],
}
FILES = {"shared/db.yml": SHARED, "shared/db.yaml.j2": config_map("db-{{ id }}", data={"size": "{{ size }}"})}


@pytest.fixture
def run(sandbox, tmp_path, unique, namespace):
    def run(*components, files=FILES, keys=None, **options):
        return install_file(
            sandbox, tmp_path, platform(unique, namespace, *components, **(keys or {})), files, **options
        )

    return run


@pytest.fixture
def data(api, namespace):
    return lambda name: api.get("v1", "ConfigMap", name, namespace)["data"]


def test_a_file_is_included_twice(run, data, api, unique):
    components = [
        component(
            "first",
            config_map("first", data={"size": "huge"}),
            outputs={"wish": {"kind": "ConfigMap", "name": "first", "path": "data.size"}},
        ),
        {"include": "shared/db.yml", "prefix": "a-", "vars": {"id": "{{ id }}"}},
        {
            "include": "shared/db.yml",
            "prefix": "b-",
            "needs": ["first"],
            "vars": {"id": "b", "size": "{{ slipway_outputs.wish }}"},
        },
        component("last", config_map("last", data={"it": "{{ slipway_outputs['b-size'] }}"})),
    ]
    succeeds(run(*components, keys={"vars": {"id": "a"}}))
    (size_a, password_a), (size_b, password_b) = (data(f"user-{it}")["it"].split() for it in "ab")
    assert (size_a, size_b, data("last")["it"]) == ("small", "huge", "huge") and password_a != password_b
    assert {it["name"]: it["settings"]["needs"] for it in record_of(api, unique)["components"]} == {
        "first": [],
        "a-db": ["first"],
        "a-user": ["a-db"],
        "b-db": ["first"],
        "b-user": ["b-db"],
        "last": ["b-db", "b-user"],
    }
    assert not succeeds(run(*components, keys={"vars": {"id": "a"}}))["changed"]
    succeeds(run(*components, keys={"vars": {"id": "a"}}, state="absent"))


def test_includes_nest_and_work_inline(sandbox, tmp_path, unique, namespace, data):
    write_files(tmp_path, {**FILES, "lib/all.yml": {"components": [{"include": "../shared/db.yml", "prefix": "in-"}]}})
    definition = platform(unique, namespace, {"include": "lib/all.yml", "prefix": "out-", "vars": {"size": "big"}})
    assert succeeds(install(sandbox, definition, tmp_path))["outputs"] == {"out-in-size": "big"}
    assert data("user-none")["it"].startswith("big ")


@pytest.mark.parametrize(
    ("entries", "content", "message"),
    [
        ([{"include": "x.yml"}], {"components": [{"include": "platform.yml"}]}, "these files include each other"),
        (
            [{"include": "shared/db.yml"}] * 2,
            "",
            "has a component 'db', which exists already. Give the include a `prefix`",
        ),
        ([{"include": "shared/db.yml"}, component("db")], "", "duplicate component 'db'"),
        ([{"include": "nope.yml"}], "", "components[0]: the file nope.yml does not exist"),
        ([{"include": "x.yml"}], {"components": []}, "x.yml has no `components`"),
        ([{"include": "x.yml"}], "", "x.yml: a platform is a mapping"),
        ([{"include": "x.yml"}], {"protect": True, "components": [component("a")]}, "unknown key 'protect'"),
        ([{"include": "x.yml", "name": "a"}], "", "unknown key 'name'"),
        ([{"include": "shared/db.yml", "vars": {"id": "{{ forgotten }}"}}], "", "'forgotten' is undefined"),
        (
            [{"include": "shared/db.yml"}, {"include": "x.yml"}],
            {"generated": {"password": {"length": 9}}, "components": [component("a")]},
            "generate 'password' differently",
        ),
    ],
)
def test_a_bad_include_is_refused(run, api, unique, entries, content, message):
    fails(run(*entries, files={**FILES, "x.yml": content}), message)
    assert record_of(api, unique) is None


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{name: b, manifest: b.yaml}", "x.yml:5: component p-b: unknown key 'manifest'; did you mean 'manifests'?"),
        ("{name: b, timeout: soon}", "x.yml:5: component p-b: timeout: 'soon' is not a duration"),
        ("{name: b, needs: [nope]}", "x.yml:5: component p-b: needs the unknown component 'nope'"),
        ("{name: b, timeout: '{{ nope }}'}", "x.yml:5: component b: timeout"),
        ("\"{{ {'name': 'b', 'wait': 'maybe'} }}\"", "x.yml:5: component p-b: wait: 'maybe' is neither true nor false"),
        ("{name: b c}", "x.yml:5: the name 'p-b c' must be"),
        ("{name: a}", "x.yml:5: duplicate component 'p-a' (see "),
    ],
)
def test_a_mistake_in_a_component_is_named_with_its_file_and_line(run, entry, message):
    text = f"# Shared parts.\ncomponents:\n  - name: a\n\n  - {entry}\n"
    fails(run(component("first"), {"include": "x.yml", "prefix": "p-"}, files={"x.yml": text}), message)


def test_a_variable_has_one_value_and_may_still_follow_a_component(run, data):
    variables = {
        "drawn": {"it": "{{ 1000000000 | random }}"},
        "own": "{{ [who] | random }}",
        "lost": "{{ nope | random }}",
        "table": "{{ {1: 'one'} if [1] | random else {} }}",
    }
    values = {
        "drawn": "is {{ drawn.it }}",
        "own": "{{ own }}",
        "lost": '{{ lost | default("unset") }}',
        "mine": "is {{ mine }} {{ table[1] }}",
    }
    components = [
        component(
            it,
            config_map(it, data=values),
            manifests=["file.yaml.j2"],
            vars={"who": it, "mine": "{{ 1000000000 | random }}"},
        )
        for it in "ab"
    ]
    succeeds(
        run(*components, keys={"vars": variables}, files={"file.yaml.j2": config_map("file-{{ who }}", data=values)})
    )
    assert data("a") == data("file-a") and data("a")["drawn"] == data("b")["drawn"]
    assert (data("a")["own"], data("b")["own"], data("a")["lost"]) == ("a", "b", "unset")


def test_lookups_start_at_the_platform_file_and_a_random_value_outlasts_a_pause(
    sandbox, tmp_path, unique, namespace, data
):
    values = {
        "file": "{{ lookup('file', 'README.md') }}",
        "variable": "{{ lookup('vars', 'platform_file') }}",
        "pipe": "{{ lookup('pipe', 'cat README.md') }}",
        "password": "{{ lookup('password', 'credentials/db') }}",
        "drawn": "is {{ drawn }}",
    }
    components = (
        component("a", config_map("a", data=values), after_ready="tasks.yml"),
        component("b", config_map("b", data=values)),
    )
    definition = platform(unique, namespace, *components, vars={"drawn": "{{ 1000000000 | random }}"})
    write_files(
        tmp_path, {"platform.yml": definition, "README.md": "mine", "tasks.yml": [{"ansible.builtin.debug": {}}]}
    )
    done = run_playbook(sandbox, "install", {"platform_file": tmp_path / "platform.yml"})
    assert done.rc == 0, done.output
    assert data("a") == data("b") and (data("a")["file"], data("a")["pipe"]) == ("mine", "mine")
    assert data("a")["password"] == (tmp_path / "credentials/db").read_text().strip()
    assert data("a")["variable"] == str(tmp_path / "platform.yml")
    assert not (ROOT / "playbooks/credentials").exists()


def test_a_password_beside_the_users_playbook_is_still_found(sandbox, tmp_path, unique, namespace, data):
    values = {"old": "{{ lookup('password', 'old') }}", "file": "{{ lookup('file', 'old') }}", "shared": "{{ shared }}"}
    play = {"hosts": "localhost", "gather_facts": False, "roles": ["slipway.k8s.install"]}
    files = {
        "sub/platform.yml": platform(unique, namespace, component("a", config_map("a", data=values))),
        "sub/old": "other",
    }
    write_files(tmp_path, {**files, "old": "the-old-password", "site.yml": [play]})
    done = run_playbook(sandbox, tmp_path / "site.yml", {"install_platform_file": "sub/platform.yml", "shared": "x"})
    assert done.rc == 0, done.output
    assert data("a")["old"] == data("a")["file"] == "the-old-password"


def test_an_inline_platform_cannot_deploy_a_default_for_an_output(sandbox, tmp_path, unique, namespace):
    definition = platform(
        unique, namespace, component("a", config_map("a", data={"a": "{{ slipway_outputs.x | default('y') }}"}))
    )
    play = {
        "hosts": "localhost",
        "gather_facts": False,
        "vars": {"install_platform": definition},
        "roles": ["slipway.k8s.install"],
    }
    done = run_playbook(sandbox, [play])
    assert done.rc and "`install_platform` cannot use outputs" in done.output


def test_values_flow_on_another_host_and_across_task_files(sandbox, api, tmp_path, unique, namespace, data):
    host = {"host": {"kind": "Service", "name": "db", "path": "spec.clusterIP"}}
    token = {"token": {"kind": "Secret", "name": "db", "path": "data.token", "sensitive": True}}
    used = {"it": "{{ slipway_outputs.host }} {{ slipway_outputs.token }}"}
    components = [
        component("db", service("db"), secret("db", token="{{ slipway_generated.token }}"), outputs=host | token),
        component("a", config_map("a", data=used), after_ready="tasks.yml"),
        component("b", config_map("b", data=used)),
    ]
    tasks = [{"ansible.builtin.assert": {"that": "slipway_outputs | list == ['host']"}}]
    write_files(
        tmp_path,
        {"platform.yml": platform(unique, namespace, *components, generated={"token": None}), "tasks.yml": tasks},
    )
    variables = {
        "platform_file": tmp_path / "platform.yml",
        "slipway_hosts": "remote",
        "plan_file": tmp_path / "plan.json",
    }
    variables["slipway_connection"] = {"kubeconfig": sandbox.kubeconfig}
    with SshHost() as remote:
        runs = [
            run_playbook(sandbox, playbook, variables | more, ["-i", remote.inventory, "-vvv", "--diff"])
            for playbook, more in [("plan", {}), ("install", {"install_approved_plan": variables["plan_file"]})]
        ]
    assert [it.rc for it in runs] == [0, 0], next(it.output[-5000:] for it in runs if it.rc)
    address, password = data("a")["it"].split()
    assert data("b") == data("a") and address == api.get("v1", "Service", "db", namespace)["spec"]["clusterIP"]
    assert all(password not in it.output for it in runs) and "known after db is ready" in runs[0].output
    assert [it["result"] for it in record_of(api, unique)["history"]["revisions"]] == ["succeeded"]
