"""The safe defaults, the waves and the soak. The hosts share one control plane, and have a platform each."""

import json
import re

import pytest

from tests.support.ansible import run_playbook
from tests.support.fleets import Fleet, closing_table, detail_of
from tests.support.objects import claim, config_map
from tests.support.platforms import component, platform, record_of
from tests.support.projects import artifacts
from tests.support.proxy import FaultProxy
from tests.support.ssh import SshHost
from tests.support.widgets import Widgets, set_ready

OWN = config_map("{{ inventory_hostname }}", data={"size": "is {{ size }}"})


@pytest.fixture
def fleet(sandbox, tmp_path, unique, namespace):
    def fleet(hosts, *components, **keys):
        name = unique + "-{{ suffix | default(inventory_hostname) }}"
        return Fleet(sandbox, tmp_path, hosts, platform(name, namespace, *components or [component("c", OWN)], **keys))

    return fleet


@pytest.fixture
def served(api, namespace):
    return lambda: {it["metadata"]["name"] for it in api.list("v1", "ConfigMap", namespace, "slipway.dev/platform")}


def test_a_wave_finishes_and_no_further_one_starts_after_a_failure(fleet, served):
    hosts = fleet({"b": {}, "a": {"size": 1}, "c": {}, "d": {"size": 1}})
    run = hosts.run("install", rc=2, slipway_serial=3)
    assert closing_table(run) == {"a": "done", "b": "failed", "c": "failed", "d": "not started"}
    assert "'size' is undefined" in detail_of(run, "b") and served() == {"a"}
    assert "No further wave was started, because b, c failed, and `slipway_max_failures` is 0" in run.output
    assert run.output.index("CLUSTER ") > run.output.rindex("fatal: ")

    # The first wave fails as a whole, which would end any other playbook.
    run = hosts.run("install", "--limit", "b,d", rc=2, slipway_serial=1, slipway_max_failures=1)
    assert closing_table(run) == {"b": "failed", "d": "done"} and served() == {"a", "d"}


def test_a_canary_that_ansible_drops_before_its_check_counts_as_failed(fleet, served):
    run = fleet({"a": {"ansible_connection": "{{ misspelt }}"}, "b": {}}).run("install", rc=2, size=1, slipway_serial=1)
    assert closing_table(run) == {"a": "failed", "b": "not started"} and served() == set()


def test_two_hosts_with_one_platform_on_one_cluster_are_refused(fleet, served, sandbox):
    with FaultProxy(sandbox) as another_address:
        one, other = ({"kubeconfig": str(it.kubeconfig)} for it in (sandbox, another_address))
        hosts = {
            "fine": {"slipway_connection": one},
            "east": {"slipway_connection": one, "suffix": "x"},
            "west": {"slipway_connection": other, "suffix": "x"},
        }
        run = fleet(hosts).run("install", rc=2, size=1, slipway_serial=1, slipway_max_failures=5)
    assert closing_table(run) == {"fine": "not started", "east": "failed", "west": "failed"}
    assert "the hosts east, west all have platform" in detail_of(run, "east") and served() == set()


def test_a_host_without_a_connection_is_refused_among_hosts_that_have_one(fleet, served, sandbox):
    hosts = fleet({"prod": {"slipway_connection": {"kubeconfig": str(sandbox.kubeconfig)}}, "staging": {}})
    run = hosts.run("install", rc=2, size=1, slipway_serial=1)
    assert closing_table(run) == {"prod": "not started", "staging": "failed"}
    alone = hosts.run("install", rc=2, size=1, slipway_hosts="staging")
    assert "staging has no `slipway_connection`, although prod has one" in alone.output and served() == set()
    assert re.findall(r"^PLAY \[.*\]", alone.output, re.MULTILINE) == ["PLAY [Install a platform]"]


def test_a_run_that_matches_no_host_fails(fleet):
    hosts = fleet({"a": {}, "b": {}})
    for playbook, args, variables, message in [
        ("install", [], {"slipway_hosts": "clutsers"}, "matches no host; did you mean 'clusters'?"),
        ("plan", ["--limit", "b"], {"slipway_hosts": "a"}, "--limit b leaves none of the hosts"),
    ]:
        with hosts.start(playbook, *args, **variables) as process:
            run = process.finish()
        assert run.rc and message in " ".join(run.output.split())


