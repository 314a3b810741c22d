#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Audit admission webhooks."""

from __future__ import annotations

DOCUMENTATION = r"""
module: webhook_info
short_description: Find admission webhooks that are dead or will outlive their manager
version_added: 0.1.0
description:
  - Reports each webhook whose Service is missing or has no ready endpoints, that has no C(caBundle), or whose owner
    is lost or can never resolve, and what it blocks. The conversion webhooks of CRDs count too.
  - It only reads from the API server, so it works during the outage that it explains. It calls no webhook, and so
    cannot judge one that is reached by URL, nor a wrong C(caBundle).
author: The Slipway maintainers (@slipway)
extends_documentation_fragment:
  - slipway.k8s.attributes
  - slipway.k8s.connection
options:
  names:
    description: Names of configurations, of webhooks in them, or of CRDs. By default all.
    type: list
    elements: str
    default: []
  timeout:
    description: How long to go on trying while the server is out of reach. Seconds, or V(90s), V(10m).
    type: raw
    default: 60s
seealso:
  - module: slipway.k8s.webhook_owner
"""

EXAMPLES = r"""
- name: Audit every webhook
  slipway.k8s.webhook_info:
  register: audit

- name: Stop if a dead webhook blocks anything
  ansible.builtin.assert:
    that: audit.webhooks | selectattr('blocks') | length == 0
    fail_msg: "{{ audit.problems }}"
"""

RETURN = r"""
problems:
  description: One line for each webhook that has a problem.
  returned: success
  type: list
  elements: str
  sample:
    - "MutatingWebhookConfiguration macs, webhook pods.example.com: its Service macs/hook does not exist. It blocks
      CREATE of pods."
webhooks:
  description: One entry for each webhook, and one for a configuration that has none.
  returned: success
  type: list
  elements: dict
  contains:
    kind:
      description: V(MutatingWebhookConfiguration), V(ValidatingWebhookConfiguration) or V(CustomResourceDefinition).
      type: str
    configuration:
      description: The configuration's name.
      type: str
    name:
      description: The webhook's name.
      type: str
    failure_policy:
      description: V(Fail) or V(Ignore).
      type: str
    service:
      description: The Service that is called, if any.
      type: dict
    url:
      description: The URL that is called, if any.
      type: str
    owners:
      description: The configuration's owner references.
      type: list
      elements: dict
    intercepts:
      description: The requests that it is called for, one text for each rule.
      type: list
      elements: str
    blocks:
      description: The requests that are refused now, because it is dead and fails closed.
      type: list
      elements: str
    misses:
      description: The requests that pass unseen now, because it is dead and fails open.
      type: list
      elements: str
    problems:
      description: What is wrong, in words.
      type: list
      elements: str
    reasons:
      description:
        - A word for each problem, or V(Unknown) if the account may not look.
        - With V(ServiceMissing), V(PortMissing) and V(NoEndpoints) nothing can answer, and with V(NoCABundle) nothing
          can verify the answer.
        - With V(OwnerUnresolvable) and V(OwnerLost) it will outlive its manager, which M(slipway.k8s.webhook_owner)
          repairs. With V(ManagerGone) it has.
        - With V(BlocksOwnPods), V(BlocksAnchor) and V(BlocksLeases) it is dead, and refuses the Pods that would revive
          it, the deletion of ClusterRoles, or leader election in kube-system.
      type: list
      elements: str
"""

from ansible_collections.slipway.k8s.plugins.module_utils._ansible.module import run_module

from ..module_utils._ansible.task import Task
from ..module_utils._webhooks.tasks import INFO_OPTIONS, run_webhook_info

TASK = Task(options=INFO_OPTIONS, run=run_webhook_info)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
