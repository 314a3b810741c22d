# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Remove root Applications with their descendants, keeping or deleting the workloads as `cascade` says.

Parents put back whatever is changed in their children, so the tree is first brought to rest from the top down. It is
then deleted from the bottom up: a parent often deploys the AppProject that its children need in order to go, and as
long as the roots remain, a run that was killed can find the rest again.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

from .._client.cluster import Cluster
from .._client.deadline import Deadline
from .._client.objects import Key, Object, annotations_of, dig, is_terminating, key_of
from .._errors import SlipwayError
from .._readiness.status import holding
from .._values import counted, shorten
from .changes import (
    finalizers_for,
    finalizers_of,
    has_delete_hooks,
    with_cascade,
    with_entries,
    without_auto_sync,
    without_delete_hooks,
)
from .deletion import Terms, delete_prepared, with_sync_ended
from .feed import await_each
from .kinds import generator_of, is_set
from .refusals import check_tree
from .rules.application import SET_REFRESH, errors
from .stages import reversed_steps, stages, turns
from .tree import Tree, read_tree
from .waits.windows import SyncWindows
from .writing import LEAST_SECONDS, WRITERS, Change, Editor

_PATIENCE_SECONDS = 60.0
_MOST_PASSES = 5
_STRICT = Terms()
_GENERATORS = ("clusterDecisionResource", "clusters", "git", "list", "plugin", "pullRequest", "scmProvider")
_NESTING = ("generators", "matrix", "merge", *_GENERATORS)


def remove_applications(
    cluster: Cluster,
    roots: Sequence[Object],
    cascade: str,
    deadline: Deadline,
    progress: Callable[[str], None],
    *,
    staying: Sequence[Object] = (),
    terms: Terms = _STRICT,
    wait: Callable[[list[Object]], None] | None = None,
) -> list[Object]:
    """Returns what is still terminating. Between stages, `wait` must return only once its objects are gone."""
    writer, windows = Editor(cluster, deadline), SyncWindows(cluster, deadline.stop)

    def read() -> Tree:
        tree = read_tree(cluster, roots, deadline, staying)
        tree.require_certainty(cascade)
        check_tree(tree, cascade, terms, windows)
        return tree

    tree = _bring_to_rest(
        writer, read, partial(_resting, cascade=cascade, terms=terms, windows=windows), cascade, progress
    )
    for key in tree.members:
        if cascade != "none" and not is_set(tree.objects[key]) and (reason := tree.why_detached(key)):
            progress(f"{key}: its workloads stay, because {reason}")

    def delete(key: Key) -> Object | None:
        obj, mode = tree.objects[key], tree.cascade_for(key, cascade)
        # The deadline may be over by now: the caller's `wait` lets it pass before it removes a finalizer.
        patient = Editor(cluster, Deadline(max(deadline.remaining, LEAST_SECONDS), deadline.stop))
        propagation = _propagation(tree, key, cascade, terms)

        def prepare(live: Object) -> Object:
            is_unordered = reversed_steps(live) and (mode == "none" or propagation == "Orphan")
            return _at_rest(_without_deletion_order(live) if is_unordered else live, mode, windows)

        return delete_prepared(patient, obj, prepare, propagation, _terms_for(mode, terms), deadline.remaining).after

    return _delete_in_stages(tree, delete, wait or partial(_await_gone, writer), progress)


def _delete_in_stages(
    tree: Tree,
    delete: Callable[[Key], Object | None],
    wait: Callable[[list[Object]], None],
    progress: Callable[[str], None],
) -> list[Object]:
    """Returns the objects of the last stage that are still terminating."""
    terminating: list[Object] = []
    for stage in stages(tree):
        if terminating:
            wait(terminating)
        progress(f"deleting {shorten(map(str, stage), 3)}")
        # A set would generate its Applications again, so it goes just before them.
        sets = [key for key in stage if is_set(tree.objects[key])]
        terminating = [obj for key in sets if (obj := delete(key))]
        orphaning = [obj for obj in terminating if "orphan" in finalizers_of(obj)]
        if orphaning:
            wait(orphaning)
        going: list[Object] = []
        for turn in turns(tree, stage):
            if going:
                wait(going)
            with ThreadPoolExecutor(WRITERS) as pool:
                going = list(filter(None, pool.map(delete, turn)))
        terminating += going
    return terminating


def _terms_for(cascade: str, terms: Terms) -> Terms:
    """A delete hook must not run against workloads that stay."""
    return replace(terms, skip_delete_hooks=True) if cascade == "none" else terms


def _bring_to_rest(
    writer: Editor,
    read: Callable[[], Tree],
    at_rest: Callable[[Tree, Object], Object],
    cascade: str,
    progress: Callable[[str], None],
) -> Tree:
    """Repeats until a pass finds nothing to do: a sync that was under way may have made or restored children."""
    for attempt in range(_MOST_PASSES):
        tree = read()
        if attempt == 0 and tree.members:
            outcome = "stay" if cascade == "none" else "go too"
            descendants = f" and {counted(len(tree.descendants), 'descendant')}" if tree.descendants else ""
            progress(f"stopping {shorten(map(str, tree.roots), 3)}{descendants} from syncing; the workloads {outcome}")
        change = partial(at_rest, tree)
        changed = [key for level in tree.levels for key in _rest_level(writer, tree, level, change, progress)]
        if not changed:
            return tree
    raise SlipwayError(
        f"something keeps undoing our changes to {shorten(map(str, changed))}, so nothing was deleted. "
        "Does another Application or tool manage it?"
    )


