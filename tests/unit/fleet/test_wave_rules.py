"""Who may start, when a run stops, and where a host's plan is found."""

import json
import random

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._errors import InputError
from ansible_collections.slipway.k8s.plugins.module_utils._platform.review.saved_plan import FORMAT, sealed
from ansible_collections.slipway.k8s.plugins.plugin_utils._action.plans import (
    forget_earlier_plan,
    own_file,
    read_approved_plan,
)
from ansible_collections.slipway.k8s.plugins.plugin_utils._fleet import waves
from ansible_collections.slipway.k8s.plugins.plugin_utils._fleet.waves import Survey

from tests.support.dependencies import files_in


@pytest.mark.parametrize(
    ("one", "other", "is_duplicate"),
    [
        (("p", "u", "a"), ("p", "u", "b"), True),  # two addresses of one cluster
        (("p", "u", "a"), ("q", "u", "a"), False),
        (("p", "u", "a"), ("p", "v", "a"), False),  # each SSH host has a cluster at 127.0.0.1
        (("p", "", "a"), ("p", "", "a"), True),  # a tenant may not read kube-system
        (("p", "", "a"), ("p", "", "b"), False),
        (("p", "", "a"), ("p", "u", "a"), True),
    ],
)
def test_two_hosts_on_one_cluster(one, other, is_duplicate):
    hosts = {name: Survey(it[0], uid=it[1], address=it[2]) for name, it in (("one", one), ("other", other))}
    assert bool(waves.begin(hosts, 9, 0).stopped) == is_duplicate


@pytest.mark.parametrize(
    ("last", "others_have_plans", "most", "started"),
    [
        ({"error": "no answer"}, False, 0, "abc"),  # it fails in its own wave, which is the last
        ({"error": "no answer"}, True, 0, ""),
        ({"error": "no answer"}, True, 1, "abc"),
        ({"error": "dropped", "is_dropped": True}, False, 0, ""),
        ({"has_plan": False}, True, 0, ""),
        ({"error": "no connection", "is_fatal": True}, False, 9, ""),
    ],
)
def test_what_the_check_of_the_last_host_means_for_the_others(last, others_have_plans, most, started):
    hosts = {name: Survey("p", uid=name, has_plan=others_have_plans) for name in "ab"}
    progress = waves.begin({**hosts, "c": Survey("p", uid="c", **last)}, most, 0)
    for host in "abc":
        progress.start_wave([host], [])
    assert "".join(host for wave in progress.waves for host in wave) == started
    assert waves.standing("c", progress, None).result == "failed"


@pytest.mark.parametrize("seed", range(50))
def test_a_wave_starts_exactly_while_the_failures_before_it_are_allowed(seed):
    chance = random.Random(seed)
    planned = [[f"{wave}-{it}" for it in range(chance.randint(1, 4))] for wave in range(5)]
    failing, most = {host for wave in planned for host in wave if chance.random() < 0.2}, chance.randint(0, 3)
    progress = waves.begin({host: Survey("p", uid=host) for wave in planned for host in wave}, most, 0)
    for wave in planned:
        progress.start_wave(wave, [host for last in progress.waves[-1:] for host in last if host in failing])
    before = [sum(host in failing for wave in planned[:number] for host in wave) for number in range(5)]
    assert progress.waves == [wave for wave, count in zip(planned, before, strict=True) if count <= most]


def test_a_host_that_left_no_outcome_has_failed():
    progress = waves.begin({"a": Survey("p")}, 0, 0)
    progress.start_wave(["a"], [])
    assert waves.standing("a", progress, None).is_failure


def plan_for(platform):
    return sealed(
        {"format": FORMAT, "platform": platform, "action": "install", "cluster": {}, "approval": {}, "changes": []}
    )


def among(folder, host, *others, **variables):
    return files_in(folder, {"inventory_hostname": host, "ansible_play_hosts_all": [host, *others], **variables})


@pytest.mark.parametrize(
    ("host", "given", "written"),
    [
        ("prod", "plan.json", "plan.prod.json"),
        ("a", "plan.json", "plan.a.json"),
        ("prod", "production/plan.json", "production/plan.prod.json"),
        ("prod", "plans/prod.json", "plans/prod.json"),
        ("eu.example.com", "plan", "plan.eu.example.com"),
    ],
)
def test_an_install_finds_the_file_that_the_plan_has_written(tmp_path, monkeypatch, host, given, written):
    monkeypatch.chdir(tmp_path)
    assert own_file(given, among(tmp_path, host, "other")) == written
    (tmp_path / written).parent.mkdir(exist_ok=True)
    (tmp_path / given).write_text(json.dumps(plan_for("older")))
    (tmp_path / written).write_text(json.dumps(plan_for("own")))
    assert read_approved_plan(given, among(tmp_path, host))["platform"] == "own"  # as under --limit
    forget_earlier_plan(among(tmp_path, host, plan_file=given))
    assert not (tmp_path / written).exists()


@pytest.mark.parametrize(
    ("host", "message"), [("failed", "its plan has failed"), ("new", "there are plans only for format, failed")]
)
def test_an_artifact_approves_only_the_hosts_that_it_has_a_plan_for(tmp_path, host, message):
    artifact = {"format": plan_for("own"), "failed": {"result": "failed"}}
    assert read_approved_plan(json.dumps(artifact), among(tmp_path, "format"))["platform"] == "own"
    with pytest.raises(InputError, match=f"host {host} has no approved plan: {message}"):
        read_approved_plan(artifact, among(tmp_path, host))
