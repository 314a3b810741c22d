# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Debian packages that parts of the sandbox need."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from filelock import FileLock

from plugins.plugin_utils._control_plane.cache import cache_dir

from .errors import UnavailableError
from .processes import run

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_POLICY = Path("/usr/sbin/policy-rc.d")


def require(purpose: str, packages: Mapping[str, str]) -> None:
    """Make sure of programs, given as program -> package. Root on Debian or Ubuntu installs the missing ones."""
    with FileLock(cache_dir() / "apt.lock"):
        missing = sorted({name for program, name in packages.items() if not shutil.which(program, path=SYSTEM_PATH)})
        if not missing:
            return
        if os.geteuid() != 0 or not shutil.which("apt-get"):
            raise UnavailableError(f"{purpose} needs these Debian packages: {', '.join(missing)}")
        print(f"sandbox: installing for {purpose}, with apt: {', '.join(missing)}", file=sys.stderr)
        env = {**os.environ, "PATH": SYSTEM_PATH, "DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1"}
        apt = ["apt-get", "--yes", "--no-remove", "-o", "DPkg::Lock::Timeout=300"]
        run([*apt, "update"], env=env, check=False)  # one dead source need not stop the install
        with _no_services():
            run([*apt, "install", "--no-install-recommends", *missing], env=env)


@contextlib.contextmanager
def _no_services() -> Iterator[None]:
    """Keep packages from starting their services now, and from enabling them for the next boot."""
    before = _enabled_units()
    ours = not _POLICY.exists()  # an administrator's own policy stands
    if ours:
        _POLICY.write_text("#!/bin/sh\nexit 101\n")
        _POLICY.chmod(0o755)
    try:
        yield
    finally:
        if ours:
            _POLICY.unlink()
        for link in _enabled_units() - before:
            link.unlink()


def _enabled_units() -> set[Path]:
    links = Path("/etc/systemd/system").glob("*.wants/*")
    return {link for link in links if link.name.startswith(("ssh", "containerd", "nftables", "cni-", "netavark"))}
