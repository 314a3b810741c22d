# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What depends on a request's owner now, for a teardown that does in order what the garbage collector would do."""

from __future__ import annotations

from .._client.deadline import Deadline
from .._client.errors import KindMissing, NotServed
from .._client.objects import Object, owner_references_of
from .._client.reader import ClusterReader
from .dependants import dependants_of, was_created_for
from .references import points_at
from .request import Request


def live_owner(cluster: ClusterReader, request: Request, deadline: Deadline) -> Object | None:
    """The manager, or the explicit owner."""
    if manager := request.manager:
        return cluster.get(manager.resource, manager.namespace, manager.name, deadline)
    try:
        owner = request.owner
        return owner and cluster.get(cluster.resource(*owner[:2], deadline), None, owner.name, deadline)
    except (KindMissing, NotServed):
        return None


def belongings(cluster: ClusterReader, request: Request, deadline: Deadline, *, owner_goes: bool) -> list[Object]:
    """What `create` made and, if the owner goes, whatever else the request names. Nothing that has another owner."""

    def belongs(obj: Object) -> bool:
        references = owner_references_of(obj)
        has_no_other = all(points_at(reference, request.our_owners) for reference in references)
        return has_no_other and (was_created_for(obj, request) or (owner_goes and bool(references)))

    found = (cluster.get(*dependant, deadline) for dependant in dependants_of(request))
    return [obj for obj in found if obj and belongs(obj)]
