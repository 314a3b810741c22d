# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The addresses that stored objects have, including objects from before the pool or from outside its namespaces."""

from __future__ import annotations

import threading

from ....module_utils._client.objects import Object
from .claims import Holder, as_holder
from .interfaces import addresses_of


def summarize(obj: Object) -> Object:
    """A cache's transform. Every Pod of the cluster passes through, so next to nothing is kept."""
    summary = {"metadata": {key: obj["metadata"][key] for key in ("namespace", "name", "uid")}}
    addresses = addresses_of(obj)
    return {**summary, "holder": as_holder(obj), "addresses": addresses} if addresses else summary


class Holders:
    """An index over summaries, by address. Safe to share between threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_address: dict[int, frozenset[Holder]] = {}

    def __contains__(self, address: int) -> bool:
        return address in self._by_address

    def of(self, address: int) -> frozenset[Holder]:
        return self._by_address.get(address, frozenset())

    def update(self, old: Object | None, new: Object | None) -> set[int]:
        """Follow one change in a cache. Returns the addresses that it touches."""
        before, after = old or {}, new or {}
        touched = {*before.get("addresses", ()), *after.get("addresses", ())}
        with self._lock:
            for address in touched:
                # One assignment, so that a reader never sees an address that stays as free for a moment.
                holders = {holder for holder in self.of(address) if holder.uid != (before or after)["metadata"]["uid"]}
                if address in after.get("addresses", ()):
                    holders.add(after["holder"])
                if holders:
                    self._by_address[address] = frozenset(holders)
                else:
                    self._by_address.pop(address, None)
        return touched
