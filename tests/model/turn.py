"""One thing that happened to the cluster, with all that the invariants need to judge it."""

from dataclasses import dataclass, field
from functools import cached_property

from tests.model.bundle import Bundle
from tests.model.definition import MAIN
from tests.model.objects import GUARDED, HELM_KEEP, is_bookkeeping, uid_of
from tests.model.product import Outcome
from tests.support.argocd import REFRESH, REFRESHED_AT
from tests.support.audit import changed_fields

RUNS = ("install", "rollback", "teardown")
#: Asking Argo CD to look at an Application is part of waiting for it, and the server labels a Job that has no labels.
_NO_CHANGE = (REFRESH, REFRESHED_AT, "controller-uid", "job-name")


@dataclass
class Turn:
    #: One of RUNS, `helm`, or `other` for what somebody does by hand.
    action: str
    platform: str = MAIN
    #: The module's options that the history chose.
    options: dict = field(default_factory=dict)
    #: What the definition says, also if this run is not given it.
    bundle: Bundle | None = None
    reads_file: bool = False
    #: The parts that `only` names, or None for all.
    only: set | None = None
    flaw: str | None = None
    is_plan: bool = False
    #: The turn that planned this one, and whether that plan was given as approved.
    plan: "Turn | None" = None
    is_approved: bool = False
    #: For an install, its Rehearsal.
    rehearsal: object = None
    #: For a rollback, the Revision that the manual says it goes to, if that is certain.
    target: object = None
    #: For helm, the release that it works on.
    release: object = None

    was_killed: bool = False
    #: For a killed install, whether it had got so far that its revision is a good one.
    is_listed_as_good: bool = False
    outcome: Outcome = field(default_factory=lambda: Outcome({}))
    before: dict = field(default_factory=dict)
    after: dict = field(default_factory=dict)
    writes: list = field(default_factory=list)
    #: The settings in the record as this turn began, if they are certain.
    recorded: dict | None = None

    @property
    def is_run(self):
        return self.action in RUNS and not self.is_plan

    @property
    def has_succeeded(self):
        return self.is_run and not (self.outcome.failed or self.was_killed)

    @property
    def was_rolled_back(self):
        return "rollback" in self.outcome.result

    @property
    def actor(self):
        """For messages."""
        if self.action == "helm":
            return f"helm {self.options['command']}"
        return "on_failure" if self.was_rolled_back else self.action

    @property
    def promised(self):
        """The objects that a successful run has promised to bring about, each as its Want."""
        if self.has_succeeded and self.action == "install":
            return {key: want for key, want in self.bundle.wants.items() if self.applies(want.part)}
        return self.target.wants if self.has_succeeded and self.target and self.only is None else {}

    @property
    def follows_its_plan(self):
        """Whether nothing has happened, to the files or on the cluster, since the plan."""
        return bool(self.plan) and self.plan.after is self.before and self.plan.bundle is self.bundle

    def applies(self, part):
        """Whether this install is to apply that part."""
        component = self.bundle.components.get(part)
        return bool(component) and component.get("enabled", True) and (self.only is None or part in self.only)

    def names(self, key):
        """Whether the run has told the user something about that object."""
        return key.name in self.outcome.remarks

    @cached_property
    def lost(self):
        """The users' objects that are gone, or have given way to another of their name, with what they last were."""
        seen = [*self.before.items(), *((it.key, it.stored) for it in self.writes if it.stored)]
        remaining = {uid_of(obj) for obj in self.after.values()}
        deleted = {it.key for it in self.writes if not it.stored}
        return {
            key: obj
            for key, obj in seen
            if uid_of(obj) not in remaining and not is_bookkeeping(key) and (key in self.before or key in deleted)
        }

    @cached_property
    def changes(self):
        """For each of the users' objects that the witnessed account changed: what it did, and to which fields."""
        changes, state = {}, dict(self.before)
        for key, stored in self.writes:
            if is_bookkeeping(key):
                continue
            action, fields = changes.get(key, (None, set()))
            if stored is None:
                changes[key] = "delete", set()
                state.pop(key, None)
                continue
            if action == "delete" and key in self.before and uid_of(stored) == uid_of(self.before[key]):
                continue  # a finalizer is taken off
            if key not in state:
                changes[key] = "replace" if action == "delete" else "create", set()
            elif action in (None, "update") and (found := _changed_fields(state[key], stored)):
                changes[key] = "update", fields | found
            state[key] = stored
        return changes


def _changed_fields(before, after):
    is_guarded = any(GUARDED in it["metadata"].get("annotations", {}) for it in (before, after))
    ignored = (*_NO_CHANGE, *((GUARDED, HELM_KEEP) if is_guarded else ()))
    return {it for it in changed_fields(before, after) if not it.endswith(ignored)}
