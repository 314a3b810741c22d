# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which kinds a component is the controller of. Nothing declares that, but its RBAC gives it away."""

from __future__ import annotations

from collections.abc import Iterable

from ..._client.objects import Object

_WRITING = {"*", "update", "patch"}


def touched_groups(roles: Iterable[Object]) -> set[str]:
    return {group for rule in _rules(roles) for group in rule.get("apiGroups") or []}


def controls(roles: Iterable[Object], crd_name: str) -> bool:
    """Whether these roles are those of the CRD's controller, which alone writes the kind's status or finalizers.

    A right to every API group does not count.
    """
    plural, _dot, group = crd_name.partition(".")
    telling = {"*", *(f"{name}/{part}" for name in (plural, "*") for part in ("status", "finalizers"))}
    return any(
        group in (rule.get("apiGroups") or [])
        and telling & set(rule.get("resources") or [])
        and _WRITING & set(rule.get("verbs") or [])
        for rule in _rules(roles)
    )


def _rules(roles: Iterable[Object]) -> list[Object]:
    return [rule for role in roles for rule in role.get("rules") or []]
