# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads a platform's definition with the files that it includes, each as a vars file is read."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

from ansible.errors import AnsibleError

from ...module_utils._errors import InputError
from ...module_utils._manifests.reader import decode, read_values
from ...module_utils._manifests.structure import check_structure
from ...module_utils._manifests.yaml_stream import likely_cause, without_input
from ...module_utils._platform.model import includes
from ...module_utils._platform.model.component import parse_list
from ...module_utils._platform.model.generated import parse_generated
from ...module_utils._platform.model.image_mirrors import parse_mirrors
from ...module_utils._redaction import secrets_in, without_quotations
from ...module_utils._values import parse_boolean, require_mapping
from .entries import Entry, fixed, templated
from .fetched import Fetched
from .files import Files, first_existing
from .plain import as_data
from .project import refuse_ignored_variables, refuse_stranded_passwords
from .values import GROUPS, Lazy
from .variables import drawn_once, from_outside
from .vault import inline_values


@dataclass(frozen=True)
class Definition:
    #: The platform's keys, with every component in `components`.
    content: dict[str, Any]
    entries: list[Entry]
    #: The values that were vaulted.
    secrets: list[str]
    #: Its own `components` is null or empty.
    is_blank: bool
    #: The platform file. None for a platform that is given inline.
    path: str | None


@dataclass(frozen=True)
class _Scope:
    """The file whose components are being read."""

    files: Files
    #: It and the files that include it, the outermost first. Empty for a platform that is given inline.
    paths: tuple[str, ...] = ()
    #: Its own whole prefix, and then those of the files that include it.
    prefixes: tuple[str, ...] = ("",)
    #: Whether Ansible has yet to template its components.
    is_raw: bool = False
    generated: dict[str, Any] = field(default_factory=dict)
    #: The line on which each entry of its `components` starts, if they are written out.
    lines: tuple[int, ...] = ()
    #: False inside an include that is switched off, at any depth.
    is_enabled: bool = True

    def origin(self, index: int) -> str:
        return ":".join(map(str, (*self.paths[-1:], *self.lines[index : index + 1])))

    @property
    def folder(self) -> str | None:
        return os.path.dirname(self.paths[-1]) if self.paths else None


