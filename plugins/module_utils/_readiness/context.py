# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a verdict may depend on besides the object itself."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Context:
    #: The definition of the object's kind.
    crd: dict[str, Any] | None = None
    #: A claim's StorageClass, or the default one.
    storage_class: dict[str, Any] | None = None
    #: The commit that the object must have deployed, for a kind that deploys from a repository.
    revision: str = ""
    #: The ClusterServiceVersion that a Subscription has installed. Empty if it does not exist, None if it was not read.
    service_version: dict[str, Any] | None = None
    may_read_service_version: bool = True
    #: A Subscription's PackageManifest. Empty if it does not exist, None if it was not read.
    package: dict[str, Any] | None = None
    #: Why the PackageManifest could not be read.
    package_fault: str = ""
    #: The objects that have this one as their owner. None if they were not read.
    owned: list[dict[str, Any]] | None = None
    #: The server's time, in seconds since 1970.
    now: float | None = None
