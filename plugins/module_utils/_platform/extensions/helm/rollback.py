# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A chart in a rollback. Nothing is rendered: its objects and hooks come from the revision."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ...._client.errors import Forbidden
from ...._client.objects import Key, Object, key_of, labels_of, uid_of
from ...._manifests.reader import Document
from ...desired.sources import ComponentSources
from ...desired.state import name_of
from ...execute.apply.rollout import Rollout
from ...model.component import Component
from ...plan.builder import DesiredStateBuilder
from ...record.writer import RecordWriter
from ...run import Run
from . import randomness
from .hook_values import ChartHooks
from .manifest import hook_entry, is_of_release
from .release import Release
from .rollout import ChartRollout
from .standing import Standing
from .storage import INPUT_LABEL, number_of


class StoredRelease(Release):
    """A release as a revision has it."""

    def __init__(
        self, run: Run, record: RecordWriter, component: Component, standing: Standing, sources: ComponentSources
    ) -> None:
        super().__init__(run, record, component, standing)
        self.stored: dict[str, Any] = sources.given["stored"]
        self.version, state = self.stored["chart"], self.stored["state"]
        self.as_upgrade, self.revision = bool(state.get("as_upgrade")), state.get("rendered_as", 1)
        self.is_marked, drawn = bool(state.get("marked")), self.random
        self.random = randomness.decode(state.get("random"))
        standing.stores &= self.is_marked
        #: The revision of Helm's that this one was, if that is still there.
        self.source = next((it for it in standing.storage.secrets if uid_of(it) == state.get("uid")), None)
        self.input = labels_of(self.source or standing.latest or {"metadata": {}}).get(INPUT_LABEL, "")
        #: A value that was generated once, and that the chart has looked up since, stays. What it has drawn anew goes
        #: back, since that may follow from its values.
        once = {name: [it for it in places if it not in drawn.get(name, [])] for name, places in self.random.items()}
        self.kept = randomness.filtered(once, checksums=False)
        self.stays: randomness.Places = {}
        self.documents = [self._reclaiming(self._with_live_values(it)) for it in sources.documents]
        self.manifest = [it for it in self.documents if is_of_release(it.body, self.name, self.namespace)]
        self.hooks = [Document(it, "a stored hook") for it in self.stored["hooks"]]
        #: The events whose hooks have run. A component that was postponed has several rollouts.
        self.events_done: set[str] = set()

    def for_helm(self) -> dict[str, Any]:
        if release := self.source and self.standing.storage.read(self.source):
            return release
        self._run.warn(f"Helm no longer has that revision of {self.name}, so the new one lacks its chart and values")
        named, self.input = re.fullmatch(r"(.+?)-(v?\d+\.\d+.*)", self.version), ""
        name, version = named.groups() if named else (self.name, "0.0.0")
        chart = {"metadata": {"apiVersion": "v2", "name": name, "version": version}}
        hooks = [hook_entry(it.body) for it in self.hooks]
        return {"name": self.name, "namespace": self.namespace, "chart": chart, "hooks": hooks}

    def _with_live_values(self, document: Document) -> Document:
        name = name_of(key_of(document.body))
        with suppress(*[Forbidden] * self._run.is_plan):
            if name in self.kept and (live := self.read(document.body)):
                body = randomness.with_values_of(live, document.body, self.kept[name])
                self.stays |= {name: self.kept[name]} if body != document.body else {}
                return Document(body, document.place)
        return document


class StoredHooks(ChartHooks):
    """The hooks of a revision."""

    _release: StoredRelease

    def have_changed(self) -> bool:
        return bool(self._state.get("hooks") != self._release.stored["state"].get("hooks"))

    def run(self, hooks: list[Object], event: str) -> None:
        if event not in self._release.events_done:
            super().run(hooks, event)
            self._release.events_done.add(event)

    def _with_random_values_of(self, old: dict[Key, Object], hooks: list[Object]) -> list[Object]:
        """There is no second render to tell which values are random, so what is there keeps them all."""

        def kept(body: Object) -> Object:
            found = old[key_of(body)].get("data") or {}
            return {**body, "data": {name: found.get(name, value) for name, value in body["data"].items()}}

        return [kept(body) if key_of(body) in old and body.get("data") else body for body in hooks]


class ChartRollback(ChartRollout):
    """Runs the rollback hooks of the revision that it goes to, as Helm does."""

    _release: StoredRelease

    def __init__(self, rollout: Rollout, builder: DesiredStateBuilder, release: StoredRelease) -> None:
        super().__init__(rollout, builder, release)
        self._hooks = StoredHooks(rollout, builder, release, lambda: None)

    def roll_out(self, proceed: Callable[[], None]) -> None:
        release, state = self._release, self._release.stored["state"]
        is_unknown, is_found = not self._state.get("installed"), self._note_if_found()
        if self._rollout.report.changed or self._is_changing():
            event = "rollback" if self._state.get("installed") else "install"
            description = f"Rollback to {number_of(release.source)}" if release.source else "Rollback"
            self._change(event, self._hooks.for_event(event, is_unknown), is_found, description)
            self._finish(state.get("hooks"))
        else:
            self._leave_unchanged(proceed)
        self._update(input=state.get("input"))
