# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Keeps a chart's random values from changing: each rendering gets those that the cluster already has.

To "draw" a value is to make it at random, as `randAlphaNum` and `genCA` do in a template.
"""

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
from ..parallel import in_background
from ..plan.context import Context
from ..plan.removal.data import data_in
from ..render.state import DesiredState, Name, name_of
from . import credentials, random_places, renamed_passwords
from .credentials import DrawnValue
from .hooks import events_of
from .manifest import Rendering, bodies_of
from .ownership import ReleaseOwnership
from .password_drift import without_helms_passwords
from .program import RenderError
from .renamed_passwords import SecretKey
from .state import chart_of
from .traits import Traits

_HOLD_VALUES = (SECRET, CONFIG_MAP)


class Renderer(Protocol):
    """The chart, which can be rendered in several ways in order to compare the results."""

    ownership: ReleaseOwnership
    traits: Traits
    namespace: str
    chart_name: str

    def await_the_next_second(self) -> None: ...

    def has_looked_up(self) -> bool: ...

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
        self.carried: set[SecretKey] = set()
        #: A change of its input was cut short, so the live objects may have the random values of either input.
        self._is_mixed = bool(state.mixed)
        #: If the input is repeated, the objects that have the random values of the last run. None until that is known.
        self._earlier: dict[Key, Object] | None = None
        self._live: dict[Key, Object | None] = {}
        self._inherited: dict[DrawnValue, str] | None = None
        #: The objects that this account may plan, but not read.
        self._unread: set[Key] = set()
        #: For each salted hash of a drawn password, that password.
        self._hashed: dict[DrawnValue, DrawnValue] = {}
        #: For a rotation, the objects of a rendering that could look nothing up.
        self._fresh: dict[Key, Object] = {}
        self._circumstances: Any = None
        #: The places that are random now. `random` also has those that were drawn once and are looked up since.
        self._random_now: random_places.Places = {}
        #: The objects of an earlier rendering of this run, in which a second one showed nothing random.
        self._steady: list[Object] | None = None

    def settled(self, rendering: Rendering, circumstances: Any) -> Rendering:
        """The rendering with the values that stay. Under other `circumstances` a chart may draw other ones."""
        if self._earlier is None and rendering.release:
            self._earlier = self._find_earlier_objects(rendering)
            if self.is_repeated:
                self._circumstances = circumstances
        if circumstances != self._circumstances:
            self._circumstances = circumstances
            self.study(rendering)
        bodies = bodies_of(rendering)
        if self.rotates:
            in_metadata = random_places.in_metadata(self.random)
            bodies = [self._with_values_from(self._fresh, body, in_metadata) for body in bodies]
            bodies, self.replaced = credentials.with_present_values(bodies, self.credentials or [], self._fresh_value)
        elif self.credentials:
            self._inherit(bodies)
            bodies, self.replaced = credentials.with_present_values(bodies, self.credentials, self._present_value)
            self._require_carried(bodies_of(rendering))
        if self.is_repeated:
            bodies = [self._with_values_from(self._earlier or {}, body, self.random) for body in bodies]
        if not self.rotates:
            bodies = without_helms_passwords(bodies, self._record, self._chart.ownership, self._read)
        originals = [*rendering.documents, *rendering.hooks]
        documents = [Document(body, original.place) for body, original in zip(bodies, originals, strict=True)]
        count = len(rendering.documents)
        return Rendering(documents[:count], documents[count:], rendering.release)

    def study(self, rendering: Rendering) -> None:
        """Render the chart once more, to find what it draws."""
        chart, found = self._chart, random_places.Places()
        self.credentials = []
        if chart.traits.may_draw and (self.rotates or bodies_of(rendering) != self._steady):
            if chart.traits.reads_the_clock:
                chart.await_the_next_second()
            first, second = bodies_of(rendering), bodies_of(chart.again())
            found, self.credentials = random_places.differing(first, second), self._drawn_in(first, second)
            self._steady = first if first == second else None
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
        if rendering.release and self._chart.has_looked_up():
            known = {(item.name, item.keys) for item in found}
            random = {(name, keys) for name, listed in self._random_now.items() for keys in listed} - known
            found += [
                drawn
                for drawn in self._looked_up(rendering)
                if drawn not in found and (drawn.name, drawn.keys) not in random
            ]
        return found

    def is_kept(self, obj: Object, keys: Keys) -> bool:
        """Whether all that is random in this place of a settled object has the value that the cluster has."""
        old = (self._earlier or {}).get(key_of(obj)) or self._live.get(key_of(obj))
        value = texts.value_at(obj, keys)
        if self.rotates:
            return False
        if old and texts.value_at(old, keys, obj) == value:
            return True
        inside = [str(drawn.value_in(obj)) for drawn in self._credentials_at(name_of(key_of(obj)), keys)]
        is_carried = all(any(password in text for password in self.replaced.values()) for text in inside)
        return bool(inside) and is_carried and not credentials.is_certificate(value)

    def _credentials_at(self, name: Name, keys: Keys) -> list[DrawnValue]:
        return [drawn for drawn in self.credentials or [] if (drawn.name, drawn.keys) == (name, keys)]

    def _looked_up(self, rendering: Rendering) -> list[DrawnValue]:
        bodies = bodies_of(rendering)
        with suppress(RenderError):
            return credentials.looked_up_in(bodies, bodies_of(self._chart.without_lookups()))
        with suppress(RenderError):
            return credentials.looked_up_in(bodies, bodies_of(self._chart.without_lookups(as_install=True)))
        # The chart fails without its lookups. It may also look up, in its own objects, values that it once drew.
        earlier = random_places.decode(chart_of(self._record, self._component).drawn)
        quoted = credentials.quoted_in(bodies, self._chart.looked_up())
        places = {(item.name, item.keys) for item in quoted}
        own = [drawn for drawn in credentials.whole_values(earlier) if (drawn.name, drawn.keys) not in places]
        return [*quoted, *own]

    def _drawn_in(self, first: list[Object], second: list[Object]) -> list[DrawnValue]:
        return credentials.drawn_in(first, second, self._chart.traits.reads_the_clock)

    def _drop_hashes_of_given_values(self, salted: dict[Name, Object]) -> None:
        """Takes the salted hashes of passwords that the user supplies out of `credentials`.

        Such a hash differs in each rendering, but it must change when the user's password does.
        """
        with suppress(RenderError):
            other = in_background(self._chart.without_salt)
            first, second = bodies_of(self._chart.without_salt()), bodies_of(other.result())
            random, by_name = random_places.differing(first, second), {name_of(key_of(body)): body for body in first}
            self.credentials = [drawn for drawn in self.credentials or [] if drawn.keys in random.get(drawn.name, [])]
            plain = {
                drawn: str(drawn.value_in(by_name[drawn.name]) or texts.value_at(by_name[drawn.name], drawn.keys))
                for drawn in self.credentials
            }
            hashes = [
                drawn
                for drawn in self.credentials
                if "$2" in f"{drawn.slot.before}{drawn.value_in(salted.get(drawn.name))}"
            ]
            passwords = [drawn for drawn in plain if drawn not in hashes]
            self._hashed = {
                hashed: password for hashed in hashes for password in passwords if plain[password] in plain[hashed]
            }

    def _draw_afresh(self, bodies: list[Object]) -> random_places.Places:
        """A chart that looks its passwords up draws them only if it finds none."""
        try:
            first, second = (bodies_of(self._chart.without_lookups(as_install=True)) for _turn in range(2))
        except RenderError as error:
            raise InputError(f"its credentials cannot be rotated, since its chart needs its lookups: {error}") from None
        self._fresh = {key_of(obj): obj for obj in first}
        theirs = {(drawn.name, drawn.keys) for drawn in credentials.quoted_in(bodies, self._chart.looked_up())}
        own = [drawn for drawn in self._drawn_in(first, second) if (drawn.name, drawn.keys) not in theirs]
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
        stored = (document.body for document in self._chart.ownership.last_documents)
        return next((body for body in stored if key_of(body) == key), None)

    def _inherit(self, bodies: list[Object]) -> None:
        """A password whose Secret or key has been renamed takes its value along, if it is clear which one it is."""
        if self._inherited is not None:
            return
        self._inherited = {}
        by_name = {name_of(key_of(body)): body for body in bodies}
        values = {
            drawn: drawn.value_in(by_name[drawn.name]) for drawn in self.credentials or [] if drawn.name in by_name
        }
        kept = [
            value
            for drawn, value in values.items()
            if value and drawn.value_in(self._present(by_name[drawn.name]), by_name[drawn.name])
        ]
        if not (new := renamed_passwords.new_passwords(values, kept, bodies)):
            return
        old = self._dropped_passwords(by_name)
        own = [place for place in old if is_among(self._record.entries[place.secret].component, [self._component])]
        matches = renamed_passwords.match(new, old, own)
        self._inherited = {drawn: old[place] for drawn, place in matches.renamed.items()}
        self.carried.update(place for place in matches.renamed.values() if place in own)
        if matches.new and matches.old:
            old_keys = shorten((f"{place.name} of {place.secret}" for place in matches.old), 3)
            new_keys = shorten((f"{drawn.keys[-1]} of {drawn.name[1]} {drawn.name[2]}" for drawn in matches.new), 3)
            self._refuse_if_there_is_data(
                f"its chart no longer has the password {old_keys}, and would draw a new one for {new_keys}",
                "Copy the old value to its new place first. If no data needs it, take it out of its Secret",
            )

    def _refuse_if_there_is_data(self, loss: str, remedy: str) -> None:
        if data := data_in(self._run, self._chart.namespace, lambda obj: True):
            raise InputError(f"{loss}, but {data}. {remedy}")

    def _dropped_passwords(self, rendered: dict[Name, Object]) -> dict[SecretKey, str]:
        """The live value of each recorded password whose place the rendering lacks."""
        chart, found = self._chart, dict[SecretKey, str]()
        dropped = renamed_passwords.dropped_keys(
            self._record, self._platform, self._component, chart.chart_name, chart.namespace, rendered
        )
        for secret, names in dropped.items():
            live = self._read({"apiVersion": "v1", "kind": "Secret", "metadata": secret._asdict()}) or {}
            found |= {SecretKey(secret, name): texts.value_at(live, ("data", name)) for name in names}
        return {place: value for place, value in found.items() if value}

    def _require_carried(self, bodies: list[Object]) -> None:
        """Refuse to draw anew a password that the record knows of, and to store a hash of one that was thrown away."""
        by_name = {name_of(key_of(body)): body for body in bodies}
        rotate = f"to have new passwords, set `install_rotate: {self._component}`"
        for drawn in self.credentials or []:
            if drawn.name not in by_name:
                continue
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
        return any(
            self._present_value(other, body) or credentials.is_made_of(other.value_in(body), self.replaced)
            for other in self._credentials_at(drawn.name, drawn.keys)
        )

    def _find_earlier_objects(self, rendering: Rendering) -> dict[Key, Object]:
        """The objects that have what the chart drew before, if its input is the same."""
        chart, ownership, bodies = self._chart, self._chart.ownership, bodies_of(rendering)
        self.is_repeated = not self.rotates and chart.has_the_last_input(rendering)
        if not self.is_repeated:
            return {}
        was_rendered_by_helm = ownership.revision_by_helm or ownership.is_taken_over
        if was_rendered_by_helm and (chart.traits.may_draw or chart.traits.reads_the_release):
            # A checksum may cover a value that was random once, and that the chart now looks up.
            last = random_places.differing(bodies, (document.body for document in ownership.last_documents))
            self.random = random_places.joined(
                random_places.in_metadata(last), random_places.differing(bodies, bodies_of(chart.again()))
            )
        earlier: dict[Key, Object] = {}
        for body in bodies:
            key = key_of(body)
            if name_of(key) not in self.random or (events_of(body) and key.group_kind not in _HOLD_VALUES):
                continue
            old = self._as_stored(key) if self._is_mixed else self._present(body)
            if old:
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
