# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A component's Argo CD Applications when it is removed: what their cascade would destroy, and then the removal."""

from __future__ import annotations

from .._argocd.deletion import Terms
from .._argocd.managed import is_application
from .._argocd.refusals import check_removal
from .._argocd.removal import remove_applications
from .._argocd.tree import find_deployed, find_descendants, find_projects, is_unreported
from .._client.objects import Object, key_of, uid_of
from .._errors import SlipwayError
from .._values import shorten
from . import marks
from .contents import Contents
from .data_guard import holds_data
from .deleting import Deleter
from .examination import Examination
from .ledger import Ledger
from .orders import Order
from .session import Session


class ApplicationRemoval:
    def __init__(self, session: Session, ledger: Ledger, exam: Examination, order: Order, deleter: Deleter) -> None:
        self._session, self._ledger, self._exam, self._order, self._deleter = session, ledger, exam, order, deleter
        self._progress = session.progress_of(order.name)
        self._contents = Contents(session, ledger)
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
        losses = []
        deployed = find_deployed(cluster, roots, deadline, staying=staying)
        if self._session.dry_run:
            self._ledger.deployed.update(deployed)
        for key in deployed:
            if holds_data(key, order.discard):
                losses.append(f"  {key}: it holds data. To destroy that, set {order.discard_setting([key.kind])}")
            elif key.group_kind == marks.NAMESPACE:
                reason = self._contents.why_namespace_stays(key.name, order, deadline, data_only=True)
                losses += [f"  {key}: {reason}"] if reason else []
            elif holder := self._session.platform_holding(key):
                losses.append(f"  {key}: it belongs to platform {holder}. To keep the workloads, set `cascade: none`")
            elif keeper := self._ledger.keeper_of(key):
                losses.append(f"  {key}: it stays, with component {keeper}. To keep the workloads, set `cascade: none`")
        if losses:
            heading = f"`cascade: {order.cascade}` would have Argo CD delete these, so the component was left in place:"
            raise SlipwayError("\n".join([heading, shorten(losses, 20, "\n")]))

    def remove(self, victims: list[Object]) -> None:
        session, deleter = self._session, self._deleter
        if not (roots := self._exam.whole(victims)):
            return
        for obj in [*self._descendants, *roots]:
            session.account.count(deleter.report, "delete")
            deleter.list_changes([obj], "its workloads stay" if self._order.cascade == "none" else "with its workloads")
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
