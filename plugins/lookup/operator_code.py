# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The operator's code, packed for a ConfigMap."""

from __future__ import annotations

DOCUMENTATION = r"""
name: operator_code
short_description: Pack the operator's code for a stock Python image
version_added: 0.1.0
description:
  - The C(operator) role uses it to run the operator without a built image. It takes no terms.
author: The Slipway maintainers (@slipway)
"""

EXAMPLES = r"""
- name: Show which code the role would run
  ansible.builtin.debug:
    msg: "{{ lookup('slipway.k8s.operator_code').digest }}"
"""

RETURN = r"""
_raw:
  description:
    - One mapping. C(archive) is a zip file in Base64, with the code and its pinned requirements.
    - C(digest) identifies the archive's content, and C(installer) is the Python program that installs it.
  type: list
  elements: dict
"""

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils._operator_code import pack


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[Any], variables: Any = None, **kwargs: Any) -> list[dict[str, str]]:
        return [pack()]
