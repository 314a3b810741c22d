# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Makes a capture of a cluster. It only reads, and notes what the account may not list."""

from __future__ import annotations

import base64
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ..._client.deadline import Deadline
from ..._client.discovery import Resource
from ..._client.errors import Forbidden, Unavailable
from ..._client.objects import Object, group_of
from ..._client.reader import ClusterReader, Selection
from ..._invocation import Invocation
from ..._values import counted, parse_duration, shorten
from ..model.capture import Capture, Captured, GroupKind, Unlisted, capture_text
from ..model.captured_fields import AUTOSCALER, KINDS, at_least_replicas, captured
from ..model.kinds import NAMESPACE
from ..parallel import each

OPTIONS: dict[str, dict[str, Any]] = {
    "file": {"type": "str", "required": True},
    "timeout": {"type": "raw", "default": "5m"},
}
_AT_ONCE = 8
_MOST_GAPS = 40
_NO_RIGHT = "the account may not list them"


class _Listed(NamedTuple):
    objects: list[Captured]
    unlisted: list[Unlisted]


def run_capture(invocation: Invocation) -> dict[str, Any]:
    """The module `capture`. Its action plugin takes the file's content from `packed`."""
    capture = capture_cluster(
        invocation.cluster, invocation.deadline(parse_duration(invocation.options["timeout"], "timeout"))
    )
    counts = Counter(obj.key.kind for obj in capture.objects)
    platforms = sorted({obj.platform for obj in capture.objects} - {""})
    report = [
        f"Kubernetes {capture.version}, with {counted(len(capture.apis), 'API version')}",
        f"Captured: {', '.join(f'{count} {kind}' for kind, count in sorted(counts.items())) or 'no objects'}",
        *([f"Marked as installed by: {', '.join(platforms)}"] if platforms else []),
    ]
    if gaps := sorted(capture.unlisted):
        report += ["Not captured:", *(f"  {line}" for line in shorten(map(str, gaps), _MOST_GAPS, "\n").splitlines())]
    return {
        "kube_version": capture.version,
        "counts": dict(sorted(counts.items())),
        "unlisted": [gap._asdict() for gap in gaps],
        "report": report,
        "packed": base64.b64encode(zlib.compress(capture_text(capture).encode(), 1)).decode(),
    }


def capture_cluster(cluster: ClusterReader, deadline: Deadline) -> Capture:
    version = str(cluster.read("/version", deadline).get("gitVersion"))
    apis, down = _read_apis(cluster, deadline)
    # The preferred version of a group comes first, and so it is the last to be entered here.
    served = {(it.group, it.kind): it for resources in reversed(apis.values()) for it in resources}
    namespaces = _list(cluster, served[NAMESPACE], [], deadline)
    names = [obj.key.name for obj in namespaces.objects] or [cluster.connection.namespace]
    kinds = [kind for kind in (*KINDS, AUTOSCALER) if kind in served and kind != NAMESPACE]
    listed = each(lambda kind: _list(cluster, served[kind], names, deadline), kinds, _AT_ONCE)
    by_kind: dict[GroupKind, _Listed] = {NAMESPACE: namespaces, **dict(zip(kinds, listed, strict=True))}
    autoscalers = by_kind.pop(AUTOSCALER, _Listed([], [])).objects
    objects = [obj for found in by_kind.values() for obj in found.objects]
    return Capture(
        version=version,
        apis=apis,
        objects=at_least_replicas(objects, (obj.body for obj in autoscalers)),
        kinds=frozenset(KINDS),
        unlisted=[*down, *(gap for found in by_kind.values() for gap in found.unlisted)],
    )


def _read_apis(cluster: ClusterReader, deadline: Deadline) -> tuple[dict[str, list[Resource]], list[Unlisted]]:
    down: list[Unlisted] = []

    def read(api_version: str) -> list[Resource]:
        group = group_of(api_version)
        try:
            resources = cluster.discovery.kinds_in(api_version, deadline.within(2) if "." in group else deadline)
        except (Forbidden, Unavailable) as error:
            if error.server_message is None or "." not in group:  # the cluster itself is out of reach
                raise
            down.append(Unlisted(group, "", "", f"{api_version} did not tell its kinds"))
            return []
        return list({resource.kind: resource for resource in reversed(resources)}.values())

    versions = [version for group in cluster.discovery.group_versions(deadline).values() for version in group]
    return dict(zip(versions, each(read, versions, _AT_ONCE), strict=True)), down


def _list(cluster: ClusterReader, resource: Resource, namespaces: Sequence[str], deadline: Deadline) -> _Listed:
    """An account that may not list a kind everywhere may still list it in some of the `namespaces`."""
    kind = resource.group, resource.kind
    trim: Callable[[Object], Captured | None] = captured if kind in KINDS else Captured
    names_only = kind in KINDS and KINDS[kind].fields is None

    def within(namespace: str | None) -> list[Captured] | None:
        selection = Selection(namespace, metadata_only=names_only)
        try:
            listing = cluster.list(resource, selection, deadline, transform=lambda obj: {"kept": trim(obj)})
        except Forbidden:
            return None
        return [entry["kept"] for entry in listing.objects if entry["kept"]]

    if (everywhere := within(None)) is not None:
        return _Listed(everywhere, [])
    asked = namespaces if resource.namespaced else []
    found = dict(zip(asked, each(within, asked, _AT_ONCE), strict=True))
    refused = [namespace for namespace, objects in found.items() if objects is None]
    gaps = [Unlisted(*kind, namespace, _NO_RIGHT) for namespace in ([""] if len(refused) == len(asked) else refused)]
    return _Listed([obj for objects in found.values() for obj in objects or []], gaps)
