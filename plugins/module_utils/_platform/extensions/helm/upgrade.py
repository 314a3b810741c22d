# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A chart in an install: when it is rendered again, as which revision, and what becomes of its random values."""

from __future__ import annotations

from collections.abc import Callable

from ...._client.objects import key_of
from ...._errors import InputError
from ...._values import shorten
from ...execute.apply.rollout import Rollout
from ...model.fields import leaves
from ...model.stages import Stage
from ...plan.approval import PlanRecorder
from ...plan.builder import DesiredStateBuilder
from ...record.entering import Moves, enter_objects
from ...record.key import make_key, read_key
from . import randomness
from .hook_values import ChartHooks
from .hooks import hooks_digest
from .manifest import Rendering
from .release import RenderedRelease
from .rollout import ChartRollout
from .storage import number_of


class ChartUpgrade(ChartRollout):
    """Installs or upgrades a chart, as `helm upgrade --install` would if it were run only for a change."""

    _release: RenderedRelease

    def __init__(
        self, rollout: Rollout, builder: DesiredStateBuilder, release: RenderedRelease, entered: Callable[[Moves], None]
    ) -> None:
        """`entered` is called whenever a new rendering has been entered in the record."""
        super().__init__(rollout, builder, release)
        self._entered, self._hooks = entered, ChartHooks(rollout, builder, release, self._render)

    def roll_out(self, proceed: Callable[[], None]) -> None:
        rollout, release, was_changed = self._rollout, self._release, self._rollout.report.changed
        is_late = self._component.name in self._builder.state.unknown
        if is_late and not self._render_late():
            return
        is_unknown, is_found = not self._state.get("installed"), self._note_if_found()
        if (release.provisional or self._may_see_more()) and not is_late:
            self._executor.unless_check_mode(self._render_with_kinds)
        is_asked_for = release.standing.is_asked_for and release.standing.marks and not release.is_marked
        if not (rollout.report.changed > was_changed or self._is_changing() or is_asked_for):
            self._note_random_values(is_changing=False)
            self._leave_unchanged(proceed)
            if not release.is_repeated:
                self._update(input=release.keyed_input(read_key(self._run, self._record) if release.random else b""))
            return
        event = self._render_as_next_revision()
        hooks = self._hooks.for_event(event, is_unknown or bool(self._state.get("found")))
        self._note_random_values(is_changing=True)
        self._remember_input()
        self._change(event, hooks, is_found, f"{event.capitalize()} complete")
        self._finish(hooks_digest(hooks))
        self._publisher.show_notes()

    def _may_see_more(self) -> bool:
        """Whether a component that it needs may just have brought an object or a kind that the chart asks for."""
        return bool(self._component.needs) and self._executor.has_written and self._release.traits.reads_the_cluster

    def _render_late(self) -> bool:
        """For a chart that looks up what an earlier component makes. Check mode cannot render it."""
        self._release.provisional, name = False, self._component.name
        if not self._executor.is_dry_run:
            self._render()
            self._builder.customizer(name).require_matches()
            return True
        reason = f"known after {shorten(self._component.needs, 3)} is ready, since its chart looks something up"
        self._executor.note_unrendered(name, reason)
        self._run.warn(f"component {name}: its chart cannot be rendered yet: {self._release.error}")
        return False

    def _render_with_kinds(self) -> None:
        """Render against the cluster as it is now, with the chart's own CRDs in it if they were lacking."""
        if self._release.provisional:
            self._rollout.apply_through(Stage.DEFINITIONS)
        self._release.provisional = False
        self._render()

    def _render(self) -> None:
        had_objects = bool(self._release.documents or self._state.get("installed"))
        self._release.render(self._builder.catalog)
        known = self._record.sources.get(self._component.name)
        if had_objects and not self._release.documents and (known is None or "helm" in (known.filled or [])):
            raise InputError("its chart renders no objects any more. To remove it, set `state: absent`")
        self._enter()

    def _enter(self) -> None:
        name = self._component.name
        self._builder.build({name: self._release.documents})
        self._entered(enter_objects(self._record, self._builder.state, [name]))
        self._record.save()

    def _render_as_next_revision(self) -> str:
        """Returns the event whose hooks run."""
        release, standing = self._release, self._release.standing
        before = release.as_upgrade, release.revision
        release.as_upgrade |= bool(self._state.get("installed"))
        # A takeover of the same input must restart nothing, even in a chart that prints its revision.
        if release.as_upgrade and standing.stores and not (standing.is_taken_over and release.is_repeated):
            retried = self._publisher.retried
            release.revision = number_of(retried) if retried else standing.storage.next_number
        gains_marks = standing.marks and not release.is_marked
        if gains_marks:
            release.mark()
        if before != (release.as_upgrade, release.revision) and release.traits.reads_the_release:
            self._render()
        elif gains_marks:
            self._enter()
        return "upgrade" if release.as_upgrade else "install"

    def _note_random_values(self, is_changing: bool) -> None:
        release, recorder = self._release, self._executor.recorder
        if is_changing and not release.is_repeated:
            release.random = {}
            if release.traits.may_draw or recorder:
                second = release.find_random_values(self._builder.catalog)
                if recorder:
                    self._leave_unbound(recorder, second)
        if not release.random or (release.is_repeated and not (is_changing or release.traits.looks_up)):
            return
        objects, note = randomness.described(release.random), ""
        if release.is_repeated:
            note = f"keeps its random values in {objects}. A checksum that covers one follows only its chart and values"
        elif is_changing and self._state.get("installed"):
            note = f"draws its random values anew in {objects}, so that they fit its chart and values, as with Helm"
        self._executor.result.notes += [f"component {self._component.name} {note}"] if note else []

    def _leave_unbound(self, recorder: PlanRecorder, second: Rendering) -> None:
        """What differs between two renders will differ in the run too, so an approval cannot bind it."""
        first = self._release.rendering
        self._builder.catalog.study(first.hooks)
        others = {key_of(it.body): it for it in [*second.documents, *second.hooks]}
        for document in [*first.documents, *first.hooks]:
            if (other := others.get(key_of(document.body), document)).body != document.body:
                one, two = (self._builder.finish(self._component, it) for it in (document, other))
                values = dict(leaves(two.body))
                places = [keys for keys, it in leaves(one.body) if values.get(keys) != it]
                recorder.leave_unbound(one.key, places, "a chart draws these values at random")

    def _remember_input(self) -> None:
        """Should there be no release, only the record can tell the next run that the input is the same."""
        release, state, key = self._release, self._state, b""
        if release.random and not release.is_repeated and (state.get("installed") or state.get("unfinished")):
            self._update(mixed=True)
        if release.random:
            self._executor.unless_check_mode(lambda: make_key(self._run, self._record))
            key = read_key(self._run, self._record)
        self._update(input=self._release.keyed_input(key))
