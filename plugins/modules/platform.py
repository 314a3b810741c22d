#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Install a platform in order, or take it off in reverse."""

from __future__ import annotations

DOCUMENTATION = r"""
module: platform
short_description: Install a platform in order, or take it off in reverse
version_added: 0.1.0
description:
  - Applies a platform's components as a graph, each gated on those that it needs being ready, then prunes what has
    left the definition.
  - Removes them in reverse, each gone before the next is touched, from a record that the cluster keeps.
  - The roles P(slipway.k8s.install#role) and P(slipway.k8s.teardown#role) wrap this module, and also run a
    component's C(after_ready) and C(before_delete) tasks.
  - The keys of a platform are described in the collection's C(docs/reference/platform-keys.md).
author: The Slipway maintainers (@slipway)
extends_documentation_fragment:
  - slipway.k8s.attributes.writes
  - slipway.k8s.connection
options:
  definition:
    description: The platform, as a mapping or as YAML text. Its paths follow the C(files/) and C(templates/) search.
    type: raw
  definition_file:
    description:
      - A platform file on the control node, read as a vars file is. Its paths start at the file.
      - It is looked for in the calling role, then from the current directory, then beside the playbook.
    type: str
  extra_components:
    description: Components to append to the definition. Their paths follow the C(files/) and C(templates/) search.
    type: list
    elements: dict
  name:
    description: The platform's name, which is enough to remove it or to roll it back.
    type: str
  state:
    description: Whether the platform is installed or removed.
    type: str
    choices: [present, absent]
    default: present
  record_namespace:
    description: Where the record and the lock live, in place of the definition's key of that name.
    type: str
  only:
    description:
      - A list of components, or of globs such as C(monitoring-*).
      - An install applies only these, and checks that what they need is ready.
      - A removal takes these, with whatever needs them. A rollback takes back only these.
    type: raw
  prune:
    description: Whether a successful install removes what has left the definition.
    type: bool
    default: true
  force_conflicts:
    description: Take fields from another server-side applier, or on an object that existed before the platform.
    type: bool
    default: false
  lock_timeout:
    description: How long to wait for another run of this platform, in seconds or as in V(90s) or V(10m).
    type: raw
    default: 5m
  concurrency:
    description: The most requests that may be under way at once.
    type: int
    default: 16
  preflight:
    description: Check the server's version and the account's rights before the first write.
    type: bool
    default: true
  timeout:
    description: How long each component may take to become ready, or to go. By default, the component's own timeout.
    type: raw
  discard:
    description: A list of kinds, or V(*), that a removal may destroy although they hold data or are not ours.
    type: raw
  adopted:
    description: Also remove the objects that existed before the platform first applied them.
    type: bool
    default: false
  confirm:
    description: The platform's name, without which one that has C(protect) is not removed.
    type: str
  remove_finalizers:
    description: A list of finalizers to strip from objects that are still there when a removal's timeout runs out.
    type: raw
  skip_delete_hooks:
    description: Remove charts and Argo CD Applications without running their pre-delete and post-delete hooks.
    type: bool
    default: false
  confirm_deletion:
    description:
      - Approve, for this run, the removal of what Argo CD Applications mark C(Delete=confirm) or C(Prune=confirm).
        Without it such a removal is refused.
    type: bool
    default: false
  rotate:
    description:
      - A list of components whose charts draw their passwords and other random values anew in this install.
      - Data that an old password opens may then be out of reach, so a plan lists this as irreversible.
    type: raw
  approved_plan:
    description:
      - The RV(plan) of an earlier run in check mode, or the file in which the playbook C(plan) saved it.
      - The run makes no write that the plan does not list. Task files are outside the approval.
    type: raw
  rollback_to:
    description:
      - Take the platform of this O(name) back to a revision, without a definition.
      - A number, or V(previous) for the last good revision before the latest install.
    type: raw
  description:
    description: A few words about this run, for the history.
    type: str
  resume:
    description: With this the roles start a run, and go on after a component's tasks. Do not set it.
    type: dict
seealso:
  - module: slipway.k8s.platform_info
"""

