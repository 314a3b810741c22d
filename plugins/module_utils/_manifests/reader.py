# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Turn the bytes of a manifest file into objects, as kubectl does.

An error names the file and the line and never quotes a value, because the file may hold a Secret.
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import Any

from .._errors import InputError
from . import limits
from .json_stream import NotJson, read_json
from .yaml_stream import BrokenYaml, read_yaml

_JSON_START = re.compile(r'\s*\{\s*["/]')
_COMMENT_LINE = re.compile(r"^[ \t]*/[/*]", re.MULTILINE)


@dataclass(frozen=True)
class Document:
    body: dict[str, Any]
    place: str


def read_objects(data: bytes | str, source: str, *, lenient: bool = False) -> list[Document]:
    """Every object in a file, in order, with lists unpacked and empty documents left out.

    `lenient` is for a chart, which its user cannot mend. As in Helm, the last of two equal keys counts.
    """
    return [document for body, line in _read(data, source, lenient) for document in flatten(body, f"{source}:{line}")]


def read_as_helm(data: bytes | str, source: str) -> list[tuple[Any, str]]:
    """Whatever each document holds, with its place. The last of two equal keys counts."""
    return [(body, f"{source}:{line}") for body, line in _read(data, source, True)]


def read_placed(data: bytes | str, source: str) -> list[tuple[Any, str]]:
    """Whatever each document holds, with its place."""
    return [(body, f"{source}:{line}") for body, line in _read(data, source, False)]


def read_documents(data: bytes | str, source: str) -> list[Any]:
    """Whatever each document of a file holds, without the empty ones."""
    return [body for body, _line in _read(data, source, False) if body is not None]


def read_values(data: bytes | str, source: str, *, lenient: bool = False) -> Any:
    """The one document in a file, such as a Chart.yaml. A file with none gives an empty mapping."""
    documents = _read(data, source, lenient)
    if len(documents) > 1:
        raise InputError(f"{source}:{documents[1][1]}: a second document starts here, but the file may hold only one")
    return documents[0][0] if documents else {}


def decode(data: bytes, source: str) -> str:
    """The text of a UTF-8, UTF-16 or UTF-32 file, without byte-order marks."""
    _check_size(data, source)
    encoding = json.detect_encoding(data)
    try:
        return _without_marks(data.decode(encoding))
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
    raise InputError(
        f"{source}:{line}: the text is not valid {encoding.upper().removesuffix('-SIG')}; save the file as UTF-8"
    )


def flatten(body: Any, place: str) -> list[Document]:
    """The checked objects in a document: itself, or the items of a List or of a typed list such as ConfigMapList."""
    kind = body.get("kind") if isinstance(body, dict) else None
    if not (isinstance(kind, str) and kind.endswith("List") and (kind == "List" or "items" in body)):
        check_object(body, place)
        return [Document(body, place)]
    if "items" not in body or not isinstance(body["items"], (list, type(None))):
        raise InputError(f"{place}: a List needs `items`, a list of objects")
    documents = []
    for index, item in enumerate(body["items"] or []):
        # The API server leaves the type out of the items of a typed list.
        if kind != "List" and isinstance(item, dict) and not item.get("kind") and not item.get("apiVersion"):
            item = {**item, "apiVersion": body.get("apiVersion"), "kind": kind.removesuffix("List")}
        documents += flatten(item, f"{place} items[{index}]")
    return documents


def check_object(body: Any, place: str) -> None:
    """Refuse anything that lacks what identifies a Kubernetes object."""
    if not isinstance(body, dict):
        raise InputError(f"{place}: expected a Kubernetes object (a mapping), but found {_describe(body)}")
    for field in ("apiVersion", "kind"):
        _check_text(body.get(field), field, place)
    metadata = body.get("metadata") or {}
    if not isinstance(metadata, dict):
        raise InputError(f"{place}: metadata must be a mapping, but is {_describe(metadata)}")
    if body["apiVersion"].startswith("kustomize.config.k8s.io/"):
        raise InputError(f"{place}: this is Kustomize's own file, not an object; give its folder as `kustomize`")
    if metadata.get("generateName") and not metadata.get("name"):
        raise InputError(
            f"{place}: the object has metadata.generateName but no metadata.name; "
            "it needs a fixed name, so that the next run finds it again"
        )
    _check_text(metadata.get("name"), "metadata.name", place)
    if metadata.get("namespace") not in (None, ""):
        _check_text(metadata["namespace"], "metadata.namespace", place)
    for field in ("name", "namespace"):
        text = metadata.get(field) or ""
        if text in (".", "..") or "/" in text or "%" in text:
            raise InputError(f"{place}: metadata.{field} cannot be '{text}': no name may be dots, or hold / or %")


def _check_text(value: Any, field: str, place: str) -> None:
    if value is None or value == "":
        raise InputError(f"{place}: the object has no {field}")
    if not isinstance(value, str):
        advice = "" if isinstance(value, (dict, list)) else "; put it in quotes"
        raise InputError(f"{place}: {field} must be text, but is {_describe(value)}{advice}")


def _describe(value: Any) -> str:
    names = ((bool, "a boolean"), ((int, float), "a number"), (str, "text"), (list, "a list"), (dict, "a mapping"))
    other = "nothing" if value is None else f"a {type(value).__name__}"
    return next((name for types, name in names if isinstance(value, types)), other)


def _read(data: bytes | str, source: str, lenient: bool) -> list[tuple[Any, int]]:
    _check_size(data, source)
    # libyaml refuses subclasses of str, which is what Ansible's templating returns.
    text = _without_marks(str.__str__(data)) if isinstance(data, str) else decode(data, source)
    return [(body, line) for body, line in _parse(text, source, lenient) if body is not None]


def _parse(text: str, source: str, lenient: bool) -> list[tuple[Any, int]]:
    if not _JSON_START.match(text):
        return read_yaml(text, source, lenient)
    try:
        return read_json(text, source, lenient)
    except NotJson as error:
        as_json = str(error)
    try:
        return read_yaml(text, source, lenient)
    except BrokenYaml:
        if "\n---" in text:
            raise
    raise InputError(f"{as_json}. JSON has no comments" if _COMMENT_LINE.search(text) else as_json)


def _check_size(data: bytes | str, source: str) -> None:
    if len(data) > limits.MAX_BYTES:
        raise InputError(f"{source}: the file is larger than {limits.MAX_BYTES // 2**20} MiB; split it")


def _without_marks(text: str) -> str:
    """Files that were joined with `cat` have a mark at the start of each part."""
    return text.lstrip("\ufeff").replace("\n\ufeff", "\n")
