# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Everything of a platform that must be read on the control node."""

from __future__ import annotations

import threading
from collections.abc import Collection, Mapping
from contextvars import copy_context
from dataclasses import replace
from secrets import choice, token_hex
from typing import Any

from ...module_utils._errors import InputError
from ...module_utils._platform.model.component import HOOKS, parse_component
from ...module_utils._platform.model.definition import Platform, parse_platform
from ...module_utils._platform.model.fields import digest
from ...module_utils._platform.model.generated import Generated
from ...module_utils._platform.model.placeholders import placeholder_for
from ...module_utils._platform.plan.result import Result
from ...module_utils._platform.render.sources import COMPONENTS, SourceFile, Values
from ...module_utils._redaction import is_secret
from .deps.dependencies import Dependencies, dependencies_of
from .entries import Entry
from .fetched import Fetched
from .files import Files
from .parsable import parsable
from .plans import read_approved_plan
from .platform_file import Definition, DefinitionReader
from .sources import Sources
from .values import Reading


class UnreadableFiles(InputError):
    """A platform's name is known, but the rest of its files could not be read."""

    def __init__(self, error: InputError, identity: dict[str, Any]) -> None:
        super().__init__(str(error), **error.result)
        #: With this, the module does no more than note a refused install in the platform's history.
        self.prepared = {
            "definition": {**identity, "components": []},
            "components": {},
            "is_blank": False,
            "is_refused": True,
        }


def prepare_platform(options: dict[str, Any], files: Files, dependencies: Dependencies | None = None) -> dict[str, Any]:
    """All of it is JSON but `render` and `once`, which only a task that runs in this process gets.

    Without `dependencies`, downloads follow the platform's lock file.
    """
    approved = options.pop("approved_plan", None)
    plan = {} if approved in (None, "") else {"approved_plan": read_approved_plan(approved, files)}
    return {**plan, **_prepare_definition(options, files, dependencies)}


def identify_platform(options: dict[str, Any], files: Files) -> dict[str, Any]:
    """The `name` and the `record_namespace`, from the options or else from the definition that they give."""
    given = {key: options[key] for key in ("definition", "definition_file") if options[key]}
    definition = DefinitionReader(files, Fetched(None), False).read(given)
    content = definition.content if definition else {}
    if options["name"] and content.get("name", options["name"]) != options["name"]:
        raise InputError(f"the name is {options['name']}, but the definition is that of platform {content['name']}")
    if definition and not content.get("name"):
        raise InputError("the platform has no `name`")
    return {key: options[key] or content.get(key) for key in ("name", "record_namespace")}


def _prepare_definition(options: dict[str, Any], files: Files, dependencies: Dependencies | None) -> dict[str, Any]:
    installing, token = options.get("state", "present") == "present", (options.get("resume") or {}).get("token")
    # One key for the whole of a run that may pause. It travels in the token.
    key = (token and Result.resumed(token).pinned.get("downloads")) or token_hex(16)
    reader = DefinitionReader(files, Fetched(key), installing)
    try:
        definition = reader.read(options)
        return _read_components(definition, files, key, installing, dependencies) if definition else {}
    except InputError as error:
        if installing and reader.identity and not token:
            raise UnreadableFiles(error, reader.identity) from error
        raise


def _read_components(
    definition: Definition, files: Files, key: str, installing: bool, dependencies: Dependencies | None
) -> dict[str, Any]:
    if files.shared.mistakes.collects:
        definition = parsable(definition, files.shared.mistakes)
    platform = parse_platform(definition.content, [entry.origin for entry in definition.entries])
    listed = {**platform.components, **platform.absent}
    files.redactor.add_public([platform.name, *listed])
    may_pause = any(component.given.get(hook) for component in listed.values() for hook in HOOKS)
    drawn = {name: [_draw(recipe), _draw(recipe)] for name, recipe in platform.generated.items()} if installing else {}
    files.redactor.add_vaulted(value for pair in drawn.values() for value in pair)
    kept_under = key if may_pause else None
    if dependencies is None:  # a teardown downloads nothing, so no lock file can stop it
        dependencies = dependencies_of(definition, files, Fetched(kept_under)) if installing else Dependencies(files)
    reader = ComponentReader(definition, platform, kept_under, installing, dependencies)
    components = {
        name: reader.read_first(name, {value_name: pair[0] for value_name, pair in drawn.items()}) for name in listed
    }
    secrets = [*definition.secrets, *(secret for source in components.values() for secret in source.pop("secrets", ()))]
    _learn_derived(components.values(), files)
    slim = [
        {key: value for key, value in component.items() if key not in ("definitions", "vars", "patches")}
        for component in definition.content["components"]
    ]
    return {
        "definition": {**definition.content, "components": slim},
        "components": components,
        "secrets": secrets,
        "pinned": {"downloads": key} if may_pause else {},
        "is_blank": definition.is_blank,
        "drawn": drawn,
        "once": dependencies.once,
        **({"render": reader.render} if reader.has_users else {}),
    }