def _rest_level(
    writer: Editor, tree: Tree, level: list[Key], change: Change, progress: Callable[[str], None]
) -> list[Key]:
    def rest(key: Key) -> Object | None:
        edit = writer.edit(tree.objects[key], change, atomic=True)
        return edit.after if edit.changed else None

    with ThreadPoolExecutor(WRITERS) as pool:
        changed = list(filter(None, pool.map(rest, level)))
    # If no controller runs, no answer comes and none is needed. Going on is safe, since each deletion checks again.
    patience = min(_PATIENCE_SECONDS, writer.deadline.remaining / 4)
    if silent := await_each(writer.cluster, changed, _has_settled, writer.deadline, patience):
        progress(f"Argo CD has not confirmed that {shorten(map(str, silent), 3)} stopped; going on")
    return [key_of(obj) for obj in changed]


def _has_settled(obj: Object) -> bool:
    return SET_REFRESH not in annotations_of(obj) if is_set(obj) else obj.get("operation") is None


def _resting(tree: Tree, obj: Object, cascade: str, terms: Terms, windows: SyncWindows) -> Object:
    """A member of the tree as it should be until its deletion, without changes that Argo CD would undo."""
    key = key_of(obj)
    mode = tree.cascade_for(key, cascade)
    if is_terminating(obj):
        obj = without_delete_hooks(obj) if _terms_for(mode, terms).skip_delete_hooks else obj
    elif generator_of(obj) and (owner := tree.lineage.tracker(key)) and tree.why_detached(owner):
        mode = "none"  # as its set's template says
    return _at_rest(obj, mode, windows)


def _at_rest(obj: Object, cascade: str, windows: SyncWindows) -> Object:
    if not is_set(obj):
        return with_cascade(with_sync_ended(without_auto_sync(obj), windows), cascade)
    if is_terminating(obj):
        return obj
    policy: Object = {"preserveResourcesOnDeletion": cascade == "none"}
    # With create-only a set disowns its Applications as it goes, and a run that is killed then would lose them.
    if cascade == "none" or not reversed_steps(obj):
        policy["applicationsSync"] = "create-only"
    spec = {
        **_resting_templates(obj["spec"], cascade),
        "syncPolicy": {**(obj["spec"].get("syncPolicy") or {}), **policy},
    }
    if spec == obj["spec"]:
        return obj
    # The controller removes this annotation at the end of a pass, which proves that no older pass is still writing.
    answers = holding(obj, "ResourcesUpToDate")
    return with_entries({**obj, "spec": spec}, "annotations", {SET_REFRESH: "true"} if answers else {})


def _without_deletion_order(owner: Object) -> Object:
    """With a deletion order, the set's controller would delete all its Applications, also those that we orphan."""
    strategy = {name: value for name, value in owner["spec"]["strategy"].items() if name != "deletionOrder"}
    return with_cascade({**owner, "spec": {**owner["spec"], "strategy": strategy}}, "none")


def _resting_templates(value: Any, cascade: str) -> Any:
    """Stops auto-sync in a set's template and its generators', since not every controller honours `create-only`."""
    if isinstance(value, list):
        return [_resting_templates(item, cascade) for item in value]
    if not isinstance(value, dict):
        return value
    result = {name: _resting_templates(entry, cascade) if name in _NESTING else entry for name, entry in value.items()}
    if isinstance(template := result.get("template"), dict):
        metadata = dict(template.get("metadata") or {})
        if finalizers := finalizers_for(metadata.pop("finalizers", None) or [], cascade):
            metadata["finalizers"] = finalizers
        result["template"] = {**without_auto_sync(template), "metadata": metadata}
    return result


def _propagation(tree: Tree, key: Key, cascade: str, terms: Terms) -> str:
    obj = tree.objects[key]
    if not is_set(obj):
        return "Background"
    if _must_orphan(tree, key, cascade, terms):
        return "Orphan"
    mode = tree.cascade_for(key, cascade)
    if mode != "none" and reversed_steps(obj):
        return "Background"  # its own finalizer holds it, and the garbage collector would take all steps at once
    if mode != "none":
        return "Foreground"  # the set stays until its Applications are gone, so a later run still finds them
    # A template patch is free text that may put the finalizer back, so the garbage collector must not touch these.
    return "Orphan" if "finalizers" in (dig(obj, "spec", "templatePatch") or "") else "Background"


def _must_orphan(tree: Tree, owner: Key, cascade: str, terms: Terms) -> bool:
    """Whether the garbage collector must be kept from deleting a set's Applications.

    It would delete those that are to stay, and Argo CD their workloads. It would also delete an Application before
    that has the right finalizers.
    """
    if tree.staying_children(owner):
        return True
    for child in tree.lineage.children(owner):
        mode = tree.cascade_for(child, cascade)
        loses_hooks = _terms_for(mode, terms).skip_delete_hooks and has_delete_hooks(tree.objects[child])
        if mode != tree.cascade_for(owner, cascade) or loses_hooks:
            return True
    return False


def _await_gone(writer: Editor, objects: list[Object]) -> None:
    stuck = await_each(writer.cluster, objects, lambda obj: False, writer.deadline, writer.deadline.remaining)
    if stuck:
        last_look = Editor(writer.cluster, Deadline(10, writer.deadline.stop))
        held = [
            "; ".join([f"{key} is held by {', '.join(finalizers_of(obj))}", *errors(obj)])
            for key in stuck[:5]
            if (obj := last_look.read(key))
        ]
        raise SlipwayError(f"timed out waiting for {counted(len(stuck), 'Application')} to go: {'. '.join(held)}")
