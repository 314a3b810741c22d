"""One graph: what is needed comes first and goes last, and configuration is in place before its readers roll."""

from itertools import product

from tests.model.world import config_read_by


def installs_follow_needs(scene, turn):
    if turn.action == "install" and turn.is_run and not turn.was_rolled_back:
        written = [it.key for it in turn.writes if it.stored and it.key in turn.changes]
        for early, late in _out_of_order(written, turn.bundle):
            yield "install wrote a component before one that it needs", f"{early} before {late}"


def teardowns_go_in_reverse(scene, turn):
    installed = scene.ledger.standings[turn.platform].installed
    if turn.action == "teardown" and installed and not turn.reads_file:
        # A Secret may have to wait for the claims of its namespace.
        deleted = [it.key for it in turn.writes if not it.stored and it.key.kind != "Secret"]
        for late, early in _out_of_order(deleted[::-1], installed):
            yield "teardown deleted a component before one that needs it", f"{early} before {late}"


def _out_of_order(keys, bundle):
    """The pairs of which the first needs the second."""
    placed = [(place, key, bundle.wants[key].part) for place, key in enumerate(keys) if key in bundle.wants]
    for (place, key, part), (other_place, other_key, other_part) in product(placed, placed):
        if place < other_place and other_part in bundle.needs[part]:
            yield key, other_key


def pods_have_the_present_configuration(scene, turn):
    wants = {key: want for key, want in turn.promised.items() if key in turn.after}
    for key, started_with in scene.world.pods.items():
        config = config_read_by(key, turn.after[key]) if key in wants else None
        if config not in wants or not wants[key].terms.get("restart_on_change"):
            continue
        is_held = any(scene.ledger.entries[it].ever & {"handover", "ignore_fields"} for it in (key, config))
        present = turn.after[config]["data"].get("v")
        if started_with != present and not is_held:
            yield f"after {turn.action}, a Pod has old configuration", f"{key} has {started_with}, not {present}"


INVARIANTS = [installs_follow_needs, teardowns_go_in_reverse, pods_have_the_present_configuration]
