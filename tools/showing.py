# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Runs the demo's commands on a sandbox, each under a heading, with its output live."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys

from .collection import ROOT
from .sandbox import ControlPlane, SandboxError


def heading(text: str) -> None:
    print(f"\n\033[1m=== {text}\033[0m" if sys.stdout.isatty() else f"\n=== {text}", flush=True)


def show_kubectl(cluster: ControlPlane, *arguments: str) -> None:
    print(f"$ kubectl {' '.join(arguments)}")
    done = cluster.kubectl(*arguments)
    print(done.stdout + done.stderr, end="", flush=True)


def show_playbook(cluster: ControlPlane, playbook: str, variable: str, *, fails: bool = False) -> None:
    """The user's own Ansible settings play no part. Raises SandboxError unless it ends as `fails` says."""
    print(f"$ ansible-playbook {playbook} -e {shlex.quote(variable)}", flush=True)
    env = {
        "PYTHONWARNINGS": "ignore:DSA is deprecated",
        **{name: value for name, value in cluster.env().items() if not name.startswith("ANSIBLE_")},
        "ANSIBLE_CONFIG": os.fspath(ROOT / "ansible.cfg"),
        "ANSIBLE_COLLECTIONS_PATH": os.fspath(ROOT / "collections"),
        "ANSIBLE_HOME": os.fspath(cluster.directory / "ansible"),
        "ANSIBLE_INVENTORY": os.devnull,
        "ANSIBLE_INVENTORY_UNPARSED_WARNING": "false",
        "ANSIBLE_LOCALHOST_WARNING": "false",
    }
    command = [sys.executable, "-m", "ansible", "playbook", playbook, "-e", variable]
    status = subprocess.call(command, cwd=ROOT, env=env, stdin=subprocess.DEVNULL)
    if bool(status) != fails:
        raise SandboxError(f"the playbook {playbook} ended with status {status}")
