# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads the platform as one host sees it, and finds out what it depends on."""

from __future__ import annotations

import os
from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from ....module_utils._errors import InputError
from ....module_utils._platform.model.component import Component
from ....module_utils._platform.model.definition import is_selected, parse_platform
from ....module_utils._platform.parallel import each
from ....module_utils._values import parse_boolean, parse_names
from ..fetched import Fetched
from ..files import Files
from ..offline.run import OfflineRun
from ..platform_file import DefinitionReader
from ..sources import Sources
from .images import find_images
from .lock_file import Lock, lock_path, parse_lock
from .resolver import Resolver, UpdateFinder
from .union import Findings

_DOWNLOADS_AT_ONCE = 4
_PLATFORM = ("definition", "definition_file", "extra_components")


def survey(run: OfflineRun, shared: Fetched) -> Findings:
    """It writes nothing but the cache. Each download is left in `shared`, under its digest."""
    given = {key: run.options[key] for key in _PLATFORM if run.options.get(key)}
    definition = DefinitionReader(run.files, Fetched(None), True).read(deepcopy(given))
    if definition is None:
        raise InputError("no platform was given: set `platform_file`")
    platform = parse_platform(definition.content, [entry.origin for entry in definition.entries])
    names = [*platform.components, *platform.absent]
    run.files.redactor.add_public([platform.name, *names])
    enabled = [component.name for component in platform.enabled]
    host = str(run.files.variables.get("inventory_hostname", "localhost"))
    found = Findings(
        host, definition.path or "", enabled, [name for name in platform.components if name not in enabled]
    )
    lock, upgrades = read_lock(found.platform_file, run.files), upgrades_of(run.options)
    entries = {str(entry.content["name"]): entry for entry in definition.entries}

    def ask(dependencies: Resolver | UpdateFinder) -> list[str]:
        def fetch(component: Component) -> list[str]:
            entry = entries[component.name]
            return Sources(entry.files, entry.folder, component, Fetched(None), {}, dependencies).fetch_dependencies()

        return [line for lines in each(fetch, platform.enabled, _DOWNLOADS_AT_ONCE) for line in lines]

    if is_listing_updates(run.options):
        finder = UpdateFinder(run, found.platform_file, lock, shared)
        found.notes, found.outdated = _masked(ask(finder), run), finder.outdated
        return found
    upgraded = [name for name in names if upgrades and is_selected(name, upgrades)]
    resolver = Resolver(run, found.platform_file, lock, shared, names, upgraded)
    notes = [*ask(resolver), *sorted(resolver.unconfirmed)]
    if "images" in run.options:
        images, gaps = find_images(run, deepcopy(given), resolver)
        found.images, notes = [image._asdict() for image in images], [*notes, *gaps]
    found.notes = _masked(notes, run)
    found.entries = [[*request, *pin] for request, pin in sorted(resolver.pins.items())]
    if lock.vendor or run.options.get("vendor"):
        for digest, content in resolver.contents.items():
            shared.put(digest, content)
    return found


def read_lock(platform_file: str, files: Files) -> Lock:
    """An empty one if there is none."""
    path = lock_path(platform_file)
    return parse_lock(files.read(path), path) if platform_file and os.path.lexists(path) else Lock()


def upgrades_of(options: dict[str, Any]) -> list[str]:
    """The names or globs of the components to upgrade."""
    given = options.get("upgrade") or False
    try:
        return ["*"] if parse_boolean(given, "deps_upgrade") else []
    except InputError:
        return parse_names(given, "deps_upgrade")


def is_listing_updates(options: dict[str, Any]) -> bool:
    return parse_boolean(options.get("outdated", False), "deps_outdated")


def _masked(lines: Iterable[str], run: OfflineRun) -> list[str]:
    """Another host's task shows them, which does not know this host's secrets."""
    return [run.files.redactor.text(line) for line in lines]
