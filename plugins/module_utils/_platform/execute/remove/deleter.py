# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Deletes objects by UID, and waits until they are proven gone."""

from __future__ import annotations

from collections.abc import Iterable

from ...._client.errors import Conflict, NotFound
from ...._client.objects import Object, is_terminating, key_of, uid_of
from ...._errors import SlipwayError
from ...._values import counted, parse_names, shorten
from ...._waiting.gone import GoneWait
from ...._waiting.kinds import resource_or_none
from ...._waiting.target import Target
from ...model.kinds import propagation_for
from ...plan.removal.dependents import Dependent
from ...plan.removal.guard import list_dependents, outline_of
from ...plan.removal.scope import Ledger
from ...record.backend import Session
from ..result import Report

_AFTER_STRIPPING_SECONDS = 60.0
_USUAL_SECONDS = 1.0  # what goes this fast is not worth a line
_KUBERNETES_OWN = ("foregroundDeletion", "orphan", "customresourcecleanup.apiextensions.k8s.io")


class Deleter:
    """For one component. `deadline` starts anew after finalizers were removed, since that happens only at its end."""

    def __init__(self, session: Session, ledger: Ledger, report: Report, timeout: float) -> None:
        self._session, self._ledger, self.report = session, ledger, report
        #: By an object's UID, what the guard found to go with it.
        self.dependents: dict[str, list[Dependent]] = {}
        self._progress = session.progress_of(report.name)
        self._strippable = set(parse_names(session.invocation.options["remove_finalizers"], "remove_finalizers"))
        self.deadline = session.invocation.deadline(timeout)

    def remove(self, objects: Iterable[Object], note: str = "") -> None:
        listed = list(objects)
        terminating = self._session.each(self._delete, listed)
        self.list_changes(listed, note)
        self.await_gone([obj for obj, lingers in zip(listed, terminating, strict=True) if lingers])

    def list_changes(self, objects: list[Object], note: str = "") -> None:
        for obj in objects:
            self._session.account.list_change(self.report.name, "delete", key_of(obj), outline_of(obj), None, note)
            along = [it for it in self.dependents.pop(uid_of(obj), []) if not self._ledger.goes_unlisted(it.obj)]
            self._ledger.taken_along.update(uid_of(it.obj) for it in along)
            list_dependents(self._session, self.report.name, key_of(obj), along)

    def await_gone(self, objects: list[Object]) -> None:
        if not objects:
            return
        with GoneWait(self._session.cluster, self._progress, quiet_start=True, patience=_USUAL_SECONDS) as wait:
            wait.add(map(Target.of, objects))
            while not wait.settle(self.deadline):
                stuck = [finding.obj for finding in wait.findings() if finding.obj and not finding.settled]
                if not self._strip(stuck):
                    raise SlipwayError(f"{wait.failure(self.deadline)}{self._remedy(stuck)}")
                self.deadline = self._session.invocation.deadline(max(self.deadline.seconds, _AFTER_STRIPPING_SECONDS))

    def _delete(self, obj: Object) -> bool:
        """Whether it is still there."""
        session, key = self._session, key_of(obj)
        lingering = None
        if not session.dry_run and (
            resource := resource_or_none(session.cluster, obj["apiVersion"], key.kind, self.deadline)
        ):
            lingering = session.cluster.delete(
                resource, key.namespace, key.name, self.deadline, uid=uid_of(obj), propagation=propagation_for(key)
            )
        session.account.count(self.report, "delete")
        return lingering is not None

    def _holders(self, stuck: list[Object]) -> list[Object]:
        deadline = self._session.brief().within(10)
        try:
            inner = [it for obj in stuck for it in self._ledger.search.inside(obj, deadline)[0]]
        except SlipwayError:
            inner = []
        return [obj for obj in [*inner, *stuck] if is_terminating(obj) and obj["metadata"].get("finalizers")]

    def _remedy(self, stuck: list[Object]) -> str:
        found = {name for obj in self._holders(stuck) for name in obj["metadata"]["finalizers"]}
        if not (names := sorted(found - set(_KUBERNETES_OWN))):
            return ""
        option = "teardown_remove_finalizers" if self._session.action == "teardown" else "install_remove_finalizers"
        setting = f"`{option}: [{', '.join(names)}]`"
        return f"\nIf the controller will never come back, and its clean-up may be skipped, set {setting}"

    def _strip(self, stuck: list[Object]) -> bool:
        holders = self._holders(stuck) if self._strippable else []
        named = [obj for obj in holders if self._strippable & set(obj["metadata"]["finalizers"])]
        if named:
            self._progress(
                f"removing finalizers from {counted(len(named), 'object')}: {shorten(map(str, map(key_of, named)), 3)}"
            )
        self._session.each(self._strip_one, named)
        return bool(named)

    def _strip_one(self, obj: Object) -> None:
        cluster, deadline, key = self._session.cluster, self._session.brief(), key_of(obj)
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
