"""The plan is the run, and an approval binds everything that the plan does not list as open."""

import re

import yaml

from tests.model.objects import HOLD_DATA, Key, is_bookkeeping, is_hook
from tests.model.standing import RECORDED_SETTINGS, settings_of
from tests.model.world import password_in
from tests.support.audit import changed_fields

_UPDATE = re.compile(r"[\w.-]+: update (?P<kind>\w+) (?:(?P<namespace>[\w-]+)/)?(?P<name>\S+)")
_MISSING = re.compile(r"needs (?P<kind>\w+) (?:(?P<namespace>[\w-]+)/)?(?P<name>\S+), which ")


def a_plan_changes_nothing(scene, turn):
    if turn.is_plan and turn.writes:
        yield f"the plan of {turn.action} wrote", [str(it.key) for it in turn.writes]


def a_run_does_what_its_plan_showed(scene, turn):
    if not (turn.follows_its_plan or turn.is_approved) or turn.was_rolled_back:
        return
    listed, kind = _listed(turn.plan), "approved " * turn.is_approved + turn.action
    notes = [it["note"] for it in turn.plan.outcome.result["plan"]["changes"]]
    for key, (action, _fields) in turn.changes.items():
        if action == "create" and any(f"anchor is {key}," in note for note in notes):
            continue
        if key not in listed:
            yield f"{kind} made a change that its plan did not list", f"{action} {key}"
        elif turn.follows_its_plan and turn.has_succeeded and not is_hook(key) and action != listed[key]["action"]:
            yield f"{kind} did {action} where its plan said {listed[key]['action']}", key
    if not (turn.follows_its_plan and turn.has_succeeded):
        return
    is_certain = not turn.plan.outcome.result["plan"]["unbound"]
    for key, change in listed.items():
        is_due = is_certain or change["action"] != "update"
        if is_due and not (is_hook(key) or key in turn.changes or key in turn.lost or _is_written(turn, key)):
            yield f"{kind} did not make a change that its plan listed", f"{change['action']} {key}"
    for key, fields in _planned_fields(turn.plan).items():
        action, changed = turn.changes.get(key, (None, set()))
        # Another variable in the same place has a value of its own, and both values may be masked.
        changed = changed - ({it.removesuffix("name") + "value" for it in fields if it.endswith(".name")} - fields)
        if action == "update" and (changed - fields or (is_certain and fields - changed)):
            yield f"{kind} changed other fields than its plan showed", f"{key}: {sorted(changed ^ fields)}"
    planned, kept = ({it["object"] for it in one.outcome.result["kept"]} for one in (turn.plan, turn))
    if planned != kept:
        yield f"{kind} kept other objects than its plan showed", sorted(planned ^ kept)


def what_cannot_be_undone_is_listed(scene, turn):
    if not (turn.follows_its_plan and turn.has_succeeded):
        return
    if not any(it["irreversible"] for it in turn.plan.outcome.result["plan"]["changes"]):
        for key in (it for it in turn.lost if it.kind in HOLD_DATA):
            yield f"the plan of {turn.action} said that the loss of a {key.kind} can be undone", key
        for database in scene.world.databases.values() if turn.options.get("rotate") else ():
            old, new = (password_in(it.get(database.login)) for it in (turn.before, turn.after))
            if old and new and old != new and turn.bundle.wants[database.login].view["data.password"] == "(drawn)":
                yield "the plan said that a rotation can be undone", database.login


def an_approval_binds_the_settings(scene, turn):
    if not (turn.is_approved and turn.action == "install") or (turn.outcome.failed and not turn.changes):
        return
    for name in _differing(settings_of(turn.plan.bundle), settings_of(turn.bundle)):
        yield f"an approved install went on although `{name}` differs in the file", name
    if turn.recorded and turn.plan.recorded:
        since = _differing(turn.plan.recorded, turn.recorded) & RECORDED_SETTINGS
        for name in since & _differing(turn.recorded, settings_of(turn.bundle)):
            yield f"an approved install went on although `{name}` has changed in the record", name


def an_error_is_no_false_alarm(scene, turn):
    if not (turn.follows_its_plan and turn.has_succeeded):
        return
    for problem in turn.plan.outcome.result["plan"].get("problems", []):
        if problem["severity"] == "error" and (named := _MISSING.match(problem["message"])):
            key = Key(named["kind"], named["namespace"] or "", named["name"])
            if key in turn.after:
                yield f"the plan of {turn.action} said that a {key.kind} would be missing", key


def _differing(one, other):
    shared = (it for it in one.keys() & other.keys() if one[it] != other[it])
    return {it if isinstance(it, str) else it[1] for it in shared}


def _is_written(turn, key):
    """An adoption may change only whose the object and its fields are."""
    return any(it.key == key for it in turn.writes)


def _listed(plan):
    changes = {Key(it["kind"], it["namespace"], it["name"]): it for it in plan.outcome.result["plan"]["changes"]}
    return {key: it for key, it in changes.items() if key.kind and not is_bookkeeping(key)}


def _planned_fields(plan):
    found = {}
    for diff in plan.outcome.result.get("diff", []):
        if line := _UPDATE.match(diff.get("before_header", "")):
            sides = (yaml.safe_load(diff[side]) for side in ("before", "after"))
            found[Key(line["kind"], line["namespace"] or "", line["name"])] = changed_fields(*sides)
    return found


INVARIANTS = [
    a_plan_changes_nothing,
    a_run_does_what_its_plan_showed,
    what_cannot_be_undone_is_listed,
    an_approval_binds_the_settings,
    an_error_is_no_false_alarm,
]
