# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A component's Argo CD Applications when it is removed: what their cascade would destroy, and then the removal."""

from __future__ import annotations

from ...._argocd.deletion import Terms
from ...._argocd.managed import is_application
from ...._argocd.refusals import check_removal
from ...._argocd.removal import remove_applications
from ...._argocd.safeguards import survives_cascade
from ...._argocd.tree import find_deployed, find_descendants, find_projects, is_unreported
from ...._client.objects import Object, is_terminating, key_of, uid_of
from ...._errors import SlipwayError
from ...._values import shorten
from ...execute.remove.deleter import Deleter
from ...model import marks
from ...model.kinds import holds_data
from ...plan.removal.component import Examination
from ...plan.removal.decisions import Order
from ...plan.removal.guard import Guard
from ...plan.removal.scope import Ledger
from ...record.backend import Session


class ApplicationRemoval:
    def __init__(self, session: Session, ledger: Ledger, exam: Examination, order: Order, deleter: Deleter) -> None:
        self._session, self._ledger, self._exam, self._order, self._deleter = session, ledger, exam, order, deleter
        self._progress = session.progress_of(order.name)
        self._taken_along: list[Object] = []
        self._descendants: list[Object] = []
        options = session.invocation.options
        self._terms = Terms(options["confirm_deletion"], options["skip_delete_hooks"], f"{session.action}_")

    def guard(self) -> None:
        cluster, order, deadline = self._session.cluster, self._order, self._deleter.deadline
        if not (roots := self._exam.whole(self._exam.victims(is_application))):
            return
        staying = self._staying_applications()
        self._descendants = find_descendants(cluster, roots, deadline, staying=staying)
        check_removal(cluster, roots, order.cascade, deadline, terms=self._terms, staying=staying)
        self._ledger.going.update(map(uid_of, self._descendants))
        self._ledger.deployed.update(map(key_of, find_projects(cluster, roots, deadline, staying=staying)))
        if order.cascade == "none":
            return
        deployed = self._ledger.search.named(find_deployed(cluster, roots, deadline, staying=staying), deadline)
        deployed = [obj for obj in deployed if not (survives_cascade(obj) or is_terminating(obj))]
        findings = Guard(self._session, self._ledger).check(deployed, order, deadline, data_only=True)
        reasons = {key_of(obj): self._why_kept(obj) or findings[uid_of(obj)].reason for obj in deployed}
        losses = [f"  {key}: {reason}" for key, reason in reasons.items() if reason]
        along = [*deployed, *(it.obj for finding in findings.values() for it in finding.dependents)]
        self._taken_along = list({uid_of(it): it for it in along if not self._ledger.goes_unlisted(it)}.values())
        if losses:
            heading = f"`cascade: {order.cascade}` would have Argo CD delete these, so the component was left in place:"
            raise SlipwayError("\n".join([heading, shorten(losses, 20, "\n")]))
        if self._session.dry_run:
            self._ledger.deployed.update(map(key_of, along))

    def _why_kept(self, obj: Object) -> str:
        key, session, remedy = key_of(obj), self._session, "To keep the workloads, set `cascade: none`"
        if holds_data(key, self._order.discard):
            return f"it holds data. To destroy that, set {self._order.discard_setting([key.kind])}"
        holder = session.platform_holding(key) or session.platform_marked_on(obj)
        # What a Namespace holds decides whether it may go.
        if holder and key.group_kind != marks.NAMESPACE:
            return f"it belongs to platform {holder}. {remedy}"
        if key.group_kind != marks.NAMESPACE and (keeper := self._ledger.keeper_of(key)):
            return f"it stays, with component {keeper}. {remedy}"
        annotation = marks.keeping_annotation(obj)
        return f"it is annotated `{annotation}`, which Argo CD does not honour. {remedy}" if annotation else ""

    def remove(self, victims: list[Object]) -> None:
        session, deleter = self._session, self._deleter
        if not (roots := self._exam.whole(victims)):
            return
        for obj in [*self._descendants, *roots]:
            session.account.count(deleter.report, "delete")
            deleter.list_changes([obj], "its workloads stay" if self._order.cascade == "none" else "with its workloads")
        deleter.list_changes(self._taken_along, "with the Application that deploys it")
        if not session.dry_run:
            arguments = (session.cluster, roots, self._order.cascade, deleter.deadline, self._progress)
            deleter.await_gone(
                remove_applications(
                    *arguments, staying=self._staying_applications(), terms=self._terms, wait=deleter.await_gone
                )
            )

    def _staying_applications(self) -> list[Object]:
        """Ours that are not being removed, or not by this component."""
        entries = [it for it in list(self._session.record.entries.values()) if is_application(it.key)]
        named = [{"apiVersion": it.api_version, "kind": it.key.kind, "metadata": it.key._asdict()} for it in entries]
        rest = [obj for obj in self._exam.whole(named) if uid_of(obj) not in self._ledger.going]
        # One that goes later in this run is no successor, so its first status is not worth waiting for.
        return [obj for obj in rest if self._ledger.keeper_of(key_of(obj)) or not is_unreported(obj)]
