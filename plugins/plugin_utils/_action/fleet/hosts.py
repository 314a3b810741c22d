# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Refuses a play of the collection's own playbooks that would run on no host."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ansible import context
from ansible.inventory.manager import InventoryManager

from ....module_utils._errors import InputError
from ....module_utils._values import nearest


def require_hosts(pattern: Any, groups: Mapping[str, Sequence[str]], loader: Any, is_single: bool) -> None:
    """`is_single` is for a play that was chosen, when the playbook was read, because only one host matched then."""
    if context.CLIARGS.get("syntax"):
        return
    # A lookup is not given the inventory, so Ansible's own rules for patterns run on a copy of its names.
    inventory = InventoryManager(loader, parse=False)
    for group, hosts in groups.items():
        inventory.add_group(group)
        for host in hosts:
            inventory.add_host(host, group=group)
    if not (matched := inventory.get_hosts(pattern)):
        match = nearest(pattern, [*groups, *groups.get("all", ())])
        hint = f"; did you mean '{match}'?" if match and match != pattern else ". Name your inventory with -i"
        raise InputError(f"`slipway_hosts` is {pattern}, which matches no host{hint}")
    inventory.subset(limit := context.CLIARGS.get("subset"))
    if not inventory.get_hosts(pattern):
        raise InputError(f"--limit {limit} leaves none of the hosts of `slipway_hosts`, which is {pattern}")
    if is_single and len(matched) > 1:
        raise InputError(
            "`slipway_hosts` matches several hosts, so it must be given with -e. Ansible reads the playbook before it "
            "knows any other variable, and has left out the checks that a fleet needs"
        )
