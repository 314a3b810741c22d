# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The two ways to run: for real, or in check mode. This file has the classes that differ."""

from __future__ import annotations

from typing import NamedTuple

from ..._client.cluster import Cluster
from ..execute.dry_run import DryRun, DryRunApplier, OpenGate, RehearsalApplier
from ..execute.executor import Executor
from ..execute.gate import Gate
from ..plan.apply.objects import Applier
from ..store.backend import Backend, ReadOnlyBackend


class Mode(NamedTuple):
    """The classes that differ between the two."""

    backend: type[Backend]
    executor: type[Executor]
    applier: type[Applier]
    gate: type[Gate]


CHECK_MODE = Mode(ReadOnlyBackend, DryRun, DryRunApplier, OpenGate)
#: The check of a whole run against an approved plan, before its first write.
REHEARSAL = Mode(ReadOnlyBackend, DryRun, RehearsalApplier, OpenGate)


def choose_mode(cluster: Cluster, check_mode: bool) -> Mode:
    cluster.dry_run = check_mode  # so that no mistake of ours can write in check mode
    return CHECK_MODE if check_mode else Mode(Backend, Executor, Applier, Gate)
