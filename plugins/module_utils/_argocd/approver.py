# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Approves the pruning that holds up an Application for which we wait."""

from __future__ import annotations

import threading

from .._client.cluster import Cluster
from .._client.deadline import Deadline
from .._client.objects import Object, key_of
from .kinds import APPLICATIONS
from .rules.application import GROUP, awaits_prune_confirmation
from .safeguards import with_pruning_approved
from .writing import LEAST_SECONDS, Editor


class PruneApprover:
    """Give its `attend` to a ReadyWait."""

    def __init__(self, cluster: Cluster, stop: threading.Event, strategy: str = "patch") -> None:
        self._cluster, self._stop, self._strategy = cluster, stop, strategy
        self.changed = False

    def attend(self, obj: Object) -> None:
        if key_of(obj).group_kind == (GROUP, APPLICATIONS.kind) and awaits_prune_confirmation(obj):
            writer = Editor(self._cluster, Deadline(LEAST_SECONDS, self._stop), self._strategy)
            self.changed |= writer.edit(obj, with_pruning_approved, atomic=True).changed
