# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The platform file, checked and in our own types. Its files are read elsewhere."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice, zip_longest
from typing import Any, NamedTuple

from ..._errors import InputError
from ..._values import parse_boolean, parse_duration, parse_names, require_mapping, suggestion
from . import graph
from .component import Component, parse_choice, parse_component, parse_count, parse_label, parse_list
from .fields import leaves
from .generated import Generated, parse_generated
from .image_mirrors import parse_mirrors
from .placeholders import is_placeholder

PLATFORM_KEYS = (
    *("name", "components", "timeout", "namespace", "record_namespace", "cluster", "protect", "vars"),
    *("history", "on_failure", "generated", "image_mirrors"),
)
DEFAULT_HISTORY = 10
DEFAULT_TIMEOUT = 600.0
EVERYTHING_BEFORE = "*"
_COMPONENT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}")


@dataclass(frozen=True)
class Platform:
    """A platform's definition."""

    name: str
    #: In install order, without those whose state is absent. `needs` may name disabled components.
    components: dict[str, Component]
    absent: dict[str, Component]
    record_namespace: str | None
    cluster: str
    protect: bool
    #: How many revisions are kept.
    history: int
    #: `on_failure` is `rollback`.
    rolls_back: bool
    generated: dict[str, Generated]
    image_mirrors: dict[str, str]
    #: The checked keys as they were written.
    given: dict[str, Any]

    @property
    def graph(self) -> dict[str, tuple[str, ...]]:
        return {name: component.needs for name, component in self.components.items()}

    @cached_property
    def enabled(self) -> list[Component]:
        return [component for component in self.components.values() if component.enabled]

    @cached_property
    def output_owners(self) -> dict[str, str]:
        """Each output's component. A disabled one counts only if no enabled one has an output of that name."""
        return {
            name: component.name
            for component in [*self.components.values(), *self.enabled]
            for name in component.outputs
        }

    @cached_property
    def sensitive_outputs(self) -> set[str]:
        return {name for name, owner in self.output_owners.items() if self.components[owner].outputs[name].sensitive}

    def outputs_for(self, component: str) -> list[str]:
        """The outputs that a component may use: those of the enabled components that it needs, directly or not."""
        needed = graph.reach(self.graph, self.components[component].needs) if self.output_owners else set()
        return [
            name for name, owner in self.output_owners.items() if owner in needed and self.components[owner].enabled
        ]

    def secrets_in(self, outputs: Mapping[str, Any]) -> list[str]:
        """The texts of the sensitive ones among these outputs."""
        hidden = (value for name, value in outputs.items() if name in self.sensitive_outputs)
        return [str(leaf) for value in hidden for _keys, leaf in leaves(value) if not is_placeholder(leaf)]

    def mentioned(self, name: str) -> Component | None:
        return self.components.get(name) or self.absent.get(name)


def parse_platform(given: Any, origins: Sequence[str] = ()) -> Platform:
    """`origins` has each component's file and line for the errors, or "" if it is in no file."""
    if isinstance(given, Mapping):
        given = {key: value for key, value in given.items() if not str(key).startswith("x-")}  # homes for anchors
    values = require_mapping(given, PLATFORM_KEYS, "the platform")
    name = parse_label(values.get("name"), "the platform: name")
    if name is None:
        raise InputError("the platform: `name` is missing")
    defaults = {
        "timeout": parse_duration(values.get("timeout", DEFAULT_TIMEOUT), "the platform: timeout"),
        "namespace": parse_label(values.get("namespace"), "the platform: namespace"),
    }
    listed = _components(parse_list(values.get("components"), "the platform: components"), origins, defaults)
    present = _with_needs(listed)
    history = parse_count(values.get("history", DEFAULT_HISTORY), "the platform: history")
    rolls_back = parse_choice(values.get("on_failure"), ("stop", "rollback"), "the platform: on_failure") == "rollback"
    if rolls_back and not history:
        raise InputError("the platform: `on_failure: rollback` needs revisions, but `history` is 0")
    order = graph.ordered({key: component.needs for key, component in present.items()})
    return Platform(
        name=name,
        components={key: present[key] for key in order},
        absent={key: entry.component for key, entry in listed.items() if entry.component.absent},
        record_namespace=parse_label(values.get("record_namespace"), "the platform: record_namespace"),
        cluster=str(values.get("cluster", "")).strip(),
        protect=parse_boolean(values.get("protect", False), "the platform: protect"),
        history=history,
        rolls_back=rolls_back,
        generated=parse_generated(values.get("generated"), "the platform: generated"),
        image_mirrors=parse_mirrors(values.get("image_mirrors"), "the platform: image_mirrors"),
        given=values,
    )


