# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What the rules ask about a cluster. A live cluster can answer, or a capture of one, or nothing."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Protocol

from ..._client.objects import Key, Object, annotations_of, dig, key_of

#: Stands for the class of a claim that names none.
DEFAULT_CLASS = ""
_IS_DEFAULT = ("storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class")


class Existing(Protocol):
    """What a cluster has. Each answer is None where that cannot be told."""

    def has(self, key: Key) -> bool | None: ...

    def serves(self, group: str, kind: str) -> bool | None: ...

    def entries_of(self, key: Key) -> Collection[str] | None:
        """The keys of a ConfigMap or a Secret, which are none if it does not exist."""

    def storage_classes(self) -> Collection[str] | None:
        """The names that a claim can ask for, as `classes_offered` gives them."""


class NothingKnown:
    """The answers where there is neither a cluster nor a capture."""

    def has(self, key: Key) -> None:
        return None

    def serves(self, group: str, kind: str) -> None:
        return None

    def entries_of(self, key: Key) -> None:
        return None

    def storage_classes(self) -> None:
        return None


def classes_offered(classes: Iterable[Object], volumes: Iterable[Object]) -> set[str]:
    """A claim can bind to a PersistentVolume of its class, although no StorageClass has that name."""
    offered = {str(dig(volume, "spec", "storageClassName") or DEFAULT_CLASS) for volume in volumes}
    for storage_class in classes:
        offered.add(key_of(storage_class).name)
        if any(annotations_of(storage_class).get(name) == "true" for name in _IS_DEFAULT):
            offered.add(DEFAULT_CLASS)
    return offered
