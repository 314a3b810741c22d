# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A release's manifest: from helm's text to objects, and back. It is pure."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ..._client.objects import Object, annotations_of, key_of
from ..._manifests.reader import Document, read_objects
from ..model import marks
from ..model.yaml_text import as_yaml
from .hooks import HOOK_ANNOTATION, events_of, weight_of

NAME_ANNOTATION, NAMESPACE_ANNOTATION = "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"
_PLACE = "rendered "
_TEST_EVENTS = {"test", "test-success", "test-failure"}


class Rendering(NamedTuple):
    """What a chart gives, apart from its folder crds/."""

    documents: list[Document]
    hooks: list[Document]
    #: The release as helm has made it. None if the chart was rendered offline.
    release: dict[str, Any] | None


def bodies_of(rendering: Rendering) -> list[Object]:
    return [document.body for document in [*rendering.documents, *rendering.hooks]]


#: The objects of each piece of text that has been read. Most pieces are the same in a chart's next rendering.
Parsed = dict[tuple[str, str], list[Document]]


def parse_release(release: dict[str, Any], parsed: Parsed) -> Rendering:
    hooks = [(hook["path"], hook["manifest"]) for hook in release.get("hooks") or [] if not _is_test(hook)]
    return _parse([*_pieces(release.get("manifest") or ""), *hooks], release, parsed)


def parse_template(text: str, parsed: Parsed) -> Rendering:
    return _parse(_pieces(text), None, parsed)


def _pieces(text: str) -> list[tuple[str, str]]:
    first, *rest = re.split(r"---(?<![^\n]---)\n# Source: (.*)\n", text)  # `^` would be ten times as slow
    return [("the chart", first), *zip(rest[::2], rest[1::2], strict=True)]


def _parse(pieces: Iterable[tuple[str, str]], release: dict[str, Any] | None, parsed: Parsed) -> Rendering:
    found = []
    for source, text in pieces:
        if (source, text) not in parsed:
            parsed[source, text] = read_objects(text, f"{_PLACE}{source}", lenient=True)
        found += parsed[source, text]
    documents = [document for document in found if HOOK_ANNOTATION not in annotations_of(document.body)]
    return Rendering(documents, [document for document in found if events_of(document.body) - _TEST_EVENTS], release)


def _is_test(hook: Mapping[str, Any]) -> bool:
    """Whether a release's hook runs only for `helm test`. Its text is not read, since it need not be a valid object."""
    return set(hook.get("events") or ()) <= _TEST_EVENTS


def with_helms_marks(obj: Object, release: str, namespace: str) -> Object:
    """The object with the label and the annotations without which helm refuses to change it."""
    if not all(isinstance(obj["metadata"].get(section) or {}, dict) for section in ("labels", "annotations")):
        return obj  # it is refused later, with its place
    annotations = {NAME_ANNOTATION: release, NAMESPACE_ANNOTATION: namespace}
    if marks.has_helms_policy(obj):  # `helm upgrade` knows only this spelling, although `helm uninstall` takes any
        annotations[marks.HELM_POLICY] = "keep"
    return marks.with_marks(obj, {"app.kubernetes.io/managed-by": "Helm"}, annotations)


def is_of_release(obj: Object, release: str, namespace: str) -> bool:
    return {NAME_ANNOTATION: release, NAMESPACE_ANNOTATION: namespace}.items() <= annotations_of(obj).items()


def manifest_text(documents: Iterable[Document]) -> str:
    return "".join(f"---\n# Source: {_source_of(document)}\n{_text(document.body)}" for document in documents)


def hook_entry(body: Object) -> Mapping[str, Any]:
    """A hook as a release lists it."""
    notes = annotations_of(body)
    policies = [word.strip() for word in notes.get("helm.sh/hook-delete-policy", "").split(",") if word.strip()]
    about = {"name": key_of(body).name, "kind": body["kind"], "path": "", "manifest": _text(body)}
    return {**about, "events": sorted(events_of(body)), "weight": weight_of(body), "delete_policies": policies}


def with_hooks(release: dict[str, Any], hooks: Iterable[Document]) -> dict[str, Any]:
    """A release with these in the place of its hooks. Its tests stay."""
    tests = [hook for hook in release.get("hooks") or [] if _is_test(hook)]
    return {**release, "hooks": [*({**hook_entry(hook.body), "path": _source_of(hook)} for hook in hooks), *tests]}


def _source_of(document: Document) -> str:
    return document.place.removeprefix(_PLACE).partition(":")[0]


def _text(body: Object) -> str:
    """PyYAML writes a CRD slowly, and JSON is YAML too."""
    text = json.dumps(body)
    return f"{text}\n" if len(text) > 50_000 and text.isascii() and "\\ud" not in text else as_yaml(body)
