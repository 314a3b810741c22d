# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A chart in a rollback. Nothing is rendered: its objects and hooks come from the revision."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..._client.errors import Unreadable
from ..._client.objects import Key, Object, key_of, labels_of, uid_of
from ..._manifests.reader import Document
from ..model import texts
from ..model.component import Component
from ..model.kinds import SECRET
from ..plan.steps.flow import Plan, no_steps
from ..render.sources import ComponentSources
from ..render.state import name_of
from ..run import Run
from ..store.working_record import WorkingRecord
from . import credentials, random_places
from .credentials import DrawnValue
from .manifest import hook_entry, is_of_release
from .ownership import ReleaseOwnership
from .password_drift import without_helms_passwords
from .release import Release
from .rollout import ChartRollout
from .state import chart_of, parse_state
from .storage import INPUT_LABEL, number_of


class StoredRelease(Release):
    """A release as a revision has it."""

    def __init__(
        self,
        run: Run,
        record: WorkingRecord,
        component: Component,
        ownership: ReleaseOwnership,
        sources: ComponentSources,
        last_manifest: Callable[[Key], Object | None],
    ) -> None:
        super().__init__(run, record, component, ownership)
        self._last_manifest = last_manifest
        self.stored: dict[str, Any] = sources.given["stored"]
        self.version = self.stored["chart"]
        state = self.state_then = parse_state(self.stored["state"])
        self.as_upgrade, self.revision = bool(state.as_upgrade), state.rendered_as or 1
        self.is_marked, self._random = bool(state.marked), random_places.decode(state.random)
        self.input = self.stored.get("input", "")
        #: The revision of Helm's that this one was, if that is still there. A restore has given it another UID.
        revisions = reversed(ownership.storage.secrets)
        self.source = next((secret for secret in revisions if self._is_source(secret, state.uid)), None)
        self.input = self.input or labels_of(self.source or ownership.latest or {"metadata": {}}).get(INPUT_LABEL, "")
        #: The chart's description and values, and the user's.
        self.attachments: list[dict[str, Any]] = self.stored["attachments"]
        ownership.stores &= self.is_marked
        if not (self.source or self.attachments):
            ownership.stop_storing("neither Helm nor the revision has the values that the chart had then")

        self.drawn = credentials.decode(self.stored["drawn"]) if "drawn" in self.stored else None
        documents = [*sources.documents, *(Document(body, "a stored hook") for body in self.stored["hooks"])]
        stored = [document.body for document in documents]
        self._names = {name_of(key_of(body)) for body in stored}
        bodies, self._replaced = credentials.with_present_values(stored, self._lasting(), self._present_value)
        bodies = without_helms_passwords(bodies, record, ownership, self.read)
        #: The objects that keep a present value.
        self.stays = [name_of(key_of(old)) for old, new in zip(stored, bodies, strict=True) if old != new]
        documents = [Document(body, document.place) for body, document in zip(bodies, documents, strict=True)]
        self.documents = list(map(self._with_helms_fields_reclaimed, documents[: len(sources.documents)]))
        self.manifest = [
            document for document in self.documents if is_of_release(document.body, self.name, self.namespace)
        ]
        self.hooks = self.kept_hooks = documents[len(sources.documents) :]

    @property
    def random(self) -> random_places.Places:
        return self._random

    def for_helm(self) -> dict[str, Any]:
        """The values come from the revision, in which outputs and generated values are the present ones."""
        release = self.ownership.storage.read(self.source) if self.source else {}
        if not release:
            release = {
                "name": self.name,
                "namespace": self.namespace,
                "hooks": [hook_entry(hook.body) for hook in self.hooks],
            }
        for attachment in self.attachments:
            release = {**attachment, **release} if "chart" in attachment else {**release, **attachment}
        notes = texts.replacer(self._replaced)(release.get("info", {}).get("notes", ""))
        return {**release, "info": {**release.get("info", {}), "notes": notes}}

    def sources_of_secrets(self) -> list[str] | None:
        return self.state_then.secrets

    def _is_source(self, secret: Object, uid: str | None) -> bool:
        return uid_of(secret) == uid or bool(self.input and labels_of(secret).get(INPUT_LABEL) == self.input)

    def _lasting(self) -> list[DrawnValue]:
        """A revision may lack what its chart drew, as one made from live objects does. The record tells it then."""
        if self.drawn is not None:
            return self.drawn
        state = chart_of(self._record, self._component.name)
        if state.drawn is not None:
            return credentials.whole_values(random_places.decode(state.drawn))
        return credentials.whole_values(random_places.joined(random_places.decode(state.random), self._random))

    def _present_value(self, drawn: DrawnValue, body: Object) -> Any:
        """None if the revision's value is to come back, as when the user has since supplied one in its place."""
        state, entry = chart_of(self._record, self._component.name), self._record.entries.get(key_of(body))
        is_still_drawn = state.drawn is None or drawn.keys in random_places.decode(state.drawn).get(drawn.name, [])
        try:
            if (value := drawn.value_in(self.read(body) or self._last_manifest(key_of(body)), body)) is None:
                return self._in_renamed_secret(drawn, key_of(body))
        except Unreadable:
            return None
        return value if is_still_drawn or (entry and drawn.keys[-1] in (entry.credentials or [])) else None

    def _in_renamed_secret(self, drawn: DrawnValue, former: Key) -> Any:
        """The password may have been rotated under the Secret's newer name."""
        holders = [
            entry.key
            for entry in self._record.listed()
            if entry.component == self._component.name and drawn.keys[-1] in (entry.credentials or [])
            if entry.key.namespace == former.namespace and name_of(entry.key) not in self._names
        ]
        if former.group_kind != SECRET or len(holders) != 1:
            return None
        return drawn.value_in(self.read({"apiVersion": "v1", "kind": "Secret", "metadata": holders[0]._asdict()}))


class ChartRollback(ChartRollout):
    """Runs the rollback hooks of the revision that it goes to, as Helm does."""

    _release: StoredRelease

    def steps(self) -> Plan[None]:
        release = self._release
        is_found = self._note_if_found()
        if self._rollout.report.changed or (yield from self._is_changing()):
            self._set(self._state.with_secrets_from(release.state_then.secrets))
            event = "rollback" if self._state.installed else "install"
            description = f"Rollback to {number_of(release.source)}" if release.source else "Rollback"
            yield from self._change(event, self._hooks.bodies(), is_found, description)
            yield from self._finish(release.state_then.hooks)
        else:
            yield from self._leave_unchanged()
        self._set(replace(self._state, input=release.state_then.input, secrets=release.state_then.secrets))

    def _note_drawn_values(self) -> None:
        """If the revision does not tell what its chart drew, each random value that comes back may be a password."""
        super()._note_drawn_values()
        if self._release.drawn is None:
            self._note_credentials(self._release.random, is_complete=False)

    def _have_hooks_changed(self) -> Plan[bool]:
        yield from no_steps()
        return self._state.hooks != self._release.state_then.hooks
