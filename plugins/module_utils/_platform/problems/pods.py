# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The Pod that a workload's controller would make. It is pure."""

from __future__ import annotations

from ..._client.objects import Object, dig, key_of
from ..._readiness.status import mappings
from ..model.kinds import JOB, POD, STATEFUL_SET, WORKLOADS

CRON_JOB = ("batch", "CronJob")
_WITH_PODS = {*WORKLOADS, JOB, ("apps.openshift.io", "DeploymentConfig")}
#: The kind that owns a workload's Pods, where that is not the workload's own.
_OWNERS = {"Deployment": "ReplicaSet", "CronJob": "Job"}
_NO_UID = "00000000-0000-0000-0000-000000000000"


def template_of(obj: Object) -> Object | None:
    """None unless the object is a Pod, or a built-in workload with a Pod template."""
    kind = key_of(obj).group_kind
    if kind not in _WITH_PODS:
        return None
    place = () if kind == POD else ("spec", "jobTemplate") if kind == CRON_JOB else ()
    template = obj if kind == POD else dig(obj, *place, "spec", "template")
    return template if isinstance(dig(template, "spec"), dict) else None


def is_switched_off(workload: Object) -> bool:
    """Whether it starts no Pods as it is written."""
    return dig(workload, "spec", "replicas") == 0 or dig(workload, "spec", "suspend") is True


def pod_of(workload: Object) -> Object | None:
    """It has an owner, as the real one will, since a policy may refuse Pods that have none."""
    if not (template := template_of(workload)):
        return None
    key, spec = key_of(workload), dict(template["spec"])
    metadata = {name: value for name in ("labels", "annotations") if (value := dig(template, "metadata", name))}
    metadata |= {"namespace": key.namespace, "generateName": f"{key.name}-"}
    if key.group_kind != POD:
        owner = {"apiVersion": workload["apiVersion"], "kind": _OWNERS.get(key.kind, key.kind), "name": key.name}
        metadata["ownerReferences"] = [{**owner, "uid": _NO_UID, "controller": True}]
    if claims := claim_templates(workload):
        own = [volume for volume in mappings(spec, "volumes") if str(volume.get("name")) not in claims]
        added = [{"name": name, "persistentVolumeClaim": {"claimName": f"{name}-{key.name}-0"}} for name in claims]
        spec["volumes"] = [*added, *own]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def claim_templates(workload: Object) -> dict[str, Object]:
    """A StatefulSet's, by name. Each takes the place of a volume of that name in its Pod template."""
    templates = (
        mappings(workload, "spec", "volumeClaimTemplates") if key_of(workload).group_kind == STATEFUL_SET else []
    )
    return {str(dig(template, "metadata", "name")): template for template in templates}
