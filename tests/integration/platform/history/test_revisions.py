"""What is stored for each run, where, and for how long."""

import base64
import json
import random

import pytest

from tests.support.objects import config_map, deployment, live, manifest, secret
from tests.support.platforms import (
    component,
    content_of,
    fails,
    install,
    packs_of,
    platform,
    record_of,
    revisions,
    rollback,
    succeeds,
    teardown,
)
from tests.support.tasks import run_task


@pytest.fixture
def shop(namespace, unique):
    def definition(version, *more, **keys):
        web = component("web", config_map("web", data={"v": version}), *more)
        return platform(unique, namespace, component("base", config_map("base")), web, **keys)

    return definition


BROKEN = config_map("broken", data={"not a key": "x"})


def test_only_a_run_that_changes_something_has_a_revision(proxy, api, unique, shop):
    succeeds(install(proxy, shop("1"), description="the first"))
    since = len(proxy.requests)
    succeeds(install(proxy, shop("1")))
    assert not [it for it in proxy.requests[since:] if f"{unique}.r" in it.path or "history" in str(it.query)]
    succeeds(install(proxy, shop("2"), check=True))
    succeeds(install(proxy, shop("2")))
    fails(install(proxy, shop("3", BROKEN)))
    assert revisions(proxy, unique, "number", "result", "description", "components") == [
        (1, "succeeded", "the first", ["base", "web"]),
        (2, "succeeded", "", ["web"]),
        (3, "failed", "", ["web"]),
    ]
    report = "\n".join(run_task(proxy, "platform_info", name=unique)["report"])
    assert "REVISION" in report and "1 updated in web" in report and "the first" in report
    succeeds(teardown(proxy, unique))
    assert packs_of(api, unique) == []


def test_the_history_is_trimmed_but_keeps_the_last_good_revision(sandbox, api, namespace, unique, shop):
    for version in "1234":
        succeeds(install(sandbox, shop(version, history=2)))
    assert revisions(sandbox, unique, "number") == [(3,), (4,)]
    assert len(packs_of(api, unique)) == 3  # the first still has the object that never changed
    for version in "567":
        fails(install(sandbox, shop(version, BROKEN, history=2)))
    assert revisions(sandbox, unique, "number") == [(4,), (7,)]
    succeeds(rollback(sandbox, unique))
    assert live(api, config_map("web"), namespace)["data"] == {"v": "4"}
    succeeds(install(sandbox, shop("4", history=0)))
    assert packs_of(api, unique) == [] and "history" not in record_of(api, unique)


def test_a_run_that_finishes_a_failed_one_makes_that_good(sandbox, api, namespace, unique, shop):
    def definition(version):
        wanted = shop(version, timeout=1)
        wanted["components"][1]["wait_for"] = [{"kind": "ConfigMap", "name": "late"}]
        return wanted

    fails(install(sandbox, definition("1")))
    api.create(config_map("late", namespace))
    assert not succeeds(install(sandbox, definition("1")))["changed"]
    assert revisions(sandbox, unique, "number", "result") == [(1, "succeeded")]
    succeeds(install(sandbox, definition("2")))
    succeeds(rollback(sandbox, unique))
    assert live(api, config_map("web"), namespace)["data"] == {"v": "1"}


def test_a_secret_is_stored_only_in_secrets_beside_the_record(sandbox, api, namespace, unique, shop):
    def definition(password):
        web = deployment("web", replicas=0, env=[{"name": "URL", "value": f"db?password={password}"}])
        return shop("1", secret("login", password=password), web) | {"timeout": 20}

    succeeds(install(sandbox, definition("first-password")))
    succeeds(install(sandbox, definition("second-password"), description="to second-password"))
    packs = packs_of(api, unique)
    assert {(pack["kind"], pack["metadata"]["namespace"]) for pack in packs} == {("Secret", "kube-system")}
    assert all("-password" in content_of(pack) for pack in packs)
    assert "-password" not in json.dumps(record_of(api, unique))
    for check in (True, False):
        result = succeeds(rollback(sandbox, unique, check=check, diff=True))
        assert (
            len(result["diff"]) == 2
            and "t-password" not in json.dumps(result)
            and "d-password" not in json.dumps(result)
        )
    assert live(api, secret("login"), namespace)["data"]["password"] == base64.b64encode(b"first-password").decode()


def test_an_account_that_may_not_store_revisions_installs_with_one_warning(proxy, api, unique, shop):
    proxy.respond(lambda it: b"slipway.dev/history" in (it.body or b""), 403, times=None)
    for version in "12":
        [warning] = succeeds(install(proxy, shop(version)))["warnings"]
        assert "revision was not stored" in warning
    assert succeeds(install(proxy, shop("2")))["warnings"] == [] == revisions(proxy, unique)
    fails(rollback(proxy, unique), "it has no revisions")


def test_the_revisions_go_although_the_record_was_lost(sandbox, api, unique, shop):
    succeeds(install(sandbox, definition := shop("1", secret("s", a="some-value"))))
    api.delete("v1", "ConfigMap", f"slipway.{unique}", "kube-system")
    succeeds(install(sandbox, definition))
    succeeds(teardown(sandbox, unique))
    assert packs_of(api, unique) == []


def test_a_history_of_a_newer_format_is_left_alone(sandbox, api, unique, shop):
    succeeds(install(sandbox, shop("1")))
    newer = {**record_of(api, unique), "history": {"format": 3, "revisions": "something else"}}
    api.patch("v1", "ConfigMap", f"slipway.{unique}", "kube-system", {"data": {"record": json.dumps(newer)}})
    assert "newer version" in succeeds(install(sandbox, shop("2")))["warnings"][0]
    assert record_of(api, unique)["history"] == newer["history"]
    fails(rollback(sandbox, unique), "upgrade the collection")


def test_a_revision_larger_than_a_secret_is_split(sandbox, api, namespace, unique, shop):
    noise = [base64.b64encode(random.Random(seed).randbytes(500_000)).decode() for seed in range(3)]
    large = [manifest("v1", "ConfigMap", f"large-{n}", binaryData={"b": it}) for n, it in enumerate(noise)]
    succeeds(install(sandbox, shop("1", *large)))
    succeeds(install(sandbox, shop("2")))
    succeeds(rollback(sandbox, unique))
    assert [live(api, it, namespace)["binaryData"]["b"] for it in large] == noise
