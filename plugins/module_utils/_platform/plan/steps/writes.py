# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The steps that write to the users' objects. Each says which changes it makes, and what it deletes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, NamedTuple

from ...._argocd.deletion import Terms
from ...._client.deadline import Deadline
from ...._client.discovery import Resource
from ...._client.objects import Key, Object
from ...._errors import SlipwayError
from ...._webhooks.owners import Outcome
from ...._webhooks.request import Request
from ...model.component import Component
from ..change import Action, Change, ObjectChange
from ..result import Report
from .flow import Step


class Implied(Enum):
    """Why a write needs no line of its own in a plan. An approval covers no other write that it does not list."""

    #: It is inside a Deferred step whose change the plan lists.
    BY_THE_ENCLOSING_CHANGE = auto()
    #: The plan lists the object along with its owner, its CRD or its chart.
    BY_ITS_OWNER = auto()
    #: It keeps Helm's record of a release in step with the changes that the plan lists.
    BY_THE_RELEASE = auto()
    #: It asks a controller to look at an object again, or to go on as an option of the run allows.
    BY_THE_WAIT = auto()


class Deletion(NamedTuple):
    """One object to delete, and the terms on which the guards have let it go."""

    obj: Object
    change: Change | Implied
    discard: tuple[str, ...] = ()
    #: A keep annotation does not hold it, as with a hook's Job, which holds nothing.
    is_disposable: bool = False
    #: What it owns stays.
    orphans: bool = False


class NotApproved(SlipwayError):
    """The approved plan does not list the change of this step."""


class PlanAgain(Exception):
    """The object is not as it was when its step was planned."""


class NeedsReplacement(Exception):
    """No update can make this change. The text says why."""

    def __init__(self, why: str, change: ObjectChange, has_changed: bool = False) -> None:
        """`change` is the update as it was tried. `has_changed` means that a part of it was stored."""
        super().__init__(why)
        self.change, self.has_changed = change, has_changed


class Write(Step, ABC):
    """The Writer checks the lock, the approval and the guards before it looks at what kind of write this is."""

    @property
    @abstractmethod
    def changes(self) -> Sequence[Change | Implied]:
        """What an approval must cover."""

    @property
    def deletions(self) -> Sequence[Deletion]:
        """What the guards must let go."""
        return ()


@dataclass(frozen=True)
class Apply(Write):
    """Creates or updates one object, and notes it in the record. Gives back the change as it turned out.

    It raises PlanAgain or NeedsReplacement where the server shows that the step was planned on wrong terms.
    """

    component: Component
    change: ObjectChange
    deadline: Deadline
    #: The platform's other objects, among which an autoscaler may be.
    neighbours: Callable[[], Iterable[Object]] = tuple
    #: The platform's own CRD for this object.
    crd: Key | None = None
    #: The Namespace can be had only as a project of OpenShift's.
    as_project: bool = False
    #: A manifest to send on the way to the desired one. The record does not note it.
    interim: Object | None = None

    @property
    def changes(self) -> Sequence[Change]:
        return () if self.change.action is Action.NONE else (self.change,)


@dataclass(frozen=True)
class Replace(Write):
    """Deletes one object, and creates `body` in its place. Gives back the change as it turned out."""

    component: Component
    change: ObjectChange
    body: Object
    why: str
    propagation: str
    deadline: Deadline
    #: The changes that grow a StatefulSet's claims. They come first, since only the old template tells of them.
    growth: Sequence[Change] = ()

    @property
    def changes(self) -> Sequence[Change]:
        return (self.change, *self.growth)

    @property
    def deletions(self) -> Sequence[Deletion]:
        return (
            Deletion(self.change.existing, self.change, self.component.discard, orphans=self.propagation == "Orphan"),
        )


@dataclass(frozen=True)
class Delete(Write):
    """Deletes objects by UID, and waits until they are proven gone.

    Gives back the deadline, which starts anew if finalizers had to be removed.
    """

    component: str
    objects: Sequence[Deletion]
    deadline: Deadline
    report: Report | None = None
    waits: bool = True
    #: The run can go on without it, so an approval that lacks it does not stop the run beforehand.
    is_optional: bool = False
    #: This is the Namespace that holds the record and the lock.
    ends_the_record: bool = False

    @property
    def changes(self) -> Sequence[Change | Implied]:
        return [deletion.change for deletion in self.objects]

    @property
    def deletions(self) -> Sequence[Deletion]:
        return self.objects


@dataclass(frozen=True)
class SingleWrite(Write):
    """A write that makes one change, which is entered in the result before it is sent."""

    change: Change | Implied

    @property
    def changes(self) -> Sequence[Change | Implied]:
        return (self.change,)


@dataclass(frozen=True)
class MergePatch(SingleWrite):
    """Sends a merge patch for an object that has been read. One that has gone meanwhile is no error."""

    obj: Object
    patch: Object
    deadline: Deadline
    #: The field manager, if not the platform's.
    manager: str = ""


@dataclass(frozen=True)
class Put(SingleWrite):
    """Writes a whole object that no manifest declares, such as a hook or a Helm release. Gives back the answer."""

    resource: Resource
    body: Object
    verb: Literal["create", "update", "apply"]
    deadline: Deadline


@dataclass(frozen=True)
class Migrate(SingleWrite):
    """Stores each instance of a CRD in `version`, and notes that in the CRD's status. Gives back the CRD."""

    crd: Object
    version: str
    deadline: Deadline


@dataclass(frozen=True)
class SetWebhookOwners(Write):
    """Gives webhook configurations their owner, or takes it off. Gives back the outcome, or else `expected`."""

    change: Change
    request: Request
    expected: Outcome
    deadline: Deadline
    report: Report | None = None

    @property
    def changes(self) -> Sequence[Change]:
        return (self.change,)


@dataclass(frozen=True)
class SettleApplication(Write):
    """Removes the keys that others added to an Application's spec, and has Argo CD look at it again.

    Gives back the Application, of which `expected` is the forecast.
    """

    #: The result shows this change as a part of the Application's own.
    change: Change | Implied
    desired: Object
    live: Object
    expected: Object
    has_changed: bool
    revision: str
    deadline: Deadline

    @property
    def changes(self) -> Sequence[Change | Implied]:
        return (self.change,)


@dataclass(frozen=True)
class RefreshApplication(SingleWrite):
    """Gives back the Application or the set as it was written."""

    obj: Object
    deadline: Deadline


@dataclass(frozen=True)
class ApprovePruning(SingleWrite):
    """Confirms the pruning that holds up an Application."""

    obj: Object


@dataclass(frozen=True)
class DeleteApplications(Write):
    """Deletes root Applications with their descendants. Gives back the objects that can be taken for gone."""

    component: str
    roots: Sequence[Object]
    #: The roots and their descendants, which count in `report`.
    applications: Sequence[Deletion]
    #: What Argo CD deletes along with them, and the changes that list it.
    workloads: Sequence[Object]
    workload_changes: Sequence[Change]
    #: Our Applications that stay, and may take over what these deploy.
    staying: Sequence[Object]
    cascade: str
    terms: Terms
    deadline: Deadline
    report: Report

    @property
    def changes(self) -> Sequence[Change | Implied]:
        return [*(deletion.change for deletion in self.applications), *self.workload_changes]

    @property
    def deletions(self) -> Sequence[Deletion]:
        return self.applications


def listed(changes: Iterable[Change | Implied]) -> list[Change]:
    return [change for change in changes if isinstance(change, Change)]
