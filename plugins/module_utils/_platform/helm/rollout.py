# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Plans the install or upgrade of a chart: its hooks around the usual rollout, and then its release."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import replace

from ..._client.discovery import Resource
from ..._client.errors import Stopped, Unreadable
from ..._client.objects import Key, Object, is_terminating, key_of
from ..._errors import SlipwayError
from ..._readiness.paths import Keys
from ..._waiting.kinds import served_kinds
from ..model import marks, texts
from ..model.kinds import CRD, NAMESPACE, SECRET, STORAGE
from ..model.stages import Stage
from ..plan.apply.rollout import Rollout
from ..plan.change import Action, ObjectChange
from ..plan.steps.bookkeeping import SaveRecord
from ..plan.steps.flow import Plan
from ..render.builder import DesiredStateBuilder
from ..render.catalog import kind_of
from ..render.objects import DesiredObject
from ..render.state import name_of
from . import credentials, random_places, takeover
from .chart_hooks import ChartHooks
from .hooks import due
from .publisher import Publisher
from .release import EVENTS, Release
from .served import served
from .state import ChartPlanner, Phase

_SHARED = (NAMESPACE, CRD)
#: Some workloads become ready only once a post hook has run, so the wait before those hooks has an end of its own.
_POST_HOOK_GRACE_SECONDS = 120.0


