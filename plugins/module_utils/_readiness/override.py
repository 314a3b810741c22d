# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The user's own definition of ready, in place of the rule for the kind."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from .._errors import InputError
from .metrics import MetricTest, parse_metrics
from .numbers import BOUND_KEYS, Bounds, parse_bounds
from .paths import find, parse_path, same
from .status import Condition, Object, condition_status, conditions, read_condition, text
from .verdict import State, Verdict, progressing, ready

OVERRIDE_KEYS = ("condition", "field", "metrics", "exists", "fail_condition", "ignore_generation")


@dataclass(frozen=True)
class ConditionTest:
    type: str
    status: str = "True"
    reason: str | None = None

    def met_by(self, obj: Object) -> Condition | None:
        found = conditions(obj).get(self.type.lower())
        if found and not found.stale and found.status == self.status and self.reason in (None, found.reason):
            return found
        return None

    def judge(self, obj: Object) -> Verdict:
        if met := self.met_by(obj):
            return ready(met.brief)
        wanted = f"{self.type}={self.status}" + (f" with reason {self.reason}" if self.reason else "")
        present = conditions(obj)
        if found := present.get(self.type.lower()):
            return progressing(f"waiting for {wanted}: {found.detail}")
        others = text(", ".join(sorted(condition.type for condition in present.values())))
        return progressing(f"waiting for {wanted}: it has {f'only {others}' if others else 'no conditions yet'}")


@dataclass(frozen=True)
class FieldTest:
    path: str
    equals: Any = None
    bounds: Bounds | None = None

    def judge(self, obj: Object) -> Verdict:
        secret = obj.get("kind") == "Secret"
        goal = self._goal(secret)
        waiting = f"waiting for {self.path} to be {goal}"
        found = find(obj, self.path)
        if not found:
            return progressing(f"{waiting}: it is absent")
        for keys, value in found:
            if not self._accepts(value):
                return progressing(waiting if secret else f"{waiting}: it is {_show(value)}")
            if stale := _stale_source(obj, keys):
                return progressing(stale)
        return ready(f"{self.path} is {goal}")

    def _goal(self, secret: bool) -> str:
        if self.bounds:
            return "within the given bounds" if secret else str(self.bounds)
        if self.equals is None:
            return "set"
        return "the given value" if secret else _show(self.equals)

    def _accepts(self, value: Any) -> bool:
        if self.bounds:
            return self.bounds.admit(value)
        if self.equals is None:
            return value is not False and value not in (None, "", [], {})
        return same(value, self.equals)


@dataclass(frozen=True)
class Override:
    condition: ConditionTest | None = None
    field: FieldTest | None = None
    exists: bool = False
    fail_condition: ConditionTest | None = None
    ignore_generation: bool = False
    metrics: tuple[MetricTest, ...] = ()

    def judge(self, obj: Object) -> Verdict | None:
        """Ready once every test is met. None if this override leaves readiness to the kind's rule."""
        verdicts = [test.judge(obj) for test in (self.condition, self.field) if test]
        if not verdicts:
            return ready("exists") if self.exists else None
        return next((verdict for verdict in verdicts if verdict.state is not State.READY), verdicts[0])


def parse_override(options: dict[str, Any]) -> Override | None:
    """Read the OVERRIDE_KEYS of a task's options or of a `ready` entry. None if they ask for nothing."""
    override = Override(
        condition=_parse_condition(options, "condition"),
        field=_parse_field(options),
        exists=_parse_flag(options, "exists"),
        fail_condition=_parse_condition(options, "fail_condition"),
        ignore_generation=_parse_flag(options, "ignore_generation"),
        metrics=parse_metrics(options.get("metrics")),
    )
    if override.metrics and str(options.get("kind", "Trial")).lower() not in ("trial", "trials"):
        raise InputError("`metrics` is for the kind Trial. For others, give a `field` with `at_least` or `at_most`")
    return None if override == Override() else override


def _parse_flag(options: Object, key: str) -> bool:
    word = str(options.get(key)).lower()
    if word not in ("true", "yes", "false", "no", "none"):
        raise InputError(f"`{key}` must be true or false")
    return word in ("true", "yes")


def _parse_section(options: Object, key: str, known: tuple[str, ...]) -> Object | None:
    """A mapping of the known keys. The first is required, and a bare string stands for it."""
    given = options.get(key)
    if given is None:
        return None
    section = {known[0]: given} if isinstance(given, str) else given
    if not isinstance(section, dict):
        raise InputError(f"`{key}` must be a mapping with the keys {', '.join(known)}")
    for name in section:
        if name not in known:
            raise InputError(f"`{key}` has the unknown key `{name}`; its keys are {', '.join(known)}")
    if not isinstance(section.get(known[0]), str) or not section[known[0]].strip():
        raise InputError(f"`{key}` needs a `{known[0]}`, as text")
    return section


def _parse_condition(options: Object, key: str) -> ConditionTest | None:
    section = _parse_section(options, key, ("type", "status", "reason"))
    if section is None:
        return None
    if "=" in section["type"]:
        raise InputError(f"`{key}` takes the type and the status apart, as in {{type: Ready, status: 'False'}}")
    for name in ("status", "reason"):
        if isinstance(section.get(name), (dict, list)):
            raise InputError(f"`{key}.{name}` must be a single value")
    status = condition_status(section.get("status")) or "True"
    return ConditionTest(text(section, "type"), status, text(section, "reason") or None)


def _parse_field(options: Object) -> FieldTest | None:
    section = _parse_section(options, "field", ("path", "equals", *BOUND_KEYS))
    if section is None:
        return None
    parse_path(section["path"])
    bounds = parse_bounds(section, "field")
    if bounds and section.get("equals") is not None:
        raise InputError("`field` takes `equals` or bounds, not both")
    return FieldTest(section["path"].strip(), section.get("equals"), bounds)


def _stale_source(obj: Object, keys: tuple[str | int, ...]) -> str:
    """Why the field at `keys` is about an older spec, for kinds that have observedGeneration only in conditions.

    A field of a condition goes by that condition. Any other field of the status goes by the condition Ready.
    """
    if keys[:2] == ("status", "conditions") and len(keys) > 2 and isinstance(keys[2], int):
        entry = obj["status"]["conditions"][keys[2]]
        return read_condition(obj, entry).stale if isinstance(entry, dict) else ""
    summary = conditions(obj).get("ready")
    return summary.stale if summary and keys[0] == "status" else ""


def _show(value: Any) -> str:
    return text(json.dumps(value, default=str, ensure_ascii=False))
