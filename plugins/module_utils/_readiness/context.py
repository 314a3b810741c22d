# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a verdict may depend on besides the object itself."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Context:
    """`crd` defines the object's kind. `storage_class` is a claim's class, or the default one.

    `revision` is the commit that an Argo CD Application must have synced. `service_version` is the
    ClusterServiceVersion that a Subscription has installed: empty if it does not exist, and None if nobody asked.
    `package` is its PackageManifest, likewise, and `package_fault` says why that could not be read.

    `applications` are those of an ApplicationSet, if they are known. `now` is the server's time.
    """

    crd: dict[str, Any] | None = None
    storage_class: dict[str, Any] | None = None
    revision: str = ""
    service_version: dict[str, Any] | None = None
    may_read_service_version: bool = True
    package: dict[str, Any] | None = None
    package_fault: str = ""
    applications: list[dict[str, Any]] | None = None
    now: float | None = None
