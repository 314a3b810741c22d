"""A generated password follows its data through renames and moves, and never replaces another one unasked."""

import pytest

from tests.support.objects import claim, config_map, secret, secret_values
from tests.support.platforms import component, fails, install_file, platform, rollback, succeeds


def database(name="pw", secret_name="db", **keys):
    value = "{{ slipway_generated['" + name + "'] }}"
    return component(
        "db", secret(secret_name, password=value, url=f"db://app:{value}@db"), claim("data"), wait=False, **keys
    )


@pytest.fixture
def up(sandbox, namespace, unique, tmp_path):
    def run(*components, names=("pw",), name=unique, files=None, **options):
        definition = platform(name, namespace, *components, generated={it: {} for it in names})
        return install_file(sandbox, tmp_path, definition, files, **options)

    return run


def test_a_prefix_keeps_the_password(up, sandbox, api, namespace, unique):
    files = {"db.yml": {"generated": {"pw": {}}, "components": [database()]}}
    succeeds(up({"include": "db.yml"}, names=(), files=files))
    first = secret_values(api, "db", namespace)
    plan = succeeds(up({"include": "db.yml", "prefix": "orders-"}, names=(), check=True))["plan"]
    assert [it["note"] for it in plan["changes"]] == [
        "generate orders-pw; it keeps the value of the generated value pw"
    ]
    succeeds(up({"include": "db.yml", "prefix": "orders-"}, names=(), approved_plan=plan))
    assert secret_values(api, "db", namespace) == first

    api.patch("v1", "Secret", f"slipway.{unique}.generated", "kube-system", {"data": {"orders-pw": None}})
    succeeds(up({"include": "db.yml", "prefix": "orders-"}, names=()))
    rotated = secret_values(api, "db", namespace)
    succeeds(rollback(sandbox, unique, 1))
    assert secret_values(api, "db", namespace) == rotated != first


def test_a_name_may_change_together_with_its_secret(up, api, namespace):
    succeeds(up(database()))
    first = secret_values(api, "db", namespace)
    succeeds(up(database("orders-pw", "orders-db"), names=["orders-pw"]))
    assert secret_values(api, "orders-db", namespace) == first


def test_a_component_takes_its_password_to_another_platform(up, api, namespace, unique):
    rest = component("rest", config_map("rest"))
    succeeds(up(rest, database(keep=True)))
    first = secret_values(api, "db", namespace)
    succeeds(up(rest, names=()))
    succeeds(up(database(adopt=True), name=f"{unique}-data"))
    assert secret_values(api, "db", namespace) == first
    assert secret_values(api, f"slipway.{unique}-data.generated", "kube-system") == {"pw": first["password"]}


@pytest.mark.parametrize("check", [True, False])
def test_a_live_password_is_not_replaced_unasked(up, api, namespace, unique, check):
    api.create(secret("db", namespace, password="the-live-password"))
    refusal = fails(up(database(adopt=True), check=check), "would replace another value", f"slipway.{unique}.generated")
    assert not refusal["changed"] and "the-live-password" not in str(refusal)
    succeeds(up(database(adopt=True), rotate=["db"]))
    assert secret_values(api, "db", namespace)["password"] != "the-live-password"


def test_a_stored_value_does_not_take_the_place_of_another(up, api, namespace):
    succeeds(up(database("one"), names=["one", "two"]))
    first = secret_values(api, "db", namespace)
    fails(up(database("two"), names=["one", "two"]), "the generated value two would replace")
    api.patch("v1", "Secret", "db", namespace, {"stringData": {"password": "this-is-drift"}})
    succeeds(up(database("one"), names=["one", "two"]))
    assert secret_values(api, "db", namespace) == first


def test_a_rename_that_is_not_clear_is_refused(up):
    succeeds(up(database("a"), names=["a"]))
    renamed = database("pg", "db2")
    renamed["definitions"].append(secret("other", token="{{ slipway_generated.token }}"))
    fails(up(renamed, names=["pg", "token"]), "no longer uses the generated value a")
