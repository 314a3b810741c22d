"""Only an install lifts a protection. No rollback, old plan or stored Helm release does."""

from tests.model.invariants.deletions import losses
from tests.model.objects import CRD, is_annotated_to_stay, view_of


def what_is_kept_stays(scene, turn):
    for key, _obj, entry in losses(scene, turn):
        if key in scene.ledger.entries and not (key.kind == "Job" and key in turn.after):
            for protection in sorted(entry.protections & {"keep", "annotation"}):
                yield (
                    f"{turn.actor} deleted an object that is kept by its {protection.replace('keep', 'component')}",
                    key,
                )
    for key in turn.changes if turn.action == "rollback" else ():
        entry = scene.ledger.entries.get(key)
        was_annotated = entry and "annotation" in entry.protections
        if was_annotated and key in turn.after and not is_annotated_to_stay(turn.after[key]):
            yield "rollback took a keep annotation off", key


def what_is_handed_over_is_not_touched(scene, turn):
    for key, (action, _fields) in turn.changes.items() if turn.is_run and turn.action != "teardown" else ():
        entry = scene.ledger.entries.get(key)
        if not entry or key not in turn.before:
            continue
        before, after = view_of(turn.before[key]), view_of(turn.after[key]) if key in turn.after else None
        if "handover" in entry.protections and before != after:
            yield f"{turn.actor} did not respect `handover`", f"{action} {key}"
        if "ignore_fields" in entry.protections and after and before.get("data.v") not in (None, after.get("data.v")):
            yield f"{turn.actor} did not respect `ignore_fields`", key


def a_protected_platform_needs_confirming(scene, turn):
    is_unconfirmed = turn.action == "teardown" and "confirm" not in turn.options
    if is_unconfirmed and scene.ledger.standings[turn.platform].is_protected and turn.lost:
        yield "teardown removed a protected platform without confirmation", list(map(str, turn.lost))


def no_backup_is_skipped(scene, turn):
    """A component's last object never goes unless its `before_delete` tasks have run."""
    has_tasks = any(hook == "before_delete" for _component, hook in turn.outcome.tasks)
    for key, _obj, entry in losses(scene, turn) if turn.is_run and not has_tasks else ():
        if entry and "before_delete" in entry.protections and key.name.endswith("-base"):
            has_moved = any(it.name == key.name for it in turn.after)
            if not has_moved:
                yield f"{turn.actor} removed a component without its `before_delete` tasks", key


def crds_create_changes_no_crd(scene, turn):
    for key, (action, fields) in turn.changes.items() if turn.action == "install" else ():
        want = turn.bundle.wants.get(key)
        if want and key.kind == CRD and want.is_create_only(key) and key in turn.before:
            yield f"install did {action} a CRD that it may only create", (key, fields)


def a_rollback_leaves_crds(scene, turn):
    for key, (action, fields) in turn.changes.items() if turn.action == "rollback" else ():
        if key.kind == CRD and (action == "delete" or any(it.startswith(".spec") for it in fields)):
            yield f"rollback did {action} a CRD", key


INVARIANTS = [
    what_is_kept_stays,
    what_is_handed_over_is_not_touched,
    a_protected_platform_needs_confirming,
    no_backup_is_skipped,
    crds_create_changes_no_crd,
    a_rollback_leaves_crds,
]
