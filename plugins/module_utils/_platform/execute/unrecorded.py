# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a run does when the record has turned out to be lost or out of date."""

from __future__ import annotations

from collections.abc import Iterable

from ..._values import shorten
from ..model.kinds import namespace_key
from ..plan.live import LiveObjects
from ..plan.unrecorded import UNRECORDED, find_unrecorded
from .executor import Executor


def report_unrecorded(executor: Executor, live: LiveObjects, going: Iterable[str]) -> bool:
    """Name the objects of ours that the record lacks, and say whether there are any. They are never deleted.

    If there are, the record is old, so the recorded `discard` of the components that are `going` is not trusted.
    """
    run, record = executor.run, executor.record
    found = (
        it for it in find_unrecorded(run.cluster, live, record, run.brief()) if it != namespace_key(record.namespace)
    )
    if not (keys := [key for key in found if not executor.backend.others.claiming(key)]):
        return False
    for key in keys:
        executor.result.keep("", key, UNRECORDED)
    run.warn(f"the record of platform {run.name} was lost or is out of date. It lacks {shorten(map(str, keys))}")
    for name in going:
        record.set_settings(name, discard=[])
    return True
