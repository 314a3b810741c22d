# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The folder of `render_to`. Only the files that `render` has written there are ever replaced or removed."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from ....module_utils._errors import InputError
from ....module_utils._platform.model.rendered_file import HEAD_BYTES, Author, author_of
from ..saving import save


class Written(NamedTuple):
    #: The components whose files have changed.
    changed: list[str]
    removed: list[Path]


def file_of(folder: Path, component: str) -> Path:
    return folder / f"{component}.yaml"


def write_folder(
    folder: Path, platform: str, texts: Mapping[str, str], kept: Collection[str], check_mode: bool
) -> Written:
    """Writes each component's text, and removes the files of the platform's other components unless they are `kept`."""
    try:
        for component in texts:
            _require_ours(file_of(folder, component), Author(component, platform))
        # A copy under another name is the user's, although it has our first line.
        own = (path for path in sorted(folder.glob("*.yaml")) if _author(path) == (path.stem, platform))
        removed = [path for path in own if path.stem not in texts and path.stem not in kept]
        changed = [component for component, text in texts.items() if save(file_of(folder, component), text, check_mode)]
        for path in () if check_mode else removed:
            path.unlink()
    except OSError as error:
        raise InputError(f"cannot use {error.filename or folder}: {error.strerror}") from None
    return Written(changed, removed)


def _require_ours(path: Path, author: Author) -> None:
    if not (path.exists() or path.is_symlink()) or (found := _author(path)) == author:
        return
    whose = (
        f"it is that of component {found.component} of platform {found.platform}"
        if found
        else "`render` did not write it"
    )
    raise InputError(
        f"{path} is in the way, and {whose}. Nothing was written",
        advice="Move that file, or choose another folder for `render_to`.",
    )


def _author(path: Path) -> Author | None:
    if path.is_symlink() or not path.is_file():
        return None
    with path.open("rb") as file:
        return author_of(file.read(HEAD_BYTES))