EXAMPLES = r"""
- name: Install a platform
  slipway.k8s.platform:
    definition:
      name: shop
      namespace: shop
      components:
        - name: database
          create_namespace: true
          manifests: [database.yaml]
        - name: web
          manifests: [web.yaml.j2]

- name: Go back to the last good revision
  slipway.k8s.platform:
    name: shop
    rollback_to: previous

- name: Remove it, data included
  slipway.k8s.platform:
    name: shop
    state: absent
    discard: [PersistentVolumeClaim]
"""

RETURN = r"""
name:
  description: The platform's name.
  returned: once the definition has been read
  type: str
components:
  description: How each component fared, in the order of the run.
  returned: once the run has started, also on failure
  type: list
  elements: dict
  contains:
    name:
      description: The component's name.
      type: str
    verdict:
      description: V(applied) is for C(wait=false), V(planned) for check mode, V(skipped) for one that is left out.
      type: str
      choices: [ready, applied, planned, gone, kept, failed, not_started, skipped, paused]
    message:
      description: Why it failed.
      type: str
    changed:
      description: Whether any of its objects changed.
      type: bool
    started:
      description: When it started, in seconds from the start of the run.
      type: float
    finished:
      description: When it was ready or gone, likewise.
      type: float
    elapsed:
      description: The seconds between the two.
      type: float
    counts:
      description: How many objects were C(created), C(updated), C(replaced), C(deleted) and C(unchanged).
      type: dict
outputs:
  description: The components' outputs, by name.
  returned: with RV(components)
  type: dict
kept:
  description: The first 200 objects that a removal left in place.
  returned: with RV(components)
  type: list
  elements: dict
  sample:
    - component: database
      object: PersistentVolumeClaim shop/data
      kind: PersistentVolumeClaim
      namespace: shop
      name: data
      reason: "it holds data. To destroy that, set `teardown_discard: [PersistentVolumeClaim]`"
kept_count:
  description: How many objects were left in place.
  returned: with RV(components)
  type: int
changes:
  description: The changes in order, as up to 50,000 characters of lines. In check mode this is the plan.
  returned: with RV(components)
  type: list
  elements: str
plan:
  description:
    - What the run would do, for O(approved_plan). The collection's C(docs/reference/stored-formats.md) describes it.
    - It has C(format), C(platform), C(action), C(cluster), C(counts) and C(changes). Each change has C(component),
      C(action), C(kind), C(namespace), C(name), C(cause), C(changed_by), C(restarts), C(irreversible) and C(note).
    - C(problems) lists what will not work, each with C(rule), C(severity), C(component), C(kind), C(namespace), C(name)
      and C(message). C(problem_counts) counts them by severity, and C(unchecked) says what could not be checked.
    - C(cluster_name), C(kubernetes_version), C(helm_version), C(charts) and C(graph) are the head of the report.
    - C(images) lists the images that an install uses, and C(images_left) those that no mirror reaches.
    - C(omitted) counts the changes that a result has no room for. An approval covers those too.
  returned: in check mode
  type: dict
notes:
  description: What a rollback does not take back, and why, and the settings such as C(keep) that have changed.
  returned: with RV(components)
  type: list
  elements: str
rollback:
  description:
    - The revision that it went back C(to), its C(result) and C(msg), and its own C(components), C(changes), C(notes)
      and C(kept).
  returned: when a failed install was rolled back by C(on_failure)
  type: dict
advice:
  description: What to do next, where the message does not say.
  returned: on some failures
  type: str
report:
  description: The lines that end the run, which are the timeline or the plan, and what was kept.
  returned: with RV(components)
  type: list
  elements: str
elapsed:
  description: The seconds that the run took.
  returned: with RV(components)
  type: float
summary:
  description: C(platform), C(action), C(result), C(changed), C(counts), C(components), C(kept) and C(outputs).
  returned: with RV(name)
  type: dict
pending:
  description: For the roles, the task files that are due.
  returned: when the run has paused for them
  type: list
  elements: dict
token:
  description: For the roles, what O(resume) needs.
  returned: with RV(pending)
  type: str
"""

from ansible_collections.slipway.k8s.plugins.module_utils._ansible.module import run_module

from ..module_utils._ansible.task import Task
from ..module_utils._platform.commands.task import OPTIONS, run_platform

TASK = Task(options=OPTIONS, run=run_platform)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
