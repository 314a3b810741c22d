# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Why a wait failed: from an object to its Pods, containers, events and logs, or to what holds its deletion."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

from .._client.deadline import Deadline
from .._client.discovery import API_SERVICES, EVENTS, NAMESPACES, PODS, SECRETS, Resource
from .._client.errors import ClusterError, Forbidden, NotFound, NotServed
from .._client.objects import Object, dig, key_of, uid_of
from .._client.reader import ClusterReader, Selection
from .._readiness.rules import judge_by
from .._readiness.standard import STANDARD_RULES
from .._readiness.status import mappings, text
from .._readiness.trial import TRIAL
from .._readiness.verdict import State
from .._redaction import Redactor
from .._secrets.references import secret_names
from .._values import shorten
from .target import Finding

_SECONDS = 10.0
_MOST_OBJECTS, _MOST_EXPLAINED, _MOST_PODS, _MOST_EVENTS, _LOG_LINES = 25, 10, 2, 3, 10
_LONGEST_LINE = 400
_BARE_ERROR = re.compile(r"Error: \w+")  # the kubelet follows a telling event with one of these, under the same reason
_WORKLOADS = {("apps", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet")} | {("batch", "Job")}
_OPERATORS = {"In": "{0} in ({1})", "NotIn": "{0} notin ({1})", "Exists": "{0}", "DoesNotExist": "!{0}"}


def report(pending: list[Finding], explain: Callable[[Object, Deadline], Iterator[str]]) -> list[str]:
    """An indented line for each finding, with its causes beneath it."""
    deadline, lines = Deadline(_SECONDS), []
    for index, finding in enumerate(pending[:_MOST_OBJECTS]):
        lines.append(f"  {finding}")
        if finding.obj and index < _MOST_EXPLAINED and not deadline.expired:
            try:
                for cause in explain(finding.obj, deadline.within(2)):
                    lines.append(f"    {cause}")
            except ClusterError as error:
                lines.append(f"    (cannot look further: {error})")
    if len(pending) > _MOST_OBJECTS:
        lines.append(f"  and {len(pending) - _MOST_OBJECTS} more")
    return lines


def pod_selector(obj: Object) -> str:
    """The label selector of a workload's or a Trial's Pods. Empty for any other object."""
    if key_of(obj).group_kind == TRIAL:
        return f"katib.kubeflow.org/trial={key_of(obj).name}"
    if key_of(obj).group_kind not in _WORKLOADS:
        return ""
    selector = dig(obj, "spec", "selector") or {}
    terms = [f"{name}={value}" for name, value in (selector.get("matchLabels") or {}).items()]
    for term in selector.get("matchExpressions") or []:
        terms.append(_OPERATORS[term["operator"]].format(term["key"], ",".join(term.get("values") or [])))
    return ",".join(terms)


def explain_unready(cluster: ClusterReader, obj: Object, redactor: Redactor, deadline: Deadline) -> Iterator[str]:
    if key_of(obj).group_kind == ("", "Pod"):
        yield from _inside_pod(cluster, obj, redactor, deadline)
        return
    if key_of(obj).group_kind == TRIAL and judge_by(STANDARD_RULES, obj).state is State.READY:
        yield from _log_of_finished_trial(cluster, obj, redactor, deadline)
        return
    yield from _message_of_failed_trial(obj)
    if selector := pod_selector(obj):
        pods = cluster.list(PODS, Selection(key_of(obj).namespace, labels=selector), deadline).objects
        by_cause: dict[str, Object] = {}
        for pod in sorted(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], reverse=True):
            if (verdict := judge_by(STANDARD_RULES, pod)).state not in (State.READY, State.TERMINATING):
                by_cause.setdefault(verdict.message, pod)
        for cause, pod in list(by_cause.items())[:_MOST_PODS]:
            yield f"Pod {pod['metadata']['name']}: {cause}"
            if _blocks_its_successor(obj, pod):
                yield "  it has the previous spec, and a StatefulSet replaces no Pod that is not ready: delete the Pod"
            with suppress(NotFound, NotServed):  # a failed Pod may be cleared away while we look
                yield from (f"  {line}" for line in _inside_pod(cluster, pod, redactor, deadline))
    yield from _events(cluster, obj, deadline)


def _message_of_failed_trial(obj: Object) -> Iterator[str]:
    """A failed Trial's message outlasts its Pods. It ends with their last log lines, too many for a verdict."""
    if key_of(obj).group_kind != TRIAL:
        return
    for condition in _conditions(obj):
        message = str(condition.get("message") or "")
        if condition.get("status") == "True" and text(message) != message:
            yield from map(_printable, message.split("\n")[: _LOG_LINES + 1])


def _log_of_finished_trial(
    cluster: ClusterReader, trial: Object, redactor: Redactor, deadline: Deadline
) -> Iterator[str]:
    """For a Trial that ran well and missed a bound."""
    pods = cluster.list(PODS, Selection(key_of(trial).namespace, labels=pod_selector(trial)), deadline).objects
    if pods:
        pod = max(pods, key=lambda pod: pod["metadata"]["creationTimestamp"])
        container = dig(trial, "spec", "primaryContainerName") or pod["spec"]["containers"][0]["name"]
        with suppress(NotFound, NotServed):
            yield from _last_lines(cluster, pod, container, redactor, deadline)
    if not dig(trial, "spec", "retainRun"):
        yield "(with `retainRun: true` the Trial keeps its Pod, and the log with it)"


def _blocks_its_successor(workload: Object, pod: Object) -> bool:
    wanted = dig(workload, "status", "updateRevision") if workload["kind"] == "StatefulSet" else None
    return bool(wanted) and dig(pod, "metadata", "labels", "controller-revision-hash") != wanted


def explain_lingering(cluster: ClusterReader, obj: Object, deadline: Deadline) -> Iterator[str]:
    key = key_of(obj)
    if key.group_kind == ("", "Namespace"):
        yield from _inside_namespace(cluster, key.name, deadline)
        return
    resource = cluster.resource(obj["apiVersion"], obj["kind"], deadline)
    whole = cluster.get(resource, key.namespace, key.name, deadline) or obj
    if selector := pod_selector(whole):
        yield from _remaining(cluster, PODS, Selection(key.namespace, labels=selector, metadata_only=True), deadline)
    for condition in _conditions(whole):
        if re.search("Terminat|Delet|Error", f"{condition.get('type')} {condition.get('reason')}"):
            yield f"{condition.get('type')}: {condition.get('message')}"
    yield from _events(cluster, obj, deadline)


def _conditions(obj: Object) -> list[Object]:
    return mappings(obj, "status", "conditions")


def _inside_namespace(cluster: ClusterReader, name: str, deadline: Deadline) -> Iterator[str]:
    for condition in _conditions(cluster.get(NAMESPACES, None, name, deadline) or {}):
        if condition.get("status") != "True":
            continue
        yield f"{condition['type']}: {condition.get('message')}"
        if condition["type"] == "NamespaceDeletionDiscoveryFailure":
            for service in cluster.list(API_SERVICES, Selection(), deadline).objects:
                if (verdict := judge_by(STANDARD_RULES, service)).state is not State.READY:
                    yield f"  {key_of(service)}: {verdict.message}"
        for plural, group in re.findall(r"([a-z0-9-]+)\.(\S*) has \d+ resource", condition.get("message") or ""):
            for api_version in cluster.discovery.group_versions(deadline).get(group, [])[:1]:
                resource = cluster.resource(api_version, plural, deadline)
                found = _remaining(cluster, resource, Selection(name, metadata_only=True), deadline)
                yield from (f"  {line}" for line in found)


def _remaining(cluster: ClusterReader, resource: Resource, selection: Selection, deadline: Deadline) -> Iterator[str]:
    for obj in cluster.list(resource, selection, deadline).objects[:_MOST_EXPLAINED]:
        finalizers = obj["metadata"].get("finalizers")
        yield f"{key_of(obj)} remains" + (f", held by {shorten(finalizers)}" if finalizers else "")


def _events(cluster: ClusterReader, obj: Object, deadline: Deadline) -> Iterator[str]:
    selection = Selection(key_of(obj).namespace or "default", fields=f"involvedObject.uid={uid_of(obj)},type=Warning")
    try:
        events = cluster.list(EVENTS, selection, deadline).objects
    except Forbidden:
        yield "(this account may not list events)"
        return
    events.sort(key=lambda event: event.get("lastTimestamp") or event.get("eventTime") or "")
    latest = {event.get("reason"): event for event in events if not _BARE_ERROR.fullmatch(event.get("message") or "")}
    for event in list(latest.values() or events)[-_MOST_EVENTS:]:
        yield f"event {event.get('reason')}: {' '.join(str(event.get('message')).split())}"


def _inside_pod(cluster: ClusterReader, pod: Object, redactor: Redactor, deadline: Deadline) -> Iterator[str]:
    yield from _events(cluster, pod, deadline)
    container = next((status for status in _statuses(pod) if _has_telling_log(status)), None)
    if container:
        yield from _last_lines(cluster, pod, container["name"], redactor, deadline)


def _last_lines(
    cluster: ClusterReader, pod: Object, container: str, redactor: Redactor, deadline: Deadline
) -> Iterator[str]:
    namespace = key_of(pod).namespace
    redactor.add_secret(pod)
    try:
        for name in sorted(set(secret_names(pod["spec"]))):
            redactor.add_secret(cluster.get(SECRETS, namespace, name, deadline) or {})
    except Forbidden:
        yield "(the log is left out: it may quote Secrets that this account cannot read, and so cannot mask)"
        return
    if message := _termination_message(pod, container):
        yield f"container {container} ended with: {_printable(redactor.text(message))}"
    query = {"container": container, "tailLines": _LOG_LINES, "limitBytes": 65536}
    data = b"".join(cluster.log(namespace, pod["metadata"]["name"], query, deadline, read_timeout=5).chunks())
    if lines := redactor.text(data.decode(errors="replace")).splitlines():
        yield f"last log lines of container {container}:"
        yield from (f"  | {_printable(line[:_LONGEST_LINE])}" for line in lines)


def _termination_message(pod: Object, container: str) -> str:
    """A termination message outlasts a restart, which empties the log. A longer one is only the log's tail again."""
    status = next((status for status in _statuses(pod) if status["name"] == container), None)
    ended = dig(status, "state", "terminated") or dig(status, "lastState", "terminated")
    message = str(dig(ended, "message") or "").strip()
    return message if "\n" not in message and len(message) <= _LONGEST_LINE else ""


def _statuses(pod: Object) -> list[Object]:
    return [*(dig(pod, "status", "initContainerStatuses") or []), *(dig(pod, "status", "containerStatuses") or [])]


def _printable(line: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in line)


def _has_telling_log(status: Object) -> bool:
    if dig(status, "state", "terminated"):
        return bool(dig(status, "state", "terminated", "exitCode"))
    return not status.get("ready") and bool(dig(status, "state", "running") or dig(status, "lastState", "terminated"))
