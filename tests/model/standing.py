"""What the manual says of one platform's record by now: its settings, and where a rollback goes."""

from dataclasses import dataclass, field

from tests.model.definition import SCHEMA

#: docs/reference/stored-formats.md shows these in the record. The other keys count only for the run that reads them.
RECORDED_SETTINGS = {
    "protect",
    "keep",
    "handover",
    "before_delete",
    "discard",
    "cascade",
    "timeout",
    "ready",
    "wait_for",
}
#: These say what the objects are, and a plan binds the objects themselves.
_SOURCES = {"definitions", "manifests", "kustomize", "helm", "vars", "patches", "exclude", "image_mirrors", "outputs"}
_PLACES = {"name", "namespace", "create_namespace"}
_COMPONENT_SETTINGS = SCHEMA["definitions"]["component"]["properties"].keys() - _SOURCES - _PLACES
_PLATFORM_SETTINGS = ("protect", "on_failure", "history")


def settings_of(bundle):
    found = {name: bundle.platform.get(name) for name in _PLATFORM_SETTINGS}
    for part, terms in bundle.components.items():
        if terms.get("enabled", True) and terms.get("state") != "absent":
            found |= {(part, name): terms.get(name) for name in _COMPONENT_SETTINGS}
    return found


@dataclass(eq=False)
class Revision:
    """The state after a good run."""

    #: The objects of which the model knows what they were.
    wants: dict
    components: dict
    releases: dict
    #: The keys of all that existed.
    existing: set
    is_protected: bool = False


#: The target of a rollback that must change nothing.
STAY = Revision({}, {}, {}, set())


@dataclass
class Standing:
    """None stands for what is not certain."""

    is_protected: bool = False
    last_good: Revision | None = None
    #: Where a rollback goes if it is given no revision.
    target: Revision | None = None
    #: The good installs, by their description.
    revisions: dict = field(default_factory=dict)
    #: The Bundle of the last run, if that was a whole install which succeeded.
    installed: object = None

    def learn(self, turn):
        self.installed = None
        if turn.action == "teardown":
            self._after_teardown(turn)
        elif turn.action == "rollback":
            self._after_rollback(turn)
        elif turn.has_succeeded:
            self._after_install(turn)
        else:
            self._after_failed_install(turn)

    def _after_install(self, turn):
        bundle = turn.bundle
        if turn.only is None:
            self.is_protected, self.installed = bool(bundle.platform.get("protect")), bundle
        if turn.outcome.result["changed"]:
            wants = {key: it for key, it in turn.promised.items() if key in turn.after}
            components = {part: it for part, it in bundle.components.items() if turn.applies(part)}
            revision = Revision(wants, components, bundle.releases, set(turn.after), self.is_protected)
            self.target, self.last_good = self.last_good, revision
            self.revisions[turn.options["description"]] = revision
        elif self.target is STAY:
            self.target = None  # the manual does not say whether the failure still counts
        elif self.target is self.last_good:
            self.last_good = None  # nor whether this run has made good the one that failed

    def _after_failed_install(self, turn):
        if turn.was_killed:
            self.target = self.last_good if turn.changes else None
            self.last_good = None if turn.is_listed_as_good else self.last_good
        elif turn.changes:
            self.target = self.last_good
        elif turn.is_approved or turn.outcome.result.get("changed") or self.target is self.last_good:
            self.target = None
        elif "name" in turn.outcome.result:  # a mistake that is found before the cluster is reached does not count
            self.target = STAY

    def _after_rollback(self, turn):
        if turn.target is STAY or not (turn.has_succeeded or turn.was_killed or turn.changes):
            return
        if turn.target is not self.target:
            self.target = None
        self.last_good = None
        if turn.has_succeeded and turn.target and turn.only is None:
            self.is_protected |= turn.target.is_protected
            wants = {key: it for key, it in turn.promised.items() if key in turn.after and not turn.names(key)}
            self.last_good = Revision(wants, turn.target.components, turn.target.releases, set(turn.after))

    def _after_teardown(self, turn):
        if turn.has_succeeded or turn.was_killed or turn.changes:
            self.is_protected, self.target, self.last_good = False, None, None
            self.revisions.clear()
