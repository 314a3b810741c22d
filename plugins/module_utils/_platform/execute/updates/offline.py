# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Stands in for the server's dry run, where the account may not make one or the server cannot tell yet."""

from __future__ import annotations

from ...._client.errors import Conflict, Invalid
from ...._client.objects import Object, with_metadata
from ...._readiness.rules import is_built_in
from ...model import apply_result, fields, fieldsets, marks, takeover
from ...model.server_side_apply import merge
from .sender import Sender

_SELECTOR = ("spec.selector",)
_IMMUTABLE = {
    **dict.fromkeys(("Deployment", "DaemonSet", "ReplicaSet"), _SELECTOR),
    **dict.fromkeys(("RoleBinding", "ClusterRoleBinding"), ("roleRef",)),
    "StatefulSet": (*_SELECTOR, "spec.serviceName", "spec.podManagementPolicy", "spec.volumeClaimTemplates"),
    "Job": (*_SELECTOR, "spec.template", "spec.completionMode"),
    "Service": ("spec.clusterIP",),
    "Secret": ("type",),
    "PersistentVolumeClaim": ("spec.storageClassName", "spec.accessModes", "spec.volumeMode"),
    "StorageClass": ("provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"),
    "PriorityClass": ("value",),
}


class OfflineSender(Sender):
    """Works an apply out from managedFields. Of the server's rules it knows only the usual immutable fields."""

    def apply(self, body: Object, force: bool = False) -> Object:
        live, manager = self.change.before, self.run.manager
        if live is None:
            return body
        if not force and (causes := _contested(body, live, manager)):
            raise Conflict("", {"details": {"causes": causes}})
        managers = takeover.inherited_fields(live, manager, self.change.adopts)
        after = merge(with_metadata(live, managedFields=managers) if managers else live, body, manager).obj
        changed = [fields.path_text(keys) for keys in apply_result.mismatches(body, live)]
        refused = [field for field in _immutable_fields(live) if any(_is_in(path, field) for path in changed)]
        if refused and is_built_in(self.change.key.group):
            raise Invalid("", {"details": {"causes": [{"field": field, "message": "immutable"} for field in refused]}})
        return after

    def patch(self, live: Object, target: Object) -> Object:
        return target

    def try_create(self, body: Object) -> Object:
        return body


def _immutable_fields(live: Object) -> tuple[str, ...]:
    of_its_kind = _IMMUTABLE.get(live["kind"], ())
    if live.get("immutable") is True:
        return (*of_its_kind, "data", "binaryData")
    return of_its_kind


def _is_in(path: str, parent: str) -> bool:
    return path == parent or path.startswith((f"{parent}.", f"{parent}["))


def _contested(body: Object, live: Object, manager: str) -> list[Object]:
    """The conflicts over fields that controllers may rewrite, as the server would word them."""
    return [
        {"field": fields.conflict_path(body, keys), "message": f'conflict with "{entry["manager"]}" using'}
        for keys in fields.controller_managed(body)
        if fields.counterpart(body, keys, live) != fields.value_at(body, keys)
        for entry in marks.managers_of(live)
        if entry["manager"] != manager and fieldsets.owns(entry.get("fieldsV1") or {}, body, keys)
    ]
