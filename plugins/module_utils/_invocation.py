# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What one run of a module has to work with, free of Ansible's own types."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ._client.cluster import Cluster
from ._client.deadline import Deadline
from ._redaction import Redactor

Progress = Callable[[str], None]
#: (arguments, standard input, extra environment) -> (exit code, standard output, standard error)
RunProgram = Callable[[Sequence[str], bytes, Mapping[str, str]], tuple[int, bytes, bytes]]


@dataclass(frozen=True)
class Invocation:
    options: dict[str, Any]
    cluster: Cluster
    check_mode: bool
    diff_mode: bool
    progress: Progress
    warn: Callable[[str], None]
    run_program: RunProgram
    redactor: Redactor = field(default_factory=Redactor)
    #: What the action plugin read on the control node.
    prepared: dict[str, Any] = field(default_factory=dict)
    stop: threading.Event = field(default_factory=threading.Event)

    def deadline(self, seconds: float) -> Deadline:
        return Deadline(seconds, self.stop)
