"""A password that a chart draws is part of the data that it opens."""

import base64
import hashlib

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.source import ChartSource

from tests.support.background import Running
from tests.support.charts import Helm, hook, write_chart
from tests.support.objects import claim, config_map, deployment, is_there, live, secret, secret_values
from tests.support.platforms import (
    component,
    fails,
    install,
    install_file,
    kept,
    platform,
    record_of,
    rollback,
    succeeds,
    teardown,
)
from tests.support.waiting import eventually

pytestmark = pytest.mark.usefixtures("programs")

HEAD = 'apiVersion: v1\nkind: Secret\nmetadata: {name: {{ .Values.name | default "db" }}}\nstringData:\n'
DRAWN = HEAD + "  pw: {{ .Values.pw | default (randAlphaNum 20) | quote }}\n"
LOOKED_UP = (
    '{{- $old := lookup "v1" "Secret" .Release.Namespace "db" }}\n'
    + HEAD
    + "  pw: {{ if $old }}{{ $old.data.pw | b64dec | quote }}{{ else }}{{ randAlphaNum 20 | quote }}{{ end }}\n"
)
SETTINGS = 'apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {v: "{{ .Values.v }}"}\n'
EITHER_WAY = pytest.mark.parametrize("template", [DRAWN, LOOKED_UP], ids=["drawn", "looked up"])


@pytest.fixture
def up(sandbox, namespace, unique, tmp_path):
    def run(template, values=None, more=(), keys=None, others=(), platform_keys=None, **options):
        chart = write_chart(
            tmp_path / "chart", {"secret.yaml": template, "settings.yaml": SETTINGS, "more.yaml": list(more)}
        )
        app = {"name": "app", "wait": False, "helm": {"chart": str(chart), "values": {"v": 1, **(values or {})}}}
        parts = [component("base", config_map("base")), app | (keys or {}), *others]
        return install(sandbox, platform(unique, namespace, *parts, **(platform_keys or {})), **options)

    return run


@pytest.fixture
def values(api, namespace):
    return lambda name="db": secret_values(api, name, namespace)


@EITHER_WAY
def test_it_outlasts_upgrades_and_rollbacks_until_it_is_rotated(up, values, sandbox, unique, template, each_helm):
    succeeds(up(template))
    first = values()
    plan = succeeds(up(template, {"v": 2}, check=True))["plan"]
    assert [it["name"] for it in plan["changes"]] == ["settings"] and plan["unbound"] == []
    succeeds(up(template, {"v": 2}, approved_plan=plan))
    assert values() == first

    plan = succeeds(up(template, {"v": 3}, rotate=["app"], check=True))["plan"]
    assert plan["counts"]["irreversible"] == 1
    fails(up(template, {"v": 3}, approved_plan=plan), "`install_rotate`")
    succeeds(up(template, {"v": 3}, rotate=["app"], approved_plan=plan))
    rotated = values()
    assert rotated != first and not succeeds(up(template, {"v": 3}))["changed"]
    assert not succeeds(up(template, {"v": 3}, rotate=["app"], approved_plan=plan))["changed"]
    for revision in (2, 1):
        succeeds(rollback(sandbox, unique, revision))
        assert values() == rotated


def test_what_its_owner_has_changed_stays_in_a_rollback_to_any_revision(up, values, sandbox, api, namespace, unique):
    for version in (1, 2, 3):
        succeeds(up(LOOKED_UP, {"v": version}))
    api.patch("v1", "Secret", "db", namespace, {"stringData": {"pw": "changed-by-its-owner"}})
    succeeds(rollback(sandbox, unique))
    assert values() == {"pw": "changed-by-its-owner"}
    assert live(api, config_map("settings"), namespace)["data"] == {"v": "2"}


@pytest.mark.parametrize("reading", ["$s.data.pw", 'dig "data" "pw" "" $s'], ids=["required", "optional"])
def test_no_rollback_puts_an_old_lookup_back(up, values, sandbox, api, namespace, unique, reading):
    template = '{{- $s := lookup "v1" "Secret" .Release.Namespace "theirs" }}\n' + HEAD
    template += '  url: "db://app:{{ ' + reading + ' | b64dec }}@host{{ .Values.v }}/x"\n'
    for version, password in ((1, "their-first-one"), (2, "their-second-one")):
        api.apply(secret("theirs", namespace, pw=password))
        succeeds(up(template, {"v": version}))
    succeeds(rollback(sandbox, unique))
    assert values() == {"url": "db://app:their-second-one@host1/x"}


def test_a_lookup_is_read_afresh_where_the_chart_once_drew(up, values, api, namespace):
    template = LOOKED_UP.replace('Namespace "db"', 'Namespace "theirs"')
    succeeds(up(template))
    api.apply(secret("theirs", namespace, pw="their-own-value"))
    succeeds(up(template))
    assert values() == {"pw": "their-own-value"}


