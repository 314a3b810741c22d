# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Stands in for the driver of every StorageClass. Kubernetes' own controller binds the volumes that it makes."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from ....module_utils._client.cluster import Cluster
from ....module_utils._client.discovery import Resource
from ....module_utils._client.errors import Conflict
from ....module_utils._client.objects import Object, annotations_of, dig, is_terminating, key_of, uid_of
from .controller import MANAGER, Controller
from .kubelet import CLAIMS

VOLUMES = Resource("v1", "PersistentVolume", "persistentvolumes", False)
STORAGE_CLASSES = Resource("storage.k8s.io/v1", "StorageClass", "storageclasses", False)
DRIVER = "rehearsal.slipway.dev"
PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
#: Kubernetes binds a volume only if it has these as its claim does.
_AS_THE_CLAIM = ("accessModes", "volumeMode", "volumeAttributesClassName")
_ASKED = "volume.kubernetes.io/storage-provisioner"
_SELECTED_NODE = "volume.kubernetes.io/selected-node"


def default_class() -> Object:
    metadata = {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}
    named = {"apiVersion": STORAGE_CLASSES.api_version, "kind": STORAGE_CLASSES.kind, "metadata": metadata}
    return {**named, "provisioner": DRIVER, "allowVolumeExpansion": True}


def volume_source(name: str) -> Object:
    return {"csi": {"driver": DRIVER, "volumeHandle": name}}


def _is_unbound(claim: Object) -> bool:
    return not (dig(claim, "spec", "volumeName") or is_terminating(claim))


def _wants_a_volume(claim: Object, storage_class: Object) -> bool:
    """Kubernetes asks a driver once no volume that exists will do. It never asks one that was once built in."""
    provisioner, notes = storage_class["provisioner"], annotations_of(claim)
    if provisioner == "kubernetes.io/no-provisioner" or dig(claim, "spec", "selector"):
        return False
    has_its_turn = storage_class.get("volumeBindingMode") != "WaitForFirstConsumer" or _SELECTED_NODE in notes
    return _ASKED in notes or (has_its_turn and provisioner.startswith("kubernetes.io/"))


class Provisioner(Controller):
    """Makes a volume for each claim of a class that exists, and deletes it when the claim has gone."""

    def __init__(self, cluster: Cluster, **options: Any) -> None:
        super().__init__(cluster, **options)
        self._follow(VOLUMES)
        self._depend_on(STORAGE_CLASSES, self._follow(CLAIMS), _is_unbound)

    def _reconcile(self, resource: Resource, obj: Object) -> None:
        if resource == VOLUMES:
            state = dig(obj, "status", "phase"), obj["spec"].get("persistentVolumeReclaimPolicy")
            if state == ("Released", "Delete") and PROVISIONED_BY in annotations_of(obj) and not is_terminating(obj):
                self._cluster.delete(VOLUMES, None, key_of(obj).name, self._brief(), uid=uid_of(obj))
            return
        name = annotations_of(obj).get("volume.beta.kubernetes.io/storage-class") or obj["spec"].get("storageClassName")
        storage_class = name and _is_unbound(obj) and self._cluster.get(STORAGE_CLASSES, None, name, self._brief())
        if storage_class and _wants_a_volume(obj, storage_class):
            with suppress(Conflict):
                self._cluster.create(VOLUMES, _volume_for(obj, storage_class), self._brief(), manager=MANAGER)


def _volume_for(claim: Object, storage_class: Object) -> Object:
    key, name = key_of(claim), f"pvc-{uid_of(claim)}"
    claimed = {"apiVersion": "v1", "kind": key.kind, "namespace": key.namespace, "name": key.name, "uid": uid_of(claim)}
    return {
        "apiVersion": "v1",
        "kind": VOLUMES.kind,
        "metadata": {"name": name, "annotations": {PROVISIONED_BY: DRIVER}},
        "spec": {
            **{field: claim["spec"][field] for field in _AS_THE_CLAIM if field in claim["spec"]},
            "capacity": {"storage": claim["spec"]["resources"]["requests"]["storage"]},
            "storageClassName": key_of(storage_class).name,
            "persistentVolumeReclaimPolicy": storage_class["reclaimPolicy"],
            "claimRef": claimed,
            **volume_source(name),
        },
    }