class _Listed(NamedTuple):
    component: Component
    #: As it is written.
    needs: Any
    origin: str


@contextmanager
def _written_at(origin: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{origin}: {error}" if origin else str(error)) from None


def _components(entries: list[Any], origins: Sequence[str], defaults: dict[str, Any]) -> dict[str, _Listed]:
    listed: dict[str, _Listed] = {}
    output_owners: dict[str, str] = {}
    for index, (entry, origin) in enumerate(zip_longest(entries, origins, fillvalue="")):
        place = origin or f"components[{index}]"
        if not isinstance(entry, Mapping) or entry.get("name") in (None, ""):
            raise InputError(f"{place}: a component is a mapping with a `name`")
        name = str(entry["name"])
        if not _COMPONENT_NAME.fullmatch(name):
            raise InputError(f"{place}: the name {name!r} must be 1 to 63 letters, digits, '-', '_' or '.'")
        if name in listed:
            first = listed[name].origin or f"components[{list(listed).index(name)}]"
            raise InputError(f"{place}: duplicate component '{name}' (see {first})")
        with _written_at(origin):
            component = parse_component(entry, name, **defaults)
            if component.enabled and not component.absent:
                _claim_outputs(component, output_owners)
        listed[name] = _Listed(component, entry.get("needs"), origin)
    return listed


def _claim_outputs(component: Component, owners: dict[str, str]) -> None:
    for output in component.outputs:
        owner = owners.setdefault(output, component.name)
        if owner != component.name:
            raise InputError(f"component {component.name}: the output '{output}' belongs to {owner} already")


def _with_needs(listed: dict[str, _Listed]) -> dict[str, Component]:
    present: dict[str, Component] = {}
    # The components so far that no other needs. "*" stands for only these, since they need all the rest.
    last: dict[str, None] = {}
    needed: set[str] = set()
    for name, (component, given, origin) in listed.items():
        if component.absent:
            continue
        with _written_at(origin):
            where = f"component {name}: needs"
            previous = list(islice(reversed(present), 1))
            named = previous if given is None else parse_names(given, where)
            needs = with_star_expanded(named, last)
            for need in needs:
                if need not in listed:
                    raise InputError(f"{where} the unknown component '{need}'{suggestion(need, listed)}")
                if listed[need].component.absent:
                    raise InputError(f"{where} '{need}', whose state is absent")
        present[name] = replace(component, needs=tuple(dict.fromkeys(needs)))
        needed.update(needs)
        last = {other: None for other in (*last, name) if other not in needed}
    return present


def with_star_expanded(needs: Iterable[str], earlier: Collection[str]) -> list[str]:
    """The needs, with the `earlier` components in the place of "*"."""
    expanded: list[str] = []
    for need in needs:
        if need == EVERYTHING_BEFORE:
            expanded.extend(earlier)
        else:
            expanded.append(need)
    return expanded


def former_name(component: str, number: int = 0) -> str:
    """The name under which the record keeps what a component had before it moved, until that is pruned."""
    return f"{component[:50]}.former{number or ''}"


def matching(wanted: str, names: Iterable[str]) -> list[str]:
    """The components that one entry of the option `only` stands for. It is a name, or a glob such as `monitoring-*`."""
    return [name for name in names if fnmatchcase(name, wanted)]


def is_selected(name: str, only: Collection[str]) -> bool:
    """Whether the option `only` covers a component of the definition."""
    return not only or any(fnmatchcase(name, wanted) for wanted in only)


def is_among(name: str, only: Collection[str]) -> bool:
    """Whether the option `only` covers a recorded component, by its own name or as a former one."""
    if is_selected(name, only):
        return True
    former = re.fullmatch(r"(.+)\.former\d*", name)
    return bool(former and (is_selected(former[1], only) or former_name(former[1]) in map(former_name, only)))
