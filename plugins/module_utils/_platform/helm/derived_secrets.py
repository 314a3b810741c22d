# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Teaches the redactor what charts have made of secrets, in the objects that a run is about to show.

It comes after the run's last step, so it renders no unchanged chart and cannot alter what an approval binds.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from ..._client.objects import Object, key_of
from ..._errors import SlipwayError
from ..._redaction import Redactor
from ..._secrets.comparison import ObjectComparison, is_written_out, shown_fields, words_in
from ..._secrets.derived import ANYWHERE, Derived, place_of
from ..._secrets.places import Field, fields_in
from ..plan.rendered import RenderedPlatform
from ..plan.result import Result
from ..render.state import name_of
from ..run import Run
from ..store.format import LEFT, Entry, Record
from . import random_places
from .manifest import bodies_of, parse_release, parse_template
from .other_secrets import OtherSecrets, Render
from .program import Helm, RenderRequest
from .release import Release, RenderedRelease
from .rollback import StoredRelease
from .source import ChartSource
from .state import SECRET_VALUES, ChartState, chart_of, may_have_own_secrets, possible_secrets
from .stored_chart import stored_request
from .suspect_words import former_suspects, mask_in_diffs, suspects_of, words_of

#: A field's place, and one line of its text.
_Line = tuple[str, str]


def learn_derived(run: Run, before: Record, rendered: RenderedPlatform | None, result: Result) -> None:
    """`before` is the record as the run found it, which tells whose each object was."""
    old: defaultdict[str, list[Object]] = defaultdict(list)
    new: defaultdict[str, list[Object]] = defaultdict(list)
    for change in result.changes:
        if change.key:
            entry = before.entries.get(change.key)
            old[entry.component if entry else change.component] += filter(None, [change.before])
            new[change.component] += filter(None, [change.after])
            if entry and change.before and _may_have_outlived_its_chart(entry, before):
                _doubt_all_but(run.redactor, [change.before], _lines_of(filter(None, [change.after])), set())

    failed = {report.name for report in result.failures()}  # an error may quote an object

    def learn(name: str) -> None:
        source = rendered.sources.get(name) if rendered else None
        release = source.release if isinstance(source, ChartSource) else None
        if release and name in failed:
            new[name] += [document.body for document in [*release.manifest, *release.hooks]]
        state = chart_of(before, name)
        if release or state.release:
            _ShownChart(run, rendered, release, state).learn(old[name], new[name])

    run.each(learn, sorted(failed.union(name for name in {*old, *new} if old[name] or new[name])))


def _may_have_outlived_its_chart(entry: Entry, record: Record) -> bool:
    """A guard may keep an object when its chart is removed. Nothing then tells what that chart made of its secrets."""
    sources = record.sources.get(entry.component)
    had_no_chart = bool(sources and sources.filled and "helm" not in sources.filled)
    return entry.state == LEFT and not (had_no_chart or chart_of(record, entry.component).release)


def learn_derived_outputs(run: Run, rendered: RenderedPlatform | None, result: Result) -> None:
    """An output may carry what a chart has derived into the run's summary, and into the objects of other components."""
    used = [sources.values.get("outputs") for sources in rendered.state.sources.values()] if rendered else []
    texts = {field.text for field in fields_in([result.outputs, used])}
    run.redactor.add_derived([Derived(ANYWHERE, text) for text in texts if run.redactor.is_suspect(text)])


