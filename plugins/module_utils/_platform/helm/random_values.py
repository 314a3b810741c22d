# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Decides which of the values that a chart has just drawn give way to those on the cluster."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, Protocol

from ..._client.errors import Unreadable
from ..._client.objects import Key, Object, key_of
from ..._errors import InputError
from ..._manifests.reader import Document
from ..._readiness.paths import Keys
from ..._values import shorten
from ..model import texts
from ..model.definition import is_among
from ..model.kinds import CONFIG_MAP, SECRET
from ..plan.context import Context
from ..plan.removal.data import data_in
from ..render.state import DesiredState, Name, name_of
from ..store.format import LEFT
from . import credentials, random_places
from .credentials import DrawnValue
from .hooks import events_of
from .manifest import Rendering, bodies_of
from .ownership import ReleaseOwnership
from .password_drift import without_helms_passwords
from .program import RenderError
from .state import chart_of
from .traits import Traits

_HOLD_VALUES = (SECRET, CONFIG_MAP)


class Renderer(Protocol):
    """The chart, which can be rendered in several ways in order to compare the results."""

    ownership: ReleaseOwnership
    traits: Traits
    namespace: str
    chart_name: str

    def again(self) -> Rendering: ...

    def without_salt(self) -> Rendering: ...

    def without_lookups(self, as_install: bool = False) -> Rendering: ...

    def looked_up(self) -> list[Object]: ...

    def has_the_last_input(self, rendering: Rendering) -> bool: ...

    def read(self, body: Object) -> Object | None: ...


