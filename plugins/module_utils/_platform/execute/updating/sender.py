# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The requests that write one object."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ...._client.deadline import Deadline
from ...._client.errors import Conflict, Invalid, NotFound
from ...._client.objects import Object
from ...model import fields
from ...plan.change import Action, ObjectChange
from ...plan.conflicts import faulty_fields, without_indexes
from ...run import Run


class PlanAgain(Exception):
    """The object is not as it was when its change was planned."""


class NeedsReplacement(Exception):
    """No update can make this change. The text says why."""


@dataclass(frozen=True)
class Sender:
    """Writes the object of one change. In check mode the client makes each request a dry run."""

    run: Run
    change: ObjectChange
    deadline: Deadline

    def apply(self, body: Object, force: bool = False) -> Object:
        """A create drops a null that the schema forbids, but an apply refuses it. So we drop it."""
        cluster, resource, manager = self.run.cluster, self.change.served, self.run.manager
        try:
            return cluster.apply(resource, body, self.deadline, manager=manager, force=force)
        except Invalid as error:
            faulty = set(faulty_fields(error))
            nulls = (keys for keys, value in fields.leaves(body) if value is None)
            if not (refused := [it for it in nulls if without_indexes(fields.path_text(it)) in faulty]):
                raise
            return self.apply(fields.without(body, refused), force)

    def patch(self, live: Object, target: Object) -> Object:
        """Turn the object into `target` in one write, unless it has changed since it was `live`."""
        version = {"op": "replace", "path": "/metadata/resourceVersion", "value": live["metadata"]["resourceVersion"]}
        try:
            return self._patch([*fields.json_patch(live, target), version], dry_run=False)
        except (Conflict, NotFound):
            raise PlanAgain from None

    def try_patch(self, live: Object, target: Object) -> Object:
        """A dry run of that. It leaves out the metadata, so that a new status does not make it fail."""
        return self._patch(fields.json_patch(live, {**target, "metadata": live["metadata"]}), dry_run=True)

    def try_create(self, body: Object) -> Object:
        return self.run.cluster.create(self.change.served, body, self.deadline, manager=self.run.manager, dry_run=True)

    def set_managers(self, live: Object, managers: list[Object]) -> Object:
        return self.patch(live, {**live, "metadata": {**live["metadata"], "managedFields": managers}})

    def _patch(self, steps: list[Object], dry_run: bool) -> Object:
        run, key = self.run, self.change.key
        where = (self.change.served, key.namespace, key.name)
        return run.cluster.patch(*where, steps, self.deadline, manager=run.manager, dry_run=dry_run)


def with_answer(change: ObjectChange, answer: Object) -> ObjectChange:
    """An update that the server found to change nothing is no change."""
    is_same = change.before is not None and fields.content(answer) == fields.content(change.before)
    return replace(change, action=Action.NONE if is_same else change.action, after=answer, live=answer)
