#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Manage an Argo CD Application."""

from __future__ import annotations

DOCUMENTATION = r"""
module: application
short_description: Create, update, patch or delete an Argo CD Application
version_added: 0.1.0
description:
  - Manages one Application through the Kubernetes API. It needs no Argo CD server, token or CLI.
  - Specs are compared in Argo CD's canonical form, so the controller's normalising never shows as a change.
  - The status, a running operation, and other parties' labels, annotations and finalizers survive every write.
author: The Slipway maintainers (@slipway)
extends_documentation_fragment:
  - slipway.k8s.attributes.writes
  - slipway.k8s.connection
options:
  name:
    description: The Application's name. Required unless O(definition) has it.
    type: str
  namespace:
    description: Where the Application itself lives. By default that of O(definition), or else V(argocd).
    type: str
  spec:
    description:
      - The whole spec, with C(source), C(sources) or C(sourceHydrator). Keys that it lacks are removed.
      - C(project) is V(default) unless it is set.
    type: dict
  labels:
    description: Labels to set. Others stay; a value of V(null) removes one.
    type: dict
  annotations:
    description: Annotations to set. Others stay; a value of V(null) removes one.
    type: dict
  definition:
    description: A whole Application, as a mapping or as YAML text. Its C(status) and C(operation) are ignored.
    type: raw
  state:
    description: V(patched) changes a part of an Application, and fails if it does not exist.
    type: str
    choices: [present, patched, absent]
    default: present
  patch:
    description: For O(state=patched). A list is a JSON Patch, and a mapping is a merge patch.
    type: raw
  cascade:
    description:
      - What Argo CD does with the deployed workloads when the Application is deleted, now or later.
      - V(foreground) and V(background) set Argo CD's resources finalizer, so that it deletes them. V(none) removes the
        finalizer, and they stay. Left out, the finalizers that are present decide.
    type: str
    choices: [foreground, background, none]
  propagation_policy:
    description:
      - Kubernetes' own policy for the delete request. It concerns objects with an owner reference to the Application.
      - Deployed workloads have none, so V(Orphan) does not save them and V(Foreground) does not remove them. That is
        what O(cascade) is for.
    type: str
    choices: [Foreground, Background, Orphan]
    default: Foreground
  strategy:
    description: V(update) sends the whole object, for an account that may update but not patch.
    type: str
    choices: [patch, update]
    default: patch
  allow_generated:
    description: Change or delete an Application that an ApplicationSet owns, although the set will usually undo that.
    type: bool
    default: false
  confirm_deletion:
    description:
      - Approve, for this run, the deletion of resources that are marked C(Delete=confirm) or C(Prune=confirm).
      - With O(state=absent), a cascade that reaches one is refused without it. Otherwise it approves the syncs that
        hold up O(wait).
    type: bool
    default: false
  skip_delete_hooks:
    description:
      - With O(state=absent), remove the finalizers by which Argo CD runs pre-delete and post-delete hooks. Without it
        the hooks run, even with O(cascade=none).
    type: bool
    default: false
  wait:
    description: Wait until the current spec is Synced and Healthy, or with O(state=absent) until it is gone.
    type: bool
    default: false
  children:
    description: With O(wait), also wait for the Applications that this one deploys, at any depth.
    type: bool
    default: false
  revision:
    description:
      - With O(wait), the commit (7 characters or more) or chart version that must be the synced one.
      - With O(children), it holds for the descendants on the same repository and branch too.
    type: str
  timeout:
    description: Seconds, or a duration such as V(90s) or V(10m).
    type: raw
    default: 5m
notes:
  - It refuses what Argo CD's own client would, such as a source without C(repoURL), or both C(destination.server) and
    C(destination.name). It also refuses a field that the cluster's CRD lacks.
  - A deletion first terminates a running sync, because Argo CD would not finalize until that ends.
  - With O(confirm_deletion) the task stays, even without O(wait), until Argo CD has begun to delete each descendant
    that needs the approval.
seealso:
  - module: slipway.k8s.application_info
  - module: slipway.k8s.application_sync
"""

EXAMPLES = r"""
- name: Deploy the shop and wait for it
  slipway.k8s.application:
    name: shop
    spec:
      source: {repoURL: "https://git.example.com/shop.git", path: deploy, targetRevision: v1}
      destination: {server: "https://kubernetes.default.svc", namespace: shop}
      syncPolicy:
        automated: {prune: true}
        syncOptions: [CreateNamespace=true]
    wait: true

- name: Move it to a new release
  slipway.k8s.application:
    name: shop
    state: patched
    patch: {spec: {source: {targetRevision: v2}}}
    wait: true

- name: Delete it with its workloads
  slipway.k8s.application:
    name: shop
    state: absent
    cascade: foreground
    wait: true
"""

RETURN = r"""
application:
  description: The Application as last seen.
  returned: unless it was absent already
  type: dict
summary:
  description: Its sync, health, revision and errors, as in an entry of M(slipway.k8s.application_info).
  returned: unless it was absent already
  type: dict
"""

from ansible_collections.slipway.k8s.plugins.module_utils._ansible.module import run_module

from ..module_utils._ansible.task import Task
from ..module_utils._argocd.application_task import OPTIONS, run

TASK = Task(
    options=OPTIONS, run=run, mutually_exclusive=[("spec", "definition")], required_one_of=[("name", "definition")]
)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
