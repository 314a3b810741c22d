# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""An object that its own manifest pauses. Its controller will do nothing, so there is nothing to wait for."""

from __future__ import annotations

from ..._client.objects import Object, dig, key_of
from ..._kinds.rules import judge
from ..._readiness.verdict import Verdict, ready
from ..._waiting.target import Expectation
from .component import Rule, expectation_for
from .fieldsets import applied_by
from .kinds import JOB

_SWITCHES = ("paused", "suspend")


def expectation_of(obj: Object, rules: tuple[Rule, ...], manager: str) -> Expectation:
    """What ready means for one of our objects. If somebody else has paused it, the run waits for it as usual."""
    expect = expectation_for(rules, obj["kind"], obj["metadata"]["name"])
    # A queue or a person starts a suspended Job, and what comes next needs its work.
    if expect != Expectation() or key_of(obj).group == JOB[0] or not (switch := _switch(obj)):
        return expect
    is_paused_by_us = dig(applied_by(obj, manager), "f:spec", f"f:{switch}") == {}
    return Expectation(rule=_paused) if is_paused_by_us else expect


def _switch(obj: Object) -> str:
    return next((name for name in _SWITCHES if dig(obj, "spec", name) is True), "")


def _paused(obj: Object) -> Verdict:
    note = f"its manifest has `{_switch(obj)}: true`, so it is not awaited and may run an older spec, or nothing"
    return ready("paused", note) if _switch(obj) else judge(obj)
