"""A key that a chart's hook has generated is data: nothing replaces it unasked."""

import base64

import pytest

from tests.support.charts import hook, write_chart
from tests.support.objects import claim, config_map, live, secret
from tests.support.platforms import component, install, platform, succeeds, teardown

pytestmark = pytest.mark.usefixtures("programs")

KEY = secret("key", key="{{ randAlphaNum 24 }}", user="{{ .Values.user }}")
SETTINGS = config_map("settings", data={"user": "{{ .Values.user }}"})


@pytest.fixture
def run(sandbox, namespace, unique, tmp_path):
    def run(user="ann", check=False, **keys):
        part = component("app", helm={"chart": "chart", "values": {"user": user}}, wait=False, **keys)
        return succeeds(install(sandbox, platform(unique, namespace, part), tmp_path, check=check))

    return run


@pytest.fixture
def value(api, namespace):
    return lambda name: base64.b64decode(live(api, KEY, namespace)["data"][name]).decode()


def hooks_of(result):
    return [line.split()[3] for line in result["changes"] if " hook " in line]


@pytest.mark.parametrize("events", ["pre-install", "pre-install,pre-upgrade"])
@pytest.mark.parametrize("loss", ["keep and teardown", "the record"])
def test_a_chart_whose_objects_exist_is_not_installed_anew(run, value, sandbox, api, unique, tmp_path, events, loss):
    write_chart(tmp_path / "chart", {"a.yaml": [SETTINGS, hook(KEY, events), hook(config_map("init"), "post-install")]})
    run(keep=loss != "the record")
    key = value("key")
    if loss == "the record":
        api.delete("v1", "ConfigMap", f"slipway.{unique}", "kube-system")
    else:
        succeeds(teardown(sandbox, unique))
    result = run(keep=loss != "the record")
    assert value("key") == key and not {"pre-install", "post-install"} & set(hooks_of(result))
    assert result["kept"] == [] and not run(keep=loss != "the record")["changed"]


def test_keep_holds_against_an_upgrade_hook_which_still_gets_new_values(run, value, api, namespace, tmp_path):
    scratch = hook(config_map("scratch"), "pre-install,pre-upgrade", policy="hook-succeeded")
    write_chart(tmp_path / "chart", {"a.yaml": [SETTINGS, hook(KEY, "pre-install,pre-upgrade"), scratch]})
    run(keep=True)
    key, uid = value("key"), live(api, KEY, namespace)["metadata"]["uid"]
    run("bob", keep=True)
    assert (value("key"), value("user"), live(api, KEY, namespace)["metadata"]["uid"]) == (key, "bob", uid)
    assert not live(api, scratch, namespace)


def test_a_claim_that_was_left_does_not_make_an_install_an_upgrade(run, value, sandbox, unique, tmp_path):
    kept_key = hook(KEY, "pre-install")
    kept_key["metadata"]["annotations"]["helm.sh/resource-policy"] = "keep"
    write_chart(tmp_path / "chart", {"a.yaml": [SETTINGS, claim("data"), kept_key]})
    run()
    key = value("key")
    succeeds(teardown(sandbox, unique))
    assert hooks_of(run()) == ["pre-install"] and value("key") == key


def test_a_new_value_in_a_delete_hooks_secret_is_stored(run, value, sandbox, unique, tmp_path):
    kept_key = hook(KEY, "pre-delete")
    kept_key["metadata"]["annotations"]["helm.sh/resource-policy"] = "keep"
    write_chart(tmp_path / "chart", {"a.yaml": [config_map("a"), kept_key]})
    runs = [run(), run(), run("bob", check=True), run("bob"), run("bob")]
    assert [result["changed"] for result in runs] == [True, False, True, True, False]
    succeeds(teardown(sandbox, unique))
    assert value("user") == "bob"
