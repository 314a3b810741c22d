# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Loopback ports for programs that are about to start."""

from __future__ import annotations

import os
import random
import socket
from collections.abc import Sequence

from .errors import ControlPlaneError

# Below the ephemeral range, so that no outgoing connection takes a port during a restart.
_PORTS = range(12000, 30000)
_MOST_CLAIMS = 200
_claims: list[int] = []


def free_port(among: Sequence[int] = _PORTS) -> int:
    """A free TCP port. We hold the UDP port of that number, so that no other run picks it before it is in use."""
    for port in random.SystemRandom().sample(among, min(len(among), 200)):
        with socket.socket(type=socket.SOCK_DGRAM) as claim, socket.socket() as probe:
            try:
                claim.bind(("127.0.0.1", port))
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            _claims.append(claim.detach())
        if len(_claims) > _MOST_CLAIMS:
            os.close(_claims.pop(0))
        return port
    raise ControlPlaneError("found no free port on 127.0.0.1")
