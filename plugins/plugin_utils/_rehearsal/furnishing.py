# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Makes the objects of an imitation, and waits until they have their effect."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from ...module_utils._client.cluster import Cluster
from ...module_utils._client.deadline import Deadline
from ...module_utils._client.discovery import CONFIG_MAPS, NAMESPACES, Resource
from ...module_utils._client.errors import ApiError, Conflict, KindMissing
from ...module_utils._client.objects import Object, annotations_of, dig, key_of, labels_of
from ...module_utils._client.reader import Selection
from ...module_utils._platform.model.kinds import CRD, NAMESPACE
from ...module_utils._platform.model.problems import Findings
from ...module_utils._platform.parallel import each
from ...module_utils._waiting.kinds import await_kind, served_kinds
from .._control_plane.errors import ControlPlaneError
from . import assumptions
from .activity import Activity
from .imitation import QUOTA, Batch
from .stand_ins.controller import MANAGER

_AT_ONCE = 8
_SECONDS = 600.0
_QUIET_SECONDS = 1.5
_QUOTAS = Resource("v1", QUOTA[1], "resourcequotas", True)
_POLICIES = "admissionregistration.k8s.io/v1"
_PROBE = "slipway-rehearsal-probe"


class Furnisher:
    def __init__(self, cluster: Cluster, activity: Activity, gaps: Findings) -> None:
        """What the control plane refuses is noted in `gaps`."""
        self._cluster, self._activity, self._gaps = cluster, activity, gaps
        self._deadline = Deadline(_SECONDS)

    def make(self, batch: Batch) -> None:
        first = self._create_all(batch.first)
        for crd in (obj for obj in first if key_of(obj).group_kind == CRD):
            for api_version, kind in served_kinds(crd):
                with suppress(KindMissing):
                    await_kind(self._cluster, api_version, kind, self._deadline.within(30), lambda line: None)
        self._create_all(batch.plain)
        # A DaemonSet's Pods can go on no other Node, so they must not find theirs full.
        for are_daemons in (True, False):
            if workloads := self._create_all(
                [it for it in batch.workloads if (it["kind"] == "DaemonSet") == are_daemons]
            ):
                self._await_pods(workloads)
        policies = self._create_all(batch.policies)
        if any(key_of(obj).group_kind == QUOTA for obj in policies):
            self._await("the quotas to count", self._quotas_count)
        if any(obj["kind"] == "ValidatingAdmissionPolicyBinding" for obj in policies):
            self._await_admission()

    def _create_all(self, objects: list[Object]) -> list[Object]:
        """Returns those that it has made."""
        return list(filter(None, each(self._create, objects, _AT_ONCE)))

    def _create(self, obj: Object) -> Object | None:
        key = key_of(obj)
        try:
            resource = self._cluster.resource(obj["apiVersion"], key.kind, self._deadline)
            self._cluster.create(resource, obj, self._deadline, manager=MANAGER)
        except Conflict:  # every cluster has it, or an earlier step has made it
            if key.group_kind == NAMESPACE:
                self._label(obj)
            return None
        except (ApiError, KindMissing) as error:
            if not self._exists_anyway(obj):
                self._gaps.note_unchecked(assumptions.NOT_IMITATED, f"{key}: {getattr(error, 'server_message', error)}")
            return None
        return obj

    def _exists_anyway(self, obj: Object) -> bool:
        """The server may refuse one of its own objects before it notices that it has it."""
        key = key_of(obj)
        with suppress(KindMissing):
            resource = self._cluster.resource(obj["apiVersion"], key.kind, self._deadline)
            return bool(self._cluster.get(resource, key.namespace, key.name, self._deadline))
        return False

    def _label(self, namespace: Object) -> None:
        """Add the labels and annotations that it lacks. Those that it has may be the platform's own."""
        name = key_of(namespace).name
        live = self._cluster.get(NAMESPACES, None, name, self._deadline) or namespace
        added = {
            section: {key: value for key, value in read(namespace).items() if key not in read(live)}
            for section, read in (("labels", labels_of), ("annotations", annotations_of))
        }
        if any(added.values()):
            self._cluster.patch(NAMESPACES, None, name, {"metadata": added}, self._deadline, manager=MANAGER)

    def _await_pods(self, workloads: list[Object]) -> None:
        unseen = [obj for obj in workloads if obj["kind"] != "Pod"]

        def are_made() -> bool:
            while unseen and self._is_observed(unseen[-1]):
                unseen.pop()
                self._activity.note_change()
            return not unseen and self._activity.quiet_for() > _QUIET_SECONDS

        self._await("the captured workloads' Pods", are_made)

    def _is_observed(self, workload: Object) -> bool:
        key = key_of(workload)
        resource = self._cluster.resource(workload["apiVersion"], key.kind, self._deadline)
        live = self._cluster.get(resource, key.namespace, key.name, self._deadline)
        # A StatefulSet whose Pod is refused gets no status.
        return bool(dig(live, "status", "observedGeneration")) or self._activity.quiet_for() > 10 * _QUIET_SECONDS

    def _quotas_count(self) -> bool:
        quotas = self._cluster.list(_QUOTAS, Selection(), self._deadline).objects
        return all(dig(quota, "status", "hard") for quota in quotas if dig(quota, "spec", "hard"))

    def _await_admission(self) -> None:
        """The server takes a moment to apply a policy. It has all the others once it applies one that came later."""
        rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"]}
        policy = {
            "matchConstraints": {"resourceRules": [{**rule, "resourceNames": [_PROBE]}]},
            "validations": [{"expression": "false"}],
        }
        binding = {"policyName": _PROBE, "validationActions": ["Deny"]}
        for kind, spec in (("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)):
            self._create({"apiVersion": _POLICIES, "kind": kind, "metadata": {"name": _PROBE}, "spec": spec})
        probe = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": _PROBE, "namespace": "default"}}

        def is_denied() -> bool:
            try:
                self._cluster.create(CONFIG_MAPS, probe, self._deadline, dry_run=True)
            except ApiError:
                return True
            return False

        self._await("the admission policies", is_denied)

    def _await(self, what: str, condition: Callable[[], bool]) -> None:
        while not condition():
            if self._deadline.expired:
                raise ControlPlaneError(f"the throw-away cluster waited {_SECONDS:g} s for {what}")
            self._deadline.pause(0.1)
