"""A history of format 1 moves into Secrets beside the record, and can still be rolled back to."""

import pytest

from tests.support.charts import write_chart
from tests.support.objects import claim, config_map, live, secret, secret_values
from tests.support.platforms import (
    component,
    fails,
    install_file,
    kept,
    packs_of,
    platform,
    record_of,
    revisions,
    rollback,
    succeeds,
    teardown,
)
from tests.support.releases import install_with

pytestmark = pytest.mark.usefixtures("programs")

DRAWN = "apiVersion: v1\nkind: Secret\nmetadata: {name: drawn}\nstringData: {pw: {{ randAlphaNum 20 }}}\n"


def places_of(api, name):
    return {(pack["kind"], pack["metadata"]["namespace"]) for pack in packs_of(api, name)}


def test_an_upgraded_platform_is_migrated_under_faults_and_rolled_back(
    second_release, sandbox, proxy, api, namespace, unique, tmp_path
):
    def definition(version):
        login = secret("login", pw=f"password-{version}", generated="{{ slipway_generated.pw }}")
        app = component("app", config_map("app", data={"v": version}), login)
        db = {"name": "db", "wait": False, "helm": {"chart": "chart", "values": {"v": version}}}
        return platform(unique, namespace, app, db, generated={"pw": {}})

    write_chart(tmp_path / "chart", {"secret.yaml": DRAWN, "claim.yaml": [claim("data")]})
    install_with(second_release, sandbox, definition("1"), tmp_path)
    api.patch("v1", "Secret", f"slipway.{unique}.generated", "kube-system", {"data": {"pw": None}})
    install_with(second_release, sandbox, definition("2"), tmp_path)
    assert places_of(api, unique) == {("ConfigMap", "kube-system"), ("Secret", namespace)}
    drawn, generated = secret_values(api, "drawn", namespace), secret_values(api, "login", namespace)["generated"]
    assert succeeds(rollback(sandbox, unique, check=True))["changed"]

    # One run ends after it has copied the packs, and the next before it has deleted the old ones.
    proxy.respond(lambda it: it.method == "PUT" and it.path.endswith(f"configmaps/slipway.{unique}"), 422, times=None)
    fails(install_file(proxy, tmp_path, definition("2")))
    proxy.clear()
    proxy.respond(lambda it: it.method == "DELETE" and f"{unique}.r" in it.path, 403, times=None)
    [warning] = succeeds(install_file(proxy, tmp_path, definition("2")))["warnings"]
    assert "the next run tries again" in warning
    result = succeeds(install_file(sandbox, tmp_path, definition("2")))

    assert (result["changed"], result["warnings"]) == (False, [])
    assert places_of(api, unique) == {("Secret", "kube-system")} and record_of(api, unique)["history"]["format"] == 2
    assert revisions(sandbox, unique, "number", "stored") == [(1, True), (2, True)]
    succeeds(rollback(sandbox, unique))
    assert live(api, config_map("app"), namespace)["data"] == {"v": "1"}
    assert secret_values(api, "login", namespace) == {"pw": "password-1", "generated": generated}
    assert secret_values(api, "drawn", namespace) == drawn
    assert f"Secret {namespace}/drawn" in kept(succeeds(teardown(sandbox, unique)))
    assert packs_of(api, unique) == []


def test_a_secret_whose_copy_went_with_its_namespace_is_refused_before_any_write(
    second_release, sandbox, api, unique, tmp_path
):
    for space in (f"{unique}-a", f"{unique}-b"):
        app = component("app", secret("key", pw="the-only-key"), create_namespace=True)
        install_with(second_release, sandbox, platform(unique, space, app), tmp_path)
    assert not fails(rollback(sandbox, unique), f"Secret {unique}-a/key, whose stored copy has gone")["changed"]
    assert secret_values(api, "key", f"{unique}-b") == {"pw": "the-only-key"}
