#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Read Trials, and rank them."""

from __future__ import annotations

DOCUMENTATION = r"""
module: trial_info
short_description: Read what Trials measured, and find the best
version_added: 0.1.0
description:
  - Returns each Trial's state, parameters and metrics, ranked by its objective as Katib ranks it.
  - Works for the Trials of this collection's operator and for Katib's own.
  - It does not wait. Use M(slipway.k8s.wait_ready) first.
author: The Slipway maintainers (@slipway)
extends_documentation_fragment:
  - slipway.k8s.attributes
  - slipway.k8s.connection
options:
  namespace:
    description: Where to look. By default, in every namespace.
    type: str
  names:
    description: Only the Trials with these names. A name that is not found gives a warning.
    type: list
    elements: str
  label_selectors:
    description: Only the Trials that match all of these, such as V(sweep=learning-rate).
    type: list
    elements: str
seealso:
  - module: slipway.k8s.wait_ready
"""

EXAMPLES = r"""
- name: Read a sweep
  slipway.k8s.trial_info:
    namespace: lab
    label_selectors: [sweep=learning-rate]
  register: sweep

- name: Name the winner
  ansible.builtin.debug:
    msg: "{{ sweep.best.parameters }} gave {{ sweep.best.value }}"
  when: sweep.best is not none
"""

RETURN = r"""
trials:
  description: The Trials that have a rank, best first, and then the others by name.
  returned: success
  type: list
  elements: dict
  contains:
    name:
      description: Its name.
      type: str
    namespace:
      description: Its namespace.
      type: str
    labels:
      description: Its labels.
      type: dict
    state:
      description:
        - V(Pending), V(Created) or V(Running); or the outcome, which is V(Succeeded), V(EarlyStopped), V(Failed),
          V(MetricsUnavailable) or V(Killed).
      type: str
    reason:
      description: The reason of that condition.
      type: str
    message:
      description: The message of that condition.
      type: str
    parameters:
      description: Its C(parameterAssignments), by name.
      type: dict
    job_kind:
      description: What it runs, as C(Kind.version.group).
      type: str
    objective:
      description: Its objective's C(type), C(metric), C(strategy) and C(goal).
      type: dict
    metrics:
      description: Each metric's C(min), C(max) and C(latest), as the job printed them, or V(unavailable).
      type: dict
      sample: {loss: {min: "1e-1", max: "0.50", latest: "0.3"}}
    value:
      description: The objective metric's value under its strategy, as the job printed it. Null if there is none.
      type: str
    score:
      description: That value as a number. Null if it is not one.
      type: float
    goal_reached:
      description: Whether the score reaches the objective's goal. Null without a score or a goal.
      type: bool
    rank:
      description: Its place, from 1, among the Trials of the same objective. Null unless it ended well, with a score.
      type: int
    start_time:
      description: When a controller took it up.
      type: str
    completion_time:
      description: When it ended.
      type: str
best:
  description: The entry of RV(trials) with rank 1. Null if there is none, or if their objectives differ.
  returned: success
  type: dict
"""

from ansible_collections.slipway.k8s.plugins.module_utils._ansible.module import run_module

from ..module_utils._ansible.task import Task
from ..module_utils._trials.tasks import INFO_OPTIONS, run_trial_info

TASK = Task(options=INFO_OPTIONS, run=run_trial_info)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
