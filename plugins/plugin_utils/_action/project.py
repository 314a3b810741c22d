# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Tells the user's project from the collection, which must hold nothing of the user's."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ansible import context

from ...module_utils._errors import InputError

COLLECTION = Path(__file__).resolve().parents[3]
_VARIABLE_FOLDERS = ("group_vars", "host_vars")
_LONGEST_PASSWORD_FILE = 4096
_ROLE_PATH = re.compile(r"^[^#\n]*\{[{%][^}\n]*(?<![\w.])role_path\b", re.MULTILINE)


@cache
def is_ours(path: str) -> bool:
    """Whether the path is in the collection's playbooks or roles."""
    return any(Path(path).resolve().is_relative_to(COLLECTION / folder) for folder in ("playbooks", "roles"))


def is_our_play(variables: Mapping[str, Any]) -> bool:
    """Whether one of the collection's own playbooks is running."""
    return "__slipway_playbook" in variables


def project_folder() -> str:
    """The folder of the user's playbook, if that has imported one of ours. Otherwise the current folder."""
    playbooks = [str(name) for name in context.CLIARGS.get("args") or ()]
    if len(playbooks) == 1 and os.path.isfile(playbooks[0]) and not is_ours(playbooks[0]):
        return os.path.dirname(os.path.abspath(playbooks[0]))
    folder = os.getcwd()
    # Ansible does not trust an ansible.cfg in such a folder either.
    if os.stat(folder).st_mode & stat.S_IWOTH:
        for name in _VARIABLE_FOLDERS:
            if os.path.exists(name) and os.lstat(name).st_uid != os.geteuid():
                raise InputError(
                    f"anyone may write to {folder}, and its {name}/ is another user's. Run from your project's folder"
                )
    return folder


def role_around(path: str) -> str | None:
    """The role whose files/ or vars/ is this folder, or holds it."""
    for folder in (Path(path), *Path(path).parents):
        if folder.name in ("files", "vars") and any((folder.parent / part).is_dir() for part in ("tasks", "meta")):
            return str(folder.parent)
    return None


def refuse_ignored_variables(platform_file: str, variables: Mapping[str, Any], loader: Any) -> None:
    """Ansible reads group_vars/ and host_vars/ only beside the playbook and beside an inventory."""
    folder = os.path.dirname(platform_file)
    sources = [str(source) for source in variables.get("ansible_inventory_sources", ()) if os.path.exists(source)]
    read = [loader.get_basedir(), *(source if os.path.isdir(source) else os.path.dirname(source) for source in sources)]
    if "inventory_hostname" not in variables or os.path.realpath(folder) in map(os.path.realpath, read):
        return
    names = {"group_vars": ["all", *variables.get("group_names", ())], "host_vars": [variables["inventory_hostname"]]}
    for kind in _VARIABLE_FOLDERS:
        for name in names[kind]:
            if found := loader.find_vars_files(os.path.join(folder, kind), str(name)):
                way = "Run the command in that folder" if is_our_play(variables) else "Put the playbook in that folder"
                raise InputError(
                    f"Ansible would ignore {os.fsdecode(found[0])}, which lies beside the platform file in {folder}. "
                    f"{way}, or keep an inventory file there and name it with -i"
                )


def refuse_stranded_passwords(home: str) -> None:
    """A `password` lookup that does not find its file draws a new password. `home` is where this platform's belong."""
    playbooks = COLLECTION / "playbooks"
    for path in sorted(playbooks.rglob("*")):
        if _looks_like_a_password(path):
            raise InputError(
                f"{path} lies inside the collection, where it is no longer read and the next upgrade deletes it. "
                f"If it is this platform's password, move it to {os.path.join(home, path.relative_to(playbooks))}. "
                "Otherwise move it to the project that uses it"
            )


def _looks_like_a_password(path: Path) -> bool:
    if not path.is_file() or path.suffix in (".retry", ".ansible_lockfile") or path.name == ".DS_Store":
        return False
    if not os.access(path, os.R_OK):  # another user's, which no run of this user can have used
        return False
    return path.stat().st_size <= _LONGEST_PASSWORD_FILE and len(path.read_bytes().splitlines()) == 1


def refuse_writing_into_the_collection(task_file: str, text: str, base: str) -> None:
    """`base` is the folder in which Ansible runs local commands, and from which it resolves a relative `dest`."""
    is_installed = (COLLECTION / "MANIFEST.json").exists()
    if is_ours(base) or (is_installed and Path(base).resolve().is_relative_to(COLLECTION)):
        raise InputError(
            f"{task_file} would run in {base}, inside the collection, whose next upgrade deletes whatever is written "
            "there. Run the command in your own project's folder"
        )
    if _ROLE_PATH.search(text):
        raise InputError(
            f"{task_file} uses `role_path`, which Ansible would set to a role inside the collection. A relative `src` "
            "finds your role's files. For anything else, save `role_path` with set_fact before you call Slipway"
        )
