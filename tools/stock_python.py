# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A stock Python image for a sandbox's node, and the image of a package index that has the operator's wheels."""

from __future__ import annotations

import hashlib
import shutil
from pathlib import Path

from .collection import ROOT
from .sandbox import NodeCluster, build_image, cached, python_base_image

PYTHON_IMAGE = "localhost/python:sandbox"
INDEX_IMAGE = "localhost/package-index:sandbox"
INDEX_PORT = 8080
_REQUIREMENTS = ROOT / "requirements-operator.txt"
# Folder listings are all that pip needs of an index.
_CONTAINERFILE = f"""
ARG BASE
FROM $BASE
COPY {_REQUIREMENTS.name} /
RUN python -m pip download --no-cache-dir --no-deps --only-binary :all: --dest /wheels -r /{_REQUIREMENTS.name}
RUN cd /wheels && for wheel in *.whl; do \\
      folder=/index/simple/$(echo "$wheel" | cut -d- -f1 | tr A-Z_ a-z-); mkdir -p "$folder"; mv "$wheel" "$folder"; \\
    done
CMD ["python", "-m", "http.server", "--directory", "/index", "{INDEX_PORT}"]
"""


def load_stock_images(node: NodeCluster) -> None:
    def build(folder: Path) -> None:
        shutil.copy(_REQUIREMENTS, folder)
        (recipe := folder / "Containerfile").write_text(_CONTAINERFILE)
        build_image(recipe, folder, INDEX_IMAGE, {"BASE": python_base_image()}).replace(folder / "image.tar")

    digest = hashlib.sha256(_CONTAINERFILE.encode() + _REQUIREMENTS.read_bytes()).hexdigest()[:12]
    node.load_image(Path(python_base_image().removeprefix("docker-archive:")))
    node.load_image(cached(f"package-index-{digest}", build) / "image.tar")
