# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The reasons to refuse the deletion of Applications, which are checked before anything is changed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress

from .._client.deadline import Deadline
from .._client.errors import Forbidden
from .._client.objects import Key, Object, annotations_of, key_of
from .._client.reader import ClusterReader, Selection
from .._errors import SlipwayError
from .._values import shorten
from .changes import cascade_of, why_not_withdrawn
from .deletion import Terms
from .hub import refuse_mirror
from .lineage import deployed
from .rules.destination import Place
from .safeguards import KEEP, survives_cascade
from .tree import Tree, read_tree
from .waits.destinations import Destinations
from .waits.windows import SyncWindows


def check_removal(
    cluster: ClusterReader,
    roots: Sequence[Object],
    cascade: str,
    deadline: Deadline,
    *,
    terms: Terms,
    staying: Sequence[Object] = (),
) -> None:
    """Raises what `remove_applications` would refuse. It only reads."""
    check_tree(read_tree(cluster, roots, deadline, staying), cascade, terms, SyncWindows(cluster, deadline.stop))


def check_tree(tree: Tree, cascade: str, terms: Terms, windows: SyncWindows) -> None:
    require_confirmation(tree.unconfirmed(cascade), terms)
    for key in tree.members:
        refuse_mirror(tree.objects[key])
        if tree.cascade_for(key, cascade) != "none":
            require_endable_sync(tree.objects[key], windows)


def require_confirmation(unconfirmed: Iterable[tuple[Key, Key]], terms: Terms) -> None:
    """Each of `unconfirmed` is an Application and one of its resources."""
    lines = [f"  {resource}, of {app}" for app, resource in unconfirmed]
    if lines and not terms.confirm_deletion:
        raise SlipwayError(
            "Argo CD deletes these only after a confirmation (Delete=confirm or Prune=confirm):\n"
            + shorten(lines, 20, "\n")
            + f"\nTo approve that for this run, set `{terms.prefix}confirm_deletion: true`"
        )


def require_endable_sync(app: Object, windows: SyncWindows) -> None:
    """Argo CD finalizes nothing during a sync, and ends none while a window is closed."""
    if (reason := why_not_withdrawn(app)) and (window := windows.why_held(app)):
        raise SlipwayError(
            f"{key_of(app)} cannot be deleted yet: {window} blocks a sync that only Argo CD can end, because "
            f"{reason}. Run again when the window is open"
        )


def refuse_kept_workloads(cluster: ClusterReader, applications: Iterable[Object], deadline: Deadline) -> None:
    """Argo CD does not know our keep annotation, so a cascade would delete an object that has it."""
    destinations = Destinations(cluster)
    owners: dict[Key, Object] = {}
    for app in applications:
        if cascade_of(app) != "none" and destinations.place(app, deadline) is not Place.ELSEWHERE:
            owners |= dict.fromkeys(deployed(app), app)
    places = {(key.group, key.kind, key.namespace) for key in owners if key.kind != "CustomResourceDefinition"}
    served = (
        {(resource.group, resource.kind): resource for resource in cluster.discovery.available(deadline)[0]}
        if places
        else {}
    )
    for group, kind, namespace in sorted(place for place in places if place[:2] in served):
        with suppress(Forbidden):  # an account that manages only Applications cannot see their workloads
            for obj in cluster.list(served[group, kind], Selection(namespace, metadata_only=True), deadline).objects:
                owner = owners.get(key_of(obj))
                is_kept = str(annotations_of(obj).get(KEEP)).lower() == "true"
                if owner and is_kept and not survives_cascade(obj, owner):
                    raise SlipwayError(
                        f"a cascade from {key_of(owner)} would delete {key_of(obj)}, which is annotated `{KEEP}`. "
                        "Use cascade: none, or take the annotation off"
                    )
