#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Sync, refresh or terminate Argo CD Applications."""

from __future__ import annotations

DOCUMENTATION = r"""
module: application_sync
short_description: Sync, refresh or terminate Argo CD Applications
version_added: 0.1.0
description:
  - Asks Argo CD's controller for an operation through the Kubernetes API, for one Application or many at once, and
    waits for the result of that very operation. A sync queues behind one that is running.
  - A sync that a sync window forbids fails at once, and is not left to run when the window opens.
  - At least one selector is required, and one that is empty selects nothing.
  - One Application's failure does not stop the others. The task fails at the end, naming the resources that failed.
author: The Slipway maintainers (@slipway)
extends_documentation_fragment:
  - slipway.k8s.attributes.writes
  - slipway.k8s.connection
  - slipway.k8s.application_selectors
options:
  operation:
    description:
      - V(refresh) compares with the repository again, and V(hard_refresh) also discards cached manifests. Both fail if
        the comparison does.
      - V(terminate) ends a running sync, and changes nothing if there is none.
    type: str
    choices: [sync, refresh, hard_refresh, terminate]
    default: sync
  revision:
    description: The revision to sync, in place of C(targetRevision). Refused while auto-sync would undo it.
    type: str
  revisions:
    description: The same for an Application with several sources, one for each, in their order.
    type: list
    elements: str
  prune:
    description: Delete the resources that are no longer in the source. Without it they bring a warning.
    type: bool
    default: false
  dry_run:
    description: Have Argo CD rehearse the sync. Unlike check mode, this does start an operation.
    type: bool
    default: false
  force:
    description: Let Argo CD delete and re-create a resource that cannot be updated.
    type: bool
    default: false
  confirm_deletion:
    description: Approve the pruning of resources that are marked C(Prune=confirm). Without it the sync waits for that.
    type: bool
    default: false
  sync_options:
    description: Options such as V(ServerSideApply=true), on top of those in the Application's C(syncPolicy).
    type: list
    elements: str
  resources:
    description: Sync only these resources. One that the Application does not have fails the task.
    type: list
    elements: dict
    suboptions:
      group: {description: The API group. By default that of the resource with this kind and name., type: str}
      kind: {description: The kind., type: str, required: true}
      namespace: {description: The namespace., type: str}
      name: {description: The name., type: str, required: true}
  strategy:
    description: V(update) sends the whole object, for an account that may update but not patch.
    type: str
    choices: [patch, update]
    default: patch
  wait:
    description: Wait for the operation to end. That says nothing about health yet; see O(wait_ready).
    type: bool
    default: true
  wait_ready:
    description: After the operation, also wait until each Application is Synced and Healthy.
    type: bool
    default: false
  children:
    description: With O(wait_ready), also wait for the Applications that these deploy.
    type: bool
    default: false
  timeout:
    description: For the whole task. Seconds, or a duration such as V(10m). A sync that outlasts it goes on running.
    type: raw
    default: 5m
notes:
  - An account that may not get the AppProject learns of a sync window only when Argo CD blocks a sync. So even without
    O(wait), the task stays up to 10 seconds for the controller's first answer.
seealso:
  - module: slipway.k8s.application
"""

EXAMPLES = r"""
- name: Release the shop and wait until it is healthy
  slipway.k8s.application_sync:
    name: shop
    prune: true
    wait_ready: true

- name: Sync whatever has drifted in one project
  slipway.k8s.application_sync:
    projects: [shop]
    sync: [OutOfSync]

- name: End a sync that hangs
  slipway.k8s.application_sync:
    name: shop
    operation: terminate
"""

RETURN = r"""
applications:
  description: For each Application the summary that M(slipway.k8s.application_info) gives, and these keys.
  returned: once the Applications are selected, also on failure
  type: list
  elements: dict
  contains:
    changed: {description: Whether a request was written to it., type: bool}
    operation:
      description: How our operation ended.
      type: dict
      contains:
        succeeded: {description: Whether it did; without O(wait) whether it was requested., type: bool}
        phase: {description: The final phase of a sync., type: str, sample: Succeeded}
        message: {description: What happened., type: str}
        failed_resources: {description: The resources and hooks that failed., type: list, elements: dict}
        needs_pruning: {description: The resources that O(prune) would delete., type: list, elements: dict}
"""

from ansible_collections.slipway.k8s.plugins.module_utils._ansible.module import run_module

from ..module_utils._ansible.task import Task
from ..module_utils._argocd.selection import SELECTOR_OPTIONS
from ..module_utils._argocd.sync_task import OPTIONS, run

TASK = Task(
    options=OPTIONS, run=run, mutually_exclusive=[("revision", "revisions")], required_one_of=[tuple(SELECTOR_OPTIONS)]
)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
