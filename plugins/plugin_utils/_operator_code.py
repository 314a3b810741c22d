# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Packs the operator's code and pins, for `_operator/bootstrap.py` to unpack in a Pod."""

from __future__ import annotations

import base64
import io
import json
import re
import zipfile
from pathlib import Path

from ._operator import bootstrap

_ROOT = Path(__file__).resolve().parents[2]
_PACKAGE = "ansible_collections/slipway/k8s"
#: The operator imports none of these, and a ConfigMap holds only 1 MiB.
_UNUSED = ("_ansible", "_argocd", "_kinds", "_manifests", "_platform", "_waiting")


def pack(root: Path = _ROOT) -> dict[str, str]:
    shared = root / "plugins/module_utils"
    sources = [path for path in shared.rglob("*.py") if path.relative_to(shared).parts[0] not in _UNUSED]
    sources += (root / "plugins/plugin_utils/_operator").rglob("*.py")
    files = {f"{_PACKAGE}/{path.relative_to(root).as_posix()}": path.read_bytes() for path in sources}
    files |= {bootstrap.REQUIREMENTS: (root / bootstrap.REQUIREMENTS).read_bytes(), "VERSION": _version(root).encode()}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in sorted(files):  # a bare ZipInfo has a fixed date, so the same files give the same bytes
            archive.writestr(zipfile.ZipInfo(name), files[name], zipfile.ZIP_DEFLATED)
    return {
        "archive": base64.b64encode(buffer.getvalue()).decode(),
        "digest": bootstrap.digest_of(files),
        "installer": (root / "plugins/plugin_utils/_operator/bootstrap.py").read_text(encoding="utf-8"),
    }


def _version(root: Path) -> str:
    """An installed collection has a manifest, and a checkout has galaxy.yml."""
    if (manifest := root / "MANIFEST.json").exists():
        return str(json.loads(manifest.read_bytes())["collection_info"]["version"])
    return "".join(re.findall(r"(?m)^version: *(\S+)", (root / "galaxy.yml").read_text(encoding="utf-8")))
