# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The caches of jobs and their Pods. They hold only what Trials made, however large the cluster is."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Callable

from ....module_utils._client.cache import WatchCache
from ....module_utils._client.deadline import Deadline
from ....module_utils._client.discovery import PODS
from ....module_utils._client.objects import Object, labels_of, uid_of
from ....module_utils._client.reader import Selection
from ....module_utils._trials.kinds import JobKind
from ..manager.controller import Controller, Name, name_of
from .attempts import trim_pod
from .checks import InvalidTrial
from .job import TRIAL_LABEL, pod_label


class Watches:
    """A kind is watched from its first use on, so that its CRD may come after the operator."""

    def __init__(self, controller: Controller, on_job: Callable[[Object], None]) -> None:
        self._controller = controller
        self._on_job = on_job
        self._opening: defaultdict[JobKind | str, threading.Lock] = defaultdict(threading.Lock)
        self._jobs: dict[JobKind, WatchCache] = {}
        self._pod_caches: dict[str, WatchCache] = {}
        self._pods: dict[tuple[str, Name], dict[str, Object]] = {}

    def jobs(self, kind: JobKind, deadline: Deadline) -> WatchCache:
        """Synced, as is the cache of its Pods."""
        with self._opening[kind]:
            if kind not in self._jobs:
                self._jobs[kind] = self._watch_jobs(kind, deadline.within(1))
        label = pod_label(kind)
        with self._opening[label]:
            if label not in self._pod_caches:
                self._pod_caches[label] = self._watch_pods(label)
        for cache in (self._jobs[kind], self._pod_caches[label]):
            cache.wait_synced(deadline.within(0 if cache.fault else 5))
        return self._jobs[kind]

    def pods(self, kind: JobKind, name: Name) -> list[Object]:
        return list(self._pods.get((pod_label(kind), name), {}).values())

    def live_pods(self, kind: JobKind, name: Name, deadline: Deadline) -> list[Object]:
        selection = Selection(name[0], labels=f"{pod_label(kind)}={name[1]}")
        return self._controller.cluster.list(PODS, selection, deadline, transform=trim_pod).objects

    def _watch_jobs(self, kind: JobKind, deadline: Deadline) -> WatchCache:
        cluster = self._controller.cluster
        resource = cluster.resource(*kind, deadline)
        if not resource.namespaced:
            raise InvalidTrial([f"spec.runSpec is a {kind}, which cannot stay in the Trial's namespace"], "InvalidSpec")
        # A watch that RBAC forbids would fail the probes. This way only the Trials of that kind hear of it.
        cluster.list(resource, Selection(name="-", metadata_only=True), deadline)

        def listener(old: Object | None, new: Object | None) -> None:
            if job := new or old:
                self._on_job(job)
                self._controller.enqueue(name_of(job))

        return self._controller.watch(resource, Selection(labels=TRIAL_LABEL), listener=listener)

    def _watch_pods(self, label: str) -> WatchCache:
        def listener(old: Object | None, new: Object | None) -> None:
            # A Pod matters only once a container has a status.
            changed = [(pod, (name_of(pod)[0], labels_of(pod).get(label, ""))) for pod in (old, new) if pod]
            changed = [(pod, name) for pod, name in changed if pod["containers"]]
            updated = {name: dict(self._pods.get((label, name), {})) for pod, name in changed}
            for pod, name in changed:
                if pod is new:
                    updated[name][uid_of(pod)] = pod
                else:
                    updated[name].pop(uid_of(pod), None)
            for name, pods in updated.items():  # replaced whole, because workers read without a lock
                if pods:
                    self._pods[label, name] = pods
                else:
                    self._pods.pop((label, name), None)
                self._controller.enqueue(name)

        return self._controller.watch(PODS, Selection(labels=label), listener=listener, transform=trim_pod)
