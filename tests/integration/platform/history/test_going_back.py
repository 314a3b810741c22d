"""A rollback never makes things worse: it lifts no protection, destroys no data, and says what it leaves."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.placeholders import PLACEHOLDER

from tests.support.ansible import run_playbook
from tests.support.charts import write_chart
from tests.support.objects import (
    claim,
    config_map,
    deployment,
    is_there,
    kept_by_annotation,
    live,
    manifest,
    secret,
    secret_values,
    serve_snapshots,
    service,
    snapshot,
    stateful_set,
)
from tests.support.platforms import (
    component,
    fails,
    install_file,
    kept,
    platform,
    record_of,
    rollback,
    succeeds,
    teardown,
    writes,
)
from tests.support.waiting import eventually
from tests.support.widgets import Widgets

BROKEN = config_map("broken", data={"not a key": "x"})


@pytest.fixture
def up(sandbox, namespace, unique, tmp_path):
    def run(*components, keys=None, through=sandbox, **options):
        parts = [{"wait": False, **it} for it in components]
        return install_file(through, tmp_path, platform(unique, namespace, *parts, **(keys or {})), **options)

    return run


def versioned(version, *more, **keys):
    return component("app", config_map("app", data={"v": version}), *more, **keys)


@pytest.mark.parametrize(
    "bad",
    [
        pytest.param(component("app", config_map("app", data={"not a key": "3"})), id="the server refuses it"),
        pytest.param({"name": "app", "definitions": [manifest("v1", "Nothing", "x")]}, id="the checks refuse it"),
        pytest.param(versioned("3", needs=[], exclude=[{"kind": "ConfigMap"}]), id="it has turned empty"),
    ],
)
def test_after_an_install_that_changed_nothing_there_is_nothing_to_take_back(up, proxy, api, namespace, unique, bad):
    succeeds(up(versioned("1")))
    succeeds(up(versioned("2")))
    fails(up(bad))
    for _turn in range(2):
        result = succeeds(rollback(proxy, unique))
        assert not result["changed"] and "nothing to take back" in result["msg"]
        succeeds(up(versioned("2")))
    assert writes(proxy) == []
    succeeds(rollback(proxy, unique, 1))
    assert live(api, config_map("app"), namespace)["data"] == {"v": "1"}


def test_a_refusal_does_not_hide_an_earlier_failure(up, sandbox, api, namespace, unique):
    succeeds(up(versioned("1")))
    fails(up(versioned("2", BROKEN)))
    fails(up({"name": "app", "definitions": [manifest("v1", "Nothing", "x")]}))
    succeeds(rollback(sandbox, unique))
    assert live(api, config_map("app"), namespace)["data"] == {"v": "1"}


def test_a_failed_run_that_only_generated_a_value_takes_no_component_back(up, api, namespace):
    keys = {"on_failure": "rollback"}
    other = component("other", config_map("other", data={"v": "1"}), needs=[])
    succeeds(up(other, versioned("1", needs=[]), keys=keys))
    api.patch("v1", "ConfigMap", "other", namespace, {"data": {"v": "mended by hand"}})
    waiting = versioned("1", needs=[], wait_for=[{"kind": "ConfigMap", "name": "never"}])
    succeeds(up(other, {**waiting, "wait_for": [], "timeout": 1}, keys=keys, only=["app"]))
    fails(up(other, {**waiting, "timeout": 1}, keys={**keys, "generated": {"pw": {}}}, only=["app"]))
    assert live(api, config_map("other"), namespace)["data"] == {"v": "mended by hand"}


def test_configuration_goes_back_before_its_readers_roll(up, proxy, unique):
    app = component("app", deployment("web", envFrom=[{"configMapRef": {"name": "mode"}}]), restart_on_change=True)
    for mode in ("good", "bad"):
        succeeds(up(component("config", config_map("mode", data={"MODE": mode})), app))
    succeeds(rollback(proxy, unique))
    sent = [
        it for it in proxy.requests if it.is_write and "dryRun" not in str(it.query) and "/kube-system/" not in it.path
    ]
    assert [it.path.rpartition("/")[2] for it in sent] == ["mode", "web"]


def test_a_secret_comes_back_with_its_namespace(up, sandbox, api, unique):
    for space in (f"{unique}-a", f"{unique}-b"):
        succeeds(up(component("app", secret("key", pw="the-only-key"), namespace=space, create_namespace=True)))
    succeeds(rollback(sandbox, unique))
    assert secret_values(api, "key", f"{unique}-a") == {"pw": "the-only-key"}


def database(replicas, policy="Delete"):
    templates = [{"metadata": {"name": "data"}, "spec": claim("data")["spec"]}]
    spec = {"persistentVolumeClaimRetentionPolicy": {"whenScaled": policy}, "volumeClaimTemplates": templates}
    return component("db", stateful_set("db", replicas=replicas, podManagementPolicy="Parallel", **spec))


def test_claims_are_scaled_away_only_by_the_users_own_edit(up, sandbox, api, namespace, unique):
    succeeds(up(database(1)))
    succeeds(up(database(3)))
    eventually(lambda: is_there(api, claim("data-db-2"), namespace))
    refusal = fails(rollback(sandbox, unique), "data-db-2", "rollback_discard: [PersistentVolumeClaim]")
    assert not refusal["changed"]

    plan = succeeds(up(database(2), check=True))["plan"]
    assert [(it["action"], it["name"]) for it in plan["changes"] if it["irreversible"]] == [("delete", "data-db-2")]
    succeeds(up(database(2), approved_plan=plan))

    api.patch("apps/v1", "StatefulSet", "db", namespace, {"spec": {"replicas": 4}})
    eventually(lambda: is_there(api, claim("data-db-3"), namespace))
    fails(up(database(2)), "data-db-3", "install_discard")
    api.patch(
        "v1",
        "PersistentVolumeClaim",
        "data-db-3",
        namespace,
        {"metadata": kept_by_annotation(claim("data-db-3"))["metadata"]},
    )
    fails(up(database(1)), "data-db-3", "to be kept")
    succeeds(up(database(1, "Retain")))


def test_a_snapshot_outlasts_on_failure_and_a_discard_of_claims(up, sandbox, api, namespace, unique):
    serve_snapshots(api)
    keys = {"on_failure": "rollback"}
    succeeds(up(versioned("1"), keys=keys))
    result = fails(up(component("backup", snapshot("before")), versioned("2"), component("bad", BROKEN), keys=keys))
    assert result["rollback"]["result"] == "succeeded" and is_there(api, snapshot("before"), namespace)
    assert (
        "holds data"
        in kept(succeeds(teardown(sandbox, unique, discard=["PersistentVolumeClaim"])))[
            f"VolumeSnapshot {namespace}/before"
        ]
    )
    plan = succeeds(teardown(sandbox, unique, discard=["VolumeSnapshot"], check=True))["plan"]
    assert [it["name"] for it in plan["changes"] if it["irreversible"]] == ["before"]


def with_output(name, use="{{ slipway_outputs.host }}"):
    outputs = {"host": {"kind": "Service", "name": name, "path": "spec.clusterIP"}}
    web = deployment("web", envFrom=[{"configMapRef": {"name": "app"}}])
    app = component("app", config_map("app", data={"url": f"http://{use}:80"}), web, restart_on_change=True)
    return component("db", service(name), outputs=outputs), app


@pytest.mark.parametrize("is_approved", [False, True])
def test_outputs_are_read_again(up, sandbox, api, namespace, unique, is_approved):
    for name in ("first", "second"):
        succeeds(up(*with_output(name)))
    plan = succeeds(rollback(sandbox, unique, check=True))["plan"]
    assert any("known once" in it["reason"] for it in plan["unbound"])
    succeeds(rollback(sandbox, unique, approved_plan=plan if is_approved else None))
    address = live(api, service("first"), namespace)["spec"]["clusterIP"]
    assert live(api, config_map("app"), namespace)["data"] == {"url": f"http://{address}:80"}
    assert not succeeds(rollback(sandbox, unique))["changed"]
    assert not succeeds(up(*with_output("first")))["changed"]


def test_no_placeholder_of_the_forecast_is_sent(up, proxy, namespace, unique):
    def parts(name):
        database, _app = with_output(name)
        url = config_map("url", data={"url": "http://{{ slipway_outputs.host }}:80"})
        outputs = {"url": {"kind": "ConfigMap", "name": "url", "path": "data.url"}}
        user = config_map("user", data={"url": "{{ slipway_outputs.url }}"})
        return database, component("middle", url, outputs=outputs), component("user", user)

    for name in ("first", "second"):
        succeeds(up(*parts(name)))
    succeeds(rollback(proxy, unique))
    stored = [str(request.body) for request in proxy.requests if "dryRun" not in request.query]
    assert any("http://" in body for body in stored) and not any(PLACEHOLDER in body for body in stored)
    assert not succeeds(up(*parts("first")))["changed"]


def test_a_prune_that_is_refused_does_not_keep_the_components_from_going_back(up, sandbox, api, namespace, unique):
    widgets = Widgets(conditions=False)
    succeeds(up(versioned("1")))
    succeeds(up(versioned("2"), component("later", widgets.crd())))
    api.create(widgets.instance("theirs", namespace))
    fails(rollback(sandbox, unique), "component later", "instance")
    assert live(api, config_map("app"), namespace)["data"] == {"v": "1"}


def test_an_output_that_cannot_be_put_in_is_refused_before_any_write(up, sandbox, unique):
    for name in ("first", "second"):
        succeeds(up(*with_output(name, "{{ slipway_outputs.host | replace('.', '-') }}")))
    assert not fails(rollback(sandbox, unique), "the output host", "older definition")["changed"]


@pytest.mark.parametrize(("keys", "cause"), [({"manifests": ["gone.yaml"]}, "gone.yaml"), ({"need": []}, "'need'")])
def test_an_install_whose_files_cannot_be_read_leaves_nothing_to_take_back(up, sandbox, namespace, unique, keys, cause):
    succeeds(up(versioned("1")))
    succeeds(up(versioned("2")))
    run = run_playbook(sandbox, "install", {"install_platform": platform(unique, namespace, versioned("3", **keys))})
    assert run.rc != 0 and cause in run.output and "could not be read" not in run.output
    result = succeeds(rollback(sandbox, unique))
    assert not result["changed"] and "nothing to take back" in result["msg"]


def rotate(api, unique, name="pw"):
    api.patch("v1", "Secret", f"slipway.{unique}.generated", "kube-system", {"data": {name: None}})


def test_a_rotation_is_not_undone(up, sandbox, api, namespace, unique):
    def parts(version):
        url = {"name": "URL", "value": "db://app:{{ slipway_generated.pw }}@" + version}
        return versioned(version, secret("db", pw="{{ slipway_generated.pw }}"), deployment("web", env=[url]))

    keys = {"generated": {"pw": {}}}
    succeeds(up(parts("one"), keys=keys))
    rotate(api, unique)
    plan = succeeds(up(parts("two"), keys=keys, check=True))["plan"]
    assert [it["note"] for it in plan["changes"] if it["irreversible"]] == ["generate pw; a rotation"]
    succeeds(up(parts("two"), keys=keys))
    present = secret_values(api, f"slipway.{unique}.generated", "kube-system")

    assert "rotated since" in str(succeeds(rollback(sandbox, unique))["notes"])
    assert secret_values(api, "db", namespace) == present
    [variable] = live(api, deployment("web"), namespace)["spec"]["template"]["spec"]["containers"][0]["env"]
    assert variable["value"] == f"db://app:{present['pw']}@one"


def test_a_hash_of_a_rotated_value_is_not_put_back(up, sandbox, api, unique):
    login = secret("db", pw="{{ slipway_generated.pw }}", hashed="{{ slipway_generated.pw | hash('md5') }}")
    succeeds(up(versioned("1", login), keys={"generated": {"pw": {}}}))
    rotate(api, unique)
    succeeds(up(versioned("2", login), keys={"generated": {"pw": {}}}))
    assert not fails(rollback(sandbox, unique), "data.hashed")["changed"]


def test_protections_that_were_added_since_stay_on(up, sandbox, api, namespace, unique, tmp_path):
    (tmp_path / "backup.yml").write_text("[]")
    policy = config_map("policy", annotations={"helm.sh/resource-policy": "keep"})
    permissive = {"discard": ["*"], "cascade": "foreground", "adopt": True}
    succeeds(
        up(
            component("a", config_map("a")),
            component("b", config_map("b"), config_map("policy")),
            component("c", config_map("c")),
            versioned("1", **permissive),
        )
    )
    succeeds(
        up(
            component("renamed", config_map("a"), keep=True),
            component("b", kept_by_annotation(config_map("b")), policy),
            component("c", config_map("c"), before_delete="backup.yml"),
            versioned("2", discard=["Secret"]),
        )
    )
    succeeds(rollback(sandbox, unique))

    parts = {it["name"]: it for it in record_of(api, unique)["components"]}
    assert parts["a"]["settings"]["keep"] and parts["c"]["settings"]["before_delete"]
    app = parts["app"]
    assert (app["settings"]["discard"], app["settings"]["cascade"], app.get("adopts")) == (["Secret"], "none", None)
    assert live(api, config_map("b"), namespace)["metadata"]["annotations"]["slipway.dev/keep"] == "true"
    assert live(api, policy, namespace)["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
    fails(teardown(sandbox, unique), "before_delete")


def test_a_field_of_the_undone_revision_goes_although_somebody_has_tuned_it(up, sandbox, api, namespace, unique):
    succeeds(up(component("app", deployment("web"), secret("s", a="first-value"))))
    succeeds(up(component("app", deployment("web", args=["--new=1"]), secret("s", a="first-value", b="second-value"))))
    tuned = live(api, deployment("web"), namespace)["spec"]["template"]
    tuned["spec"]["containers"][0]["args"] = ["--new=2"]
    api.patch("apps/v1", "Deployment", "web", namespace, {"spec": {"template": tuned}})
    api.patch("v1", "Secret", "s", namespace, {"stringData": {"b": "typed-by-hand"}})

    [warning] = succeeds(rollback(sandbox, unique))["warnings"]

    assert "args" not in live(api, deployment("web"), namespace)["spec"]["template"]["spec"]["containers"][0]
    assert secret_values(api, "s", namespace)["b"] == "typed-by-hand" and "keeps data.b" in warning


@pytest.mark.parametrize("installs_between", [0, 1])
def test_a_key_leaves_an_object_that_was_restored(up, api, namespace, installs_between):
    first = component("app", config_map("app", data={"a": "1", "debug": "on"}))
    succeeds(up(first))
    old = live(api, config_map("app"), namespace)
    api.delete("v1", "ConfigMap", "app", namespace)
    metadata = {key: old["metadata"][key] for key in ("name", "namespace", "labels", "annotations")}
    api.create({**old, "metadata": metadata, "data": {**old["data"], "theirs": "stays"}})
    for _turn in range(installs_between):
        succeeds(up(first))
    second = component("app", config_map("app", data={"a": "1"}))
    assert succeeds(up(second, check=True))["changed"]
    succeeds(up(second))
    assert live(api, config_map("app"), namespace)["data"] == {"a": "1", "theirs": "stays"}
    assert not succeeds(up(second))["changed"]


def test_a_claim_that_comes_back_empty_is_named(up, sandbox, namespace, unique):
    succeeds(up(versioned("1", claim("disk"))))
    succeeds(up(versioned("2"), discard=["PersistentVolumeClaim"]))
    for check in (True, False):
        notes = succeeds(rollback(sandbox, unique, check=check))["notes"]
        assert notes == [
            f"PersistentVolumeClaim {namespace}/disk was deleted, so it comes back without the data that it had"
        ]


def test_a_newer_crd_stays_until_the_next_install(up, sandbox, api, unique, tmp_path, programs):
    crd, app = Widgets().crd(), {"name": "app", "helm": {"chart": "chart"}}
    write_chart(tmp_path / "chart", {"all.yaml": [config_map("app")]})
    succeeds(up(app))
    write_chart(tmp_path / "chart", {"all.yaml": [config_map("app", data={"v": "2"})]}, crds=[crd])
    succeeds(up(app))
    [reason] = kept(succeeds(rollback(sandbox, unique))).values()
    assert "leaves CRDs" in reason and is_there(api, crd)
    write_chart(tmp_path / "older", {"all.yaml": [config_map("app")]})
    succeeds(up({"name": "app", "helm": {"chart": "older"}}))
    assert not is_there(api, crd)


def test_the_objects_are_not_listed_for_each_component(up, proxy, unique):
    for version in "12":
        succeeds(up(*(component(f"c{n}", config_map(f"c{n}", data={"v": version})) for n in range(30))))
    succeeds(rollback(proxy, unique))
    lists = [it for it in proxy.requests if it.method == "GET" and it.path.endswith("/configmaps")]
    assert len(lists) < 20


def test_a_plain_hash_follows_the_present_value(up, sandbox, api, namespace, unique):
    objects = (
        secret("db", pw="{{ slipway_generated.pw }}"),
        config_map("users", data={"app": "{{ slipway_generated.pw | hash('sha256') }}"}),
    )
    succeeds(up(versioned("1", *objects), keys={"generated": {"pw": {}}}))
    rotate(api, unique)
    succeeds(up(versioned("2", *objects), keys={"generated": {"pw": {}}}))
    present = live(api, objects[1], namespace)["data"]
    succeeds(rollback(sandbox, unique))
    assert live(api, objects[1], namespace)["data"] == present


def test_a_value_that_only_equals_an_old_output_is_left_alone(up, sandbox, api, namespace, unique):
    outputs = {"port": {"kind": "Service", "name": "api", "path": "spec.ports[0].port"}}
    for version, port in (("1", 8080), ("2", 9090)):
        settings = config_map("web", data={"api": "api:{{ slipway_outputs.port }}", "listen": ":8080", "v": version})
        succeeds(
            up(component("api", service("api", ports=[{"port": port}]), outputs=outputs), component("web", settings))
        )
    succeeds(rollback(sandbox, unique, only=["web"]))
    assert live(api, settings, namespace)["data"] == {"api": "api:9090", "listen": ":8080", "v": "1"}


def test_the_claims_that_a_stateful_set_leaves_are_named(up, sandbox, api, namespace, unique):
    succeeds(up(database(1, "Retain")))
    eventually(lambda: is_there(api, claim("data-db-0"), namespace))
    assert list(kept(succeeds(teardown(sandbox, unique)))) == [f"PersistentVolumeClaim {namespace}/data-db-0"]
