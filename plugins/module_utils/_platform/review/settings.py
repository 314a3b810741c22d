# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The settings that an approval binds. It is pure.

Only the exceptions are listed here, so a key or an option that is added later is bound without further work.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..model import setting_ids
from ..model.component import Component
from ..model.definition import Platform
from ..model.fields import digest
from ..run import Options

#: These change how long a run may take or how it is labelled, or they only leave out some of the planned writes.
_FREE_OPTIONS = ("lock_timeout", "concurrency", "preflight", "timeout", "description", "confirm", "only", "prune")
#: These only shape the objects, which are bound one by one. They may hold secrets, or paths of one machine.
_SOURCES = ("components", "vars", "manifests", "definitions", "kustomize", "patches", "image_mirrors", "helm")
_CHART_SOURCES = ("chart", "repo", "version", "values", "values_files", "plain_http", "username", "password", "ca_cert")
#: This only shapes the report.
_FREE_KEYS = ("name", "ignore_problems")
_TASK_FILES = ("after_ready", "before_delete")


def settings_digests(
    action: str, options: Options, platform: Platform | None, holds_secret: Callable[[Any], bool]
) -> dict[str, str]:
    """A digest of each bound setting, by the setting's id."""
    bound = {name: value for name, value in vars(options).items() if name not in _FREE_OPTIONS}
    settings = {setting_ids.of_run(f"{action}_{name}"): value for name, value in bound.items()}
    if platform:
        for key, value in platform.given.items():
            if key not in _SOURCES:
                settings[setting_ids.of_platform(key)] = value
        for name, component in {**platform.components, **platform.absent}.items():
            for key, value in _component_settings(component, holds_secret).items():
                settings[setting_ids.of_component(name, key)] = value
    return {name: digest(value)[:8] for name, value in settings.items() if value not in (None, ())}


def _component_settings(component: Component, holds_secret: Callable[[Any], bool]) -> dict[str, Any]:
    keys = {key: value for key, value in component.given.items() if key not in (*_SOURCES, *_FREE_KEYS)}
    keys |= {key: value for key, value in component.given.get("helm", {}).items() if key not in _CHART_SOURCES}
    keys |= {key: bool(keys[key]) for key in _TASK_FILES if key in keys}
    keys |= {key: _without_secrets(keys[key], holds_secret) for key in ("ready", "wait_for") if key in keys}
    return {**keys, "needs": component.needs}


def _without_secrets(rules: Any, holds_secret: Callable[[Any], bool]) -> list[Any]:
    """A plain digest would let whoever has the plan guess a secret that a `field` test names."""
    return [
        {**rule, "field": None} if "secret" in str(rule["kind"]).lower() or holds_secret(rule.get("field")) else rule
        for rule in (rules if isinstance(rules, list) else [rules])
    ]
