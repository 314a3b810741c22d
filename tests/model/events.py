"""The steps in which people and other programs change the cluster. Each does nothing if what it needs is not there."""

import subprocess
from functools import partial

from tests.model.definition import MAIN
from tests.model.objects import CLAIM, DRAWN, HOLD_DATA, LOOKED_UP, Key, claim, is_bookkeeping, uid_of, view_of
from tests.model.product import Outcome
from tests.model.runs import record_namespace
from tests.model.templating import planted_value
from tests.model.turn import Turn
from tests.support.names import unique_name
from tests.support.objects import config_map, kept_by_annotation, owned_by, secret

_EDITABLE = ("ConfigMap", "Deployment", "Application")
_RESTORABLE = ("ConfigMap", "Secret", "Deployment", *HOLD_DATA)


def hand_edit(scene, item, how):
    """Somebody will `tune` a field of ours, `add` one of their own, or `delete` the object."""
    for key, obj in _objects_of(scene, item, _EDITABLE)[:1]:
        if how == "delete" and key.kind != "Application":
            scene.take(Turn("other"), partial(scene.cluster.delete, obj))
            continue
        field, patch = _edit_of(key, obj, how)
        scene.ledger.edited[key].add(field)
        scene.take(Turn("other"), partial(scene.cluster.patch, obj, patch))


def _edit_of(key, obj, how):
    if key.kind == "ConfigMap":
        name = "theirs" if how == "add" else "extra" if "data.extra" in view_of(obj) else "v"
        return f"data.{name}", {"data": {name: "by hand"}}
    if key.kind == "Application":
        return "revisionHistoryLimit", {"spec": {"revisionHistoryLimit": 3}}
    return "args", [{"op": "add", "path": "/spec/template/spec/containers/0/args", "value": ["--by-hand"]}]


def precede(scene, item):
    """Somebody makes an item's ConfigMaps, Secrets and claims before the platform does."""

    def act():
        for key in scene.bundle(MAIN).wants:
            is_new = key not in scene.objects and key not in scene.ledger.entries
            if key.name.startswith(f"{item}-") and is_new and Key("Namespace", "", key.namespace) in scene.objects:
                theirs = {
                    "ConfigMap": config_map(key.name, key.namespace, {"theirs": "1"}),
                    "Secret": secret(key.name, key.namespace, password=planted_value(scene.name, key)),
                    CLAIM: claim(key.name, key.namespace),
                }
                if key.kind in theirs:
                    scene.ledger.edited[key] |= set(view_of(scene.cluster.api.create(theirs[key.kind])))

    scene.take(Turn("other"), act)


def move_in(scene, item, what):
    """A stranger's `secret` beside an object of ours, or a `claim` or `kept` Secret that ours owns indirectly."""

    def act():
        name, create = unique_name("stranger"), scene.cluster.api.create
        if what == "secret":
            create(secret(name, key.namespace))
            return
        middle = create(owned_by(owner, config_map(f"{name}-middle", key.namespace)))
        owned = claim(name, key.namespace) if what == "claim" else kept_by_annotation(secret(name, key.namespace))
        create(owned_by(middle, owned))

    if found := _objects_of(scene, item, ("ConfigMap", "Deployment")):
        key, owner = found[0]
        scene.take(Turn("other"), act)


def restore(scene):
    """A backup is restored, so that objects have new UIDs and field managers. Claims keep their data."""

    def act():
        owners = {it["uid"] for obj in scene.objects.values() for it in obj["metadata"].get("ownerReferences", [])}
        for key, obj in scene.objects.items():
            is_linked = uid_of(obj) in owners or "ownerReferences" in obj["metadata"]
            is_ours = key in scene.ledger.entries or (is_bookkeeping(key) and key.name != "kube-root-ca.crt")
            if key.kind in _RESTORABLE and is_ours and not is_linked:
                copy = _recreate(scene.cluster, key, obj)
                if uid_of(obj) in scene.world.databases:
                    scene.world.databases[uid_of(copy)] = scene.world.databases.pop(uid_of(obj))
                if key in scene.ledger.entries:
                    scene.ledger.note_restored(key, copy)

    scene.take(Turn("other"), act)


def _recreate(cluster, key, obj):
    metadata = {
        name: it for name, it in obj["metadata"].items() if name in ("name", "namespace", "labels", "annotations")
    }
    copy = {name: it for name, it in obj.items() if name != "status"} | {"metadata": metadata}
    cluster.delete_and_wait(obj)
    path = cluster.api.path(obj["apiVersion"], key.kind, None, key.namespace)
    return cluster.api.request("POST", f"{path}?fieldManager=restorer", copy)


def rotate_generated(scene, item):
    """As the manual says: the value leaves the Secret of generated values, and the next install makes another."""
    store = scene.objects.get(Key("Secret", record_namespace(scene), f"slipway.{scene.name}.generated"), {})
    names = [it for it in store.get("data", {}) if it.endswith(f"{item}_pw")]
    if names:
        for database in scene.world.databases.values():
            database.expects_rotation |= database.login.name == f"{item}-login"
        scene.take(Turn("other"), lambda: scene.cluster.patch(store, {"data": dict.fromkeys(names)}))


def change_password(scene, item):
    """The owner of a database changes the password that its chart drew, in the database and in its Secret."""
    installed, password = scene.ledger.standings[MAIN].installed, unique_name("changed-by-its-owner")
    for key, login in _objects_of(scene, item, ("Secret",)):
        if (
            installed
            and key in installed.wants
            and installed.wants[key].view.get("data.password") in (DRAWN, LOOKED_UP)
        ):
            for database in (it for it in scene.world.databases.values() if it.login == key):
                database.tell(password)
            patch = {"stringData": {"password": password}}
            scene.take(Turn("other"), partial(scene.cluster.patch, login, patch))


def lose_record(scene):
    if record := scene.objects.get(Key("ConfigMap", record_namespace(scene), f"slipway.{scene.name}")):
        scene.ledger.lose_record(MAIN)
        scene.take(Turn("other"), lambda: scene.cluster.delete(record))


def helm(scene, part, command):
    """`upgrade` sets a value and leaves out the chart's claims, `rollback` goes back by one, or `uninstall`."""
    standing = scene.ledger.standings[MAIN]
    present = standing.installed or (standing.last_good if command != "upgrade" else None)
    for release in [it for it, (owner, _values) in present.releases.items() if owner == part] if present else ():
        arguments = [command, release.name, f"--namespace={release.namespace}"]
        if command == "upgrade":
            chart = scene.write(standing.installed) / part
            for path in [*chart.glob("templates/*-data.yaml"), *chart.glob("templates/*-claim.yaml")]:
                path.unlink()
            arguments += [str(chart), "--reuse-values", "--set=value0=by-helm", "--disable-openapi-validation"]
        scene.take(Turn("helm", options={"command": command}, release=release), partial(_run_helm, scene, arguments))


def _run_helm(scene, arguments):
    environment = {**scene.cluster.sandbox.env(), "KUBECONFIG": str(scene.cluster.audited.kubeconfig)}
    done = subprocess.run(["helm", *arguments], env=environment, capture_output=True, text=True, timeout=120)
    return Outcome({"failed": done.returncode != 0, "msg": done.stderr.strip() or arguments[0]})


def _objects_of(scene, item, kinds):
    found = scene.objects.items()
    return [
        (key, obj)
        for key, obj in found
        if key.name.startswith(f"{item}-") and key.kind in kinds and key in scene.ledger.entries
    ]


EVENTS = {
    it.__name__: it
    for it in (hand_edit, precede, move_in, restore, rotate_generated, change_password, lose_record, helm)
}
