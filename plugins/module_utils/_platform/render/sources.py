# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What the action plugin read for each component, and the refusal of a source that has turned empty."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from ..._errors import InputError
from ..._manifests.reader import Document
from ..model.component import HOOKS

#: The name of the platform's own list of components, which is a source of each component in it.
COMPONENTS = "components"


#: Values by their names, under `outputs` and `generated`.
Values = dict[str, dict[str, Any]]


class SourceFile(NamedTuple):
    """One place that a component's objects or a chart's values come from."""

    #: What the record calls it, which is the same on every machine.
    name: str
    #: What an error calls it.
    place: str
    filled: bool
    #: A chart's values. Without them it falls back to its defaults, which does harm even if nothing is pruned.
    values: bool = False
    #: For an optional entry that is not there: a glob for the names that its files would have in the record.
    missing: str = ""


@dataclass(frozen=True)
class ComponentSources:
    """A component's files, as the action plugin has read them."""

    #: For a disabled component, these hold only what identifies each object.
    documents: list[Document]
    sources: list[SourceFile]
    #: A digest of the sources' names and sizes.
    outline: str
    #: Whether `documents` is surely everything. A disabled component's files may not be readable.
    complete: bool
    #: The task files, by the key that names them.
    task_files: dict[str, str]
    #: All that was read, for the chart and the patches.
    given: dict[str, Any]
    #: The `outputs` and the `generated` values that its templates have used.
    values: Values = field(default_factory=dict)

    @property
    def uses_values(self) -> bool:
        """Whether its templates read `slipway_outputs` or `slipway_generated`."""
        return bool(self.given.get("outputs") or self.given.get("generated"))

    @property
    def failure(self) -> str:
        """Why a template could not be rendered with these values, although it may be with others."""
        return str(self.given.get("failure", ""))

    @classmethod
    def unpack(cls, given: dict[str, Any]) -> ComponentSources:
        return cls(
            [Document(*document) for document in given.get("documents", [])],
            [SourceFile(*source) for source in given.get("sources", [])],
            given.get("outline", ""),
            bool(given.get("complete") and not given.get("unreadable")),
            {key: given[key] for key in HOOKS if key in given},
            given,
        )


def refuse_emptied(component: str, sources: Sequence[SourceFile], filled: Collection[str] | None, prunes: bool) -> None:
    """`filled` names the sources that were not empty at the last install. None means that the record does not say."""
    gone = set(filled or ()) - {source.name for source in sources}
    for source in sources:
        if source.filled:
            continue
        was_filled = filled is not None and source.name in filled
        # The entry may have become optional only now, so that the record knows its files and not the entry.
        was_filled |= any(fnmatchcase(name.rstrip("/"), source.missing) for name in gone)
        if (was_filled and (prunes or source.values)) or (filled is None and prunes):
            harm = "the chart would fall back to its defaults" if source.values else "what it held would be pruned"
            if source.missing:
                raise InputError(
                    f"component {component}: the optional {source.place} is gone, so it counts as a source that has "
                    f"turned empty, and {harm}. Nothing was changed. If that is meant, remove it from the component, "
                    "or install once with `{}` as all that the file holds"
                )
            raise InputError(
                f"component {component}: {source.place} has turned empty, and {harm}. Nothing was changed. "
                "If that is meant, remove it from the component, or set `state: absent` on the whole component"
            )
