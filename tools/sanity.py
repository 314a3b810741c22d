# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Run `ansible-test sanity`, with any further arguments. It refuses a collection that is reached by a link."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from filelock import FileLock

from .collection import ROOT, copy_collection
from .sandbox import CommandError, cache_dir
from .sandbox.processes import run

_BOOTSTRAP = """import subprocess, sys
wanted = [argument for argument in sys.argv if "==" in argument]
install = ["install", "--quiet", "--no-compile", *wanted]
sys.exit(subprocess.call([{python!r}, "-m", "pip", "--python", sys.executable, *install]))
"""


def main() -> int:
    # Outside the checkout, or ansible-test would ask git for the files and be told that all are ignored.
    with tempfile.TemporaryDirectory(prefix="slipway-sanity-") as folder:
        copy = copy_collection(Path(folder))
        (copy / "tests/sanity").mkdir(parents=True)
        for path in [ROOT / "tests/config.yml", *ROOT.glob("tests/sanity/ignore-*.txt")]:
            shutil.copy(path, copy / path.relative_to(ROOT))
        python = f"{sys.version_info.major}.{sys.version_info.minor}"
        program = Path(sys.executable).with_name("ansible-test")
        command = [str(program), "sanity", "--local", "--python", python, *sys.argv[1:]]
        env = {**os.environ, "HOME": str(_home())}
        with FileLock(cache_dir() / "ansible-test.lock"):
            try:  # apart and in silence, because pip would bury the findings
                run([*command, "--prime-venvs"], env=env, cwd=copy)
            except CommandError as error:
                sys.exit(str(error))
        return subprocess.call(command, cwd=copy, env=env, stdin=subprocess.DEVNULL)


def _home() -> Path:
    """A home for ansible-test's own virtual environments, which then need nothing but the package index.

    To put pip into each, ansible-test runs a script from its cache, or else from a download site of Ansible's.
    """
    home = cache_dir() / "ansible-test"
    scripts = home / ".ansible/test/cache"
    scripts.mkdir(parents=True, exist_ok=True)
    source = Path(sysconfig.get_path("purelib"), "ansible_test/_internal/python_requirements.py")
    for version in re.findall(r"\bpip=['\"]([\d.]+)", source.read_text(encoding="utf-8")):
        (scripts / f"get_pip_{version.replace('.', '_')}.py").write_text(_BOOTSTRAP.format(python=sys.executable))
    for settings in (".config", ".pip"):  # where the user may name an index
        if (Path.home() / settings).is_dir() and not (home / settings).is_symlink():
            (home / settings).symlink_to(Path.home() / settings)
    return home


if __name__ == "__main__":
    sys.exit(main())
