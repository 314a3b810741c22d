# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The task behind trial_info."""

from __future__ import annotations

from typing import Any

from .._client.errors import KindMissing
from .._client.reader import Selection
from .._invocation import Invocation
from .._values import parse_names, shorten
from .kinds import TRIALS
from .ranking import aim_of, rank, summarize

INFO_OPTIONS: dict[str, dict[str, Any]] = {
    "namespace": {"type": "str"},
    "names": {"type": "list", "elements": "str"},
    "label_selectors": {"type": "list", "elements": "str"},
}
_SECONDS = 60


def run_trial_info(invocation: Invocation) -> dict[str, Any]:
    options, cluster, deadline = invocation.options, invocation.cluster, invocation.deadline(_SECONDS)
    try:
        resource = cluster.resource(TRIALS.api_version, TRIALS.kind, deadline)
    except KindMissing:
        invocation.warn("this cluster does not serve Trials: the role slipway.k8s.operator installs them")
        return {"trials": [], "best": None}
    selection = Selection(options["namespace"] or None, labels=",".join(options["label_selectors"] or []))
    trials = cluster.list(resource, selection, deadline, transform=summarize).objects
    if options["names"] is not None:
        names = set(parse_names(options["names"], "names"))
        trials = [trial for trial in trials if trial["name"] in names]
        if missing := names - {trial["name"] for trial in trials}:
            invocation.warn(f"found no Trial named {shorten(sorted(missing))}")
    trials = rank(trials)
    winners = [trial for trial in trials if trial["rank"] == 1]
    # Trials of different aims are a mistake only in a selection. The whole cluster is expected to have them.
    if len(winners) > 1 and any(options[key] for key in INFO_OPTIONS):
        invocation.warn(f"no Trial is best, because their objectives differ: {shorten(map(aim_of, winners))}")
    return {"trials": trials, "best": winners[0] if len(winners) == 1 else None}
