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
        self._tools, self._component, given = tools, state.platform.components[name], state.sources[name].given
        self._namespace = self._component.namespace or default_namespace
        self._patches = [Patch(*it) for it in given.get("patches", [])]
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
        return [it for number, it in enumerate(self._patches) if number not in self._matched]

    def apply(self, documents: Sequence[Document]) -> list[Document]:
        if self.is_idle:
            return list(documents)
        kept = [it for it in documents if not self._is_excluded(it)]
        if self._patches and kept:
            for document in kept:
                self._tools.redactor.add_secret(document.body)
            key = digest([[(it.body, it.place) for it in kept], self._patches, self._namespace])
            kept, matched = self._tools.cached(key, lambda: patched(self._tools, kept, self._patches, self._namespace))
            self._matched |= matched
        return [self._mirrored(it) for it in kept] if self.mirrors else kept

    def apply_to_shared(self, documents: Sequence[Document]) -> list[Document]:
        """For CRDs that other components may have too."""
        return [RenderedDocument(body=it.body, place=it.place, shared=True) for it in self.apply(documents)]

    def require_matches(self) -> None:
        """Call this once all of the component's documents have been through."""
        for patch in self.unmatched:
            target = ", ".join(f"{key} {value}" for key, value in patch.target.items())
            raise InputError(f"component {self._component.name}: {patch.place} matches no object ({target})")

    def idle_exclusions(self) -> Iterator[str]:
        for rule in (it for it in self._component.exclude if it not in self._excluded):
            subject = " ".join(filter(None, (rule.kind, rule.name)))
            yield f"component {self._component.name}: `exclude` for {subject} matches no object"

    def _is_excluded(self, document: Document) -> bool:
        key = key_of(document.body)
        rules = [it for it in self._component.exclude if it.matches(key.kind, key.name)]
        self._excluded.update(rules)
        return bool(rules)

    def _mirrored(self, document: Document) -> Document:
        pairs = ((mirrored(image, self.mirrors), image) for _keys, image in images_in(document.body))
        self.origins.update(pair for pair in pairs if pair[0] != pair[1])
        return replace(document, body=with_mirrors(document.body, self.mirrors))
