# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The kinds that a platform may use: those that its own CRDs define, and those that the cluster serves."""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterable

from ..._client.discovery import Resource
from ..._client.errors import KindMissing, Unavailable
from ..._client.objects import Key, Object, dig, group_of
from ..._errors import InputError
from ..._manifests.reader import Document
from ..._readiness.rules import is_built_in
from ..._values import suggestion
from ..model.kinds import CRD
from .objects import DesiredObject
from .tools import Capabilities, VersionKind


def kind_of(body: Object) -> VersionKind:
    return body["apiVersion"], body["kind"]


class Catalog:
    """Tells each document's kind, and refuses one that nothing can ever serve."""

    def __init__(self, capabilities: Capabilities, awaited: Collection[str], names_only: bool = False) -> None:
        """`awaited` has the names of the CRDs that some component has in `wait_for`.

        With `names_only`, the documents have no more than their names, so a CRD among them defines nothing.
        """
        self._names_only = names_only
        self._capabilities, self._awaited = capabilities, awaited
        self._lock = threading.Lock()
        self.defined: dict[VersionKind, Resource] = {}
        self._served: dict[VersionKind, Resource | KindMissing | Unavailable] = {}

    def study(self, documents: Iterable[Document]) -> None:
        """Learn the kinds that these documents define, and ask the capabilities about the others that they use."""
        listed = list(documents)
        for document in listed:
            if (group_of(document.body["apiVersion"]), document.body["kind"]) == CRD and not self._names_only:
                self._define(document)
        kinds = {kind_of(document.body) for document in listed} - self.defined.keys()
        unknown = sorted(kind for kind in kinds if not isinstance(self._served.get(kind), Resource))
        self._served.update(zip(unknown, self._capabilities.resources(unknown), strict=True))

    def resource(self, document: Document, may_appear: bool) -> Resource | None:
        """None for a kind that is not served yet, but that a controller of this platform may still create."""
        api_version, kind = kind_of(document.body)
        found = self.defined.get((api_version, kind)) or self._served[api_version, kind]
        if isinstance(found, Resource):
            if found.kind != kind:
                raise InputError(f"{document.place}: the kind {kind} is spelt {found.kind}")
            return found
        if isinstance(found, Unavailable) or self._names_only:
            return None
        group = group_of(api_version)
        siblings = [resource for resource in self.defined.values() if resource.group == group]
        if versions := [sibling.api_version for sibling in siblings if sibling.kind == kind]:
            raise InputError(f"{document.place}: the platform's CRD serves {kind} only in {', '.join(versions)}")
        sibling_kinds = {sibling.kind for sibling in siblings}
        hint = "" if is_built_in(group) else suggestion(kind, sibling_kinds) or "; no CRD of the platform defines it"
        refusal = f"{document.place}: {found}{hint}"
        if is_built_in(group) or not may_appear:
            raise InputError(refusal)
        is_awaited = any(name.partition(".")[2] == group for name in self._awaited)
        if not is_awaited and any(is_typo(kind, known) for known in [*found.served, *sibling_kinds]):
            raise InputError(f"{refusal}. If a controller brings this kind, put its CRD in a component's `wait_for`")
        return None

    def crd_of(self, obj: DesiredObject) -> Key | None:
        """The platform's own CRD for an object."""
        resource = self.defined.get(kind_of(obj.body))
        return Key(*CRD, "", f"{resource.plural}.{resource.group}") if resource else None

    def _define(self, document: Document) -> None:
        spec = document.body.get("spec")
        group = dig(spec, "group")
        kind = dig(spec, "names", "kind")
        plural = dig(spec, "names", "plural")
        versions = dig(spec, "versions")
        if not (group and kind and plural and isinstance(versions, list)):
            raise InputError(
                f"{document.place}: a CRD needs spec.group, spec.versions, and a kind and plural in spec.names"
            )
        self._capabilities.learn(document.body)
        for version in versions:
            if dig(version, "served"):
                resource = Resource(f"{group}/{version.get('name')}", kind, plural, dig(spec, "scope") != "Cluster")
                with self._lock:  # other threads may be looping over it
                    self.defined = {**self.defined, (resource.api_version, kind): resource}


def is_typo(word: str, meant: str) -> bool:
    """Whether one letter is wrong, missing, extra, or swapped with its neighbour."""
    one, other = word.lower(), meant.lower()
    while one and one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    return other in (one[1:], one[:2][::-1] + one[2:]) or other[1:] in (one, one[1:])
