# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The Applications that Argo CD deletes by itself when one Application cascades."""

from __future__ import annotations

import contextlib

from .._client.deadline import Deadline
from .._client.errors import Forbidden
from .._client.objects import Key, Object, is_terminating, key_of
from .changes import cascade_of, has_delete_hooks, without_delete_hooks
from .deletion import Terms
from .feed import await_each
from .kinds import is_set
from .lineage import Lineage, deployed
from .safeguards import survives_cascade, unconfirmed_resources
from .tree import APPLICATION_KINDS, read_lineage
from .writing import Editor


def read_cascade(writer: Editor, app: Object) -> list[Object]:
    """`app` has the finalizers that it will be deleted with. An account that may not list finds nothing."""
    if cascade_of(app) != "none" and any(key.group_kind in APPLICATION_KINDS for key in deployed(app)):
        with contextlib.suppress(Forbidden):
            return taken_along(read_lineage(writer.cluster, [app], writer.deadline), app)
    return []


def taken_along(lineage: Lineage, app: Object) -> list[Object]:
    """Each descendant's own finalizers decide whether the cascade goes on below it."""
    found = {key_of(app): app}
    parents = [app] if key_of(app) in lineage.objects else []
    while parents:
        parent = parents.pop()
        if not is_set(parent) and cascade_of(parent) == "none":
            continue
        for key in lineage.children(key_of(parent)):
            child = lineage.objects[key]
            is_taken = is_set(parent) or not survives_cascade(child, parent)
            if is_taken and key not in found and lineage.tracker(key) in (key_of(parent), None):
                found[key] = child
                parents.append(child)
    return list(found.values())[1:]


def unconfirmed(apps: list[Object]) -> list[tuple[Key, Key]]:
    """Each Application that would wait for a confirmation, with the resource that asks for it."""
    return [(key_of(app), key) for app in apps if cascade_of(app) != "none" for key in unconfirmed_resources(app)]


def remove_hooks(writer: Editor, descendants: list[Object]) -> None:
    for app in descendants:
        writer.edit(app, without_delete_hooks)


def accompany(writer: Editor, descendants: list[Object], terms: Terms, deadline: Deadline) -> bool:
    """Apply the terms to each descendant that needs them, once Argo CD has begun to delete it. True if any changed."""
    changes = []

    def apply(app: Object) -> bool:
        if is_terminating(app):
            patient = Editor(writer.cluster, Deadline(writer.deadline.seconds, deadline.stop), writer.strategy)
            changes.append(patient.edit(app, terms.applied).changed)
        return is_terminating(app)

    needy = [
        app
        for app in descendants
        if (terms.confirm_deletion and unconfirmed([app])) or (terms.skip_delete_hooks and has_delete_hooks(app))
    ]
    await_each(writer.cluster, needy, apply, writer.deadline, deadline.remaining)
    return any(changes)
