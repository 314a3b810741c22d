# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What to look for in a log: a Trial's collector, filters and early-stopping rules."""

from __future__ import annotations

import contextlib
import functools
import operator
import posixpath
from dataclasses import dataclass
from typing import Any, NamedTuple

from ....module_utils._client.objects import Object, dig
from ....module_utils._readiness.numbers import finite_number
from ....module_utils._readiness.observation import DEFAULT_STRATEGY
from .checks import Check

with contextlib.suppress(ImportError):  # the image has it; Ansible's import check does not
    import re2

_MOST_FILTERS, _MOST_RULES = 16, 16
_COMPARISONS = {"equal": operator.eq, "less": operator.lt, "greater": operator.gt}
_WAYS_ROUND = {
    "TensorFlowEvent": "print the scalars too, as name=value, and use StdOut",
    "Custom": "write the metrics to a file and use File, with a filter if they are not name=value",
    "Push": "print name=value in place of the call to report_metrics, and use StdOut",
    "PrometheusMetric": "print the final values as name=value, and use StdOut",
}


class Rule(NamedTuple):
    """An early-stopping rule. `of` is what it compares: the best value so far (min or max), or the latest."""

    name: str
    comparison: str
    value: float
    start_step: int
    of: str

    def is_met(self, step: int, value: str) -> bool:
        """`step` counts the metric's samples from 1."""
        number = finite_number(value)
        return self.start_step in (0, step) and number is not None and _COMPARISONS[self.comparison](number, self.value)

    def describe(self) -> str:
        subject = self.name if self.of == "latest" else f"the best {self.name}"
        relation = "equal to" if self.comparison == "equal" else f"{self.comparison} than"
        when = f" at sample {self.start_step}" if self.start_step else ""
        return f"{subject} was {relation} {self.value:.15g}{when}"


@dataclass(frozen=True)
class Wanted:
    """The objective is the first of `names`. `file` is the File collector's path, and empty for StdOut."""

    names: tuple[str, ...]
    filters: tuple[str, ...] = ()
    json_lines: bool = False
    file: str = ""
    rules: tuple[Rule, ...] = ()


def parse_wanted(check: Check, spec: Object, names: tuple[str, ...]) -> Wanted:
    where = "spec.metricsCollector"
    collection = check.mapping(spec.get("metricsCollector"), where, ("collector", "source"))
    collector = check.mapping(collection.get("collector"), f"{where}.collector", ("kind", "customCollector"))
    if (kind := str(collector.get("kind", "StdOut"))) in _WAYS_ROUND:
        check.refuse(f"{where}.collector.kind", f"{kind} is not supported; {_WAYS_ROUND[kind]}")
    else:
        check.choice(kind, f"{where}.collector.kind", ("StdOut", "File"))
    where += ".source"
    source = check.mapping(collection.get("source"), where, ("fileSystemPath", "filter", "httpGet"))
    file = check.mapping(source.get("fileSystemPath"), f"{where}.fileSystemPath", ("path", "kind", "format"))
    check.choice(file.get("format") or "TEXT", f"{where}.fileSystemPath.format", ("TEXT", "JSON"))
    path = _path(check, file, f"{where}.fileSystemPath") if kind == "File" else ""
    json_lines = file.get("format") == "JSON"
    patterns = check.mapping(source.get("filter"), f"{where}.filter", ("metricsFormat",)).get("metricsFormat")
    filters = _filters(check, patterns, f"{where}.filter.metricsFormat", json_lines)
    return Wanted(names, filters, json_lines, path, _rules(check, spec, names[0]))


@functools.lru_cache(maxsize=64)
def compile_filter(pattern: str) -> Any:
    """RE2 takes linear time and bounded memory, which a stranger's expression in a shared process must."""
    options = re2.Options()
    options.log_errors = False
    options.max_mem = 1 << 20
    return re2.compile(pattern.encode(errors="replace"), options)


def _path(check: Check, file: Object, where: str) -> str:
    check.choice(file.get("kind"), f"{where}.kind", ("File",))
    path = check.typed(file.get("path"), str, f"{where}.path")
    normal: str = posixpath.normpath(path).replace("//", "/")
    if not path.startswith("/") or path.endswith("/") or normal.count("/") < 2:
        check.fail(f"{where}.path", "must be the absolute path of a file in a folder, such as /katib/metrics.log")
        return ""
    return normal


def _filters(check: Check, patterns: Any, where: str, json_lines: bool) -> tuple[str, ...]:
    filters = check.texts(patterns, where, _MOST_FILTERS)
    if filters and json_lines:
        check.fail(where, "cannot be used with the format JSON")
    for index, pattern in enumerate(filters):
        try:
            if compile_filter(pattern).groups < 2:
                check.fail(f"{where}[{index}]", "needs two groups: the name, then the value")
        except re2.error as error:
            reason = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
            check.fail(f"{where}[{index}]", f"is not an RE2 expression: {reason}")
    return tuple(filters)


def _rules(check: Check, spec: Object, objective: str) -> tuple[Rule, ...]:
    entries = check.typed(spec.get("earlyStoppingRules") or None, list, "spec.earlyStoppingRules")
    if len(entries) > _MOST_RULES:
        check.fail("spec.earlyStoppingRules", f"may have at most {_MOST_RULES} entries")
    best = DEFAULT_STRATEGY.get(str(dig(spec, "objective", "type")), "latest")
    rules = []
    for index, entry in enumerate(entries[:_MOST_RULES]):
        where = f"spec.earlyStoppingRules[{index}]"
        rule = check.mapping(entry, where, ("name", "value", "comparison", "startStep"))
        name = check.typed(rule.get("name"), str, f"{where}.name", required=True)
        check.choice(rule.get("comparison"), f"{where}.comparison", _COMPARISONS)
        if (value := finite_number(rule.get("value"))) is None:
            check.fail(f"{where}.value", 'must be a number, such as "0.8"')
        if isinstance(step := rule.get("startStep") or 0, bool) or not isinstance(step, int) or step < 0:
            check.fail(f"{where}.startStep", "must be a whole number from 0 up")
        rules.append(Rule(name, rule.get("comparison", ""), value or 0, step, best if name == objective else "latest"))
    return tuple(rules)
