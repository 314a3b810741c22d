"""The first release's operator hands over to this one, in mid-Trial."""

import json

from tests.support.admission import Installation, macs_of, networked_pod, opted_in_namespace, refusal_of
from tests.support.ansible import run_playbook
from tests.support.api import Api
from tests.support.managers import EVERYTHING, hooked_factory
from tests.support.operator_trials import PretendKubelet, Trials, last_condition, observed, trial_crd
from tests.support.proxy import FaultProxy
from tests.support.releases import FIRST_RELEASE, check_out
from tests.support.waiting import eventually

ADDRESSES = ["02:00:00:00:00:00", "02:00:00:00:00:01"]


def anchor_with(release, sandbox, hooks, folder):
    options = (
        {"manager": it.manager_option, "mutating": [it.name], "services": [f"{it.namespace}/{it.name}"]} for it in hooks
    )
    play = {"hosts": "localhost", "gather_facts": False, "tasks": [{"slipway.k8s.webhook_owner": it} for it in options]}
    (folder / "anchor.yml").write_text(json.dumps([play]))
    run = run_playbook(sandbox, folder / "anchor.yml", env={"ANSIBLE_COLLECTIONS_PATH": release / "collections"})
    assert run.rc == 0, run.output


def test_trials_anchors_and_claims_are_carried_on(fresh_sandbox, tmp_path):
    first_release = check_out(FIRST_RELEASE, tmp_path)
    api = Api(fresh_sandbox)
    api.create(trial_crd())
    trials, home = Trials(api, api.create_namespace()), opted_in_namespace(api)
    with (
        FaultProxy(fresh_sandbox) as proxy,
        Installation(api, mac_pool="-".join(ADDRESSES), trials=True) as installation,
        hooked_factory(api) as make_hooked,
    ):
        kubelet, settings = PretendKubelet(trials, proxy), {"through": proxy, "kubeconfig": proxy.kubeconfig}
        old = installation.start(release=first_release, **settings)
        installation.configure()
        kept, dropped = (make_hooked().create_all() for _ in range(2))
        anchor_with(first_release, fresh_sandbox, [kept, dropped], tmp_path)
        holder = api.create(networked_pod(home, name="holder"))
        [taken] = macs_of(holder)
        eventually(lambda: "slipway.dev/holder-uid" in installation.claims()[taken]["metadata"]["annotations"])

        trials.create("finished", retainRun=True)
        kubelet.run("finished", "loss=2")
        finished = trials.reach("finished", "Succeeded")["status"]
        rotated, rest = kubelet.stamped("loss=1"), kubelet.stamped("loss=5")
        logs = {"running": rotated + rest, "diverging": kubelet.stamped("loss=0.4", "loss=nan")}
        pods = {}
        for name, log in logs.items():  # the first release admitted this goal
            trials.create(name, objective={"type": "minimize", "objectiveMetricName": "loss", "goal": "90%"})
            pods[name] = kubelet.next_pod(name)
            kubelet.serve(pods[name], log)
            kubelet.set_state(pods[name], train=None)
        eventually(lambda: all(map(trials.progress, logs)))
        assert "steps" not in trials.progress("running")
        claim, secret = installation.claims()[taken], installation.secret()["data"]

        kubelet.serve(pods["running"], rest + kubelet.stamped("loss=3"))
        new = installation.start(**settings)
        assert old.terminate() == 0
        new.wait_leading("trials")

        for pod in pods.values():
            kubelet.set_state(pod, train=0)
        done = trials.reach("running", "Succeeded")
        assert observed(done) == {"loss": ("1", "5", "3")}
        assert "missed" not in last_condition(done)["message"]
        assert observed(trials.reach("diverging", "MetricsUnavailable")) == {"loss": ("0.4", "0.4", "unavailable")}
        assert (trials.get("finished")["status"], bool(trials.job("finished"))) == (finished, True)
        assert sum(it.method == "POST" and it.path.endswith("/jobs") for it in proxy.requests) == 3

        assert "is already" in refusal_of(api.create, networked_pod(home, taken))
        assert {taken, *macs_of(api.create(networked_pod(home)))} == set(ADDRESSES)
        assert (installation.claims()[taken], installation.secret()["data"]) == (claim, secret)
        api.delete("v1", "Pod", "holder", home)
        eventually(lambda: taken not in installation.claims(), 60)

        dropped.delete_manager()
        eventually(lambda: not dropped.remains(), 90)
        assert kept.remains() == EVERYTHING
