# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Asks the server what an apply would do. Where the server cannot tell yet, the apply is worked out offline."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from functools import reduce

from ..._client.deadline import Deadline
from ..._client.discovery import NAMESPACES
from ..._client.errors import ApiError, Forbidden, NotFound, Unavailable, Unreadable
from ..._client.objects import Key, Object, dig, key_of
from ..._readiness.paths import Keys
from ..model import fields, fieldsets, takeover
from ..model.kinds import CRD, namespace_key
from ..plan import projects
from ..plan.change import Action, ObjectChange, noted
from ..plan.conflicts import is_short_of_secrets
from ..plan.context import Context
from ..plan.steps.writes import Apply, PlanAgain, Replace
from ..render import restarts
from ..store.history import index
from .updates.offline import OfflineSender
from .updates.sender import Sender, with_answer
from .updates.update import Update

# The server's words for a request that fails because something which the plan creates is not there.
_NOT_YET = ("failed calling webhook", "error looking up service account", "conversion webhook")


class DryRun:
    """Gives each step that writes a desired object the outcome that it would have. Safe to share between threads."""

    def __init__(self, context: Context) -> None:
        self._context, self._run = context, context.run
        #: The action of each change so far. The cluster shows none of them.
        self._made: dict[Key, Action] = {}
        #: The CRDs that the server would judge objects by differently once those changes are made.
        self._redefined: set[Key] = set()
        self._new_home = key_of(context.new_home) if context.new_home else None
        #: The objects whose dry run has failed for a reason that a real run will not meet.
        self._excuses: dict[Key, str] = {}
        #: The components that had a dry run refused because a webhook did not answer.
        self.unadmitted: set[str] = set()

    def has_made(self, key: Key) -> bool:
        return key in self._made

    def apply(self, step: Apply) -> ObjectChange:
        """It raises what the Writer would, so that the planner can plan the object again."""
        change = step.change
        trust = self._context.stored.trust
        if trust.is_confined and change.resource:
            trust.require(change.resource, change.key.namespace, change.key.name, step.deadline)
        places, when = self._context.result.unknowns.placeholders.get(change.key, ([], ""))
        reason = "it has values that are not known yet" if places else self._why_not_asked(change, step.deadline)
        if not reason:
            return self.note(self._ask(step))

        change = replace(change, unvalidated=reason)
        if live := change.before:  # it may have been read in an older version of its kind
            live = {**live, "apiVersion": change.desired.api_version}
            change = replace(change, before=live, live=live)
        done = self._send(step, OfflineSender(self._run, change, step.deadline))
        return self.note(self._as_unvalidated(done, places, when))

    def replace(self, step: Replace) -> ObjectChange:
        done = replace(step.change, after=step.body, live=step.body)
        places, when = self._context.result.unknowns.placeholders.get(done.key, ([], ""))
        return self.note(self._as_unvalidated(done, places, when) if done.unvalidated else done)

    def note(self, change: ObjectChange) -> ObjectChange:
        if change.action is not Action.NONE:
            self._made.setdefault(change.key, change.action)
            if change.key.group_kind == CRD and dig(change.before, "spec") != dig(change.after, "spec"):
                self._redefined.add(change.key)
        return change

    def _as_unvalidated(self, done: ObjectChange, placeholders: list[Keys], when: str) -> ObjectChange:
        after = _with_text(done.after, done.desired.body, placeholders, f"({when})")
        return noted(replace(done, after=after), f"not validated by the server: {done.unvalidated}")

    def _ask(self, step: Apply) -> ObjectChange:
        """The first try does not wait, since a webhook that the plan itself brings will never answer."""
        change = step.change
        try:
            try:
                return self._send(step, Sender(self._run, change, step.deadline.within(0)))
            except Unavailable as error:
                if self._excuse(step, error):
                    raise
                return self._send(step, Sender(self._run, change, step.deadline))
        except (ApiError, Unavailable) as error:
            if not (excuse := self._excuse(step, error)):
                raise
            self._excuses[change.key] = excuse
            if isinstance(error, Unavailable):
                self.unadmitted.add(change.component)
            # The object may only have been assumed absent, which the server has not confirmed now.
            raise PlanAgain from None

    def _send(self, step: Apply, sender: Sender) -> ObjectChange:
        change, body = sender.change, step.interim or sender.change.desired.body
        if step.as_project:  # OpenShift ignores the dry run of such a request, and would make the project
            return noted(with_answer(change, body), projects.NOTE)
        if change.action is Action.CREATE:
            return replace(with_answer(change, body if change.live else sender.create(body)), owned=True)
        done = Update(self._context, sender, step.neighbours()).carry_out(body)
        return done if change.unvalidated else self._without_inherited_fields(change, done, sender.deadline)

    def _without_inherited_fields(self, change: ObjectChange, done: ObjectChange, deadline: Deadline) -> ObjectChange:
        """A dry run cannot first take over an earlier installer's fields, so their removal is asked for separately."""
        live, manager = change.existing, self._run.manager
        inherited = takeover.inherited_fields(live, manager, change.adopts)
        if not (inherited and done.after):
            return done
        ours = fieldsets.field_set(
            done.after, lambda entry: (entry["manager"], entry["operation"]) == (manager, "Apply")
        )
        kept = reduce(fieldsets.union, (entry.get("fieldsV1") or {} for entry in inherited[1:]), ours)
        target = fields.without(done.after, fieldsets.dropped(done.after, inherited[0]["fieldsV1"], kept))
        if target == done.after:
            return done
        patch = fields.json_patch(live, target)
        after = self._run.dry_runs.patch(change.served, change.key, patch, deadline, manager=manager)
        return with_answer(replace(done, action=change.action), after)

    def _why_not_asked(self, change: ObjectChange, deadline: Deadline) -> str:
        namespace = namespace_key(change.key.namespace)
        is_namespace_new = self._made.get(namespace) is Action.CREATE or namespace == self._new_home
        if excuse := self._excuses.get(change.key):
            return excuse
        if change.resource and change.resource.api_version != change.desired.api_version:
            return "its CRD changes too"
        if change.resource:
            return "its Namespace is new" if is_namespace_new else ""
        if change.desired.resource is None:
            return "its kind is not served yet"
        if namespace.name and namespace not in self._made and not is_namespace_new:
            self._require_namespace(namespace.name, deadline)
        return "its CRD is new"

    def _require_namespace(self, name: str, deadline: Deadline) -> None:
        with suppress(Forbidden):
            if not self._run.cluster.get(NAMESPACES, None, name, deadline, metadata_only=True):
                raise NotFound(f'namespaces "{name}" not found', {"details": {"kind": "namespaces"}})

    def _excuse(self, step: Apply, error: ApiError | Unavailable) -> str:
        """Why the same request should succeed in a real run, if it should."""
        words, key, record = error.server_message or "", step.change.key, self._context.record
        if isinstance(error, Unavailable):
            return "what admits it is not there yet" if any(text in words for text in _NOT_YET) else ""
        if isinstance(error, Unreadable):
            return "this account may not dry-run it"
        is_short = key.namespace == record.namespace and is_short_of_secrets(error)
        if is_short and index.can_give_way(index.revisions_in(record.history)):
            return "old revisions must first give way to it, under a quota"
        if step.crd in self._redefined:
            return "its CRD changes too"
        named = (other for other in list(self._made) if other.name in words and other != key)
        if any(text in words for text in ("not found", "was found")) and (needed := next(named, None)):
            return f"it needs {needed}, which is new"
        return ""


def _with_text(obj: Object | None, manifest: Object, places: list[Keys], text: str) -> Object | None:
    """For a diff, in the place of each placeholder. In a list that the server has reordered, that stays."""
    for keys in (it for it in places if it != restarts.PLACE):  # that one tells why a workload rolls
        with suppress(LookupError, TypeError):
            if obj and fields.value_at(obj, keys) == fields.value_at(manifest, keys):
                obj = fields.with_value(obj, keys, text)
    return obj
