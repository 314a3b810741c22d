#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Wait until objects are ready."""

from __future__ import annotations

DOCUMENTATION = r"""
module: wait_ready
short_description: Wait until Kubernetes objects are ready
version_added: 0.1.0
description:
  - Watches objects until all are ready at once, by the rules of P(slipway.k8s.readiness#filter).
  - Waits for an object, or its kind, to appear. Fails at once on a final failure, such as a failed Job.
  - A failure names the Pods, containers, events and last log lines behind it.
  - In check mode it looks once and does not fail for what is not ready, since earlier tasks created nothing.
author: The Slipway maintainers (@slipway)
extends_documentation_fragment:
  - slipway.k8s.attributes
  - slipway.k8s.connection
  - slipway.k8s.selection
options:
  condition:
    description:
      - Ready means this condition. A mapping of C(type), C(status) (default V(True)) and C(reason), or just the type.
    type: raw
  field:
    description:
      - Ready means this field. A mapping of C(path) and C(equals), or just the path of a field that must be set.
      - In place of C(equals), C(at_least) and C(at_most) bound a number.
    type: raw
  metrics:
    description:
      - For a Trial, the bounds that its result must meet. It maps a metric's name to C(at_least), C(at_most) and
        C(of), which is V(latest) (the default), V(min) or V(max).
      - A metric that is out of bounds, missing or diverged fails the wait at once.
    type: raw
  exists:
    description: Ready means that it exists.
    type: bool
  fail_condition:
    description: A condition, written like O(condition), that ends the wait with a failure.
    type: raw
  ignore_generation:
    description: Accept a status about an older generation, for controllers that never update C(observedGeneration).
    type: bool
  allow_empty:
    description: Succeed when the selectors match nothing. By default they need one match.
    type: bool
  children:
    description: For an Argo CD Application, also wait for the Applications that it deploys.
    type: bool
  revision:
    description: For an Argo CD Application, the commit that it must have synced.
    type: str
seealso:
  - module: slipway.k8s.wait_gone
"""

EXAMPLES = r"""
- name: Wait for a rollout
  slipway.k8s.wait_ready:
    api_version: apps/v1
    kind: Deployment
    namespace: shop
    name: web

- name: Wait for several things under one deadline
  slipway.k8s.wait_ready:
    namespace: shop
    timeout: 10m
    resources:
      - {api_version: batch/v1, kind: Job, name: migrate}
      - {kind: Pod, label_selectors: [app=web]}
      - api_version: kubevirt.io/v1
        kind: VirtualMachineInstance
        name: legacy
        field: {path: status.phase, equals: Running}

- name: Go on only if the model is good enough
  slipway.k8s.wait_ready:
    api_version: kubeflow.org/v1beta1
    kind: Trial
    namespace: lab
    name: train
    metrics:
      accuracy: {at_least: 0.9}
"""

RETURN = r"""
resource:
  description: The object as last seen. A Secret's values are masked. If another object holds a secret, the result
    is registered but not shown.
  returned: for one name, if it was seen; also on failure
  type: dict
resources:
  description: Every selected object as last seen, as many as fit in 500,000 characters.
  returned: always
  type: list
  elements: dict
resources_left_out:
  description: How many objects did not fit in RV(resources).
  returned: when some did not fit
  type: int
phases:
  description: Each C(status.phase) that was seen, in order.
  returned: for one name
  type: list
  elements: str
  sample: [Pending, Running]
ready:
  description: Whether everything was ready. Only in check mode can a task succeed with V(false).
  returned: always
  type: bool
elapsed:
  description: The seconds that the wait took.
  returned: always
  type: float
"""

from ansible_collections.slipway.k8s.plugins.module_utils._ansible.module import run_module

from ..module_utils._ansible.task import Task
from ..module_utils._kinds.tasks import READY_OPTIONS, run_wait_ready

TASK = Task(options=READY_OPTIONS, run=run_wait_ready)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
