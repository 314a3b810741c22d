# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""How Flux's two controllers mark an object, and whether they still act on it. It is pure."""

from __future__ import annotations

from typing import NamedTuple

from ..._client.objects import Key, Object, dig, labels_of
from . import fieldsets, marks

KUSTOMIZATION, HELM_RELEASE = "Kustomization", "HelmRelease"
_GROUPS = {KUSTOMIZATION: "kustomize.toolkit.fluxcd.io", HELM_RELEASE: "helm.toolkit.fluxcd.io"}
_VERSIONS = {KUSTOMIZATION: "v1", HELM_RELEASE: "v2"}
LABELS = tuple(f"{group}/{part}" for group in _GROUPS.values() for part in ("name", "namespace"))
MANAGERS = ("kustomize-controller", "helm-controller")


class Source(NamedTuple):
    """A Kustomization or a HelmRelease."""

    kind: str
    namespace: str
    name: str

    @property
    def api_version(self) -> str:
        return f"{_GROUPS[self.kind]}/{_VERSIONS[self.kind]}"

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


def sources_of(obj: Object) -> list[Source]:
    """The Flux objects that the object's labels name."""
    labels = labels_of(obj)
    named = (
        Source(kind, labels.get(f"{group}/namespace", ""), labels.get(f"{group}/name", ""))
        for kind, group in _GROUPS.items()
    )
    return [source for source in named if source.namespace and source.name]


def has_traces(live: Object, body: Object) -> bool:
    """Whether Flux has fields in the object, or labels that the manifest lacks."""
    has_fields = any(
        entry.get("manager") in MANAGERS and not entry.get("subresource") for entry in marks.managers_of(live)
    )
    return has_fields or any(name in labels_of(live) and name not in labels_of(body) for name in LABELS)


def is_tracked_only_as_a_release(live: Object) -> bool:
    """Whether no GitOps tool but Flux's helm-controller has marked the object."""
    labels = {name: value for name, value in labels_of(live).items() if not name.startswith(_GROUPS[HELM_RELEASE])}
    managers = [entry for entry in marks.managers_of(live) if entry.get("manager") != "helm-controller"]
    rest = {**live, "metadata": {**live["metadata"], "labels": labels, "managedFields": managers}}
    return marks.gitops_tool_of(rest) is None


def is_suspended(source: Object) -> bool:
    return dig(source, "spec", "suspend") is True


def is_suspended_by_kubectl(source: Object) -> bool:
    """A Kustomization takes back what kubectl has written to its objects, so such a suspension does not last."""
    owners = [
        str(entry.get("manager"))
        for entry in marks.managers_of(source)
        if fieldsets.owns(entry.get("fieldsV1") or {}, source, ("spec", "suspend"))
    ]
    return bool(owners) and all(name.startswith("kubectl") for name in owners)


def inventory_of(source: Object) -> list[Key]:
    """The objects that a Kustomization last applied. In an entry's id, two underscores stand for a colon."""
    keys = []
    for entry in dig(source, "status", "inventory", "entries") or []:
        namespace, _underscore, rest = str(entry.get("id")).partition("_")
        if rest.count("_") >= 2:
            name, group, kind = rest.rsplit("_", 2)
            keys.append(Key(group, kind, namespace, name.replace("__", ":")))
    return keys


def manages(source: Object, key: Key) -> bool:
    """Whether a Flux object will act on one that has its labels.

    The labels stay on what a Kustomization has let go. Its inventory tells that, but only after a run that succeeded.
    """
    if is_suspended(source):
        return False
    conditions = dig(source, "status", "conditions") or []
    is_ready = any((condition.get("type"), condition.get("status")) == ("Ready", "True") for condition in conditions)
    is_listing = source["kind"] == KUSTOMIZATION and is_ready and dig(source, "status", "inventory") is not None
    return not is_listing or key in inventory_of(source)
