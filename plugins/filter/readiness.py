# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The readiness filter."""

from __future__ import annotations

DOCUMENTATION = r"""
name: readiness
short_description: Say whether a Kubernetes object is ready, and why
version_added: 0.1.0
author: The Slipway maintainers
description:
  - Judges one object by the rules that M(slipway.k8s.wait_ready) and M(slipway.k8s.platform) use.
  - It reads only its input and never contacts a cluster. So a Pending claim is always V(progressing),
    even where its storage class binds it only for a first consumer.
positional: crd
options:
  _input:
    description: A Kubernetes object as the API server returns it, with C(apiVersion), C(kind) and C(status).
    type: dict
    required: true
  crd:
    description:
      - The CustomResourceDefinition of the object's kind. It decides whether a status is to be expected.
      - Without it, a custom resource that gives no signal is V(unknown).
    type: dict
seealso:
  - plugin: slipway.k8s.ready
    plugin_type: test
"""

EXAMPLES = r"""
- name: Show why a Deployment is not ready
  ansible.builtin.debug:
    msg: "{{ (deployment | slipway.k8s.readiness).message }}"

- name: Judge a custom resource with the help of its CRD
  ansible.builtin.debug:
    msg: "{{ widget | slipway.k8s.readiness(crd=widget_crd) }}"
"""

RETURN = r"""
_value:
  description: The verdict.
  type: dict
  contains:
    state:
      description:
        - V(ready), V(progressing), V(failed) (waiting will not help), V(terminating),
          or V(unknown) (a custom resource that gives no known signal).
      type: str
      sample: progressing
    message:
      description: The reason, in one line.
      type: str
      sample: 1/3 Pods ready
"""

from collections.abc import Callable
from typing import Any

from ansible.errors import AnsibleFilterError

from ..module_utils._errors import InputError
from ..module_utils._kinds.rules import judge_given


def readiness(obj: Any, crd: Any = None) -> dict[str, str]:
    try:
        verdict = judge_given(obj, crd)
    except InputError as error:
        raise AnsibleFilterError(f"slipway.k8s.readiness: {error}") from None
    return {"state": verdict.state.value, "message": verdict.message}


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"readiness": readiness}
