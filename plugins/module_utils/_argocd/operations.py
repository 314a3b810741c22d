# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What can be asked of Argo CD's controller through an Application, and how to read its answer. Pure."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Protocol

from .._client.objects import Object, annotations_of, dig, is_terminating
from .._readiness.status import mapping, mappings
from .._values import shorten
from .changes import (
    REFRESH_TIME,
    why_not_withdrawn,
    with_operation_state,
    with_refresh,
    with_termination,
    with_withdrawal,
)
from .rules import application as rule
from .rules.agent import is_mirror, is_relayed
from .rules.application_spec import effective_sources, has_several_sources, syncs_by_itself
from .rules.sync_windows import is_reported_blocked
from .safeguards import with_pruning_approved

#: The `info` entry that marks an operation as ours. The controller echoes it in the status.
REQUEST_ID = "slipway.dev/request-v1"


@dataclass(frozen=True)
class Outcome:
    succeeded: bool
    message: str
    details: Object = field(default_factory=dict)


class Windows(Protocol):
    """What is known of the sync windows. Each reason names a window, or is empty."""

    def is_known(self, app: Object) -> bool: ...

    def why_closed(self, app: Object, *, manual: bool) -> str: ...

    def why_held(self, app: Object) -> str: ...


class Operation(ABC):
    def refusal(self, obj: Object) -> str:
        """Why it cannot be asked of this Application at all."""
        return ""

    def is_blocked(self, obj: Object) -> bool:
        return False

    def has_lapsed(self, obj: Object) -> bool:
        """Whether the request was overwritten unanswered, and should be made again."""
        return False

    def follow_up(self, obj: Object) -> Object:
        """The object with the further write that the operation needs now, if it needs one."""
        return obj

    def conclusion(self, before: Object, after: Object) -> Outcome | None:
        """The outcome, if the follow-up has ended the matter."""
        return None

    def may_need_follow_up(self, obj: Object) -> bool:
        """Whether even a task that does not wait should stay for the controller's first answer."""
        return False

    @abstractmethod
    def request(self, obj: Object) -> Object:
        """The object with the request in it."""

    @abstractmethod
    def is_requested(self, obj: Object) -> bool:
        """Whether there is nothing more to write."""

    @abstractmethod
    def outcome(self, obj: Object, requested: Object) -> Outcome | None:
        """None while there is no answer. `requested` is the object as our request left it."""

    def progress(self, obj: Object) -> str:
        return rule.operation_progress(obj)


