# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""An approved plan, which holds a run to the writes that it lists, and the recorder that makes one in check mode."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from ..._client.objects import Key
from ..._errors import SlipwayError
from ..._readiness.paths import Keys
from ..._values import shorten
from ..model import fields, marks, outcome
from ..model.definition import Platform
from ..model.kinds import CRD, SECRET
from ..run import Run
from . import drift
from .binding import ANY, Binding, bind, differences, pack, planned_fields, subject_of, unpack
from .change import Action, Change, ObjectChange

_OPTIONS = ("force_conflicts", "remove_finalizers", "skip_delete_hooks", "confirm_deletion")
_TERMS = ("keep", "handover", "discard", "cascade", "allow_breaking")


class NotApproved(SlipwayError):
    """The run would make a write that the approved plan does not list."""


def terms_of(run: Run, platform: Platform | None) -> dict[str, str]:
    """Digests of the settings that allow more than a list of writes shows, by what an error calls each."""
    terms: dict[str, Any] = {f"`{run.action}_{name}`": getattr(run.options, name) for name in _OPTIONS}
    if platform:
        terms |= {"`protect`": platform.protect, "`on_failure`": platform.rolls_back}
        for name, component in platform.components.items():
            values = [getattr(component, term) for term in _TERMS]
            terms[f"{', '.join(_TERMS)} of component {name}"] = values != [False, False, (), "none", ()] and values
    return {name: fields.digest(value)[:8] for name, value in terms.items() if value}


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

    def approval(self, platform: Platform | None) -> dict[str, Any]:
        key = _key_id(self._key) if self._bindings else ""
        return {
            "writes": pack(self._bindings),
            "unbound": self._unbound,
            "key": key,
            "terms": terms_of(self._run, platform),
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

    def other_terms(self, platform: Platform | None) -> list[str]:
        planned, now = self._approval["terms"], terms_of(self._run, platform)
        return [f"{name}: not as it was planned" for name in {**planned, **now} if planned.get(name) != now.get(name)]

    def creates(self, key: Key) -> bool:
        planned = self._bindings.get(subject_of(Change("", Action.CREATE, key)))
        return planned is not None and planned.action is Action.CREATE

    def lists(self, change: Change) -> bool:
        return subject_of(change) in self._bindings

    def check(self, changes: Iterable[Change]) -> None:
        every = (it for change in changes for it in (change, *(it for it in change.along if it.uid)))
        refusals = [f"{replace(it, note='')}: {reason}" for it in every if (reason := self._refusal(it))]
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
