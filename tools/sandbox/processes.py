# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Commands that run to their end."""

from __future__ import annotations

import subprocess
from collections.abc import Mapping
from pathlib import Path

from plugins.plugin_utils._control_plane.supervisor import Command

from .errors import CommandError


def run(
    command: Command,
    *,
    env: Mapping[str, str] | None = None,
    input: str | None = None,
    check: bool = True,
    cwd: Path | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a command to its end and capture its output as text."""
    done = subprocess.run(command, env=env, cwd=cwd, input=input or "", capture_output=True, text=True, check=False)
    if check and done.returncode:
        raise CommandError(done.returncode, " ".join(map(str, command)), done.stdout, done.stderr)
    return done
