# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What the server's answer to a dry run of a workload's Pod means for the run. It is pure.

The server judges by the cluster as it is now. A refusal counts only if the run leaves its cause in place.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ..._client.objects import Key, Object, annotations_of, dig, key_of, labels_of
from ..._readiness.status import mappings
from ..model.fields import leaves
from ..model.kinds import NAMESPACE, WORKLOADS, namespace_key
from ..model.placeholders import PLACEHOLDER
from ..model.problems import ERROR, WARNING, Findings, Problem
from .pods import CRON_JOB, is_switched_off
from .references import RBAC

_ADMISSION = "admissionregistration.k8s.io"
_POLICY_ENGINES = ("kyverno.io", "gatekeeper.sh", "kubewarden.io")
_ABOUT_THE_POD = re.compile(r'^pods? "[^"]*" is (forbidden|invalid): ', re.IGNORECASE)
_TEMPLATE = re.compile(r"\bspec\.(jobTemplate\.spec\.)?template\.")
#: The words by which each of Kubernetes' own checks is known, and the kinds in the Pod's namespace that steer it.
_BUILT_IN_CHECKS = {
    "violates PodSecurity": ("Namespace",),
    "failed quota": ("ResourceQuota", "LimitRange"),
    "exceeded quota": ("ResourceQuota", "LimitRange"),
    " usage per ": ("LimitRange",),
    " ratio per ": ("LimitRange",),
}
_INVALID = re.compile(r'Pod "[^"]*" is invalid')
_OPENSHIFT_CONSTRAINT = "security context constraint"
#: A refusal with these words may be due to the dry run's Pod having gone without its object of that kind.
_DEPENDING_ON = {
    "ServiceAccount": f"account|{_OPENSHIFT_CONSTRAINT}",
    "PriorityClass": "priority|quota",
    "RuntimeClass": "runtime ?class",
}


@dataclass
class PodAnswer:
    """What the server has said of a workload's Pod."""

    refusal: str = ""
    warnings: list[str] = field(default_factory=list)
    #: Why it could not be asked.
    obstacle: str = ""
    #: The account and the classes that the server lacks. The Pod was tried without them.
    absent: list[Key] = field(default_factory=list)


@dataclass(frozen=True)
class Planned:
    """What the run does."""

    #: The objects that it creates, updates or replaces, and the hooks that it runs.
    written: Mapping[Key, Object]
    #: Those of them that exist already.
    updated: Collection[Key]
    #: The workloads whose Pods it replaces.
    restarted: Collection[Key]
    #: The Jobs and hooks that it does not start.
    dormant: Collection[Key]

    @cached_property
    def policies(self) -> list[Key]:
        """The written objects that may decide on Pods in any namespace."""
        keys = (key for key in self.written if key.group == _ADMISSION or key.group.endswith(_POLICY_ENGINES))
        return [key for key in keys if _is_about_pods(self._policy_of(self.written[key]))]

    def _policy_of(self, obj: Object) -> Object:
        """For a binding, the policy that it binds, if the run writes that too."""
        key = key_of(obj)
        bound = key._replace(kind=key.kind.removesuffix("Binding"), name=str(dig(obj, "spec", "policyName")))
        return self.written.get(bound, obj)

    def limits_in(self, namespace: str) -> list[Key]:
        """The written objects that decide on the Pods of one namespace."""
        return [key for key in self._limits if key.namespace == namespace or key == namespace_key(namespace)]

    @cached_property
    def _limits(self) -> list[Key]:
        return [key for key in self.written if key.group_kind in (NAMESPACE, ("", "ResourceQuota"), ("", "LimitRange"))]


def _is_about_pods(policy: Object) -> bool:
    if key_of(policy).kind.endswith("Binding"):
        return True  # its policy is not at hand
    if key_of(policy).group != _ADMISSION:
        return any(value == "Pod" for _keys, value in leaves(policy.get("spec")))
    rules = [rule for webhook in mappings(policy, "webhooks") for rule in mappings(webhook, "rules")]
    return any(
        {"", "*"} & set(map(str, rule.get("apiGroups") or ()))
        and {"pods", "*", "*/*"} & set(map(str, rule.get("resources") or ()))
        for rule in [*rules, *mappings(policy, "spec", "matchConstraints", "resourceRules")]
    )