def test_a_value_that_the_user_supplies_wins_and_can_be_taken_back(up, values, sandbox, unique):
    succeeds(up(DRAWN))
    first = values()
    succeeds(up(DRAWN, {"pw": "the-users-own"}))
    assert values() == {"pw": "the-users-own"}
    succeeds(rollback(sandbox, unique))
    assert values() == first


def test_a_password_that_a_rollback_brings_back_stays_with_its_data(up, values, sandbox, unique, monkeypatch):
    """The revision does not tell what the chart drew, as one that was made from live objects does not."""
    remember = ChartSource.remember

    def without_drawn(source):
        remembered = remember(source)
        return remembered._replace(details={name: it for name, it in remembered.details.items() if name != "drawn"})

    with monkeypatch.context() as patch:
        patch.setattr(ChartSource, "remember", without_drawn)
        succeeds(up(DRAWN, more=[claim("data")]))
    first = values()
    succeeds(up(DRAWN, {"pw": "the-users-own"}, more=[claim("data")]))
    succeeds(rollback(sandbox, unique))
    succeeds(teardown(sandbox, unique))
    assert values() == first


def test_the_revision_of_a_renamed_component_tells_what_its_chart_drew(sandbox, namespace, unique, values, tmp_path):
    template = HEAD + '  config: "level: {{ .Values.v }}\\npassword: {{ randAlphaNum 20 }}\\n"\n'
    chart = write_chart(tmp_path / "chart", {"secret.yaml": template})

    def run(name, level, *others):
        app = {"name": name, "helm": {"chart": str(chart), "release": "app", "values": {"v": level}}}
        succeeds(install(sandbox, platform(unique, namespace, app, *others)))

    run("app", 1)
    first, other = values(), component("other", config_map("other"))
    run("renamed", 1, other)
    run("renamed", 2, other)
    succeeds(rollback(sandbox, unique))
    assert values() == first


def test_the_texts_around_a_password_follow_the_chart(up, values, api, namespace):
    template = (
        "{{- $pw := randAlphaNum 20 }}{{ $ca := genCA (print .Values.v) 10 }}\n"
        + HEAD
        + """\
  pw: {{ $pw | quote }}
  url: "db://app:{{ $pw }}@host{{ .Values.v }}"
  config: "level: {{ .Values.v }}\\ncookie: {{ randAlphaNum 24 }}\\n"
  ca.crt: {{ $ca.Cert | quote }}
  ca.key: {{ $ca.Key | quote }}
  signing: {{ genPrivateKey "ecdsa" | quote }}
  drawn-hash: {{ htpasswd "app" $pw | quote }}
  given-hash: {{ htpasswd "app" (print "password" .Values.v) | quote }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: copy}
data: {flag: "--password={{ $pw }}"}
"""
    )
    succeeds(up(template))
    first = values()
    succeeds(up(template, {"v": 2}))
    second = values()
    assert {key for key in first if first[key] == second[key]} == {"pw", "signing", "drawn-hash"}
    assert second["url"] == f"db://app:{first['pw']}@host2"
    assert second["config"] == first["config"].replace("level: 1", "level: 2")
    assert live(api, config_map("copy"), namespace)["data"] == {"flag": f"--password={first['pw']}"}
    assert not succeeds(up(template, {"v": 2}))["changed"]


def test_a_text_of_another_form_is_refused(up, values):
    succeeds(up(HEAD + '  config: "a: 1\\ncookie: {{ randAlphaNum 24 }}"\n'))
    first = values()
    fails(
        up(HEAD + '  config: "a = 1\\nsession_key = {{ randAlphaNum 24 }}"\n'), "the key config", "install_rotate: app"
    )
    assert values() == first


def test_it_follows_a_renamed_secret_or_key(up, values):
    succeeds(up(DRAWN, more=[claim("data")]))
    [password] = values().values()
    result = succeeds(up(DRAWN, {"name": "renamed"}, more=[claim("data")]))
    assert (values(), values("renamed"), kept(result)) == ({}, {"pw": password}, {})
    succeeds(up(DRAWN.replace("  pw:", "  password:"), {"name": "renamed"}, more=[claim("data")]))
    assert values("renamed") == {"password": password}
    two = HEAD + "  admin: {{ randAlphaNum 20 }}\n  user: {{ randAlphaNum 20 }}\n"
    fails(up(two, {"name": "renamed"}, more=[claim("data")]), "no longer has the password password", "data is left")


def test_a_secret_that_may_only_seem_renamed_stays_with_the_claim_that_has_left(up, values):
    succeeds(up(DRAWN, more=[claim("postgres")]))
    first = values()
    succeeds(up(DRAWN, {"name": "other"}, more=[claim("mysql")]))
    assert values() == values("other") == first


