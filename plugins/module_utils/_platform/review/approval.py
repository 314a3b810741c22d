# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""An approved plan, which holds a run to the writes that it lists, and the recorder that makes one in check mode."""

from __future__ import annotations

import base64
import hashlib
import json
import secrets
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from ..._client.objects import Key
from ..._readiness.paths import Keys
from ..._values import shorten
from ..model import apply_result, fields, marks, setting_ids
from ..model.kinds import CRD, SECRET
from ..plan import drift
from ..plan.change import Action, Change, ObjectChange
from ..plan.steps.bookkeeping import ChangeSettings
from ..plan.steps.writes import NotApproved
from ..plan.unknowns import Unknowns
from ..run import Run
from .binding import ANY, Binding, bind, differences, pack, planned_fields, subject_of, unpack


def _packed(settings: Mapping[str, str]) -> str:
    """A platform of 500 components has thousands of settings, and a plan must fit an AWX artifact."""
    return base64.b64encode(zlib.compress(json.dumps(settings, sort_keys=True).encode())).decode()


def _unpacked(text: str) -> dict[str, str]:
    return dict(json.loads(zlib.decompress(base64.b64decode(text))))


def _key_id(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()[:12] if key else ""


def _with_dependents(change: Change) -> list[Change]:
    """The change, and the deletions that go along with it and have a UID that an approval can bind."""
    return [change, *(deletion for deletion in change.along if deletion.uid)]


class PlanRecorder:
    """Binds each write that check mode comes to, also one that turns out to change nothing."""

    def __init__(self, run: Run, unknowns: Unknowns, read_key: Callable[[], bytes]) -> None:
        self._run = run
        self._unknowns = unknowns
        self._read_key = read_key
        self._bindings: dict[bytes, Binding] = {}
        self._unbound: dict[str, list[Keys]] = {}
        self._digests: Mapping[str, str] = {}
        self._settings = ChangeSettings(None, "")

    @cached_property
    def _key(self) -> bytes:
        return self._read_key()

    def record_settings(self, digests: Mapping[str, str], step: ChangeSettings) -> None:
        self._digests = digests
        self._settings = step

    def record(self, change: Change) -> None:
        for bound in _with_dependents(change):
            places = self._unbound_places(bound)
            self._bindings[subject_of(bound)] = bind(bound, self._run.manager, self._key, places)
            if places:
                self._unbound[subject_of(bound).hex()] = places

    def approval(self) -> dict[str, Any]:
        key = _key_id(self._key) if self._bindings else ""
        approval = {
            "writes": pack(self._bindings),
            "unbound": self._unbound,
            "key": key,
            "settings": _packed(self._digests),
            "settings_id": self._settings.former_id,
            "changed_settings": _packed(dict.fromkeys(self._settings.changed, "")),
            "has_seen_contents": self._settings.has_seen_contents,
        }
        if self._run.options.rotate:  # two plans of a rotation may be alike in all else, and each must rotate
            approval["nonce"] = secrets.token_hex(8)
        return approval

    def _unbound_places(self, change: Change) -> list[Keys]:
        """The fields of a manifest that the run may send with other values than were planned."""
        if not (change.key and change.after):
            return []
        key, body = change.key, change.after
        places, why = self._unknowns.unbound_in(key)
        if why:
            self._unknowns.note_open(why, f"{key}: {shorten(map(fields.path_text, places), 3)}")
        if isinstance(change, ObjectChange) and change.action is Action.CREATE and change.desired.ignored:
            self._unknowns.note_open("these are in `ignore_fields`", f"{key}: {shorten(change.desired.ignored, 3)}")
        if self._key or key.group_kind == CRD:
            return places
        secret = self._run.redactor.secret_texts({**body, "data": None} if key.group_kind == SECRET else body)
        if secret or key.group_kind == SECRET:
            reason = "there is no key to bind secret values with, so only the names of those that change are bound"
            self._unknowns.note_open(reason, str(key))
        return [*places, *(keys for keys, value in fields.leaves(body) if str(value) in secret)] if secret else places


class ApprovedPlan:
    """Refuses what a plan does not list. A run that was cut short has less left to do, which is within the plan."""

    def __init__(self, run: Run, approval: Mapping[str, Any], read_key: Callable[[], bytes]) -> None:
        self._run = run
        self._approval = approval
        self._read_key = read_key
        self._bindings = unpack(approval["writes"])
        self._ran: set[Key | None] = set()

    @cached_property
    def _key(self) -> bytes:
        key = self._read_key() if self._approval["key"] else b""
        if _key_id(key) != self._approval["key"]:
            raise NotApproved("the plan was bound with a key that is gone, or that this account may not read")
        return key

    @cached_property
    def id(self) -> str:
        """The record's `settings_id` once a run under this plan has changed the settings."""
        return fields.digest(self._approval)[:12]

    def creates(self, key: Key) -> bool:
        planned = self._bindings.get(subject_of(Change("", Action.CREATE, key)))
        return planned is not None and planned.action is Action.CREATE

    def lists(self, change: Change) -> bool:
        return subject_of(change) in self._bindings

    def refusals_of_settings(self, settings: Mapping[str, str]) -> list[str]:
        """`settings` has the digests of the run's options and of the keys of its platform file."""
        planned = _unpacked(self._approval["settings"])
        differing = [name for name in {**planned, **settings} if planned.get(name) != settings.get(name)]
        return [f"{setting_ids.described(name)}: not as it was planned" for name in differing]

    def refusals_of_record(self, settings_id: str, changed: Collection[str]) -> list[str]:
        """`changed` has the settings that the run would change in the record, whose id is `settings_id`."""
        if settings_id not in (self._approval["settings_id"], self.id) and (changed or self._run.action != "install"):
            reason = "another run has changed the platform's settings since the plan"
            return [f"{setting_ids.described(name)}: {reason}" for name in changed] or [reason]
        if not self._approval["has_seen_contents"]:
            return []
        planned = _unpacked(self._approval["changed_settings"])
        return [
            f"{setting_ids.described(name)}: the plan does not change it" for name in changed if name not in planned
        ]

    def refusals_of(self, changes: Iterable[Change]) -> list[str]:
        reasons = ((bound, self._refusal(bound)) for change in changes for bound in _with_dependents(change))
        return [f"{replace(change, note='')}: {reason}" for change, reason in reasons if reason]

    def check(self, changes: Iterable[Change]) -> None:
        if refusals := self.refusals_of(changes):
            raise NotApproved(f"the approved plan does not allow this. {shorten(refusals, 10, '; ')}. Make a new plan")

    def _refusal(self, change: Change) -> str:
        """Why the plan does not allow this change. Empty if it does."""
        subject = subject_of(change)
        planned = self._bindings.get(subject)
        if change.action is Action.DELETE and change.key in self._ran:
            return ""  # a hook that the plan runs is deleted again, with whatever UID it has got
        if planned is None:
            editor = f"; it was changed by {change.changed_by}" if change.changed_by else ""
            return f"the plan does not list it{editor}"
        if change.action is Action.RUN:
            self._ran.add(change.key)
        unbound = [tuple(keys) for keys in self._approval["unbound"].get(subject.hex(), [])]
        now = bind(change, self._run.manager, self._key, unbound)
        if not self._approval["has_seen_contents"] and change.action is not Action.DELETE:
            return ""  # the checksum of the revision, which is among the settings, binds what is written
        if now.after != planned.after:
            return "its manifest is not the one that was planned"
        if isinstance(change, ObjectChange):
            return self._refusal_to_apply(change, planned, now, unbound)
        return "" if planned.uid in (ANY, now.uid) else "it was re-created since the plan, and has another UID"

    def _refusal_to_apply(self, change: ObjectChange, planned: Binding, now: Binding, unbound: list[Keys]) -> str:
        run = self._run
        live = change.before
        plans_new_object = planned.action in (Action.CREATE, Action.REPLACE)
        if live is None:
            return "" if plans_new_object else "it was deleted since the plan"
        if change.action is Action.REPLACE and planned.action is not Action.REPLACE:
            return "the plan does not replace it"
        if planned.uid != now.uid and not (plans_new_object and marks.is_stamped(live, run.name)):
            if planned.action is Action.CREATE:
                return "somebody has created it since the plan"
            return "it was re-created since the plan, and has another UID"
        is_as_planned = planned.uid == now.uid and planned.before in (ANY, now.before)
        if is_as_planned or apply_result.is_applied(planned_fields(change, unbound), live, run.manager):
            return ""
        paths = shorten(map(fields.path_text, differences(change, unbound)), 5) or "a field that the plan removes"
        editor = drift.editor_of(live, run.manager, change.desired.body)
        by = "" if editor == drift.UNKNOWN else f" by {editor}"
        return f"it was changed since the plan{by}, at {paths}"
