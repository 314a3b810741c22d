"""What a step has led to, as a flat mapping from an aspect to its value. It never looks at Slipway's insides."""

import base64
import json

import yaml

from tests.differential.charts import PLAYER, SHIPPED, TEMPLATED
from tests.support.charts import release_in
from tests.support.waiting import eventually

CRD = "CustomResourceDefinition"
CRD_API = "apiextensions.k8s.io/v1"
_KINDS = {"ConfigMap": "v1", "Secret": "v1", "ServiceAccount": "v1", "Pod": "v1", "Job": "batch/v1"}
_NOT_THE_CHARTS = ("kube-root-ca.crt", "default", "outside", "slipway.", "sh.helm.")
_HELMS_MARKS = ("app.kubernetes.io/managed-by", "meta.helm.sh/")
_GUARDED = "slipway.dev/guarded-from-helm"


def view_of(api, namespace, error, writes):
    """`writes` are the step's events in the audit log."""
    objects = eventually(lambda: _settled_objects(api, namespace), timeout=120, interval=0.1)[0]
    view = {"failed": bool(error), "order of the hooks": _order(namespace, writes)}
    view |= {f"object {obj['kind']} {obj['metadata']['name']}": _shape(obj) for obj in objects}
    view |= _release(api.list("v1", "Secret", namespace, "owner=helm"))
    return json.loads(json.dumps(view).replace(namespace, PLAYER))


def crds_of(api, namespace):
    names = (kind.crd_name.replace(PLAYER, namespace) for kind in (SHIPPED, TEMPLATED))
    return list(filter(None, (api.get(CRD_API, CRD, name) for name in names)))


def _settled_objects(api, namespace):
    """A tuple with the list of them, or None while one is being deleted."""
    objects = [obj for kind, version in _KINDS.items() for obj in api.list(version, kind, namespace)]
    widget = api.get(SHIPPED.api_version.replace(PLAYER, namespace), SHIPPED.kind, "widget", namespace)
    objects = [
        obj
        for obj in [*objects, *crds_of(api, namespace), *filter(None, [widget])]
        if not obj["metadata"]["name"].startswith(_NOT_THE_CHARTS) and "ownerReferences" not in obj["metadata"]
    ]
    return None if any("deletionTimestamp" in obj["metadata"] for obj in objects) else (objects,)


def _order(namespace, writes):
    """The hooks as they were made, and where among them the chart's ordinary objects were written."""
    order = []
    for event in sorted(writes, key=lambda it: it["requestReceivedTimestamp"]):
        target = event["objectRef"]
        if target.get("namespace") != namespace:
            continue
        if target.get("name") == "main" and "objects" not in order:
            order.append("objects")
        elif target.get("name", "").startswith("hook-") and event["verb"] != "delete":
            order.append(f"{target['resource']}/{target['name']}")
    return order


def _shape(obj, without=()):
    """An object without what the server adds, and without Slipway's bookkeeping."""
    metadata = obj["metadata"]
    labels, annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
    without = ("slipway.dev/", *without)
    if metadata["name"].endswith("-item") and labels.get("role") == "hook":
        without += ("helm.sh/hook",)  # Slipway copies a List's annotations to its items
    data = {key: base64.b64encode(text.encode()).decode() for key, text in obj.get("stringData", {}).items()}
    return {
        "labels": {key: text for key, text in labels.items() if not key.startswith(without)},
        "annotations": {key: text for key, text in annotations.items() if not key.startswith(without)},
        "data": {**obj.get("data", {}), **data},
        "spec": obj["spec"] if obj["kind"] == SHIPPED.kind else None,
        "guarded": _GUARDED in annotations,
    }


def _release(secrets):
    if not secrets:
        return {}
    secrets.sort(key=lambda it: int(it["metadata"]["labels"]["version"]))
    labels, release = secrets[-1]["metadata"]["labels"], release_in(secrets[-1])
    view = {
        "release history": [(it["version"], it["info"]["status"]) for it in map(release_in, secrets)],
        "release labels": {key: labels.get(key) for key in ("name", "status", "version", "team")},
        "release values": release.get("config"),
        "release notes": release["info"].get("notes"),
        "release chart": [release["chart"]["metadata"]["version"], release["chart"]["values"]],
        "release templates": {
            it["name"]: it["data"] for it in release["chart"]["templates"] if "crd" not in it["name"]
        },
        "release hooks": [_hook(it) for it in release.get("hooks") or []],
    }
    view["release templates"].pop("templates/widget.yaml", None)  # it has the player's name, as the CRD has
    stored = _objects_in(release["manifest"])
    return view | {f"stored {it['kind']} {it['metadata']['name']}": _shape(it, _HELMS_MARKS) for it in stored}


def _hook(entry):
    decisions = {key: entry.get(key) for key in ("name", "kind", "path", "events", "weight")}
    # Helm writes the default policy into the release once it has run the hook.
    policies = entry.get("delete_policies") or ["before-hook-creation"]
    return {**decisions, "policies": policies, "objects": list(map(_shape, _objects_in(entry["manifest"])))}


def _objects_in(text):
    documents = filter(None, yaml.load_all(text, yaml.CBaseLoader))
    return [item for document in documents for item in document.get("items", [document])]
