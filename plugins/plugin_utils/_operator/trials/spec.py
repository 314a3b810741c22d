# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Validation of a Trial, for the reconciler and for admission alike. Any JSON at all may come in."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from ....module_utils._client.objects import Object, dig
from ....module_utils._errors import InputError
from ....module_utils._readiness.numbers import finite_number
from ....module_utils._readiness.observation import DEFAULT_STRATEGY, STRATEGIES
from ....module_utils._trials.conditions import RUNNING, conditions_of
from ....module_utils._trials.kinds import JOB, JobKind
from ....module_utils._values import shorten
from .checks import Check, InvalidTrial
from .defaults import with_defaults
from .gjson import Expression
from .sidecar import foreign_volume
from .templates import container_names, primary_containers
from .wanted import Wanted, parse_wanted

KILL = "slipway.dev/kill"
FINISH_ON_PRIMARY_EXIT = "slipway.dev/finish-on-primary-exit"
SHELL_COMMAND = "slipway.dev/shell-command"
QUOTE_LOG = "slipway.dev/quote-log"

_FIELDS = (
    "objective",
    "parameterAssignments",
    "runSpec",
    "retainRun",
    "primaryContainerName",
    "primaryPodLabels",
    "successCondition",
    "failureCondition",
    "earlyStoppingRules",
    "metricsCollector",
    "labels",
)
_OBJECTIVE_FIELDS = ("type", "goal", "objectiveMetricName", "additionalMetricNames", "metricStrategies")
_LONGEST_NAME = 63  # it becomes a label's value
_MOST_METRICS = 100


@dataclass(frozen=True)
class TrialSpec:
    kind: JobKind
    run_spec: Object
    success: Expression
    failure: Expression
    container: str
    pod_labels: dict[str, str]
    wanted: Wanted
    finish_on_primary_exit: bool
    shell_command: bool


def parse_trial(trial: Object, kinds: Collection[JobKind], operator_namespace: str = "") -> TrialSpec:
    """Apply the defaults and check the result. Raises InvalidTrial, which names every problem."""
    check = Check()
    spec = check.mapping(with_defaults(trial).get("spec"), "spec", _FIELDS)
    if len(dig(trial, "metadata", "name") or "") > _LONGEST_NAME:
        check.fail("metadata.name", f"must be at most {_LONGEST_NAME} characters, because the job takes the same name")
    if operator_namespace and dig(trial, "metadata", "namespace") == operator_namespace:
        check.fail("metadata.namespace", "is the operator's own, where a job could take the operator's account")
    names = _metric_names(check, spec)
    run_spec = check.typed(spec.get("runSpec"), dict, "spec.runSpec", required=True)
    kind = _kind(check, run_spec, kinds) if run_spec else JOB
    container = _container(check, spec, run_spec) if run_spec else ""
    conditions = [_expression(check, spec, key) for key in ("successCondition", "failureCondition") if run_spec]
    pod_labels = check.labels(spec.get("primaryPodLabels"), "spec.primaryPodLabels")
    check.typed(spec.get("retainRun"), bool, "spec.retainRun")
    check.typed(spec.get("parameterAssignments"), list, "spec.parameterAssignments")
    wanted = parse_wanted(check, spec, names)
    on_exit = is_set(trial, FINISH_ON_PRIMARY_EXIT)
    if on_exit and not (kind == JOB and _has_one_pod(run_spec)):
        check.fail(f"annotation {FINISH_ON_PRIMARY_EXIT}", "needs a Job that runs a single Pod")
    shell = is_set(trial, SHELL_COMMAND)
    # These checks matter only before the job is created, so they must not fail a Trial that is running already.
    if not any(condition.get("type") == RUNNING for condition in conditions_of(trial)):
        if (goal := dig(spec, "objective", "goal")) not in (None, "") and finite_number(goal) is None:
            check.fail("spec.objective.goal", f"must be a number, such as 0.9, and not {str(goal)[:40]!r}")
        if shell and container:
            _check_shell(check, run_spec, container)
        if wanted.file and container:
            _check_sidecar(check, run_spec, container, wanted.file, on_exit)
    if check.problems:
        raise InvalidTrial(check.problems, "Unsupported" if check.unsupported else "InvalidSpec")
    success, failure = filter(None, conditions)
    return TrialSpec(kind, run_spec, success, failure, container, pod_labels, wanted, on_exit, shell)


