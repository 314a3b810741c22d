# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Check mode. The same plan is made and walked, but the server only validates each apply, and nothing is awaited."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import Any, TypeVar

from ..._client.deadline import Deadline
from ..._client.discovery import NAMESPACES, Resource
from ..._client.errors import ApiError, Forbidden, KindMissing, NotFound, Unavailable
from ..._client.objects import Key, Object
from ..._readiness.paths import Keys
from ..model import fields, fieldsets
from ..model.component import Component
from ..model.kinds import CRD, namespace_key
from ..plan.apply.objects import Applier
from ..plan.apply.scaling import guard_scaling
from ..plan.change import Action, ObjectChange, noted, outline_of, running_tasks
from ..plan.compare import UNSEEN
from ..plan.result import PLANNED
from ..render import restarts
from ..render.objects import DesiredObject
from .executor import Executor
from .gate import Gate
from .updating.offline import OfflineSender
from .updating.sender import Sender, with_answer

_T = TypeVar("_T")
# The server's words for a request that fails because something which the plan creates is not there.
_NOT_YET = ("failed calling webhook", "error looking up service account", "conversion webhook")


class DryRun(Executor):
    """Lists changes without making them."""

    #: One component at a time, so that the plan reads in order.
    width = 1
    is_dry_run = True

    @property
    def has_written(self) -> bool:
        return False

    @property
    def is_rehearsal_stale(self) -> bool:
        return False

    def unless_check_mode(self, work: Callable[[], _T]) -> _T | None:
        return None

    def verdict(self, reached: str) -> str:
        return PLANNED

    def announce(self, component: str, text: str) -> None:
        return

    def require_role(self, hook: str, component: str) -> None:
        return

    def pause_for(self, hook: str, component: str, file: str, timeout: float, changed: bool, partial: bool) -> bool:
        self.perform(running_tasks(hook, component), lambda: None)
        if self.recorder:
            self.recorder.note_open("task files are outside the approval", f"{hook} of {component}")
        return False


class OpenGate(Gate):
    """A gate that waits for nothing."""

    def resource_for(self, obj: DesiredObject, deadline: Deadline) -> Resource | None:
        with suppress(KindMissing, Unavailable):
            return self._run.cluster.discovery.in_any_version(obj.api_version, obj.key.kind, deadline.within(0))
        return None

    def admit(self, objects: list[Object], deadline: Deadline) -> None:
        return

    def await_served(self, crds: list[ObjectChange], deadline: Deadline) -> None:
        return

    def pass_through(self, deadline: Deadline) -> None:
        return

    def await_outputs(self, own: list[tuple[Key, str]], deadline: Deadline) -> dict[str, Any]:
        return self.read_outputs(own, None)


