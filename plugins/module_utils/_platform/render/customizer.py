# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A component's `exclude`, `patches` and `image_mirrors`, in that order, on whatever its sources give."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..._client.objects import key_of
from ..._errors import InputError
from ..._manifests.reader import Document
from ..model.component import Rule
from ..model.fields import digest
from ..model.patches import Patch
from .images import images_in, mirrored, with_mirrors
from .kustomize import patched
from .objects import RenderedDocument
from .state import DesiredState
from .tools import Tools


class Customizer:
    """Changes one component's documents, and remembers which of its patches and exclusions have matched."""

    def __init__(self, tools: Tools, state: DesiredState, name: str, default_namespace: str) -> None:
        given = state.sources[name].given
        self._tools = tools
        self._component = state.platform.components[name]
        self._namespace = self._component.namespace or default_namespace
        self._patches = [Patch(*patch) for patch in given.get("patches", [])]
        self.mirrors = {**state.platform.image_mirrors, **given.get("image_mirrors", {})}
        self._matched: set[int] = set()
        self._excluded: set[Rule] = set()
        #: For each image that a mirror has, the name that it had before.
        self.origins: dict[str, str] = {}

    @property
    def is_idle(self) -> bool:
        return not (self._patches or self.mirrors or self._component.exclude)

    @property
    def unmatched(self) -> list[Patch]:
        return [patch for number, patch in enumerate(self._patches) if number not in self._matched]

    def apply(self, documents: Sequence[Document]) -> list[Document]:
        if self.is_idle:
            return list(documents)
        kept = [document for document in documents if not self._is_excluded(document)]
        if self._patches and kept:
            for document in kept:
                self._tools.redactor.add_secret(document.body)
            key = digest([[(document.body, document.place) for document in kept], self._patches, self._namespace])
            kept, matched = self._tools.cached(key, lambda: patched(self._tools, kept, self._patches, self._namespace))
            self._matched |= matched
        return [self._mirrored(document) for document in kept] if self.mirrors else kept

    def apply_to_shared(self, documents: Sequence[Document]) -> list[Document]:
        """For a chart's folder crds/, whose CRDs other components may have too."""
        create_only = (self._component.given.get("helm") or {}).get("crds") == "create"
        return [
            RenderedDocument(body=document.body, place=document.place, shared=True, create_only=create_only)
            for document in self.apply(documents)
        ]

    def require_matches(self) -> None:
        """Call this once all of the component's documents have been through."""
        if unmatched := self.unmatched:
            patch = unmatched[0]
            target = ", ".join(f"{key} {value}" for key, value in patch.target.items())
            raise InputError(f"component {self._component.name}: {patch.place} matches no object ({target})")

    def idle_exclusions(self) -> Iterator[str]:
        for rule in self._component.exclude:
            if rule in self._excluded:
                continue
            subject = " ".join(filter(None, (rule.kind, rule.name)))
            yield f"component {self._component.name}: `exclude` for {subject} matches no object"

    def _is_excluded(self, document: Document) -> bool:
        key = key_of(document.body)
        rules = [rule for rule in self._component.exclude if rule.matches(key.kind, key.name)]
        self._excluded.update(rules)
        return bool(rules)

    def _mirrored(self, document: Document) -> Document:
        for _keys, image in images_in(document.body):
            if (on_mirror := mirrored(image, self.mirrors)) != image:
                self.origins[on_mirror] = image
        return replace(document, body=with_mirrors(document.body, self.mirrors))
