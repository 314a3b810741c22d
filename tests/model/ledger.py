"""What the manual says must hold by now: whose each object is, what protects it, and where a rollback goes.

After a run that failed or was killed, the model cannot know which settings were recorded. So a protection counts only
while it is certainly on, and a permission as soon as it may be.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from tests.model.definition import SCHEMA
from tests.model.objects import is_annotated_to_stay, is_bookkeeping, is_hook, stateful_set_of, uid_of, view_of

_COMPONENT_KEYS = SCHEMA["definitions"]["component"]["properties"].keys()
PROTECTIONS = ("keep", "handover", "before_delete", "ignore_fields")
PLATFORM_SETTINGS = ("protect", "on_failure", "history")
#: docs/reference/stored-formats.md shows these in the record. The other keys count only for the run that reads them.
RECORDED_SETTINGS = (
    "protect",
    "keep",
    "handover",
    "before_delete",
    "discard",
    "cascade",
    "timeout",
    "ready",
    "wait_for",
)
#: These say what the objects are, and a plan binds the objects themselves.
_SOURCES = (
    "name",
    "namespace",
    "create_namespace",
    "outputs",
    "definitions",
    "manifests",
    "kustomize",
    "helm",
    "vars",
    "patches",
    "exclude",
    "image_mirrors",
)


@dataclass
class Entry:
    """An object that a platform has applied."""

    platform: str
    #: The parts whose component it may belong to.
    parts: set = field(default_factory=set)
    #: Those of PROTECTIONS that are certainly on, and `annotation` for a keep annotation.
    protections: set = field(default_factory=set)
    #: The protections that were ever on.
    ever: set = field(default_factory=set)
    #: The kinds that may be destroyed with it.
    discard: set = field(default_factory=set)
    #: It existed before the platform, and was certainly not adopted.
    is_foreign: bool = False
    #: Something has happened after which a removal may leave it without a word.
    may_stay: bool = False
    #: The fields that the last install certainly set.
    fields: set = field(default_factory=set)

    def weaken(self, terms):
        self.protections -= {it for it in PROTECTIONS if not terms.get(it)}
        self.ever |= {it for it in PROTECTIONS if terms.get(it)}
        self.discard |= set(terms.get("discard", ()))
        self.is_foreign &= not terms.get("adopt")


@dataclass(eq=False)
class Revision:
    """The state after a good run."""

    #: The objects of which the model knows what they were.
    wants: dict
    components: dict
    releases: dict
    #: All that existed.
    existing: set


#: The target of a rollback that must change nothing.
STAY = Revision({}, {}, {}, set())


@dataclass
class Standing:
    """One platform's record, as far as it is certain. None stands for what is not."""

    is_protected: bool = False
    settings: dict | None = None
    last_good: Revision | None = None
    target: Revision | None = None
    #: The good installs, by their description.
    revisions: dict = field(default_factory=dict)
    #: The files of the last run, if that was a whole install which succeeded.
    installed: object = None


def settings_of(bundle):
    found = {name: bundle.platform.get(name) for name in PLATFORM_SETTINGS}
    for part, terms in bundle.components.items():
        if terms.get("enabled", True) and terms.get("state") != "absent":
            found |= {(part, name): terms.get(name) for name in _COMPONENT_KEYS - set(_SOURCES)}
    return found


