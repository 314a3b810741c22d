# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Notes that the tasks of different hosts leave for each other."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
from pathlib import Path
from typing import Any

from ansible import constants


class Ledger:
    """A folder in the playbook's private temporary folder, with a file for each note. Put only masked text in it.

    Registered variables would do too, but each task copies those, and `hostvars` builds all of a host's variables.
    """

    def __init__(self, name: str) -> None:
        self._folder = Path(constants.DEFAULT_LOCAL_TMP, f"slipway-ledger-{name}")

    @classmethod
    def of_play(cls, task: Any) -> Ledger:
        return cls(str(task.play._uuid))

    def put(self, topic: str, subject: str, value: Any) -> None:
        """A reader sees the whole note or none."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        draft = self._folder / f"draft-{os.getpid()}"
        draft.write_text(json.dumps(value), encoding="utf-8")
        draft.replace(self._path(topic, subject))

    def get(self, topic: str, subject: str) -> Any:
        """None if there is no such note."""
        path = self._path(topic, subject)
        return json.loads(path.read_text(encoding="utf-8")) if path.exists() else None

    def clear(self) -> None:
        shutil.rmtree(self._folder)

    def _path(self, topic: str, subject: str) -> Path:
        return self._folder / f"{topic}-{hashlib.sha256(subject.encode()).hexdigest()}"
