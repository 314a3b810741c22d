# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What the record remembers of a component's chart.

release, name: the release's namespace/name, and the chart's name.
installed, unfinished, as_upgrade, pre_delete_done: how far its last install or removal has come.
hooks, delete_hooks: a digest of its hooks, and where the delete hooks are stored.
marked: whether its objects have Helm's marks.
revision, uid, rendered_as: the deployed revision with its Secret's UID, and the revision that it was rendered as.
drawn: the places of its credentials and of what it has looked up.
random, input, mixed: the places of its random values, a keyed digest of the chart and its values, and whether a change
    that was cut short has left old and new random values side by side.
refused: its release could not be stored.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..model.kinds import SECRET
from ..render.state import name_of
from ..store.format import Record
from ..store.working_record import WorkingRecord
from . import randomness

KEY = "chart"


def chart_of(record: Record, component: str) -> Mapping[str, Any]:
    return record.extension(component, KEY) or {}


def update_chart(record: WorkingRecord, component: str, **changes: Any) -> None:
    """A value of None removes its key."""
    with record.transaction:
        changed = {**chart_of(record, component), **changes}
        record.set_extension(component, KEY, {key: value for key, value in changed.items() if value is not None})


def enter_credentials_of_format_1(record: WorkingRecord) -> None:
    """A chart without `drawn` was installed before entries had `credentials`. Its random places tell those."""
    random = {
        name: randomness.decode(state.get("random"))
        for name in record.components
        if (state := chart_of(record, name)) and "drawn" not in state
    }
    for entry in (it for it in record.listed() if it.component in random and it.key.group_kind == SECRET):
        places = random[entry.component].get(name_of(entry.key), [])
        names = [str(keys[1]) for keys in places if keys[0] == "data" and not str(keys[1]).endswith(".crt")]
        if names and not entry.credentials:
            record.amend(entry.key, credentials=names)
