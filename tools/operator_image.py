# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The operator's image for a sandbox's node: built from the real Containerfile, once for each state of its sources."""

from __future__ import annotations

import hashlib
import shutil
import time
from pathlib import Path

from .collection import ROOT
from .sandbox import NodeCluster, build_image, cache_dir, cached, python_base_image

_SOURCES = ("Containerfile", ".containerignore", "LICENSE", "requirements-operator.txt")
_PACKAGES = ("plugins/module_utils", "plugins/plugin_utils/_operator")
_KEEP_SECONDS = 1800


def load_operator_image(node: NodeCluster) -> str:
    """Returns the image's name."""
    digest = _digest()
    image = f"localhost/slipway-operator:{digest}"

    def build(folder: Path) -> None:
        for old in cache_dir().glob("operator-image-*/"):
            if old.is_dir() and time.time() - old.stat().st_mtime > _KEEP_SECONDS:
                shutil.rmtree(old, ignore_errors=True)
        archive = build_image(ROOT / "Containerfile", ROOT, image, {"BASE": python_base_image()})
        archive.replace(folder / "image.tar")

    node.load_image(cached(f"operator-image-{digest}", build) / "image.tar")
    return image


def _digest() -> str:
    files = [*(ROOT / name for name in _SOURCES), *(file for name in _PACKAGES for file in (ROOT / name).rglob("*.py"))]
    digest = hashlib.sha256()
    for file in sorted(files):
        digest.update(f"{file.relative_to(ROOT)}\0".encode() + file.read_bytes())
    return digest.hexdigest()[:12]
