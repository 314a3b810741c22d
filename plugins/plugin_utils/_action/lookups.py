# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Makes a platform file's lookups start at that file, and still find what Ansible's own search finds."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from ansible.template import Templar

from .display import warn

_COLLECTION = Path(__file__).resolve().parents[3]
_PASSWORD_LOOKUP = re.compile(r"""["'.]password["']\s*,""")


class Lookups:
    """The lookups of one platform file or included file, and of its templates."""

    def __init__(self, loader: Any, folder: str) -> None:
        self._usual, self._folder = loader, folder
        self._makes_passwords = False

    def note(self, text: str) -> None:
        self._makes_passwords |= bool(_PASSWORD_LOOKUP.search(text))

    def variables(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The user's own folders come first, and the collection's last."""
        usual = [*map(str, given.get("ansible_search_path", [])), self._usual.get_basedir()]
        search = [*(it for it in usual if not _is_ours(it)), self._folder, *filter(_is_ours, usual)]
        return {"ansible_search_path": search}

    def templar(self, variables: dict[str, Any]) -> Any:
        """Before ansible-core 2.19, lookups see the variables of the templar that was made, and not those of a copy."""
        loader = copy.copy(self._usual)
        loader.path_dwim = self._path_of
        if _is_ours(loader.get_basedir()):
            loader.set_basedir(self._folder)
        return Templar(loader=loader, variables=variables)

    def _path_of(self, given: str | bytes) -> str:
        """For the lookup `password`, which draws a new one if its file is not found."""
        name = os.fsdecode(given)  # older versions of ansible-core pass bytes
        usual, beside = self._usual.path_dwim(name), self._usual.path_dwim(os.path.join(self._folder, name))
        if usual == beside or name.startswith("~"):
            return str(usual)
        if os.path.exists(usual):
            if _is_ours(usual):
                warn(f"{usual} lies inside the collection, and is lost with its next upgrade. Move it to {beside}")
            return str(usual)
        # A lookup that comes from the playbook's variables must give the playbook's tasks the same password.
        return str(beside if os.path.exists(beside) or _is_ours(usual) or self._makes_passwords else usual)


@cache
def _is_ours(path: str) -> bool:
    return any(Path(path).resolve().is_relative_to(_COLLECTION / it) for it in ("playbooks", "roles"))
