# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Everything of a platform that must be read on the controller."""

from __future__ import annotations

from secrets import token_hex
from typing import Any

from ...module_utils._errors import InputError
from ...module_utils._platform.desired.sources import COMPONENTS, Source
from ...module_utils._platform.execute.result import Result
from ...module_utils._platform.model.component import HOOKS, parse_list
from ...module_utils._platform.model.definition import Platform, parse_platform
from .fetched import Fetched
from .files import Files
from .plans import read_approved_plan
from .platform_file import read_definition
from .sources import Sources


def prepare_platform(options: dict[str, Any], files: Files) -> dict[str, Any]:
    approved = options.pop("approved_plan", None)
    plan = {} if approved in (None, "") else {"approved_plan": read_approved_plan(approved, files)}
    return {**plan, **_prepare_definition(options, files)}


def _prepare_definition(options: dict[str, Any], files: Files) -> dict[str, Any]:
    installing = options.get("state", "present") == "present"
    extra = parse_list(options.pop("extra_components", None), "extra_components")
    definition = read_definition(options, files, installing)
    if definition is None:
        if extra:
            raise InputError("`extra_components` need a platform to be added to")
        return {}
    content = {
        **definition.content,
        "components": [*parse_list(definition.content.get("components"), "components"), *extra],
    }
    platform = parse_platform(content)
    added = {str(component["name"]) for component in extra}
    files.redactor.add_public([platform.name, *platform.components, *platform.absent])
    key = _key_for_downloads(platform, options.get("resume") or {})
    components, secrets = {}, list(definition.secrets)
    for name, component in {**platform.components, **platform.absent}.items():
        source = Sources(files, None if name in added else definition.folder, component, Fetched(key)).read(installing)
        found = source.pop("secrets", ())
        if "sources" in source and name not in added:
            source["sources"].append(Source(COMPONENTS, "`components`", True))
        files.redactor.add_vaulted(found)
        secrets += found
        components[name] = source | (
            {"unreadable": definition.unreadable[name]} if name in definition.unreadable else {}
        )
    slim = [
        {key: value for key, value in it.items() if key not in ("definitions", "vars")} for it in content["components"]
    ]
    return {
        "definition": {**content, "components": slim},
        "components": components,
        "secrets": secrets,
        "pinned": {"downloads": key} if key else {},
        "is_blank": not definition.content.get("components", True),
    }


def _key_for_downloads(platform: Platform, resume: dict[str, Any]) -> str | None:
    """One key for the whole of a run that may pause. It travels in the token."""
    if resume.get("token"):
        return Result.resumed(resume["token"]).pinned.get("downloads")
    components = [*platform.components.values(), *platform.absent.values()]
    return token_hex(16) if any(it.given.get(hook) for it in components for hook in HOOKS) else None
