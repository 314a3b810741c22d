"""The steps that install a component, and that create, update or replace one object."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils._client.errors import Conflict, Forbidden, Invalid, NotServed
from ansible_collections.slipway.k8s.plugins.module_utils._errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.stages import Stage
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.apply.replacement import plan_replacement
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.apply.rollout import Postponed
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.change import Action
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.steps.flow import Deferred, drive
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.steps.writes import NeedsReplacement, PlanAgain

from tests.support.objects import (
    RBAC,
    claim,
    config_map,
    deployment,
    job,
    kept_by_annotation,
    manifest,
    namespace_object,
    owned_by,
    secret,
    service,
    stateful_set,
)
from tests.support.planning import Scene, Script, created, ours
from tests.support.platforms import component
from tests.support.widgets import Widgets

WIDGETS = Widgets(group="example.test")
CRD = "CustomResourceDefinition widgets.example.test"
OLD, NEW = config_map("settings", data={"colour": "red"}), config_map("settings", data={"colour": "blue"})


def webhook(backend):
    hooks = [{"name": "check.example.test", "clientConfig": {"service": {"namespace": "shop", "name": backend}}}]
    return manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "check", webhooks=hooks)


def refusal(message):
    return Invalid(message, {"code": 422, "message": message, "details": {"causes": [{"message": message}]}})


def upgrading(old, new, options=None, **keys):
    return Scene(**options or {}).installed(component("app", *old)).define(component("app", *new, **keys))


def object_plan(scene, seconds=5):
    return scene.planner.plan(scene.component(), scene.change(), Deadline(seconds))


# A component.


def test_a_component_goes_stage_by_stage_and_waits_once():
    objects = [WIDGETS.instance("w"), webhook("web"), job("seed"), deployment("web"), service("web"), OLD]
    objects += [manifest("v1", "ServiceAccount", "web"), WIDGETS.crd(), namespace_object("shop")]
    scene = Scene().define(component("app", *objects))
    script = Script(scene)
    script.play(scene.rollout().roll_out())
    assert script.lines[:-1] == [
        "create Namespace shop",
        f"create {CRD}",
        "create ServiceAccount web",
        "create ConfigMap settings",
        f"AwaitServed {CRD}",
        "create Service web",
        "create Deployment web",
        "create Job seed",
        "Watch Job seed",
        "Linger Deployment web",
        "create ValidatingWebhookConfiguration check",
        "create Widget w",
    ]
    assert script.lines[-1].startswith("AwaitReady ") and len(script.steps[-1].objects) == len(objects)


def test_a_second_run_changes_only_what_differs_and_waits_for_no_backend():
    rest = [service("web"), deployment("web"), webhook("web")]
    scene = upgrading([OLD, *rest], [NEW, *rest])
    script = Script(scene)
    script.play(scene.rollout().roll_out())
    assert script.lines == [
        "update ConfigMap settings",
        "keep Service web",
        "keep Deployment web",
        "keep ValidatingWebhookConfiguration check",
        "AwaitReady ConfigMap settings, Service web, Deployment web, ValidatingWebhookConfiguration check",
    ]


def test_what_an_earlier_call_has_applied_is_not_applied_again():
    scene = Scene().define(component("app", OLD, WIDGETS.crd()))
    script, rollout = Script(scene), scene.rollout()
    script.play(rollout.apply_through(Stage.DEFINITIONS))
    assert script.lines == [f"create {CRD}", f"AwaitServed {CRD}"]
    script.play(rollout.roll_out())
    assert script.lines[2:] == ["create ConfigMap settings", f"AwaitReady {CRD}, ConfigMap settings"]


def test_a_failure_names_its_object_and_stops_the_later_stages():
    scene = Scene().define(component("app", OLD, deployment("web")))
    script = Script(scene, {"create ConfigMap settings": [refusal("it is too large")]})
    with pytest.raises(SlipwayError, match=r"ConfigMap shop/settings.*: it is too large"):
        script.play(scene.rollout().roll_out())
    assert script.lines == ["create ConfigMap settings"]


def test_a_blocked_component_is_applied_and_not_awaited():
    scene = upgrading([OLD], [NEW])
    script, rollout = Script(scene), scene.rollout()
    rollout.is_blocked = True
    with pytest.raises(Postponed):
        script.play(rollout.roll_out())
    assert script.lines == ["update ConfigMap settings"]


def test_a_component_that_is_only_needed_is_checked_and_not_applied():
    scene = upgrading([OLD], [NEW])
    script = Script(scene)
    script.play(scene.rollout().verify())
    assert script.lines == ["AwaitReady ConfigMap settings"]
    with pytest.raises(SlipwayError, match="Service shop/web is not installed"):
        script.play(upgrading([OLD], [OLD, service("web")]).rollout().verify())


# One object.


@pytest.mark.parametrize("error", [PlanAgain(), NotServed("no route", {"code": 404})])
def test_an_object_that_turns_out_to_exist_is_read_and_planned_again(error):
    scene = Scene(created(config_map("settings", "shop"))).define(component("app", NEW))
    script = Script(scene, {"create ConfigMap settings": [error]})
    done = script.play(object_plan(scene))
    assert script.lines == ["create ConfigMap settings", "update ConfigMap settings"]
    assert (done.owned, done.note) == (False, "it existed before, so teardown will leave it")


def test_an_object_that_turns_out_to_be_another_platforms_is_refused():
    scene = Scene(ours(config_map("settings", "shop"), "other")).define(component("app", NEW, adopt=True))
    script = Script(scene, {"create ConfigMap settings": [PlanAgain()]})
    with pytest.raises(SlipwayError, match="it belongs to platform other"):
        script.play(object_plan(scene))
    assert script.lines == ["create ConfigMap settings"] and not scene.record.entries


def test_an_object_that_keeps_changing_gets_three_tries_after_the_deadline():
    scene = upgrading([OLD], [NEW])
    script = Script(scene, {"update ConfigMap settings": [PlanAgain()] * 9})
    with pytest.raises(SlipwayError, match="something else keeps changing it"):
        script.play(object_plan(scene, seconds=0))
    assert script.lines == ["update ConfigMap settings"] * 3


def test_an_update_that_the_server_refuses_as_immutable_becomes_a_replacement():
    scene = upgrading([OLD], [NEW], replace=True)
    immutable = [lambda step: NeedsReplacement("data cannot be changed", step.change)]
    script = Script(scene, {"update ConfigMap settings": immutable})
    done = script.play(object_plan(scene))
    assert script.lines == ["update ConfigMap settings", "replace ConfigMap settings"]
    assert (done.action, done.note) == (Action.REPLACE, "data cannot be changed; it is absent for a moment")


# A port that is taken.

TAKEN = refusal("Invalid value: 30080: provided port is already allocated")


def exposed(name, port=30080):
    return service(name, type="NodePort", ports=[{"port": 80, "nodePort": port}])


@pytest.mark.parametrize(
    ("is_forecast", "lines"),
    [
        (False, ["create Service new", "delete Service old", "create Service new"]),
        (True, ["create Service new", "delete Service old"]),
    ],
)
def test_a_predecessor_that_has_left_the_definition_makes_way(is_forecast, lines):
    scene = upgrading([exposed("old"), exposed("other", 30081)], [exposed("new")], replace=True)
    script = Script(scene, {"create Service new": [TAKEN]}, is_forecast)
    done = script.play(object_plan(scene))
    assert script.lines == lines and done.note == "it takes the place of Service shop/old, with a gap in service"
    assert {key.name for key in scene.record.entries} == {"new", "other"}


def test_a_holder_that_moves_to_another_port_is_waited_for():
    scene = upgrading([exposed("old")], [exposed("new"), exposed("old", 30081)])
    script = Script(scene, {"create Service new": [TAKEN]})
    assert script.play(object_plan(scene)).note == "once Service shop/old has let go of what it needs"
    assert script.lines == ["create Service new"] * 2


@pytest.mark.parametrize(
    ("holder", "keys", "options", "words"),
    [
        (exposed("old"), {}, {}, "To delete that first, set `replace: true`"),
        (exposed("old"), {"replace": True}, {"prune": False}, "this run does not prune it"),
        (kept_by_annotation(exposed("old")), {"replace": True}, {}, "it stays, because it is annotated to be kept"),
        (exposed("old", 30081), {"replace": True}, {}, "^Invalid value: 30080: provided port is already allocated$"),
    ],
)
def test_a_holder_that_may_not_go_is_not_deleted(holder, keys, options, words):
    scene = upgrading([holder], [exposed("new")], options, **keys)
    script = Script(scene, {"create Service new": [TAKEN] * 2})
    with pytest.raises(SlipwayError, match=words):
        script.play(object_plan(scene))
    assert set(script.lines) == {"create Service new"}


# A replacement.


def database(size="1Gi", **spec):
    template = {"metadata": {"name": "data"}, "spec": claim("data", resources={"requests": {"storage": size}})["spec"]}
    return stateful_set("db", volumeClaimTemplates=[template], **spec)


def replacement(scene):
    """The one step that its plan must have."""
    script = Script(scene)
    script.play(plan_replacement(scene.context, scene.component(), scene.change(), "it is fixed", scene.run.brief()))
    [step] = script.steps
    return step


@pytest.mark.parametrize(
    ("old", "new", "propagation", "note"),
    [
        (OLD, NEW, "Background", "it is fixed; it is absent for a moment"),
        (job("j"), job("j", script="date"), "Foreground", "it is fixed"),
        (database(), database(serviceName="new"), "Foreground", "it is fixed; its Pods stop before the new ones start"),
        (database(), database("2Gi"), "Orphan", "spec.volumeClaimTemplates cannot be changed; its Pods stay"),
        (
            service("web"),
            service("web", clusterIP="None"),
            "Background",
            "it is fixed; it is unreachable meanwhile, and may get a new address",
        ),
    ],
)
def test_how_each_kind_is_replaced(old, new, propagation, note):
    step = replacement(upgrading([old], [new], replace=True))
    assert (step.propagation, step.change.note, step.body) == (propagation, note, step.change.desired.body)


def test_a_larger_claim_template_grows_the_claims_that_were_made_from_it():
    scene = upgrading([database()], [database("2Gi")], replace=True)
    scene.cluster.put(*(created(claim(name, "shop")) for name in ("data-db-0", "data-db-1", "data-db-other")))
    growth = [(change.key.name, change.after["spec"]["resources"]["requests"]) for change in replacement(scene).growth]
    assert growth == [("data-db-0", {"storage": "2Gi"}), ("data-db-1", {"storage": "2Gi"})]


def test_a_replacement_lists_what_goes_along():
    scene = upgrading([OLD], [NEW], replace=True)
    scene.cluster.put(created(owned_by(scene.live("ConfigMap", "settings"), secret("cache", "shop"))))
    assert [str(change) for change in replacement(scene).change.along] == [
        "app: delete Secret shop/cache (with ConfigMap shop/settings)"
    ]


@pytest.mark.parametrize(
    ("old", "new", "keys", "words"),
    [
        (OLD, NEW, {}, "To delete and re-create the object, set `replace: true`"),
        (database(), database("2Gi"), {}, "To re-create it while its Pods stay, and grow its claims"),
        (kept_by_annotation(OLD), NEW, {"replace": True}, "it is to be kept"),
        (OLD, kept_by_annotation(NEW), {"replace": True}, "it is to be kept"),
        (claim("data"), claim("data", storageClassName="b"), {"replace": True}, "it holds data"),
        (namespace_object("a"), namespace_object("a"), {"replace": True, "discard": "*"}, "everything in it would be"),
        (WIDGETS.crd(), WIDGETS.crd(), {"replace": True, "discard": "*"}, "everything in it would be"),
    ],
)
def test_what_is_not_replaced(old, new, keys, words):
    with pytest.raises(SlipwayError, match=words):
        replacement(upgrading([old], [new], **keys))


def test_discard_lets_a_claim_be_replaced():
    keys = {"replace": True, "discard": ["PersistentVolumeClaim"]}
    [deletion] = replacement(upgrading([claim("data")], [claim("data", storageClassName="b")], **keys)).deletions
    assert deletion.discard == ("PersistentVolumeClaim",)


def test_an_object_that_existed_before_is_not_replaced():
    scene = Scene(created(config_map("settings", "shop"))).define(component("app", NEW, replace=True))
    scene.record.added.clear()
    with pytest.raises(SlipwayError, match="the object existed before this platform"):
        replacement(scene)


def test_the_owner_of_a_kept_object_is_not_replaced():
    role = manifest(RBAC, "Role", "reader", rules=[])
    scene = upgrading([role], [role], replace=True)
    scene.cluster.put(created(owned_by(scene.live("Role", "reader"), kept_by_annotation(secret("key", "shop")))))
    with pytest.raises(SlipwayError, match="it is not replaced because it owns Secret shop/key, which is kept"):
        replacement(scene)


@pytest.mark.parametrize("error", [refusal("Required value"), Forbidden("a policy denied the request", {"code": 403})])
def test_nothing_is_deleted_for_a_successor_that_would_be_refused(error):
    scene = upgrading([OLD], [NEW], replace=True)
    scene.run.dry_runs.refusal = error
    with pytest.raises(SlipwayError, match="its successor would be refused"):
        replacement(scene)


@pytest.mark.parametrize("error", [Conflict("it already exists", {"code": 409}), TAKEN])
def test_the_old_object_does_not_count_against_its_successor(error):
    scene = upgrading([exposed("web")], [exposed("web")], replace=True)
    scene.run.dry_runs.refusal = error
    assert replacement(scene).change.action is Action.REPLACE


# A CRD.


def dropping_a_version():
    old = Widgets(group="example.test", versions=("v1alpha1", "v1"))
    scene = upgrading([old.crd()], [WIDGETS.crd()])
    scene.live("CustomResourceDefinition", old.crd_name)["status"] = {"storedVersions": ["v1alpha1"]}
    return scene


def storage_of(crd):
    return {version["name"]: version["storage"] for version in crd["spec"]["versions"]}


def test_a_stored_version_is_dropped_only_after_its_instances_are_migrated():
    scene = dropping_a_version()
    script = Script(scene)
    done = script.play(object_plan(scene))
    assert script.lines == [f"update {CRD} for now", "migrate to v1", f"update {CRD}"]
    assert storage_of(script.steps[0].interim) == {"v1": True, "v1alpha1": False}
    assert storage_of(done.after) == {"v1": True} and done.irreversible == "its instances leave v1alpha1"


def test_a_failed_migration_leaves_both_versions():
    scene = dropping_a_version()
    script = Script(scene, {"migrate to v1": [SlipwayError("an instance was refused")]})
    with pytest.raises(SlipwayError, match="an instance was refused"):
        script.play(object_plan(scene))
    assert storage_of(scene.live("CustomResourceDefinition", WIDGETS.crd_name)) == {"v1": True, "v1alpha1": False}


def test_a_forecast_lists_the_migration_and_expects_the_final_crd():
    listed = []

    def forecast(step):
        if isinstance(step, Deferred):
            listed.append(step.change.operation.id)
            return step.expected
        return step.change

    assert storage_of(drive(object_plan(dropping_a_version()), forecast).after) == {"v1": True}
    assert listed == ["migrate/widgets.example.test/v1alpha1/v1"]


def test_a_crd_that_two_components_have_is_applied_once():
    scene = Scene().define(component("app", WIDGETS.crd()))
    script, plans = Script(scene), [object_plan(scene), object_plan(scene)]
    assert [script.play(plan).action for plan in plans] == [Action.CREATE, Action.NONE]
    assert script.lines == [f"create {CRD}"]
