# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a removal leaves behind: the marks on objects that stay, and roles that Kubernetes makes again."""

from __future__ import annotations

from ...._client.cluster import Selection
from ...._client.deadline import Deadline
from ...._client.discovery import Resource
from ...._client.errors import ClusterError, Forbidden, NotFound, Stopped
from ...._client.objects import Object, key_of, labels_of, uid_of
from ...._values import shorten
from ...model import marks
from ...model.fields import applied_fields
from ...plan.removal.decisions import Action, Fate, Order
from ...record.backend import Session
from ...record.format import Entry

_CLUSTER_ROLES = Resource("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", False)
# Nothing tells when the aggregation controller has sent the last write that it had queued.
_AGGREGATION_LAG_SECONDS = 0.3
_LABEL_SECONDS = 5.0


def leave_behind(session: Session, entry: Entry, live: Object | None, fate: Fate, order: Order) -> None:
    """Make the marks of an object that stays tell the truth, since the record may not be there to."""
    if live is None or fate.action is Action.DELETE or entry.uid not in ("", uid_of(live)):
        return
    is_ours = marks.is_stamped(live, session.name)
    is_kept = (order.keep or entry.keep) and is_ours and fate.action is Action.FORGET
    is_left_to_others = order.pruning and order.handover and fate.action is Action.FORGET
    is_default = marks.is_furniture(entry.key)
    if is_default and not fate.reason and (names := applied_fields(live, session.manager)):
        session.progress_of(order.name)(f"{entry.key} goes only with its Namespace, and keeps {shorten(names)}")
    if session.dry_run or not marks.was_applied_by(live, session.name):
        return
    if is_kept and not marks.keeping_annotation(live):
        _patch(session, live, {"annotations": {marks.KEEP: "true"}}, session.brief())
    elif labels_of(live).get(marks.PLATFORM_LABEL) == session.name and (is_default or is_left_to_others or not is_ours):
        try:
            _patch(session, live, {"labels": {marks.PLATFORM_LABEL: None}}, session.brief().within(_LABEL_SECONDS))
        except Stopped:
            raise
        except ClusterError as error:
            session.invocation.warn(f"{entry.key} still has our label: {error}")


def is_aggregated(obj: Object) -> bool:
    """For a ClusterRole of which only the metadata is at hand."""
    is_role = key_of(obj).group_kind == marks.CLUSTER_ROLE
    return is_role and any("f:aggregationRule" in (it.get("fieldsV1") or {}) for it in marks.managers_of(obj))


def aggregation_leftovers(session: Session, deleted: list[Object], deadline: Deadline) -> list[Object]:
    """The empty roles that Kubernetes has made in the place of these aggregated ones."""
    deadline.pause(_AGGREGATION_LAG_SECONDS)
    try:
        roles = session.cluster.list(_CLUSTER_ROLES, Selection(metadata_only=True), deadline).objects
    except Forbidden:
        return []  # the next install knows them for what they are
    keys = set(map(key_of, deleted))
    return [role for role in roles if key_of(role) in keys and marks.is_aggregation_leftover(role)]


def _patch(session: Session, live: Object, metadata: Object, deadline: Deadline) -> None:
    key, patch = key_of(live), {"metadata": {"uid": uid_of(live), **metadata}}
    resource = session.cluster.resource(live["apiVersion"], key.kind, deadline)
    try:
        session.cluster.patch(resource, key.namespace, key.name, patch, deadline, manager=session.manager)
    except NotFound:
        return
    session.account.changed = True
