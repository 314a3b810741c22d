# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""From a document as it was written to the object that we send."""

from __future__ import annotations

import base64
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from ..._client.discovery import Resource
from ..._client.objects import Key, Object, dig, group_of, key_of
from ..._errors import InputError
from ..._manifests.reader import Document
from ..._readiness.rules import is_built_in
from ..._redaction import is_secret
from ..model.component import Component
from ..model.fields import input_digest
from ..model.kinds import CRD, NAMESPACE
from ..model.marks import CREATED_BY, KEEP, LEFT_TO_OTHERS, PLATFORM_LABEL, with_marks

# What `kubectl get -o yaml` adds. Sent back, these would be preconditions or errors.
_EXPORTED = ("resourceVersion", "uid", "creationTimestamp", "generation", "managedFields", "selfLink")
_NOT_OURS_TO_COPY = ("kubectl.kubernetes.io/last-applied-configuration", CREATED_BY, LEFT_TO_OTHERS)


#: A step from an object to an object. It gets the object's place too, for its errors.
Transformation = Callable[[Object, str], Object]


@dataclass(frozen=True)
class RenderedDocument(Document):
    """A document from a chart. Its extra fields are passed on to its DesiredObject."""

    shared: bool = False
    create_only: bool = False
    reclaims: str = ""


@dataclass(frozen=True, eq=False)
class DesiredObject:
    """One object as we want it on the cluster."""

    body: Object
    #: Where it was written, for messages.
    place: str
    #: The paths of `ignore_fields`.
    ignored: list[str]
    #: None while the kind is not served. Until then, the object is taken to be namespaced unless its CRD says not.
    resource: Resource | None
    #: A Namespace from `create_namespace`: made if it is absent, and never changed.
    implicit: bool = False
    #: It is created if it is absent, but not changed: in a rollback, or under `crds: create`.
    create_only: bool = False
    #: A CRD that was written in a chart's folder crds/.
    bundled: bool = False
    #: A CRD that other components may have too. It is `borrowed` in each but the one that the record lists it under.
    shared: bool = False
    borrowed: bool = False
    #: A field manager that has written to it in our place, and whose fields we take back.
    reclaims: str = ""
    #: For an object of which a plan knows only the name: whether it differs from what was last applied.
    unseen_change: bool | None = None

    @cached_property
    def key(self) -> Key:
        return key_of(self.body)

    @property
    def api_version(self) -> str:
        return str(self.body["apiVersion"])

    @cached_property
    def digest(self) -> str:
        return input_digest(self.body, self.ignored)

    @property
    def converts(self) -> bool:
        return self.key.group_kind == CRD and dig(self.body, "spec", "conversion", "strategy") == "Webhook"

    def served_as(self, resource: Resource) -> DesiredObject:
        """The object once its kind is served, which may turn out to have no namespace."""
        metadata = {
            key: value for key, value in self.body["metadata"].items() if resource.namespaced or key != "namespace"
        }
        return replace(self, body={**self.body, "metadata": metadata}, resource=resource)

    def __str__(self) -> str:
        return f"{self.key} ({self.place})"


def finish(
    document: Document,
    component: Component,
    platform: str,
    namespace: str | None,
    resource: Resource | None,
    transformations: Iterable[Transformation],
) -> DesiredObject:
    """`namespace` is for a namespaced object that names none, and None for a cluster-scoped one."""
    body, place = document.body, document.place
    metadata = {key: value for key, value in body["metadata"].items() if key not in _EXPORTED and value is not None}
    given = metadata.pop("namespace", None)
    if namespace:
        metadata["namespace"] = given or namespace
    for section in ("labels", "annotations"):
        if entries := _texts(metadata.pop(section, None), f"{place}: metadata.{section}"):
            metadata[section] = {name: text for name, text in entries.items() if name not in _NOT_OURS_TO_COPY}
    body = {**body, "metadata": metadata}
    if is_built_in(group_of(body["apiVersion"])):
        body.pop("status", None)
    if is_secret(body):
        body = _with_data_only(body, place)
    # A Namespace may be shared, so it cannot carry one platform's name.
    labels = {} if key_of(body).group_kind == NAMESPACE else {PLATFORM_LABEL: platform}
    for transform in transformations:
        body = transform(body, place)
    body = with_marks(body, labels, {KEEP: "true"} if component.keep else {})
    obj = DesiredObject(body, place, component.ignored(key_of(body)), resource)
    if isinstance(document, RenderedDocument):
        bundled = document.shared and obj.key.group_kind == CRD
        create_only = bundled and document.create_only
        return replace(obj, shared=bundled, bundled=bundled, create_only=create_only, reclaims=document.reclaims)
    return obj


def _texts(given: object, where: str) -> dict[str, str]:
    if not isinstance(given, (dict, type(None))):
        raise InputError(f"{where} must be a mapping")
    for name, value in (given or {}).items():
        if not isinstance(value, (str, type(None))):
            raise InputError(f"{where}: the value of '{name}' must be text; put it in quotes")
    return {name: value or "" for name, value in (given or {}).items()}


def _with_data_only(secret: Object, place: str) -> Object:
    """The server turns `stringData` into `data` after noting who owns what, so a removed key would stay for ever."""
    data = {}
    for name, text in _texts(secret.get("data"), f"{place}: data").items():
        try:
            data[name] = base64.b64encode(base64.b64decode("".join(text.split()), validate=True)).decode()
        except ValueError:
            raise InputError(
                f"{place}: data: the value of '{name}' is not base64; for plain text use stringData"
            ) from None
    for name, text in _texts(secret.get("stringData"), f"{place}: stringData").items():
        data[name] = base64.b64encode(text.encode()).decode()
    rest = {key: value for key, value in secret.items() if key not in ("data", "stringData")}
    return {**rest, "data": data} if data else rest
