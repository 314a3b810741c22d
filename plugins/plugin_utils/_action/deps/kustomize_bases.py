# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Finds what a kustomization gets from the network. Kustomize fetches that itself, so no lock file can hold it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ....module_utils._errors import InputError
from ....module_utils._manifests.reader import read_values

_FILES = ("kustomization.yaml", "kustomization.yml", "Kustomization")
#: The keys whose entries may be other kustomizations.
_BASES = ("resources", "bases", "components", "generators", "transformers", "validators")
#: The keys whose entries are files, or name files under `path`, `files` or `envs`.
_OTHERS = (
    *("crds", "configurations", "openapi", "patches", "patchesJson6902", "patchesStrategicMerge", "replacements"),
    *("configMapGenerator", "secretGenerator"),
)
_REMOTE = re.compile(r"(?:git::)?(?:\w+://|[\w.-]+@[\w.-]+[:/]|github\.com[:/])\S+")


def remote_bases(target: str) -> list[str]:
    """Of a folder, or of an address. They are shown without their logins, and with no query but `ref` or `version`."""
    found = [target] if not os.path.exists(target) else _remote_in(Path(target), set())
    return sorted(set(map(_shown, found)))


def _remote_in(folder: Path, seen: set[Path]) -> Iterator[str]:
    file = next((folder / name for name in _FILES if (folder / name).is_file()), None)
    if file is None or folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    try:
        content = read_values(file.read_bytes(), str(file), lenient=True)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
    for key in (*_BASES, *_OTHERS) if isinstance(content, dict) else ():
        for path in _paths(content.get(key)):
            if os.path.exists(folder / path):
                yield from _remote_in(folder / path, seen) if key in _BASES and (folder / path).is_dir() else ()
            elif _REMOTE.fullmatch(address := re.sub(r"^[\w.-]+=", "", path)):  # a generator's file may be key=path
                yield address


def _paths(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = [value.get(key) for key in ("path", "files", "envs")]
    if isinstance(value, list):
        return [path for entry in value for path in _paths(entry)]
    return [value] if isinstance(value, str) and value else []


def _shown(address: str) -> str:
    place, _mark, query = re.sub(r"(?<=://)[^/]*@", "", address).partition("?")
    refs = [part for part in query.split("&") if part.startswith(("ref=", "version="))]
    return f"{place}?{refs[0]}" if refs else place
