#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Tie webhooks to their manager."""

from __future__ import annotations

DOCUMENTATION = r"""
module: webhook_owner
short_description: Make admission webhooks leave with their manager
version_added: 0.1.0
description:
  - Gives webhook configurations and their Services an owner, so that the garbage collector removes them with it.
  - A cluster-scoped object with a namespaced owner is never collected. So with O(manager) the owner is an anchor,
    a small ClusterRole that the manager's Namespace owns and that the Slipway operator deletes once the manager is
    gone. Without the operator, only deleting the Namespace removes the webhooks.
  - Other owners stay, with a warning, since an object is collected only once all its owners are gone. References
    that can never resolve are removed, since one of them defeats every valid owner beside it.
  - Nothing but C(metadata.ownerReferences) changes on an object that exists.
author: The Slipway maintainers (@slipway)
extends_documentation_fragment:
  - slipway.k8s.attributes.writes
  - slipway.k8s.connection
options:
  manager:
    description: The workload that serves the webhooks. It must exist. Give this or O(owner).
    type: dict
    suboptions:
      kind:
        description: V(Deployment), V(StatefulSet) or V(DaemonSet).
        type: str
        default: Deployment
      name:
        description: Its name.
        type: str
        required: true
      namespace:
        description: Its namespace. By default O(namespace).
        type: str
  owner:
    description: A cluster-scoped object to be the owner, with no anchor and no need for the operator.
    type: dict
    suboptions:
      api_version:
        description: Needed unless the kind is in V(v1), or is a ClusterRole, ClusterRoleBinding or CRD.
        type: str
        aliases: [apiVersion]
      kind:
        description: Its kind. A namespaced kind is refused.
        type: str
        required: true
      name:
        description: Its name.
        type: str
        required: true
      namespace:
        description: Ignored, as it is on any cluster-scoped object.
        type: str
  namespace:
    description:
      - The namespace of O(services), and the default for O(manager.namespace).
      - By default the manager's, or the owner itself if that is a Namespace.
    type: str
  mutating:
    description: Names of MutatingWebhookConfigurations.
    type: list
    elements: str
    default: []
  validating:
    description: Names of ValidatingWebhookConfigurations.
    type: list
    elements: str
    default: []
  services:
    description: Names of Services, each V(name) or V(namespace/name).
    type: list
    elements: str
    default: []
  service_owner:
    description:
      - With V(anchor), Services go together with the configurations.
      - With V(manager), the workload owns them directly. They then go even when it is only replaced, as by
        C(kubectl replace --force), which leaves the configurations without a backend.
    type: str
    choices: [anchor, manager]
    default: anchor
  create:
    description:
      - Create what is missing, instead of failing.
      - A configuration is made with no webhooks. A Service leads from port 443 to port 8000 of the manager's Pods.
    type: bool
    default: false
  state:
    description:
      - V(absent) takes back this module's references, and deletes an anchor that then owns nothing.
      - It never deletes a configuration or a Service, and it works when the manager is gone.
    type: str
    choices: [present, absent]
    default: present
  timeout:
    description: How long to go on trying while the server is out of reach. Seconds, or V(90s), V(10m).
    type: raw
    default: 60s
notes:
  - The account needs C(get) on the manager and its Namespace, C(get) and C(patch) on what is owned, and C(get),
    C(create), C(patch) and C(delete) on ClusterRoles. It lists Leases to see the operator, and configurations and
    Services to drop an anchor.
  - The webhooks of a manager that was deleted with C(--cascade=orphan) stay while their Services have ready endpoints.
  - A dead webhook that covers DELETE of ClusterRoles blocks the deletion of its own anchor. The task warns of such a
    rule. Give it an C(objectSelector) that requires the label C(slipway.dev/anchor) not to exist.
  - A configuration that is created again, or whose controller overwrites its owners as Kyverno does, lacks the
    reference until the next run. M(slipway.k8s.webhook_info) reports that as C(OwnerLost).
  - Argo CD neither prunes nor cascade-deletes an object that has an owner, so the task warns where it tracks one.
  - Nothing is collected while kube-controller-manager is down.
seealso:
  - module: slipway.k8s.webhook_info
"""

EXAMPLES = r"""
- name: Remove the webhook when its Deployment or Namespace goes
  slipway.k8s.webhook_owner:
    manager: {kind: Deployment, name: kubemacpool-mac-controller-manager, namespace: kubemacpool-system}
    mutating: [kubemacpool-mutator]
    services: [kubemacpool-service]

- name: Remove the webhook when the chart's ClusterRole goes
  slipway.k8s.webhook_owner:
    owner: {api_version: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: policy-controller}
    validating: [policy-controller]
"""

RETURN = r"""
owners:
  description: One entry for each configuration and Service.
  returned: success
  type: list
  elements: dict
  contains:
    kind:
      description: The object's kind.
      type: str
    name:
      description: Its name.
      type: str
    namespace:
      description: Its namespace, for a Service.
      type: str
    changed:
      description: Whether it was created or its owners changed.
      type: bool
    owner:
      description: Our reference, as it stands in the object. None with O(state=absent).
      type: dict
    other_owners:
      description: The references that stay beside ours.
      type: list
      elements: dict
    removed_owners:
      description: The references that were removed because they can never resolve.
      type: list
      elements: dict
anchor:
  description: The name of the anchor ClusterRole, if one is in use.
  returned: success
  type: str
  sample: "slipway:anchor:deployment:kubemacpool-system:kubemacpool-mac-controller-manager"
operator_running:
  description:
    - Whether the Slipway operator is there to delete the anchor when the manager goes.
    - None if there is no anchor, or if the account may not list Leases.
  returned: success
  type: bool
"""

from ansible_collections.slipway.k8s.plugins.module_utils._ansible.module import run_module

from ..module_utils._ansible.task import Task
from ..module_utils._webhooks.tasks import OWNER_OPTIONS, run_webhook_owner

TASK = Task(options=OWNER_OPTIONS, run=run_webhook_owner)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