@dataclass(frozen=True)
class Sync(Operation):
    request_id: str
    windows: Windows
    now: str
    revisions: tuple[str, ...] = ()
    prune: bool = False
    dry_run: bool = False
    force: bool = False
    confirm_deletion: bool = False
    sync_options: tuple[str, ...] = ()
    resources: tuple[Object, ...] = ()

    def refusal(self, obj: Object) -> str:
        if is_terminating(obj):
            return "it is being deleted"
        if refusal := rule.agents_refusal(obj) or self._refusal_of_revisions(obj):
            return refusal
        if self.confirm_deletion and self.prune and is_mirror(obj) and rule.prunes_to_confirm(obj):
            return rule.confirmation_advice(obj)
        if window := self.windows.why_closed(obj, manual=True):
            return f"{window} forbids a sync now"
        if window := self.windows.why_held(obj):
            return f"another sync comes first, and {window} blocks it; operation: terminate ends that one"
        return ""

    def _refusal_of_revisions(self, obj: Object) -> str:
        if not self.revisions:
            return ""
        targets = _target_revisions(obj)
        if len(self.revisions) != len(targets):
            return f"it has {len(targets)} source(s), so it needs as many revisions; use `revisions`, in their order"
        if list(self.revisions) != targets and syncs_by_itself(obj["spec"]) and not self.dry_run:
            return f"auto-sync is on and would return it to {', '.join(targets)}; change targetRevision instead"
        return ""

    def follow_up(self, obj: Object) -> Object:
        if self._is_held(obj):
            ended = with_withdrawal(obj, self.now)
            # Auto-sync does not try a revision again that has failed, so a sync that did nothing leaves no result.
            did_nothing = not mappings(obj, "status", "operationState", "syncResult", "resources")
            return with_operation_state(ended, None) if did_nothing and ended.get("operation") is None else ended
        # The sync ahead of ours is approved only if ours would prune the same.
        prunes_all = self.prune and not (self.dry_run or self.resources or self.revisions)
        is_due = self._is_reported(obj) or (prunes_all and rule.awaits_prune_confirmation(obj))
        return with_pruning_approved(obj) if self.confirm_deletion and is_due else obj

    def conclusion(self, before: Object, after: Object) -> Outcome | None:
        if not self._is_held(before) or dig(after, "status", "operationState", "phase") in ("Running", "Succeeded"):
            return None
        outcome = "it was withdrawn" if after.get("operation") is None else _ends_later(after)
        return Outcome(False, f"{self.windows.why_held(before)} blocks the sync, so {outcome}")

    def may_need_follow_up(self, obj: Object) -> bool:
        is_answered = not self.is_requested(obj) or dig(obj, "status", "operationState", "message")
        return not is_answered and (self.confirm_deletion or not self.windows.is_known(obj))

    def is_blocked(self, obj: Object) -> bool:
        return obj.get("operation") is not None

    def request(self, obj: Object) -> Object:
        # The controller reads options and retries from the operation only, never from the spec.
        policy = mapping(obj, "spec", "syncPolicy")
        options = {option.partition("=")[0]: option for option in [*policy.get("syncOptions", []), *self.sync_options]}
        revisions = list(self.revisions) or _target_revisions(obj)
        sync = {
            **({"revisions": revisions} if has_several_sources(obj["spec"]) else {"revision": revisions[0]}),
            "prune": self.prune,
            "dryRun": self.dry_run,
            "syncOptions": list(options.values()),
            "resources": [_with_group(wanted, obj) for wanted in self.resources],
            "syncStrategy": {"hook": {"force": True}} if self.force else None,
        }
        operation = {
            "initiatedBy": {"username": "slipway"},
            "info": [self._mark],
            "sync": {name: value for name, value in sync.items() if value},
            **({"retry": policy["retry"]} if policy.get("retry") else {}),
        }
        # With the last state left in place, its `resources` and `prune` would leak into this operation.
        return {**with_operation_state(obj, None), "operation": operation}

    def is_requested(self, obj: Object) -> bool:
        return self._mark in mappings(obj, "operation", "info") or self._is_reported(obj)

    def outcome(self, obj: Object, requested: Object) -> Outcome | None:
        if refusal := rule.agents_refusal(obj):
            return Outcome(False, refusal)
        # On a hub, a status that was on its way removes the operation until the agent's next one brings it back.
        if not (self.is_requested(obj) or is_relayed(obj)):
            return Outcome(False, "our sync was removed or overwritten before its result could be read")
        state = mapping(obj, "status", "operationState")
        if not self._is_reported(obj) or state.get("phase") in rule.UNFINISHED_PHASES:
            return None
        results = mappings(state, "syncResult", "resources")
        details = {
            "phase": state.get("phase"),
            "failed_resources": [_resource(item) for item in rule.failed_results(obj)],
            "needs_pruning": [_resource(item) for item in results if item.get("status") == "PruneSkipped"],
        }
        words = f"sync {str(state.get('phase')).lower()}: {rule.long_text(state.get('message')) or 'no message'}"
        # Argo CD reports success for a selection that matches nothing.
        known = [*results, *mappings(obj, "status", "resources")]
        asked = mappings(state, "operation", "sync", "resources")
        unknown = [wanted for wanted in asked if wanted.get("group", "") not in _groups_of(wanted, known)]
        if unknown and state.get("phase") == "Succeeded":
            names = shorten(map(_describe, unknown), 5)
            return Outcome(False, f"the sync ended, but the Application has no {names}", details)
        failures = shorten(rule.failed_resources(obj), 5, "; ")
        return Outcome(state.get("phase") == "Succeeded", f"{words}; {failures}" if failures else words, details)

    @property
    def _mark(self) -> Object:
        return {"name": REQUEST_ID, "value": self.request_id}

    def _is_held(self, obj: Object) -> bool:
        return self._mark in mappings(obj, "operation", "info") and is_reported_blocked(obj)

    def _is_reported(self, obj: Object) -> bool:
        return self._mark in mappings(obj, "status", "operationState", "operation", "info")


