"""What the manual says must hold by now: whose each object is, and what protects it.

After a run that failed or was killed, the model cannot know which settings were recorded. So a protection counts only
while it is certainly on, and a permission as soon as it may be.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from tests.model.objects import CRD, is_annotated_to_stay, is_bookkeeping, is_hook, stateful_set_of, uid_of, view_of
from tests.model.standing import Standing, settings_of

PROTECTIONS = ("keep", "handover", "before_delete", "ignore_fields")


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


class Ledger:
    def __init__(self):
        self.entries, self.standings = {}, defaultdict(Standing)
        #: By object, the fields that somebody else has set, and that no install has taken back.
        self.edited = defaultdict(set)
        #: The releases whose latest revision is Slipway's, and describes the present state.
        self.current_releases = set()
        #: Every kind that a component has ever been allowed to discard.
        self._ever_discarded = set()

    def entry_of(self, key):
        """A claim that a StatefulSet has made goes by that one's entry."""
        return self.entries.get(key) or self.entries.get(stateful_set_of(key)[0])

    def entries_of(self, platform):
        return {key: it for key, it in self.entries.items() if it.platform == platform}

    def anticipate(self, turn):
        """A run that reads the file may act on its settings from the first moment."""
        standing = self.standings[turn.platform]
        turn.recorded = standing.installed and settings_of(standing.installed)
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
        self._ever_discarded |= {kind for it in turn.bundle.components.values() for kind in it.get("discard", ())}
        for key, entry in self.entries.items():
            for terms in (turn.bundle.components[it] for it in entry.parts & turn.bundle.components.keys()):
                entry.weaken(terms)
                entry.may_stay |= key.kind == CRD and terms.get("helm", {}).get("crds") == "skip"
        if turn.action == "install" and not turn.bundle.platform.get("protect"):
            standing.is_protected = False

    def learn(self, turn):
        if turn.action == "helm":
            self._after_helm(turn)
        elif turn.is_run:
            self.current_releases.clear()
            getattr(self, f"_after_{turn.action}")(turn)
            self.standings[turn.platform].learn(turn)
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

    def note_restored(self, key, copy):
        """On an object that was never ours, the fields that we set now belong to whoever restored it."""
        self.entries[key].may_stay = True
        if self.entries[key].is_foreign:
            self.edited[key] |= set(view_of(copy))

    def _after_install(self, turn):
        for key, want in turn.promised.items():
            if key in turn.after:
                self._settle(key, want, turn)
        if turn.has_succeeded:
            self.current_releases |= {it for it, (part, _) in turn.bundle.releases.items() if turn.applies(part)}
        elif turn.was_rolled_back:
            self._note_what_came_back(turn, self.standings[turn.platform].last_good)

    def _settle(self, key, want, turn):
        entry = self.entries[key]
        entry.platform, entry.parts, entry.fields = turn.platform, {want.part}, set(want.view)
        entry.protections = {it for it in PROTECTIONS if want.terms.get(it)}
        entry.discard = set(want.terms.get("discard", ()))
        if want.is_annotated and is_annotated_to_stay(turn.after[key]):
            entry.protections.add("annotation")
        if not entry.protections & {"handover", "ignore_fields"}:
            self.edited[key] -= set(want.view)

    def _after_rollback(self, turn):
        """A protection is on if it was on before, or in the revision."""
        self._note_what_came_back(turn, turn.target)
        for key, want in turn.promised.items():
            if key in turn.after and not turn.names(key) and self.entries[key].platform == turn.platform:
                self.entries[key].protections |= {it for it in PROTECTIONS if want.terms.get(it)}
        self.current_releases |= {want.release for key, want in turn.promised.items() if key in turn.changes}

    def _note_what_came_back(self, turn, target):
        """An object may be back in the component that it had, or be a new one with no protection of its own."""
        for key, entry in self.entries.items():
            if key in turn.after and (key not in turn.before or key in turn.lost):
                entry.protections, entry.is_foreign, entry.discard = set(), False, set(self._ever_discarded)
                entry.platform = turn.platform
            if target and key in target.wants:
                entry.parts.add(target.wants[key].part)
                entry.fields &= set(target.wants[key].view)
            elif not target:
                entry.fields = set()

    def _after_teardown(self, turn):
        if turn.has_succeeded or turn.was_killed or turn.changes:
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
