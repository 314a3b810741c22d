# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a removal leaves behind: the marks on objects that stay, and roles that Kubernetes makes again."""

from __future__ import annotations

from ...._client.deadline import Deadline
from ...._client.discovery import Resource
from ...._client.errors import ClusterError, Forbidden, Stopped
from ...._client.objects import Object, dig, key_of, labels_of, uid_of
from ...._client.reader import Selection
from ...._values import shorten
from ...model import fieldsets, marks
from ...model.kinds import CLUSTER_ROLE, NAMESPACE, is_default_object
from ...run import Run
from ...store.format import LEFT, Entry
from ...store.generated import note_kept
from ..change import Action, Change, deletion, metadata_change
from ..context import Context
from ..steps.bookkeeping import Forgo
from ..steps.flow import Announce, Plan
from ..steps.writes import MergePatch
from .decisions import Decision, RemovalRequest

_CLUSTER_ROLES = Resource("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", False)
# Nothing tells when the aggregation controller has sent the last write that it had queued.
_AGGREGATION_LAG_SECONDS = 0.3
_LABEL_SECONDS = 5.0


def settle(
    context: Context, request: RemovalRequest, entry: Entry, live: Object | None, decision: Decision
) -> Plan[None]:
    """Enter what became of an object in the result and the record."""
    if live and decision.action is not Action.DELETE:
        if entry.uid in ("", uid_of(live)):
            yield from _correct_marks(context.run, request, entry, live, decision)
        else:
            yield Forgo(deletion(request.name, live))
    if decision.reason:
        context.result.keep(entry.component, entry.key, decision.reason)
        if decision.action is Action.FORGET and entry.owned and entry.key.group_kind != NAMESPACE:
            note_kept(context.record, entry.api_version, entry.key)
    if decision.action is Action.LEAVE:
        context.record.put(entry._replace(state=LEFT))
    else:
        context.record.drop(entry.key)


def mark(change: Change, live: Object, deadline: Deadline) -> MergePatch:
    """The step for a change that `metadata_change` has made."""
    return MergePatch(change, live, {"metadata": {**dig(change.after, "metadata"), "uid": uid_of(live)}}, deadline)


def _correct_marks(run: Run, request: RemovalRequest, entry: Entry, live: Object, decision: Decision) -> Plan[None]:
    """The marks of an object that stays must tell whose it is, since the record may be gone."""
    is_forgotten, is_default = decision.action is Action.FORGET, is_default_object(entry.key)
    is_ours = marks.is_stamped(live, run.name)
    if is_default and not decision.reason and (names := fieldsets.applied_fields(live, run.manager)):
        words = f"{entry.key} goes only with its Namespace, and keeps {shorten(names)}"
        yield Announce(request.name, words, when_planning=words)
    if not marks.was_applied_by(live, run.name):
        return
    is_handed_over = request.pruning and request.handover and is_forgotten
    if (request.keep or entry.keep) and is_ours and is_forgotten and not marks.keeping_annotation(live):
        yield mark(
            metadata_change(request.name, live, "annotations", marks.KEEP, "true", "to be kept"), live, run.brief()
        )
    elif labels_of(live).get(marks.PLATFORM_LABEL) == run.name and (is_default or is_handed_over or not is_ours):
        change = metadata_change(request.name, live, "labels", marks.PLATFORM_LABEL, None, "it loses our label")
        try:
            yield mark(change, live, run.brief().within(_LABEL_SECONDS))
        except Stopped:
            raise
        except ClusterError as error:
            run.warn(f"{entry.key} still has our label: {error}")


def is_aggregated(obj: Object) -> bool:
    """For a ClusterRole of which only the metadata is at hand."""
    is_role = key_of(obj).group_kind == CLUSTER_ROLE
    return is_role and any("f:aggregationRule" in (entry.get("fieldsV1") or {}) for entry in marks.managers_of(obj))


def aggregation_leftovers(run: Run, deleted: list[Object], deadline: Deadline) -> list[Object]:
    """The empty roles that Kubernetes has made in the place of these aggregated ones."""
    deadline.pause(_AGGREGATION_LAG_SECONDS)
    try:
        roles = run.cluster.list(_CLUSTER_ROLES, Selection(metadata_only=True), deadline).objects
    except Forbidden:
        return []  # the next install knows them for what they are
    keys = set(map(key_of, deleted))
    return [role for role in roles if key_of(role) in keys and marks.is_aggregation_leftover(role)]
