# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Gives the old version of a platform the group_vars and host_vars of its own checkout."""

from __future__ import annotations

import os
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError

from ....module_utils._errors import InputError
from ....module_utils._manifests.reader import decode
from ....module_utils._redaction import secrets_in
from ..files import Files, first_existing
from ..platform_file import load_yaml
from ..vault import inline_values


def with_old_variables(files: Files, old_file: str, new_file: str | None) -> Files:
    """Ansible has read those of the new checkout. One that a stronger source overrules, such as `-e`, is kept."""
    places = files.places_for_named("files", "vars")
    if not (old_path := first_existing(old_file, places)):
        return files
    new_path = new_file and first_existing(new_file, places)
    old_folder, new_folder = os.path.dirname(old_path), os.path.dirname(new_path) if new_path else os.getcwd()
    now = files.variables
    sources = [os.path.abspath(source) for source in now.get("ansible_inventory_sources", ()) if os.path.exists(source)]
    inventories = [source if os.path.isdir(source) else os.path.dirname(source) for source in sources]
    # An inventory inside the new checkout has its counterpart in the old one.
    inside = [os.path.relpath(folder, new_folder) for folder in inventories if Path(folder).is_relative_to(new_folder)]
    old, new = (
        _variables_in([os.path.join(root, it) for it in (*inside, ".")], files) for root in (old_folder, new_folder)
    )
    if not old:
        return files
    stronger = {name: value for name, value in now.items() if name not in new or _differ(new[name], value)}
    # The folder counts as an inventory's, so that its variables are not taken for ones that Ansible has ignored.
    return files.scoped({**old, **stronger, "ansible_inventory_sources": [*sources, old_folder]})


def _differ(one: Any, other: Any) -> bool:
    try:
        return bool(one != other)
    except AnsibleError:  # a vaulted value that this run cannot open, which is an error only where it is used
        return False


def _variables_in(folders: list[str], files: Files) -> dict[str, Any]:
    """In Ansible's order of precedence, for the folders of the inventories and then that of the project."""
    levels = [
        ("group_vars", ["all"]),
        ("group_vars", files.groups()),
        ("host_vars", [files.variables.get("inventory_hostname")]),
    ]
    found: dict[str, Any] = {}
    for (kind, names), folder in product(levels, folders):
        for name in filter(None, names):
            for path in files.loader.find_vars_files(os.path.join(folder, kind), str(name)):
                found |= _read(os.fsdecode(path), files)
    return found


def _read(path: str, files: Files) -> Mapping[str, Any]:
    variables = load_yaml(files, decode(files.read(path), path), path) or {}
    if not isinstance(variables, Mapping):
        raise InputError(f"{path}: a file of variables must hold a mapping")
    files.redactor.add_vaulted([*inline_values(variables), *(secrets_in(variables) if files.is_vaulted(path) else ())])
    files.learn_credentials(variables)
    return variables
