# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Deletes objects by UID, and waits until they are proven gone."""

from __future__ import annotations

from contextlib import suppress

from ...._argocd.removal import remove_applications
from ...._client.cluster import Cluster
from ...._client.deadline import Deadline
from ...._client.errors import ClusterError, Conflict, NotFound
from ...._client.objects import Object, is_terminating, key_of, uid_of
from ...._errors import SlipwayError
from ...._values import counted, shorten
from ...._waiting.diagnosis import explain_lingering
from ...._waiting.gone import GoneWait
from ...._waiting.kinds import resource_or_none
from ...._waiting.target import Target
from ...model.kinds import NAMESPACE, propagation_for
from ...plan.context import Context
from ...plan.removal.search import Search
from ...plan.steps.writes import Delete, DeleteApplications, listed

_STRIPPING_SECONDS, _AFTER_STRIPPING_SECONDS = 30.0, 60.0
_EXPLAINING_SECONDS = 8.0  # an empty Namespace takes five
_MOST_EXPLAINED = 3
_USUAL_SECONDS = 1.0  # what goes this fast is not worth a line
_KUBERNETES_OWN = ("foregroundDeletion", "orphan", "customresourcecleanup.apiextensions.k8s.io")


class Deleter:
    """Makes the deletions of one step."""

    def __init__(self, context: Context, cluster: Cluster, component: str, deadline: Deadline) -> None:
        self._context, self._run, self._cluster = context, context.run, cluster
        #: It starts anew after finalizers were removed, since that happens only when it has run out.
        self.deadline = deadline
        self._progress = self._run.progress_of(component)
        self._strippable = set(self._run.options.remove_finalizers)

    def delete(self, step: Delete) -> None:
        """A deletion is entered in the result even if another fails."""
        terminating: dict[int, bool] = {}

        def send(index: int) -> None:
            terminating[index] = bool(self._delete(step.objects[index].obj))

        try:
            self._run.each(send, range(len(step.objects)))
        finally:
            for change in listed(step.objects[index].change for index in sorted(terminating)):
                self._context.result.add(change, step.report)
        if step.waits:
            self.await_gone([step.objects[index].obj for index in sorted(terminating) if terminating[index]])

    def delete_applications(self, step: DeleteApplications) -> list[Object]:
        """Returns the Applications. What became of their workloads is for later steps to read from the cluster."""
        for change in listed(deletion.change for deletion in step.applications):
            self._context.result.add(change, step.report)
        for change in step.workload_changes:
            self._context.result.add(change)
        arguments = (self._cluster, step.roots, step.cascade, step.deadline, self._progress)
        self.await_gone(remove_applications(*arguments, staying=step.staying, terms=step.terms, wait=self.await_gone))
        return [deletion.obj for deletion in step.applications]

    def await_gone(self, objects: list[Object]) -> None:
        if not objects:
            return
        with GoneWait(self._run.cluster, self._progress, quiet_start=True, patience=_USUAL_SECONDS) as wait:
            wait.add(map(Target.of, objects))
            while not self._settle(wait):
                stuck = [finding.obj for finding in wait.findings() if finding.obj and not finding.settled]
                if not self._strip(stuck):
                    raise SlipwayError(f"{wait.failure(self.deadline)}{self._remedy(stuck)}")
                self.deadline = self._run.deadline(max(self.deadline.seconds, _AFTER_STRIPPING_SECONDS))

    def _settle(self, wait: GoneWait) -> bool:
        """A Namespace's own metadata never says what holds it, so that is looked up now and then."""
        deadline, told = self.deadline, set[str]()
        while not wait.settle(deadline.within(_EXPLAINING_SECONDS)):
            if deadline.expired:
                return False
            slow = [it.obj for it in wait.findings() if it.obj and not it.settled and it.obj["kind"] == NAMESPACE[1]]
            for obj in slow[:_MOST_EXPLAINED]:
                with suppress(ClusterError):
                    causes = explain_lingering(self._run.cluster, obj, deadline.within(2))
                    for line in (f"{key_of(obj)}: {cause.strip()}" for cause in causes):
                        if line not in told:
                            told.add(line)
                            self._progress(line)
        return True

    def _delete(self, obj: Object) -> Object | None:
        """Returns the object if it is still terminating."""
        cluster, key, deadline = self._cluster, key_of(obj), self.deadline
        if not (resource := resource_or_none(cluster, obj["apiVersion"], key.kind, deadline)):
            return None
        return cluster.delete(
            resource, key.namespace, key.name, deadline, uid=uid_of(obj), propagation=propagation_for(key)
        )

    def _holders(self, stuck: list[Object]) -> list[Object]:
        """The terminating objects, among these and inside them, that have finalizers."""
        run, deadline = self._run, self._run.brief().within(10)
        search = Search(run.cluster, run.options.concurrency, self._context.result.deleted, ())
        try:
            inner = [it for obj in stuck for it in search.inside(obj, deadline)[0]]
        except SlipwayError:
            inner = []
        return [obj for obj in [*inner, *stuck] if is_terminating(obj) and obj["metadata"].get("finalizers")]

    def _remedy(self, stuck: list[Object]) -> str:
        found = {name for obj in self._holders(stuck) for name in obj["metadata"]["finalizers"]}
        if not (names := sorted(found - set(_KUBERNETES_OWN))):
            return ""
        setting = f"`{self._run.action}_remove_finalizers: [{', '.join(names)}]`"
        return f"\nIf the controller will never come back, and its clean-up may be skipped, set {setting}"

    def _strip(self, stuck: list[Object]) -> bool:
        holders = self._holders(stuck) if self._strippable else []
        named = [obj for obj in holders if self._strippable & set(obj["metadata"]["finalizers"])]
        if named:
            self._progress(
                f"removing finalizers from {counted(len(named), 'object')}: {shorten(map(str, map(key_of, named)), 3)}"
            )
        self._run.each(self._strip_one, named)
        return bool(named)

    def _strip_one(self, obj: Object) -> None:
        """It has its own time, since finalizers are removed only after the run's timeout, which may be short."""
        cluster, deadline, key = self._cluster, self._run.deadline(_STRIPPING_SECONDS), key_of(obj)
        resource = resource_or_none(cluster, obj["apiVersion"], key.kind, deadline)
        while resource and (live := cluster.get(resource, key.namespace, key.name, deadline, metadata_only=True)):
            rest = [name for name in live["metadata"].get("finalizers") or [] if name not in self._strippable]
            patch = {"metadata": {"finalizers": rest, "resourceVersion": live["metadata"]["resourceVersion"]}}
            try:
                if uid_of(live) == uid_of(obj):
                    cluster.patch(resource, key.namespace, key.name, patch, deadline)
            except Conflict:
                if deadline.expired:
                    raise
            except NotFound:
                return
            else:
                return
