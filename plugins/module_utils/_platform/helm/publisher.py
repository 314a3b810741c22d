# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Keeps Helm's own record of a release in step with what we have applied."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any

from ..._client.errors import ApiError, Forbidden, Stopped, Unavailable
from ..._client.objects import Object, key_of, labels_of, uid_of
from ..._errors import SlipwayError
from ..._manifests.reader import Document
from ..model import fields, marks
from ..plan.apply.rollout import Rollout
from ..plan.change import Action, Change, Operation
from ..plan.steps.bookkeeping import Allow, SaveRecord
from ..plan.steps.flow import Announce, Deferred, Plan, Together
from ..plan.steps.writes import Implied, MergePatch
from ..render.state import name_of
from ..store.format import BOOKKEEPING, Entry
from . import protection
from .manifest import manifest_text, parse_release
from .protection import OwnedObject
from .random_places import with_values_of
from .release import Release
from .state import ChartPlanner
from .storage import DEPLOYED, FAILED, INPUT_LABEL, MANAGER, OWNED_OBJECTS_LABEL, TooLarge, number_of, status_of

_KEPT_BY_HELM = 10
_MOST_NOTES = 40


class Publisher(ChartPlanner):
    """Plans the storing of one component's release. A revision is written once it has ended, so none is pending."""

    def __init__(self, rollout: Rollout, release: Release) -> None:
        super().__init__(rollout.context.record, rollout.component.name)
        self._rollout, self._component = rollout, rollout.component
        self._release, self._ownership = release, release.ownership
        self._run = rollout.context.run
        self._most = max(rollout.platform.history, _KEPT_BY_HELM)

    def deployed(self, description: str) -> Plan[None]:
        """After a change. The revision needs no line of its own in the plan, unless somebody has run helm."""
        yield Deferred(self._store(DEPLOYED, description), self._storing() if self._ownership.has_drifted else None)
        yield from self._retire_unless_stored()

    def failed(self, cause: str) -> Plan[None]:
        description = f"Failed: {self._run.redactor.text(cause).splitlines()[0].rstrip(':')}"
        yield Deferred(self._store(FAILED, description))

    def refresh(self) -> Plan[None]:
        """After a run that changed none of the objects. The release may differ all the same."""
        ownership, latest, state = self._ownership, self._ownership.latest, self._state
        if ownership.storage.refusal:
            yield Allow(self._storing())  # the run's account may find the release outdated
        yield Allow(self._marking())  # a claim that appears after the plan is a reason to protect its password
        is_due = state.revision or (ownership.is_asked_for and not state.refused)
        if ownership.stores and is_due and not self._component.handover:
            if not (latest and status_of(latest) == DEPLOYED and self._has_this_input(latest)):
                yield Deferred(self._store(DEPLOYED, "Upgrade complete"), self._storing())
            elif self._has_outdated_marks(latest):
                yield Deferred(self._store(DEPLOYED, "", over=latest), self._marking())
        yield from self._retire_unless_stored()

    def show_notes(self) -> Plan[None]:
        notes = self._run.redactor.text_of_a_chart(self._release.for_helm().get("info", {}).get("notes") or "")
        lines = [line for line in notes.splitlines() if line.strip()]
        if len(lines) > _MOST_NOTES:
            lines[_MOST_NOTES:] = ["`helm get notes` has the rest"]
        for line in lines:
            yield Announce(self._component.name, f"notes: {line}")

    def _has_outdated_marks(self, deployed: Object) -> bool:
        objects = self._owned_objects()
        is_listed_wrongly = labels_of(deployed).get(OWNED_OBJECTS_LABEL) != protection.digest_of(objects)
        return is_listed_wrongly or any(owned.annotations_to_set for owned in objects)

    def _storing(self) -> Change:
        ownership = self._ownership
        operation = Operation(f"helm/store/{ownership.name}", f"store the Helm release {ownership.name}")
        change = Change(self._component.name, Action.UPDATE, None, operation=operation)
        if not (ownership.has_drifted and ownership.revision_by_helm):
            return change if ownership.latest else replace(change, cause="drift", changed_by="unknown")
        when = ownership.revision_by_helm["metadata"]["creationTimestamp"]
        note = f"helm has made revision {number_of(ownership.revision_by_helm)}"
        return replace(change, note=note, cause="drift", changed_by=f"helm at {when}")

    def _marking(self) -> Change:
        """The change that corrects Helm's keep marks. It changes no manifest, so the run does not count as changed."""
        operation = Operation(f"helm/mark/{self._ownership.name}", f"tell Helm what to keep of {self._ownership.name}")
        return Change(self._component.name, Action.NONE, None, operation=operation)

    def _store(self, status: str, description: str, over: Object | None = None) -> Plan[None]:
        """`over` is the deployed revision, if only its marks are to change."""
        ownership, storage, name = self._ownership, self._ownership.storage, self._component.name
        if not ownership.stores:
            self._warn(ownership.obstacle, bool(storage.refusal))
            return
        try:
            storage.look()  # helm may have run since the start
            objects = self._owned_objects(has_failed=status == FAILED)
            mismarked = [owned for owned in objects if owned.entry.owned and owned.annotations_to_set]
            yield Together([protection.correct_marks(owned, self._run.brief()) for owned in mismarked])
            content = (over and storage.read(over)) or self._content(status, description)
            content = {**content, "manifest": manifest_text(self._as_applied(owned.in_manifest) for owned in objects)}
            labels = {INPUT_LABEL: self._release.input, OWNED_OBJECTS_LABEL: protection.digest_of(objects)}
            secret = yield from storage.write(content, labels, over or self.retried)
        except (ApiError, TooLarge) as error:
            yield from self._go_without(status, error)
            return
        try:
            if status == DEPLOYED:
                self._set(replace(self._state, revision=number_of(secret), uid=uid_of(secret), refused=None))
                yield from storage.supersede(number_of(secret))
                yield from self._protect_in_earlier_revisions(objects, number_of(secret))
            yield storage.trim(name, number_of(secret), self._most)
        except (Stopped, Unavailable):
            raise
        except SlipwayError as error:
            self._run.warn(f"component {name}: the earlier revisions of its Helm release stay as they were: {error}")

    def _go_without(self, status: str, error: SlipwayError) -> Plan[None]:
        self._warn(str(error), isinstance(error, Forbidden))
        self._set(replace(self._state, refused=True))
        if status == DEPLOYED:
            self._set(replace(self._state, revision=None, uid=None))
            if isinstance(error, TooLarge):
                for earlier in self._ownership.storage.secrets:
                    yield from self._retire(earlier)

    def _protect_in_earlier_revisions(self, objects: list[OwnedObject], newest: int) -> Plan[None]:
        """After `helm rollback`, an earlier manifest decides what `helm uninstall` deletes."""
        storage, before = self._ownership.storage, self._ownership.latest
        names = {name_of(owned.entry.key) for owned in objects if owned.is_guarded}
        is_same = before and labels_of(before).get(OWNED_OBJECTS_LABEL) == protection.digest_of(objects)
        if not names or (is_same and not self._ownership.revision_by_helm):
            return
        for secret in storage.older_than(newest):
            old = parse_release({"manifest": storage.read(secret).get("manifest")}, {}).documents
            new = [
                protection.marked(document) if name_of(key_of(document.body)) in names else document for document in old
            ]
            if new != old:
                yield storage.amend(secret, manifest=manifest_text(new))

    def _warn(self, reason: str, is_denied: bool) -> None:
        """A missing right is told once for all charts."""
        result = self._rollout.context.result
        if reason and not (is_denied and result.lacks_release):
            self._run.warn(
                f"component {self._component.name}: its release was not stored, so Helm will not list it: {reason}. "
                "To store none, set `store_release: false`"
            )
        result.lacks_release |= is_denied

    def _retire_unless_stored(self) -> Plan[None]:
        """A release that we do not keep up must not stay for `helm uninstall` or `helm rollback` to act on."""
        if self._ownership.stores or not self._ownership.latest:
            return
        operation = Operation("helm/retire", "retire Helm's record")
        for secret in self._ownership.storage.secrets:
            yield Deferred(
                self._retire(secret), Change(self._component.name, Action.UPDATE, key_of(secret), operation=operation)
            )
        self._set(replace(self._state, revision=None, uid=None))

    def _retire(self, secret: Object) -> Plan[None]:
        """Helm finds a release by its label. The Secret stays, as it may hold the only copy of the values."""
        entry = Entry(key_of(secret), "v1", self._component.name, uid_of(secret), owned=True, role=BOOKKEEPING)
        self._record.put(entry)
        yield SaveRecord()
        metadata = {"labels": {"owner": "slipway"}, "annotations": {marks.CREATED_BY: self._run.name}}
        yield MergePatch(Implied.BY_THE_RELEASE, secret, {"metadata": metadata}, self._run.brief(), MANAGER)

    @property
    def retried(self) -> Object | None:
        """Our own failed revision of this very input. Another try takes its place."""
        latest = self._ownership.latest
        return latest if latest and self._has_this_input(latest) and status_of(latest) == FAILED else None

    def _has_this_input(self, secret: Object) -> bool:
        return self._ownership.is_own(secret) and labels_of(secret).get(INPUT_LABEL) == self._release.input

    def _owned_objects(self, has_failed: bool = False) -> list[OwnedObject]:
        """An object that existed before and was not adopted is left out.

        A run that has failed may not have come to an object that helm has made. It is listed all the same, since
        Helm 3 cannot roll back over an object that the last revision lacks.
        """
        release, entries = self._release, self._record.entries
        keys = {name_of(obj.key): obj.key for obj in self._rollout.objects if obj.key in entries}
        objects = []
        for document in release.manifest:
            if not (key := keys.get(name_of(key_of(document.body)))):
                continue
            if entries[key].owned:
                objects.append((document, key, self._rollout.seen.get(key)))
            elif has_failed and self._ownership.latest and (live := release.read_own(document.body)):
                objects.append((document, key, live))
        return protection.owned_objects(self._run, self._component, self._record, objects)

    def _content(self, status: str, description: str) -> dict[str, Any]:
        release, now = self._release, self._run.timestamp()
        content, first = release.for_helm(), self._ownership.last_release.get("info", {}).get("first_deployed")
        info = {"status": status, "description": description, "first_deployed": first or now, "last_deployed": now}
        # With client-side apply, Helm 4 meets no conflict with our field manager.
        return {**content, "info": {**content.get("info", {}), **info}, "apply_method": "csa"}

    def _as_applied(self, document: Document) -> Document:
        """The document with the live values of ignored fields, or `helm rollback` could write an unused password."""
        body, paths = document.body, self._component.ignored(key_of(document.body))
        places = fields.expanded(body, [*paths, *(re.sub(r"^data\b", "stringData", path) for path in paths)])
        live = self._release.read(body) if places else None
        leaves = [keys for place in places for keys, _value in fields.leaves(fields.value_at(body, place), place)]
        leaves = [("data", *keys[1:]) if keys[0] == "stringData" else keys for keys in leaves]
        return Document(with_values_of(live, body, leaves), document.place) if live else document