def changed_fields(old: Object, new: Object) -> list[str]:
    """The fields that an update changes although a job, once started, cannot follow them."""
    before, after = with_defaults(old), with_defaults(new)
    fixed = (name for name in _FIELDS if name not in ("retainRun", "labels"))
    return [f"spec.{name}" for name in fixed if dig(before, "spec", name) != dig(after, "spec", name)]


def is_set(trial: Object, annotation: str) -> bool:
    return str(dig(trial, "metadata", "annotations", annotation)).lower() == "true"


def _metric_names(check: Check, spec: Object) -> tuple[str, ...]:
    where = "spec.objective"
    objective = check.mapping(spec.get("objective"), where, _OBJECTIVE_FIELDS)
    check.choice(objective.get("type"), f"{where}.type", DEFAULT_STRATEGY)
    name = check.typed(objective.get("objectiveMetricName"), str, f"{where}.objectiveMetricName", required=True)
    others = check.texts(objective.get("additionalMetricNames"), f"{where}.additionalMetricNames", _MOST_METRICS)
    if name in others:
        check.fail(f"{where}.additionalMetricNames", f"must not repeat the objective metric '{name}'")
    strategies = check.typed(objective.get("metricStrategies"), list, f"{where}.metricStrategies")
    for index, entry in enumerate(strategies[: _MOST_METRICS + 1]):
        check.choice(dig(entry, "value"), f"{where}.metricStrategies[{index}].value", STRATEGIES)
    listed = check.texts(
        [dig(entry, "name") for entry in strategies], f"{where}.metricStrategies[].name", _MOST_METRICS + 1
    )
    return tuple(dict.fromkeys([name, *others, *listed]))


def _kind(check: Check, run_spec: Object, kinds: Collection[JobKind]) -> JobKind:
    parts = (check.typed(run_spec.get(key), str, f"spec.runSpec.{key}", True) for key in ("apiVersion", "kind"))
    kind = JobKind(*parts)
    if all(kind) and kind not in kinds:
        allowed = ", ".join(map(str, kinds)) or "none"
        check.fail("spec.runSpec", f"is a {kind}, which operator_trial_kinds does not allow (it allows {allowed})")
    metadata = check.typed(run_spec.get("metadata"), dict, "spec.runSpec.metadata")
    for key in ("labels", "annotations"):
        check.labels(metadata.get(key), f"spec.runSpec.metadata.{key}")
    return kind


def _container(check: Check, spec: Object, run_spec: Object) -> str:
    name: str = check.typed(spec.get("primaryContainerName"), str, "spec.primaryContainerName", required=True)
    # Other kinds' controllers add or rename containers.
    if name and run_spec.get("kind") == JOB.kind and name not in (known := container_names(run_spec)):
        check.fail("spec.primaryContainerName", f"'{name}' is not a container of the Job ({shorten(known) or 'none'})")
    return name


def _expression(check: Check, spec: Object, key: str) -> Expression | None:
    text = check.typed(spec.get(key), str, f"spec.{key}", required=True)
    try:
        return Expression(text) if text else None
    except InputError as error:
        check.fail(f"spec.{key}", str(error))
        return None


def _check_shell(check: Check, run_spec: Object, container: str) -> None:
    commands = [primary.get("command") for _template, primary in primary_containers(run_spec, container)]
    if not (commands and all(commands)):
        check.fail(f"annotation {SHELL_COMMAND}", f"needs a command for the container '{container}' in spec.runSpec")


def _check_sidecar(check: Check, run_spec: Object, container: str, file: str, on_exit: bool) -> None:
    where = "spec.metricsCollector"
    if not (primaries := list(primary_containers(run_spec, container))):
        problem = f"File needs a Pod template with the container '{container}' in spec.runSpec, to add a sidecar to"
        check.refuse(where, f"{problem}; print the metrics and use StdOut")
    if volume := next(filter(None, (foreign_volume(*primary, file) for primary in primaries)), None):
        problem = f"is in the folder of the volume '{volume}', where an earlier run's file could be read"
        check.fail(f"{where}.source.fileSystemPath.path", f"{problem}: use a subfolder, or an emptyDir")
    if on_exit:
        problem = "cannot be used with File, whose last lines are read as the Pod ends"
        check.fail(f"annotation {FINISH_ON_PRIMARY_EXIT}", f"{problem}: make the other container a native sidecar")


def _has_one_pod(job: Object) -> bool:
    return all(dig(job, "spec", key) in (None, 1) for key in ("parallelism", "completions"))
