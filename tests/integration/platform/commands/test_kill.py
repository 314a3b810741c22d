"""SIGKILL of ansible-playbook itself. The model test cuts runs off at random points."""

import contextlib
import os
import signal
import sys
import threading
import time
from pathlib import Path

import pytest

from tests.support.ansible import start_playbook
from tests.support.objects import RBAC, config_map, live, manifest, secret
from tests.support.platforms import component, install, platform, record_of, succeeds, teardown
from tests.support.waiting import eventually
from tests.support.widgets import WidgetController, Widgets

LEASE = "coordination.k8s.io/v1", "Lease"


def kill_at_write(proxy, number, playbook, variables):
    """Kill only ansible-playbook itself, as that write is on its way. Returns once its workers have gone too."""
    since, reached = len(proxy.requests), threading.Event()

    def is_due(request):
        return sum(it.is_write for it in proxy.requests[since:]) >= number

    with start_playbook(proxy, playbook, variables) as process:
        proxy.before(is_due, lambda request: (os.kill(process.pid, signal.SIGKILL), reached.set()))
        output = process.communicate(timeout=120)[0]
    assert reached.is_set(), output
    # Well inside the lock's life, so `forget_lock` skips only time in which nothing writes.
    eventually(lambda: not workers_of(process), timeout=5)
    eventually(lambda: all(it.status for it in proxy.requests[since:] if it.is_write), timeout=5)
    proxy.clear()


def workers_of(playbook):
    """They may have left its output and its session, but as forks they keep its command line."""
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if os.fsencode(playbook.task_log.parent) in path.read_bytes():
                found.append(path.parent.name)
    return found


def forget_lock(api, name, home):
    """As if it had expired, which has a test of its own."""
    if api.get(*LEASE, f"slipway.{name}", home):
        api.patch(*LEASE, f"slipway.{name}", home, {"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}})


@pytest.mark.parametrize(("playbook", "write"), [("install", 12), ("teardown", 5)])
def test_a_kill_leaves_no_orphan_and_touches_no_stranger(proxy, api, namespace, unique, playbook, write):
    kind, own = Widgets(), f"{unique}-own"
    strangers = [api.create(config_map("stranger", namespace)), api.create(secret("stranger", namespace, a="b"))]
    api.create(config_map("older", namespace, {"theirs": "1"}))
    ours = {
        "base": [kind.crd(), manifest(RBAC, "ClusterRole", unique, rules=[]), config_map("older", namespace)],
        "left": [*(config_map(f"c{n}", namespace) for n in range(6)), secret("s", namespace, a="value")],
        "right": [kind.instance("w1", namespace), kind.instance("w2", own), config_map("c", own)],
        "last": [kind.instance("w3", namespace), manifest("v1", "ServiceAccount", "a", own)],
    }
    needs = {"base": [], "left": ["base"], "right": ["base"], "last": ["left", "right"]}
    components = [component(name, *objects, needs=needs[name]) for name, objects in ours.items()]
    components[0] |= {"namespace": own, "create_namespace": True}
    definition = platform(unique, namespace, *components)
    everything = [obj for objects in ours.values() for obj in objects]

    with WidgetController(api, kind, ready_after=0.05, finalizer=True, drain_after=0.05):
        if playbook == "teardown":
            succeeds(install(proxy, definition))
            variables = {"platform_name": unique, "teardown_preflight": False}
            kill_at_write(proxy, write, "teardown", variables)
        else:
            variables = {"install_platform": definition, "install_preflight": False}
            kill_at_write(proxy, write, "install", variables)
        forget_lock(api, unique, "kube-system")
        succeeds(install(proxy, definition))
        assert all(live(api, obj) for obj in everything)
        assert not succeeds(install(proxy, definition))["changed"]
        succeeds(teardown(proxy, unique))

    assert [obj["metadata"]["name"] for obj in everything if live(api, obj)] == ["older"]
    assert live(api, config_map("older", namespace))["data"]["theirs"] == "1"
    assert api.get("v1", "Namespace", own) is None and api.get(*LEASE, f"slipway.{unique}", "kube-system") is None
    assert [live(api, obj) for obj in strangers] == strangers
    remembered = [obj["name"] for it in (record_of(api, unique) or {}).get("components", []) for obj in it["objects"]]
    assert remembered in ([], ["older"])


def test_a_killed_module_stops_and_the_next_run_takes_over(proxy, api, namespace, unique, widgets, tmp_path):
    """Case 25, with the module in a process of its own, which outlives ansible-playbook."""
    python = tmp_path / "python"
    python.write_text(f'#!/bin/sh\necho $$ >{tmp_path}/pid\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    steps = [component("one", config_map("a")), component("two", widgets.instance("w"))]
    definition = platform(unique, namespace, *steps, component("three", config_map("c")))
    with start_playbook(
        proxy, "install", {"install_platform": definition, "ansible_python_interpreter": python}
    ) as run:
        assert any("two: " in line and "no controller" in line for line in run.stdout)
        os.kill(run.pid, signal.SIGKILL)
        eventually(lambda: not is_running(int((tmp_path / "pid").read_text())), timeout=10)
    lease = api.get(*LEASE, f"slipway.{unique}", "kube-system")

    with WidgetController(api, widgets):
        time.sleep(0.5)  # a module that lived on would now go on to the third step
        assert live(api, config_map("c"), namespace) is None
        second = succeeds(install(proxy, definition))
    if lease:  # a module that has the time frees the lock itself
        assert lease["spec"]["leaseDurationSeconds"] < 15
        assert any(lease["spec"]["holderIdentity"] in line for line in second["history"])
    assert [len(it["objects"]) for it in record_of(api, unique)["components"]] == [1, 1, 1]


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