def judge_pod(component: str, workload: Object, answer: PodAnswer, planned: Planned) -> Findings:
    findings, key = Findings(), key_of(workload)
    refusal = _ABOUT_THE_POD.sub("", answer.refusal)
    if reason := answer.obstacle or _why_it_proves_nothing(workload, answer, planned):
        findings.note_unchecked(reason, str(key))
    elif refusal and (severity := _severity(workload, refusal, planned)):
        findings.problems.append(Problem.of("pod-refused", severity, component, key, refusal))
    return findings


def warnings_of(component: str, key: Key, warnings: Iterable[str], refusal: str = "") -> list[Problem]:
    """A workload and its Pod get the same warning, and Pod Security also warns of what it refuses."""
    texts = {
        _TEMPLATE.sub("", text): None for text in warnings if not ("PodSecurity" in text and "PodSecurity" in refusal)
    }
    return [Problem.of("server-warning", WARNING, component, key, text) for text in texts]


def _why_it_proves_nothing(workload: Object, answer: PodAnswer, planned: Planned) -> str:
    refusal = answer.refusal
    if _may_turn_out_otherwise(key_of(workload).namespace, refusal, planned):
        return "the run changes what admits these workloads' Pods, so only a rehearsal can try them"
    if any(re.search(_DEPENDING_ON[key.kind], refusal, re.IGNORECASE) for key in answer.absent):
        return "these workloads' Pods depend on an account or a class that is not there yet"
    has_placeholder = refusal and _steering(refusal) is None and PLACEHOLDER in json.dumps(workload, default=str)
    if has_placeholder or (".image: " in refusal and _gets_its_image_later(workload)):
        return "these workloads have values that are not known yet"
    return ""


def _gets_its_image_later(workload: Object) -> bool:
    """On OpenShift, a trigger fills in an image that is left blank."""
    return workload["kind"] == "DeploymentConfig" or "image.openshift.io/triggers" in annotations_of(workload)


def _steering(refusal: str) -> tuple[str, ...] | None:
    """The kinds that steer the built-in check which has refused the Pod. None if something else has."""
    return next((kinds for words, kinds in _BUILT_IN_CHECKS.items() if words in refusal), None)


def _may_turn_out_otherwise(namespace: str, refusal: str, planned: Planned) -> bool:
    """Whether the run writes something that could change the server's answer."""
    limits = planned.limits_in(namespace)
    if not refusal:
        return bool(limits or planned.policies)
    if _INVALID.match(refusal):
        return False
    if any(key.kind.startswith("Mutating") for key in planned.policies):
        return True
    if steering := _steering(refusal):
        return any(key.kind in steering and not _still_enforces(planned, key, refusal) for key in limits)
    if _OPENSHIFT_CONSTRAINT in refusal:
        return any(key.group in (RBAC, "security.openshift.io") for key in planned.written)
    return bool(planned.policies) or namespace_key(namespace) in limits


def _still_enforces(planned: Planned, key: Key, refusal: str) -> bool:
    """Whether this is a Namespace that keeps the level of Pod Security which has refused the Pod."""
    labels = labels_of(planned.written[key])
    level, version = (labels.get(f"pod-security.kubernetes.io/enforce{part}") for part in ("", "-version"))
    return f'PodSecurity "{level}:{version or "latest"}"' in refusal


def _severity(workload: Object, refusal: str, planned: Planned) -> str:
    """It is empty where the dry run's Pod is one too many for a quota, and the run adds no such Pod."""
    key = key_of(workload)
    is_idle = key in planned.dormant or is_switched_off(workload)
    if "exceeded quota" not in refusal:
        return WARNING if is_idle else ERROR
    if is_idle or key not in planned.written:
        return ""
    if key in planned.updated:
        # Only a rolling update of a Deployment starts a new Pod before an old one has made room.
        strategy = workload["spec"].get("strategy") or {}
        surge = (strategy.get("rollingUpdate") or {}).get("maxSurge")
        surges = key.kind == "Deployment" and strategy.get("type") != "Recreate" and surge not in (0, "0%")
        return WARNING if surges and key in planned.restarted else ""
    may_make_room = (other for other in planned.updated if other.namespace == key.namespace)
    is_later = key.group_kind == CRON_JOB or any(other.group_kind in WORKLOADS for other in may_make_room)
    return WARNING if is_later else ERROR
