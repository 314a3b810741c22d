"""How the model names objects, and which of their fields it compares."""

import base64
import re
from typing import NamedTuple

from tests.support import objects

CLAIM, SNAPSHOT, CRD = "PersistentVolumeClaim", "VolumeSnapshot", "CustomResourceDefinition"
WEBHOOKS = "ValidatingWebhookConfiguration"
HOLD_DATA = (CLAIM, SNAPSHOT)
KEEP, HELM_KEEP = "slipway.dev/keep", "helm.sh/resource-policy"
#: It says that Slipway has put HELM_KEEP on the object, and not the user.
GUARDED = "slipway.dev/guarded-from-helm"
#: In place of a password that the model cannot know beforehand.
DRAWN, LOOKED_UP, GENERATED = "(drawn)", "(looked up or drawn)", "(generated)"


class Key(NamedTuple):
    kind: str
    namespace: str
    name: str

    def __str__(self):
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


class AddressOf(NamedTuple):
    """In place of the cluster IP that a Service has at the time."""

    service: Key


def claim(name, namespace=None):
    return objects.claim(name, namespace, resources={"requests": {"storage": "1Gi"}})


def key_of(obj):
    return Key(obj["kind"], obj["metadata"].get("namespace", ""), obj["metadata"]["name"])


def uid_of(obj):
    return obj["metadata"]["uid"]


def is_bookkeeping(key):
    """What docs/reference/stored-formats.md lists, Helm's releases, and what every Namespace has."""
    return key.name.startswith(("slipway.", "sh.helm.release.")) or key.name == "kube-root-ca.crt"


def is_hook(key):
    return key.name.endswith("-hook")


def is_annotated_to_stay(obj):
    annotations = obj["metadata"].get("annotations", {})
    is_kept_for_helm = annotations.get(HELM_KEEP, "").lower() == "keep" and GUARDED not in annotations
    return annotations.get(KEEP) == "true" or is_kept_for_helm


def stateful_set_of(key):
    """For a claim that a StatefulSet has made, that one's key and the claim's ordinal."""
    found = key.kind == CLAIM and re.fullmatch(r"disk-(.+)-(\d+)", key.name)
    return (Key("StatefulSet", key.namespace, found[1]), int(found[2])) if found else (None, None)


def secret_values(obj):
    decoded = {name: base64.b64decode(it).decode(errors="replace") for name, it in obj.get("data", {}).items()}
    return decoded | obj.get("stringData", {})


def view_of(obj):
    """The fields that a history varies, from a manifest or from a live object."""
    kind, spec = obj["kind"], obj.get("spec", {})
    if kind == "ConfigMap":
        return {f"data.{name}": it for name, it in obj.get("data", {}).items()}
    if kind == "Secret":
        return {f"data.{name}": it for name, it in secret_values(obj).items()}
    if kind in ("Deployment", "StatefulSet", "Job"):
        [container] = spec["template"]["spec"]["containers"]
        view = {name: container[name] for name in ("image", "args") if name in container}
        view |= {f"env.{it['name']}": it.get("value", "") for it in container.get("env", [])}
        return view | ({"replicas": spec["replicas"]} if kind == "StatefulSet" else {})
    if kind == "Service":
        return {"port": spec["ports"][0]["port"]}
    if kind == "Application":
        return {name: spec[name] for name in ("info", "revisionHistoryLimit") if name in spec}
    if kind == CRD:
        return {"fields": sorted(spec["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"])}
    return dict(spec) if kind == "Widget" else {}
