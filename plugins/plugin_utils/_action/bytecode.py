# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Ansible compiles a collection's files at every run, which for ours takes a fifth of a second. Python need not."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType

_OURS = tuple(f"{__name__.partition('.plugin_utils.')[0]}.{folder}._" for folder in ("module_utils", "plugin_utils"))


class _PlainFinder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if not (name.startswith(_OURS) and path):
            return None
        file = os.path.join(path[0], f"{name.rpartition('.')[2]}.py")
        return importlib.util.spec_from_file_location(name, file) if os.path.isfile(file) else None


@contextmanager
def cached_bytecode() -> Iterator[None]:
    """Meanwhile our private files, and no others, load as any library's do: through __pycache__, if it is writable."""
    finder = _PlainFinder()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
