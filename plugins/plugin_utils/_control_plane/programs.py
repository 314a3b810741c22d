# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Where the control plane's programs come from: a folder of the user's, or conda-forge."""

from __future__ import annotations

import hashlib
import importlib.util
import os
import platform
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from pathlib import Path

from .cache import cache_dir, cached
from .errors import ControlPlaneError
from .supervisor import Supervisor

PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
DEFAULT_VERSION = "1.34"
ETCD = "etcd ==3.4.16"
_SERVER = "kubernetes-server"
#: The control plane's flags, and the collection, are tested with no older minor version.
_OLDEST_MINOR = 29
_OWN_PROGRAMS = f"set `rehearse_programs` to a folder with {', '.join(PROGRAMS)}"

Progress = Callable[[str], None]


def find_programs(folder: str, version: str, progress: Progress) -> Path:
    """The user's `folder`, or else a download of the version that is nearest to `version`."""
    if platform.system() != "Linux":
        raise ControlPlaneError(
            f"a rehearsal needs Linux, for which alone Kubernetes' servers are built, and this is {platform.system()}. "
            "Run it in a Linux container or virtual machine"
        )
    if not folder:
        return _download(minor_of(version or DEFAULT_VERSION), progress)
    path = Path(folder).expanduser().absolute()
    if not path.is_dir():
        raise ControlPlaneError(f"rehearse_programs: there is no folder {path}")
    if missing := [name for name in PROGRAMS if not ((path / name).is_file() and os.access(path / name, os.X_OK))]:
        raise ControlPlaneError(f"rehearse_programs: {path} has no program {', '.join(missing)} that this user can run")
    return path


def minor_of(version: str) -> int:
    """It also reads a vendor's version, such as v1.31.4-eks-2d5f260."""
    found = re.match(r"v?1\.(\d+)", version)
    if not found:
        raise ControlPlaneError(f"{version!r} is not a version of Kubernetes")
    return int(found[1])


def nearest_version(minor: int, offered: Iterable[str]) -> str:
    """The last patch of the nearest minor version. Of two as near, the newer has more of the APIs."""
    releases = [(int(found[1]), int(found[2])) for it in offered if (found := re.fullmatch(r"1\.(\d+)\.(\d+)", it))]
    usable = [release for release in releases if release[0] >= _OLDEST_MINOR]
    if not usable:
        raise ControlPlaneError(f"conda-forge has no {_SERVER} for {platform.machine()}: {_OWN_PROGRAMS}")
    best = max(usable, key=lambda release: (-abs(release[0] - minor), release))
    return f"1.{best[0]}.{best[1]}"


def install_packages(name: str, specs: Sequence[str], progress: Progress) -> Path:
    """The folder with the programs of these packages, which are installed on first use."""
    digest = hashlib.sha256(" ".join(specs).encode()).hexdigest()[:8]
    return cached(f"{name}-{digest}", lambda prefix: _install(prefix, specs, progress)) / "bin"


def _download(minor: int, progress: Progress) -> Path:
    def build(prefix: Path) -> None:
        version = nearest_version(minor, _conda("versions", _SERVER).split())
        _install(prefix, [f"{_SERVER} =={version}", ETCD], progress)

    try:
        return cached(f"control-plane-1.{minor}", build) / "bin"
    except OSError as error:
        raise ControlPlaneError(
            f"cannot keep the control plane's programs in {error.filename}: {error.strerror}. "
            f"Set XDG_CACHE_HOME to a folder that this user can write, or {_OWN_PROGRAMS}"
        ) from error


def _install(prefix: Path, specs: Sequence[str], progress: Progress) -> None:
    progress(f"installing {', '.join(specs)} from conda-forge into {prefix}")
    _conda("install", str(prefix), *specs)


def _conda(verb: str, *arguments: str) -> str:
    if importlib.util.find_spec("rattler") is None:
        raise ControlPlaneError(
            "downloading the control plane needs the Python package py-rattler. "
            f"Install it with `{sys.executable} -m pip install py-rattler`, or {_OWN_PROGRAMS}"
        )
    script = Path(__file__).with_name("conda_install.py")
    command = [sys.executable, str(script), verb, str(cache_dir() / "packages"), *arguments]
    # A download that outlived a killed run would write into the folder that the next run is filling.
    with closing(Supervisor()) as supervisor:
        status = supervisor.start("conda", command, {**os.environ, "TMPDIR": str(supervisor.directory)}).wait()
        output = supervisor.log("conda")
    if status:
        cause = re.split(r"(?m)^  .*\n(?=\S)", output)[-1].strip()  # what follows the traceback
        raise ControlPlaneError(f"the download from conda-forge failed: {cause[-1500:]}\nTry again, or {_OWN_PROGRAMS}")
    return output