def test_a_hook_keeps_its_password(up, values):
    template = DRAWN.replace("}}}\n", "}}, annotations: {helm.sh/hook: 'pre-install,pre-upgrade'}}\n")
    succeeds(up(template))
    first = values()
    succeeds(up(template, {"v": 2}))
    assert values() == first


@EITHER_WAY
def test_it_stays_with_the_claim_that_on_failure_leaves(up, values, sandbox, api, namespace, unique, template):
    keys = {"on_failure": "rollback"}
    succeeds(install(sandbox, platform(unique, namespace, component("base", config_map("base")), **keys)))
    more = [claim("data"), hook(config_map("installed"), "post-install")]
    bad = component("bad", config_map("bad", data={"not a key": "x"}))
    result = fails(up(template, more=more, others=[bad], platform_keys=keys))
    first = values()
    assert first and "drew a password" in kept(result["rollback"])[f"Secret {namespace}/db"]
    assert any("post-install hook" in line for line in succeeds(up(template, more=more))["changes"])
    assert values() == first

    assert len(kept(succeeds(teardown(sandbox, unique)))) == 2 and values() == first
    assert kept(succeeds(teardown(sandbox, unique, discard=["PersistentVolumeClaim"]))) == {}
    assert values() == {} and record_of(api, unique) is None


@pytest.mark.parametrize("owns_namespace", [False, True])
def test_it_goes_in_the_run_that_destroys_its_data(up, sandbox, api, namespace, unique, tmp_path, owns_namespace):
    home = unique if owns_namespace else namespace
    app = {"name": "app", "helm": {"chart": str(write_chart(tmp_path, {"secret.yaml": DRAWN}))}}
    first = component(
        "data",
        *([] if owns_namespace else [claim("data")]),
        config_map("c"),
        create_namespace=owns_namespace,
        wait=False,
    )
    succeeds(install(sandbox, platform(unique, home, first, app)))
    if owns_namespace:
        api.create(claim("of-a-pod", home))
    plan = succeeds(teardown(sandbox, unique, discard=["PersistentVolumeClaim"], check=True))["plan"]
    result = succeeds(teardown(sandbox, unique, discard=["PersistentVolumeClaim"], approved_plan=plan))
    assert plan["kept"] == result["kept"] == [] and not is_there(api, secret("db"), home)


def test_without_data_it_goes_with_its_chart(up, values, sandbox, unique):
    succeeds(up(DRAWN))
    assert kept(succeeds(teardown(sandbox, unique))) == {} == values()


def test_a_run_that_waited_for_the_lock_renders_again(sandbox, api, namespace, unique, values, tmp_path):
    chart = write_chart(tmp_path, {"secret.yaml": LOOKED_UP, "settings.yaml": SETTINGS})
    gate = component("gate", config_map("gate"), wait_for=[{"kind": "ConfigMap", "name": "go"}])

    def run(version, *before, **options):
        app = {"name": "app", "helm": {"chart": str(chart), "values": {"v": version}}}
        return succeeds(install(sandbox, platform(unique, namespace, *before, app), **options))

    first = Running(run, 1, gate)
    eventually(lambda: is_there(api, config_map("gate"), namespace))
    second = Running(run, 2).until_it_says("locked by")
    api.create(config_map("go", namespace))
    first.result()
    assert not any("Secret" in line for line in second.result()["changes"])


def test_rotate_names_a_component_that_the_run_applies(up):
    fails(up(DRAWN, rotate=["ap"]), "unknown component 'ap'")
    fails(up(DRAWN, rotate=["app"], only=["base"]), "does not apply component app")


def test_a_key_that_a_rollback_drops_stays_for_the_next_try(up, values, sandbox, unique):
    succeeds(up(DRAWN, more=[claim("data")]))
    with_replica = DRAWN + "  replica: {{ randAlphaNum 20 }}\n"
    succeeds(up(with_replica, more=[claim("data")]))
    both = values()
    assert "keeps replica" in succeeds(rollback(sandbox, unique))["warnings"][0] and values() == both
    assert not succeeds(up(DRAWN, more=[claim("data")]))["changed"]
    succeeds(up(with_replica, more=[claim("data")]))
    assert values() == both


def test_a_generated_value_takes_over_what_the_chart_drew(up, values, sandbox, namespace, unique, tmp_path):
    succeeds(up(DRAWN))
    first = values()
    app = {"name": "app", "helm": {"chart": "chart", "values": {"v": 1, "pw": "{{ slipway_generated.pw }}"}}}
    succeeds(install_file(sandbox, tmp_path, platform(unique, namespace, app, generated={"pw": {}})))
    assert values() == first


