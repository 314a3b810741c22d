# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Enters the desired state in the record. That comes before any write, so that no kill can orphan an object."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ..._client.objects import Key
from ..model.component import Component
from ..model.definition import Platform, is_among
from ..model.kinds import NAMESPACE
from ..model.marks import keeping_annotation
from ..render.objects import DesiredObject
from ..render.state import DesiredState, DisabledObjects, name_of
from ..run import Run
from .format import HOOK, IMPLICIT, LEAVING, Entry, Record, SourcesRecord
from .generated import note_namespaces
from .working_record import WorkingRecord


class Moves(NamedTuple):
    """How objects have moved since the last install."""

    #: The components that objects have just left for good.
    shrunk: set[str]
    #: The components that have left the definition, each with an object that lives on in another component.
    moved_from: dict[str, Key]


def keep_default_namespace(run: Run, record: WorkingRecord) -> None:
    """Objects that name no namespace stay where the first install put them, whatever a colleague's context says."""
    if not (record.installed and record.default_namespace):
        record.set_platform(default_namespace=run.cluster.connection.namespace)
    run.cluster.connection = replace(run.cluster.connection, namespace=record.default_namespace)


def dropped_components(run: Run, record: Record, platform: Platform) -> list[str]:
    """The recorded components that have left the definition, as far as `only` lets this run touch them."""
    return [name for name in record.components if name not in platform.components and is_among(name, run.options.only)]


def enter_desired_state(run: Run, record: WorkingRecord, desired: DesiredState, scope: list[Component]) -> Moves:
    """`scope` has the components that the run is about to apply."""
    platform, only = desired.platform, run.options.only
    names = [component.name for component in scope]
    disabled = [
        component
        for name, component in platform.components.items()
        if not component.enabled and name in record.components and is_among(name, only)
    ]
    _enter_settings(record, platform, [*scope, *disabled])
    moves = enter_objects(record, desired, [*names, *dropped_components(run, record, platform)])
    enter_sources(record, desired, [name for name in names if name not in desired.provisional], is_whole=not only)
    _drop_secret_tests(record, run.redactor.holds_secret)
    for name in moves.moved_from:
        if all(entry.key.group_kind == NAMESPACE for entry in record.by_component()[name]):
            record.set_settings(name, before_delete=False)  # it was only renamed
    return moves


def _enter_settings(record: WorkingRecord, platform: Platform, described: Collection[Component]) -> None:
    """Store the settings of the `described` components. For the others, store only changes that protect more."""
    record.set_platform(protect=platform.protect, installed=True)
    record.describe(described, platform.graph)
    for name in record.components.keys() - {component.name for component in described}:
        if not (component := platform.mentioned(name)):
            continue
        old = record.components[name].settings
        record.set_settings(name, keep=old.keep or component.keep, handover=old.handover or component.handover)
        if not component.absent:
            record.set_settings(
                name,
                before_delete=old.before_delete or bool(component.given.get("before_delete")),
                discard=[kind for kind in old.discard if kind in component.discard or "*" in component.discard],
                cascade="none" if component.cascade == "none" else old.cascade,
            )


def _drop_secret_tests(record: WorkingRecord, holds_secret: Callable[[Any], bool]) -> None:
    """The record is not a Secret, so it omits a `field` test that quotes one. The kind's usual rule applies then."""

    def shown(rule: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in rule.items() if not (key == "field" and holds_secret(value))}

    for name, component in record.components.items():
        if component.settings.ready or component.settings.wait_for:
            ready = [rule for rule in map(shown, component.settings.ready) if rule.keys() - {"kind", "name"}]
            record.set_settings(name, ready=ready, wait_for=[shown(rule) for rule in component.settings.wait_for])


def enter_objects(record: WorkingRecord, desired: DesiredState, scope: Collection[str]) -> Moves:
    """Update the entries of the components in `scope`. An object that has left them is marked for the prune."""
    scope = set(scope)
    with record.transaction:
        before = record.listed()
        owners = _owners(record, desired)
        disabled = desired.disabled_objects()
        _enter_desired_objects(record, desired, scope, owners)
        shrunk = _settle_departed_objects(record, desired, scope, owners, disabled)
        moved_from = _moved_from_dropped_components(record, desired.platform, before)
        _note_keep_annotations(record, desired, disabled)
        note_namespaces(record)
        return Moves(shrunk, moved_from)


def _enter_desired_objects(
    record: WorkingRecord, desired: DesiredState, scope: Collection[str], owners: Mapping[Key, str]
) -> None:
    for name, obj in desired.listed():
        is_new = obj.key not in record.entries
        if name not in scope or (is_new and name in desired.provisional):
            continue
        # A shared object whose owner this run skips is recorded under the first component that needs it.
        owner = owners[obj.key]
        if owner == name or (is_new and owner not in scope):
            enter_object(record, name, obj, IMPLICIT if obj.implicit else "")


def _settle_departed_objects(
    record: WorkingRecord,
    desired: DesiredState,
    scope: Collection[str],
    owners: Mapping[Key, str],
    disabled: DisabledObjects,
) -> set[str]:
    """Each recorded object that no component in `scope` has any longer is held, passed on, or marked as leaving.

    Returns the components that have lost an object for good.
    """
    platform = desired.platform
    unclear = _unclear_component(record, desired)
    shrunk = set()
    for entry in record.listed():
        if entry.component not in scope or entry.is_auxiliary or owners.get(entry.key) in scope:
            continue
        if entry.key in desired.held and entry.component in platform.components:
            record.amend(entry.key, state="", held_for="")
        elif entry.component in desired.unsettled:
            continue
        elif heir := owners.get(entry.key) or _idle_heir(entry, desired, disabled):
            if heir not in record.components:
                record.describe([platform.components[heir]], platform.graph)
            record.amend(entry.key, component=heir, state="", held_for="")
        elif entry.held_for or not entry.state:
            if not entry.state:
                shrunk.add(entry.component)
            _mark_as_leaving(record, platform, entry, unclear)
    return shrunk