class DefinitionReader:
    def __init__(self, files: Files, fetched: Fetched, installing: bool) -> None:
        self._files, self._fetched, self._installing = files, fetched, installing
        self._secrets: list[str] = []
        #: The components of the last entry that was read, and whether that was an include.
        self._last: tuple[list[str], bool] = [], False
        #: Where Ansible's own lookups start.
        self._search = {"ansible_search_path": files.variables.get("ansible_search_path", [])}
        #: The keys that say where the platform's record is, as soon as they have been read.
        self.identity: dict[str, Any] = {}

    def read(self, options: dict[str, Any]) -> Definition | None:
        """Takes the definition's options out, since they may hold Secrets, and puts its `name` in."""
        given, name = options.pop("definition", None), options.pop("definition_file", None)
        extra = parse_list(options.pop("extra_components", None), "extra_components")
        if given and name:
            raise InputError("give the platform either as a definition or as a file, not both")
        inline = _Scope(self._files.scoped({**self._files.variables, **self._values(("",))}))
        if name:
            path = self._find(str(name), None, "the platform file")
            refuse_ignored_variables(path, self._files.variables, self._files.loader)
            refuse_stranded_passwords(os.path.dirname(path))
            content, scope = self._open(path, inline, "", {})
        elif given is not None:
            refuse_stranded_passwords(self._files.loader.get_basedir())
            content, scope = _inline(given), inline
        elif extra:
            raise InputError("`extra_components` need a platform to be added to")
        else:
            return None
        if isinstance(content.get("name"), str):
            options.setdefault("name", content["name"])
            self.identity = {key: content[key] for key in ("name", "record_namespace", "cluster") if key in content}
        entries = self._entries(content.get("components"), scope, [])
        # Extra components have the file's variables, but their paths do not start at it.
        outside = _Scope(self._files.scoped({**scope.files.variables, **self._search}), generated=scope.generated)
        entries += [replace(entry, is_extra=True) for entry in self._entries(extra, outside, entries)]
        generated = _with_generated(content.get("generated"), scope.generated, "the platform")
        whole = {**content, "components": [entry.content for entry in entries], "generated": generated}
        is_blank = not content.get("components", not name)
        return Definition(whole, entries, self._secrets, is_blank, scope.paths[0] if name else None)

    def _find(self, name: str, folder: str | None, what: str) -> str:
        folders = [folder] if folder else self._files.places_for_named("files", "vars")
        if path := first_existing(name, folders):
            return path
        raise InputError(f"{what} {name} does not exist (looked in {', '.join(folders)})")

    def _values(self, prefixes: tuple[str, ...]) -> dict[str, Lazy]:
        """A task file's own `slipway_outputs` stays readable for a platform that it installs."""
        files = self._files

        def read(group: str) -> Mapping[str, Any]:
            found = files.template(files.variables.get(f"slipway_{group}"), f"slipway_{group}")
            return found if isinstance(found, dict) else {}

        read_once = cache(read)

        def outer(group: str) -> Mapping[str, Any]:
            return read(group) if files.derivations.has_stand_ins else read_once(group)

        def value(group: str, name: str) -> Any:
            if name in outer(group):
                return as_data(outer(group)[name])
            return files.shared.reading.value(group, name, prefixes)

        def names(group: str) -> list[str]:
            return list(outer(group)) or files.shared.reading.names(group)

        return {f"slipway_{group}": Lazy(partial(value, group), partial(names, group)) for group in GROUPS}

    def _open(self, path: str, parent: _Scope, prefix: str, given: Mapping[str, Any]) -> tuple[dict[str, Any], _Scope]:
        """A file's keys, all templated but `components`. `given` are the variables that beat all others."""
        if os.path.realpath(path) in map(os.path.realpath, parent.paths):
            raise InputError(f"these files include each other: {' → '.join([*parent.paths, path])}")
        text = decode(self._files.read(path), path)
        raw = _load(self._files, text, path)
        secrets = [*inline_values(raw), *(secrets_in(raw) if self._files.is_vaulted(path) else ())]
        self._files.redactor.add_vaulted(secrets)
        self._files.learn_credentials(raw)
        self._secrets += secrets
        if not isinstance(defaults := raw.get("vars") or {}, Mapping):
            raise InputError(f"{path}: `vars` must be a mapping")
        prefixes = (parent.prefixes[0] + prefix, *parent.prefixes)
        defaults = drawn_once(defaults, lambda: files, self._fetched, f"{path}: {prefixes[0]}vars")
        variables = {**defaults, **parent.files.variables, **given, **self._values(prefixes)}
        files: Files = self._files.scoped({**variables, **self._search}, os.path.dirname(path))
        files.note_lookups(text)
        content = {
            str(key): value if key == "components" else fixed(files, value, f"{path}: {key}")
            for key, value in raw.items()
            if key != "vars" and not str(key).startswith("x-")
        }
        is_raw = isinstance(content.get("components"), list)
        if "components" in content and not is_raw:
            content["components"] = fixed(files, content["components"], f"{path}: components")
        return content, _Scope(files, (*parent.paths, path), prefixes, is_raw, lines=_lines_of_components(text))

    def _entries(self, listed: Any, scope: _Scope, before: list[Entry]) -> list[Entry]:
        """`before` has the entries that precede these in the same list."""
        path = scope.paths[-1] if scope.paths else "the platform"
        entries: list[Entry] = []
        previous, follows_include = self._last if before else ([], False)
        for index, raw in enumerate(parse_list(listed, f"{path}: components")):
            place, entry = f"{path}: components[{index}]", Entry(raw, scope.files, scope.folder, scope.origin(index))
            if scope.is_raw and not isinstance(raw, Mapping):
                raw = entry.content = fixed(scope.files, raw, place)
                self._last = previous, follows_include
                alone = replace(scope, is_raw=False, lines=scope.lines[index : index + 1])
                new = self._entries([raw], alone, [*before, *entries])
            elif isinstance(raw, Mapping) and "include" in raw:
                new = []
                with scope.files.shared.mistakes.noting(key="include", origin=entry.origin):
                    new = self._include(raw, scope, place, previous, _named([*before, *entries]))
            else:
                if isinstance(raw, Mapping) and not scope.is_enabled:
                    raw = entry.content = {**raw, "enabled": False}
                new = [templated(raw, entry, place, self._fetched, self._installing) if scope.is_raw else entry]
            is_include = isinstance(raw, Mapping) and "include" in raw
            if follows_include and not is_include and _named(new) and new[0].content.get("needs") is None:
                new[0].content = {**new[0].content, "needs": previous}
            if names := includes.present(_named(new)):
                previous, follows_include = names, is_include
            entries += new
        self._last = previous, follows_include
        return entries

    def _include(
        self, raw: Mapping[str, Any], outer: _Scope, place: str, previous: list[str], earlier: list[dict[str, Any]]
    ) -> list[Entry]:
        keys = require_mapping(raw, includes.INCLUDE_KEYS, place)
        given = keys.pop("vars", {})
        if outer.is_raw:
            keys = fixed(outer.files, keys, place)
            if isinstance(given, str):
                given = fixed(outer.files, given, f"{place}: vars")
        if not (isinstance(keys.get("include"), str) and keys["include"] and isinstance(given, Mapping)):
            raise InputError(f"{place}: `include` must be one path, and its `vars` a mapping")
        is_raw = outer.is_raw and isinstance(raw.get("vars"), Mapping)
        prefix = includes.parse_prefix(keys.get("prefix"), place)
        where = f"{place}: {outer.prefixes[0]}vars"
        variables = from_outside(given, outer.files, self._fetched, where) if is_raw else as_data(given)
        path = self._find(keys["include"], outer.folder, f"{place}: the file")
        content, scope = self._open(path, outer, prefix, variables)
        is_enabled = parse_boolean(keys.get("enabled", True), f"{place}: enabled")
        scope = replace(scope, is_enabled=outer.is_enabled and is_enabled)
        content = require_mapping(content, includes.INCLUDED_KEYS, f"{path}, which is included")
        entries = self._entries(content.get("components"), scope, [])
        if not content.get("components"):  # or a blank file would prune all that it held
            raise InputError(f"{path} has no `components`. If that is meant, remove the include")
        if len(_named(entries)) < len(entries):
            raise InputError(f"{path}: a component is a mapping with a `name`")
        needs = includes.needs_of(keys.get("needs"), previous, includes.present(earlier), place)
        components = includes.included(_named(entries), content, prefix, needs)
        taken = {str(component["name"]) for component in earlier}
        if clashes := [component["name"] for component in components if component["name"] in taken]:
            raise InputError(
                f"{place}: {path} has a component '{clashes[0]}', which exists already. Give the include a `prefix`"
            )
        own = _with_generated(content.get("generated"), scope.generated, path)
        outer.generated.update(
            _with_generated(outer.generated, {prefix + name: recipe for name, recipe in own.items()}, path)
        )
        mirrors = parse_mirrors(content.get("image_mirrors"), f"{path}: image_mirrors")
        pairs = zip(entries, components, strict=True)
        return [replace(entry, content=component, mirrors={**mirrors, **entry.mirrors}) for entry, component in pairs]


