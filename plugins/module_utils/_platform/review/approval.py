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
from ..._errors import SlipwayError
from ..._readiness.paths import Keys
from ..._values import shorten
from ..model import fields, marks, outcome
from ..model.kinds import CRD, SECRET
from ..plan import drift
from ..plan.change import Action, Change, ObjectChange
from ..run import Run
from .binding import ANY, Binding, bind, differences, pack, planned_fields, subject_of, unpack


class NotApproved(SlipwayError):
    """The run would make a write that the approved plan does not list."""


def _packed(settings: Mapping[str, str]) -> str:
    """A platform of 500 components has thousands of settings, and a plan must fit an AWX artifact."""
    return base64.b64encode(zlib.compress(json.dumps(settings, sort_keys=True).encode())).decode()


def _unpacked(text: str) -> dict[str, str]:
    return dict(json.loads(zlib.decompress(base64.b64decode(text))))


def _key_id(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()[:12] if key else ""


class PlanRecorder:
    """Binds each write that check mode comes to, also one that turns out to change nothing."""

    def __init__(self, run: Run, read_key: Callable[[], bytes]) -> None:
        self._run, self._read_key = run, read_key
        self._bindings: dict[bytes, Binding] = {}
        self._left: dict[Key, tuple[list[Keys], str]] = {}
        self._unbound: dict[str, list[Keys]] = {}
        #: By the reason, what an approval cannot bind.
        self.open: dict[str, dict[str, None]] = {}
        #: Digests of the settings, by what an error calls each.
        self.settings: dict[str, str] = {}
        #: The record's `settings_id`, and the settings in the record that the run changes.
        self.settings_id = ""
        self.changed_settings: list[str] = []
        #: False for a rollback to a revision that this account may not read.
        self.has_seen_contents = True

    @cached_property
    def _key(self) -> bytes:
        return self._read_key()

    def leave_unbound(self, key: Key, places: list[Keys], reason: str = "") -> None:
        """The plan states the reason, if it comes to write that object."""
        known, earlier = self._left.get(key, ([], ""))
        self._left[key] = list(dict.fromkeys([*known, *places])), earlier or reason

    def is_unbound(self, key: Key, places: Iterable[Keys]) -> bool:
        """Whether something at or below these places is."""
        return any(it[: len(place)] == place for place in places for it in self._left.get(key, ([], ""))[0])

    def note_open(self, reason: str, subject: str) -> None:
        self.open.setdefault(reason, {})[subject] = None

    def record(self, change: Change) -> None:
        for it in (change, *(it for it in change.along if it.uid)):
            places = self._unbound_places(it)
            self._bindings[subject_of(it)] = bind(it, self._run.manager, self._key, places)
            self._unbound.update({subject_of(it).hex(): places} if places else {})

    def approval(self) -> dict[str, Any]:
        key = _key_id(self._key) if self._bindings else ""
        return {
            "writes": pack(self._bindings),
            "unbound": self._unbound,
            "key": key,
            "settings": _packed(self.settings),
            "settings_id": self.settings_id,
            "changed_settings": _packed(dict.fromkeys(self.changed_settings, "")),
            "has_seen_contents": self.has_seen_contents,
            # Two plans of a rotation may be alike in all else, and each must rotate.
            **({"nonce": secrets.token_hex(8)} if self._run.options.rotate else {}),
        }

    def _unbound_places(self, change: Change) -> list[Keys]:
        if not (change.key and change.after):
            return []
        key, body, (places, why) = change.key, change.after, self._left.get(change.key, ([], ""))
        if why:
            self.note_open(why, f"{key}: {shorten(map(fields.path_text, places), 3)}")
        if isinstance(change, ObjectChange) and change.action is Action.CREATE and change.desired.ignored:
            self.note_open("these are in `ignore_fields`", f"{key}: {shorten(change.desired.ignored, 3)}")
        if self._key or key.group_kind == CRD:
            return places
        secret = self._run.redactor.secret_texts({**body, "data": None} if key.group_kind == SECRET else body)
        if secret or key.group_kind == SECRET:
            reason = "there is no key to bind secret values with, so only the names of those that change are bound"
            self.note_open(reason, str(key))
        return [*places, *(keys for keys, value in fields.leaves(body) if str(value) in secret)] if secret else places


class ApprovedPlan:
    """Refuses what a plan does not list. A run that was cut short has less left to do, which is within the plan."""

    def __init__(self, run: Run, approval: Mapping[str, Any], read_key: Callable[[], bytes]) -> None:
        self._run, self._approval, self._read_key = run, approval, read_key
        self._bindings = unpack(approval["writes"])
        self._ran: set[Key | None] = set()
        #: While this is a list, refusals are collected in it and not raised.
        self.refusals: list[str] | None = None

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

    def check_settings(self, settings: Mapping[str, str]) -> None:
        planned = _unpacked(self._approval["settings"])
        names = [name for name in {**planned, **settings} if planned.get(name) != settings.get(name)]
        self._refuse([f"{name}: not as it was planned" for name in names])

    def check_record(self, settings_id: str, changed: Collection[str]) -> None:
        """`changed` has the settings that the run would change in the record, whose id is `settings_id`."""
        planned = _unpacked(self._approval["changed_settings"])
        if settings_id not in (self._approval["settings_id"], self.id) and (changed or self._run.action != "install"):
            reason = "another run has changed the platform's settings since the plan"
            self._refuse([f"{name}: {reason}" for name in changed] or [reason])
        elif self._approval["has_seen_contents"]:
            self._refuse([f"{name}: the plan does not change it" for name in changed if name not in planned])

    def creates(self, key: Key) -> bool:
        planned = self._bindings.get(subject_of(Change("", Action.CREATE, key)))
        return planned is not None and planned.action is Action.CREATE

    def lists(self, change: Change) -> bool:
        return subject_of(change) in self._bindings

    def check(self, changes: Iterable[Change]) -> None:
        every = (it for change in changes for it in (change, *(it for it in change.along if it.uid)))
        self._refuse([f"{replace(it, note='')}: {reason}" for it in every if (reason := self._refusal(it))])

    def _refuse(self, refusals: list[str]) -> None:
        if self.refusals is not None:
            self.refusals += refusals
        elif refusals:
            raise NotApproved(f"the approved plan does not allow this. {shorten(refusals, 10, '; ')}. Make a new plan")

    def _refusal(self, change: Change) -> str:
        subject = subject_of(change)
        planned = self._bindings.get(subject)
        if change.action is Action.DELETE and change.key in self._ran:
            return ""  # a hook that the plan runs is deleted again, with whatever UID it has got
        self._ran.update([change.key] if change.action is Action.RUN and planned else [])
        if planned is None:
            return "the plan does not list it" + (
                f"; it was changed by {change.changed_by}" if change.changed_by else ""
            )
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
        run, live, makes = self._run, change.before, planned.action in (Action.CREATE, Action.REPLACE)
        if live is None:
            return "" if makes else "it was deleted since the plan"
        if change.action is Action.REPLACE and planned.action is not Action.REPLACE:
            return "the plan does not replace it"
        if planned.uid != now.uid and not (makes and marks.is_stamped(live, run.name)):
            is_new = planned.action is Action.CREATE
            return (
                "somebody has created it since the plan"
                if is_new
                else "it was re-created since the plan, and has another UID"
            )
        is_as_planned = planned.uid == now.uid and planned.before in (ANY, now.before)
        if is_as_planned or outcome.is_applied(planned_fields(change, unbound), live, run.manager):
            return ""
        paths = shorten(map(fields.path_text, differences(change, unbound)), 5) or "a field that the plan removes"
        editor = drift.editor_of(live, run.manager, change.desired.body)
        return f"it was changed since the plan{'' if editor == drift.UNKNOWN else f' by {editor}'}, at {paths}"
