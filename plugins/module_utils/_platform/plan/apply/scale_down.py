# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A StatefulSet with `whenScaled: Delete` destroys the claims of the Pods that it loses."""

from __future__ import annotations

from dataclasses import replace

from ...._client.deadline import Deadline
from ...._client.objects import Object, dig, is_terminating, key_of
from ...._client.reader import Selection
from ...._errors import SlipwayError
from ...._values import shorten
from ...model import fields, fieldsets, marks
from ...model.component import Component
from ...model.kinds import STATEFUL_SET, holds_data
from ..autoscalers import is_autoscaled
from ..change import ObjectChange, deletion
from ..context import Context
from ..removal.search import CLAIMS


def lost_ordinals(live: Object, spec: Object) -> set[int]:
    """The numbers of the Pods whose claims go if the StatefulSet gets this spec."""
    if dig(spec, "persistentVolumeClaimRetentionPolicy", "whenScaled") != "Delete":
        return set()
    return _ordinals(live["spec"]) - _ordinals(spec)


def _ordinals(spec: Object) -> set[int]:
    start, replicas = dig(spec, "ordinals", "start") or 0, spec.get("replicas", 1)
    # The server refuses any other type, in its own words.
    return set(range(start, start + replicas)) if isinstance(start, int) and isinstance(replicas, int) else set()


def guard_scaling(context: Context, component: Component, change: ObjectChange, deadline: Deadline) -> ObjectChange:
    """The change with the claims that it destroys. Raises unless `discard` or the user's own edit allows that."""
    if change.key.group_kind != STATEFUL_SET or change.before is None:
        return change
    run, live = context.run, change.existing
    spec = _next_spec(context, change, deadline)
    if not (ordinals := lost_ordinals(live, spec)):
        return change
    templates = [dig(template, "metadata", "name") for template in live["spec"].get("volumeClaimTemplates") or []]
    names = {f"{template}-{change.key.name}-{ordinal}" for template in templates for ordinal in ordinals}
    listed = run.cluster.list(CLAIMS, Selection(change.key.namespace, metadata_only=True), deadline).objects
    claims = [claim for claim in listed if key_of(claim).name in names and not is_terminating(claim)]

    loss = f"scaling it from {live['spec']['replicas']} to {spec['replicas']} replicas would delete"
    for claim in claims:
        if annotation := marks.keeping_annotation(claim):
            raise SlipwayError(f"{loss} {key_of(claim)}, which is to be kept ({annotation})")
    discard = (*component.discard, *run.options.discard)
    guarded = [str(key_of(claim)) for claim in claims if holds_data(key_of(claim), discard)]
    if guarded and not _is_users_edit(context, change):
        raise SlipwayError(
            f"{loss} {shorten(guarded, 3)}, because of `whenScaled: Delete`. Scale it yourself first, or to destroy "
            f"that data, set `{run.action}_discard: [PersistentVolumeClaim]`"
        )
    return replace(change, along=deletion(component.name, live, along=claims).along)


def _next_spec(context: Context, change: ObjectChange, deadline: Deadline) -> Object:
    """The manifest's spec, with the replicas that the StatefulSet will have after the apply."""
    run, desired, live = context.run, change.desired, change.existing
    spec = dict(fields.with_live_values(desired.body, live, desired.ignored).get("spec") or {})
    if spec.get("replicas") is None:
        is_only_ours = {entry["manager"] for entry in fieldsets.replica_managers(live)} == {run.manager}
        spec["replicas"] = 1 if is_only_ours else live["spec"]["replicas"]
    elif not _has_new_replicas(context, change) and is_autoscaled(run.cluster, run.manager, live, deadline):
        spec["replicas"] = live["spec"]["replicas"]
    return spec


def _has_new_replicas(context: Context, change: ObjectChange) -> bool:
    """Whether the manifest has other replicas than the one that we last applied."""
    applied = context.record.entries[change.key].controller_managed
    return applied is not None and applied != fields.controller_managed_digests(change.desired.body)


def _is_users_edit(context: Context, change: ObjectChange) -> bool:
    """A rollback, an adoption and the repair of drift lower the replicas too, although nobody has asked for that."""
    return context.run.action == "install" and _has_new_replicas(context, change)
