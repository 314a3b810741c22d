# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Refuses a host that has no `slipway_connection` among hosts that have one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError

from ....module_utils._errors import InputError
from .ledger import Ledger

_NAME = "slipway_connection"


class MissingConnection(InputError):
    """The host's values would land on whichever cluster the environment names."""


def refuse_missing_connection(task: Any, variables: Mapping[str, Any]) -> None:
    """For a host that has none. One that only stands for a cluster is compared with the whole inventory."""
    host = str(variables["inventory_hostname"])
    is_local = str(variables.get("ansible_connection")).rpartition(".")[2] == "local"
    scope = "inventory" if is_local and host not in constants.LOCALHOST else "play"
    hosts = variables["groups"]["all"] if scope == "inventory" else variables["ansible_play_hosts_all"]
    if len(hosts) < 2:
        return
    # If no host has one, each would otherwise look at all the others.
    ledger = Ledger.of_play(task)
    if (other := ledger.get("connected", scope)) is None:
        other = next((str(name) for name in hosts if _has_connection(variables["hostvars"][name])), "")
        ledger.put("connected", scope, other)
    if other:
        raise MissingConnection(
            f"host {host} has no `{_NAME}`, although {other} has one, so it would use the environment's cluster. "
            "Nothing was changed",
            advice=f"Set `{_NAME}` for {host}, or for its whole group.",
        )


def _has_connection(variables: Mapping[str, Any]) -> bool:
    try:
        return _NAME in variables and bool(variables[_NAME])
    except AnsibleError:  # it has one, which only its own tasks can template
        return True
