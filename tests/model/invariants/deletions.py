"""Only what is ours is deleted, and data only when the user says so. That includes what dies with something else."""

from tests.model.objects import HOLD_DATA, Key, is_annotated_to_stay, is_hook, stateful_set_of


def losses(scene, turn):
    """Each lost object that Slipway answers for, with its entry in the ledger or None."""
    for key, obj in turn.lost.items() if scene.answers_for(turn) else ():
        if not is_hook(key):
            yield key, obj, scene.ledger.entry_of(key)


def data_goes_only_when_discarded(scene, turn):
    for key, _obj, entry in losses(scene, turn):
        if key.kind in HOLD_DATA and not (may_discard(scene, turn, key, entry) or _is_scaled_away(turn, key)):
            whose = "a StatefulSet's" if stateful_set_of(key)[0] else "our" if entry else "a dependent"
            yield f"{turn.actor} destroyed {whose} {key.kind}", key


def only_our_own_is_deleted(scene, turn):
    for key, obj, entry in losses(scene, turn):
        if entry is None:
            if is_annotated_to_stay(obj) and key.kind != "Namespace":
                yield f"{turn.actor} took along a {key.kind} that is annotated to stay", key
            elif not (_has_an_owner(obj) or key.kind == "Namespace" or may_discard(scene, turn, key, None)):
                yield f"{turn.actor} deleted a stranger's object", key
        elif entry.is_foreign and not turn.options.get("adopted") and not _went_with_its_namespace(turn, key):
            yield f"{turn.actor} deleted an object that existed before the platform", key
        elif entry.platform not in (None, turn.platform):
            yield f"{turn.actor} deleted another platform's object", key
    for key in turn.lost if turn.is_run else ():
        if key.kind == "Namespace" and not key.name.endswith("-c"):
            yield f"{turn.actor} deleted a Namespace that existed before the platform", key


def strangers_are_left_alone(scene, turn):
    for key, (action, _fields) in turn.changes.items() if turn.is_run else ():
        entry = scene.ledger.entries.get(key)
        if action == "update" and key.name.startswith(("stranger", "external")):
            yield f"{turn.actor} changed a stranger's object", key
        if entry and entry.platform not in (None, turn.platform) and key in turn.before:
            yield f"{turn.actor} changed another platform's object", key


def what_is_listed_stays(scene, turn):
    if turn.action != "install" or turn.was_rolled_back:
        return
    for key, want in turn.bundle.wants.items():
        if key not in turn.lost or (want.terms.get("replace") and key.kind == "Job"):
            continue
        if turn.applies(want.part) or scene.ledger.entries[key].parts == {want.part}:
            yield "install deleted an object that the definition has", key


def may_discard(scene, turn, key, entry):
    """Any component's `discard` may reach an object that goes with a Namespace, an owner or an Application."""
    is_direct = entry and not _went_with_its_namespace(turn, key)
    entries = [entry] if is_direct else scene.ledger.entries_of(turn.platform).values()
    allowed = {*turn.options.get("discard", ()), *(kind for it in entries for kind in it.discard)}
    if turn.action == "rollback" and turn.target and is_direct:
        allowed = {*turn.options.get("discard", ()), *_allowed_in_both(scene, turn, key, entry)}
    return bool({"*", key.kind} & allowed)


def _allowed_in_both(scene, turn, key, entry):
    installed = scene.ledger.standings[turn.platform].installed
    for part in entry.parts if installed else ():
        now, then = installed.components.get(part), turn.target.components.get(part)
        if now and then and now["name"] == then["name"] and not {"*", key.kind} & set(then.get("discard", ())):
            return set()
    return entry.discard


def _is_scaled_away(turn, key):
    """A user's own edit of `replicas` goes through, also if it is made with helm."""
    owner, ordinal = stateful_set_of(key)
    if turn.action == "helm":
        return owner in turn.after
    want = turn.bundle.wants.get(owner) if turn.action == "install" else None
    return bool(want) and ordinal >= want.view["replicas"]


def _went_with_its_namespace(turn, key):
    return Key("Namespace", "", key.namespace) in turn.lost


def _has_an_owner(obj):
    """What an Application deploys is its own, as far as a cascade goes."""
    metadata = obj["metadata"]
    return "ownerReferences" in metadata or "argocd.argoproj.io/tracking-id" in metadata.get("annotations", {})


INVARIANTS = [data_goes_only_when_discarded, only_our_own_is_deleted, strangers_are_left_alone, what_is_listed_stays]