@dataclass(frozen=True)
class Refresh(Operation):
    """Asks Argo CD to compare an Application with its source again.

    If a refresh is under way already, Argo CD may remove our request when that one ends, and leave our stamp behind.
    So a request that finds another one pending gets a second stamp. If that stamp is left behind, we ask again.
    """

    stamp: str
    hard: bool = False

    def request(self, obj: Object) -> Object:
        return with_refresh(
            obj, self._second_stamp if rule.REFRESH in annotations_of(obj) else self.stamp, hard=self.hard
        )

    def is_requested(self, obj: Object) -> bool:
        annotations = annotations_of(obj)
        return rule.REFRESH in annotations and annotations.get(REFRESH_TIME) in (self.stamp, self._second_stamp)

    def has_lapsed(self, obj: Object) -> bool:
        return rule.REFRESH not in annotations_of(obj) and annotations_of(obj).get(REFRESH_TIME) == self._second_stamp

    def outcome(self, obj: Object, requested: Object) -> Outcome | None:
        if rule.REFRESH in annotations_of(obj) or self.has_lapsed(obj) or rule.awaits_hydration(obj):
            return None
        # A failed sync is an older matter. Any other error means that the comparison could not be made.
        failures = [error for error in rule.errors(obj) if not error.startswith("SyncError")]
        return Outcome(not failures, "; ".join([f"refreshed: {rule.headline(obj)}", *failures]))

    def progress(self, obj: Object) -> str:
        return "no controller has answered the refresh request yet"

    @property
    def _second_stamp(self) -> str:
        return self.stamp.replace("Z", "1Z")


@dataclass(frozen=True)
class Terminate(Operation):
    windows: Windows
    now: str

    def request(self, obj: Object) -> Object:
        return with_termination(obj, self.now)

    def follow_up(self, obj: Object) -> Object:
        return with_withdrawal(obj, self.now) if self.is_requested(obj) and self.windows.why_held(obj) else obj

    def conclusion(self, before: Object, after: Object) -> Outcome | None:
        if not self.is_requested(before) or not (window := self.windows.why_held(before)):
            return None
        if after.get("operation") is None:
            return Outcome(True, f"{window} blocked the sync, so it was withdrawn", {"phase": "Failed"})
        return Outcome(False, f"{window} blocks the sync, so {_ends_later(after)}")

    def is_requested(self, obj: Object) -> bool:
        return self.request(obj) == obj

    def has_lapsed(self, obj: Object) -> bool:
        return not self.is_requested(obj)

    def outcome(self, obj: Object, requested: Object) -> Outcome | None:
        if requested.get("operation") is None:
            return Outcome(True, "no operation is running")
        if obj.get("operation") == requested["operation"]:
            return None
        state = mapping(obj, "status", "operationState")
        message = rule.long_text(state.get("message")) or "the operation has ended"
        return Outcome(state.get("phase") != "Error", message, {"phase": state.get("phase")})


def _ends_later(obj: Object) -> str:
    return f"it is marked for termination. Argo CD ends it when the window opens, because {why_not_withdrawn(obj)}"


def _target_revisions(obj: Object) -> list[str]:
    return [source.get("targetRevision") or "HEAD" for source in effective_sources(dig(obj, "spec") or {})]


def _groups_of(wanted: Object, known: list[Object]) -> set[str]:
    """The API groups of the resources that have the wanted kind and name, and its namespace if it names one."""
    fields = [name for name in ("kind", "name", "namespace") if wanted.get(name)]
    return {entry.get("group") or "" for entry in known if all(entry.get(name) == wanted[name] for name in fields)}


def _with_group(wanted: Object, obj: Object) -> Object:
    """To Argo CD no group means the core group, so `kind: Deployment` alone would select nothing."""
    groups = _groups_of(wanted, mappings(obj, "status", "resources"))
    return {"group": min(groups), **wanted} if len(groups) == 1 and "" not in groups else wanted


def _describe(wanted: Object) -> str:
    return rule.resource_name(wanted) + (f" in the group {wanted['group']}" if wanted.get("group") else "")


def _resource(result: Object) -> Object:
    return {name: result.get(name) or "" for name in ("group", "kind", "namespace", "name", "message")}