class RandomValues:
    """The random values of one chart in one run.

    Credentials always keep their values. All else that is random keeps its value while the chart's input is the same.
    """

    def __init__(self, context: Context, desired: DesiredState, component: str, chart: Renderer) -> None:
        self._run, self._record, self._component, self._chart = context.run, context.record, component, chart
        self._platform, self._last_manifest = desired.platform, context.earlier_runs.last_manifest
        state = chart_of(self._record, component)
        self.rotates = component in desired.rotating
        #: The places that differ from one rendering to the next, and the credentials among them once those are known.
        self.random = random_places.decode(state.random)
        self.credentials: list[DrawnValue] | None = None
        #: The chart and its values are those of the last run.
        self.is_repeated = False
        #: The passwords of the latest rendering, each with the present one that has taken its place.
        self.replaced: dict[str, str] = {}
        #: The keys of the component's own Secrets whose values have been carried over to another name.
        self.carried: set[tuple[Key, str]] = set()
        #: A change of its input was cut short, so the live objects may have the random values of either input.
        self._is_mixed = bool(state.mixed)
        self._earlier: dict[Key, Object] | None = None
        self._live: dict[Key, Object | None] = {}
        self._inherited: dict[DrawnValue, str] | None = None
        #: The objects that this account may plan, but not read.
        self._unread: set[Key] = set()
        #: For each salted hash of a drawn password, that password.
        self._hashed: dict[DrawnValue, DrawnValue] = {}
        self._fresh: dict[Key, Object] = {}
        self._circumstances: Any = None
        #: `random` also has the places that were drawn once, and that the chart has looked up since.
        self._random_now: random_places.Places = {}

    def settled(self, rendering: Rendering, circumstances: Any) -> Rendering:
        """The rendering with the values that stay. Under other `circumstances` a chart may draw other ones."""
        if self._earlier is None and rendering.release:
            self._earlier = self._find_earlier_objects(rendering)
            self._circumstances = circumstances if self.is_repeated else self._circumstances
        if circumstances != self._circumstances:
            self._circumstances = circumstances
            self.study(rendering)
        bodies = bodies_of(rendering)
        if self.rotates:
            bodies = [
                self._with_values_from(self._fresh, body, random_places.in_metadata(self.random)) for body in bodies
            ]
            bodies, self.replaced = credentials.with_present_values(bodies, self.credentials or [], self._fresh_value)
        elif self.credentials:
            self._inherit(bodies)
            bodies, self.replaced = credentials.with_present_values(bodies, self.credentials, self._present_value)
            self._require_carried(bodies_of(rendering))
        if self.is_repeated:
            bodies = [self._with_values_from(self._earlier or {}, body, self.random) for body in bodies]
        if not self.rotates:
            bodies = without_helms_passwords(bodies, self._record, self._chart.ownership, self._read)
        documents = [
            Document(body, it.place) for body, it in zip(bodies, [*rendering.documents, *rendering.hooks], strict=True)
        ]
        count = len(rendering.documents)
        return Rendering(documents[:count], documents[count:], rendering.release)

    def study(self, rendering: Rendering) -> None:
        """Render the chart once more, to find what it draws."""
        chart, found = self._chart, random_places.Places()
        self.credentials = []
        if chart.traits.may_draw:
            self._run.brief().pause(1 if chart.traits.reads_the_clock else 0)
            first, second = bodies_of(rendering), bodies_of(chart.again())
            found, self.credentials = random_places.differing(first, second), self._drawn_in(first, second)
            if self.credentials and chart.traits.salts:
                self._drop_hashes_of_given_values({name_of(key_of(body)): body for body in first})
            if self.rotates and chart.traits.looks_up:
                found = random_places.joined(found, self._draw_afresh(first))
        if self.rotates and not self.credentials:
            self._run.warn(f"component {self._component}: its chart draws no credentials, so none is rotated")
        self._random_now = found
        self.random = random_places.joined(self.random, found) if self.is_repeated else found

    def values_from_the_cluster(self, rendering: Rendering) -> list[DrawnValue]:
        """All that a rollback must leave as it is: the credentials, and what the chart has looked up."""
        if self.credentials is None:
            self.study(rendering)
        found = list(self.credentials or [])
        if self._chart.traits.looks_up and rendering.release:
            known = {(item.name, item.keys) for item in found}
            random = {(name, keys) for name, listed in self._random_now.items() for keys in listed} - known
            found += [it for it in self._looked_up(rendering) if it not in found and (it.name, it.keys) not in random]
        return found

    def is_kept(self, obj: Object, keys: Keys) -> bool:
        """Whether all that is random in this place of a settled object has the value that the cluster has."""
        old = (self._earlier or {}).get(key_of(obj)) or self._live.get(key_of(obj))
        value = texts.value_at(obj, keys)
        if self.rotates or (old and texts.value_at(old, keys, obj) == value):
            return not self.rotates
        inside = [
            it.value_in(obj) for it in self.credentials or [] if (it.name, it.keys) == (name_of(key_of(obj)), keys)
        ]
        is_carried = all(any(password in str(it) for password in self.replaced.values()) for it in inside)
        return bool(inside) and is_carried and not credentials.is_certificate(value)

    def _looked_up(self, rendering: Rendering) -> list[DrawnValue]:
        bodies = bodies_of(rendering)
        with suppress(RenderError):
            return credentials.looked_up_in(bodies, bodies_of(self._chart.without_lookups()))
        with suppress(RenderError):
            return credentials.looked_up_in(bodies, bodies_of(self._chart.without_lookups(as_install=True)))
        # The chart cannot do without its lookups. What it has drawn before, it may be looking up in its own objects.
        earlier = random_places.decode(chart_of(self._record, self._component).drawn)
        quoted = credentials.quoted_in(bodies, self._chart.looked_up())
        places = {(item.name, item.keys) for item in quoted}
        return [*quoted, *(it for it in credentials.whole_values(earlier) if (it.name, it.keys) not in places)]

    def _drawn_in(self, first: list[Object], second: list[Object]) -> list[DrawnValue]:
        return credentials.drawn_in(first, second, self._chart.traits.reads_the_clock)

    def _drop_hashes_of_given_values(self, salted: dict[Name, Object]) -> None:
        """A salted hash differs each time, also if it is of a password that the user supplies, and must follow that."""
        with suppress(RenderError):
            first, second = (bodies_of(self._chart.without_salt()) for _turn in range(2))
            random, by_name = random_places.differing(first, second), {name_of(key_of(body)): body for body in first}
            self.credentials = [it for it in self.credentials or [] if it.keys in random.get(it.name, [])]
            plain = {
                it: str(it.value_in(by_name[it.name]) or texts.value_at(by_name[it.name], it.keys))
                for it in self.credentials
            }
            hashes = [it for it in self.credentials if "$2" in f"{it.slot.before}{it.value_in(salted.get(it.name))}"]
            self._hashed = {it: of for it in hashes for of in plain if of not in hashes and plain[of] in plain[it]}

    def _draw_afresh(self, bodies: list[Object]) -> random_places.Places:
        """A chart that looks its passwords up draws them only if it finds none."""
        try:
            first, second = (bodies_of(self._chart.without_lookups(as_install=True)) for _turn in range(2))
        except RenderError as error:
            raise InputError(f"its credentials cannot be rotated, since its chart needs its lookups: {error}") from None
        self._fresh = {key_of(obj): obj for obj in first}
        theirs = {(it.name, it.keys) for it in credentials.quoted_in(bodies, self._chart.looked_up())}
        own = [it for it in self._drawn_in(first, second) if (it.name, it.keys) not in theirs]
        self.credentials = list(dict.fromkeys([*(self.credentials or []), *own]))
        return random_places.joined(
            random_places.in_metadata(random_places.differing(first, second)), credentials.places_of(own)
        )

    def _fresh_value(self, drawn: DrawnValue, body: Object) -> Any:
        return drawn.value_in(self._fresh.get(key_of(body)), body)

    def _with_values_from(self, objects: dict[Key, Object], body: Object, places: random_places.Places) -> Object:
        old = objects.get(key_of(body))
        return random_places.with_values_of(old, body, places.get(name_of(key_of(body)), [])) if old else body

    def _present_value(self, drawn: DrawnValue, body: Object) -> Any:
        value = drawn.value_in(self._present(body), body)
        return (self._inherited or {}).get(drawn) if value in (None, "") else value

    def _present(self, body: Object) -> Object | None:
        """The live object. If somebody has deleted that, the last revision or Helm's release still has its values."""
        key = key_of(body)
        if key not in self._live:
            self._live[key] = self._read(body)
        placed = key._replace(namespace=key.namespace or self._chart.namespace)
        return self._live[key] or self._last_manifest(placed) or self._as_stored(key)

    def _read(self, body: Object) -> Object | None:
        try:
            return self._chart.read(body)
        except Unreadable:
            self._unread.add(key_of(body))
            return None

    def _as_stored(self, key: Key) -> Object | None:
        return next((it.body for it in self._chart.ownership.last_documents if key_of(it.body) == key), None)

    def _inherit(self, bodies: list[Object]) -> None:
        """A password whose Secret or key has been renamed takes its value along, if it is clear which one it is."""
        if self._inherited is not None:
            return
        self._inherited = {}
        by_name = {name_of(key_of(body)): body for body in bodies}
        values = {it: it.value_in(by_name[it.name]) for it in self.credentials or [] if it.name in by_name}
        kept = [
            value
            for it, value in values.items()
            if value and it.value_in(self._present(by_name[it.name]), by_name[it.name])
        ]
        # One password may stand in several places, for which the best witness speaks.
        ranked = reversed(credentials.in_order_of_trust(values, bodies))
        new = {values[it]: it for it in ranked if values[it] and not credentials.is_made_of(values[it], kept)}
        new = {value: it for value, it in new.items() if not credentials.is_made_of(value, new.keys() - {value})}
        leaving = self._leaving_values(by_name) if new else {}
        for value, drawn in list(new.items()):
            namesakes = [place for place in leaving if place[1] == drawn.keys[-1]]
            if len(namesakes) == 1 == sum(it.keys[-1] == drawn.keys[-1] for it in values if it in new.values()):
                self._carry(drawn, namesakes[0], leaving.pop(namesakes[0]))
                del new[value]
        own = [place for place in leaving if is_among(self._record.entries[place[0]].component, [self._component])]
        if not (new and own):
            return
        if len(new) == len(own) == 1 and len(next(iter(new))) == len(leaving[own[0]]):
            self._carry(next(iter(new.values())), own[0], leaving[own[0]])
            return
        old_keys = shorten((f"{name} of {key}" for key, name in own), 3)
        new_keys = shorten((f"{it.keys[-1]} of {it.name[1]} {it.name[2]}" for it in new.values()), 3)
        self._refuse_if_there_is_data(
            f"its chart no longer has the password {old_keys}, and would draw a new one for {new_keys}",
            "Copy the old value to its new place first. If no data needs it, take it out of its Secret",
        )

    def _refuse_if_there_is_data(self, loss: str, remedy: str) -> None:
        if data := data_in(self._run, self._chart.namespace, lambda obj: True):
            raise InputError(f"{loss}, but {data}. {remedy}")

    def _carry(self, drawn: DrawnValue, place: tuple[Key, str], value: str) -> None:
        self._inherited = {**(self._inherited or {}), drawn: value}
        if is_among(self._record.entries[place[0]].component, [self._component]):
            self.carried.add(place)

    def _leaving_values(self, rendered_objects: dict[Any, Object]) -> dict[tuple[Key, str], str]:
        """The passwords that this component, or one that is being pruned, has in places which the chart now lacks."""
        leaving: dict[tuple[Key, str], str] = {}
        holders = {
            it.component
            for it in self._record.listed()
            if name_of(it.key) in rendered_objects and it.key.namespace == self._chart.namespace
        }
        for entry in (
            it for it in self._record.listed() if it.credentials and it.key.namespace == self._chart.namespace
        ):
            is_pruned = not self._platform.mentioned(entry.component) and entry.state != LEFT
            is_same_chart = chart_of(self._record, entry.component).name == self._chart.chart_name
            was_renamed = is_pruned and (is_same_chart or entry.component in holders)
            if not (was_renamed or is_among(entry.component, [self._component])):
                continue
            rendered = rendered_objects.get(name_of(entry.key), {})
            names = [name for name in entry.credentials or [] if name in (entry.secret_keys or [name])]
            if names := [name for name in names if texts.value_at(rendered, ("data", name)) is None]:
                live = self._read({"apiVersion": "v1", "kind": "Secret", "metadata": entry.key._asdict()}) or {}
                leaving |= {(entry.key, name): texts.value_at(live, ("data", name)) for name in names}
        return {place: value for place, value in leaving.items() if value}

    def _require_carried(self, bodies: list[Object]) -> None:
        """Refuse to draw anew a password that the record knows of, and to store a hash of one that was thrown away."""
        by_name = {name_of(key_of(body)): body for body in bodies}
        rotate = f"to have new passwords, set `install_rotate: {self._component}`"
        for drawn in (it for it in self.credentials or [] if it.name in by_name):
            body = by_name[drawn.name]
            key = key_of(body)._replace(namespace=key_of(body).namespace or self._chart.namespace)
            if self._present_value(drawn, body) or credentials.is_made_of(drawn.value_in(body), self.replaced):
                continue
            source, entry = self._hashed.get(drawn), self._record.entries.get(key)
            if source and source.name in by_name and self._present_value(source, by_name[source.name]):
                raise InputError(
                    f"its chart now has a salted hash of a password in {key} ({drawn.keys[-1]}), and can make that "
                    f"only of a new password. Put the hash of the present one there first, or {rotate}"
                )
            if not (entry and entry.uid and drawn.keys[-1] in (entry.credentials or [])) or events_of(body):
                continue
            if key_of(body) in self._unread:
                continue
            if not (present := self._present(body)):
                self._refuse_if_there_is_data(
                    f"{key} has gone with the password that its chart drew", f"Restore it, or {rotate}"
                )
            elif texts.value_at(present, drawn.keys) and not self._has_another_present_value(drawn, body):
                raise InputError(
                    f"its chart draws a password into the key {drawn.keys[1]} of {key}, and the present one cannot be "
                    f"found in that text, whose form has changed. Edit the live text into the new form, or {rotate}"
                )

    def _has_another_present_value(self, drawn: DrawnValue, body: Object) -> bool:
        """A text that has gained a password still has its old ones."""
        others = (it for it in self.credentials or [] if (it.name, it.keys) == (drawn.name, drawn.keys))
        return any(
            self._present_value(it, body) or credentials.is_made_of(it.value_in(body), self.replaced) for it in others
        )

    def _find_earlier_objects(self, rendering: Rendering) -> dict[Key, Object]:
        """The objects that have what the chart drew before, if its input is the same."""
        chart, ownership, bodies = self._chart, self._chart.ownership, bodies_of(rendering)
        self.is_repeated = not self.rotates and chart.has_the_last_input(rendering)
        if not self.is_repeated:
            return {}
        if (ownership.revision_by_helm or ownership.is_taken_over) and (
            chart.traits.may_draw or chart.traits.reads_the_release
        ):
            # A checksum may cover a value that was random once, and that the chart now looks up.
            last = random_places.differing(bodies, (it.body for it in ownership.last_documents))
            self.random = random_places.joined(
                random_places.in_metadata(last), random_places.differing(bodies, bodies_of(chart.again()))
            )
        earlier: dict[Key, Object] = {}
        for body in (body for body in bodies if name_of(key_of(body)) in self.random):
            key = key_of(body)
            if events_of(body) and key.group_kind not in _HOLD_VALUES:
                continue
            if old := self._as_stored(key) if self._is_mixed else self._present(body):
                earlier[key] = old
            elif key.group_kind in _HOLD_VALUES and not events_of(body) and not ownership.storage.is_unreadable:
                self.is_repeated = False  # a new key would not fit the old certificates and checksums
                return {}
        if chart.traits.looks_up and self._has_found_more(bodies, earlier):
            self.is_repeated = False
            return {}
        return earlier

    def _has_found_more(self, bodies: list[Object], earlier: dict[Key, Object]) -> bool:
        """Whether the chart now looks up another value for a place that it once filled at random."""
        changed = [
            (body, keys)
            for body in bodies
            for keys in self.random.get(name_of(key_of(body)), [])
            if key_of(body) in earlier and not random_places.is_metadata(keys)
            if texts.value_at(earlier[key_of(body)], keys, body) != texts.value_at(body, keys)
        ]
        random = random_places.differing(bodies, bodies_of(self._chart.again())) if changed else {}
        return any(keys not in random.get(name_of(key_of(body)), []) for body, keys in changed)
