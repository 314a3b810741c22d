# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads and merges a chart's values as Helm does. It is pure."""

from __future__ import annotations

from typing import Any

from .._errors import InputError
from .reader import read_as_helm


def read_chart_values(data: bytes | str, source: str) -> dict[str, Any]:
    """The last of two equal keys counts. Several documents are merged in order, as by Helm 4."""
    values: dict[str, Any] = {}
    for document, place in read_as_helm(data, source):
        if not isinstance(document, dict):
            raise InputError(f"{place}: values must be a mapping")
        values = merged_values(values, document)
    return values


def merged_values(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Mappings are merged at any depth, and all else is replaced. A null stays, since it takes a default away."""
    both = (key for key, value in over.items() if isinstance(value, dict) and isinstance(base.get(key), dict))
    return {**base, **over, **{key: merged_values(base[key], over[key]) for key in both}}
