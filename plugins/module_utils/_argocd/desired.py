# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""From the options of the module `application` to the object that is wanted. Pure."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

from .._client.objects import Object, annotations_of, key_of, labels_of
from .._errors import InputError
from .._manifests.reader import read_objects
from .._values import require_mapping
from .changes import (
    REQUESTS,
    cascade_of,
    finalizers_of,
    is_resources_finalizer,
    with_cascade,
    with_entries,
    with_metadata,
    with_refresh,
    with_spec,
)
from .kinds import API_VERSION, APPLICATIONS, DEFAULT_NAMESPACE
from .patches import patched
from .rules.application_spec import canonical
from .validation import check_spec, unfamiliar_fields

_TOP_LEVEL = ("apiVersion", "kind", "metadata", "spec", "status", "operation")
_DECLARED = ("name", "namespace", "labels", "annotations", "finalizers", "ownerReferences")
# What an export from a cluster holds besides.
_SERVER_SET = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink")
_CONSUMED_ANNOTATIONS = (*REQUESTS, "kubectl.kubernetes.io/last-applied-configuration")
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")


def declared(options: Mapping[str, Any], warn: Callable[[str], None]) -> Object:
    """The Application as the task describes it. A label or annotation of None is to be removed."""
    definition = {} if options["definition"] is None else _definition(options["definition"], warn)
    metadata = require_mapping(definition.get("metadata", {}), (*_DECLARED, *_SERVER_SET), "definition: metadata")
    for field in ("name", "namespace"):
        if options[field] and metadata.setdefault(field, options[field]) != options[field]:
            raise InputError(f"`{field}` is {options[field]}, but the definition says {metadata[field]}")
    metadata.setdefault("namespace", DEFAULT_NAMESPACE)
    for field in ("name", "namespace"):
        if not isinstance(metadata.get(field), str) or not _NAME.fullmatch(metadata[field]):
            raise InputError(f"`{field}` must be lower-case letters, digits, '-' and '.', not {metadata.get(field)!r}")
    for field in ("labels", "annotations"):
        metadata[field] = _texts(metadata.get(field), field) | _texts(options[field], field)
    for name in _CONSUMED_ANNOTATIONS:
        metadata["annotations"].pop(name, None)
    _check_lists(metadata, "definition")
    return {
        "apiVersion": API_VERSION,
        "kind": APPLICATIONS.kind,
        "metadata": {field: metadata[field] for field in _DECLARED if field in metadata},
        "spec": definition.get("spec", options["spec"]),
    }


def chosen_cascade(desired: Object, options: Mapping[str, Any]) -> str | None:
    """None leaves the decision to the finalizers on the cluster. A deletion takes none from the definition."""
    implied = cascade_of(desired) if options["state"] == "present" else "none"
    return options["cascade"] or (None if implied == "none" else implied)


def as_new(desired: Object, cascade: str | None) -> Object:
    key = key_of(desired)
    bare = {**desired, "metadata": {"name": key.name, "namespace": key.namespace}}
    return _with_declared_metadata({**bare, "spec": canonical(desired["spec"], for_writing=True)}, desired, cascade)


def as_updated(live: Object, desired: Object, cascade: str | None, stamp: str) -> Object:
    return with_spec(_with_declared_metadata(live, desired, cascade), desired, stamp)


def as_patched(live: Object, patch: list[Any] | Object, desired: Object, cascade: str | None, stamp: str) -> Object:
    result = patched(live, patch)
    if not isinstance(result, dict) or not isinstance(result.get("metadata"), dict):
        raise InputError("patch: the result must be an object with metadata")
    require_mapping(result, _TOP_LEVEL, "patch")
    for field in ("name", "namespace", "uid", "resourceVersion"):
        if result["metadata"].get(field) != live["metadata"].get(field):
            raise InputError(f"patch: metadata.{field} is {live['metadata'].get(field)} and cannot be changed")
    if (result.get("apiVersion"), result.get("kind")) != (live["apiVersion"], live["kind"]):
        raise InputError("patch: apiVersion and kind cannot be changed")
    emptied = [field for field, value in result["metadata"].items() if value is None]
    result = with_metadata(result, **dict.fromkeys(emptied))
    _check_lists(result["metadata"], "patch")
    for field in ("labels", "annotations"):
        result = with_metadata(result, **{field: _texts(result["metadata"].get(field), field)})
    # A spec that is invalid already must not stand in the way of a new label, or of removing a finalizer.
    if result.get("spec") != live.get("spec"):
        check_spec(result.get("spec"), str(key_of(live)))
    rest = _with_declared_metadata({**result, "spec": live["spec"]}, desired, cascade)
    if unfamiliar_fields(result["spec"]).keys() - unfamiliar_fields(live["spec"]).keys():
        # These are for the server to judge.
        return with_refresh({**rest, "spec": canonical(result["spec"], for_writing=True)}, stamp)
    return with_spec(rest, result, stamp)


def _with_declared_metadata(obj: Object, desired: Object, cascade: str | None) -> Object:
    obj = with_entries(with_entries(obj, "labels", labels_of(desired)), "annotations", annotations_of(desired))
    others = [name for name in finalizers_of(desired) if not is_resources_finalizer(name)]
    owners = [*obj["metadata"].get("ownerReferences", []), *desired["metadata"].get("ownerReferences", [])]
    obj = with_metadata(
        obj,
        finalizers=list(dict.fromkeys([*finalizers_of(obj), *others])),
        ownerReferences=list({owner.get("uid"): owner for owner in owners}.values()),
    )
    return with_cascade(obj, cascade) if cascade else obj


def _definition(given: Any, warn: Callable[[str], None]) -> Object:
    if isinstance(given, str):
        documents = read_objects(given, "definition")
        if len(documents) != 1:
            raise InputError(f"definition: expected one Application, but found {len(documents)} objects")
        given = documents[0].body
    definition = require_mapping(given, _TOP_LEVEL, "definition")
    found = definition.get("apiVersion", API_VERSION), definition.get("kind", APPLICATIONS.kind)
    if found != (API_VERSION, APPLICATIONS.kind):
        raise InputError(f"definition: expected an Application of {API_VERSION}, not {found[1]} of {found[0]}")
    if "operation" in definition:
        warn("the definition's `operation` is ignored, as it would sync on every run; use slipway.k8s.application_sync")
    return definition


def _check_lists(metadata: Object, where: str) -> None:
    for field, kind in (("finalizers", str), ("ownerReferences", dict)):
        given = metadata.get(field, [])
        if not isinstance(given, list) or not all(isinstance(item, kind) for item in given):
            raise InputError(f"{where}: metadata.{field} must be a list of {'names' if kind is str else 'mappings'}")


def _texts(entries: Any, field: str) -> dict[str, str | None]:
    """Whole numbers and booleans become text. A number such as 1.10 has lost its spelling by now."""
    if not isinstance(entries, dict | None):
        raise InputError(f"{field} must be a mapping")
    texts: dict[str, str | None] = {}
    for name, value in (entries or {}).items():
        if not isinstance(value, str | int | None):
            raise InputError(f"{field}: the value of {name} must be text; put it in quotes")
        texts[name] = str(value).lower() if isinstance(value, int) else value
    return texts
