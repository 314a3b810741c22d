"""The steps that run a chart's hooks."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.objects import key_of
from ansible_collections.slipway.k8s.plugins.module_utils._errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils._platform.helm.hook_planner import HookPlanner
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.steps.flow import drive
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.format import HOOK, Entry

from tests.support.charts import hook
from tests.support.objects import claim, config_map, job, kept_by_annotation, manifest, owned_by, secret
from tests.support.planning import Scene, Script, created, ours

MIGRATE, SETTINGS = job("migrate", "shop"), config_map("settings", "shop")
ACCOUNT = manifest("v1", "ServiceAccount", "migrate", "shop")
RUNNING = ["put Job migrate", "AwaitTarget Job migrate"]


def before(obj, policy=None, weight=None):
    return hook(obj, "pre-install,pre-upgrade", weight, policy)


def planned(hooks, *live, adopt=False, **entry):
    scene = Scene(*live)
    scene.record.set_component("app")
    for body in hooks:
        scene.record.put(Entry(key_of(body), body["apiVersion"], "app", role=HOOK, **entry))
    return scene, HookPlanner(scene.context, "app", (), adopt).run(hooks, "pre-upgrade", scene.run.brief())


def lines_of(hooks, *live, **more):
    scene, plan = planned(hooks, *live, **more)
    script = Script(scene)
    script.play(plan)
    return script.lines


def test_the_hooks_of_the_event_run_by_weight_then_by_name_and_then_as_helm_lists_them():
    late, other = before(config_map("late", "shop"), weight=5), hook(secret("other", "shop"), "post-upgrade")
    hooks = [late, before(ACCOUNT), other, before(MIGRATE), before(SETTINGS, weight=-1), before(job("backup", "shop"))]
    assert lines_of(hooks) == [
        "put ConfigMap settings",
        "put Job backup",
        "AwaitTarget Job backup",
        "put ServiceAccount migrate",
        *RUNNING,
        "put ConfigMap late",
    ]


def test_hooks_that_have_succeeded_are_deleted_only_after_the_last():
    hooks = [before(ACCOUNT, "hook-succeeded"), before(MIGRATE, "hook-succeeded")]
    assert lines_of(hooks) == [
        "put ServiceAccount migrate",
        *RUNNING,
        "delete Job migrate",
        "delete ServiceAccount migrate",
    ]


@pytest.mark.parametrize(
    ("policy", "deleted"), [("hook-succeeded", []), ("hook-failed", ["delete Job migrate"]), (None, [])]
)
def test_a_failed_hook_stops_the_later_ones(policy, deleted):
    scene, plan = planned([before(ACCOUNT, "hook-succeeded"), before(MIGRATE, policy), before(SETTINGS, weight=1)])
    script = Script(scene, {"AwaitTarget Job migrate": [SlipwayError("it has failed")]})
    with pytest.raises(SlipwayError, match="pre-upgrade hook: it has failed"):
        script.play(plan)
    assert script.lines == ["put ServiceAccount migrate", *RUNNING, *deleted, "delete ServiceAccount migrate"]


@pytest.mark.parametrize(
    ("body", "more", "lines"),
    [
        (before(SETTINGS), {}, ["delete ConfigMap settings", "put ConfigMap settings"]),
        (before(SETTINGS, "hook-failed"), {}, ["put ConfigMap settings"]),
        (before(MIGRATE, "hook-failed"), {}, ["delete Job migrate", *RUNNING]),
        (kept_by_annotation(before(MIGRATE)), {}, ["delete Job migrate", *RUNNING]),
        (kept_by_annotation(before(SETTINGS, "before-hook-creation,hook-succeeded")), {}, ["put ConfigMap settings"]),
        (before(claim("data", "shop"), "before-hook-creation,hook-succeeded"), {}, ["put PersistentVolumeClaim data"]),
        (before(secret("db", "shop")), {"credentials": ["password"]}, ["put Secret db"]),
    ],
)
def test_what_an_earlier_run_left_is_deleted_first_unless_it_holds_something(body, more, lines):
    assert lines_of([body], ours(body), **more) == lines


def test_a_job_that_owns_data_is_not_deleted_in_order_to_run_again():
    earlier = ours(before(MIGRATE))
    with pytest.raises(SlipwayError, match="cannot run again, because it owns PersistentVolumeClaim shop/data"):
        lines_of([before(MIGRATE)], earlier, created(owned_by(earlier, claim("data", "shop"))))


@pytest.mark.parametrize(
    ("live", "adopt", "words"),
    [
        (created(SETTINGS), False, "exists and is not ours"),
        (ours(SETTINGS, "other"), True, "belongs to platform other"),
    ],
)
def test_somebody_elses_object_of_that_name_is_refused(live, adopt, words):
    with pytest.raises(SlipwayError, match=words):
        lines_of([before(SETTINGS)], live, adopt=adopt)


def test_adopt_takes_a_strangers_object_over():
    lines = lines_of([before(SETTINGS)], created(SETTINGS), adopt=True)
    assert lines == ["delete ConfigMap settings", "put ConfigMap settings"]


def test_a_forecast_gets_one_change_for_each_hook_and_no_other_step():
    _scene, plan = planned([before(ACCOUNT), before(MIGRATE, "hook-succeeded")])
    listed = []
    drive(plan, lambda step: listed.append(str(step.change)))
    assert listed == [
        "app: run the pre-upgrade hook ServiceAccount shop/migrate",
        "app: run the pre-upgrade hook Job shop/migrate",
    ]
