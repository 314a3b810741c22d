# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a chart's hooks say of themselves: their events, their order and their delete policies. It is pure."""

from __future__ import annotations

import base64
import gzip
import json
import re
from contextlib import suppress

from ..._client.objects import Key, Object, annotations_of
from ..._redaction import masked
from ..model.fields import digest
from ..model.marks import HOOK_ANNOTATION

WEIGHT_ANNOTATION = "helm.sh/hook-weight"
POLICY_ANNOTATION = "helm.sh/hook-delete-policy"
LOG_ANNOTATION = "helm.sh/hook-output-log-policy"
#: Only for an object that Helm knows by another name than its own: an item of a List, or one with `generateName`.
NAME_OF_HOOK = "slipway.dev/hook-name"
DELETE_EVENTS = ("pre-delete", "post-delete")
_STORE_TYPE = "slipway.dev/delete-hooks.v1"


def events_of(body: Object) -> set[str]:
    return words_of(body, HOOK_ANNOTATION)


def weight_of(body: Object) -> int:
    """To Helm, a text that is not exactly a 64-bit integer weighs nothing."""
    text = str(annotations_of(body).get(WEIGHT_ANNOTATION, ""))
    return int(text) if re.fullmatch(r"[-+]?[0-9]{1,40}", text) and -(2**63) <= int(text) < 2**63 else 0


def hook_name(body: Object) -> str:
    """The name by which Helm knows the hook."""
    return str(annotations_of(body).get(NAME_OF_HOOK, body["metadata"].get("name") or ""))


def due(hooks: list[Object], *events: str) -> list[Object]:
    """In Helm's order: by weight, then by name, and then as helm has listed them, which is by kind."""
    wanted = (body for body in hooks if events_of(body) & set(events))
    return sorted(wanted, key=lambda body: (weight_of(body), hook_name(body)))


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
    return words_of(body, POLICY_ANNOTATION) or {"before-hook-creation"}


def words_of(body: Object, annotation: str) -> set[str]:
    return {word.strip().lower() for word in str(annotations_of(body).get(annotation, "")).split(",")} - {""}
