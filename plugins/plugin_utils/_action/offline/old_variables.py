# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Gives the old version of a platform the group_vars and host_vars of its own checkout."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleError

from ....module_utils._manifests.reader import decode
from ....module_utils._redaction import secrets_in
from ..files import Files, first_existing
from ..platform_file import load_yaml
from ..vault import inline_values


def with_old_variables(files: Files, old_file: str, new_file: str | None) -> Files:
    """Ansible has read those beside the new file. One that a stronger source overrules, such as `-e`, is kept."""
    places = files.places_for_named("files", "vars")
    if not (old_path := first_existing(old_file, places)):
        return files
    new_path = new_file and first_existing(new_file, places)
    old_folder, new_folder = os.path.dirname(old_path), os.path.dirname(new_path) if new_path else os.getcwd()
    if not (old := _variables_in(old_folder, files)):
        return files
    new, now = _variables_in(new_folder, files), files.variables
    stronger = {name: value for name, value in now.items() if name not in new or _differ(new[name], value)}
    # The folder counts as an inventory's, so that its variables are not taken for ones that Ansible has ignored.
    sources = [*now.get("ansible_inventory_sources", ()), old_folder]
    return files.scoped({**old, **stronger, "ansible_inventory_sources": sources})


def _differ(one: Any, other: Any) -> bool:
    try:
        return bool(one != other)
    except AnsibleError:  # a vaulted value that this run cannot open, which is an error only where it is used
        return False


def _variables_in(folder: str, files: Files) -> dict[str, Any]:
    groups = [("group_vars", name) for name in ("all", *files.variables.get("group_names", ()))]
    found: dict[str, Any] = {}
    for kind, name in [*groups, ("host_vars", files.variables.get("inventory_hostname", "localhost"))]:
        for path in map(os.fsdecode, files.loader.find_vars_files(os.path.join(folder, kind), str(name))):
            variables = load_yaml(files, decode(files.read(path), path), path)
            if isinstance(variables, Mapping):
                files.redactor.add_vaulted(
                    [*inline_values(variables), *(secrets_in(variables) if files.is_vaulted(path) else ())]
                )
                files.learn_credentials(variables)
                found |= variables
    return found
