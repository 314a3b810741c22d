# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What the record remembers of a component's chart, and how each event changes that. It is pure.

phase        what has happened                         an install runs the hooks of
UNKNOWN      nothing that the record knows of          an install, or an upgrade if the chart's objects are found
INSTALLING   an install has begun and not finished     an install
INSTALLED    the last install or upgrade has finished  an upgrade, if anything changes
UPGRADING    an upgrade has begun and not finished     an upgrade
UNINSTALLED  a removal has begun, or helm made one     an install
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from ..store.format import Record
from ..store.history import index
from ..store.working_record import WorkingRecord

KEY = "chart"
#: A chart gets secrets among its values, by looking up a Secret, or by drawing them.
SECRET_VALUES, SECRET_LOOKUPS, SECRET_DRAWS = "values", "lookups", "draws"


class Phase(Enum):
    """How far the chart's last install or removal has come."""

    UNKNOWN = auto()
    INSTALLING = auto()
    INSTALLED = auto()
    UPGRADING = auto()
    UNINSTALLED = auto()


@dataclass(frozen=True)
class ChartState:
    """The fields have their stored names. None means that the record lacks the key."""

    #: The release's namespace/name, and the chart's name.
    release: str | None = None
    name: str | None = None
    #: The chart that was last applied, as `helm list` shows it, such as harbor-1.19.1.
    version: str | None = None
    installed: bool | None = None
    unfinished: bool | None = None
    #: Its objects were there before the record knew the chart.
    found: bool | None = None
    pre_delete_done: bool | None = None
    #: What the chart saw as `.Release.IsUpgrade` and `.Release.Revision` when it was last applied.
    as_upgrade: bool | None = None
    rendered_as: int | None = None
    #: A digest of its hooks, and the namespace, name and digest of the Secret that has the delete hooks.
    hooks: str | None = None
    delete_hooks: Mapping[str, str] | None = None
    #: Its objects have Helm's label and annotations.
    marked: bool | None = None
    #: The deployed revision of its release with that Secret's UID, or that the release could not be stored.
    revision: int | None = None
    uid: str | None = None
    refused: bool | None = None
    #: The places of its credentials and of what it has looked up.
    drawn: list[Any] | None = None
    #: The places of its random values, and a keyed digest of the chart and its values.
    random: list[Any] | None = None
    input: str | None = None
    #: A change that was cut short has left old and new random values side by side.
    mixed: bool | None = None
    #: Where it has got secrets from, such as SECRET_VALUES. Its objects may hold what it made of them.
    secrets: list[str] | None = None

    @property
    def is_empty(self) -> bool:
        return self == ChartState()

    @property
    def phase(self) -> Phase:
        if self.unfinished:
            return Phase.UPGRADING if self.installed else Phase.INSTALLING
        if self.installed is None:
            return Phase.UNKNOWN
        return Phase.INSTALLED if self.installed else Phase.UNINSTALLED

    def must_roll_out(self, is_handed_over: bool) -> bool | None:
        """Whether the hooks must run and a release be stored. None means that the chart's objects decide that."""
        if self.phase in (Phase.INSTALLING, Phase.UPGRADING):
            return True
        if self.phase is Phase.INSTALLED:
            return False if is_handed_over else None
        return None if is_handed_over else True

    def as_found(self) -> ChartState:
        """The cluster shows an earlier install, as after `keep` or the loss of the record."""
        return replace(self, installed=True, unfinished=True, found=True)

    def as_begun(self, release: str, as_upgrade: bool, revision: int, is_marked: bool) -> ChartState:
        rendered_as = revision if revision > 1 else None
        begun = replace(self, release=release, unfinished=True, marked=is_marked or None)
        return replace(begun, as_upgrade=as_upgrade, rendered_as=rendered_as)

    def with_secrets_from(self, sources: list[str] | None) -> ChartState:
        """While a change is under way, some objects are from before it and some from after it."""
        if not (self.installed or self.unfinished):
            return replace(self, secrets=sources)
        return replace(self, secrets=sorted({*possible_secrets(self.secrets), *possible_secrets(sources)}))

    def as_finished(self, hooks_digest: str | None) -> ChartState:
        return replace(self, installed=True, unfinished=False, hooks=hooks_digest, found=None, mixed=None)

    def as_uninstalling(self) -> ChartState:
        """An install after a teardown that was cut short must run the install hooks again."""
        return replace(self, installed=False, as_upgrade=False, pre_delete_done=True)

    def as_uninstalled_by_helm(self) -> ChartState:
        gone = replace(self, installed=False, unfinished=None, revision=None, uid=None)
        return replace(gone, as_upgrade=False, rendered_as=None)

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


_FIELDS = frozenset(vars(ChartState()))


def possible_secrets(sources: list[str] | None) -> list[str]:
    """A record of an earlier release does not tell where a chart has got secrets from, if it has."""
    return [SECRET_VALUES, SECRET_LOOKUPS, SECRET_DRAWS] if sources is None else sources


def may_have_own_secrets(sources: list[str] | None) -> bool:
    """Whether a chart may have looked a secret up or drawn one. Neither can be given a stand-in, as a value can."""
    return bool({SECRET_LOOKUPS, SECRET_DRAWS}.intersection(possible_secrets(sources)))


def parse_state(stored: Mapping[str, Any]) -> ChartState:
    return ChartState(**{name: value for name, value in stored.items() if name in _FIELDS})


def chart_of(record: Record, component: str) -> ChartState:
    return parse_state(record.extension(component, KEY) or {})


def installed_chart(record: Record, component: str) -> str | None:
    """As `helm list` shows it. It is empty for a component without a chart, and None if it cannot be told."""
    state = chart_of(record, component)
    if state.version or not state.release:
        return state.version or ""
    # An older record has it only in its revisions, and a run that failed may not have come to this component.
    last = index.last_good(index.revisions_in(record.history))
    return (last["charts"].get(component) if last and not state.unfinished else None) or None


def set_chart(record: WorkingRecord, component: str, state: ChartState) -> None:
    """A key that a later version has stored stays as it is."""
    with record.transaction:
        stored = record.extension(component, KEY) or {}
        unknown = {name: value for name, value in stored.items() if name not in _FIELDS}
        record.set_extension(component, KEY, unknown | state.stored())


class ChartPlanner:
    """The base of the planners that read and change the state of one component's chart."""

    def __init__(self, record: WorkingRecord, component: str) -> None:
        self._record, self._name = record, component

    @property
    def _state(self) -> ChartState:
        return chart_of(self._record, self._name)

    def _set(self, state: ChartState) -> None:
        set_chart(self._record, self._name, state)
