"""One history as it is played: its definition, its objects, and what the invariants have found."""

import os
import tempfile
from typing import NamedTuple

from tests.model.bundle import bundle_of
from tests.model.cluster import USUAL_KINDS
from tests.model.definition import MAIN, Definition
from tests.model.invariants import INVARIANTS
from tests.model.ledger import Ledger
from tests.model.objects import WEBHOOKS
from tests.model.world import World
from tests.support.names import unique_name


class Finding(NamedTuple):
    invariant: str
    #: What went wrong, in words that name no object, so that two findings of one fault are equal in this.
    fault: str
    detail: str
    #: The number of steps up to it.
    steps: int

    @property
    def signature(self):
        return f"{self.invariant}: {self.fault}"


class Scene:
    def __init__(self, cluster, checkout, folder, say):
        self.cluster, self.checkout, self.folder, self.say = cluster, checkout, folder, say
        self.name, self.definition, self.ledger = unique_name("h"), Definition(), Ledger()
        self.world = World(cluster.api, self.name)
        #: The steps so far, and every word in them.
        self.steps, self.words = 0, set()
        #: The plan that was made last.
        self.last_plan = None
        #: The bundle of the main platform's last install, if that was of all components and has succeeded.
        self.installed = None
        #: The objects by key, as they are now and as the last run left them.
        self.objects = self.objects_after_last_run = {}
        #: Each secret that was ever planted, with its way in.
        self.secrets = {}
        #: By signature, the first finding.
        self.findings = {}
        #: The runs' temporary files and reports go here, and nothing else does.
        self.output_folder = folder / "output"
        self._kinds = set(USUAL_KINDS)

    def __enter__(self):
        self.output_folder.mkdir()
        tempfile.tempdir = os.environ["TMPDIR"] = str(self.output_folder)
        self.cluster.prepare(self.name)
        self.objects = self.cluster.observe(self.name, self._kinds)
        return self

    def __exit__(self, *exception):
        tempfile.tempdir = os.environ["TMPDIR"] = str(self.folder.parent)
        self.world.close()
        self.cluster.clean_up(self.name, self._kinds)

    def bundle(self, platform, flaw=None):
        return bundle_of(self.definition, self.name, platform, self.cluster.addresses, flaw)

    def write(self, bundle):
        """Returns a new folder with the bundle's files."""
        folder = self.folder / unique_name("files")
        for name, text in bundle.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        self.secrets |= bundle.secrets
        self._kinds |= {key.kind for key in bundle.wants}
        self._kinds |= {"ClusterRole"} if WEBHOOKS in self._kinds else set()  # an anchor
        self.cluster.repository.pages |= bundle.pages
        return folder

    def take(self, turn, act):
        """Calls `act`, which returns the Outcome if there is one, and judges what that did."""
        turn.before = self.objects
        self.ledger.anticipate(turn)
        with self.cluster.witnessing() as turn.writes:
            turn.outcome = act() or turn.outcome
        if turn.writes or not turn.is_plan:
            self.objects = self.cluster.observe(self.name, self._kinds)
        turn.after = self.objects
        if turn.action != "other":
            self.say(turn)
        self.world.follow(turn, self.answers_for(turn))
        for invariant in INVARIANTS:
            for fault, detail in invariant(self, turn):
                finding = Finding(invariant.__name__, fault, str(detail), self.steps)
                self.findings.setdefault(finding.signature, finding)
        self.ledger.learn(turn)
        if turn.is_run:
            self.objects_after_last_run = self.objects
        if turn.is_run and turn.platform == MAIN:
            is_whole = turn.action == "install" and turn.has_succeeded and turn.only is None
            self.installed = turn.bundle if is_whole else None
        return turn

    def answers_for(self, turn):
        """Whether Slipway is to blame for a loss in this turn: its own runs, and helm with a release that it stored."""
        return turn.is_run or (turn.action == "helm" and turn.release in self.ledger.current_releases)
