# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Keeps Helm's own record of a release in step with what we have applied."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from typing import Any

from ..._client.discovery import SECRETS
from ..._client.errors import ApiError, Forbidden
from ..._client.objects import Object, key_of, labels_of, uid_of
from ..._manifests.reader import Document
from ..model import fields, marks
from ..plan.apply.rollout import Rollout
from ..plan.change import Action, Change
from ..render.state import name_of
from ..store.format import BOOKKEEPING, Entry
from . import protection
from .manifest import manifest_text, parse_release
from .protection import Holding
from .randomness import with_values_of
from .release import Release
from .state import chart_of, update_chart
from .storage import DEPLOYED, FAILED, HOLDINGS_LABEL, INPUT_LABEL, TooLarge, number_of, status_of

_KEPT_BY_HELM = 10
_MOST_NOTES = 40


class Publisher:
    """Stores one component's release. A revision is written once it has ended, so none is ever pending."""

    def __init__(self, rollout: Rollout, release: Release, history: int) -> None:
        executor = rollout.executor
        self._rollout, self._executor, self._component, self._release = rollout, executor, rollout.component, release
        self._run, self._record, self._standing = executor.run, executor.record, release.standing
        self._most = max(history, _KEPT_BY_HELM)

    @property
    def retried(self) -> Object | None:
        """Our own failed revision of this very input. Another try takes its place."""
        latest = self._standing.latest
        return latest if latest and self._has_this_input(latest) and status_of(latest) == FAILED else None

    def deployed(self, description: str) -> None:
        """After a change. The revision needs no line of its own in the plan, unless somebody has run helm."""
        if self._standing.has_drifted:
            self._executor.perform(self._change(), lambda: None)
        self._executor.unless_check_mode(lambda: self._store(DEPLOYED, description))
        self._retire_unless_stored()

    def failed(self, cause: str) -> None:
        description = f"Failed: {self._run.redactor.text(cause).splitlines()[0].rstrip(':')}"
        self._executor.unless_check_mode(lambda: self._store(FAILED, description))

    def refresh(self) -> None:
        """After a run that changed none of the objects. The release may differ all the same."""
        latest, state = self._standing.latest, chart_of(self._record, self._component.name)
        is_due = state.get("revision") or (self._standing.is_asked_for and not state.get("refused"))
        if self._standing.storage.refusal and self._executor.recorder:  # the run's account may find it outdated
            self._executor.approve(self._change())
        if self._executor.recorder:  # a claim that appears after the plan is a reason to protect its password
            self._executor.approve(self._marking())
        if self._standing.stores and is_due and not self._component.handover:
            holdings = self._holdings()
            has_wrong_marks = any(holding.annotations_to_set for holding in holdings)
            if not (latest and status_of(latest) == DEPLOYED and self._has_this_input(latest)):
                self._executor.perform(self._change(), lambda: self._store(DEPLOYED, "Upgrade complete"))
            elif labels_of(latest).get(HOLDINGS_LABEL) != protection.digest_of(holdings) or has_wrong_marks:
                self._executor.perform(self._marking(), lambda: self._store(DEPLOYED, "", over=latest))
        self._retire_unless_stored()

    def show_notes(self) -> None:
        notes = self._run.redactor.text(self._release.for_helm().get("info", {}).get("notes") or "")
        lines = [line for line in notes.splitlines() if line.strip()]
        for line in [*lines[:_MOST_NOTES], *["`helm get notes` has the rest"] * (len(lines) > _MOST_NOTES)]:
            self._executor.announce(self._component.name, f"notes: {line}")

    def _has_this_input(self, secret: Object) -> bool:
        return self._standing.is_own(secret) and labels_of(secret).get(INPUT_LABEL) == self._release.input

    def _change(self) -> Change:
        standing = self._standing
        change = Change(self._component.name, Action.UPDATE, None, words=f"store the Helm release {standing.name}")
        if not (standing.has_drifted and standing.helms):
            return change if standing.latest else replace(change, cause="drift", changed_by="unknown")
        when, note = (
            standing.helms["metadata"]["creationTimestamp"],
            f"helm has made revision {number_of(standing.helms)}",
        )
        return replace(change, note=note, cause="drift", changed_by=f"helm at {when}")

    def _marking(self) -> Change:
        """It changes no object of the platform's, so it needs no revision of its own and does not count as a change."""
        return Change(self._component.name, Action.NONE, None, words=f"tell Helm what to keep of {self._standing.name}")

    def _holdings(self) -> list[Holding]:
        keys = {name_of(obj.key): obj.key for obj in self._rollout.objects if obj.key in self._record.entries}
        pairs = ((document, keys.get(name_of(key_of(document.body)))) for document in self._release.manifest)
        objects = [(document, key, self._rollout.seen.get(key)) for document, key in pairs if key]
        return protection.holdings_of(self._run, self._component, self._record, objects)

    def _store(self, status: str, description: str, over: Object | None = None) -> None:
        """`over` is the deployed revision, if only its marks are to change."""
        standing, storage, release, name = self._standing, self._standing.storage, self._release, self._component.name
        if not standing.stores:
            self._warn(standing.obstacle, bool(storage.refusal))
            return
        try:
            storage.look()  # helm may have run since the start
            holdings = self._holdings()
            protection.correct_marks(self._run, holdings)
            content = (over and storage.read(over)) or self._content(status, description)
            content = {**content, "manifest": manifest_text(self._as_applied(it.in_manifest) for it in holdings)}
            labels = {INPUT_LABEL: release.input, HOLDINGS_LABEL: protection.digest_of(holdings)}
            write = partial(storage.write, content, labels, over or self.retried)
            secret = self._executor.with_room(write, storage.namespace)
        except (ApiError, TooLarge) as error:
            self._warn(str(error), isinstance(error, Forbidden))
            if isinstance(error, TooLarge) and status == DEPLOYED:
                for earlier in storage.secrets:
                    self._retire(earlier)
            update_chart(
                self._record, name, refused=True, **({"revision": None, "uid": None} if status == DEPLOYED else {})
            )
            return
        try:
            if status == DEPLOYED:
                update_chart(self._record, name, revision=number_of(secret), uid=uid_of(secret), refused=None)
                storage.supersede(number_of(secret))
                self._protect_in_earlier_revisions(holdings, number_of(secret))
            storage.trim(number_of(secret), self._most)
        except (ApiError, TooLarge) as error:
            self._run.warn(f"component {name}: the earlier revisions of its Helm release stay as they were: {error}")

    def _content(self, status: str, description: str) -> dict[str, Any]:
        release, now = self._release, self._run.timestamp()
        content, first = release.for_helm(), self._standing.last_release.get("info", {}).get("first_deployed")
        info = {"status": status, "description": description, "first_deployed": first or now, "last_deployed": now}
        # With client-side apply, Helm 4 meets no conflict with our field manager.
        return {**content, "info": {**content.get("info", {}), **info}, "apply_method": "csa"}

    def _protect_in_earlier_revisions(self, holdings: list[Holding], newest: int) -> None:
        """After `helm rollback`, an earlier manifest decides what `helm uninstall` deletes."""
        storage, before = self._standing.storage, self._standing.latest
        names = {name_of(holding.entry.key) for holding in holdings if holding.is_guarded}
        is_same = before and labels_of(before).get(HOLDINGS_LABEL) == protection.digest_of(holdings)
        if not names or (is_same and not self._standing.helms):
            return
        for secret in (it for it in storage.secrets if number_of(it) < newest):
            old = parse_release({"manifest": storage.read(secret).get("manifest")}, {}).documents
            new = [protection.marked(it) if name_of(key_of(it.body)) in names else it for it in old]
            if new != old:
                storage.amend(secret, manifest=manifest_text(new))

    def _as_applied(self, document: Document) -> Document:
        """With the live values of ignored fields, or `helm rollback` would write a password that was never used."""
        body, paths = document.body, self._component.ignored(key_of(document.body))
        places = fields.expanded(body, [*paths, *(re.sub(r"^data\b", "stringData", it) for it in paths)])
        live = self._release.read(body) if places else None
        leaves = [keys for place in places for keys, _value in fields.leaves(fields.value_at(body, place), place)]
        leaves = [("data", *keys[1:]) if keys[0] == "stringData" else keys for keys in leaves]
        return Document(with_values_of(live, body, leaves), document.place) if live else document

    def _warn(self, reason: str, is_denied: bool) -> None:
        """A missing right is told once for all charts."""
        result = self._executor.result
        if reason and not (is_denied and result.lacks_release):
            self._run.warn(
                f"component {self._component.name}: its release was not stored, so Helm will not list it: {reason}. "
                "To store none, set `store_release: false`"
            )
        result.lacks_release |= is_denied

    def _retire_unless_stored(self) -> None:
        """A release that we do not keep up must not stay for `helm uninstall` or `helm rollback` to act on."""
        if self._standing.stores or not self._standing.latest:
            return
        for secret in self._standing.storage.secrets:
            change = Change(self._component.name, Action.UPDATE, key_of(secret), words="retire Helm's record")
            self._executor.perform(change, partial(self._retire, secret))
        update_chart(self._record, self._component.name, revision=None, uid=None)

    def _retire(self, secret: Object) -> None:
        """Helm finds a release by its label. The Secret stays, as it may hold the only copy of the values."""
        key = key_of(secret)
        self._record.put(Entry(key, "v1", self._component.name, uid_of(secret), owned=True, role=BOOKKEEPING))
        self._record.save()
        metadata = {"labels": {"owner": "slipway"}, "annotations": {marks.CREATED_BY: self._run.name}}
        self._run.cluster.patch(SECRETS, key.namespace, key.name, {"metadata": metadata}, self._run.brief())
