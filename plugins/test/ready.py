# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The ready test."""

from __future__ import annotations

DOCUMENTATION = r"""
name: ready
short_description: Test whether a Kubernetes object is ready
version_added: 0.1.0
author: The Slipway maintainers
description:
  - True when the filter P(slipway.k8s.readiness#filter) gives the state V(ready), and false for every other state.
  - It reads only its input and never contacts a cluster.
positional: crd
options:
  _input:
    description: A Kubernetes object as the API server returns it, with C(apiVersion), C(kind) and C(status).
    type: dict
    required: true
  crd:
    description:
      - The CustomResourceDefinition of the object's kind. It decides whether a status is to be expected.
      - Without it, a custom resource that gives no signal is not ready.
    type: dict
seealso:
  - plugin: slipway.k8s.readiness
    plugin_type: filter
"""

EXAMPLES = r"""
- name: Insist that the database is ready
  ansible.builtin.assert:
    that: database is slipway.k8s.ready

- name: List the Pods that are not ready
  ansible.builtin.debug:
    msg: "{{ pods.resources | reject('slipway.k8s.ready') | map(attribute='metadata.name') }}"
"""

RETURN = r"""
_value:
  description: Whether the object is ready.
  type: bool
"""

from collections.abc import Callable
from typing import Any

from ansible.errors import AnsibleFilterError

from ..module_utils._errors import InputError
from ..module_utils._kinds.rules import judge_given
from ..module_utils._readiness.verdict import State


def ready(obj: Any, crd: Any = None) -> bool:
    try:
        return judge_given(obj, crd).state is State.READY
    except InputError as error:
        raise AnsibleFilterError(f"slipway.k8s.ready: {error}") from None


class TestModule:
    def tests(self) -> dict[str, Callable[..., Any]]:
        return {"ready": ready}
