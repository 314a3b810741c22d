# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Makes a chart that can be rendered out of one of Helm's stored releases."""

from __future__ import annotations

import base64
import json
from collections.abc import Mapping
from typing import Any

from .chart import Chart
from .program import RenderRequest
from .release import Release, RenderedRelease


def stored_request(stored: Mapping[str, Any], present: Release | None) -> RenderRequest:
    """A release lacks the files of subcharts, so it borrows those of the `present` chart."""
    chart = stored.get("chart") or {}
    at_hand = present.request.chart.files if isinstance(present, RenderedRelease) else {}
    files = {path: data for path, data in at_hand.items() if path.startswith("charts/")}
    metadata = {key: it for key, it in (chart.get("metadata") or {}).items() if files or key != "dependencies"}
    for file in [*(chart.get("templates") or []), *(chart.get("files") or [])]:
        files[file["name"]] = base64.b64decode(file["data"] or "")
    for path, content in (("Chart.yaml", metadata), ("values.yaml", chart.get("values") or {})):
        files[path] = json.dumps(content, ensure_ascii=False).encode()
    values, is_upgrade = stored.get("config") or {}, stored.get("version", 1) > 1
    return RenderRequest(Chart(files), stored["name"], stored["namespace"], values, is_upgrade, 1)
