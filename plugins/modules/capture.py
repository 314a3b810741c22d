#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Save what a cluster is like."""

from __future__ import annotations

DOCUMENTATION = r"""
module: capture
short_description: Save what a cluster is like, for rendering and rehearsing without it
version_added: 0.1.0
description:
  - Writes the cluster's version, APIs, CRDs, Namespaces, quotas, limit ranges, classes, admission policies and Nodes to
    a file on the control node. It adds what workloads request, and the names of Secrets, ConfigMaps, accounts and
    roles.
  - The file holds no value of a Secret or a ConfigMap, and nothing that changes by itself, so it can be committed.
  - It only reads from the cluster. Whatever the account may not list is left out, and named.
author: The Slipway maintainers (@slipway)
extends_documentation_fragment:
  - slipway.k8s.attributes
  - slipway.k8s.connection
attributes:
  diff_mode:
    support: none
    details: The file is meant to be compared by version control.
options:
  file:
    description:
      - Where to save the capture, on the control node. With several hosts, each file gets the host's name.
      - A file that is there already is replaced only if it is a capture.
    type: str
    required: true
  timeout:
    description: How long the capture may take, in seconds or as in V(90s).
    type: raw
    default: 5m
seealso:
  - module: slipway.k8s.platform_info
"""

EXAMPLES = r"""
- name: Capture the cluster
  slipway.k8s.capture:
    file: production.cluster.json
  register: captured

- name: Require that nothing was left out
  ansible.builtin.assert:
    that: captured.unlisted | length == 0
"""

RETURN = r"""
file:
  description: The file that has the capture.
  returned: success
  type: str
kube_version:
  description: The version of the API server.
  returned: success
  type: str
counts:
  description: The number of captured objects of each kind.
  returned: success
  type: dict
unlisted:
  description: What could not be listed, each with its C(group), C(kind), C(namespace) and C(reason).
  returned: success
  type: list
  elements: dict
report:
  description: All of this as lines of text, as the C(capture) playbook prints it.
  returned: success
  type: list
  elements: str
"""

from ansible_collections.slipway.k8s.plugins.module_utils._ansible.module import run_module

from ..module_utils._ansible.task import Task
from ..module_utils._platform.commands.capture import OPTIONS, run_capture

TASK = Task(options=OPTIONS, run=run_capture)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
