# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Deletes objects by UID, and waits until they are proven gone."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from contextlib import suppress

from ...._client.errors import ClusterError, Conflict, NotFound
from ...._client.objects import Object, is_terminating, key_of, uid_of
from ...._errors import SlipwayError
from ...._values import counted, shorten
from ...._waiting.diagnosis import explain_lingering
from ...._waiting.gone import GoneWait
from ...._waiting.kinds import resource_or_none
from ...._waiting.target import Target
from ...model.kinds import NAMESPACE, propagation_for
from ...plan.change import Change
from ...plan.removal.component import RemovalPlan
from ...plan.result import Report
from ..executor import Executor

_AFTER_STRIPPING_SECONDS = 60.0
_EXPLAINING_SECONDS = 8.0  # an empty Namespace takes five
_MOST_EXPLAINED = 3
_USUAL_SECONDS = 1.0  # what goes this fast is not worth a line
_KUBERNETES_OWN = ("foregroundDeletion", "orphan", "customresourcecleanup.apiextensions.k8s.io")


class Deleter:
    """Makes the deletions of one component's removal plan."""

    def __init__(self, executor: Executor, plan: RemovalPlan, report: Report) -> None:
        self._executor, self._run, self._plan, self._report = executor, executor.run, plan, report
        self._progress = self._run.progress_of(report.name)
        self._strippable = set(self._run.options.remove_finalizers)

    def remove(self, objects: Iterable[Object], note: str = "", *, unlisted: Collection[str] = ()) -> None:
        """Those whose UIDs are in `unlisted` get no line in the plan, because another change covers them."""
        by_key = {key_of(obj): obj for obj in objects}
        terminating: list[Object] = []

        def delete(obj: Object) -> None:
            terminating.extend([obj] if self._executor.unless_check_mode(lambda: self._delete(obj)) else [])

        def carry_out(change: Change) -> Change:
            delete(by_key[change.key])  # type: ignore[index]
            return change

        listed = [obj for obj in by_key.values() if uid_of(obj) not in unlisted]
        self._executor.carry_out(self._plan.changes(listed, note), carry_out, self._report)
        self._run.each(delete, (obj for obj in by_key.values() if uid_of(obj) in unlisted))
        self.await_gone(terminating)
        self._plan.scope.deleted.update((uid_of(obj), key) for key, obj in by_key.items())

    def await_gone(self, objects: list[Object]) -> None:
        if not objects:
            return
        with GoneWait(self._run.cluster, self._progress, quiet_start=True, patience=_USUAL_SECONDS) as wait:
            wait.add(map(Target.of, objects))
            while not self._settle(wait):
                stuck = [finding.obj for finding in wait.findings() if finding.obj and not finding.settled]
                if not self._strip(stuck):
                    raise SlipwayError(f"{wait.failure(self._plan.deadline)}{self._remedy(stuck)}")
                self._plan.deadline = self._run.deadline(max(self._plan.deadline.seconds, _AFTER_STRIPPING_SECONDS))

    def _settle(self, wait: GoneWait) -> bool:
        """A Namespace's own metadata never says what holds it, so that is looked up now and then."""
        deadline, told = self._plan.deadline, set[str]()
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
        cluster, key, deadline = self._run.cluster, key_of(obj), self._plan.deadline
        if not (resource := resource_or_none(cluster, obj["apiVersion"], key.kind, deadline)):
            return None
        return cluster.delete(
            resource, key.namespace, key.name, deadline, uid=uid_of(obj), propagation=propagation_for(key)
        )

    def _holders(self, stuck: list[Object]) -> list[Object]:
        """The terminating objects, among these and inside them, that have finalizers."""
        deadline = self._run.brief().within(10)
        try:
            inner = [it for obj in stuck for it in self._plan.scope.search.inside(obj, deadline)[0]]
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
        cluster, deadline, key = self._run.cluster, self._run.brief(), key_of(obj)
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