def _learn_derived(sources: Collection[dict[str, Any]], files: Files) -> None:
    """A variable that a template has read may prove secret only later, as when another puts it into a Secret."""
    for source in sources:
        for body, _place in source.get("documents", ()):
            if is_secret(body):
                files.redactor.add_secret(body)
    files.derivations.examine_again()
    files.redactor.lose_places([[source.get("patches"), source.get("chart", {}).get("values")] for source in sources])


def _draw(recipe: Generated) -> str:
    return "".join(choice(recipe.characters) for _place in range(recipe.length))


class ComponentReader:
    """Reads each component's sources once, and those that use values again whenever these are better known."""

    def __init__(
        self, definition: Definition, platform: Platform, key: str | None, installing: bool, dependencies: Dependencies
    ) -> None:
        self._dependencies = dependencies
        self._platform, self._key, self._installing = platform, key, installing
        self._entries = {str(entry.content["name"]): entry for entry in definition.entries}
        self._fetched: dict[str, Fetched] = {}
        self._lock, self._context = threading.Lock(), copy_context()

    @property
    def has_users(self) -> bool:
        return bool(self._fetched)

    def read_first(self, name: str, generated: dict[str, str]) -> dict[str, Any]:
        platform, fetched = self._platform, Fetched(self._key)
        reading = Reading()
        if self._installing and name in platform.components and platform.components[name].enabled:
            outputs = {output: placeholder_for(output) for output in platform.outputs_for(name)}
            reading = Reading(platform, name, {"outputs": outputs, "generated": generated})
        sources: dict[str, Any] = {}
        with self._entries[name].files.shared.mistakes.noting(name):
            sources = self._read(name, reading, fetched)
        if sources and reading.has_used_any:
            self._fetched[name] = fetched
        return sources

    def render(self, requests: Mapping[str, Values]) -> dict[str, dict[str, Any]]:
        """Any thread may call this. Ansible keeps the task's state in context variables."""
        with self._lock:
            return {name: self._context.run(self._render, name, values) for name, values in requests.items()}

    def _render(self, name: str, values: Values) -> dict[str, Any]:
        platform, redactor = self._platform, self._entries[name].files.redactor
        redactor.add_vaulted(values["generated"].values())
        redactor.add_vaulted(platform.secrets_in(values["outputs"]))
        try:
            source = self._read(name, Reading(platform, name, values), self._fetched[name])
        except InputError as error:
            return {"refusal": redactor.text(str(error))}
        _learn_derived([source], self._entries[name].files)
        return source

    def _read(self, name: str, reading: Reading, fetched: Fetched) -> dict[str, Any]:
        entry: Entry = self._entries[name]
        component = self._platform.components.get(name) or self._platform.absent[name]
        is_applied = self._installing and component.enabled and not component.absent
        with entry.files.reading(reading):
            keys = entry.keys_with(reading) if is_applied else entry.content
            if entry.late and is_applied:
                with reading.trying(always=True):
                    checked = parse_component({**keys, "vars": {}}, name, component.timeout, component.namespace)
                    component = replace(checked, needs=component.needs)
            component = replace(component, given={**component.given, "vars": keys.get("vars") or {}})
            sources = Sources(entry.files, entry.folder, component, fetched, entry.mirrors, self._dependencies)
            source = sources.read(self._installing)
        entry.files.redactor.add_vaulted(source.get("secrets", ()))
        if entry.written_names and "outline" in source:  # they may not render while it is disabled
            source["outline"] = digest([source["outline"], entry.written_names])
        if "sources" in source and not entry.is_extra:
            source["sources"].append(SourceFile(COMPONENTS, "`components`", True))
        if not is_applied:
            return source | ({"unreadable": entry.unreadable} if entry.unreadable else {})
        if reading.has_used_any:
            failure = entry.files.redactor.text(reading.failure)
            source |= {**{group: sorted(names) for group, names in reading.used.items()}, "failure": failure}
        return source