def test_a_rollback_to_a_secrets_older_name_takes_the_rotated_password_along(up, values, sandbox, unique):
    succeeds(up(DRAWN))
    succeeds(up(DRAWN, {"name": "renamed"}, rotate=["app"]))
    rotated = values("renamed")
    succeeds(rollback(sandbox, unique))
    assert values() == rotated


def test_a_password_goes_to_no_namesake_unless_that_is_the_only_one(up, values):
    succeeds(up(DRAWN, more=[claim("data")]))
    first = values()
    two = DRAWN + "---\n" + DRAWN.replace('.Values.name | default "db"', '"cache"')
    fails(up(two, {"name": "postgres"}, more=[claim("data")]), "no longer has the password pw")
    succeeds(up(HEAD + '  url: "db://app:{{ randAlphaNum 20 }}@db/x"\n', more=[claim("data")]))
    assert values()["url"] == f"db://app:{first['pw']}@db/x"


def test_a_deleted_secret_comes_back_from_its_revision_or_is_refused(up, values, sandbox, api, namespace, unique):
    def run(history=10, **options):
        return up(DRAWN, more=[claim("data")], platform_keys={"protect": True, "history": history}, **options)

    succeeds(run())
    succeeds(run(rotate=["app"]))
    rotated = values()
    for mend in (run, lambda: rollback(sandbox, unique, 1)):
        api.delete("v1", "Secret", "db", namespace)
        succeeds(mend())
        assert values() == rotated
    succeeds(run(history=0))
    api.delete("v1", "Secret", "db", namespace)
    fails(run(history=0), "has gone with the password", "install_rotate: app")


def test_a_hash_that_a_chart_gains_is_of_the_password_that_stays(up, values):
    template = "{{- $pw := randAlphaNum 20 }}\n" + HEAD + "  pw: {{ $pw }}\n"
    succeeds(up(template))
    first = values()
    fails(up(template + '  login: {{ htpasswd "app" $pw | quote }}\n'), "salted hash", "(login)")
    succeeds(up(template + "  sha: {{ sha256sum $pw | quote }}\n"))
    assert values() == {**first, "sha": hashlib.sha256(first["pw"].encode()).hexdigest()}


def test_a_repair_of_drift_does_not_forget_a_looked_up_password(up, values, sandbox, api, namespace, unique):
    succeeds(up(LOOKED_UP, more=[claim("data")]))
    api.patch("v1", "ConfigMap", "settings", namespace, {"data": {"v": "drifted"}})
    succeeds(up(LOOKED_UP, more=[claim("data")]))
    succeeds(up(LOOKED_UP, more=[claim("data")], rotate=["app"]))
    rotated = values()
    succeeds(rollback(sandbox, unique))
    succeeds(teardown(sandbox, unique))
    assert values() == rotated


@EITHER_WAY
def test_a_password_that_helm_has_replaced_is_drift(up, values, sandbox, namespace, tmp_path, template):
    helm = Helm(sandbox, namespace)
    succeeds(up(template))
    succeeds(up(template, rotate=["app"]))
    ours = values()
    for command in (("rollback", 1), ("upgrade", tmp_path / "chart", "--reuse-values")):
        helm(*command)
        succeeds(up(template))
        assert values() == ours


def test_an_encoded_login_follows_its_user(up, values):
    template = (
        "{{- $pw := randAlphaNum 20 }}\n"
        + HEAD
        + '  pw: {{ $pw }}\n  auth: {{ printf "user%v:%s" .Values.v $pw | b64enc }}\n'
    )
    succeeds(up(template))
    password = values()["pw"]
    succeeds(up(template, {"v": 2}))
    assert base64.b64decode(values()["auth"]).decode() == f"user2:{password}"


def test_a_volume_that_is_mounted_twice_is_not_taken_for_random(up):
    mounts = [{"name": "config", "mountPath": f"/etc/{name}", "subPath": name} for name in "ab"]
    web = deployment("web", replicas=0, volumeMounts=mounts)
    web["spec"]["template"]["spec"]["volumes"] = [{"name": "config", "configMap": {"name": "settings"}}]
    web["spec"]["template"]["metadata"]["annotations"] = {"roll": "{{ randAlpha 9 }}"}
    assert [succeeds(up(DRAWN, more=[web]))["changed"] for _run in range(2)] == [True, False]


def test_a_rotation_leaves_what_is_looked_up_in_somebody_elses_secret(up, values, api, namespace):
    api.apply(secret("theirs", namespace, pw="their-own-value"))
    template = LOOKED_UP.replace('Namespace "db"', 'Namespace "theirs"')
    succeeds(up(template))
    succeeds(up(template, rotate=["app"]))
    assert values() == {"pw": "their-own-value"}
