# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A script that uses conda-forge. A process of its own keeps rattler's threads and event loop out of the caller.

conda_install.py install CACHE PREFIX SPEC...
conda_install.py versions CACHE PACKAGE
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import sys
from pathlib import Path

with contextlib.suppress(ImportError):  # the caller has checked for it
    from rattler import Gateway, Platform, VirtualPackage, install, solve

_CHANNELS = ["conda-forge"]


async def main(verb: str, cache: str, subject: str, *specs: str) -> None:
    gateway = Gateway(cache_dir=Path(cache, "index"))
    if verb == "versions":
        found = await gateway.query(_CHANNELS, [Platform.current()], [subject], recursive=False)
        print(*{str(record.version) for records in found for record in records}, flush=True)
        return
    records = await solve(_CHANNELS, specs, gateway=gateway, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=subject, cache_dir=Path(cache), show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
    os._exit(0)  # rattler's threads can crash the interpreter while it shuts down
