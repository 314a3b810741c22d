# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""From Ansible's tagged, lazy and vaulted values to plain JSON data, and back."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from typing import Any

from ansible import template as ansible_template

# From ansible-core 2.19 only text that is marked as trusted is templated.
TRUST = getattr(ansible_template, "trust_as_template", None)


def as_template(text: str) -> Any:
    return text if TRUST is None else TRUST(text)


def as_data(value: Any) -> Any:
    """Plain data that Ansible will not template, whatever it holds."""
    if TRUST is not None:
        return value
    from ansible.utils.unsafe_proxy import wrap_var

    return wrap_var(value)


def plain(value: Any) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, str):
        return str.__str__(value)  # str() would keep the subclass
    if isinstance(value, Mapping):
        return {_key(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, set, range)):
        return [plain(item) for item in value]
    return _number_or_text(value)


def _number_or_text(value: Any) -> int | float | str:
    if isinstance(value, int):
        return int.__int__(value)
    if isinstance(value, float):
        return float.__float__(value)
    if isinstance(value, datetime.date):
        return value.isoformat().replace("+00:00", "Z")
    return str.__str__(value.decode() if isinstance(value, bytes) else str(value))


def without_omitted(value: Any, variables: Mapping[str, Any]) -> Any:
    """Before ansible-core 2.19, `omit` is a text that whoever templates must take out."""
    if TRUST is not None or "omit" not in variables:
        return value
    if isinstance(value, dict):
        return {key: without_omitted(item, variables) for key, item in value.items() if item != variables["omit"]}
    return [without_omitted(item, variables) for item in value] if isinstance(value, list) else value


def _key(key: Any) -> str:
    return str(key).lower() if isinstance(key, bool) else str(plain(key))
