# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A revision made from our fields of the live objects, for a platform that was installed without history."""

from __future__ import annotations

import time

from ..._client.objects import Object, dig
from ..._waiting.kinds import resource_or_none
from ..model import fields, fieldsets
from ..model.marks import was_applied_by
from ..run import Run
from ..store.format import LEFT, Entry, Record
from . import drift
from .live import LiveObjects


def live_manifests(run: Run, record: Record) -> dict[str, list[Object]]:
    """By component, a manifest of each object that the platform has applied."""
    objects, since = LiveObjects(run.cluster, run.name), time.monotonic()

    def read(entry: Entry) -> Object | None:
        resource = resource_or_none(run.cluster, entry.api_version, entry.key.kind, run.brief())
        live = resource and objects.find(resource, entry.key, since, run.brief())
        run.redactor.add_secret(live or {})
        return manifest_of(entry, live, run.manager) if live and was_applied_by(live, run.name) else None

    entries = [entry for entry in record.listed() if entry.uid and not entry.role and entry.state != LEFT]
    found: dict[str, list[Object]] = {name: [] for name in record.components}
    for entry, manifest in zip(entries, run.each(read, entries), strict=True):
        if manifest:
            found[entry.component].append(manifest)
    return found


def manifest_of(entry: Entry, live: Object, manager: str) -> Object:
    """Our fields of a live object. An edit gives a field to its editor, so after drift their fields count too."""
    has_drifted = drift.has_drifted(entry, live, manager)

    def is_counted(entry: Object) -> bool:
        is_editor = entry.get("operation") == "Update" and entry.get("manager") != "kube-controller-manager"
        return not entry.get("subresource") and (entry.get("manager") == manager or (has_drifted and is_editor))

    owned = fieldsets.field_set(live, is_counted)
    if drift.is_rescaled(entry, live):
        owned = fieldsets.union(owned, {"f:spec": {"f:replicas": {}}})
    ours = fieldsets.extracted(fields.content(live), owned) if owned else {}
    names = {key: live["metadata"][key] for key in ("name", "namespace") if key in live["metadata"]}
    metadata = {**(dig(ours, "metadata") or {}), **names}
    return {**ours, "apiVersion": live["apiVersion"], "kind": live["kind"], "metadata": metadata}
