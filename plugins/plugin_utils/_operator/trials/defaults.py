# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Katib's defaults for a Trial. Katib applies them to the Experiment, so a Trial written by hand has none."""

from __future__ import annotations

from typing import Any

from ....module_utils._client.objects import Object
from ....module_utils._readiness.observation import DEFAULT_STRATEGY
from ....module_utils._trials.kinds import JOB
from .templates import container_names


def _condition(name: str) -> str:
    return f'status.conditions.#(type=="{name}")#|#(status=="True")#'


_JOB = {"successCondition": _condition("Complete"), "failureCondition": _condition("Failed")}
_TRAINING = {
    **_JOB,
    "successCondition": _condition("Succeeded"),
    "primaryPodLabels": {"training.kubeflow.org/job-role": "master"},
}
_TRAIN_JOB_LABELS = {"jobset.sigs.k8s.io/replicatedjob-name": "node", "batch.kubernetes.io/job-completion-index": "0"}
_FILE = {"path": "/var/log/katib/metrics.log", "kind": "File", "format": "TEXT"}
_BY_KIND: dict[str, dict[str, Any]] = {
    "Job": _JOB,
    "TrainJob": {**_JOB, "primaryPodLabels": _TRAIN_JOB_LABELS},
    **dict.fromkeys(("TFJob", "PyTorchJob", "XGBoostJob", "MPIJob"), _TRAINING),
}


def with_defaults(trial: Object) -> Object:
    """A copy with the defaults filled in. It never raises: what has the wrong shape is left for validation."""
    if not isinstance(trial.get("spec"), dict):
        return trial
    spec = dict(trial["spec"])
    if isinstance(spec.get("objective"), dict):
        spec["objective"] = _objective(spec["objective"])
    if isinstance(run := spec.get("runSpec"), dict):
        if run.get("kind") in (None, "", JOB.kind):
            run = spec["runSpec"] = _filled(run, {"apiVersion": JOB.api_version, "kind": JOB.kind})
        spec = _filled(spec, _BY_KIND.get(str(run["kind"]), {}))
        if len(names := container_names(run)) == 1:
            spec = _filled(spec, {"primaryContainerName": names[0]})
    collection = spec.get("metricsCollector") or {}
    if isinstance(collection, dict) and isinstance(collector := collection.get("collector") or {}, dict):
        spec["metricsCollector"] = {**collection, "collector": _filled(collector, {"kind": "StdOut"})}
        source = collection.get("source") or {}
        file = (source.get("fileSystemPath") or {}) if isinstance(source, dict) else None
        if collector.get("kind") == "File" and isinstance(file, dict):
            spec["metricsCollector"]["source"] = {**source, "fileSystemPath": _filled(file, _FILE)}
    return {**trial, "spec": spec}


def _filled(given: Object, defaults: Object) -> Object:
    return {**given, **{key: value for key, value in defaults.items() if given.get(key) in (None, "", {})}}


def _objective(objective: Object) -> Object:
    strategies, others = objective.get("metricStrategies") or [], objective.get("additionalMetricNames") or []
    strategy = DEFAULT_STRATEGY.get(str(objective.get("type")))
    if not (strategy and isinstance(strategies, list) and isinstance(others, list)):
        return objective
    covered = {str(entry.get("name")) for entry in strategies if isinstance(entry, dict)}
    names = (name for name in (objective.get("objectiveMetricName"), *others) if name and isinstance(name, str))
    missing = [{"name": name, "value": strategy} for name in dict.fromkeys(names) if name not in covered]
    return {**objective, "metricStrategies": [*strategies, *missing]}
