# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The words that controllers commonly use in a status. They describe conventions, never one product's kinds."""

from __future__ import annotations

import re


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


# Conditions that speak for the whole object. Each one that is present must be True.
SUMMARY_CONDITIONS = _set(
    "available healthy programmed established succeeded successful success complete completed synced reconciled "
    "accepted admitted resolvedrefs installed deployed applied valid bound enforced compliant"
)
# The last word of a condition about one part or step, as in DatabaseReady.
PART_CONDITIONS = _set("ready available healthy synced synchronized reconciled succeeded successful success")
# These parts count beside a summary too. Available is not among them, for the sake of UpdateAvailable=False.
VITAL_PARTS = _set("ready healthy")
# A condition with one of these words is bad news when True.
ADVERSE_CONDITIONS = _set(
    "failed failure failing error errors errored degraded invalid unhealthy unavailable conflicted pending "
    "progressing reconciling updating upgrading creating provisioning paused suspended partial partially"
)
FAULT_WORDS = _set("failed failure error errored")
STUCK_REASONS = _set("exceeded timeout failed")
NEGATIONS = _set("no not non")

#: These count if their value is a known word. But no object is awaited just because its kind has one.
INCIDENTAL_FIELDS = ("stage", "result", "compliant", "success", "pass", "passed")
STATE_FIELDS = ("phase", "state", "status", "health", "stage", "result", "compliant")
#: The names of `kubectl get` columns that show the state of the whole object.
STATE_COLUMNS = _set("ready status state phase health healthy")
# With one of these words, a field tells of a wish or of the past: desiredState, lastBackupStatus.
NOT_THE_PRESENT = _set("desired target requested last previous")
THE_WHOLE = _set("current overall cluster health")
ERROR_FIELDS = ("error", "errorMessage", "failureMessage", "failureReason")
FLAG_FIELDS = ("ready", "readyToUse", "available", "healthy", "success", "pass", "passed")
READY_COUNTERS = ("readyReplicas", "availableReplicas", "updatedReadyReplicas")
# Other counters come in pairs: readyMembers and members, or numberReady and desiredNumberScheduled.
READY_WORDS = _set("ready available healthy")
# A rollout is not over until the first counter of each pair has reached the second.
UPDATED_COUNTERS = (("updatedNumberScheduled", "desiredNumberScheduled"), ("upToDateReplicas", "replicas"))
WANTED_WORDS = _set("desired expected")
COUNTING_WORDS = _set("number num count current total")
# Some kinds have a status from each controller, by its name.
REPORTS_FIELD = "statuses"
# Gateway API routes and policies report once for each thing that they attach to.
ATTACHMENT_FIELDS = ("parents", "ancestors")

GOOD_STATES = _set(
    "ready running healthy available active succeeded successful success complete completed bound established "
    "deployed installed provisioned synced reconciled applied valid online green ok up stable exists enabled done "
    "accepted admitted approved compliant passed synchronized programmed connected serving operational issued"
)
BAD_STATES = (ADVERSE_CONDITIONS | NEGATIONS) | _set(
    "fail unknown unready inactive offline down red yellow warning missing lost aborted cancelled canceled rejected "
    "stopped terminated terminating deleting progress initializing starting waiting queued scheduled scaling "
    "deploying installing restarting timeout denied expired broken stalled noncompliant outdated unsynced out "
    "stopping pausing resuming preparing configuring building bootstrapping initialising finalizing finalising "
    "promoting migrating restoring recovering resizing draining retrying blocked stuck unreachable disconnected "
    "unschedulable unsuccessful incomplete crash crashed backoff fatal critical"
)
# For something that runs to an end, Running is not yet ready. Its kind ends in such a word, or it notes its start.
FINITE_KINDS = _set("job run workflow backup restore migration build")
FINAL_STATES = _set("succeeded completed complete finished")
LASTING_STATES = _set("ready healthy available stopped paused suspended")
START_FIELDS = ("startedAt", "startTimestamp")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def words(name: str) -> list[str]:
    """The lower-case words of NotReady, NOT_READY or "not ready"."""
    return [word.lower() for word in _WORD.findall(name)]


def is_state_field(name: str) -> bool:
    """True for phase, and also for a qualified name such as clusterStatus."""
    parts = words(name)
    return bool(parts) and parts[-1] in STATE_FIELDS and not NOT_THE_PRESENT.intersection(parts)


def is_incidental(name: str) -> bool:
    return "".join(words(name)[-1:]) in INCIDENTAL_FIELDS


def is_own_state_field(name: str, kind: str) -> bool:
    """True for phase, and for widgetState or clusterStatus on a Widget, but not for backupStatus."""
    qualifiers = words(name)[:-1]
    return is_state_field(name) and all(word in THE_WHOLE or word in kind.lower() for word in qualifiers)
