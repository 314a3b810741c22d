# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a chart's hooks say of themselves: their events, their order and their delete policies. It is pure."""

from __future__ import annotations

import base64
import gzip
import json
from contextlib import suppress

from ..._client.objects import Key, Object, annotations_of, key_of
from ..._redaction import masked
from ..model.fields import digest
from ..model.stages import stage_of

HOOK_ANNOTATION = "helm.sh/hook"
DELETE_EVENTS = ("pre-delete", "post-delete")
_STORE_TYPE = "slipway.dev/delete-hooks.v1"


def events_of(body: Object) -> set[str]:
    return _listed(body, HOOK_ANNOTATION)


def weight_of(body: Object) -> int:
    text = str(annotations_of(body).get("helm.sh/hook-weight", "")).strip()
    return int(text) if text.removeprefix("-").removeprefix("+").isdecimal() else 0


def due(hooks: list[Object], *events: str) -> list[Object]:
    """In Helm's order: by weight, then kind, then name."""

    def rank(body: Object) -> tuple[int, int, str]:
        return weight_of(body), stage_of(key_of(body), ()), key_of(body).name

    return sorted((body for body in hooks if events_of(body) & set(events)), key=rank)


def hooks_digest(hooks: list[Object]) -> str:
    return digest([masked(body) for body in hooks])


def store_of(hooks: list[Object], key: Key) -> Object:
    """The Secret that keeps delete hooks for when the chart is no longer at hand. They may hold Secrets themselves."""
    data = {"hooks": base64.b64encode(gzip.compress(json.dumps(hooks).encode(), mtime=0)).decode()}
    metadata = {"name": key.name, "namespace": key.namespace}
    return {"apiVersion": "v1", "kind": "Secret", "type": _STORE_TYPE, "metadata": metadata, "data": data}


def hooks_in(store: Object | None, recorded_digest: str) -> list[Object] | None:
    """The hooks in such a Secret, if they are the very ones whose digest the record has."""
    with suppress(KeyError, ValueError, OSError, EOFError, AttributeError):
        hooks: list[Object] = json.loads(gzip.decompress(base64.b64decode((store or {})["data"]["hooks"])))
        return hooks if hooks_digest(hooks) == recorded_digest else None
    return None


def policies_of(body: Object) -> set[str]:
    if not events_of(body):
        return set()
    return _listed(body, "helm.sh/hook-delete-policy") or {"before-hook-creation"}


def _listed(body: Object, annotation: str) -> set[str]:
    return {word.strip().lower() for word in str(annotations_of(body).get(annotation, "")).split(",")} - {""}
