"""A run that succeeds leaves the cluster as the definition or the revision says, or says where it does not."""

import re

from tests.model.objects import CLAIM, CRD, DRAWN, GENERATED, HOLD_DATA, LOOKED_UP, AddressOf, is_hook, view_of
from tests.model.standing import STAY

#: docs/guides/rollback.md and docs/reference/rollbacks.md list these.
_NOT_TAKEN_BACK = (CRD, "Job", *HOLD_DATA)


def an_install_gives_the_definition(scene, turn):
    if turn.action != "install" or not turn.has_succeeded:
        return
    for key, want in turn.promised.items():
        if key not in turn.after:
            yield f"install succeeded without a {key.kind} of the definition", key
        elif not (want.is_create_only(key) and key in turn.before):
            exempt = {"data.v"} if want.terms.get("ignore_fields") else set()
            for fault, detail in _differences(turn, key, want, exempt, may_remain=scene.ledger.edited[key]):
                yield f"install left {fault}", detail
    is_whole = turn.only is None and all(it.get("enabled", True) for it in turn.bundle.components.values())
    if is_whole and turn.options.get("prune", True):
        for key in _strays(scene, turn, turn.bundle.wants):
            yield "install neither pruned nor named an object that has left the definition", key


def an_install_repeated_changes_nothing(scene, turn):
    installed = scene.ledger.standings[turn.platform].installed
    if turn.action == "install" and turn.is_run and installed and turn.before is scene.objects_after_last_run:
        is_same = (installed.wants, installed.platform.keys()) == (turn.bundle.wants, turn.bundle.platform.keys())
        updated = [key for key, (action, _) in turn.changes.items() if action != "delete" and not is_hook(key)]
        if is_same and installed.files == turn.bundle.files and updated and not turn.options.get("rotate"):
            yield "a second install of the same files changed something", list(map(str, updated))


def a_rollback_gives_the_revision(scene, turn):
    if turn.action != "rollback" or not turn.is_run or turn.target is None:
        return
    if turn.target is STAY:
        if turn.changes:
            yield "after an install that had changed nothing, rollback changed something", list(map(str, turn.changes))
    elif turn.has_succeeded and turn.only is None:
        yield from _compare_with_revision(scene, turn, turn.target, turn.target.wants, "rollback")
        for key in _strays(scene, turn, turn.target.existing):
            yield "rollback neither removed nor named an object that came later", key


def on_failure_takes_back_what_the_run_changed(scene, turn):
    last_good = scene.ledger.standings[turn.platform].last_good
    if turn.outcome.result.get("rollback", {}).get("result") == "succeeded" and last_good and not turn.was_killed:
        wants = {key: want for key, want in last_good.wants.items() if key in turn.changes}
        yield from _compare_with_revision(scene, turn, last_good, wants, "on_failure")


def _compare_with_revision(scene, turn, revision, wants, who):
    for key, want in wants.items():
        entry = scene.ledger.entries[key]
        if turn.names(key) or entry.platform != turn.platform or "handover" in entry.ever:
            continue
        if key not in turn.after:
            if key.kind != "Job":
                yield f"{who} succeeded without a {key.kind} of the revision", key
        elif key.kind == CLAIM and key not in turn.before:
            yield f"{who} brought a claim back empty, and did not say so", key
        elif key.kind not in _NOT_TAKEN_BACK:
            exempt = {"data.v"} if "ignore_fields" in entry.ever else set()
            for fault, detail in _differences(turn, key, want, exempt, scene.ledger.edited[key] - entry.fields):
                yield f"{who} left {fault}", detail


def a_teardown_leaves_nothing_unnamed(scene, turn):
    if turn.action == "teardown" and turn.has_succeeded and turn.only is None:
        for key in _strays(scene, turn, ()):
            yield "teardown neither removed nor named an object", key
        if not any(key in turn.after for key in scene.ledger.entries):
            for key in (it for it in turn.after if re.match(rf"slipway\.{turn.bundle.name}\.r\d", it.name)):
                yield "teardown left a revision, with its copies of Secrets", key


def only_means_only(scene, turn):
    if turn.action == "teardown" or turn.only is None or (turn.action == "rollback" and not turn.target):
        return
    for key, (action, _fields) in turn.changes.items():
        entry, earlier = scene.ledger.entries.get(key), turn.target and turn.target.wants.get(key)
        if entry and entry.parts.isdisjoint(turn.only) and not (earlier and earlier.part in turn.only):
            yield f"{turn.actor} went outside `only`", f"{action} {key}"


def _differences(turn, key, want, exempt, may_remain):
    live = view_of(turn.after[key])
    for field in (want.view.keys() | live.keys()) - exempt:
        expected, found = want.view.get(field), live.get(field)
        if isinstance(expected, AddressOf):
            service = turn.after.get(expected.service)
            if service and found != service["spec"]["clusterIP"]:
                yield "an output that is out of date", f"{key} has {found}"
        elif field in turn.outcome.remarks or (found and expected in (DRAWN, LOOKED_UP, GENERATED)):
            continue
        elif expected is None and field not in may_remain:
            yield "a field that should have gone", f"{field} of {key}"
        elif expected is not None and expected != found:
            yield "a field with the wrong value", f"{field} of {key} is {found!r}, not {expected!r}"


def _strays(scene, turn, rightful):
    for key, entry in scene.ledger.entries_of(turn.platform).items():
        is_let_go = entry.may_stay or entry.ever & {"keep", "annotation", "handover"}
        is_named = turn.names(key) or any(
            re.search(rf"component \S*{it}x* stays", turn.outcome.remarks) for it in entry.parts
        )
        if key in turn.after and key not in rightful and not (is_let_go or is_named):
            yield key


INVARIANTS = [
    an_install_gives_the_definition,
    an_install_repeated_changes_nothing,
    a_rollback_gives_the_revision,
    on_failure_takes_back_what_the_run_changed,
    a_teardown_leaves_nothing_unnamed,
    only_means_only,
]
