# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Check what a release publishes besides the code (`lint`), or write its changelog (`changelog`)."""

from __future__ import annotations

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from .collection import ROOT, copy_collection
from .environments import environment
from .sandbox.programs import conda_programs


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.release", description=__doc__)
    parser.add_argument("job", choices=["lint", "changelog"])
    if parser.parse_args().job == "changelog":
        return _call("antsibull-changelog", "release")
    with tempfile.TemporaryDirectory(prefix="slipway-docs-") as folder:
        copy = str(copy_collection(Path(folder)))
        statuses = [
            _call("antsibull-docs", "lint-collection-docs", "--plugin-docs", "--skip-rstcheck", copy),
            _call("antsibull-changelog", "lint"),
            _call("antsibull-changelog", "lint-changelog-yaml", "--strict", "changelogs/changelog.yaml"),
            _call(
                "actionlint",
                *map(str, sorted([*ROOT.glob(".github/workflows/*.yml"), *ROOT.glob("examples/re*/*.yml")])),
                *map(str, sorted(ROOT.glob("examples/*/.github/workflows/*.yml"))),
            ),
        ]
    return int(any(statuses))


def _call(*command: str) -> int:
    folders = [environment("release"), conda_programs("actionlint", ["actionlint 1.7.*"])]
    path = os.pathsep.join([*map(str, folders), os.environ.get("PATH", os.defpath)])
    print(shlex.join(command), flush=True)
    return subprocess.call(command, cwd=ROOT, env={**os.environ, "PATH": path}, stdin=subprocess.DEVNULL)


if __name__ == "__main__":
    sys.exit(main())
