# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Writes a value as YAML that Kubernetes reads back the same."""

from __future__ import annotations

import re
from typing import Any


def as_yaml(value: Any) -> str:
    import yaml

    class Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
        """Writes no anchors, and text of several lines as a block."""

        def ignore_aliases(self, data: Any) -> bool:
            return True

    def block(dumper: Any, text: str) -> Any:
        return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=_style(text))

    Dumper.add_representer(str, block)
    return str(yaml.dump(value, Dumper=Dumper, allow_unicode=True, width=1000))


def _style(text: str) -> str | None:
    if re.search("[\x85\u2028\u2029]", text):  # YAML takes these for line breaks, unless they are escaped
        return '"'
    return "|" if "\n" in text else _quoting(text)


def _quoting(text: str) -> str | None:
    """Kubernetes takes more plain words for numbers and booleans than PyYAML does, such as 1e3 and y."""
    return "'" if re.fullmatch(r"[yYnN]|[-+.\d][\da-fA-FxXoO_.+-]*", text) and text.count(".") <= 1 else None
