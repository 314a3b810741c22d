# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The variables `slipway_outputs` and `slipway_generated`, which note what a template reads from them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ...module_utils._errors import InputError
from ...module_utils._platform.model.definition import Platform
from ...module_utils._platform.model.fields import leaves
from ...module_utils._platform.model.placeholders import PLACEHOLDER
from ...module_utils._values import suggestion
from .plain import as_data

GROUPS = ("outputs", "generated")
#: A template with one of these may turn an output into YAML structure. With a placeholder, its result may not parse.
_SHAPING = re.compile(r"{%|yaml|json|b64decode|^\s*(- +)?{{", re.MULTILINE)
_USE = re.compile(r"{{[^}]*\bslipway_(outputs|generated)\b[^}]*\b(default|d)\(")


class Refused(InputError):
    """A template has asked for a value that it may not have. No filter or default hides that."""


class Reading:
    """One reading of a component's templates. Until the platform is known, it gives a placeholder for any name."""

    def __init__(
        self, platform: Platform | None = None, component: str = "", values: Mapping[str, Any] | None = None
    ) -> None:
        self._platform, self._component, self._values = platform, component, values or {}
        self.used: dict[str, set[str]] = {group: set() for group in GROUPS}
        #: The first error that was put off, because it may go away once the outputs have their final values.
        self.failure = ""
        #: Raised once Ansible has returned, since a template may swallow it.
        self.error: InputError | None = None
        self._depends_on_outputs = False
        self._template = ""

    @property
    def has_used_any(self) -> bool:
        return any(self.used.values())

    def anew(self) -> Reading:
        """One with the same values, whose notes do not reach this one."""
        return Reading(self._platform, self._component, self._values)

    def names(self, group: str) -> list[str]:
        self.used[group].update(self._values[group] if self._platform else ["*"])
        return list(self._values.get(group, ()))

    def value(self, group: str, name: str, prefixes: tuple[str, ...]) -> Any:
        """In an included file, a name means that file's own value if it has one, and otherwise an outer file's."""
        if self._platform:
            known = self._platform.output_owners if group == "outputs" else self._platform.generated
            name = next((prefix + name for prefix in prefixes if prefix + name in known), name)
            if name not in self._values[group]:
                self.error = self.error or Refused(self._why_not(self._platform, group, name))
                raise KeyError(name)
        self.used[group].add(name)
        if group == "outputs" or not self._platform:
            self._depends_on_outputs = True
        return as_data(self._values[group][name]) if self._platform else PLACEHOLDER

    def begin(self, template: str) -> None:
        self._template = template

    def has_rendered(self) -> None:
        if not _SHAPING.search(self._template):
            self._depends_on_outputs = False

    @contextmanager
    def trying(self, always: bool = False) -> Iterator[None]:
        """Around one file or key. An error that an output may have caused must wait until that output is final.

        `always` is for a step that works on what earlier ones have templated.
        """
        self._depends_on_outputs, self._template = always and bool(self.used["outputs"]), ""
        try:
            yield
        except InputError as error:
            is_forgotten = "' is undefined" in str(error) and not re.search(r"{%-?\s*(if|for)\b", self._template)
            if not self._depends_on_outputs or isinstance(error, Refused) or is_forgotten:
                raise
            self.failure = self.failure or str(error)

    def _why_not(self, platform: Platform, group: str, name: str) -> str:
        if group == "generated":
            return f"`generated` has no '{name}'{suggestion(name, platform.generated)}"
        if not (owner := platform.output_owners.get(name)):
            return f"no component has the output '{name}'{suggestion(name, platform.output_owners)}"
        if owner == self._component:
            return f"the output '{name}' is its own, and is known only once it is ready"
        remedy = f"put {owner} in its `needs`" if platform.components[owner].enabled else "that is disabled"
        return f"the output '{name}' comes from component {owner}: {remedy}"


class Lazy(Mapping[str, Any]):
    """A variable whose entries are worked out as a template reads them."""

    #: Before ansible-core 2.19, this keeps Ansible from reading and templating every entry.
    __UNSAFE__ = True

    def __init__(self, value: Callable[[str], Any], names: Callable[[], list[str]] = list) -> None:
        self._value, self._names = value, names
        #: The entries that have been read.
        self.given: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        value = self.given[str(name)] = self._value(str(name))
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self._names())

    def __len__(self) -> int:
        return len(self._names())

    def __deepcopy__(self, memo: Any) -> Lazy:
        return self


def refuse_values_in(variables: Mapping[str, Any], name: str) -> None:
    """Ansible templates a role's variable before we see it, and would put a `default` in a value's place."""
    if name in variables and "slipway_outputs" not in variables:
        texts = (leaf for _keys, leaf in leaves(variables[name]) if isinstance(leaf, str))
        if any(_USE.search(text) for text in texts):
            raise InputError(f"`{name}` cannot use outputs or generated values. Use a *.j2 file, or a platform file")
