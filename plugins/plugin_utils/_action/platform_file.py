# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads a platform's definition, from a file as a vars file is read, or as a task gave it."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ansible.errors import AnsibleError

from ...module_utils._errors import InputError
from ...module_utils._manifests.reader import decode, read_values
from ...module_utils._manifests.structure import check_structure
from ...module_utils._manifests.yaml_stream import likely_cause
from ...module_utils._redaction import secrets_in
from .files import Files, first_existing
from .vault import inline_values

# Teardown must work when these, or the variables and files that they need, are long gone.
_ONLY_FOR_INSTALLING = (
    "manifests",
    "definitions",
    "helm",
    "kustomize",
    "after_ready",
    "ready",
    "wait_for",
    "ignore_fields",
)


@dataclass(frozen=True)
class Definition:
    content: dict[str, Any]
    #: Where relative paths start. None means Ansible's own search.
    folder: str | None
    #: The values that were vaulted.
    secrets: list[str]
    #: For each component that is switched off, the keys that were left out because they cannot be templated.
    unreadable: dict[str, list[str]] = field(default_factory=dict)


def read_definition(options: dict[str, Any], files: Files, installing: bool) -> Definition | None:
    """Takes the definition's options out, since they may hold Secrets."""
    given, name = options.pop("definition", None), options.pop("definition_file", None)
    if given and name:
        raise InputError("give the platform either as a definition or as a file, not both")
    if name:
        path = first_existing(str(name), [os.getcwd(), *files.search_path("files"), *files.search_path("vars")])
        if path is None:
            raise InputError(
                f"the platform file {name} does not exist (looked from {os.getcwd()} and beside the playbook)"
            )
        raw = _load(files, path)
        secrets = [*inline_values(raw), *(secrets_in(raw) if files.is_vaulted(path) else ())]
        files.redactor.add_vaulted(secrets)
        content, unreadable = _templated(raw, files, path, installing)
        return Definition(content, os.path.dirname(path), secrets, unreadable)
    if isinstance(given, str):
        given = read_values(given, "the platform")  # as a survey sends it
    if given is not None and not isinstance(given, dict):
        raise InputError(f"the platform: expected a mapping, not {type(given).__name__}")
    return None if given is None else Definition(given, None, [])


def _load(files: Files, path: str) -> Any:
    import yaml

    text = decode(files.read(path), path)
    try:
        check_structure(text, path)
        raw = files.load_variables(text, path)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None) or "it cannot be read"
        line = "".join(text.splitlines()[mark.line : mark.line + 1]) if mark else ""
        hint = likely_cause(text, range(mark.line + 1, mark.line + 2), is_template=True) if mark else ""
        hint = hint or ("; a value that starts with {{ needs quotes" if ": {{" in line else "")
        raise InputError(f"{path}{f':{mark.line + 1}' if mark else ''}: broken YAML: {problem}{hint}") from None
    except AnsibleError as error:
        raise InputError(f"{path}: {files.reason_of(error)}") from None
    if not isinstance(raw, Mapping):
        raise InputError(f"{path}: a platform is a mapping with a `name` and `components`")
    return raw


def _templated(
    raw: Mapping[str, Any], files: Files, path: str, installing: bool
) -> tuple[dict[str, Any], dict[str, list[str]]]:
    """The content, and the keys that the components which are switched off have lost."""
    defaults = raw.get("vars") or {}
    if not isinstance(defaults, Mapping):
        raise InputError(f"{path}: `vars` must be a mapping")
    files.add_defaults(defaults)
    skipped = ("components", "vars")
    content = {
        str(key): files.template(value, f"{path}: {key}")
        for key, value in raw.items()
        if key not in skipped and not str(key).startswith("x-")
    }
    components = raw.get("components")
    if not isinstance(components, list):
        return {**content, "components": files.template(components, f"{path}: components")}, {}
    read = [_component(it, index, files, path, installing) for index, it in enumerate(components)]
    unreadable = {str(component.get("name")): dropped for component, dropped in read if dropped}
    return {**content, "components": [component for component, _dropped in read]}, unreadable


def _component(raw: Any, index: int, files: Files, path: str, installing: bool) -> tuple[Any, list[str]]:
    if not isinstance(raw, Mapping):
        return files.template(raw, f"{path}: components[{index}]"), []
    where = f"{path}: component {files.template(raw.get('name', index), f'{path}: components[{index}]')}"
    switches = files.template({key: raw.get(key) for key in ("enabled", "state")}, where)
    is_on = str(switches["enabled"]).lower() not in ("false", "no", "off", "n", "0") and switches["state"] != "absent"
    extra = raw.get("vars") if isinstance(raw.get("vars"), Mapping) else {}
    component = {}
    for key, value in raw.items():
        try:
            component[str(key)] = files.template(value, f"{where}: {key}", extra)
        except InputError:
            if (is_on and installing) or key not in (*_ONLY_FOR_INSTALLING, "vars", "outputs"):
                raise
    return component, [] if is_on else [str(key) for key in raw if str(key) not in component]
