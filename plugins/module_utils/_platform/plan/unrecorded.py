# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Objects that carry a platform's marks but are not in its record, as after a restore from an older backup."""

from __future__ import annotations

from collections.abc import Iterable

from ..._client.deadline import Deadline
from ..._client.discovery import NAMESPACES, Resource
from ..._client.errors import ClusterError, Stopped
from ..._client.objects import Key, Object, annotations_of, is_terminating, key_of
from ..._client.reader import ClusterReader, Selection
from ..._values import shorten
from ..model import marks
from ..model.kinds import NAMESPACE, namespace_key
from ..parallel import each
from ..store.format import Record
from .context import Context
from .live import LiveObjects
from .removal.search import is_incidental

UNRECORDED = (
    "it has this platform's marks, but the record lacks it, so the record was lost or is out of date. "
    "Add it to the definition, or delete it yourself"
)
_WIDTH = 16
_LIST_SECONDS = 2.0


def find_unrecorded(cluster: ClusterReader, live: LiveObjects, record: Record, deadline: Deadline) -> list[Key]:
    """The objects that have the platform's marks and that its record lacks.

    It searches the kinds that the record knows, whose lists a run needs anyway. If it finds such an object there, or
    the record is empty, it searches all other kinds too.
    """
    entries = record.listed()
    homes = {entry.key.namespace for entry in entries} - {""}
    kinds = {(entry.api_version, entry.key.kind) for entry in entries if entry.key.group_kind != NAMESPACE}

    def look(kind: tuple[str, str] | Resource) -> list[Object]:
        brief = deadline.within(_LIST_SECONDS)
        try:
            resource = kind if isinstance(kind, Resource) else cluster.discovery.in_any_version(*kind, brief.within(0))
            if resource.kind == NAMESPACES.kind:
                return cluster.list(NAMESPACES, Selection(metadata_only=True), brief).objects
            objects: dict[Key, Object] = {}
            namespaces = sorted(homes) if resource.namespaced else [""]
            for namespace in namespaces:
                objects |= live.labelled(resource, namespace, 0, brief) or {}
            return list(objects.values())
        except Stopped:
            raise
        except ClusterError:
            return []  # a kind that has gone or is down is for its own component to report

    def unrecorded(searched: Iterable[tuple[str, str] | Resource]) -> list[Key]:
        found = (obj for objects in each(look, searched, _WIDTH) for obj in objects)
        return sorted(
            {key_of(obj) for obj in found if key_of(obj) not in record.entries and _is_ours(obj, record.name)}
        )

    found = unrecorded(kinds)
    if entries and not found:
        return []
    homes.add(cluster.connection.namespace)
    served = cluster.discovery.available(deadline)[0]
    deletable = [resource for resource in served if {"list", "delete"} <= set(resource.verbs)]
    searched = [resource for resource in deletable if not is_incidental((resource.group, resource.kind))]
    return sorted({*found, *unrecorded(searched)})


def _is_ours(obj: Object, platform: str) -> bool:
    if is_terminating(obj) or not marks.is_stamped(obj, platform):
        return False
    if key_of(obj).group_kind == NAMESPACE:  # it carries no label
        return not (marks.keeping_annotation(obj) or marks.LEFT_TO_OTHERS in annotations_of(obj))
    return marks.is_in_use_by(obj, platform)


def report_unrecorded(context: Context, live: LiveObjects, going: Iterable[str]) -> bool:
    """Name the objects of ours that the record lacks, and say whether there are any. They are never deleted.

    If there are, the record is old, so the recorded `discard` of the components that are `going` is not trusted.
    """
    run, record = context.run, context.record
    found = find_unrecorded(run.cluster, live, record, run.brief())
    keys = [key for key in found if key != namespace_key(record.namespace) and not context.others.claiming(key)]
    if not keys:
        return False
    for key in keys:
        context.result.keep("", key, UNRECORDED)
    run.warn(f"the record of platform {run.name} was lost or is out of date. It lacks {shorten(map(str, keys))}")
    for name in going:
        record.set_settings(name, discard=[])
    return True
