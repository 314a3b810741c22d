# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The rule for every custom resource that has none of its own."""

from __future__ import annotations

from .context import Context
from .schema import Promise, final_states, prints_ready, promise, state_columns
from .signals import own_state_fields, printed_signals, signals
from .status import UNREPORTED, Object, conditions, dig, text
from .verdict import State, Verdict, progressing, ready
from .vocabulary import is_incidental


def custom_resource(obj: Object, context: Context) -> Verdict:
    found = conditions(obj)
    if summary := found.get("ready"):
        if not summary.holds:
            return progressing(summary.detail)
        # Ready stays True for what was built earlier, while Synced says that the current spec was refused.
        synced = found.get("synced")
        return progressing(synced.detail) if synced and synced.status == "False" else ready(summary.brief)
    given = signals(obj) + (_from_crd(obj, context.crd) if context.crd else [])
    if not given:
        return _without_signal(obj, context.crd)
    if objection := next((signal for signal in given if signal.state is not State.READY), None):
        return objection
    if context.crd and prints_ready(context.crd, obj):
        return progressing(f"{given[0].message}, but no Ready condition yet")
    return given[0]


def depends_on_crd(obj: Object) -> bool:
    if "ready" in conditions(obj):
        return False
    return all(signal.state is State.READY for signal in signals(obj))


def _from_crd(obj: Object, crd: Object) -> list[Verdict]:
    """What `kubectl get` shows as its state; and Running is not the end where the field can also be Succeeded."""
    found = printed_signals(obj, state_columns(crd, obj))
    for field in own_state_fields(obj):
        state, ends = text(obj, "status", field), final_states(crd, obj, field)
        if state.lower() in ("running", "active") and ends:
            found.append(progressing(f"status.{field} is {state}, and not yet {ends[0]}"))
    return found


def _without_signal(obj: Object, crd: Object | None) -> Verdict:
    if unfamiliar := _unfamiliar(obj):
        return unfamiliar
    if (scheduled := text(obj, "status", "lastScheduleTime")) and not dig(obj, "status", "active"):
        return ready(f"it was last scheduled at {scheduled}")
    expected = promise(crd, obj) if crd else Promise.UNCLEAR
    if expected is Promise.NOTHING:
        return ready("exists, and its kind reports no readiness")
    if expected is Promise.SIGNAL:
        return progressing(f"{UNREPORTED} (if none will, use {_override(obj, 'exists: true')})")
    return _unknown(obj, "it gives no sign of readiness", "exists: true")


def _unfamiliar(obj: Object) -> Verdict | None:
    """The verdict on a status that says something, but in words that we do not know."""
    found = conditions(obj).values()
    if found:
        listed = text(", ".join(condition.brief for condition in found))
        likely = next((condition.type for condition in found if condition.true), "TYPE")
        return _unknown(obj, f"no known condition among {listed}", f"condition: {{type: {likely}}}")
    for field in (name for name in own_state_fields(obj) if not is_incidental(name)):
        if state := text(dig(obj, "status", field)):
            test = f"field: {{path: status.{field}, equals: VALUE}}"
            return _unknown(obj, f"status.{field} is {state}, which is not a known state", test)
    return None


def _unknown(obj: Object, finding: str, test: str) -> Verdict:
    return Verdict(State.UNKNOWN, f"{finding}; say what ready means, as in {_override(obj, test)}")


def _override(obj: Object, test: str) -> str:
    return f"`ready: [{{kind: {text(obj, 'kind') or 'KIND'}, {test}}}]`"
