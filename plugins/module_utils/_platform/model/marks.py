# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The labels and annotations that say whose an object is."""

from __future__ import annotations

from ..._client.objects import Object, annotations_of, key_of, labels_of, with_metadata
from .kinds import CLUSTER_ROLE

PLATFORM_LABEL = "slipway.dev/platform"
#: Sent in the create request itself, so that no kill can make our object look like somebody else's.
CREATED_BY = "slipway.dev/created-by"
KEEP = "slipway.dev/keep"
HOOK_ANNOTATION = "helm.sh/hook"
HELM_POLICY = "helm.sh/resource-policy"
#: Beside a HELM_POLICY that we have set, to keep helm from deleting what our guards protect. It is not the user's wish.
POLICY_IS_OURS = "slipway.dev/guarded-from-helm"
#: The field manager of those two.
HELM_GUARD = "slipway-helm-guard"
#: On a Namespace that its creator left to other platforms. The last of them removes it.
LEFT_TO_OTHERS = "slipway.dev/left-to-others"
#: On the Secrets that hold a platform's revisions.
HISTORY_LABEL = "slipway.dev/history"
#: On the Secrets of a Helm release that a platform has stored.
RELEASE_LABEL = "slipway.dev/release-of"
#: The annotations in which Kubernetes counts a workload's rollouts.
SERVERS_COUNTERS = ("deprecated.daemonset.template.generation", "deployment.kubernetes.io/revision")
_MANAGER_PREFIX = "slipway/"

GITOPS_MANAGERS = {"argocd-controller": "Argo CD", "kustomize-controller": "Flux", "helm-controller": "Flux"}
_GITOPS_LABELS = {
    "argocd.argoproj.io/instance": "Argo CD",
    "kustomize.toolkit.fluxcd.io/name": "Flux",
    "helm.toolkit.fluxcd.io/name": "Flux",
}


def stored_name(platform: str) -> str:
    """The name of a platform's record and lock. The names of its other stored objects begin with it."""
    return f"slipway.{platform}"


def manager_of(platform: str) -> str:
    return f"{_MANAGER_PREFIX}{platform}"


def platform_behind(manager: str) -> str | None:
    return manager.removeprefix(_MANAGER_PREFIX) if manager.startswith(_MANAGER_PREFIX) else None


def managers_of(obj: Object) -> list[Object]:
    return obj["metadata"].get("managedFields") or []


def was_applied_by(obj: Object, platform: str) -> bool:
    return any(entry.get("manager") == manager_of(platform) for entry in managers_of(obj))


def is_stamped(obj: Object, platform: str) -> bool:
    return annotations_of(obj).get(CREATED_BY) == platform


def platform_named_on(obj: Object) -> str | None:
    """The platform that an object's own marks name."""
    return labels_of(obj).get(PLATFORM_LABEL) or annotations_of(obj).get(CREATED_BY)


def is_in_use_by(obj: Object, platform: str) -> bool:
    """Whether the marks show that this platform applied the object and has not let it go.

    A copy carries the label too, but not the field manager.
    """
    is_let_go = keeping_annotation(obj) or gitops_tool_of(obj)
    return labels_of(obj).get(PLATFORM_LABEL) == platform and was_applied_by(obj, platform) and not is_let_go


def is_aggregation_leftover(obj: Object) -> bool:
    """An empty ClusterRole that Kubernetes' aggregation controller applied just after the real one was deleted."""
    managers = {entry.get("manager") for entry in managers_of(obj)}
    is_bare = not (labels_of(obj) or annotations_of(obj) or obj.get("aggregationRule"))
    return key_of(obj).group_kind == CLUSTER_ROLE and managers == {"clusterrole-aggregation-controller"} and is_bare


def with_marks(obj: Object, labels: dict[str, str], annotations: dict[str, str]) -> Object:
    metadata = dict(obj["metadata"])
    for section, added in (("labels", labels), ("annotations", annotations)):
        if added:
            metadata[section] = {**(metadata.get(section) or {}), **added}
    return {**obj, "metadata": metadata}


def stamped(obj: Object, platform: str) -> Object:
    return with_marks(obj, {}, {CREATED_BY: platform})


def creating_only(obj: Object, platform: str) -> Object:
    """The body of an apply that can create the object but never update it, since no object has this version."""
    return with_metadata(stamped(obj, platform), resourceVersion="1")


def keeping_annotation(obj: Object) -> str | None:
    annotations = annotations_of(obj)
    if str(annotations.get(KEEP)).lower() == "true":
        return KEEP
    return HELM_POLICY if has_helms_policy(obj) else None


def has_helms_policy(obj: Object) -> bool:
    """Whether the user or a chart has told Helm to keep the object."""
    annotations = annotations_of(obj)
    return str(annotations.get(HELM_POLICY)).strip().lower() == "keep" and POLICY_IS_OURS not in annotations


def gitops_tool_of(obj: Object) -> str | None:
    key = key_of(obj)
    # Argo CD ignores a tracking id that names another object, which is what a copied annotation does.
    tracked = annotations_of(obj).get("argocd.argoproj.io/tracking-id", "")
    if f"/{key.kind}:" in tracked and tracked.endswith(f"/{key.name}"):
        return "Argo CD"
    by_label = (tool for label, tool in _GITOPS_LABELS.items() if label in labels_of(obj))
    by_manager = (GITOPS_MANAGERS.get(entry.get("manager", "")) for entry in managers_of(obj))
    return next(by_label, None) or next(filter(None, by_manager), None)
