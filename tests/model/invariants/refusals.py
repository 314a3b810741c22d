"""Running it again is always safe. A run fails only for a reason that the manual gives, and that the history has."""

import re
from typing import NamedTuple

from tests.model.standing import STAY
from tests.model.turn import RUNS


class Reason(NamedTuple):
    actions: tuple
    #: What the message says.
    pattern: str
    #: The steps so far must have one of these words.
    words: tuple
    #: And all of these.
    also: tuple = ()

    def explains(self, scene, turn):
        has_cause = not scene.words.isdisjoint(self.words) and scene.words.issuperset(self.also)
        return has_cause and turn.action in self.actions and re.search(self.pattern, turn.outcome.message)


REASONS = [
    Reason(("install", "rollback"), r"replace: true|`replace`", ("migration", "replicas")),
    Reason(RUNS, r"before_delete", ("before_delete",)),
    Reason(("teardown",), r"teardown_confirm", ("protect",)),
    Reason(("install",), r"has no (objects|components)", ("absent", "enabled", "list_part")),
    Reason(("install", "teardown"), r"needs revisions", ("history",)),
    Reason(("rollback",), r"revision", ("history",)),
    Reason(("install",), r"Add it to `only`", ("only",)),
    Reason(("install", "rollback"), r"is managed by (test|restorer)", ("precede",)),
    Reason(("install",), r"would replace another value", ("precede", "supplied", "drawn", "looked_up")),
    Reason(("install",), r"rotate: this run does not apply", ("handover",)),
    Reason(("rollback", "teardown"), r"\bonly: ", ("only",)),
    # A hook that helm has made for one release proves nothing about whose it is to a release of another name.
    Reason(("install", "rollback"), r"-hook exists and is not ours", ("rename", "include"), also=("command",)),
    Reason(("rollback",), r"whenScaled", ("replicas",)),
    Reason(RUNS, r"would have Argo CD delete", ("cascade",)),
    Reason(("install", "rollback"), r"belongs to platform", ("hand_to_second_platform",)),
]


def a_run_fails_only_for_a_reason(scene, turn):
    if turn.action not in RUNS or not turn.outcome.failed or turn.was_killed:
        return
    message = turn.outcome.message
    if turn.flaw and ("flawed" in message or re.search("empty|no objects", message)):
        return
    if turn.is_approved and not turn.follows_its_plan and "plan" in message:
        return
    if turn.action == "rollback" and turn.target is None and re.search("revision|is not installed|torn down", message):
        return
    if any(reason.explains(scene, turn) for reason in REASONS):
        return
    yield f"{'the plan of ' * turn.is_plan}{turn.action} failed: {_gist(message, scene.name)}", message


def a_flawed_install_fails(scene, turn):
    if turn.flaw in ("first", "last") and turn.has_succeeded and turn.only is None:
        yield "install succeeded with an object that the server refuses", turn.outcome.message


def a_refusal_comes_before_the_first_write(scene, turn):
    if turn.action == "rollback" and turn.outcome.failed and turn.changes and not turn.was_killed:
        yield "rollback failed halfway", turn.outcome.message
    if turn.action == "rollback" and turn.target is STAY and turn.has_succeeded and turn.outcome.result["changed"]:
        yield "rollback reported a change where there was nothing to take back", turn.outcome.message


def _gist(message, history):
    """The first words, without names and numbers."""
    words = re.sub(rf"\S*({history}|\d)\S*|\b\S*(one|two|three)x*\b\S*", "…", message.partition("\n")[0]).split()
    return " ".join(words[:16])


INVARIANTS = [a_run_fails_only_for_a_reason, a_flawed_install_fails, a_refusal_comes_before_the_first_write]
