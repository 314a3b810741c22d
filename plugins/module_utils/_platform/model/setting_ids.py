# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The stable ids under which a saved plan binds settings, and the words for each in a message."""

from __future__ import annotations

#: The checksum of the revision that a rollback goes to.
REVISION = "revision"


def of_run(variable: str) -> str:
    return f"run/{variable}"


def of_platform(key: str) -> str:
    return f"platform/{key}"


def of_component(component: str, key: str) -> str:
    return f"component/{component}/{key}"


def of_rotation(component: str) -> str:
    return f"rotation/{component}"


def described(setting: str) -> str:
    match setting.split("/"):
        case ["component", component, key]:
            return f"`{key}` of component {component}"
        case ["rotation", component]:
            return f"the passwords of component {component}"
        case [_scope, key]:
            return f"`{key}`"
    return "the revision to go back to"
