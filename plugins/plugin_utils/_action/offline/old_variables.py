# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Gives the old version of a platform the group_vars and host_vars of its own checkout."""

from __future__ import annotations

import filecmp
import os
from collections.abc import Container, Mapping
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


class OldCheckout:
    """The files around the old platform file, which are taken to lie as those around the new one do."""

    def __init__(self, files: Files, old_file: str, new_file: str | None) -> None:
        places = files.places_for_named("files", "vars")
        new_path = new_file and first_existing(new_file, places)
        self._files = files
        self._old_folder = os.path.dirname(os.path.abspath(first_existing(old_file, places) or old_file))
        self._new_folder = os.path.dirname(os.path.abspath(new_path)) if new_path else os.getcwd()
        sources = files.variables.get("ansible_inventory_sources", ())
        self._sources = [os.path.abspath(source) for source in sources if os.path.exists(source)]

    def with_its_variables(self, extra: Container[str]) -> Files:
        """Ansible has read those of the new checkout. One that a stronger source overrules is kept.

        `extra` has the names of the extra variables, which overrule those of both checkouts.
        """
        files, now = self._files, self._files.variables
        inventories = [source if os.path.isdir(source) else os.path.dirname(source) for source in self._sources]
        read = [*inventories, os.path.abspath(files.loader.get_basedir())]
        folders = self._counterparts(read if self._new_folder in read else [*read, self._new_folder])
        old, new = _variables_in(list(folders.values()), files), _variables_in(list(folders), files)
        # A lone copy of the platform file has no variables of its own, and needs this run's.
        if not old and not any(map(os.path.exists, self._counterparts(self._sources).values())):
            return files
        # A variable that only the old checkout sets has fallen back to a weaker source, such as the inventory file.
        stronger = {
            name: value
            for name, value in now.items()
            if name in extra or (_differ(new[name], value) if name in new else name not in old)
        }
        # The folder counts as an inventory's, so that its variables are not taken for ones that Ansible has ignored.
        return files.scoped({**old, **stronger, "ansible_inventory_sources": [*self._sources, self._old_folder]})

    def changed_inventories(self) -> list[str]:
        """The inventory files that differ. Both versions get the hosts, groups and variables of the new ones."""
        listed = [it for source in self._sources for it in (source, *map(str, sorted(Path(source).glob("*"))))]
        return [
            os.path.relpath(new)
            for new, old in self._counterparts(listed).items()
            if os.path.isfile(new) and os.path.isfile(old) and not filecmp.cmp(new, old, shallow=False)
        ]

    def _counterparts(self, paths: list[str]) -> dict[str, str]:
        """Each path of the new checkout with its place in the old one. A path outside the checkout is left out."""
        found = {}
        for path in paths:
            # Above the platform file, a folder is in the checkout if the way down from it is the same in both.
            down = Path(self._new_folder).relative_to(os.path.commonpath([path, self._new_folder])).parts
            if not down or Path(self._old_folder).parts[-len(down) :] == down:
                found[path] = os.path.normpath(os.path.join(self._old_folder, os.path.relpath(path, self._new_folder)))
        return found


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
