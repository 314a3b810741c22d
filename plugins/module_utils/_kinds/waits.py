# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The table of wait behaviours, and the judge of live objects that knows every kind."""

from __future__ import annotations

from collections.abc import Iterable

from .._argocd.waits.behaviour import ARGOCD_BEHAVIOURS
from .._client.deadline import Deadline
from .._client.reader import ClusterReader
from .._invocation import Progress
from .._redaction import Redactor
from .._waiting.behaviour import Behaviours
from .._waiting.judge import TableJudge
from .._waiting.ready import ReadyWait
from .._waiting.target import Finding, Target
from .rules import RULES

BEHAVIOURS: Behaviours = {**ARGOCD_BEHAVIOURS}


class Judge(TableJudge):
    """Judges live objects of every kind. Share one between the waits of a run, so that each CRD is read only once."""

    def __init__(self, cluster: ClusterReader) -> None:
        super().__init__(cluster, RULES, BEHAVIOURS)


def wait_ready(
    cluster: ClusterReader,
    targets: Iterable[Target],
    deadline: Deadline,
    progress: Progress,
    redactor: Redactor | None = None,
) -> list[Finding]:
    """Raises WaitFailed, with the causes in its message."""
    with ReadyWait(cluster, progress, judge=Judge(cluster), redactor=redactor) as wait:
        wait.add(targets)
        return wait.finish(deadline)
