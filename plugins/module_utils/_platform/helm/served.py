# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Asks which of a chart's kinds the cluster serves now, in as few round trips as possible."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from contextlib import suppress

from ..._client.discovery import Resource
from ..._client.errors import KindMissing, Unavailable
from ..render.tools import VersionKind
from ..run import Run


def served(run: Run, kinds: Iterable[VersionKind]) -> dict[VersionKind, Resource]:
    """The API versions are asked side by side, and each only once. One that is down serves nothing."""
    wanted, found = set(kinds), {}

    def ask(api_version: str) -> None:
        listed: Collection[str] | None = None
        with suppress(Unavailable):
            for kind in sorted(kind for version, kind in wanted if version == api_version):
                try:
                    if listed is None or kind in listed:
                        found[api_version, kind] = run.cluster.resource(api_version, kind, run.brief().within(0))
                except KindMissing as error:
                    listed = error.served

    run.each(ask, {api_version for api_version, _kind in wanted})
    return found


def all_served(run: Run, kinds: Iterable[VersionKind]) -> bool:
    wanted = set(kinds)
    return served(run, wanted).keys() == wanted
