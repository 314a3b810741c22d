"""What the guards let go, and what they keep and why."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.objects import key_of, uid_of, with_metadata
from ansible_collections.slipway.k8s.plugins.module_utils._errors import SlipwayError
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model import fields, marks
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.apply.scale_down import guard_scaling
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.change import Action
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.last_guard import require_deletable
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.removal.decisions import (
    Decision,
    RemovalRequest,
    decide,
)
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.removal.guard import Guard
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.removal.scope import Disposition
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.steps.writes import Deletion, Implied
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.format import IMPLICIT, LEFT, Entry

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
    snapshot,
    stateful_set,
    volume,
)
from tests.support.planning import MANAGER, PLATFORM, Scene, created, edited, ours, terminating
from tests.support.platforms import component
from tests.support.widgets import Widgets

CLAIMS = ("PersistentVolumeClaim",)
SETTINGS, DATA = config_map("settings", "shop"), claim("data", "shop")
WIDGETS, PROFILES = Widgets(group="example.test"), Widgets(group="example.test", kind="Profile", namespaced=False)


def annotated(obj, name, value):
    return marks.with_marks(obj, {}, {name: value})


# The decision about one object. test_platform_rules.py has the cases of whose it is.

BY_ARGO_CD = annotated(ours(SETTINGS), "argocd.argoproj.io/tracking-id", "app:/ConfigMap:shop/settings")
BY_FLUX = marks.with_marks(ours(SETTINGS), {"kustomize.toolkit.fluxcd.io/name": "apps"}, {})
LEFT_TO_US = annotated(ours(namespace_object("shared"), "other"), marks.LEFT_TO_OTHERS, "true")
PRUNE = {"pruning": True}


@pytest.mark.parametrize(
    ("live", "entry", "terms", "holder", "action", "words"),
    [
        (ours(SETTINGS), {"keep": True}, {}, None, Action.FORGET, "its manifest asks for it to be kept"),
        (annotated(ours(SETTINGS), marks.HELM_POLICY, "keep"), {}, {}, None, Action.FORGET, marks.HELM_POLICY),
        (kept_by_annotation(ours(SETTINGS)), {}, PRUNE, None, Action.FORGET, marks.KEEP),
        (ours(SETTINGS), {}, {}, "other", Action.FORGET, "it belongs to platform other"),
        (ours(namespace_object("shared")), {}, {}, "other", Action.FORGET, "platform other uses it too"),
        (LEFT_TO_US, {"uid": "", "role": IMPLICIT}, {}, None, Action.DELETE, ""),
        (created(namespace_object("theirs")), {"role": IMPLICIT}, {"adopted": True}, None, Action.FORGET, ""),
        (ours(SETTINGS), {"held_for": "extra"}, PRUNE, None, Action.LEAVE, "or list app with `state: absent`"),
        (ours(SETTINGS), {"held_for": "extra"}, {}, None, Action.DELETE, ""),
        (BY_ARGO_CD, {}, PRUNE, None, Action.FORGET, "Argo CD tracks it now"),
        (BY_FLUX, {}, PRUNE, None, Action.FORGET, "Flux tracks it now"),
        (BY_ARGO_CD, {}, {}, None, Action.DELETE, ""),
        (ours(SETTINGS), {"uid": "before a restore"}, {}, None, Action.DELETE, ""),
        (created(SETTINGS, "helm"), {"owned": True, "inherited": True}, {}, None, Action.DELETE, ""),
        (created(SETTINGS, MANAGER), {"owned": True}, {}, None, Action.DELETE, ""),
        (created(SETTINGS, MANAGER), {}, {}, None, Action.LEAVE, "keeps the fields that we set: data.key"),
        (created(SETTINGS, MANAGER), {}, {**PRUNE, "whole": False}, None, Action.LEAVE, "`install_adopted: true`"),
    ],
)
def test_what_protects_an_object(live, entry, terms, holder, action, words):
    request = RemovalRequest(**{"name": "app", "entries": [], "whole": True, "pruning": False, "timeout": 1, **terms})
    recorded = Entry(key_of(live), "v1", "app", uid_of(live))._replace(**entry)
    decision = decide(recorded, live, request, PLATFORM, holder)
    assert decision.action is action and words in decision.reason and bool(words) == bool(decision.reason)


def test_an_object_that_has_gone_is_forgotten():
    request = RemovalRequest("app", [], True, False, 1, keep=True)
    assert decide(Entry(key_of(SETTINGS), "v1", "app", "u"), None, request, PLATFORM, None) == (Action.FORGET, "")


# The check just before a deletion is sent.


@pytest.mark.parametrize(
    ("obj", "terms", "words"),
    [
        (SETTINGS, {}, ""),
        (DATA, {}, "it holds data"),
        (DATA, {"discard": ("Secret",)}, "it holds data"),
        (DATA, {"is_disposable": True}, "it holds data"),
        (DATA, {"discard": CLAIMS}, ""),
        (DATA, {"discard": ("*",)}, ""),
        (terminating(DATA), {}, ""),
        (volume("disk"), {}, "it holds data"),
        (volume("disk"), {"discard": CLAIMS}, ""),
        (snapshot("nightly", "shop"), {"discard": CLAIMS}, "it holds data"),
        (kept_by_annotation(SETTINGS), {"discard": ("*",)}, "it is to be kept"),
        (annotated(SETTINGS, marks.HELM_POLICY, "keep"), {}, "it is to be kept"),
        (kept_by_annotation(job("hook", "shop")), {"is_disposable": True}, ""),
    ],
)
def test_the_last_guard(obj, terms, words):
    deletion = Deletion(obj, Implied.BY_ITS_OWNER, **terms)
    if words:
        with pytest.raises(SlipwayError, match=f"{key_of(obj)} was not deleted, because {words}"):
            require_deletable(deletion, {uid_of(deletion.obj)})
    else:
        require_deletable(deletion, {uid_of(deletion.obj)})


# Scaling a StatefulSet down.


def database(replicas, policy="Delete"):
    spec = {
        "persistentVolumeClaimRetentionPolicy": {"whenScaled": policy},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": DATA["spec"]}],
    }
    return stateful_set("db", replicas=replicas, **spec)


def scaled(wanted, live=3, scaler=None, kept=False, keys=None, **options):
    """The claims that go if a StatefulSet that was applied with 3 replicas gets this manifest."""
    scene = Scene(*(created(claim(f"data-db-{number}", "shop")) for number in range(live)), **options)
    scene.installed(component("app", database(3))).define(component("app", wanted, **keys or {}))
    if scaler:
        scene.cluster.put(edited(scene.live("StatefulSet", "db"), fields.REPLICAS, live, scaler, subresource="scale"))
    if kept:
        scene.cluster.put(kept_by_annotation(scene.live("PersistentVolumeClaim", "data-db-2")))
    change = guard_scaling(scene.context, scene.component(), scene.change(), scene.run.brief())
    return [deletion.key.name for deletion in change.along]


@pytest.mark.parametrize(
    ("wanted", "more", "lost"),
    [
        (database(1), {}, ["data-db-1", "data-db-2"]),
        (database(5), {}, []),
        (database(1, "Retain"), {"action": "rollback"}, []),
        (database(2), {"action": "rollback", "discard": CLAIMS}, ["data-db-2"]),
        (database(2), {"action": "rollback", "keys": {"discard": list(CLAIMS)}}, ["data-db-2"]),
        (database(3), {"live": 4, "scaler": "keda"}, []),
        (database(None), {"live": 4, "scaler": "kubectl"}, []),
        (database(None), {}, ["data-db-1", "data-db-2"]),
    ],
)
def test_the_claims_that_scaling_may_delete(wanted, more, lost):
    assert scaled(wanted, **more) == lost


@pytest.mark.parametrize(
    ("wanted", "more", "words"),
    [
        (database(2), {"action": "rollback"}, "from 3 to 2 replicas would delete .*data-db-2.*`rollback_discard"),
        (database(3), {"live": 4, "scaler": "kubectl"}, "from 4 to 3 replicas .*data-db-3.*`install_discard"),
        (database(2), {"kept": True, "discard": ("*",)}, "data-db-2, which is to be kept"),
    ],
)
def test_scaling_that_nobody_asked_for_is_refused(wanted, more, words):
    with pytest.raises(SlipwayError, match=words):
        scaled(wanted, **more)


# What goes along with an object.

PROFILE, ROLE = ours(PROFILES.instance("team")), ours(manifest(RBAC, "ClusterRole", "reader", rules=[]))
HOME, OUR_SETTINGS, OUR_DATA = ours(namespace_object("shop")), ours(SETTINGS), ours(DATA)
STAYING = config_map("base", "base")


def child(owner, obj, *other_owners):
    return created(owned_by(owner, obj, *other_owners))


TEAM = child(PROFILE, namespace_object("team"))
MIDDLE = child(PROFILE, config_map("middle", "shop"))
STRANGER = created(config_map("theirs", "shop"))


def removing(root, *others, **terms):
    """The scope of a teardown of the component that has `root`. Another component, with STAYING, stays."""
    scene = Scene(action="teardown").installed(component("base", STAYING), component("app", root))
    scene.cluster.put(*others)
    request, scope = scene.removal_request(**terms), scene.context.removal_scope()
    scope.add(request, request.entries)
    return scene, scope, request


def guarded(root, *others, forbidden=(), **terms):
    scene, scope, request = removing(root, *others, **terms)
    scene.cluster.forbidden.update(forbidden)
    scope.going.add(uid_of(root))
    return Guard(scope).check([root], request, scene.run.brief())[uid_of(root)]


def bound(policy):
    reference = {"namespace": "shop", "name": "data", "uid": uid_of(OUR_DATA)}
    return created(volume("disk", claimRef=reference, persistentVolumeReclaimPolicy=policy))


HELD = {
    "its own claim": (
        [OUR_SETTINGS, child(OUR_SETTINGS, DATA)],
        (),
        "it owns PersistentVolumeClaim shop/data, whose data would go with it. "
        "To destroy that, set `teardown_discard: [PersistentVolumeClaim]`",
    ),
    "a volume": ([PROFILE, child(PROFILE, volume("disk"))], (), "it owns PersistentVolume disk, whose data"),
    "a role's volume": ([ROLE, child(ROLE, volume("disk"))], (), "it owns PersistentVolume disk, whose data"),
    "a Namespace's volume": ([HOME, child(HOME, volume("disk"))], (), "it owns PersistentVolume disk, whose data"),
    "a snapshot": (
        [OUR_SETTINGS, child(OUR_SETTINGS, snapshot("nightly", "shop"))],
        CLAIMS,
        "it owns VolumeSnapshot shop/nightly, whose data",
    ),
    "a claim in an owned Namespace": (
        [PROFILE, TEAM, created(claim("data", "team"))],
        (),
        "it owns Namespace team, and so PersistentVolumeClaim team/data, whose data",
    ),
    "a stranger's object in an owned Namespace": (
        [PROFILE, TEAM, created(secret("theirs", "team"))],
        CLAIMS,
        "it owns Namespace team, and so Secret team/theirs, which would be destroyed with it. "
        "To allow that, set `teardown_discard: [PersistentVolumeClaim, Secret]`",
    ),
    "an instance of an owned CRD": (
        [PROFILE, child(PROFILE, WIDGETS.crd()), created(WIDGETS.instance("theirs", "default"))],
        (),
        "it owns CustomResourceDefinition widgets.example.test, and so Widget default/theirs, which would be destroyed",
    ),
    "a kept Secret two owners down": (
        [PROFILE, MIDDLE, child(MIDDLE, kept_by_annotation(secret("key", "shop")))],
        ("*",),
        "it owns ConfigMap shop/middle, and so Secret shop/key, which is kept. To remove both, take the annotation",
    ),
    "an object of a component that stays": (
        [PROFILE, ours(owned_by(PROFILE, STAYING))],
        ("*",),
        "it owns ConfigMap base/base, which stays in this platform",
    ),
    "another platform's object": (
        [PROFILE, ours(owned_by(PROFILE, SETTINGS), "other")],
        ("*",),
        "it owns ConfigMap shop/settings (of platform other), which belongs to another platform",
    ),
    "one of Kubernetes' Namespaces": (
        [PROFILE, child(PROFILE, namespace_object("default"))],
        ("*",),
        "it owns Namespace default, which stays",
    ),
    "a kept volume": ([OUR_DATA, kept_by_annotation(bound("Delete"))], ("*",), "it is bound to PersistentVolume disk,"),
    "a stranger's object in our Namespace": ([HOME, STRANGER], (), "it holds ConfigMap shop/theirs, which would be"),
}


@pytest.mark.parametrize(("objects", "discard", "reason"), HELD.values(), ids=HELD)
def test_what_keeps_an_object(objects, discard, reason):
    result = guarded(*objects, discard=discard)
    assert result.reason.startswith(reason) and result.dependents == []


WEB, POD = ours(deployment("web", "shop")), child(PROFILE, manifest("v1", "Pod", "worker", "shop"))
OLD_REPLICA_SET = child(WEB, kept_by_annotation(manifest("apps/v1", "ReplicaSet", "web-1", "shop")))
DEFAULTS = [
    created(manifest("v1", kind, name, "shop")) for kind, name in (("ServiceAccount", "default"), ("Event", "e"))
]
FREE = {
    "what it merely owns": ([PROFILE, TEAM, child(PROFILE, config_map("quota", "team"))], (), {"team", "quota"}),
    "a discarded claim": ([OUR_SETTINGS, child(OUR_SETTINGS, DATA)], CLAIMS, {"data"}),
    "a claim with another owner": ([OUR_SETTINGS, STRANGER, child(OUR_SETTINGS, DATA, STRANGER)], (), set()),
    "a claim that is going anyway": ([OUR_SETTINGS, terminating(child(OUR_SETTINGS, DATA))], (), set()),
    "a Pod's scratch claim": ([PROFILE, POD, child(POD, DATA)], (), set()),
    "an old ReplicaSet with a copied annotation": ([WEB, OLD_REPLICA_SET], (), set()),
    "a claim's volume": ([OUR_DATA, bound("Delete")], CLAIMS, {"disk"}),
    "a kept volume that is retained": ([OUR_DATA, kept_by_annotation(bound("Retain"))], CLAIMS, set()),
    "what every Namespace has": ([HOME, *DEFAULTS], (), set()),
    "a stranger's discarded object": ([HOME, STRANGER], ("ConfigMap",), {"theirs"}),
}


@pytest.mark.parametrize(("objects", "discard", "along"), FREE.values(), ids=FREE)
def test_what_may_go_and_what_is_listed_with_it(objects, discard, along):
    result = guarded(*objects, discard=discard)
    assert result.reason == "" and {key_of(obj).name for obj in result.dependents} == along


def test_a_namespace_that_cannot_be_searched_stays_unless_all_is_discarded():
    assert guarded(HOME, forbidden=["Secret"], discard=("Secret",)).reason.startswith("this account may not list its")
    assert guarded(HOME, forbidden=["Secret"], discard=("*",)).reason == ""


def test_the_claims_of_a_stateful_set_that_deletes_them_must_be_listed():
    workload = ours(stateful_set("db", "shop", persistentVolumeClaimRetentionPolicy={"whenDeleted": "Delete"}))
    with pytest.raises(SlipwayError, match="cannot list persistentvolumeclaims"):
        guarded(workload, forbidden=CLAIMS)


# What becomes of any object in a removal.

UNSERVED = created(manifest("unknown.test/v1", "Gadget", "g", "shop"))
KEPT_OWNER = created(kept_by_annotation(config_map("precious", "shop")))
DISPOSITIONS = {
    "of the removed component": (OUR_SETTINGS, Disposition.GOING),
    "of the removed component, but annotated": (kept_by_annotation(OUR_SETTINGS), Disposition.KEPT),
    "of the removed component, but re-created": (with_metadata(created(SETTINGS), uid="another"), Disposition.KEPT),
    "of a component that stays": (ours(STAYING), Disposition.STAYING),
    "another platform's": (ours(secret("s", "shop"), "other"), Disposition.CLAIMED),
    "a stranger's": (STRANGER, Disposition.FOREIGN),
    "being deleted": (terminating(KEPT_OWNER), Disposition.GOING),
    "in every Namespace": (DEFAULTS[0], Disposition.GOING),
    "owned by one that goes": (child(OUR_SETTINGS, secret("s", "shop")), Disposition.GOING),
    "owned by a stranger's": (child(STRANGER, secret("s", "shop")), Disposition.FOREIGN),
    "owned by one that goes and a kept one": (child(OUR_SETTINGS, secret("s", "shop"), KEPT_OWNER), Disposition.KEPT),
    "owned by one that has gone": (child(MIDDLE, secret("s", "shop")), Disposition.GOING),
    "owned by a kind that is not served": (child(UNSERVED, secret("s", "shop")), Disposition.FOREIGN),
}


@pytest.mark.parametrize(("obj", "disposition"), DISPOSITIONS.values(), ids=DISPOSITIONS)
def test_the_disposition_of_an_object(obj, disposition):
    scene, scope, _request = removing(OUR_SETTINGS, STRANGER, KEPT_OWNER)
    assert scope.disposition(obj, scene.run.brief()) is disposition


def test_what_a_guard_has_left_is_kept():
    scene, scope, _request = removing(OUR_SETTINGS)
    scope.going.add(uid_of(OUR_SETTINGS))
    scope.spare(key_of(SETTINGS), OUR_SETTINGS, Decision(Action.LEAVE, "it owns data"))
    scene.record.amend(key_of(STAYING), state=LEFT)
    scope.others.left[key_of(STRANGER)] = "other"
    objects = [OUR_SETTINGS, ours(STAYING), STRANGER]
    assert scope.grouped(objects, scene.run.brief())[Disposition.KEPT] == objects


def test_owners_that_own_each_other_are_nobodys():
    one, other = created(config_map("one", "shop")), created(config_map("other", "shop"))
    scene, scope, _request = removing(OUR_SETTINGS, owned_by(other, one), owned_by(one, other))
    assert scope.disposition(scene.live("ConfigMap", "one"), scene.run.brief()) is Disposition.FOREIGN
