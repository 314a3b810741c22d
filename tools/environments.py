# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Virtual environments beside .venv, one for each file of tools/pins. Prints the folder with one's programs."""

from __future__ import annotations

import hashlib
import os
import sys
from pathlib import Path

from .sandbox import cached
from .sandbox.processes import run
from .sandbox.programs import conda_programs

PINS = Path(__file__).with_name("pins")
# These come from conda-forge, so that the machine needs only one Python. The others use that one.
PYTHONS = {"oldest": "3.10", "awx": "3.11", "newest": "3.14"}


def environment(name: str) -> Path:
    """The environment's bin folder. It is built on first use, and kept in the cache until its pins change."""
    pins = PINS / f"{name}.txt"
    python = Path(sys.executable).resolve()
    if version := PYTHONS.get(name):
        python = conda_programs(f"python-{version}", [f"python {version}.*"]) / "python"

    def build(folder: Path) -> None:
        print(f"tools: installing the packages of {pins} into {folder}", file=sys.stderr)
        uv = [sys.executable, "-m", "uv", "--no-config"]
        run([*uv, "venv", "--python", str(python), str(folder / "venv")])
        run([*uv, "pip", "sync", "--python", str(folder / "venv/bin/python"), *_index_of_pip(), str(pins)])

    digest = hashlib.sha256(pins.read_bytes() + bytes(python)).hexdigest()[:8]
    return cached(f"{name}-{digest}", build) / "venv/bin"


def _index_of_pip() -> list[str]:
    """uv does not read pip's settings, which is where a mirror is usually named."""
    configured = run([sys.executable, "-m", "pip", "config", "get", "global.index-url"], check=False).stdout.strip()
    index = os.environ.get("PIP_INDEX_URL") or configured
    return ["--default-index", index] if index else []


if __name__ == "__main__":
    print(environment(sys.argv[1]))
