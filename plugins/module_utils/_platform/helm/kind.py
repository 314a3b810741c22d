# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Helm releases as the record knows them, also where the run has no chart: when objects move, and in a removal."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from ..._client.discovery import SECRETS
from ..._client.objects import Object, key_of, uid_of
from ..._errors import SlipwayError
from ..model import marks
from ..plan.context import Context
from ..plan.protocols import Kind
from ..plan.removal.component_removal import ComponentRemoval, Point
from ..plan.steps.bookkeeping import SaveRecord
from ..plan.steps.flow import Plan
from ..render.state import DesiredState
from ..store.entries import Moves, enter_sharing
from ..store.format import HOOK, Entry
from .hook_planner import HookPlanner
from .hooks import hooks_in
from .state import ChartPlanner, chart_of, set_chart
from .storage import Storage, platform_of
from .suspect_words import mask_delete_hooks


class Releases(Kind):
    """Keeps a chart's state true to its objects, and uninstalls it with its delete hooks."""

    def entered(self, context: Context, desired: DesiredState, moves: Moves) -> None:
        record = context.record
        if context.run.action == "install":
            enter_sharing(record, desired)
        for name in moves.shrunk:
            if not (state := chart_of(record, name)).is_empty:
                set_chart(record, name, replace(state, unfinished=True))
        # An uninstaller would destroy what lives on in another component.
        for name, key in moves.moved_from.items():
            if (state := chart_of(record, name)).delete_hooks:
                set_chart(record, name, replace(state, delete_hooks=None))
                context.run.warn(f"component {name}: its chart's delete hooks will not run, because {key} lives on")

    def remove(self, removal: ComponentRemoval) -> Mapping[Point, Callable[[], Plan[None]]]:
        context, request = removal.context, removal.decisions.request
        state = chart_of(context.record, request.name)
        if state.is_empty or not request.whole:
            return {}
        chart = _ChartRemoval(removal)
        return {Point.START: chart.begin, Point.END: chart.finish}


class _ChartRemoval(ChartPlanner):
    """Runs the stored hooks before and after the component's objects are deleted."""

    def __init__(self, removal: ComponentRemoval) -> None:
        super().__init__(removal.context.record, removal.decisions.request.name)
        self._removal, self._decisions, self._run = removal, removal.decisions, removal.context.run
        self._planner = HookPlanner(removal.context, self._name, removal.decisions.request.discard)
        self._hooks: list[Object] = []

    def begin(self) -> Plan[None]:
        self._hooks = self._delete_hooks()
        if not self._state.pre_delete_done:
            yield from self._planner.run(self._hooks, "pre-delete", self._decisions.deadline)
        self._set(self._state.as_uninstalling())
        yield SaveRecord()

    def finish(self) -> Plan[None]:
        yield from self._planner.run(self._hooks, "post-delete", self._decisions.deadline)
        yield from self._remove_release()
        self._set(replace(self._state, delete_hooks=None))
        yield SaveRecord()

    def _remove_release(self) -> Plan[None]:
        """A component that is kept leaves its release, for Helm to go on with."""
        state = self._state
        if self._decisions.request.lets_go or self._successor() or not (state.marked and state.release):
            return
        storage = Storage(self._run, *state.release.split("/"))
        storage.look()
        if any(platform_of(secret) == self._run.name for secret in storage.secrets):
            try:
                yield from self._removal.delete(storage.secrets, unlisted=list(map(uid_of, storage.secrets)))
            except SlipwayError as error:
                self._run.warn(f"component {self._name}: its Helm release was not removed: {error}")

    def _successor(self) -> str | None:
        """The GitOps tool that has taken over what is being pruned."""
        tools = (
            marks.gitops_tool_of(live)
            for live in self._decisions.live.values()
            if live and self._decisions.request.pruning
        )
        return next(filter(None, tools), None)

    def _delete_hooks(self) -> list[Object]:
        run, decisions, where = self._run, self._decisions, self._state.delete_hooks
        if not where or decisions.request.lets_go or run.options.skip_delete_hooks:
            return []
        if tool := self._successor():
            run.progress_of(self._name)(f"its chart's delete hooks do not run, because {tool} has taken it over")
            return []
        hooks = hooks_in(
            run.cluster.get(SECRETS, where["namespace"], where["name"], decisions.deadline), where["digest"]
        )
        if hooks is None:
            raise SlipwayError(
                f"the chart's delete hooks in Secret {where['namespace']}/{where['name']} are missing or altered. "
                "Install the platform again to restore them, or go without by setting "
                f"`{run.action}_skip_delete_hooks: true`"
            )
        for body in hooks:
            run.redactor.add_secret(body)
            # Two releases may have a hook of the same name, which the record lists under one of them.
            entry = self._record.entries.get(key_of(body)) or Entry(key_of(body), body["apiVersion"], "", role=HOOK)
            if entry.role == HOOK:
                self._record.put(entry._replace(component=self._name))
                decisions.add(self._record.entries[entry.key])
        mask_delete_hooks(run, self._state, hooks)
        return hooks