def _named(entries: list[Entry]) -> list[dict[str, Any]]:
    """The components that have a name. Those without one are refused later, when the platform is parsed."""
    return [
        entry.content
        for entry in entries
        if isinstance(entry.content, dict) and entry.content.get("name") not in (None, "")
    ]


def _with_generated(given: Any, more: Mapping[str, Any], where: str) -> dict[str, Any]:
    """Two files may share a value, if they agree on how it is made."""
    one, other = (parse_generated(recipes, f"{where}: generated") for recipes in (given, more))
    for name in one:
        if name in other and other[name] != one[name]:
            raise InputError(f"{where}: two files generate '{name}' differently. Give the include a `prefix`")
    return {**(given or {}), **more}


def _inline(given: Any) -> dict[str, Any]:
    if isinstance(given, str):
        given = read_values(given, "the platform")  # as a survey sends it
    if not isinstance(given, dict):
        raise InputError(f"the platform: expected a mapping, not {type(given).__name__}")
    return given


def _lines_of_components(text: str) -> tuple[int, ...]:
    import yaml

    root: Any = yaml.compose(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    lists = (node for key, node in root.value if key.value == "components" and isinstance(node, yaml.SequenceNode))
    return tuple(entry.start_mark.line + 1 for listed in lists for entry in listed.value)


def _load(files: Files, text: str, path: str) -> Any:
    if not isinstance(raw := load_yaml(files, text, path), Mapping):
        raise InputError(f"{path}: a platform is a mapping with a `name` and `components`")
    return raw


def load_yaml(files: Files, text: str, path: str) -> Any:
    """As Ansible reads a vars file."""
    import yaml

    try:
        check_structure(text, path)
        return files.load_variables(text, path)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or "it cannot be read"
        line = "".join(text.splitlines()[mark.line : mark.line + 1]) if mark else ""
        hint = likely_cause(text, range(mark.line + 1, mark.line + 2), is_template=True) if mark else ""
        hint = hint or ("; a value that starts with {{ needs quotes" if ": {{" in line else "")
        raise InputError(
            f"{path}{f':{mark.line + 1}' if mark else ''}: broken YAML: {without_input(problem)}{hint}"
        ) from None
    except AnsibleError as error:
        raise InputError(f"{path}: {without_quotations(files.reason_of(error))}") from None