class ChartRollout(ChartPlanner, ABC):
    """The steps that an install, an upgrade and a rollback share. Hooks run only if something changes."""

    def __init__(self, rollout: Rollout, builder: DesiredStateBuilder, release: Release) -> None:
        super().__init__(rollout.context.record, rollout.component.name)
        self._rollout, self._builder, self._release = rollout, builder, release
        self._context, self._run = rollout.context, rollout.context.run
        self._component, self._deadline = rollout.component, rollout.deadline
        self._publisher, self._hooks = Publisher(rollout, release), ChartHooks(rollout, builder, release)

    @abstractmethod
    def steps(self) -> Plan[None]: ...

    @abstractmethod
    def _have_hooks_changed(self) -> Plan[bool]: ...

    def _note_if_found(self) -> bool:
        """The record may know of no finished install although the chart's objects exist."""
        is_found = self._state.phase is Phase.UNKNOWN and self._is_installed()
        if is_found:
            self._set(self._state.as_found())
        return is_found

    def _is_changing(self) -> Plan[bool]:
        rollout, is_handed_over = self._rollout, self._component.handover
        if (by_its_state := self._state.must_roll_out(is_handed_over)) is not None:
            return by_its_state
        if any(obj.resource is None for obj in rollout.objects):
            return True
        changes = [change for change in self._observe() if change.action is not Action.NONE]
        if not all(takeover.is_only_reclaimed(change, self._record.entries.get(change.key)) for change in changes):
            return True
        if changes:
            self._hooks.note_restored()
        return not is_handed_over and (yield from self._have_hooks_changed())

    def _observe(self) -> list[ObjectChange]:
        served = {obj: obj.resource for obj in self._rollout.objects}
        return self._rollout.observer.changes(self._component, served, self._deadline)

    def _leave_unchanged(self) -> Plan[None]:
        yield from self._rollout.roll_out()
        if not self._component.handover:
            self._note_version()
        yield from self._hooks.refresh_delete_hooks()
        yield from self._publisher.refresh()

    def _change(
        self, event: str, hooks: list[Object], is_found: bool, description: str, runs_hooks: bool = True
    ) -> Plan[None]:
        release = self._release
        self._set(self._state.as_begun(release.id, release.as_upgrade, release.revision, release.is_marked))
        self._note_version()
        self._hooks.enter(hooks, f"pre-{event}", f"post-{event}", *(EVENTS if is_found else ()))
        self._note_drawn_values()
        yield SaveRecord()
        try:
            yield from self._apply_with_hooks(event, hooks, runs_hooks)
        except Stopped:
            raise
        except SlipwayError as error:
            if self._rollout.report.changed and not self._rollout.is_blocked:
                with suppress(SlipwayError):
                    yield from self._publisher.failed(str(error))
            raise
        yield from self._publisher.deployed(description)

    def _apply_definitions(self) -> Plan[None]:
        """What precedes the hooks: the Namespaces, the folder crds/, and the CRDs of the component's own manifests.

        A CRD among the templates is an ordinary object, unless the chart already uses a kind that only it brings.
        """
        rollout, release = self._rollout, self._release
        used = {kind_of(document.body) for document in [*release.documents, *release.hooks]}
        templated = {name_of(key_of(document.body)) for document in release.manifest}
        from_crds = {name_of(key_of(document.body)) for document in release.from_crds}
        yield from rollout.apply_through(Stage.NAMESPACES)
        brings = {obj: used & {*served_kinds(obj.body)} for obj in rollout.unapplied if obj.key.group_kind == CRD}
        asked = {kind for obj, kinds in brings.items() if name_of(obj.key) in templated for kind in kinds}
        lacking = asked - served(self._run, asked).keys()
        crds = [obj for obj, kinds in brings.items() if name_of(obj.key) not in templated or kinds & lacking]
        others = [obj for obj in rollout.unapplied if obj.key.group_kind != CRD and name_of(obj.key) in from_crds]
        for objects in filter(None, (crds, others)):
            yield from rollout.apply(objects, self._deadline)
            yield from rollout.await_served()

    def _apply_with_hooks(self, event: str, hooks: list[Object], runs_hooks: bool) -> Plan[None]:
        rollout, running = self._rollout, hooks if runs_hooks else []
        yield from self._apply_definitions()
        yield from self._hooks.run(running, f"pre-{event}")
        if due(running, f"pre-{event}"):
            rollout.observer.live.expire()  # a hook may have changed or deleted the chart's objects
        self._set(replace(self._state, pre_delete_done=False))
        takeover.own_leftovers(self._record, self._component.name)
        yield from self._hooks.store_delete_hooks(hooks)
        yield from rollout.apply_through(max(Stage))
        if due(running, f"post-{event}"):
            rollout.require_needs()
            yield from rollout.linger(min(_POST_HOOK_GRACE_SECONDS, self._component.timeout / 2))
        yield from self._hooks.run(running, f"post-{event}")
        yield from rollout.await_ready()

    def _finish(self, hooks_digest: str | None) -> Plan[None]:
        self._set(self._state.as_finished(hooks_digest))
        yield SaveRecord()

    def _note_version(self) -> None:
        self._set(replace(self._state, version=self._release.version or None))

    def _note_drawn_values(self) -> None:
        """Records where the chart has drawn values. A Secret's entry gets those keys, which make the guards keep it."""
        release = self._release
        self._set(replace(self._state, random=random_places.encode(release.random) or None))
        if release.drawn is not None:
            places = credentials.places_of(release.drawn)
            self._set(replace(self._state, drawn=random_places.encode(places)))
            self._note_credentials(places, is_complete=True)

    def _note_credentials(self, places: random_places.Places, is_complete: bool) -> None:
        """A key that the chart no longer has stays on the list. Unless the places are complete, all keys do."""
        release, record = self._release, self._record
        for document in [*release.manifest, *release.hooks]:
            key = key_of(document.body)
            key = key._replace(namespace=key.namespace or release.namespace)
            if key.group_kind == SECRET and key in record.entries:
                names = _credential_keys(document.body, places.get(name_of(key), []))
                recorded = record.entries[key].credentials or []
                dropped = [name for name in recorded if texts.value_at(document.body, ("data", name)) is None]
                staying = dropped if is_complete else recorded
                record.amend(key, credentials=list(dict.fromkeys([*names, *staying])) or None)

    def _is_installed(self) -> bool:
        """Whether the chart's objects show an earlier install, as after `keep` or the loss of the record."""
        run, objects, since, adopts = self._run, self._rollout.observer.live, time.monotonic(), self._component.adopt

        def existing(wanted: list[DesiredObject]) -> list[Key]:
            kinds = served(run, (kind_of(obj.body) for obj in wanted))
            answers = run.each(lambda obj: exists(obj, kinds.get(kind_of(obj.body))), wanted)
            return [obj.key for obj, is_there in zip(wanted, answers, strict=True) if is_there]

        def exists(obj: DesiredObject, resource: Resource | None) -> bool:
            if resource is None:
                return False
            listed = None if adopts else objects.labelled(resource, obj.key.namespace, since, self._deadline)
            try:
                live = objects.find(resource, obj.key, since, self._deadline) if listed is None else listed.get(obj.key)
            except Unreadable:
                return False
            return bool(live and not is_terminating(live) and (adopts or marks.is_stamped(live, run.name)))

        rendered = {name_of(key_of(document.body)): document.body for document in self._release.documents}
        own = [
            obj for obj in self._rollout.objects if name_of(obj.key) in rendered and obj.key.group_kind not in _SHARED
        ]
        found = existing(own)
        # Data, its passwords, and an object that the chart itself keeps outlive an ordinary removal too.
        lasting = {
            key for key in found if key.group_kind in STORAGE or marks.keeping_annotation(rendered[name_of(key)])
        }
        if any(key not in lasting and not self._record.entries[key].credentials for key in found):
            return True
        return len(found) == len(own) > 0 and bool(existing(self._hooks.objects()))


def _credential_keys(secret: Object, places: list[Keys]) -> list[str]:
    """The keys of a Secret's data that are among these places, apart from a certificate and its private key."""
    values = {str(keys[1]): texts.value_at(secret, keys) for keys in places if keys[0] == "data"}
    is_for_tls = any(map(credentials.is_certificate, values.values()))
    return [name for name, value in values.items() if not (is_for_tls and "-----BEGIN" in str(value))]
