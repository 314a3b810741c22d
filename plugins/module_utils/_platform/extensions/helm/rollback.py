# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A chart in a rollback. Nothing is rendered: its objects and hooks come from the revision."""

from __future__ import annotations

from typing import Any

from ...._client.objects import Key, Object, key_of
from ...._manifests.reader import Document
from ...desired.sources import ComponentSources
from ...model.component import Component
from ...record.format import Record
from .release import Release
from .renaming import release_name
from .rollout import ChartRollout


class StoredRelease(Release):
    """A release as a revision has it."""

    def __init__(self, record: Record, component: Component, sources: ComponentSources) -> None:
        self.stored: dict[str, Any] = sources.given["stored"]
        self.name, self.namespace = release_name(component), component.namespace or record.default_namespace
        self.documents, self.hooks = sources.documents, [Document(it, "a stored hook") for it in self.stored["hooks"]]
        self.as_upgrade, self.provisional = self.stored["as_upgrade"], False
        self.helm_records, self.rollback_hooks = [], []
        #: The events whose hooks have run. A component that was postponed has several rollouts.
        self.events_done: set[str] = set()

    @property
    def chart_version(self) -> str:
        return str(self.stored["chart"])


class ChartRollback(ChartRollout):
    """Runs the rollback hooks of the revision that it goes to, as Helm does."""

    _release: StoredRelease

    def _render(self) -> None:
        return

    def _mark_random_values(self, recorder: object) -> None:
        return

    def _choose_event(self) -> str:
        return "rollback" if self._state.get("installed") else "install"

    def _is_changing(self) -> bool:
        return self._rollout.report.changed or super()._is_changing()

    def _hooks_changed(self) -> bool:
        return bool(self._state.get("hooks") != self._release.stored["digest"])

    def _digest_of(self, hooks: list[Object]) -> Any:
        return self._release.stored["digest"]

    def _with_random_values_of(self, old: dict[Key, Object], hooks: list[Object]) -> list[Object]:
        """Nothing tells any more which values were random, so what is there keeps them all."""

        def kept(body: Object) -> Object:
            found = old[key_of(body)].get("data") or {}
            return {**body, "data": {name: found.get(name, value) for name, value in body["data"].items()}}

        return [kept(body) if key_of(body) in old and body.get("data") else body for body in hooks]

    def _run_hooks(self, hooks: list[Object], event: str) -> None:
        if event not in self._release.events_done:
            super()._run_hooks(hooks, event)
            self._release.events_done.add(event)
