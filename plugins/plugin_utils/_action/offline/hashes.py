# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Notes what templates hash, so that `render` can tell the checksum of a secret from any other."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ansible.plugins.loader import filter_loader

_HASH_FILTERS = ("hash", "checksum", "sha1", "md5", "to_uuid")


@contextmanager
def noting_hashes() -> Iterator[dict[str, str]]:
    """Gives a mapping that gets each result of a hash filter, with the text that was hashed."""
    hashes: dict[str, str] = {}
    usual_get = filter_loader.get

    def get(name: str, *arguments: Any, **options: Any) -> Any:
        plugin = usual_get(name, *arguments, **options)
        if plugin is not None and name.rpartition(".")[2] in _HASH_FILTERS:
            plugin = copy.copy(plugin)
            plugin._function = _watched(plugin.j2_function, hashes)
        return plugin

    filter_loader.get = get
    try:
        yield hashes
    finally:
        del filter_loader.get


def _watched(hash_filter: Callable[..., Any], hashes: dict[str, str]) -> Callable[..., Any]:
    @functools.wraps(hash_filter)
    def watched(value: Any, *arguments: Any, **options: Any) -> Any:
        result = hash_filter(value, *arguments, **options)
        hashes[str(result)] = str(value)
        return result

    return watched
