# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A chart's delete hooks when its component is removed, and then whatever its hooks have left."""

from __future__ import annotations

from ...._client.objects import Object, key_of
from ...execute.remove.deleter import Deleter
from ...model import marks
from ...model.stages import by_stage
from ...plan.removal.component import Examination
from ...plan.removal.decisions import Order
from ...plan.removal.scope import Ledger
from ...record.backend import Session
from ...record.format import ASIDE, HOOK, Entry
from . import hooks as chart_hooks


class ChartRemoval:
    def __init__(self, session: Session, ledger: Ledger, exam: Examination, order: Order, deleter: Deleter) -> None:
        self._session, self._ledger, self._exam, self._order, self._deleter = session, ledger, exam, order, deleter
        self._progress = session.progress_of(order.name)
        self._remembered = session.record.components[order.name]
        self._runner = chart_hooks.HookRunner(session, order.name, order.discard)
        self._hooks: list[Object] = []

    def begin(self) -> None:
        chart, self._hooks = self._remembered.chart, self._delete_hooks()
        if not chart.get("pre_delete_done"):
            self._runner.run(self._hooks, "pre-delete", self._deleter.deadline)
        if self._order.whole and chart:
            # An install after a teardown that was cut short must run the install hooks again.
            chart.update(installed=False, as_upgrade=False, pre_delete_done=True)
            self._session.save()

    def finish(self) -> None:
        session = self._session
        self._runner.run(self._hooks, "post-delete", self._deleter.deadline)
        if self._order.whole and self._remembered.chart.pop("delete_hooks", None):
            session.save()
        aside = [
            session.record.entries.get(key, it) for key, it in self._exam.entries.items() if it.role in (HOOK, ASIDE)
        ]
        if not aside:
            return
        self._exam.look_again(aside)  # the hooks have just changed these
        self._exam.guard_data()
        victims = self._exam.victims(
            lambda key: self._exam.entries[key].role in (HOOK, ASIDE) and key.group_kind != marks.CRD
        )
        for batch in reversed(by_stage(victims, key_of, ()).values()):
            self._deleter.remove(batch)

    def _delete_hooks(self) -> list[Object]:
        order, where = self._order, self._remembered.chart.get("delete_hooks")
        lets_go = order.keep or (order.pruning and order.handover)
        if not (where and order.whole) or lets_go or self._session.invocation.options["skip_delete_hooks"]:
            return []
        tools = (marks.gitops_tool_of(live) for live in self._exam.live.values() if live and order.pruning)
        if tool := next(filter(None, tools), None):
            self._progress(f"its chart's delete hooks do not run, because {tool} has taken it over")
            return []
        hooks = chart_hooks.load(self._session, where, self._deleter.deadline)
        for body in hooks:
            self._session.invocation.redactor.add_secret(body)
            self._take_hook(body)
        return hooks

    def _take_hook(self, body: Object) -> None:
        """Two releases may have a hook of the same name, which the record lists under one of them."""
        entries, key = self._session.record.entries, key_of(body)
        entry = entries.get(key) or Entry(key, body["apiVersion"], self._order.name, role=HOOK)
        if entry.role == HOOK:
            entries[key] = self._exam.entries[key] = entry._replace(component=self._order.name)
            self._ledger.add(self._order, entries[key])
