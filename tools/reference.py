# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Write the reference pages that list the keys of a platform file, the roles' variables and the operator's settings."""

from __future__ import annotations

import dataclasses
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from ansible_collections.slipway.k8s.plugins.plugin_utils._operator.settings import Settings

from .collection import ROOT

SCHEMA = json.loads((ROOT / "docs/platform.schema.json").read_text())
#: The parts of the schema that have keys. A part's `title` is the heading of its section.
SECTIONS = [SCHEMA, *(part for part in SCHEMA["definitions"].values() if "title" in part)]
#: The schema's own kinds of value. Any value may also be Jinja, which the page says once.
_VALUE_NAMES = {
    "flag": "boolean",
    "label": "name",
    "duration": "duration",
    "names": "list of strings",
    "bound": "number",
}
_JSON_NAMES = {"object": "mapping", "array": "list"}
_ROLE_ORDER = ("install", "plan", "status", "rollback", "teardown", "render", "capture", "rehearse", "deps")

_KEYS_HEAD = """\
# Platform keys

<!-- `make reference` writes this page from docs/platform.schema.json. -->

This page lists every key of [a platform file](platform-file.md). Any value may be a Jinja expression, and a list of one
entry may be written as that entry. A *name* has up to 63 lower-case letters, digits and inner hyphens. A *duration* is
a number of seconds, or text such as `90s` or `1h30m`.
"""

_VARIABLES_HEAD = """\
# Variables

<!-- `make reference` writes this page from roles/*/meta/argument_specs.yml and the operator's settings.py. -->

This page lists the variables of every role, and the operator's settings. Each playbook runs the role of its name, and
takes that role's variables. The playbook `bootstrap` runs the role `gitops`. The options of the modules are in
`ansible-doc`.

The roles that work on a platform also take their values as text, as `-e` and AWX's surveys send them. So `true` is a
boolean, `web,cache` is a list, and an empty text leaves a variable unset.

## Playbooks

| variable | default | meaning |
| --- | --- | --- |
| `platform_file` | | The platform file. It sets the role's variable, such as `install_platform_file`. |
| `platform_name` | | The name of an installed platform. It sets the role's variable, such as `rollback_name`. |
| `slipway_connection` | | A mapping of [connection options](../guides/connecting.md), which the roles read too. |
| `slipway_hosts` | `localhost` | The inventory hosts to run on, one for each cluster. |

`slipway_serial`, `slipway_max_failures` and `slipway_soak` shape the
[waves of a fleet](../guides/fleets.md#approve-it-once-and-roll-it-out-in-waves).
"""

_SETTINGS_HEAD = """\
## Operator settings

These are the keys of `operator_settings`, which win over what the role sets from its other variables. The defaults are
those of the operator's process, and times are in seconds.
"""


def pages() -> dict[Path, str]:
    """The text that each page should have."""
    keys = [_KEYS_HEAD, *map(_keys_section, SECTIONS)]
    variables = [_VARIABLES_HEAD, *(_role_section(*role) for role in role_specs().items()), _settings_section()]
    folder = ROOT / "docs/reference"
    return {folder / "platform-keys.md": "\n".join(keys), folder / "variables.md": "\n".join(variables)}


def role_specs() -> dict[str, dict[str, Any]]:
    """The argument spec of each role that users call, with the most used roles first."""
    paths = {path.parents[1].name: path for path in sorted(ROOT.glob("roles/*/meta/argument_specs.yml"))}
    return {
        name: yaml.safe_load(paths[name].read_text())["argument_specs"]["main"]
        for name in dict.fromkeys([*_ROLE_ORDER, *paths])
    }


def _keys_section(part: Mapping[str, Any]) -> str:
    rows = []
    for key, schema in part["properties"].items():
        default = _code(schema["default"]) if "default" in schema else ""
        default = "required" if key in part.get("required", ()) else default
        rows.append([f"`{key}`", _type(schema), default, schema["description"], _code(schema["examples"][0])])
    table = _table(["key", "type", "default", "meaning", "example"], rows)
    return f"## {part['title']}\n\n{part['description']}\n\n{table}"


def _type(schema: Mapping[str, Any]) -> str:
    """A key's type in words. A form that only abbreviates a list of one entry is left out."""
    forms = list(dict.fromkeys(_forms(schema)))
    lists = [form for form in forms if form.startswith("list of ")]
    return " or ".join(lists or forms)


def _forms(schema: Mapping[str, Any]) -> Iterator[str]:
    if "$ref" in schema:
        yield from _forms_of_definition(schema["$ref"].rpartition("/")[2])
    elif "anyOf" in schema:
        for choice in schema["anyOf"]:
            yield from _forms(choice)
    elif "enum" in schema:
        yield from map(_code, schema["enum"])
    elif "items" in schema:
        yield f"list of {_type(schema['items'])}"
    elif isinstance(schema.get("additionalProperties"), Mapping):
        yield f"mapping to {_type(schema['additionalProperties'])}"
    else:
        names = [schema["type"]] if isinstance(schema["type"], str) else schema["type"]
        yield from (_JSON_NAMES.get(name, name) for name in names)


def _forms_of_definition(name: str) -> Iterator[str]:
    definition = SCHEMA["definitions"][name]
    if name in _VALUE_NAMES:
        yield _VALUE_NAMES[name]
    elif "title" in definition:
        if "string" in definition["type"]:
            yield "string"
        yield f"[{definition['title']}](#{definition['title'].lower().replace(' ', '-')})"
    elif name != "jinja":
        yield from _forms(definition)


def _role_section(name: str, spec: Mapping[str, Any]) -> str:
    rows = []
    for variable, option in spec["options"].items():
        meaning = _markdown(option["description"])
        if choices := [choice for choice in option.get("choices", ()) if choice]:
            meaning += f" It is one of {', '.join(map(_code, choices))}."
        rows.append([f"`{variable}`", _default(option.get("default")), meaning])
    table = _table(["variable", "default", "meaning"], rows)
    return f"## {name}\n\n{spec['short_description']}. {_markdown(spec['description'])}\n\n{table}"


def _settings_section() -> str:
    rows = []
    for setting in dataclasses.fields(Settings):
        default = ",".join(map(str, setting.default)) if isinstance(setting.default, tuple) else setting.default
        default = int(default) if isinstance(default, float) and default.is_integer() else default
        rows.append([f"`{setting.name}`", _default(default), setting.metadata["help"]])
    return f"{_SETTINGS_HEAD}\n{_table(['setting', 'default', 'meaning'], rows)}"


def _default(value: object) -> str:
    return "" if value in (None, "", [], {}) else _code(value)


def _code(value: object) -> str:
    """The value as one line of YAML."""
    in_a_list = yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=1000)
    return f"`{in_a_list.strip()[1:-1]}`"


def _markdown(description: str | Sequence[str]) -> str:
    """Ansible's markup for code, values, options and modules becomes Markdown's for code."""
    text = description if isinstance(description, str) else " ".join(description)
    return re.sub(r"\b[CVOM]\(([^)]*)\)", r"`\1`", text)


def _table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines)


if __name__ == "__main__":
    for page, content in pages().items():
        page.write_text(content)
