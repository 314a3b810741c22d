# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The job that a Trial runs, of whatever kind."""

from __future__ import annotations

import copy
from typing import Any

from ....module_utils._client.errors import ApiError
from ....module_utils._client.objects import Object, dig, labels_of, uid_of
from ....module_utils._readiness.status import mappings
from ....module_utils._trials.conditions import holding
from ....module_utils._trials.kinds import TRIALS, JobKind
from .sidecar import add_sidecar
from .spec import TrialSpec
from .templates import containers, pod_templates, primary_containers

TRIAL_LABEL = "katib.kubeflow.org/trial"
_NAME_VARIABLE = "KATIB_TRIAL_NAME"
_TTL = "ttlSecondsAfterFinished"
# These kinds hold no Pod template to put our label in. Their controllers label each Pod with the job's name.
_POD_LABELS = {
    ("argoproj.io", "Workflow"): "workflows.argoproj.io/workflow",
    ("tekton.dev", "PipelineRun"): "tekton.dev/pipelineRun",
    ("tekton.dev", "TaskRun"): "tekton.dev/taskRun",
    ("trainer.kubeflow.org", "TrainJob"): "jobset.sigs.k8s.io/jobset-name",
}


def pod_label(kind: JobKind) -> str:
    """The label whose value, on each Pod of a job, is the job's name."""
    return _POD_LABELS.get((kind.group, kind.kind), TRIAL_LABEL)


def build_job(trial: Object, spec: TrialSpec, sidecar_image: str) -> Object:
    """Name, namespace and owner are ours, whatever `runSpec` says."""
    name = trial["metadata"]["name"]
    job = copy.deepcopy({key: value for key, value in spec.run_spec.items() if key != "status"})
    given = job.get("metadata") or {}
    owner = {"apiVersion": TRIALS.api_version, "kind": TRIALS.kind, "name": name, "uid": uid_of(trial)}
    job["metadata"] = {
        "name": name,
        "namespace": trial["metadata"]["namespace"],
        "labels": {**(given.get("labels") or {}), TRIAL_LABEL: name},
        "annotations": given.get("annotations") or {},
        "ownerReferences": [{**owner, "controller": True, "blockOwnerDeletion": True}],
    }
    inherited = {key: value for key, value in labels_of(trial).items() if "slipway.dev/" not in key}
    for template in pod_templates(job):
        _mark(template, name, inherited, spec.container)
    for template, primary in list(primary_containers(job, spec.container)):
        if spec.shell_command:
            _run_in_shell(primary)
        if spec.wanted.file:
            add_sidecar(template, primary, spec.wanted.file, sidecar_image)
    # A job that cleared itself away would take its logs along, and look as if it had never run.
    for holder in _ttl_holders(job):
        del holder[_TTL]
    return job


def retention(trial: Object) -> float:
    """For how many seconds the job stays after the Trial has ended."""
    if dig(trial, "spec", "retainRun") is not True:
        return 0
    return next((holder[_TTL] for holder in _ttl_holders(dig(trial, "spec", "runSpec"))), float("inf"))


def has_ended(job: Object) -> bool:
    """Whether the job itself says that it is over, whatever the Trial's conditions make of it."""
    if job["kind"] == "Pod":
        return dig(job, "status", "phase") in ("Succeeded", "Failed")
    if job["kind"] in ("Job", "TrainJob"):
        return holding(job, "Complete", "Failed") is not None
    return bool(dig(job, "status", "completionTime") or dig(job, "status", "finishedAt"))


def owning_trial(job: Object) -> str:
    """The UID of the Trial of the same name that controls the job; empty if none does."""
    mark = (TRIALS.kind, job["metadata"]["name"], True)
    owners = mappings(job, "metadata", "ownerReferences")
    return next(
        (owner["uid"] for owner in owners if (owner["kind"], owner["name"], owner.get("controller")) == mark), ""
    )


def is_rejection(error: ApiError) -> bool:
    """Whether the job itself is at fault. A full quota or missing rights may be mended, and are tried again."""
    by_policy = any(text in error.server_message for text in ("denied the request", "denied request", "PodSecurity"))
    return by_policy or error.code in (400, 413, 422)


def _ttl_holders(job: Any) -> list[Object]:
    holders = (dig(job, "spec"), dig(job, "spec", "runPolicy"))
    return [holder for holder in holders if isinstance(dig(holder, _TTL), int) and holder[_TTL] >= 0]


def _mark(template: Object, name: str, inherited: dict[str, str], primary: str) -> None:
    """What has the wrong shape is left for the API server to refuse."""
    metadata = template["metadata"] = template.get("metadata") or {}
    if isinstance(metadata, dict) and isinstance(labels := metadata.get("labels") or {}, dict):
        metadata["labels"] = {**inherited, **labels, TRIAL_LABEL: name}
    for container in containers(template):
        variables = container.get("env") or []
        wanted = container.get("name") == primary and isinstance(variables, list)
        if wanted and all(dig(variable, "name") != _NAME_VARIABLE for variable in variables):
            container["env"] = [{"name": _NAME_VARIABLE, "value": name}, *variables]


def _run_in_shell(container: Object) -> None:
    """As Katib does: the words are joined with spaces, unquoted. A leading `sh -c` or `bash -c` is the shell."""
    command, arguments = container.get("command"), container.get("args") or []
    if isinstance(command, list) and isinstance(arguments, list):
        words = [*command, *arguments]
        has_shell = words[1:2] == ["-c"] and str(words[0]).rpartition("/")[2] in ("sh", "bash")
        if all(isinstance(word, str) for word in words):
            container["command"] = words[:2] if has_shell else ["sh", "-c"]
            container["args"] = [" ".join(words[2:] if has_shell else words)]
