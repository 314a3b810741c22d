# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Plans the running of a chart's hooks: each is made, awaited and removed as its policy says."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from ..._client.deadline import Deadline
from ..._client.discovery import Resource
from ..._client.errors import Unreadable
from ..._client.objects import Key, Object, annotations_of, is_terminating, key_of, uid_of
from ..._errors import SlipwayError
from ..._readiness.override import FieldTest, Override
from ..._waiting.kinds import resource_or_none
from ..._waiting.target import Expectation, Target
from ..model import marks
from ..model.kinds import HOLD_DATA, JOB, POD
from ..plan.change import Action, Change, Operation, deletion
from ..plan.context import Context
from ..plan.steps.flow import Announce, Deferred, Plan
from ..plan.steps.waits import AwaitKind, AwaitTarget
from ..plan.steps.writes import Delete, Deletion, Implied, Put
from .hooks import NAME_OF_HOOK, due, events_of, policies_of
from .manifest import NAME_ANNOTATION
from .state import chart_of

_RUNNING = (JOB, POD)
_INSIDE = Implied.BY_THE_ENCLOSING_CHANGE


class HookPlanner:
    """Plans one component's hooks, which must be in the record already."""

    def __init__(self, context: Context, component: str, discard: tuple[str, ...], adopt: bool = False) -> None:
        self._context, self._component, self._discard, self._adopt = context, component, discard, adopt
        self._run, self._record = context.run, context.record
        #: The UIDs of the objects that this run has made, and that hold nothing from before.
        self._fresh: set[str] = set()
        #: What the plan lists as going with a hook's predecessor.
        self._listed: set[Key | None] = set()

    def run(self, hooks: list[Object], event: str, deadline: Deadline) -> Plan[None]:
        made: list[Object] = []
        operation = Operation(f"hook/{event}", f"run the {event} hook")
        try:
            for body in due(hooks, event):
                change = Change(self._component, Action.RUN, key_of(body), None, body, operation=operation)
                change = replace(change, along=self._discarded_with_predecessor(body, deadline))
                if live := (yield Deferred(self._run_one(body, event, deadline), change)):
                    made.append(live)
        except Exception:
            yield from self._tidy_succeeded(made)
            raise
        yield from self._tidy_succeeded(made)

    def put(self, resource: Resource, body: Object, deadline: Deadline) -> Plan[Object]:
        """Apply one object, after deleting its predecessor where its delete policy asks for that."""
        key = key_of(body)
        existing = self._run.cluster.get(resource, key.namespace, key.name, deadline)
        if existing:
            self._require_ours(existing, body)
            if self._must_go_first(existing, body):
                reason = yield from self._delete(existing, deadline)
                if reason and key.group_kind in _RUNNING:
                    raise SlipwayError(f"the hook {key} cannot run again, because {reason}")
        live: Object = yield Put(_INSIDE, resource, marks.stamped(body, self._run.name), "apply", deadline)
        self._record.amend(key, uid=uid_of(live), owned=True)
        if not existing or uid_of(existing) != uid_of(live):
            self._fresh.add(uid_of(live))
        return live

    def _discarded_with_predecessor(self, body: Object, deadline: Deadline) -> tuple[Change, ...]:
        """What goes along when the hook's last object makes way. Only with `discard` can that be data."""
        if not self._discard:
            return ()
        cluster, key, existing = self._run.cluster, key_of(body), None
        with suppress(Unreadable):
            resource = resource_or_none(cluster, body["apiVersion"], key.kind, deadline)
            existing = resource and cluster.get(resource, key.namespace, key.name, deadline)
        if (
            not existing
            or is_terminating(existing)
            or self._why_kept(existing)
            or not self._must_go_first(existing, body)
        ):
            return ()
        dependents = self._context.guard_recreation(existing, self._component, self._discard, deadline).dependents
        along = deletion(self._component, existing, along=dependents).along
        self._listed.update(change.key for change in along)
        return along

    def _require_ours(self, existing: Object, body: Object) -> None:
        key = key_of(existing)
        if other := self._context.others.marked_on(existing):
            raise SlipwayError(f"{key} belongs to platform {other}")
        if not (marks.is_stamped(existing, self._run.name) or self._adopt or self._is_helms(existing, body)):
            raise SlipwayError(f"{key} exists and is not ours. To take it over, set `adopt: true`")

    def _must_go_first(self, existing: Object, body: Object) -> bool:
        key = key_of(body)
        if key.group_kind in _RUNNING or is_terminating(existing):
            return True
        # What is to be kept is applied in place. So is a password, which a kill would otherwise lose.
        holds_a_password = self._record.entries[key].credentials and not existing.get("immutable")
        return "before-hook-creation" in policies_of(body) and not (marks.keeping_annotation(body) or holds_a_password)

    def _run_one(self, body: Object, event: str, deadline: Deadline) -> Plan[Object]:
        key = key_of(body)
        yield Announce(self._component, f"{event} hook {key}")
        resource = yield AwaitKind(self._component, body["apiVersion"], key.kind, deadline)
        live = yield from self.put(resource, body, deadline)
        if key.group_kind in _RUNNING:
            ended = Override(field=FieldTest("status.phase", "Succeeded")) if key.group_kind == POD else None
            try:
                yield AwaitTarget(self._component, Target.of(live, expect=Expectation(ended)), deadline)
            except SlipwayError as error:
                if "hook-failed" in policies_of(body):
                    yield from self._tidy(live)
                raise SlipwayError(f"{event} hook: {error}") from error
        return live

    def _tidy_succeeded(self, made: list[Object]) -> Plan[None]:
        """Not before the last hook has run: an earlier one is often the ServiceAccount of a later one."""
        for obj in reversed(made):
            if "hook-succeeded" in policies_of(obj):
                yield from self._tidy(obj)

    def _tidy(self, obj: Object) -> Plan[None]:
        if reason := (yield from self._delete(obj, self._run.brief())):
            yield Announce(self._component, f"the hook {key_of(obj)} stays, because {reason}")

    def _delete(self, obj: Object, deadline: Deadline) -> Plan[str]:
        """Returns the reason if the object must stay."""
        if not is_terminating(obj):
            if reason := self._why_kept(obj):
                return reason
            reason, dependents = self._context.guard_recreation(obj, self._component, self._discard, deadline)
            if reason:
                return reason
            for change in deletion(self._component, obj, along=dependents).along:
                if change.key not in self._listed:
                    self._context.result.add(change)
        yield Delete(self._component, [Deletion(obj, Implied.BY_ITS_OWNER, is_disposable=True)], deadline)
        return ""

    def _why_kept(self, obj: Object) -> str:
        kind = key_of(obj).group_kind
        # A component's `keep` annotates all its objects. It protects what they hold, and a Job or Pod holds nothing.
        annotation = marks.keeping_annotation(obj) if kind not in _RUNNING else None
        is_component_kept = self._record.components[self._component].settings.keep
        is_scratch = uid_of(obj) in self._fresh and annotation == marks.KEEP and is_component_kept
        if annotation and not is_scratch:
            return f"it is to be kept ({annotation})"
        return "it holds data or other objects" if kind in HOLD_DATA else ""

    def _is_helms(self, existing: Object, body: Object) -> bool:
        """Somebody who runs helm on our release runs its hooks too. An item of a List has no annotation then."""
        state, notes = chart_of(self._record, self._component), annotations_of(existing)
        had_release = state.revision or (state.marked and state.installed is False)
        is_hook = events_of(existing) or (NAME_OF_HOOK in annotations_of(body) and NAME_ANNOTATION not in notes)
        is_by_helm = any(entry["manager"] == "helm" for entry in marks.managers_of(existing))
        return bool(had_release and is_hook) and is_by_helm
