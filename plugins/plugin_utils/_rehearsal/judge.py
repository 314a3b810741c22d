# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Judges readiness as a real run does, but takes for ready what only something that does not run here could make so."""

from __future__ import annotations

from collections.abc import Callable

from ...module_utils._client.deadline import Deadline
from ...module_utils._client.objects import Key, Object, dig, key_of
from ...module_utils._client.reader import ClusterReader
from ...module_utils._kinds.waits import Judge
from ...module_utils._platform.model.kinds import JOB, POD, SERVICE
from ...module_utils._readiness.override import Override
from ...module_utils._readiness.paths import parse_path
from ...module_utils._readiness.rules import is_built_in
from ...module_utils._readiness.verdict import State, Verdict, ready
from ...module_utils._waiting.target import Expectation


class AssumingJudge(Judge):
    def __init__(self, cluster: ClusterReader, on_assumed: Callable[[Key], None]) -> None:
        super().__init__(cluster)
        # A behaviour asks an object's controller for more, as for an Application's children.
        self.behaviours = {}
        self._on_assumed = on_assumed

    def verdict(self, obj: Object, expect: Expectation, deadline: Deadline) -> Verdict:
        verdict = super().verdict(obj, expect, deadline)
        if expect.rule or verdict.state in (State.READY, State.TERMINATING):
            return verdict
        is_ready_as_usual = expect.override and super().verdict(obj, Expectation(), deadline).state is State.READY
        if _lacks_its_controller(obj) or (
            is_ready_as_usual and expect.override and _is_left_to_others(obj, expect.override)
        ):
            self._on_assumed(key_of(obj))
            return ready("taken to be ready")
        return verdict


def _lacks_its_controller(obj: Object) -> bool:
    """A Service is unready only for want of a load balancer, and a queue or a person starts a suspended Job."""
    key = key_of(obj)
    is_suspended = key.group_kind == JOB and dig(obj, "spec", "suspend") is True
    return not is_built_in(key.group) or key.group_kind == SERVICE or is_suspended


def _is_left_to_others(obj: Object, override: Override) -> bool:
    """Whether a rule of `ready` waits for something that Kubernetes' own controllers do not write."""
    key = key_of(obj)
    has_real_status = key.group == "apps" or key.group_kind == POD
    return not has_real_status or bool(override.field and parse_path(override.field.path)[0] != "status")
