# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Sets the operator up on a stock Python image: unpacks its code, and installs its pinned dependencies.

An init container runs this file's text, so it needs nothing but the standard library.
"""

from __future__ import annotations

import compileall
import hashlib
import os
import subprocess
import sys
import zipfile
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

REQUIREMENTS = "requirements-operator.txt"
_PIP = ("--require-hashes", "--no-deps", "--only-binary=:all:", "--no-cache-dir", "--retries=2", "--upgrade", "--quiet")
_REMEDY = "Set operator_pip_index to an index that the Pods can use, or operator_image to a built image"


def digest_of(files: Mapping[str, bytes]) -> str:
    """Of the content, since two versions of zlib may pack it differently."""
    listing = "".join(f"{hashlib.sha256(files[name]).hexdigest()} {name}\n" for name in sorted(files))
    return hashlib.sha256(listing.encode()).hexdigest()


def install(archive: str, digest: str, folder: str) -> str:
    """Returns what went wrong, if anything did."""
    done = Path(folder, "installed")
    if done.exists():  # a node that restarts runs init containers again
        return ""
    with zipfile.ZipFile(archive) as bundle:
        if digest_of({name: bundle.read(name) for name in bundle.namelist()}) != digest:
            return "The ConfigMap with the operator's code has been changed. Run the role again"
        bundle.extractall(folder)
    compileall.compile_dir(folder, quiet=1)
    index = urlsplit(os.environ.get("PIP_INDEX_URL", ""))
    host = index.netloc.rpartition("@")[2]
    # The hashes vouch for every file, so plain HTTP will do.
    options = [*_PIP, *([f"--trusted-host={host}"] if index.scheme == "http" else [])]
    name = f"the package index at {host or index.path}" if index.scheme else "pip's default package index"
    sys.stdout.write(f"Installing the operator's dependencies from {name}\n")
    sys.stdout.flush()
    pip = subprocess.run(
        [sys.executable, "-m", "pip", "install", *options, f"--target={folder}", "-r", f"{folder}/{REQUIREMENTS}"],
        env={"PIP_DISABLE_PIP_VERSION_CHECK": "1", **os.environ},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if pip.returncode:
        sys.stdout.write(pip.stdout)
        return f"The operator cannot start, because {_cause(pip.stdout, name)}. {_REMEDY}"
    done.touch()
    return ""


def _cause(output: str, index: str) -> str:
    if "DO NOT MATCH THE HASHES" in output:
        return f"{index} served a file that is not the pinned one"
    if "Retrying (" in output:
        return f"{index} cannot be reached"
    if "No matching distribution" in output:
        return f"{index} refused the request, or lacks a pinned wheel for this Python"
    return f"pip could not install from {index}"


def main() -> int:
    if problem := install(*sys.argv[1:]):
        sys.stdout.write(f"{problem}\n")
        Path("/dev/termination-log").write_text(problem, encoding="utf-8")
    return 1 if problem else 0


if __name__ == "__main__":
    raise SystemExit(main())
