# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Everything that is needed to reach one server."""

from __future__ import annotations

from dataclasses import dataclass, field

from .credentials import Credentials


@dataclass(frozen=True)
class Connection:
    server: str
    origin: str
    credentials: Credentials
    namespace: str = "default"
    ca: bytes = field(default=b"", repr=False)
    verify: bool = True
    server_name: str = ""
    proxy: str = field(default="", repr=False)
    proxy_headers: dict[str, str] = field(default_factory=dict, repr=False)
    impersonate_user: str = ""
    impersonate_groups: tuple[str, ...] = ()
    #: The context of the kubeconfig, if the server comes from one.
    name: str = ""
