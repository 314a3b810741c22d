# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One entry of `components`, templated. Its keys that use outputs or generated values are templated again later."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ...module_utils._client.objects import dig
from ...module_utils._errors import InputError
from .fetched import Fetched
from .files import Files, has_jinja
from .plain import as_data
from .values import Reading
from .variables import drawn_once

# Teardown must work when these, or the variables and files that they need, are long gone.
_ONLY_FOR_INSTALLING = (
    *("manifests", "definitions", "helm", "kustomize", "after_ready", "ready", "wait_for", "ignore_fields"),
    *("vars", "outputs", "patches", "exclude", "image_mirrors", "restart_on_change"),
)
_VALUES = "helm.values"
#: The rest decides the order, the record and what is fetched, and so must be known from the start.
_MAY_USE_VALUES = ("vars", "definitions", _VALUES, "patches", "image_mirrors")


@dataclass
class Entry:
    """A component as it is written, and where."""

    content: Any
    #: It has the variables of the file that the component is in.
    files: Files
    #: Where relative paths start. None means Ansible's own search.
    folder: str | None
    #: Its file and line, as far as it has them.
    origin: str = ""
    where: str = ""
    #: The keys that use values, not yet templated.
    late: dict[str, Any] = field(default_factory=dict)
    #: Its `vars`, not yet templated.
    raw_vars: Mapping[str, Any] = field(default_factory=dict)
    #: If it is switched off, the keys that were left out because they cannot be templated.
    unreadable: list[str] = field(default_factory=list)
    #: The kinds and names of its `definitions` as they are written, if those are templates.
    written_names: list[str] = field(default_factory=list)
    #: The `image_mirrors` of the included files that it is in.
    mirrors: dict[str, str] = field(default_factory=dict)
    #: It comes from `extra_components`.
    is_extra: bool = False

    def keys_with(self, reading: Reading) -> dict[str, Any]:
        """Its keys, with the values of this reading. One that fails with those is left out."""
        keys = dict(self.content)
        for name, raw in self.late.items():
            if name == "vars" and self.raw_vars:
                continue
            with reading.trying():
                _put(keys, name, self.files.template(raw, f"{self.where}: {name}", self.raw_vars))
        # A template depends on an output only if it reads the variable that has it.
        is_lazy = "vars" in self.late and self.raw_vars
        return {**keys, "vars": self.raw_vars if is_lazy else as_data(keys.get("vars") or {})}


def fixed(files: Files, raw: Any, where: str, extra: Mapping[str, Any] | None = None) -> Any:
    """Template what may use no output and no generated value."""
    with files.reading(Reading()) as reading, reading.trying():
        value = files.template(raw, where, extra)
    if reading.has_used_any:
        keys = ", ".join(f"`{key}`" for key in _MAY_USE_VALUES)
        raise InputError(f"{where}: outputs and generated values can be used only in templates, and in {keys}")
    return value


def templated(raw: Mapping[str, Any], entry: Entry, place: str, fetched: Fetched, installing: bool) -> Entry:
    """Fill in an entry that has only its scope so far. `place` is for errors until its name is known."""
    files = entry.files
    where = entry.where = f"{entry.origin}: component {fixed(files, raw.get('name', '?'), place)}"
    switches = fixed(files, {key: raw.get(key) for key in ("enabled", "state")}, where)
    is_on = str(switches["enabled"]).lower() not in ("false", "no", "off", "n", "0") and switches["state"] != "absent"
    written = raw["vars"] if isinstance(raw.get("vars"), Mapping) else {}
    entry.raw_vars = drawn_once(written, lambda: files, fetched, f"{where}: vars", own=True) if written else {}
    parts = {str(key): value for key, value in raw.items()}
    if written:
        parts["vars"] = {name: entry.raw_vars[name] for name in written}
    if isinstance(helm := parts.get("helm"), Mapping) and "values" in helm:
        parts |= {"helm": {key: value for key, value in helm.items() if key != "values"}, _VALUES: helm["values"]}
    entry.content, entry.written_names = {}, _names_in(raw.get("definitions"))
    for name, value in parts.items():
        try:
            with files.reading(Reading()) as reading, reading.trying():
                template = Files.template if name in _MAY_USE_VALUES else fixed
                result = template(files, value, f"{where}: {name}", entry.raw_vars)
        except InputError:
            if (is_on and installing) or (name not in _ONLY_FOR_INSTALLING and name != _VALUES):
                with files.shared.mistakes.noting(key=name, origin=entry.origin):
                    raise
            if not is_on:
                entry.unreadable.append(name)
            continue
        if reading.has_used_any:
            entry.late[name] = value
            if not is_on:
                entry.unreadable.append(name)
        else:
            _put(entry.content, name, result)
    return entry


def _names_in(definitions: Any) -> list[str]:
    if not has_jinja(definitions):
        return []
    listed = definitions if isinstance(definitions, list) else [definitions]
    return [
        f"{definition.get('kind')} {dig(definition, 'metadata', 'name')}"
        if isinstance(definition, dict)
        else str(len(str(definition)))
        for definition in listed
    ]


def _put(keys: dict[str, Any], name: str, value: Any) -> None:
    if name != _VALUES:
        keys[name] = value
    elif "helm" in keys:
        keys["helm"] = {**keys["helm"], "values": value}