def test_several_hosts_never_run_without_the_checks(fleet, sandbox, served):
    hosts = fleet({"a": {}, "b": {}})
    imported = [{"import_playbook": "slipway.k8s.install", "vars": {"slipway_hosts": "clusters", "size": 1}}]
    run = run_playbook(
        sandbox, imported, {"platform_file": hosts.folder / "platform.yml"}, ["-i", hosts.folder / "hosts.yml"]
    )
    assert run.rc and "it must be given with -e" in " ".join(run.output.split()) and served() == set()


def test_a_wave_must_stay_ready_and_a_rollback_is_told_from_a_failure(fleet, api, namespace, unique, served):
    kind = Widgets()
    api.create(kind.crd())
    widgets = {name: set_ready(api, api.create(kind.instance(name, namespace))) for name in "abc"}
    awaited = {"api_version": kind.api_version, "kind": "Widget", "name": "{{ inventory_hostname }}"}
    hosts = fleet({name: {} for name in "abc"}, component("c", OWN, wait_for=[awaited]))

    # With one fork, b is watched only because its watch does not wait for a's to end.
    turns_unready = "Wait for the end of the soak", lambda: set_ready(api, widgets["b"], False, message="out of memory")
    soaked = {"size": 1, "slipway_serial": 2, "slipway_soak": "4s"}
    run = hosts.run("install", "--forks", 1, rc=2, at=turns_unready, **soaked)
    assert closing_table(run) == {"a": "done", "b": "failed", "c": "not started"} and served() == {"a", "b"}
    assert "did not stay ready for 4s" in detail_of(run, "b") and "out of memory" in detail_of(run, "b")
    assert "[a] it has stayed ready" in run.output
    assert {host: it["result"] for host, it in artifacts(run)["slipway"].items()} == {"a": "succeeded", "b": "failed"}

    unbound = component("c", OWN, claim("{{ inventory_hostname }}"), timeout=1)
    run = fleet({"a": {}, "c": {}}, unbound, on_failure="rollback").run("install", rc=2, size=2, slipway_serial=1)
    assert closing_table(run) == {"a": "rolled back", "c": "not started"} and record_of(api, f"{unique}-c") is None


def test_a_host_over_ssh_is_checked_and_soaked_and_an_unreachable_one_stops_the_run(fleet, sandbox, served):
    connection = {"slipway_connection": {"kubeconfig": str(sandbox.kubeconfig)}, "size": 1}
    with SshHost() as remote:
        locked_out = {**remote.variables, "ansible_user": "nobody-of-this-name"}
        hosts = fleet({"far": remote.variables, "dark": locked_out, "near": {}})
        hosts.run("plan", rc=4, plan_file="plan.json", plan_summary="fleet.md", **connection)
        assert "| `dark` | **could not be planned** |" in (hosts.folder / "fleet.md").read_text()
        plans = {name: json.loads((hosts.folder / f"plan.{name}.json").read_text()) for name in ("far", "near")}
        approved = {"install_approved_plan": plans, "slipway_serial": 1, "slipway_soak": 1, **connection}
        run = hosts.run("install", "--limit", "far,near", **approved)
        assert closing_table(run) == {"far": "done", "near": "done"} and "[far] it has stayed ready" in run.output
        run = hosts.run("teardown", "--limit", "dark,near", rc=2, slipway_serial=1, **connection)
    assert closing_table(run) == {"dark": "failed", "near": "not started"} and served() == {"far", "near"}
    assert "unreachable" in detail_of(run, "dark")


@pytest.mark.parametrize(
    ("playbook", "variables", "name"),
    [("operator", {}, "slipway-operator"), ("bootstrap", {"gitops_state": "absent", "gitops_name": "edge"}, "edge")],
)
def test_the_roles_that_make_their_own_platform_are_checked_too(fleet, playbook, variables, name):
    run = fleet({"a": {}, "b": {}}).run(playbook, "--check", rc=2, **variables)
    assert f"the hosts a, b all have platform {name} on the same cluster" in detail_of(run, "a")