class _ShownChart:
    """One component's chart, as it was and as it will be. Without a `release`, the run has not rendered it."""

    def __init__(self, run: Run, rendered: RenderedPlatform | None, release: Release | None, state: ChartState) -> None:
        """`state` is the one that the run found."""
        self._state = state
        self._run, self._redactor, self._rendered, self._release = run, run.redactor, rendered, release
        #: The words that are known to derive from no secret.
        self._words: set[str] = set()

    def learn(self, old: list[Object], new: list[Object]) -> None:
        release, state, has_secrets = self._release, self._state, False
        if isinstance(release, RenderedRelease):
            has_secrets = self._learn_rendered(release, new)
        elif isinstance(release, StoredRelease):
            stored = release.for_helm()
            if has_secrets := self._may_have_had_secret_values(release.state_then.secrets, stored):
                self._learn_stored(stored, new, set())
        former = self._former_release() if old else {}
        self._doubt_what_own_secrets_gave(old, new, former)
        noted = state.secrets if state.release else []
        if self._may_have_had_secret_values(noted, former) or (has_secrets and not former):
            fields = (field for body in new for field in shown_fields(body))
            staying = _lines_in(it for it in fields if not self._redactor.is_doubtful(place_of(it.path), it.text))
            if _lines_of(old) - staying:
                self._learn_stored(former, old, staying)

    def _learn_rendered(self, release: RenderedRelease, bodies: list[Object]) -> bool:
        """Returns whether it has secret values."""
        secrets = OtherSecrets(release.request, bodies_of(release.rendering), self._redactor)
        if not secrets.exist:
            return False
        self._words = secrets.plain_words()
        if not bodies:
            return True
        # What a chart looks up may lead it to a secret value, or may be a copy that it takes in that value's place.
        looks_up = release.has_looked_up() and not release.provisional
        if looks_up:
            self._compare(secrets, lambda request: bodies_of(release.render_other(request, online=False)), bodies)
        if self._compare(secrets, lambda request: bodies_of(release.render_other(request, looks_up)), bodies) is None:
            _doubt_all_but(self._redactor, bodies, set(), self._words)
        return True

    def _doubt_what_own_secrets_gave(self, old: list[Object], new: list[Object], former: Mapping[str, Any]) -> None:
        """If the chart has looked up a Secret or drawn a password, all that is random or suspect is masked."""
        release, suspects = self._release, set[str]()
        if release and may_have_own_secrets(release.sources_of_secrets()):
            suspects |= suspects_of(release, self._redactor)
            suspects |= words_of(self._not_in_the_former_release(release, old)) - words_of(new)
            self._redactor.add_doubtful(random_places.fields_at(release.random, [*old, *new]))
        if self._may_have_had_own_secrets(former):
            self._redactor.add_doubtful(random_places.fields_at(random_places.decode(self._state.random), old))
            if self._has_all_former_objects(former):
                suspects |= former_suspects(former, self._former_bodies, release, self._redactor)
            else:
                suspects |= words_of(old) - words_of(new)
        if suspects and isinstance(release, RenderedRelease):
            with suppress(SlipwayError):
                suspects -= words_of(release.looked_up())  # those of ConfigMaps and Services
        mask_in_diffs([*old, *new], suspects, self._redactor)

    def _not_in_the_former_release(self, release: Release, old: list[Object]) -> list[Object]:
        """The live objects that the chart renders now and that Helm's release lacks, such as those that it adopts."""
        rendered = {name_of(key_of(document.body)) for document in release.manifest}
        found = [body for body in old if name_of(key_of(body)) in rendered]
        known = {name_of(key_of(body)) for body in self._former_bodies} if found else set()
        return [body for body in found if name_of(key_of(body)) not in known]

    def _may_have_had_own_secrets(self, former: Mapping[str, Any]) -> bool:
        """Where the record does not tell, the chart of Helm's release may."""
        state = self._state
        if state.secrets is None and "chart" in former:
            traits = stored_request(former, self._release).traits()
            return traits.looks_up or traits.may_draw
        return bool(state.release) and may_have_own_secrets(state.secrets)

    def _has_all_former_objects(self, stored: Mapping[str, Any]) -> bool:
        is_complete = stored.get("info", {}).get("status") in ("deployed", "superseded")
        return bool(stored.get("manifest") and is_complete and not (self._state.unfinished or self._state.refused))

    def _may_have_had_secret_values(self, sources: list[str] | None, stored: Mapping[str, Any]) -> bool:
        """Where the record does not tell, Helm's release may."""
        noted = (sources or []) if "chart" in stored else possible_secrets(sources)
        return SECRET_VALUES in noted or self._has_secret_values(stored)

    def _has_secret_values(self, stored: Mapping[str, Any]) -> bool:
        if not stored.get("config"):
            return False
        self._redactor.add_credentials(stored["config"])
        return OtherSecrets(stored_request(stored, self._release), (), self._redactor).exist

    def _learn_stored(self, stored: dict[str, Any], bodies: list[Object], known: set[_Line]) -> None:
        """For the objects of one of Helm's releases, which may be empty. The `known` lines need no examination."""
        if self._has_secret_values(stored):
            manifest = bodies_of(parse_release(stored, {}))
            secrets = OtherSecrets(stored_request(stored, self._release), manifest or bodies, self._redactor)
            self._words |= secrets.plain_words()
            known = known | _lines_of(self._compare(secrets, self._render_stored, bodies) or [])
            if self._has_all_former_objects(stored):
                # The server or a person has written what the release does not have.
                known |= _lines_of(bodies) - _lines_of(manifest)
        _doubt_all_but(self._redactor, bodies, known, self._words)

    def _compare(self, secrets: OtherSecrets, render: Render, bodies: list[Object]) -> list[Object] | None:
        """Learns what is derived in `bodies`. Returns the rendering with stand-ins, or None if there is none."""
        with suppress(SlipwayError):
            real, other = self._run.each(lambda it: it(render), (secrets.with_real_values, secrets.with_stand_ins))
            if real is not None and other is not None:
                self._redactor.add_derived(set(ObjectComparison(real, other).derived_in(bodies)))
                return other
        return None

    def _former_release(self) -> dict[str, Any]:
        with suppress(SlipwayError):
            return self._release.ownership.last_release if self._release else {}
        return {}

    @cached_property
    def _former_bodies(self) -> list[Object]:
        return bodies_of(parse_release(self._former_release(), {}))

    def _render_stored(self, request: RenderRequest) -> list[Object]:
        if self._rendered is None:
            return []
        tools = self._rendered.builder.tools
        return bodies_of(parse_template(Helm(tools).render_offline(request, tools.capabilities.api_versions()), {}))


def _doubt_all_but(redactor: Redactor, bodies: list[Object], known: set[_Line], plain_words: set[str]) -> None:
    def is_plain(place: str, line: str) -> bool:
        return not line.strip() or (place, line) in known or is_written_out(line, words)

    words = plain_words | words_in(key_of(body).name for body in bodies)
    fields = (field for body in bodies for field in shown_fields(body))
    redactor.add_doubtful(
        it for it in fields if not all(is_plain(place_of(it.path), line) for line in it.text.split("\n"))
    )


def _lines_of(bodies: Iterable[Object]) -> set[_Line]:
    return _lines_in(field for body in bodies for field in shown_fields(body))


def _lines_in(fields: Iterable[Field]) -> set[_Line]:
    return {(place_of(field.path), line) for field in fields for line in field.text.split("\n")}
