# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Changes: what a step does to an object, as a reviewer sees it and as an approval binds it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum
from typing import NamedTuple, TypeVar, cast

from ..._client.discovery import Resource
from ..._client.objects import Key, Object, key_of, owner_references_of, uid_of
from ..model.fields import outline_of
from ..model.kinds import HOLD_DATA
from ..render.objects import DesiredObject


class Action(Enum):
    """What happens to an object."""

    NONE = ""
    CREATE = "create"
    UPDATE = "update"
    #: It is deleted and created again.
    REPLACE = "replace"
    DELETE = "delete"
    #: A hook runs.
    RUN = "run"
    #: It stays on the cluster, and leaves the record.
    FORGET = "forget"
    #: It stays on the cluster and in the record, so that a later run with the right setting can still remove it.
    LEAVE = "leave"


class Operation(NamedTuple):
    """What a change does, where its action alone would mislead."""

    #: A saved plan binds this, so it must never change.
    id: str
    words: str


@dataclass(frozen=True)
class Change:
    """What a run does to one object."""

    component: str
    action: Action
    #: None for a change that is not about one object, which `operation` then describes.
    key: Key | None
    before: Object | None = None
    #: The manifest until the change has been carried out or dry-run, and then the server's answer.
    after: Object | None = None
    note: str = ""
    operation: Operation | None = None
    #: The deletions that Kubernetes or a controller makes because of this one.
    along: tuple[Change, ...] = ()
    #: Why it cannot be undone, where the action and the kind do not tell.
    irreversible: str = ""
    #: "definition", "drift" or "both", and for drift the field manager and the time.
    cause: str = "definition"
    changed_by: str = ""
    #: Whether Pods will roll, where `before` and `after` do not tell.
    restarts: bool | None = None
    #: The UID of the object that is deleted or marked.
    uid: str = ""
    #: It adopts the object, and changes nothing but the marks that say whose that is.
    only_adopts: bool = False

    @property
    def words(self) -> str:
        return self.operation.words if self.operation else ""

    def __str__(self) -> str:
        subject = " ".join(filter(None, (self.words or self.action.value, str(self.key or ""))))
        return f"{self.component}: {subject}" + (f" ({self.note})" if self.note else "")


@dataclass(frozen=True, kw_only=True)
class ObjectChange(Change):
    """A change that brings an object in line with its manifest."""

    key: Key
    desired: DesiredObject
    #: None if the cluster does not serve its kind yet.
    resource: Resource | None
    #: The object as the server last showed it, with its status.
    live: Object | None = None
    #: We created or adopted the object before, or this change adopts it.
    owned: bool = False
    adopts: bool = False
    #: Its manifest in the Helm release that is being taken over.
    former: Object | None = None
    #: The other API version in which it was last applied. That may have fields which `before` does not show.
    former_version: str = ""
    #: Why the server could not be asked about it.
    unvalidated: str = ""

    @property
    def existing(self) -> Object:
        """`live`, for a change that is known to have it."""
        return cast(Object, self.live)

    @property
    def served(self) -> Resource:
        """`resource`, for a change whose kind is known to be served."""
        return cast(Resource, self.resource)


_N = TypeVar("_N", bound=Change)


def noted(change: _N, *notes: str) -> _N:
    return replace(change, note="; ".join(filter(None, (change.note, *notes))))


def deletion(component: str, obj: Object, note: str = "", along: Iterable[Object] = ()) -> Change:
    """The change that deletes an object. Only its name is shown, since a removal reads no more than metadata."""
    key = key_of(obj)
    dependents = tuple(
        replace(deletion(component, dependent, f"with {key}"), uid=_lasting_uid(dependent)) for dependent in along
    )
    return Change(component, Action.DELETE, key, outline_of(obj), None, note, along=dependents, uid=uid_of(obj))


def _lasting_uid(obj: Object) -> str:
    """Controllers re-create the objects that they own at will. So an approval binds such a UID only for data."""
    return "" if owner_references_of(obj) and key_of(obj).group_kind not in HOLD_DATA else uid_of(obj)


def running_tasks(hook: str, component: str) -> Change:
    return Change(component, Action.NONE, None, operation=Operation(f"tasks/{hook}", f"run its {hook} tasks"))


def metadata_change(component: str, obj: Object, section: str, name: str, value: str | None, note: str) -> Change:
    """A change that sets one label or annotation, or with None removes it."""
    outline = outline_of(obj)

    def with_value(text: str | None) -> Object:
        return {**outline, "metadata": {**outline["metadata"], section: {name: text}}}

    before = with_value((obj["metadata"].get(section) or {}).get(name))
    return Change(component, Action.UPDATE, key_of(obj), before, with_value(value), note, uid=uid_of(obj))
