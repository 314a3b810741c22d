"""Small manifests of the built-in kinds."""

import base64

from tools.sandbox import BUSYBOX_IMAGE

RBAC = "rbac.authorization.k8s.io/v1"


def manifest(api_version, kind, name, namespace=None, labels=None, annotations=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    metadata = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def config_map(name, namespace=None, data=None, **more):
    return manifest("v1", "ConfigMap", name, namespace, data=data or {"key": "value"}, **more)


def secret(name, namespace=None, **string_data):
    return manifest("v1", "Secret", name, namespace, stringData=string_data)


def namespace_object(name, **more):
    return manifest("v1", "Namespace", name, **more)


def service(name, namespace=None, **spec):
    return manifest(
        "v1", "Service", name, namespace, spec={"selector": {"app": name}, "ports": [{"port": 443}], **spec}
    )


def claim(name, namespace=None, **spec):
    wanted = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1024Mi"}}}
    return manifest("v1", "PersistentVolumeClaim", name, namespace, spec={**wanted, **spec})


def pod_spec(script="exec sleep 1000", **container):
    main = {"name": "main", "image": BUSYBOX_IMAGE, "command": ["sh", "-c", script], **container}
    return {"containers": [main], "terminationGracePeriodSeconds": 0}


def deployment(name, namespace=None, replicas=1, **container):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec(**container)}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return manifest("apps/v1", "Deployment", name, namespace, spec=spec)


def stateful_set(name, namespace=None, replicas=1, **spec):
    usual = deployment(name, namespace, replicas)
    return {**usual, "kind": "StatefulSet", "spec": {**usual["spec"], "serviceName": name, **spec}}


def job(name, namespace=None, script="true", env=(), **spec):
    template = {"spec": {**pod_spec(script, env=list(env)), "restartPolicy": "Never"}}
    return manifest("batch/v1", "Job", name, namespace, spec={"backoffLimit": 0, "template": template, **spec})


def dead_api_service(group):
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100}
    spec |= {"service": {"namespace": "default", "name": "nowhere"}, "insecureSkipTLSVerify": True}
    return manifest("apiregistration.k8s.io/v1", "APIService", f"v1.{group}", spec=spec)


def live(api, obj, namespace=None):
    """The object on the cluster that a manifest names, or None."""
    metadata = obj["metadata"]
    return api.get(obj["apiVersion"], obj["kind"], metadata["name"], metadata.get("namespace", namespace))


def owned_by(owner, obj, *other_owners):
    """The manifest with a reference to each of these live objects."""
    references = [
        {
            **{key: it[key] for key in ("apiVersion", "kind")},
            **{key: it["metadata"][key] for key in ("name", "uid")},
        }
        for it in (owner, *other_owners)
    ]
    return {**obj, "metadata": {**obj["metadata"], "ownerReferences": references}}


def volume(name, **spec):
    usual = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/nowhere"}}
    return manifest("v1", "PersistentVolume", name, spec={**usual, "storageClassName": name, **spec})


def kept_by_annotation(obj):
    annotations = {**obj["metadata"].get("annotations", {}), "slipway.dev/keep": "true"}
    return {**obj, "metadata": {**obj["metadata"], "annotations": annotations}}


def is_there(api, obj, namespace=None):
    """It exists, and is not being deleted."""
    found = live(api, obj, namespace)
    return bool(found) and "deletionTimestamp" not in found["metadata"]


def secret_values(api, name, namespace):
    """A live Secret's values, decoded. Empty if it is absent."""
    data = (api.get("v1", "Secret", name, namespace) or {}).get("data", {})
    return {key: base64.b64decode(text).decode() for key, text in data.items()}


def snapshot(name, namespace=None):
    spec = {"source": {"persistentVolumeClaimName": name}}
    return manifest("snapshot.storage.k8s.io/v1", "VolumeSnapshot", name, namespace, spec=spec)


def serve_snapshots(api):
    """A stand-in for the CRD of VolumeSnapshots, which the sandbox lacks."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": "snapshot.storage.k8s.io",
        "scope": "Namespaced",
        "names": {"kind": "VolumeSnapshot", "plural": "volumesnapshots"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    annotations = {"api-approved.kubernetes.io": "unapproved, a stand-in for a test"}
    name = "volumesnapshots.snapshot.storage.k8s.io"
    api.apply(manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, annotations=annotations, spec=spec))
