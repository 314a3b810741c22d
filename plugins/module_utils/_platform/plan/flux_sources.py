# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Refuses to take an object from Flux while Flux would take it back, or delete it."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ..._client.errors import Forbidden
from ..._client.objects import Key, Object, key_of
from ..._errors import SlipwayError
from ..._values import shorten
from ..._waiting.kinds import resource_or_none
from ..model import flux
from ..run import Run

_COMMANDS = {flux.KUSTOMIZATION: "kustomization", flux.HELM_RELEASE: "helmrelease"}


def read_source(run: Run, source: flux.Source) -> Object | None:
    """None if it has gone, or Flux has."""

    def read() -> Object | None:
        try:
            resource = resource_or_none(run.cluster, source.api_version, source.kind, run.brief())
            return run.cluster.get(resource, source.namespace, source.name, run.brief()) if resource else None
        except Forbidden as error:
            raise SlipwayError(f"Flux's {source} may still manage it, and that cannot be checked: {error}") from error

    return run.cached(("flux", *source), read)


def refuse_managed(run: Run, live: Object) -> None:
    for source in flux.sources_of(live):
        if not (found := read_source(run, source)):
            continue
        command = f"`flux suspend {_COMMANDS[source.kind]} {source.name} -n {source.namespace}`"
        if flux.manages(found, key_of(live)):
            raise SlipwayError(f"Flux's {source} still manages it. Suspend that first, with {command}")
        if flux.is_suspended(found) and flux.is_suspended_by_kubectl(found) and (parent := _manager_of(run, found)):
            raise SlipwayError(
                f"Flux's {source} was suspended with kubectl, which {parent} will undo. Set `suspend: true` in Git"
            )


def _manager_of(run: Run, obj: Object) -> flux.Source | None:
    """The Kustomization that still applies a Flux object."""
    for source in flux.sources_of(obj):
        found = read_source(run, source) if source.kind == flux.KUSTOMIZATION else None
        if found and flux.manages(found, key_of(obj)):
            return source
    return None


def notes_on_the_rest(run: Run, adopted: Iterable[Object], ours: Collection[Key]) -> list[str]:
    """Names what the adopted objects' Kustomizations have besides. That stays, as it may be moved later."""
    notes = []
    for source in sorted({source for live in adopted for source in flux.sources_of(live)}):
        found = read_source(run, source) if source.kind == flux.KUSTOMIZATION else None
        inventory = flux.inventory_of(found) if found and flux.is_suspended(found) else []
        if rest := [str(key) for key in inventory if key not in ours]:
            notes.append(f"Flux's {source} also has objects that this platform lacks, which stay: {shorten(rest, 10)}")
    return notes