class DryRunApplier(Applier):
    """Asks the server what each apply would do. Where it cannot tell, the apply is worked out offline."""

    verb = "planning"

    def apply(self, component: Component, change: ObjectChange, deadline: Deadline) -> ObjectChange:
        if change.unvalidated:
            return self._unread(change)
        if change.action is Action.NONE:
            return change
        if change.key in self._made and change.key.group_kind == CRD:  # another component has it too
            return replace(change, action=Action.NONE)
        if change.key in self._made and change.key not in self._early:  # a Namespace that two components ask for
            bare = outline_of(change.desired.body)
            self._executor.approve(*[] if change.desired.implicit else [change])
            return replace(change, action=Action.NONE if change.after == bare else Action.UPDATE, before=bare)
        places, when = self._executor.unknown.get(change.key, ([], ""))
        reason = "it has values that are not known yet" if places else self._why_not_asked(change, deadline)
        try:
            if not reason:
                return self._ask(component, change, deadline)
        except (ApiError, Unavailable) as error:
            if not (reason := self._excuse(change, error)):
                raise
            self._executor.unadmitted.update([component.name] if isinstance(error, Unavailable) else [])
            change = self._planner.plan_again(component, change, deadline)
        if change.unvalidated:
            return self._unread(change)
        if live := change.before:  # it may have been read in an older version of its kind
            live = {**live, "apiVersion": change.desired.api_version}
            change = replace(change, before=live, live=live)
        done = super().apply(component, replace(change, unvalidated=reason), deadline)
        done = replace(done, after=_with_text(done.after, change.desired.body, places, f"({when})"))
        return noted(done, f"not validated by the server: {reason}")

    def _unread(self, change: ObjectChange) -> ObjectChange:
        """An approved install may write a Secret that the plan could not compare."""
        self._executor.approve(replace(change, action=Action.UPDATE) if change.uid else change)
        if change.unvalidated == UNSEEN:  # the plan says that once, for all its objects
            return self._note(change)
        if recorder := self._executor.recorder:
            recorder.note_open(
                "this account may not read these Secrets, so they may change or have drifted", str(change.key)
            )
        return self._note(noted(change, f"not compared: {change.unvalidated}"))

    def _sender(self, change: ObjectChange, deadline: Deadline) -> Sender:
        return (OfflineSender if change.unvalidated else Sender)(self._run, change, deadline)

    def _ask(self, component: Component, change: ObjectChange, deadline: Deadline) -> ObjectChange:
        """The first try does not wait, since a webhook that the plan itself brings will never answer."""
        try:
            return super().apply(component, change, deadline.within(0))
        except Unavailable as error:
            if self._excuse(change, error):
                raise
            return super().apply(component, change, deadline)

    def _why_not_asked(self, change: ObjectChange, deadline: Deadline) -> str:
        namespace = namespace_key(change.key.namespace)
        if change.resource and change.resource.api_version != change.desired.api_version:
            return "its CRD changes too"
        if change.resource:
            return "its Namespace is new" if self._made.get(namespace) is Action.CREATE else ""
        if change.desired.resource is None:
            return "its kind is not served yet"
        with suppress(Forbidden):
            is_unproven = namespace.name and namespace not in self._made
            if is_unproven and not self._run.cluster.get(
                NAMESPACES, None, namespace.name, deadline, metadata_only=True
            ):
                raise NotFound(f'namespaces "{namespace.name}" not found', {"details": {"kind": "namespaces"}})
        return "its CRD is new"

    def _excuse(self, change: ObjectChange, error: ApiError | Unavailable) -> str:
        """Why the same request should succeed in a real run, if it should."""
        words = error.server_message or ""
        if isinstance(error, Unavailable):
            return "what admits it is not there yet" if any(text in words for text in _NOT_YET) else ""
        if self._executor.tolerates(error):
            return "this account may not dry-run it"
        if self._executor.makes_room_for(error, change.key.namespace):
            return "old revisions must first give way to it, under a quota"
        if self._catalog.crd_of(change.desired) in self._made:
            return "its CRD changes too"
        named = (key for key in list(self._made) if key.name in words and key != change.key)
        if any(text in words for text in ("not found", "was found")) and (key := next(named, None)):
            return f"it needs {key}, which is new"
        return ""

    def _is_schema_lagging(self, obj: DesiredObject) -> bool:
        return False

    def _update(self, component: Component, change: ObjectChange, deadline: Deadline) -> ObjectChange:
        """A dry run cannot first take over an earlier installer's fields, so their removal is asked for separately."""
        done, live, manager = super()._update(component, change, deadline), change.live, self._run.manager
        inherited = live and fieldsets.inherited_fields(live, manager, change.adopts)
        if not (inherited and done.after and done.resource) or done.action is Action.REPLACE or change.unvalidated:
            return done
        ours = fieldsets.field_set(done.after, lambda it: (it["manager"], it["operation"]) == (manager, "Apply"))
        kept = reduce(fieldsets.union, (it.get("fieldsV1") or {} for it in inherited[1:]), ours)
        target = fields.without(done.after, fieldsets.dropped(done.after, inherited[0]["fieldsV1"], kept))
        if target == done.after:
            return done
        patch, key = fields.json_patch(live or {}, target), change.key
        after = self._run.cluster.patch(done.resource, key.namespace, key.name, patch, deadline, manager=manager)
        return with_answer(replace(done, action=change.action), after)

    def _create_after(self, change: ObjectChange, body: Object, deadline: Deadline) -> Object:
        return body


def _with_text(obj: Object | None, manifest: Object, places: list[Keys], text: str) -> Object | None:
    """For a diff, in the place of each placeholder. In a list that the server has reordered, that stays."""
    for keys in (it for it in places if it != restarts.PLACE):  # that one tells why a workload rolls
        with suppress(LookupError, TypeError):
            if obj and fields.value_at(obj, keys) == fields.value_at(manifest, keys):
                obj = fields.with_value(obj, keys, text)
    return obj


class RehearsalApplier(DryRunApplier):
    """For the check of an approved plan, which needs only the comparison. It sends nothing."""

    def apply(self, component: Component, change: ObjectChange, deadline: Deadline) -> ObjectChange:
        if change.action is not Action.NONE:
            self._executor.approve(guard_scaling(self._executor, component, change, deadline))
        return replace(change, before=None, live=None)
