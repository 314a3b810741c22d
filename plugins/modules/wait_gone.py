#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Wait until objects are gone."""

from __future__ import annotations

DOCUMENTATION = r"""
module: wait_gone
short_description: Wait until Kubernetes objects are proven gone
version_added: 0.1.0
description:
  - Watches objects until none is left. It deletes nothing. Already gone is success, also when the CRD is gone.
  - An unreachable server, a refusal or an API version that is no longer served never counts as gone.
  - A timeout names the finalizers, and for a Namespace the objects or the APIService that hold it.
  - In check mode it looks once and does not fail for what remains, since earlier tasks deleted nothing.
author: The Slipway maintainers (@slipway)
extends_documentation_fragment:
  - slipway.k8s.attributes
  - slipway.k8s.connection
  - slipway.k8s.selection
seealso:
  - module: slipway.k8s.wait_ready
"""

EXAMPLES = r"""
- name: Wait for a Namespace to go
  slipway.k8s.wait_gone:
    kind: Namespace
    name: shop

- name: Wait for the old Pods to go
  slipway.k8s.wait_gone:
    kind: Pod
    namespace: shop
    label_selectors: [app=web, release=old]
    timeout: 90s
"""

RETURN = r"""
gone:
  description: Whether everything was gone. Only in check mode can a task succeed with V(false).
  returned: always
  type: bool
elapsed:
  description: The seconds that the wait took.
  returned: always
  type: float
"""

from ansible_collections.slipway.k8s.plugins.module_utils._ansible.module import run_module

from ..module_utils._ansible.task import Task
from ..module_utils._kinds.tasks import GONE_OPTIONS, run_wait_gone

TASK = Task(options=GONE_OPTIONS, run=run_wait_gone)


def main() -> None:
    run_module(TASK)


if __name__ == "__main__":
    main()
