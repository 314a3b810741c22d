# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A throw-away cluster: the control plane, the stand-ins for what it lacks, and the imitation of a real one."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ...module_utils._client.client_config import resolve
from ...module_utils._client.cluster import Cluster
from ...module_utils._client.deadline import Deadline
from ...module_utils._client.discovery import Resource
from ...module_utils._client.objects import Key, Object, dig, key_of, uid_of, without_managed_fields
from ...module_utils._client.reader import Selection
from ...module_utils._platform.model.kinds import CONFIG_MAP, CRD, SECRET
from .activity import Activity
from .control_plane import RehearsalControlPlane
from .furnishing import Furnisher
from .imitation import Batch, Imitation
from .stand_ins.finalizers import Finalizers, foreign_finalizers
from .stand_ins.kubelet import Kubelet
from .stand_ins.provisioner import Provisioner

_JOBS = Resource("batch/v1", "Job", "jobs", True)
#: So many seconds are taken to pass between two runs.
_BETWEEN_RUNS = 3600
_REQUEST_SECONDS = 60.0
#: A generous guess at how much the API server keeps for each byte of a captured object, such as a CRD's schema.
_MEMORY_FOR_A_BYTE = 100


class ThrowAwayCluster:
    def __init__(self, plane: RehearsalControlPlane, imitation: Imitation, stack: ExitStack) -> None:
        """The stand-ins run until `stack` is closed."""
        self.plane, self.imitation, self.activity = plane, imitation, Activity()
        # No option and no variable of the user's has a say in this connection, and a rehearsal makes no other.
        self.connection = resolve({"kubeconfig": str(plane.kubeconfig)}, {})
        #: For the stand-ins. The engine has a client of its own.
        self.client = Cluster(self.connection)
        #: What the engine has written that may make other objects, also if it has been deleted since, as a hook.
        self.written: dict[Key, Object] = {}
        #: The resource version that each of the engine's writes has given a CRD.
        self.crd_versions: list[int] = []
        #: It stands for a cluster that has the platform already.
        self.is_installed = False
        stack.enter_context(Kubelet(self.client, on_change=self.activity.note_change))
        stack.enter_context(Provisioner(self.client, on_change=self.activity.note_change))
        self._finalizers = stack.enter_context(Finalizers(self.client, on_change=self.activity.note_change))

    def brief(self) -> Deadline:
        return Deadline(_REQUEST_SECONDS)

    def version(self) -> str:
        return str(self.client.read("/version", self.brief())["gitVersion"])

    def furnish(self, batch: Batch) -> None:
        Furnisher(self.client, self.activity, self.imitation.gaps).make(batch)

    def note_written(self, obj: Object) -> None:
        self.activity.note_change()
        key = key_of(obj)
        if key.group_kind == CRD:
            self.crd_versions.append(int(obj["metadata"]["resourceVersion"]))
        elif key.group_kind not in (SECRET, CONFIG_MAP):
            self.written[key] = without_managed_fields(obj)
        if foreign_finalizers(obj):
            self._finalizers.cover(self.client.resource(obj["apiVersion"], key.kind, self.brief()))

    def let_time_pass(self) -> None:
        """Remove the finished Jobs that their TTL would have removed before the next run."""
        for job in self.client.list(_JOBS, Selection(), self.brief()).objects:
            seconds = job["spec"].get("ttlSecondsAfterFinished")
            if seconds is not None and seconds <= _BETWEEN_RUNS and dig(job, "status", "completionTime"):
                self.client.delete(_JOBS, key_of(job).namespace, key_of(job).name, self.brief(), uid=uid_of(job))


@contextmanager
def throw_away_cluster(programs: Path, imitation: Imitation) -> Iterator[ThrowAwayCluster]:
    more_memory = _MEMORY_FOR_A_BYTE * len(json.dumps(vars(imitation.base)))
    with RehearsalControlPlane(programs, imitation.service_range, more_memory) as plane, ExitStack() as stack:
        cluster = ThrowAwayCluster(plane, imitation, stack)
        cluster.furnish(imitation.base)
        yield cluster
