"""The steps that remove one component, and what they leave in the record."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.objects import with_metadata
from ansible_collections.slipway.k8s.plugins.module_utils._errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.live import LiveObjects
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.removal.component_decisions import (
    ComponentDecisions,
)
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.removal.component_removal import (
    ComponentRemoval,
    Point,
)
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.removal.conversion_webhooks import (
    ConversionWebhooks,
)
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.result import Report
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.steps.flow import no_steps

from tests.support.objects import (
    RBAC,
    claim,
    config_map,
    deployment,
    job,
    kept_by_annotation,
    manifest,
    secret,
    service,
)
from tests.support.planning import PLATFORM, Scene, Script, created
from tests.support.platforms import component
from tests.support.widgets import Widgets

WIDGETS = Widgets(group="example.test")
CRD = "CustomResourceDefinition widgets.example.test"
WEBHOOK = manifest("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "check", webhooks=[])


def installed(*objects):
    return Scene(action="teardown").installed(component("app", *objects))


def removal_of(scene, **terms):
    request, scope = scene.removal_request(**terms), scene.context.removal_scope()
    scope.add(request, request.entries)
    decisions, webhooks = (
        ComponentDecisions(scope, LiveObjects(scene.cluster, PLATFORM), request),
        ConversionWebhooks(scope),
    )
    decisions.make(webhooks)
    decisions.finish(webhooks)
    return ComponentRemoval(scene.context, decisions, Report("app"))


def removed(scene, **terms):
    script = Script(scene)
    script.play(removal_of(scene, **terms).steps())
    return script.lines


def recorded(scene):
    return {entry.key.name: entry.state for entry in scene.record.listed()}


def test_the_stages_go_in_reverse_with_the_steps_of_kinds_between_them():
    account = manifest("v1", "ServiceAccount", "web")
    objects = [WIDGETS.crd(), account, config_map("a"), secret("b"), service("web"), deployment("web"), job("seed")]
    scene = installed(*objects, WEBHOOK, WIDGETS.instance("w"))
    removal, script = removal_of(scene), Script(scene)

    def reaching(point):
        script.lines.append(point.name)
        return no_steps()

    removal.additions = [{point: lambda point=point: reaching(point) for point in Point}]
    script.play(removal.steps())
    assert script.lines == [
        "START",
        "APPLICATIONS",
        "delete Widget w",
        "delete ValidatingWebhookConfiguration check",
        "AFTER_WEBHOOKS",
        "BEFORE_WORKLOADS",
        "delete Job seed",
        "delete Deployment web",
        "AFTER_WORKLOADS",
        "delete Service web",
        "delete ConfigMap a, Secret b",
        "delete ServiceAccount web",
        f"delete {CRD}",
        "END",
    ]
    assert recorded(scene) == {}


def test_a_crd_with_a_conversion_webhook_goes_before_its_backend():
    crd, client = WIDGETS.crd(), {"service": {"namespace": "shop", "name": "convert"}}
    crd["spec"]["conversion"] = {"strategy": "Webhook", "webhook": {"clientConfig": client}}
    scene = installed(crd, service("convert"), deployment("convert"))
    scene.define(component("app", crd, service("convert"), deployment("convert")))
    assert removed(scene) == [f"delete {CRD}", "delete Deployment convert", "delete Service convert"]


@pytest.mark.parametrize(
    ("group", "order"),
    [("example.test", ["Widget w", "Deployment operator"]), ("other.test", ["Deployment operator", "Widget w"])],
)
def test_a_resource_with_a_finalizer_goes_while_its_controller_runs(group, order):
    role = manifest(RBAC, "Role", "operator", rules=[{"apiGroups": [group], "resources": ["*"], "verbs": ["*"]}])
    scene = installed(role, deployment("operator"), WIDGETS.instance("w", finalizers=["example.test/drain"]))
    assert removed(scene) == [f"delete {name}" for name in [*order, "Role operator"]]


def test_a_strangers_instance_stops_the_removal_or_goes_first():
    scene = installed(WIDGETS.crd(), deployment("operator"))
    scene.cluster.put(created(WIDGETS.instance("theirs", "default")))
    with pytest.raises(SlipwayError, match="Widget default/theirs is not ours"):
        removal_of(scene)
    assert removed(scene, discard=("Widget",)) == [
        "delete Widget theirs",
        "delete Deployment operator",
        f"delete {CRD}",
    ]


def test_a_completed_job_is_marked_to_run_again_before_anything_is_deleted():
    scene = installed(job("seed"))
    [key] = scene.record.entries
    scene.record.amend(key, done=True)
    script = Script(scene, {"delete Job seed": [SlipwayError("killed")]})
    with pytest.raises(SlipwayError):
        script.play(removal_of(scene).steps())
    assert script.lines == ["SaveRecord", "delete Job seed"] and not scene.record.entries[key].done


def test_a_failed_deletion_stops_the_earlier_stages_and_keeps_the_record():
    scene = installed(config_map("settings"), deployment("web"))
    script = Script(scene, {"delete Deployment web": [SlipwayError("it timed out")]})
    with pytest.raises(SlipwayError, match="it timed out"):
        script.play(removal_of(scene).steps())
    assert script.lines == ["delete Deployment web"] and recorded(scene) == {"settings": "", "web": ""}


@pytest.mark.parametrize(
    ("obj", "terms", "lines", "left"),
    [
        (claim("a"), {}, [], {"a": "left"}),
        (claim("a"), {"discard": ("PersistentVolumeClaim",)}, ["delete PersistentVolumeClaim a"], {}),
        (kept_by_annotation(claim("a")), {"discard": ("*",)}, [], {}),
        (config_map("a"), {"keep": True}, ["patch ConfigMap a"], {}),
    ],
)
def test_what_stays_is_reported_and_is_recorded_only_if_a_later_run_may_remove_it(obj, terms, lines, left):
    scene = installed(obj)
    assert removed(scene, **terms) == lines and recorded(scene) == left
    assert list(scene.result.kept_objects()) == list(scene.cluster.objects)


@pytest.mark.parametrize(
    ("has_data", "discard", "lines"),
    [(True, (), []), (False, (), ["delete Secret db"]), (True, ("Secret",), ["delete Secret db"])],
)
def test_a_charts_password_stays_while_its_namespace_has_data(has_data, discard, lines):
    scene = installed(secret("db", password="drawn-at-random"))
    [key] = scene.record.entries
    scene.record.amend(key, credentials=["password"])
    if has_data:
        scene.cluster.put(created(claim("data-db-0", "shop")))
    assert removed(scene, discard=discard) == lines


def test_an_object_that_somebody_has_re_created_is_forgotten():
    scene = installed(config_map("a"))
    scene.cluster.put(with_metadata(created(config_map("a", "shop")), uid="another"))
    assert removed(scene, adopted=True) == [] and recorded(scene) == {}