class Ledger:
    def __init__(self):
        self.entries, self.standings = {}, defaultdict(Standing)
        #: By object, the fields that somebody else has set, and that no install has taken back.
        self.edited = defaultdict(set)
        #: The releases whose latest revision is Slipway's, and describes the present state.
        self.current_releases = set()

    def entry_of(self, key):
        """A claim that a StatefulSet has made goes by that one's entry."""
        return self.entries.get(key) or self.entries.get(stateful_set_of(key)[0])

    def entries_of(self, platform):
        return {key: it for key, it in self.entries.items() if it.platform == platform}

    def anticipate(self, turn):
        """A run that reads the file may act on its settings from the first moment."""
        standing = self.standings[turn.platform]
        turn.recorded = standing.settings
        if not (turn.is_run and turn.reads_file):
            return
        for key, want in turn.bundle.wants.items() if turn.action == "install" else ():
            entry = self.entries.get(key)
            if entry is None or key not in turn.before:
                is_foreign = key in turn.before
                entry = self.entries[key] = Entry(turn.platform, is_foreign=is_foreign, may_stay=is_foreign)
            if entry.platform != turn.platform:  # either platform may have it, until an install succeeds
                entry.platform, entry.may_stay = None, True
            entry.parts.add(want.part)
            entry.fields &= set(want.view)
            entry.ever |= {"annotation"} if want.is_annotated else set()
            entry.protections -= set() if want.is_annotated else {"annotation"}
        for entry in self.entries.values():
            for part in entry.parts & turn.bundle.components.keys():
                entry.weaken(turn.bundle.components[part])
        if turn.action == "install" and not turn.bundle.platform.get("protect"):
            standing.is_protected = False

    def learn(self, turn):
        if turn.action == "helm":
            self._after_helm(turn)
        elif turn.is_run:
            standing = self.standings[turn.platform]
            standing.installed, standing.settings = None, None
            self.current_releases.clear()
            getattr(self, f"_after_{turn.action}")(turn, standing)
        for key, entry in self.entries.items():
            entry.may_stay |= turn.is_run and turn.names(key)
        for key in turn.lost if turn.action != "other" else ():
            self.edited.pop(key, None)

    def lose_record(self, platform):
        self.standings[platform] = Standing()
        self.current_releases.clear()
        for entry in self.entries_of(platform).values():
            entry.protections &= {"annotation"}
            entry.may_stay = True

    def _after_install(self, turn, standing):
        if not turn.has_succeeded:
            self._after_failed_install(turn, standing)
            return
        wants = {key: it for key, it in turn.bundle.wants.items() if turn.applies(it.part) and key in turn.after}
        for key, want in wants.items():
            self._settle(key, want, turn)
        self.current_releases |= {it for it, (part, _) in turn.bundle.releases.items() if turn.applies(part)}
        if turn.only is None:
            standing.is_protected = bool(turn.bundle.platform.get("protect"))
            standing.settings, standing.installed = settings_of(turn.bundle), turn.bundle
        if turn.outcome.result["changed"]:
            components = {part: it for part, it in turn.bundle.components.items() if turn.applies(part)}
            revision = Revision(wants, components, turn.bundle.releases, set(turn.after))
            standing.target, standing.last_good = standing.last_good, revision
            standing.revisions[turn.options["description"]] = revision
        elif standing.target is STAY:
            standing.target = None  # the manual does not say whether the failure still counts
        elif standing.target is standing.last_good:
            standing.last_good = None  # nor whether this run has made good the one that failed

    def _after_failed_install(self, turn, standing):
        if turn.was_killed:
            standing.target = standing.last_good if turn.changes else None
            standing.last_good = None if turn.is_listed_as_good else standing.last_good
        elif turn.changes:
            standing.target = standing.last_good
        elif turn.is_approved or turn.outcome.result.get("changed") or standing.target is standing.last_good:
            standing.target = None
        else:
            standing.target = STAY
        if turn.was_rolled_back:
            self._note_what_came_back(turn, standing.last_good)

    def _settle(self, key, want, turn):
        entry = self.entries[key]
        entry.platform, entry.parts, entry.fields = turn.platform, {want.part}, set(want.view)
        entry.protections = {it for it in PROTECTIONS if want.terms.get(it)}
        entry.discard = set(want.terms.get("discard", ()))
        if want.is_annotated and is_annotated_to_stay(turn.after[key]):
            entry.protections.add("annotation")
        if not entry.protections & {"handover", "ignore_fields"}:
            self.edited[key] -= set(want.view)

    def _after_rollback(self, turn, standing):
        self._note_what_came_back(turn, turn.target)
        if turn.target is STAY:
            return
        if not turn.has_succeeded:
            if turn.was_killed or turn.changes:
                standing.target = standing.target if turn.target is standing.target else None
                standing.last_good = None
            return
        if turn.target is not standing.target:
            standing.target = None
        standing.last_good = None
        if turn.target and turn.only is None:
            wants = {key: it for key, it in turn.target.wants.items() if key in turn.after and not turn.names(key)}
            standing.last_good = Revision(wants, turn.target.components, turn.target.releases, set(turn.after))

    def _note_what_came_back(self, turn, target):
        """An object may be back in the component that it had, or be a new one with no protection of its own."""
        for key, entry in self.entries.items():
            if key in turn.after and (key not in turn.before or key in turn.lost):
                entry.protections, entry.is_foreign, entry.discard = set(), False, {"*"}
                entry.platform = turn.platform
            if target and key in target.wants:
                entry.parts.add(target.wants[key].part)
                entry.fields &= set(target.wants[key].view)
            elif not target:
                entry.fields = set()

    def _after_teardown(self, turn, standing):
        if turn.has_succeeded or turn.was_killed or turn.changes:
            standing.target = standing.last_good = None
            standing.revisions.clear()
            standing.is_protected = False
            for entry in self.entries_of(turn.platform).values():
                entry.protections -= {"before_delete", "handover", "ignore_fields"}

    def _after_helm(self, turn):
        self.current_releases.discard(turn.release)
        for key in turn.changes:
            if key in turn.after and not (is_bookkeeping(key) or is_hook(key)):
                entry = self.entries.setdefault(key, Entry(turn.platform))
                entry.may_stay, entry.fields = True, set()
                self.edited[key] |= set(view_of(turn.after[key]))
                if key not in turn.before or uid_of(turn.before[key]) != uid_of(turn.after[key]):
                    entry.protections, entry.is_foreign = set(), False
                if not is_annotated_to_stay(turn.after[key]):
                    entry.protections.discard("annotation")
