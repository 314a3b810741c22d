# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""All that is known of what earlier versions of Slipway stored. It is pure.

`upgraded` brings a record up to date in memory, as it is read. A revision's manifest and its packs are never
rewritten, so for those this file has functions that read the older layout. history/migration.py moves old packs.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..._client.objects import Key, Object
from ..model.kinds import SECRET
from .format import Entry, Record


def upgraded(record: Record) -> Record:
    """Returns the record as this version would have stored it. Its settings stay, so no approval is outdated."""
    entries = {key: _with_credentials(record, entry) for key, entry in record.entries.items()}
    return replace(record, entries=entries)


def _with_credentials(record: Record, entry: Entry) -> Entry:
    """A chart whose state lacks `drawn` was installed before entries had `credentials`.

    Each key of its Secrets that has a random value then counts as a credential, unless it is a certificate.
    """
    if entry.key.group_kind != SECRET or entry.credentials:
        return entry
    chart = record.extension(entry.component, "chart") or {}
    if chart.get("drawn") is not None:
        return entry
    random_places = {tuple(name): places for name, places in chart.get("random") or []}
    places = random_places.get((*SECRET, entry.key.name), [])
    random_keys = [str(keys[1]) for keys in places if keys[0] in ("data", "stringData")]
    credentials = [name for name in random_keys if not name.endswith(".crt")]
    return entry._replace(credentials=credentials) if credentials else entry


def has_secrets_beside_record(history: Mapping[str, Any]) -> bool:
    """A history of format 1 kept its secrets in other namespaces, so a run cannot be sure to have read them all."""
    return history.get("format") not in (None, 1)


@dataclass(frozen=True)
class SeparatePack:
    """A manifest of format 1 kept the objects that held a secret in packs of their own, one for each namespace."""

    #: The secret texts in its objects and hooks.
    texts: list[str] = field(default_factory=list)
    objects: list[Object] = field(default_factory=list)
    hooks: list[Object] = field(default_factory=list)
    #: The objects that it had, if it can no longer be read.
    lost: list[Key] = field(default_factory=list)


def separate_pack_names(listing: Mapping[str, Any]) -> set[str]:
    """For one component of a manifest. The name is empty where a pack was never stored, for lack of its Namespace."""
    return {group["pack"] or "" for group in listing.get("secret", ())}


def read_separate_packs(listing: Mapping[str, Any], read: Callable[[str], str | None]) -> Iterator[SeparatePack]:
    """For one component of a manifest. `read` returns a pack's text, or None if the pack is missing or damaged."""
    for group in listing.get("secret", ()):
        text = read(group["pack"])
        if text is None:
            yield SeparatePack(lost=[Key(*key) for key in group["keys"]])
        else:
            stored = json.loads(text)
            yield SeparatePack(stored["texts"], stored["objects"], stored["hooks"])


def is_misplaced(pack: Mapping[str, Any], home: str) -> bool:
    """Format 1 had packs in ConfigMaps, and in namespaces other than `home`. One that is half moved counts too."""
    return former_copy(pack) is not None or not pack["secret"] or pack["namespace"] != home


def former_copy(pack: Mapping[str, Any]) -> dict[str, Any] | None:
    """The original of a pack that has been copied beside the record, for as long as that is not deleted."""
    return {**pack, **pack["former"]} if "former" in pack else None
