#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Get and list Argo CD Applications."""

from __future__ import annotations

DOCUMENTATION = r"""
module: application_info
short_description: Get and list Argo CD Applications
version_added: 0.1.0
description:
  - Reads Applications through the Kubernetes API, page by page. An Application must match every selector that is given.
  - A selector that is left out or empty matches everything. A name that does not exist is no error.
author: The Slipway maintainers (@slipway)
extends_documentation_fragment:
  - slipway.k8s.attributes
  - slipway.k8s.connection
  - slipway.k8s.application_selectors
options:
  objects:
    description: Whether each entry holds the whole Application. V(false) keeps the result small.
    type: bool
    default: true
  timeout:
    description: How long to retry an API server that does not answer. Seconds, or a duration such as V(90s).
    type: raw
    default: 2m
seealso:
  - module: slipway.k8s.application
"""

EXAMPLES = r"""
- name: Find what is broken in the shop project
  slipway.k8s.application_info:
    projects: [shop]
    health: [Degraded, Missing]
    objects: false
  register: broken
"""

RETURN = r"""
applications:
  description: The matches, by namespace and name.
  returned: success
  type: list
  elements: dict
  contains:
    name: {description: Its name., type: str}
    namespace: {description: Where it lives., type: str}
    project: {description: Its project., type: str}
    sync: {description: The sync status as reported., type: str, sample: Synced}
    health: {description: The health as reported., type: str, sample: Healthy}
    revision: {description: The revision that was compared; of several sources the first., type: str}
    revisions: {description: One revision for each source., type: list, elements: str}
    errors: {description: Its error conditions., type: list, elements: str}
    warning_conditions: {description: Its warning conditions., type: list, elements: str}
    operation_phase: {description: The phase of the current or last operation., type: str}
    cascade: {description: What its finalizers would do on deletion., type: str, sample: none}
    ready: {description: Whether it is Synced and Healthy for its current spec., type: bool}
    state: {description: Its readiness., type: str, sample: progressing}
    message: {description: The reason for that state., type: str}
    object: {description: The whole Application., type: dict, returned: if O(objects) is true}
"""

from ansible_collections.slipway.k8s.plugins.module_utils._ansible.module import run_module

from ..module_utils._ansible.task import Task
from ..module_utils._argocd.info_task import OPTIONS, run

TASK = Task(options=OPTIONS, run=run)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