def _idle_heir(entry: Entry, desired: DesiredState, disabled: DisabledObjects) -> str | None:
    """A component that has this object too, but that the run has not rendered."""
    if name_of(entry.key) in disabled:
        component, _body = disabled[name_of(entry.key)]
        return component
    return next(iter(_idle_sharers(entry, desired)), None)


def _idle_sharers(entry: Entry, desired: DesiredState) -> list[str]:
    """The defined components that share this CRD, and that the run has not rendered."""
    defined = desired.platform.components
    return [name for name in entry.shared_with or [] if name in defined and name not in desired.objects]


def _moved_from_dropped_components(record: Record, platform: Platform, before: Iterable[Entry]) -> dict[str, Key]:
    """Each component that has left the definition, with one of its objects that another component has now."""
    moved: dict[str, Key] = {}
    for entry in before:
        if entry.role or entry.component in platform.components or entry.key.group_kind == NAMESPACE:
            continue
        if record.entries[entry.key].component != entry.component:
            moved.setdefault(entry.component, entry.key)
    return moved


def _note_keep_annotations(record: WorkingRecord, desired: DesiredState, disabled: DisabledObjects) -> None:
    """This also reaches objects that the run does not apply, because they are disabled or outside `only`."""
    kept = {obj.key for _name, obj in desired.listed() if keeping_annotation(obj.body)}
    kept_names = {name for name, (_component, body) in disabled.items() if keeping_annotation(body)}
    for entry in record.listed():
        if not entry.keep and (entry.key in kept or name_of(entry.key) in kept_names):
            record.amend(entry.key, keep=True)


def enter_sharing(record: WorkingRecord, desired: DesiredState) -> None:
    """Note which components use a CRD that is listed under another."""
    borrowers: dict[Key, list[str]] = {}
    for name, obj in desired.listed():
        if obj.borrowed:
            borrowers.setdefault(obj.key, []).append(name)
    for entry in record.listed():
        if entry.shared_with or entry.key in borrowers:
            others = {*borrowers.get(entry.key, []), *_idle_sharers(entry, desired)} - {entry.component}
            record.amend(entry.key, shared_with=sorted(others) or None)


def pass_on_shared(record: WorkingRecord, going: Collection[str]) -> None:
    """A CRD of a component that is torn down goes to one of its other users that stays."""
    for entry in record.listed():
        if not (entry.shared_with and entry.component in going):
            continue
        if staying := [name for name in entry.shared_with if name in record.components and name not in going]:
            record.amend(entry.key, component=staying[0], shared_with=staying[1:] or None)


def enter_object(record: WorkingRecord, component: str, obj: DesiredObject, role: str) -> None:
    with record.transaction:
        if obj.key not in record.entries:
            record.added.add(obj.key)
            record.put(Entry(obj.key, obj.api_version, component))
        keep = role != HOOK and bool(keeping_annotation(obj.body))
        details = {"api_version": obj.api_version, "converts": obj.converts, "role": role, "keep": keep}
        record.amend(obj.key, component=component, state="", held_for="", **details)


def enter_sources(record: WorkingRecord, desired: DesiredState, scope: Collection[str], is_whole: bool) -> None:
    """Store which sources were filled. A disabled component's outline is stored only by a run without `only`.

    Other runs may not have seen an object leave its old component for the disabled one.
    """
    components = desired.platform.components
    sources = {name: known for name, known in record.sources.items() if name in components or name in record.components}
    for name in components:
        given = desired.sources[name]
        if name in scope:
            sources[name] = SourcesRecord(
                sorted({source.name for source in given.sources if source.filled}), given.outline
            )
        elif is_whole and not components[name].enabled:
            sources[name] = SourcesRecord(sources[name].filled if name in sources else None, given.outline)
    record.set_platform(sources=sources)


def _owners(record: Record, desired: DesiredState) -> dict[Key, str]:
    """Each object's component. A Namespace belongs to the one that declares it, or else to the first that asks."""
    listed, entries = desired.listed(), record.entries
    asked = {obj.key: name for name, obj in reversed(listed) if obj.implicit or obj.borrowed}
    # A component that is disabled, or was done before a pause, keeps the Namespaces that it has.
    idle = desired.platform.components.keys() - desired.objects.keys()
    asked |= {key: entries[key].component for key in asked if key in entries and entries[key].component in idle}
    return {**asked, **{obj.key: name for name, obj in listed if not (obj.implicit or obj.borrowed)}}


def _unclear_component(record: Record, desired: DesiredState) -> Component | None:
    """The first disabled component whose sources cannot be read, and are new or have changed."""
    for component in desired.platform.components.values():
        if component.enabled:
            continue
        sources, known = desired.sources[component.name], record.sources.get(component.name)
        if not sources.complete and not (known and known.outline == sources.outline):
            return component
    return None


def _mark_as_leaving(record: WorkingRecord, platform: Platform, entry: Entry, unclear: Component | None) -> None:
    """The object may have moved to a disabled component that cannot be read. Then it is held back from the prune."""
    holder = platform.components.get(entry.held_for)
    if holder is None or holder.enabled:
        holder = unclear
    if holder is None or entry.component in platform.absent:
        record.amend(entry.key, state=entry.state or LEAVING, held_for="")
    else:
        record.amend(entry.key, state=entry.state or LEAVING, held_for=holder.name, keep=entry.keep or holder.keep)
