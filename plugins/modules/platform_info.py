#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Report what is installed and how it stands."""

from __future__ import annotations

DOCUMENTATION = r"""
module: platform_info
short_description: Report the installed platforms and their live readiness
version_added: 0.1.0
description:
  - Reads the platforms' records, and judges each recorded object as it is now. It needs no definition.
author: The Slipway maintainers (@slipway)
extends_documentation_fragment:
  - slipway.k8s.attributes
  - slipway.k8s.connection
options:
  name:
    description: One platform. By default, all.
    type: str
  record_namespace:
    description: A namespace to search for records, for an account that may not list ConfigMaps everywhere.
    type: str
  timeout:
    description: How long to keep trying an unreachable server, in seconds or as in V(90s).
    type: raw
    default: 1m
seealso:
  - module: slipway.k8s.platform
"""

EXAMPLES = r"""
- name: Look at the platform
  slipway.k8s.platform_info:
    name: edge
  register: found

- name: Require it to be ready
  ansible.builtin.assert:
    that: found.platforms[0].ready
"""

RETURN = r"""
platforms:
  description: The installed platforms.
  returned: success
  type: list
  elements: dict
  contains:
    name:
      description: The platform's name.
      type: str
    ready:
      description: Whether every component is ready now.
      type: bool
    components:
      description:
        - In install order, each with its C(name), C(needs), C(state), the numbers C(objects) and C(ready_objects),
          and its first ten C(problems).
        - C(drifted_objects) counts those whose fields somebody has changed. C(drift) has the first ten, each with its
          C(object) and C(changed_by).
        - C(chart) is its chart and version, as C(helm list) shows them. It is empty without a chart, and null if the
          record does not say. C(chart_unfinished) is true if the install or upgrade of that chart has not finished.
      type: list
      elements: dict
    last_run:
      description: Its C(action), C(result) (V(succeeded), V(failed) or V(running)), time (C(at)) and runner (C(by)).
      type: dict
    revisions:
      description:
        - The oldest first, each with its C(number), C(at), C(by), C(action), C(description) and C(result), which is
          V(succeeded), V(failed), V(running) or V(interrupted). C(stored) says whether a rollback can go to it.
        - C(counts), C(components) and the first ten C(changes) say what it changed. C(charts) has each component's
          chart and version.
      type: list
      elements: dict
    locked_by:
      description: The run that holds the lock, if any.
      type: str
    protect:
      description: Whether a teardown must be confirmed.
      type: bool
    record_namespace:
      description: Where the record is.
      type: str
    left:
      description: The objects that a prune had to leave in place.
      type: list
      elements: str
    not_checked:
      description: The Secrets that this account may not read. They count as ready.
      type: list
      elements: str
    unrecorded:
      description: The objects that have the platform's marks but are not in its record, as after a restored backup.
      type: list
      elements: str
leftovers:
  description: Platforms that were torn down but had to leave objects, each with C(name), C(record_namespace), C(left).
  returned: success
  type: list
  elements: dict
unreadable:
  description: The names of the platforms whose records cannot be read.
  returned: success
  type: list
  elements: str
graph:
  description: The components and their needs, as Mermaid text.
  returned: success
  type: str
report:
  description: All of this as lines of text, as the C(status) playbook prints it.
  returned: success
  type: list
  elements: str
"""

from ansible_collections.slipway.k8s.plugins.module_utils._ansible.module import run_module

from ..module_utils._ansible.task import Task
from ..module_utils._platform.commands.status import OPTIONS, describe_platforms

TASK = Task(options=OPTIONS, run=describe_platforms)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
