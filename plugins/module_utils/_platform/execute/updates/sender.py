# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The requests for one object's change. The Writer stores them, and a dry run only asks."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

from ...._client.deadline import Deadline
from ...._client.errors import ApiError, Conflict, Invalid, NotFound, is_about_another_version
from ...._client.objects import Object
from ...model import fields, marks
from ...plan.change import Action, ObjectChange
from ...plan.conflicts import faulty_fields, without_indexes
from ...plan.steps.writes import PlanAgain
from ...run import Run


@dataclass(frozen=True)
class Sender:
    """Sends each request as a dry run. Only the Writer has a subclass whose requests are stored."""

    run: Run
    change: ObjectChange
    deadline: Deadline

    #: Whether the server has the answer to a request afterwards, or still the old object.
    stores: ClassVar[bool] = False

    def apply(self, body: Object, force: bool = False) -> Object:
        """A create drops a null that the schema forbids, but an apply refuses it. So we drop it."""
        try:
            return self._send_apply(body, force)
        except Invalid as error:
            faulty = set(faulty_fields(error))
            nulls = (keys for keys, value in fields.leaves(body) if value is None)
            if not (refused := [keys for keys in nulls if without_indexes(fields.path_text(keys)) in faulty]):
                raise
            return self.apply(fields.without(body, refused), force)

    def create(self, body: Object) -> Object:
        """An apply that can never update, so that neither a race nor a kill can confuse whose an object is."""
        try:
            return self.apply(marks.creating_only(body, self.run.name))
        except ApiError as error:
            if isinstance(error, Conflict) or is_about_another_version(error):  # either shows that the object exists
                raise PlanAgain from None
            raise

    def patch(self, live: Object, target: Object) -> Object:
        """Turn the object into `target` in one write, unless it has changed since it was `live`."""
        version = {"op": "replace", "path": "/metadata/resourceVersion", "value": live["metadata"]["resourceVersion"]}
        try:
            return self._send_patch([*fields.json_patch(live, target), version])
        except (Conflict, NotFound):
            raise PlanAgain from None

    def set_managers(self, live: Object, managers: list[Object]) -> Object:
        """Returns the object as the server has it afterwards. A dry run would not help the next request."""
        return live

    def try_patch(self, live: Object, target: Object) -> Object:
        """Always a dry run. It leaves out the metadata, so that a new status does not make it fail."""
        return self._dry_patch(fields.json_patch(live, {**target, "metadata": live["metadata"]}))

    def try_create(self, body: Object) -> Object:
        return self.run.dry_runs.create(self.change.served, body, self.deadline, manager=self.run.manager)

    def _send_apply(self, body: Object, force: bool) -> Object:
        return self.run.dry_runs.apply(self.change.served, body, self.deadline, manager=self.run.manager, force=force)

    def _send_patch(self, patch: list[Object]) -> Object:
        return self._dry_patch(patch)

    def _dry_patch(self, patch: list[Object]) -> Object:
        change = self.change
        return self.run.dry_runs.patch(change.served, change.key, patch, self.deadline, manager=self.run.manager)


def with_answer(change: ObjectChange, answer: Object) -> ObjectChange:
    """An update that the server found to change nothing is no change, unless it may have changed a hidden field."""
    is_same = change.before is not None and fields.content(answer) == fields.content(change.before)
    is_same = is_same and not change.former_version
    return replace(change, action=Action.NONE if is_same else change.action, after=answer, live=answer)
