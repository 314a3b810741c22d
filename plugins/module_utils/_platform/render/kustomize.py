# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Applies patches with the real Kustomize."""

from __future__ import annotations

import json
import os
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Sequence

from ..._client.objects import Key, Object, annotations_of, key_of, with_metadata
from ..._client.private_file import private_file
from ..._errors import InputError
from ..._manifests.reader import Document, read_objects
from ..._redaction import without_quotations
from ..model.fields import outline_of
from ..model.marks import with_marks
from ..model.patches import Patch
from .tools import Tools

_SPECIAL = re.compile("[\\x7f-\\x9f\\u2028\\u2029\\ufeff\\ufffe\\uffff]")
_DAMAGED = re.compile("[\\x7f-\\x9f]")
_MATCHED = "slipway.dev/matched-"


def kustomize_command(host: str) -> list[str]:
    for name, verb in (("kustomize", "build"), ("kubectl", "kustomize")):
        if program := shutil.which(name):
            return [program, verb]
    raise InputError(f"neither the program kustomize nor kubectl is on {host}")


def patched(
    tools: Tools, documents: Sequence[Document], patches: Sequence[Patch], namespace: str
) -> tuple[list[Document], set[int]]:
    """The documents, and the numbers of the patches that have matched. `namespace` is for those that name none."""
    result: dict[int, Document] = dict(enumerate(documents))
    matched: set[int] = set()
    for indexes in _rounds(documents, namespace):
        bodies = {key: _placed(documents[index].body, namespace) for key, index in indexes.items()}
        hits = _matches(tools, list(bodies.values()), patches)
        for key in hits:
            _refuse_control_characters(key, bodies[key])
        after = {key_of(body): body for body in _build(tools, [bodies[key] for key in hits], patches)}
        matched.update(*hits.values())
        if len(matched) < len(patches):  # a patch may be for what an earlier one has made
            matched.update(*_matches(tools, list(after.values()), patches).values())
        renamed = (body for key, body in after.items() if key not in hits)
        for key in hits:
            old = result.pop(indexes[key])
            if body := after.get(key) or next(renamed, None):
                result[indexes[key]] = Document(_unplaced(body, old.body, namespace), old.place)
    return [result[index] for index in sorted(result)], matched


def _rounds(documents: Sequence[Document], namespace: str) -> list[dict[Key, int]]:
    """The indexes of the documents for each run of Kustomize.

    Kustomize takes each name only once, but a chart may have one object as a hook too. That goes into a second run.
    """
    seen = Counter[Key]()
    rounds: dict[int, dict[Key, int]] = {}
    for index, document in enumerate(documents):
        key = key_of(_placed(document.body, namespace))
        rounds.setdefault(seen[key], {})[key] = index
        seen[key] += 1
    return list(rounds.values())


def _refuse_control_characters(key: Key, body: Object) -> None:
    if _DAMAGED.search(json.dumps(body, ensure_ascii=False)):
        raise InputError(f"{key} holds a control character, which kustomize would change. It cannot be patched")


def _placed(body: Object, namespace: str) -> Object:
    return body if body["metadata"].get("namespace") else with_metadata(body, namespace=namespace)


def _unplaced(body: Object, original: Object, namespace: str) -> Object:
    if original["metadata"].get("namespace") or body["metadata"].get("namespace") != namespace:
        return body
    return {**body, "metadata": {key: value for key, value in body["metadata"].items() if key != "namespace"}}


def _matches(tools: Tools, bodies: list[Object], patches: Sequence[Patch]) -> dict[Key, set[int]]:
    """Kustomize says nothing of a target that matches nothing. So it is asked to mark what each target matches."""

    def texts_of(body: Object, section: str) -> dict[str, str]:
        given = body["metadata"].get(section)
        return {name: str(value) for name, value in given.items()} if isinstance(given, dict) else {}

    def outline(body: Object) -> Object:
        annotations = {**texts_of(body, "annotations"), _MATCHED: "none"}
        return with_marks(outline_of(body), texts_of(body, "labels"), annotations)

    def marker(number: int) -> Object:
        return {"op": "add", "path": f"/metadata/annotations/{_MATCHED.replace('/', '~1')}{number}", "value": "yes"}

    markers = [Patch(patch.target, [marker(number)], {}, patch.place) for number, patch in enumerate(patches)]
    found = {
        key_of(obj): {number for number in range(len(patches)) if f"{_MATCHED}{number}" in annotations_of(obj)}
        for obj in _build(tools, list(map(outline, bodies)), markers)
    }
    return {key: found[key] for key in map(key_of, bodies) if found.get(key)}


def _build(tools: Tools, bodies: list[Object], patches: Sequence[Patch]) -> list[Object]:
    if not bodies:
        return []
    output, errors = _run(tools, bodies, patches)
    if errors:
        # Its message does not say which patch is at fault.
        number = next((last for last in range(len(patches) - 1) if _run(tools, bodies, patches[: last + 1])[1]), -1)
        reason = without_quotations(tools.redactor.text(errors)).strip()[-1000:]
        raise InputError(f"{patches[number].place}: kustomize failed: {reason}")
    return [document.body for document in read_objects(output, "the output of kustomize")]


def _run(tools: Tools, bodies: list[Object], patches: Sequence[Patch]) -> tuple[bytes, str]:
    """Returns Kustomize's output and its errors.

    Objects and patches may hold secrets, so they go into private files, and the folder has nothing but a link.
    """
    command = kustomize_command("the PATH of the host that runs this task, and `patches` need one")
    entries = [{"target": patch.target, "patch": _text(patch.content), "options": patch.options} for patch in patches]
    with private_file("\n---\n".join(map(_text, bodies)).encode()) as resources:
        kustomization = _text({"resources": [resources], "patches": entries, "sortOptions": {"order": "fifo"}})
        with private_file(kustomization.encode()) as path, tempfile.TemporaryDirectory(prefix="slipway-") as folder:
            os.symlink(path, os.path.join(folder, "kustomization.yaml"))
            code, output, errors = tools.run_program(
                [*command, "--load-restrictor=LoadRestrictionsNone", folder], b"", {}
            )
    if not code:
        return output, ""
    return output, errors.decode(errors="replace") or f"exit code {code}"


def _text(value: object) -> str:
    """YAML takes neither JSON's surrogate pairs, nor some characters as they are."""
    return _SPECIAL.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))
