# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The steps that concern the platform's own state, and those that only concern the saved plan."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from ...._client.objects import Object
from ...model.component import Component
from ...model.definition import Platform
from ...store.format import Record
from ..change import Change
from ..rendered import RenderedPlatform
from .flow import Step


class Store(Step):
    """A step that writes the record, the history, the key or the generated values. A forecast skips it."""


@dataclass(frozen=True)
class SaveRecord(Store):
    """Stores the record as it is now. It comes before each create, so that no kill can orphan an object."""


@dataclass(frozen=True)
class NoteForTasks(Store):
    """Stores that the component is about to change, so that no kill can hide that from its after_ready tasks."""

    component: Component


@dataclass(frozen=True)
class MakeKey(Store):
    """Makes the key for digests of secret values, if the account may."""


@dataclass(frozen=True)
class RequireKey(Store):
    """Gives back that key, or fails naming the `purpose`."""

    purpose: str


@dataclass(frozen=True)
class AddGenerated(Store):
    """Adds values to the Secret of the generated ones, which was read as `secret`."""

    secret: Object | None
    values: Mapping[str, str]


@dataclass(frozen=True)
class DeleteGenerated(Store):
    """Deletes the Secret of the generated values."""


@dataclass(frozen=True)
class BeginRevision(Store):
    """From here on, the run gets a revision if it changes anything. `before` is the record as the run found it."""

    before: Record
    #: None for a teardown, which applies nothing.
    rendered: RenderedPlatform | None = None
    #: How many revisions to keep, if the run says so.
    limit: int | None = None
    #: For a rollback, the number of the revision that it goes to.
    to: int | None = None


@dataclass(frozen=True)
class DeleteHistory(Store):
    """Deletes all revisions, and the key."""


@dataclass(frozen=True)
class DeleteRecord(Store):
    """Deletes the record, which lists nothing any more."""


@dataclass(frozen=True)
class ChangeSettings(Step):
    """The settings that the run goes by, which an approval binds. It comes before the record is first saved."""

    #: The platform file, if the run has one.
    platform: Platform | None
    #: The record's `settings_id` as the run found it, and the ids of the settings in the record that it changes.
    former_id: str
    changed: Sequence[str] = ()
    #: For a rollback: the checksum of its revision, and whether this account has seen what that holds.
    revision: str = ""
    has_seen_contents: bool = True


@dataclass(frozen=True)
class Declare(Step):
    """Lists a change that other steps make, such as the rotation of a password. An approval must cover it."""

    change: Change


@dataclass(frozen=True)
class Allow(Step):
    """Adds a change to the saved plan that is not due now, but may be when the plan is run."""

    change: Change


@dataclass(frozen=True)
class Forgo(Step):
    """A deletion is not made, because another object has the name now. A plan that lists it is outdated."""

    change: Change


@dataclass(frozen=True)
class CheckAhead(Step):
    """Holds a component's changes against the approval before the first is made, if the cluster may have moved."""

    changes: Callable[[], Iterable[Change]]
