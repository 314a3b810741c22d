# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A password that somebody's helm command has replaced is drift, like all else that the command has written."""

from __future__ import annotations

from collections.abc import Callable

from ..._client.objects import Object, key_of
from ..model import fieldsets
from ..model.kinds import SECRET
from ..render.state import name_of
from ..store.format import Record
from . import credentials
from .ownership import ReleaseOwnership


def without_helms_passwords(
    objects: list[Object], record: Record, ownership: ReleaseOwnership, read: Callable[[Object], Object | None]
) -> list[Object]:
    """The objects with the passwords of our own last revision, where they have those that helm wrote since."""
    if not ownership.has_drifted:
        return objects
    ours = {name_of(key_of(document.body)): document.body for document in ownership.own_documents}
    written = []
    for secret in objects:
        if key_of(secret).group_kind != SECRET or name_of(key_of(secret)) not in ours:
            continue
        entry = record.entries.get(key_of(secret)._replace(namespace=key_of(secret).namespace or ownership.namespace))
        if not (entry and entry.credentials and (live := read(secret))):
            continue
        helms_fields = fieldsets.field_set(live, lambda manager: manager.get("manager") == "helm")
        names = {step.removeprefix("f:") for part in ("f:data", "f:stringData") for step in helms_fields.get(part, {})}
        former = ours[name_of(entry.key)]
        differing = credentials.drawn_in([live], [{**former, "metadata": live["metadata"]}])
        written += [
            drawn
            for drawn in differing
            if drawn.keys[-1] in names.intersection(entry.credentials)
            and drawn.value_in(live) == drawn.value_in(secret)
        ]
    return credentials.with_present_values(objects, written, lambda drawn, body: drawn.value_in(ours[drawn.name]))[0]
