# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A chart in an install: when it is rendered again, as which revision, and what becomes of its random values."""

from __future__ import annotations

from collections.abc import Callable

from ..._client.objects import key_of
from ..._errors import InputError
from ..._values import shorten
from ..model.stages import Stage
from ..plan.apply.rollout import Rollout
from ..plan.change import Action, Change
from ..render.builder import DesiredStateBuilder
from ..render.state import name_of
from ..store.entries import Moves, enter_objects
from ..store.key import make_key, read_key
from . import randomness
from .hook_values import ChartHooks
from .hooks import hooks_digest
from .release import RenderedRelease
from .rollout import ChartRollout
from .state import chart_of, update_chart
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
        is_found = self._note_if_found()
        if (release.provisional or self._may_see_more()) and not is_late:
            self._executor.unless_check_mode(self._render_with_kinds)
        is_asked_for = release.standing.is_asked_for and release.standing.marks and not release.is_marked
        has_new_crds = rollout.report.changed and not was_changed
        if not (has_new_crds or self._is_changing() or is_asked_for):
            if "drawn" not in self._state or not release.draws.is_repeated:
                self._find_drawn_values()
                self._note_drawn_values()
            self._leave_unchanged(proceed)
            if not release.draws.is_repeated:
                self._update(input=release.keyed_input(read_key(self._run, self._record) if release.random else b""))
            return
        event = self._render_as_next_revision()
        hooks = self._hooks.bodies()
        self._find_drawn_values()
        self._describe_random_values()
        self._remember_input()
        self._change(event, hooks, is_found, f"{event.capitalize()} complete")
        self._forget_carried_credentials()
        self._note_rotation()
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
        if release.as_upgrade and standing.stores and not (standing.is_taken_over and release.draws.is_repeated):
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

    def _find_drawn_values(self) -> None:
        release = self._release
        # A plan that only asks whether anything changes must not pay for more renderings.
        if not self._executor.is_dry_run:
            release.drawn = release.draws.values_from_the_cluster(release.rendering)

    def _describe_random_values(self) -> None:
        executor, draws, name = self._executor, self._release.draws, self._component.name
        if draws.rotates and draws.credentials:
            objects = randomness.described(item.name for item in draws.credentials or [])
            loss = "passwords are replaced, and data that the old ones open may be out of reach"
            rotation = Change(
                name, Action.UPDATE, None, note=objects, words="draw its credentials anew", irreversible=loss
            )
            executor.perform(rotation, lambda: None)
        redrawn = []
        for document in [*self._release.manifest, *self._release.hooks]:
            listed = draws.random.get(name_of(key_of(document.body)), [])
            if places := [keys for keys in listed if not draws.is_kept(document.body, keys)]:
                redrawn.append(name_of(key_of(document.body)))
                if executor.recorder:  # what differs between two renderings will differ in the run too
                    self._builder.catalog.study([document])
                    key = self._builder.finish(self._component, document).key
                    executor.recorder.leave_unbound(key, places, "a chart draws these values at random")
        if redrawn and self._state.get("installed") and not (draws.rotates or self._release.standing.storage.refusal):
            objects = randomness.described(redrawn)
            executor.result.notes.append(f"component {name}: its chart draws new random values in {objects}")

    def _note_rotation(self) -> None:
        record, approved = self._record, self._executor.approved
        if approved and self._release.draws.rotates:
            with record.transaction:
                record.set_platform(rotated={approved.id: [*record.rotated.get(approved.id, []), self._component.name]})

    def _forget_carried_credentials(self) -> None:
        """A password that has moved to another Secret is no reason to keep the old one."""
        for key, name in self._release.draws.carried:
            if entry := self._record.entries.get(key):
                rest = [it for it in entry.credentials or [] if it != name]
                self._record.amend(key, credentials=rest or None)
                # A chart without `drawn` is taken to have credentials in all its random places.
                if entry.component != self._component.name and chart_of(self._record, entry.component):
                    update_chart(self._record, entry.component, drawn=[])

    def _remember_input(self) -> None:
        """Should there be no release, only the record can tell the next run that the input is the same."""
        release, state, key = self._release, self._state, b""
        if release.random and not release.draws.is_repeated and (state.get("installed") or state.get("unfinished")):
            self._update(mixed=True)
        if release.random:
            self._executor.unless_check_mode(lambda: make_key(self._run, self._record))
            key = read_key(self._run, self._record)
        self._update(input=release.keyed_input(key), name=release.chart_name)
