"""A green rehearsal means that the change will go through, or says which parts it could not test."""

#: The steps in which somebody else changes the cluster, or another platform does.
_MEDDLING = (
    *("hand_edit", "precede", "move_in", "restore", "rotate_generated", "change_password", "lose_record"),
    *("command", "hand_to_second_platform"),
)
#: The steps of a rehearsal that the real run takes too.
_THE_CHANGE = ("plan", "upgrade")


def a_refused_change_is_a_failed_rehearsal(scene, turn):
    if not (turn.rehearsal and turn.is_run and turn.outcome.failed) or _has_refused(turn.rehearsal):
        return
    assumed, message = turn.rehearsal.assumed(), turn.outcome.message
    is_by_hand = _was_meddled_with(scene) and any("since the last install" in it for it in assumed)
    if not (is_by_hand or any(f"{subject}:" in message for subject in assumed)):
        yield "the real run refuses a change that its rehearsal has let through", message


def a_change_that_goes_through_passes_its_rehearsal(scene, turn):
    if not (turn.rehearsal and turn.has_succeeded and turn.rehearsal.outcome.failed) or _was_meddled_with(scene):
        return
    if "steps" not in turn.rehearsal.outcome.result:
        yield "a rehearsal could not be carried out", turn.rehearsal.outcome.message
    # An install does not stop for what its plan calls a problem, such as a webhook that has no Service.
    foreseen = turn.plan.outcome.result["plan"]["problems"] if turn.plan else []
    for error in (it for it in turn.rehearsal.errors() if it not in foreseen):
        # The real run has not rolled back, and refusals.py has this as a good reason not to.
        if not (error["rule"] == "rollback-fails" and "whenScaled" in error["message"]):
            yield f"a rehearsal fails with {error['rule']} for a change that goes through", error


def a_rehearsal_has_the_real_plan(scene, turn):
    """Both versions get the same `-e` variables and environment, so a change of those is not rehearsed."""
    if not (turn.rehearsal and turn.is_run and turn.plan) or _was_meddled_with(scene):
        return
    old, rehearsed = turn.rehearsal.old, turn.rehearsal.outcome.result.get("plan")
    is_comparable = rehearsed and (old.variables, old.environment) == (turn.bundle.variables, turn.bundle.environment)
    if is_comparable and (differing := _changes_in(rehearsed) ^ _changes_in(turn.plan.outcome.result["plan"])):
        yield "a rehearsal's plan differs from the real one", sorted(differing)


def a_rehearsal_writes_nothing(scene, turn):
    if turn.rehearsal and turn.rehearsal.writes:
        yield "a rehearsal has written to the real cluster", [it.key for it in turn.rehearsal.writes]


def _has_refused(rehearsal):
    """Whether it has failed for the change itself, and not for a later step."""
    steps = rehearsal.outcome.result.get("steps")
    if steps is None:
        return rehearsal.outcome.failed
    return any(it["name"] in _THE_CHANGE and it["result"] == "failed" for it in steps)


def _was_meddled_with(scene):
    """Whether the cluster has more of a past than the one install that a rehearsal repeats."""
    return not scene.words.isdisjoint(_MEDDLING)


def _changes_in(plan):
    """The sandbox's claims have no volumes."""
    changes = (it for it in plan["changes"] if it["kind"] != "PersistentVolume")
    return {(it["action"], it["kind"], it["namespace"], it["name"]) for it in changes}


INVARIANTS = [
    a_refused_change_is_a_failed_rehearsal,
    a_change_that_goes_through_passes_its_rehearsal,
    a_rehearsal_has_the_real_plan,
    a_rehearsal_writes_nothing,
]
