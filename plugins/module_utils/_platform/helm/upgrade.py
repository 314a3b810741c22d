# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A chart in an install: when it is rendered again, as which revision, and what becomes of its random values."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from ..._client.objects import key_of
from ..._errors import InputError
from ..._values import shorten
from ..model.kinds import STATEFUL_SET, STORAGE
from ..plan.change import Action, Change, Operation
from ..plan.steps.bookkeeping import Declare, MakeKey, SaveRecord
from ..plan.steps.flow import Deferred, Plan, no_steps
from ..plan.steps.waits import Unknown
from ..render.state import name_of
from ..store.entries import enter_objects
from ..store.key import read_key
from . import random_places, takeover
from .hooks import hooks_digest
from .program import Helm, RenderError
from .release import RenderedRelease
from .rollout import ChartRollout
from .state import chart_of, set_chart
from .storage import DEPLOYED, number_of, status_of


class ChartUpgrade(ChartRollout):
    """Installs or upgrades a chart, as `helm upgrade --install` would if it were run only for a change."""

    _release: RenderedRelease

    def steps(self) -> Plan[None]:
        release, report, was_changed = self._release, self._rollout.report, self._rollout.report.changed
        is_late = self._component.name in self._builder.state.unknown
        if is_late and not (yield from self._render_late()):
            return
        is_found = self._note_if_found()
        if not is_late:
            if self._can_skip_a_rendering() and (yield from self._is_changing()):
                yield from self._upgrade(is_found, has_new_crds=False, must_render=True)
                return
            yield Deferred(self._render_with_kinds())
        is_asked_for = release.ownership.is_asked_for and release.ownership.marks and not release.is_marked
        has_new_crds = report.changed and not was_changed
        if has_new_crds or is_asked_for or (yield from self._is_changing()):
            yield from self._upgrade(is_found, has_new_crds)
        else:
            yield from self._keep()

    def _keep(self) -> Plan[None]:
        release = self._release
        if self._state.drawn is None or not release.random_values.is_repeated:
            yield Deferred(self._find_drawn_values())
            self._note_drawn_values()
        yield from self._leave_unchanged()
        if not release.random_values.is_repeated:
            self._note_input()

    def _upgrade(self, is_found: bool, has_new_crds: bool, must_render: bool = False) -> Plan[None]:
        release = self._release
        event = yield from self._render_as_next_revision(must_render)
        hooks = self._hooks.bodies()
        yield Deferred(self._find_drawn_values())
        if release.random_values.rotates and release.random_values.credentials:
            yield Declare(self._rotation())
        self._describe_random_values()
        self._name_helms_version()

        if release.random:
            yield MakeKey()
            if not release.random_values.is_repeated and (self._state.installed or self._state.unfinished):
                self._set(replace(self._state, mixed=True))
        self._note_input()
        self._set(replace(self._state, name=release.chart_name))
        secrets = release.sources_of_secrets()
        self._set(self._state.with_secrets_from(secrets))

        if self._state.found:
            keys = [obj.key for obj in self._rollout.objects]
            self._rollout.observer.former_manifests.update(takeover.former_manifests(release, keys))
        runs_hooks = has_new_crds or not self._is_found_as_it_should_be()
        yield from self._change(event, hooks, is_found, f"{event.capitalize()} complete", runs_hooks)
        self._forget_carried_credentials()
        self._note_rotation()
        self._set(replace(self._state, secrets=secrets))
        yield from self._finish(hooks_digest(hooks))
        yield from self._publisher.show_notes()

    def _is_found_as_it_should_be(self) -> bool:
        """Whether a release that was deployed before the record knew it has the chart's very objects and hooks."""
        release, latest = self._release, self._release.ownership.latest
        if not (self._state.found and latest and status_of(latest) == DEPLOYED):
            return False
        has_leftovers = bool(takeover.leftovers_of(self._record, self._component.name))
        if has_leftovers or any(obj.resource is None for obj in self._rollout.objects):
            return False
        if not takeover.has_the_same_hooks(release):
            return False
        # An object that is new to the record has only been assumed to be absent.
        read = partial(self._rollout.observer.observe_again, self._component, deadline=self._deadline)
        changes = (read(change) if change.action is Action.CREATE else change for change in self._observe())
        return all(map(takeover.is_as_installed, changes))

    def _have_hooks_changed(self) -> Plan[bool]:
        """A value that differs between two renderings is random, and does not count."""
        hooks = self._hooks
        first, values = hooks_digest(hooks.bodies()), hooks.new_secret_values()
        differs = first != self._state.hooks
        if not (differs or values):
            return False
        yield from self._render()
        return (differs and hooks_digest(hooks.bodies()) == first) or bool(values & hooks.new_secret_values())

    def _render_late(self) -> Plan[bool]:
        """For a chart that looks up what an earlier component makes. Returns whether that is there by now."""
        name = self._component.name
        self._release.provisional = False
        try:
            yield from self._render()
        except RenderError as error:
            yield Unknown(error)
            when = f"known after {shorten(self._component.needs, 3)} is ready, since its chart looks something up"
            self._context.result.note_unrendered(name, when)
            self._run.warn(f"component {name}: its chart cannot be rendered yet: {error}")
            return False
        self._builder.customizer(name).require_matches()
        return True

    def _may_see_more(self) -> bool:
        """Whether an earlier component of this run may have brought a kind or an object for the chart."""
        return bool(self._component.needs and self._context.result.changed and self._release.may_see_more())

    def _can_skip_a_rendering(self) -> bool:
        """Whether one rendering can do for two: that for the cluster as it is now, and that as the next revision.

        The rendering from the start of the run then decides whether to upgrade, though its lookups may be out of date.
        So the chart or its values must be known to have changed, which only a stored release can tell.
        """
        release = self._release
        if release.provisional or not (self._state.installed and release.ownership.latest):
            return False
        is_new_input = not (release.is_settled or release.random_values.is_repeated)
        return is_new_input and release.traits.reads_the_release and self._may_see_more()

    def _render_with_kinds(self) -> Plan[None]:
        """Render against the cluster as it is now, if the chart may find more there."""
        release = self._release
        if release.provisional:
            yield from self._apply_definitions()
        if release.provisional or self._may_see_more():
            release.provisional = False
            yield from self._render()

    def _render(self) -> Plan[None]:
        had_objects = bool(self._release.documents or self._state.installed)
        self._release.render(self._builder.catalog)
        known = self._record.sources.get(self._component.name)
        if had_objects and not self._release.documents and (known is None or "helm" in (known.filled or [])):
            raise InputError("its chart renders no objects any more. To remove it, set `state: absent`")
        yield from self._enter()

    def _enter(self) -> Plan[None]:
        name, builder = self._component.name, self._builder
        builder.build({name: self._release.documents})
        moves = enter_objects(self._record, builder.state, [name])
        self._context.entered(builder.state, moves)
        yield SaveRecord()

    def _render_as_next_revision(self, must_render: bool) -> Plan[str]:
        """Returns the event whose hooks run."""
        release, ownership = self._release, self._release.ownership
        before = release.as_upgrade, release.revision
        release.as_upgrade |= bool(self._state.installed)
        # A takeover of the same input must restart nothing, even in a chart that prints its revision.
        if (
            release.as_upgrade
            and ownership.stores
            and not (ownership.is_taken_over and release.random_values.is_repeated)
        ):
            retried = self._publisher.retried
            release.revision = number_of(retried) if retried else ownership.storage.next_number
        gains_marks = ownership.marks and not release.is_marked
        if gains_marks:
            release.mark()
        if must_render or (before != (release.as_upgrade, release.revision) and release.traits.reads_the_release):
            yield from self._render()
        elif gains_marks:
            yield from self._enter()
        return "upgrade" if release.as_upgrade else "install"

    def _find_drawn_values(self) -> Plan[None]:
        """Finds the chart's credentials and lookups. A forecast skips these renderings, which only the record needs."""
        release = self._release
        release.drawn = release.random_values.values_from_the_cluster(release.rendering)
        yield from no_steps()

    def _rotation(self) -> Change:
        objects = random_places.described(drawn.name for drawn in self._release.random_values.credentials or [])
        operation = Operation("helm/rotate", "draw its credentials anew")
        loss = "passwords are replaced, and data that the old ones open may be out of reach"
        return Change(self._component.name, Action.UPDATE, None, note=objects, operation=operation, irreversible=loss)

    def _describe_random_values(self) -> None:
        """What differs between two renderings will differ between the plan and the run too."""
        release, result, redrawn = self._release, self._context.result, []
        for document in [*release.manifest, *release.hooks]:
            name = name_of(key_of(document.body))
            random = release.random_values.random.get(name, [])
            if places := [keys for keys in random if not release.random_values.is_kept(document.body, keys)]:
                redrawn.append(name)
                self._builder.catalog.study([document])
                key = self._builder.finish(self._component, document).key
                result.unknowns.leave_unbound(key, places, "a chart draws these values at random")
        if (
            redrawn
            and self._state.installed
            and not (release.random_values.rotates or release.ownership.storage.refusal)
        ):
            objects = random_places.described(redrawn)
            result.notes.append(f"component {self._component.name}: its chart draws new random values in {objects}")

    def _name_helms_version(self) -> None:
        """Helm 3 and Helm 4 render some charts differently, which shows when we follow on from somebody's helm."""
        release = self._release
        if not release.ownership.revision_by_helm:
            return
        before = {key_of(document.body): document.body for document in release.ownership.last_documents}
        if before != {key_of(document.body): document.body for document in release.manifest}:
            self._context.result.notes.append(
                f"component {self._component.name}: its chart is rendered by helm {Helm(self._builder.tools).version}. "
                "If another version has made its release, that may explain some of the changes"
            )

    def _note_input(self) -> None:
        """Should there be no release, only the record can tell the next run that the input is the same."""
        key = read_key(self._run, self._record) if self._release.random else b""
        self._set(replace(self._state, input=self._release.keyed_input(key)))

    def _note_rotation(self) -> None:
        record, approval = self._record, self._context.approval
        if approval and self._release.random_values.rotates:
            with record.transaction:
                record.set_platform(rotated={approval.id: [*record.rotated.get(approval.id, []), self._component.name]})

    def _forget_carried_credentials(self) -> None:
        """A password that has moved to another Secret is no reason to keep the old one, unless data has left too.

        The chart may then have swapped one database for another, whose Secret only seems to be the old one renamed.
        """
        record = self._record
        with_data = (it for it in record.listed() if it.key.group_kind in (*STORAGE, STATEFUL_SET))
        left_by_data = {entry.key.namespace for entry in with_data if entry.state}
        for key, name in self._release.random_values.carried:
            if key.namespace not in left_by_data and (entry := record.entries.get(key)):
                record.amend(key, credentials=[other for other in entry.credentials or [] if other != name] or None)
                # A chart without `drawn` is taken to have credentials in all its random places.
                state = chart_of(record, entry.component)
                if entry.component != self._component.name and not state.is_empty:
                    set_chart(record, entry.component, replace(state, drawn=[]))
