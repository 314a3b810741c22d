# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The check that every deletion passes just before it is sent, whichever planner has decided on it. It is pure."""

from __future__ import annotations

from collections.abc import Collection

from ..._client.objects import is_terminating, key_of, uid_of
from ..._errors import SlipwayError
from ..model import marks
from ..model.kinds import CRD, JOB, NAMESPACE, WORKLOADS, holds_data
from .steps.writes import Deletion

#: What goes along with one of these may be data, so none is deleted before a guard has looked at that.
_TAKE_OTHERS_ALONG = (NAMESPACE, CRD, JOB, *WORKLOADS)


def require_deletable(deletion: Deletion, cleared: Collection[str]) -> None:
    """The guards in removal/ decide, and word a remedy. This only stops a step that has gone past them.

    `cleared` has the UIDs of the objects that a guard has let go.
    """
    obj, key = deletion.obj, key_of(deletion.obj)
    if is_terminating(obj):
        return
    if holds_data(key, deletion.discard):
        raise SlipwayError(f"{key} was not deleted, because it holds data, and no `discard` names its kind")
    if (annotation := marks.keeping_annotation(obj)) and not deletion.is_disposable:
        raise SlipwayError(f"{key} was not deleted, because it is to be kept ({annotation})")
    if key.group_kind in _TAKE_OTHERS_ALONG and not (deletion.orphans or uid_of(obj) in cleared):
        raise SlipwayError(f"{key} was not deleted, because no guard has looked at what would go with it")
