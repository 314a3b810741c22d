# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What can go wrong with a sandbox."""

from __future__ import annotations

import os
import subprocess

from plugins.plugin_utils._control_plane.errors import ControlPlaneError

#: The sandbox could not do what it was asked.
SandboxError = ControlPlaneError


class UnavailableError(SandboxError):
    """This machine lacks something that the sandbox needs. The message is one line."""


class CommandError(subprocess.CalledProcessError, SandboxError):
    """A command failed. Unlike its base class, it shows what the command said."""

    def __str__(self) -> str:
        return f"{super().__str__()}\n{(self.stdout or '')[-3000:]}{(self.stderr or '')[-3000:]}"


def nothing_may_be_left_out() -> bool:
    """With CI=true an UnavailableError is a failure, so that CI cannot quietly test less."""
    return os.environ.get("CI", "").lower() in ("true", "1")
