# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether something that does not run in a rehearsal may bring an object that is missing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection

from ...module_utils._client.objects import Key, Object
from ...module_utils._platform.plan.context import Context
from ...module_utils._platform.problems.makers import brought_by, possible_maker
from ...module_utils._platform.problems.references import KIND
from ...module_utils._platform.store.format import Entry
from .cluster import ThrowAwayCluster

_NOBODY = Key("", "", "", "")


class Makers:
    """It judges by what the engine has written so far, so a maker that comes too late does not count."""

    def __init__(self, cluster: ThrowAwayCluster, context: Context, task_files: Collection[str]) -> None:
        """`task_files` has those that would have run by now."""
        self._cluster, self._record, self._task_files = cluster, context.record, task_files
        self.default_namespace = context.record.default_namespace

    def late_entry(self, target: Key) -> Entry | None:
        """The platform's own object that would bring the target, but has not been applied."""
        waiting = [entry for entry in self._record.listed() if not (entry.uid or entry.state)]
        if target.group_kind != KIND:
            return next((entry for entry in waiting if entry.key == target), None)
        kind, _dot, group = target.name.partition(".")
        crds = (entry for entry in waiting if entry.key.kind == "CustomResourceDefinition")
        # The record has only a CRD's name, which has the plural of its kind.
        stem = kind.lower()[:-1]
        return next(
            (it for it in crds if it.key.name.startswith(stem) and it.key.name.partition(".")[2] == group), None
        )

    def of(self, target: Key, component: str, stuck: Collection[Key] = ()) -> str:
        """In words, what may make the target, or fill it in. The workloads in `stuck` do not run, and make nothing."""
        if self.late_entry(target):
            return ""
        by_component: defaultdict[str, list[Object]] = defaultdict(list)
        for key, obj in list(self._cluster.written.items()):
            if key not in stuck and (entry := self._record.entries.get(key)):
                if key != target and target in brought_by(obj):
                    return str(key)
                by_component[entry.component].append(obj)
        for name in sorted(by_component, key=lambda name: name != component):
            if maker := possible_maker(target, _NOBODY, by_component[name], name == component):
                return str(maker)
        if target.group_kind != KIND and self._cluster.imitation.may_have(target, self._cluster.is_installed):
            return "the real cluster"
        return next(iter(self._task_files), "")
