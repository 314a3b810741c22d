# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Makes a platform file's lookups start at that file, and still find what Ansible's own search finds."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Mapping
from typing import Any

from ansible.template import Templar

from .project import is_ours, role_around

_PASSWORD_LOOKUP = re.compile(r"""["'.]password["']\s*,""")


class Lookups:
    """The lookups of one platform file or included file, and of its templates."""

    def __init__(self, loader: Any, folder: str, is_our_play: bool) -> None:
        """The folder of a playbook of the user's comes before `folder`. With one of ours, `folder` comes first."""
        self._usual, self._folder, self._is_our_play = loader, folder, is_our_play
        self._makes_passwords = False

    def note(self, text: str) -> None:
        self._makes_passwords |= bool(_PASSWORD_LOOKUP.search(text))

    def variables(self, given: Mapping[str, Any]) -> dict[str, Any]:
        usual = [*map(str, given.get("ansible_search_path", [])), self._usual.get_basedir()]
        usual = [folder for folder in usual if not is_ours(folder)]
        role = role_around(self._folder)
        own = [self._folder, role] if role else [self._folder]
        return {"ansible_search_path": [*own, *usual] if self._is_our_play else [*usual, *own]}

    def templar(self, variables: dict[str, Any]) -> Any:
        """Before ansible-core 2.19, lookups see the variables of the templar that was made, and not those of a copy."""
        loader = copy.copy(self._usual)
        loader.path_dwim = self._path_of
        if self._is_our_play:
            loader.set_basedir(self._folder)
        return Templar(loader=loader, variables=variables)

    def _path_of(self, given: str | bytes) -> str:
        """For the lookup `password`, which draws a new one if its file is not found."""
        name = os.fsdecode(given)  # older versions of ansible-core pass bytes
        usual, beside = self._usual.path_dwim(name), self._usual.path_dwim(os.path.join(self._folder, name))
        if usual == beside or name.startswith("~"):
            return str(usual)
        if self._is_our_play:  # the current folder may differ from run to run, and the file's does not
            return str(beside)
        if os.path.exists(usual):
            return str(usual)
        # A lookup that comes from the playbook's variables must give the playbook's tasks the same password.
        return str(beside if os.path.exists(beside) or self._makes_passwords else usual)
