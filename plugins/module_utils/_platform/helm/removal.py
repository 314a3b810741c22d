# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A chart's delete hooks and its release, when its component is removed."""

from __future__ import annotations

from ..._client.discovery import SECRETS
from ..._client.objects import Object, key_of, uid_of
from ..._errors import SlipwayError
from ..model import marks
from ..plan.removal.order import ComponentRemoval
from ..store.format import HOOK, Entry
from .hooks import HookRunner, hooks_in
from .state import chart_of, update_chart
from .storage import Storage, platform_of


class ChartRemoval:
    """Runs the stored hooks before and after the component's objects are deleted."""

    def __init__(self, removal: ComponentRemoval) -> None:
        self._run, self._record, self._plan = removal.executor.run, removal.executor.record, removal.plan
        self._name, self._deleter = removal.plan.request.name, removal.deleter
        self._runner = HookRunner(removal.executor, self._name, removal.plan.request.discard)
        self._hooks: list[Object] = []

    def begin(self) -> None:
        self._hooks = self._delete_hooks()
        if not chart_of(self._record, self._name).get("pre_delete_done"):
            self._runner.run(self._hooks, "pre-delete", self._plan.deadline)
        # An install after a teardown that was cut short must run the install hooks again.
        update_chart(self._record, self._name, installed=False, as_upgrade=False, pre_delete_done=True)
        self._record.save()

    def finish(self) -> None:
        self._runner.run(self._hooks, "post-delete", self._plan.deadline)
        self._remove_release()
        update_chart(self._record, self._name, delete_hooks=None)
        self._record.save()

    def _remove_release(self) -> None:
        """A component that is kept leaves its release, for Helm to go on with."""
        state = chart_of(self._record, self._name)
        if self._plan.request.lets_go or self._successor() or not state.get("marked"):
            return
        storage = Storage(self._run, *state["release"].split("/"))
        storage.look()
        if any(platform_of(it) == self._run.name for it in storage.secrets):
            try:
                self._deleter.remove(storage.secrets, unlisted=[uid_of(it) for it in storage.secrets])
            except SlipwayError as error:
                self._run.warn(f"component {self._name}: its Helm release was not removed: {error}")

    def _successor(self) -> str | None:
        """The GitOps tool that has taken over what is being pruned."""
        tools = (marks.gitops_tool_of(live) for live in self._plan.live.values() if live and self._plan.request.pruning)
        return next(filter(None, tools), None)

    def _delete_hooks(self) -> list[Object]:
        run, plan, where = self._run, self._plan, chart_of(self._record, self._name).get("delete_hooks")
        if not where or plan.request.lets_go or run.options.skip_delete_hooks:
            return []
        if tool := self._successor():
            run.progress_of(self._name)(f"its chart's delete hooks do not run, because {tool} has taken it over")
            return []
        hooks = hooks_in(run.cluster.get(SECRETS, where["namespace"], where["name"], plan.deadline), where["digest"])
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
                plan.add(self._record.entries[entry.key])
        return hooks
