# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A release's manifest: from helm's text to objects, and back. It is pure."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Protocol

from ..._client.objects import Object, annotations_of, dig, key_of
from ..._manifests.reader import Document, flatten, read_as_helm
from ..model import marks
from ..model.kinds import JOB, POD
from ..model.marks import HOOK_ANNOTATION
from ..model.yaml_text import as_yaml
from .hooks import (
    LOG_ANNOTATION,
    NAME_OF_HOOK,
    POLICY_ANNOTATION,
    WEIGHT_ANNOTATION,
    events_of,
    hook_name,
    weight_of,
    words_of,
)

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


class Parsed(Protocol):
    """The YAML documents of each piece of text that has been read. Most pieces are the same in the next rendering."""

    def get(self, digest: str, /) -> Any: ...

    def __setitem__(self, digest: str, documents: Any, /) -> None: ...


def parse_file(data: bytes, path: str, parsed: Parsed) -> list[Document]:
    """The objects in a chart's file that is no template."""
    return [document for content, place in _read_once(data, path, parsed) for document in flatten(content, place)]


def parse_release(release: dict[str, Any], parsed: Parsed) -> Rendering:
    """helm has decided what is a hook, and has listed its events, its weight and its policies."""
    documents = [
        document
        for source, text in _pieces(release.get("manifest") or "")
        for content, place in _read(source, text, parsed)
        for document in flatten(content, place)
    ]
    hooks = [
        hook
        for entry in release.get("hooks") or []
        if not _is_test(entry)
        for content, place in _read(entry["path"], entry["manifest"], parsed)
        for hook in _objects_of_hook(entry, content, place)
    ]
    return Rendering(documents, hooks, release)


def parse_template(text: str, parsed: Parsed) -> Rendering:
    """`helm template` prints the hooks among the rest. A document, even a List, is one by its own annotation."""
    rendering = Rendering([], [], None)
    for source, piece in _pieces(text):
        for content, place in _read(source, piece, parsed):
            annotations = dig(content, "metadata", "annotations")
            if not (isinstance(annotations, dict) and HOOK_ANNOTATION in annotations):
                rendering.documents.extend(flatten(content, place))
            elif not _is_test(entry := _decisions_on(content)):
                rendering.hooks.extend(_objects_of_hook(entry, content, place))
    return rendering


def _pieces(text: str) -> list[tuple[str, str]]:
    first, *rest = re.split(r"---(?<![^\n]---)\n# Source: (.*)\n", text)  # `^` would be ten times as slow
    return [("the chart", first), *zip(rest[::2], rest[1::2], strict=True)]


def _read(source: str, text: str, parsed: Parsed) -> list[tuple[Any, str]]:
    return _read_once(text, f"{_PLACE}{source}", parsed)


def _read_once(text: bytes | str, source: str, parsed: Parsed) -> list[tuple[Any, str]]:
    data = text if isinstance(text, bytes) else text.encode(errors="surrogatepass")
    digest = hashlib.sha256(json.dumps(source).encode() + data).hexdigest()
    documents: list[tuple[Any, str]] | None = parsed.get(digest)
    if documents is None:
        documents = parsed[digest] = read_as_helm(text, source)
    return documents


def _objects_of_hook(entry: Mapping[str, Any], content: Any, place: str) -> list[Document]:
    """Helm makes all items of a List before it waits for one, so those that run come last."""
    objects = sorted(flatten(_named(content), place), key=lambda item: key_of(item.body).group_kind in (JOB, POD))
    return [Document(_with_decisions(item.body, entry), item.place) for item in objects]


def _named(hook: Any) -> Any:
    """A hook may have `generateName`. It gets a fixed name, so that the next run finds it again."""
    metadata = dict(dig(hook, "metadata") or {})
    if metadata.get("name") or not (prefix := metadata.pop("generateName", None)):
        return hook
    return {**hook, "metadata": {**metadata, "name": f"{prefix}hook"}}


def _with_decisions(body: Object, entry: Mapping[str, Any]) -> Object:
    """The object with annotations that say what helm has decided, where its own say something else."""
    if not isinstance(body["metadata"].get("annotations") or {}, dict):
        return body  # it is refused later, with its place
    own, annotations = _decisions_on(body), {}
    for field, annotation in (("events", HOOK_ANNOTATION), ("delete_policies", POLICY_ANNOTATION)):
        decided = set(entry.get(field) or ()) - {""}
        if decided - _TEST_EVENTS != set(own[field]) - _TEST_EVENTS:
            annotations[annotation] = ",".join(sorted(decided))
    for field, annotation, default in (("weight", WEIGHT_ANNOTATION, 0), ("name", NAME_OF_HOOK, "")):
        if entry.get(field, default) != own[field]:
            annotations[annotation] = str(entry.get(field, default))
    return marks.with_marks(body, {}, annotations) if annotations else body


def _decisions_on(body: Object) -> dict[str, Any]:
    """What Helm makes of a hook's annotations, in the fields of a release."""
    return {
        "name": hook_name(body),
        "events": sorted(events_of(body)),
        "weight": weight_of(body),
        "delete_policies": sorted(words_of(body, POLICY_ANNOTATION)),
        "output_log_policies": sorted(words_of(body, LOG_ANNOTATION)),
    }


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
    return "".join(
        f"---\n# Source: {_source_of(document)}\n{_text(_as_no_hook(document.body))}" for document in documents
    )


def _as_no_hook(body: Object) -> Object:
    """An item of a List may have a hook's annotation. Outside of a List, `helm uninstall` would pass it over."""
    return {"apiVersion": "v1", "kind": "List", "items": [body]} if HOOK_ANNOTATION in annotations_of(body) else body


def hook_entry(body: Object) -> Mapping[str, Any]:
    """A hook as a release lists it."""
    return {**_decisions_on(body), "kind": body["kind"], "path": "", "manifest": _text(body)}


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
