# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A generated value must not take the place of the password that some data already has."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ..._client.errors import Unavailable, Unreadable
from ..._client.objects import Object, annotations_of, is_terminating
from ..._errors import InputError
from ..._readiness.paths import Keys
from ..._values import shorten
from ..._waiting.kinds import resource_or_none
from ..model import fields, marks, texts
from ..model.texts import Slot
from ..render.objects import DesiredObject
from ..render.state import DesiredState
from ..run import Run
from ..store.format import Record
from ..store.generated import key_of_store
from ..store.working_record import WorkingRecord
from .removal.data import data_in

_SHORTEST = 8  # a shorter value could not be masked


class Carried(NamedTuple):
    """An existing value that a new entry of `generated` inherits, so that it gets no fresh one."""

    value: str
    #: Its former name in this platform, if it had one.
    former: str
    origin: str


class GeneratedValues:
    """Compares the generated values in some components' objects with what the live objects have in their place."""

    def __init__(
        self, run: Run, record: WorkingRecord, before: Record, stored: Mapping[str, str], new: Collection[str]
    ) -> None:
        """`stored` has all the values of the platform's Secret, and `new` the names that it lacks."""
        self._run, self._record, self._before, self._stored, self._new = run, record, before, stored, new
        #: The names of the generated values that replace a value which the user supplied.
        self.replacing: set[str] = set()

    def carried(self, desired: DesiredState, components: Collection[str]) -> dict[str, Carried]:
        """What the new names must inherit. Raises if a password would be replaced that cannot be carried over."""
        carried: dict[str, Carried] = {}
        for component in components:
            if component in desired.rotating or desired.platform.components[component].handover:
                continue
            for obj, name, value in _uses(desired, component):
                if not self._has_held(obj, name):
                    carried = self._inherited(obj, name, value, component, desired) | carried
            carried |= self._renamed(desired, component, carried)
        return carried

    def refuse_replacing(self, desired: DesiredState, component: str) -> None:
        """The check of `carried` for a component that is rendered late, when no new value can inherit any more."""
        GeneratedValues(self._run, self._record, self._before, self._stored, ()).carried(desired, [component])

    def note_holders(self, desired: DesiredState, components: Collection[str]) -> None:
        """Records which objects hold which generated values. Another value there is then drift or a rotation."""
        for component in components:
            names: dict[DesiredObject, list[str]] = {}
            for obj, name, _value in _uses(desired, component):
                names.setdefault(obj, []).append(name)
            for obj in desired.objects[component]:
                entry = self._record.entries.get(obj.key)
                if entry and (obj in names or entry.generated):
                    self._record.amend(obj.key, generated=names.get(obj))

    def _has_held(self, obj: DesiredObject, name: str) -> bool:
        entry = self._before.entries.get(obj.key)
        return bool(entry and name in (entry.generated or []))

    def _inherited(
        self, obj: DesiredObject, name: str, value: str, component: str, desired: DesiredState
    ) -> dict[str, Carried]:
        live, entry = self._read(obj), self._record.entries.get(obj.key)
        if not live:
            return {}
        for keys, old in _replaced_values(obj, value, live):
            former = next((other for other, stored in self._stored.items() if stored == old), "")
            was_drawn = bool(entry and keys[-1] in (entry.credentials or []))
            held = self._before.entries.get(obj.key)
            if held and held.owned and held.input and not (former or was_drawn or held.generated):
                self.replacing.add(name)  # the user has supplied the old value, and may put another in its place
                continue
            is_renamed = bool(former) and former not in desired.platform.generated
            is_moved = annotations_of(live).get(marks.CREATED_BY, self._run.name) != self._run.name
            if name in self._new and (is_renamed or ((is_moved or was_drawn) and len(old) >= _SHORTEST)):
                return {name: Carried(old, former, f"the generated value {former}" if former else str(obj.key))}
            raise InputError(
                f"component {component}: the generated value {name} would replace another value in {obj.key} "
                f"({fields.path_text(keys)}), which data may need. Nothing was changed. To keep that value, copy it "
                f"into the key {name} of {key_of_store(self._run, self._record)}. To replace it, set "
                f"`install_rotate: {component}`"
            )
        return {}

    def _renamed(self, desired: DesiredState, component: str, known: Mapping[str, Carried]) -> dict[str, Carried]:
        """The values to carry over where a generated value was renamed together with the Secret that holds it."""
        used = desired.sources[component].values.get("generated", {})
        new = [name for name in used if name in self._new and name not in known]
        held = self._held_before(desired, component) if new else set()
        inherited = {value.former for value in known.values()}
        dropped = sorted((held & self._stored.keys()) - desired.platform.generated.keys() - inherited)
        carried = {}
        for name in new:
            if name in held or not dropped:
                continue
            former = max(dropped, key=partial(_shared_ending, name))
            if len(new) == len(dropped) == 1 or _shared_ending(former, name) > 1:
                carried[name] = Carried(self._stored[former], former, f"the generated value {former}")
                dropped.remove(former)
        unclear = [name for name in new if name not in held and name not in carried]
        namespace = desired.platform.components[component].namespace or self._record.default_namespace
        if unclear and dropped and (data := data_in(self._run, namespace, lambda obj: True)):
            raise InputError(
                f"component {component} no longer uses the generated value {shorten(dropped)}, and would get a new one "
                f"for {shorten(unclear)}, but {data}. Nothing was changed. If that is a new name for the same value, "
                f"copy the value to its new key in {key_of_store(self._run, self._record)}. If it is not, leave the "
                "old entry in `generated` for one more install"
            )
        return carried

    def _held_before(self, desired: DesiredState, component: str) -> set[str]:
        """The generated values that this component held, or any component that had one of its objects."""
        entries = self._before.entries
        keys = [obj.key for obj in desired.objects[component] if not obj.implicit]
        holders = {component, *(entries[key].component for key in keys if key in entries)}
        return {name for entry in self._before.listed() if entry.component in holders for name in entry.generated or []}

    def _read(self, obj: DesiredObject) -> Object | None:
        run, key = self._run, obj.key
        with suppress(Unavailable, Unreadable):
            resource = resource_or_none(run.cluster, obj.api_version, key.kind, run.brief())
            live = resource and run.cluster.get(resource, key.namespace, key.name, run.brief())
            run.redactor.add_secret(live or {})
            return live if live and not is_terminating(live) else None
        return None


def _uses(desired: DesiredState, component: str) -> Iterator[tuple[DesiredObject, str, str]]:
    """Each object of the component that holds a generated value, with the name of that value and the value."""
    for name, value in desired.sources[component].values.get("generated", {}).items():
        for obj in desired.objects[component]:
            if obj.key.kind != "CustomResourceDefinition" and texts.places_of(obj.body, value):
                yield obj, name, value


def _replaced_values(obj: DesiredObject, value: str, live: Object) -> Iterator[tuple[Keys, str]]:
    """Each other value that the live object has where the manifest has this one."""
    body = fields.without(obj.body, fields.expanded(obj.body, obj.ignored))
    for keys in texts.places_of(body, value):
        text, found = texts.value_at(body, keys), texts.value_at(live, keys, body)
        if value in text and isinstance(found, str) and value not in found:
            start = text.index(value)
            if old := Slot.of(text, start, start + len(value)).value_in(found):
                yield keys, old


def _shared_ending(one: str, other: str) -> int:
    return len(texts.shared_start(one[::-1], other[::-1]))
