# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Asks the server whether it would admit a workload's Pods, by a dry run of one."""

from __future__ import annotations

from ..._client.discovery import PODS
from ..._client.errors import ApiError, Conflict, NotFound, Unavailable, Unreadable
from ..._client.objects import Key, Object, with_metadata
from ..problems.references import ACCOUNT, PRIORITY_CLASS, RUNTIME_CLASS
from ..problems.refusals import PodAnswer
from ..run import Run

#: The server's words for what a Pod names and the cluster lacks, with its kind and the fields that name it.
_LACKING = {
    "error looking up service account": (ACCOUNT, ("serviceAccountName", "serviceAccount")),
    "no PriorityClass with name": (PRIORITY_CLASS, ("priorityClassName", "priority")),
    "pod rejected: RuntimeClass": (RUNTIME_CLASS, ("runtimeClassName", "overhead")),
}
_SECONDS_FOR_A_BUSY_SERVER = 5


def try_pod(run: Run, pod: Object) -> PodAnswer:
    """The same run may bring the Pod's account or class. The Pod is then tried without, for the other checks."""
    answer, namespace = PodAnswer(), pod["metadata"]["namespace"]
    # With a fixed name, the server's words are the same in each plan.
    pod = with_metadata(pod, name=f"{pod['metadata']['generateName'][:58]}xxxxx")
    patience = 0
    while True:
        try:
            run.dry_runs.probe(PODS, pod, run.brief().within(patience), answer.warnings.append)
            return answer
        except (ApiError, Unavailable) as error:
            fault, words = error, error.server_message or ""
        kind, fields = next((entry for text, entry in _LACKING.items() if text in words), (None, ()))
        if kind and (name := next(filter(None, map(pod["spec"].get, fields)), None)):
            answer.absent.append(Key(*kind, namespace if kind == ACCOUNT else "", str(name)))
            pod = {**pod, "spec": {field: value for field, value in pod["spec"].items() if field not in fields}}
        elif isinstance(fault, Unavailable) and words and not (patience or kind or "calling webhook" in words):
            patience = _SECONDS_FOR_A_BUSY_SERVER
        else:
            answer.obstacle = _obstacle(fault)
            # The server looks for a Pod of the same name only after it has admitted this one.
            answer.refusal = "" if answer.obstacle or isinstance(fault, Conflict) else words
            return answer


def _obstacle(error: ApiError | Unavailable) -> str:
    """Why the error says nothing about the Pod, if that is so."""
    if isinstance(error, Unreadable):
        return "this account may not create Pods, so the server was not asked about those of these workloads"
    if isinstance(error, NotFound):
        return "these workloads' Namespace is new, so only a rehearsal can try their Pods"
    if isinstance(error, Unavailable) or "does not support dry run" in error.server_message or error.code == 401:
        return "the server, or a webhook, gave no answer about these workloads' Pods"
    return ""
