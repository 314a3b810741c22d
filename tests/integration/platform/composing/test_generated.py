"""Values that are made once, and kept in the cluster."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.objects import claim, config_map, secret, volume
from tests.support.platforms import component, fails, install_file, kept, platform, record_of, succeeds, teardown
from tests.support.tasks import run_task
from tests.support.waiting import eventually

USE = "{{ slipway_generated.password }}"


@pytest.fixture
def run(sandbox, tmp_path, unique, namespace):
    def run(*more, generated=None, cluster=sandbox, folder=tmp_path, keys=None, **options):
        components = [
            component("db", secret("db", password=USE)),
            component("app", config_map("app", data={"it": USE})),
        ]
        definition = platform(unique, namespace, *components, *more, **(keys or {}))
        return install_file(cluster, folder, {**definition, "generated": generated or {"password": {}}}, **options)

    return run


@pytest.fixture
def stored(api, unique):
    def stored(namespace="kube-system"):
        found = api.get("v1", "Secret", f"slipway.{unique}.generated", namespace)
        return found and {name: base64.b64decode(it).decode() for name, it in found["data"].items()}

    return stored


@pytest.fixture
def in_use(api, namespace):
    def in_use():
        password = base64.b64decode(api.get("v1", "Secret", "db", namespace)["data"]["password"]).decode()
        assert password == api.get("v1", "ConfigMap", "app", namespace)["data"]["it"]
        return password

    return in_use


def test_a_value_is_made_once_and_shown_nowhere(run, stored, in_use, api, unique):
    planned = succeeds(run(check=True, diff=True))
    assert stored() is None and "generate password" in planned["changes"][0]
    results = [planned, succeeds(run(approved_plan=planned["plan"], diff=True))]
    first = in_use()
    assert stored() == {"password": first} and len(first) == 32 and first.isalnum()
    assert not succeeds(run())["changed"] and succeeds(run(check=True))["plan"]["changes"] == []
    results += [succeeds(run(generated={"password": {"length": 9}, "pin": {"length": 12, "characters": "digits"}}))]
    assert in_use() == first and stored()["pin"].isdigit() and len(stored()["pin"]) == 12
    assert first not in json.dumps([results, record_of(api, unique)])


def test_two_runs_at_once_agree(run, stored, in_use, tmp_path):
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda it: succeeds(run(folder=tmp_path / it)), "abc"))
    assert stored() == {"password": in_use()} and sum(it["changed"] for it in results) == 1


def test_a_run_is_not_refused_for_what_another_does_between_its_reads(run, stored, in_use, proxy, tmp_path):
    others = []

    def reads_an_object(request):
        return "/secrets" in request.path and "kube-system" not in request.path

    proxy.before(reads_an_object, lambda *_request: others.append(run(folder=tmp_path / "other")))
    assert not succeeds(run(cluster=proxy))["changed"]
    assert succeeds(others[0])["changed"] and stored() == {"password": in_use()}


def test_a_run_that_ends_after_storing_a_value_is_continued_with_it(run, stored, in_use, proxy):
    proxy.respond(lambda it: it.is_write and it.path.endswith("/secrets/db"), 400, times=None)
    fails(run(cluster=proxy))
    first = stored()
    succeeds(run())
    assert first == {"password": in_use()}


def test_a_value_is_rotated_by_removing_it(run, stored, in_use, api, unique):
    succeeds(run())
    old = in_use()
    api.patch("v1", "Secret", f"slipway.{unique}.generated", "kube-system", {"data": {"password": None}})
    results = [succeeds(run(check=it, diff=True)) for it in (True, False)]
    assert stored() == {"password": in_use()} and in_use() != old
    assert old not in json.dumps(results) and in_use() not in json.dumps(results)


def test_a_lost_secret_is_not_made_again_silently(run, in_use, api, unique):
    succeeds(run())
    old = in_use()
    api.delete("v1", "Secret", f"slipway.{unique}.generated", "kube-system")
    fails(run(), "is gone", "create an empty Secret")
    assert in_use() == old
    api.create(secret(f"slipway.{unique}.generated", "kube-system"))
    succeeds(run())
    assert in_use() != old


def test_without_data_they_go_with_the_platform(run, stored, sandbox, api, unique):
    succeeds(run())
    assert kept(succeeds(teardown(sandbox, unique))) == {}
    assert stored() is None and record_of(api, unique) is None


@pytest.mark.parametrize("left", ["its own claim", "a kept object", "an earlier kept object", "a claim", "a volume"])
def test_they_outlive_a_teardown_for_as_long_as_data_does(run, stored, in_use, sandbox, api, namespace, unique, left):
    data = {"a volume": volume(unique, claimRef={"namespace": namespace, "name": "gone"})}.get(left) or (
        config_map("data", namespace) if "kept" in left else claim("data", namespace)
    )
    is_own = left not in ("a claim", "a volume")
    own = [component("data", data, wait=False, keep="kept" in left)] * is_own
    succeeds(run(*own))
    first = in_use()
    if not is_own:
        api.create(data)
    if "earlier" in left:
        succeeds(teardown(sandbox, unique, only="data"))
    for _again in range(2):
        reasons = kept(succeeds(teardown(sandbox, unique)))
        assert data["metadata"]["name"] in reasons[f"Secret kube-system/slipway.{unique}.generated"]
    assert not run_task(sandbox, "platform_info", name=unique)["failed"]
    succeeds(run(*own))
    assert in_use() == first
    succeeds(teardown(sandbox, unique))
    where = ("v1", data["kind"], data["metadata"]["name"], data["metadata"].get("namespace"))
    api.patch(*where, {"metadata": {"finalizers": None}})
    api.delete(*where)
    eventually(lambda: api.get(*where) is None)
    succeeds(teardown(sandbox, unique))
    assert stored() is None and record_of(api, unique) is None


def test_a_secret_that_is_deleted_by_hand_no_longer_holds_the_record(run, sandbox, api, namespace, unique):
    succeeds(run())
    api.create(claim("data", namespace))
    succeeds(teardown(sandbox, unique))
    api.delete("v1", "Secret", f"slipway.{unique}.generated", "kube-system")
    assert kept(succeeds(teardown(sandbox, unique))) == {} and record_of(api, unique) is None


def test_the_records_own_namespace_stays_for_them(run, stored, sandbox, api, namespace, unique):
    succeeds(run(keys={"record_namespace": unique}))
    api.create(claim("data", namespace))
    succeeds(teardown(sandbox, unique))
    assert stored(unique) and "deletionTimestamp" not in api.get("v1", "Namespace", unique)["metadata"]


def test_a_plan_that_may_not_read_them_says_so(run, api):
    succeeds(run())
    rules = [{"apiGroups": ["*"], "resources": ["configmaps", "namespaces"], "verbs": ["get", "list", "watch"]}]
    plan = succeeds(run(check=True, kubeconfig=api.service_account_kubeconfig(rules)))["plan"]
    assert "component app: some of its values are in a Secret that this account may not read" in plan["notes"]


def test_they_stay_if_data_cannot_be_ruled_out(run, stored, in_use, proxy, unique):
    succeeds(run())
    first = in_use()
    proxy.respond(lambda request: request.path == "/api/v1/persistentvolumes", 403, times=None)
    reasons = kept(succeeds(teardown(proxy, unique)))
    assert "could not be ruled out" in reasons[f"Secret kube-system/slipway.{unique}.generated"]
    assert stored() == {"password": first}
