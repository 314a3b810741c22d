# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The lookup with which the collection's playbooks run in the user's project."""

from __future__ import annotations

DOCUMENTATION = r"""
name: hosts_in_project
short_description: Run one of the collection's playbooks in the user's project
version_added: 0.1.0
author: The Slipway maintainers (@slipway)
description:
  - For the C(hosts) of the collection's own playbooks. Your playbooks do not need it.
  - Ansible runs a play in its playbook's folder, which for these lies inside the collection. This lookup moves the play
    to the current folder, or to that of the playbook which imported it, and returns its argument.
  - Ansible then finds C(group_vars/), C(roles/) and relative paths in the project. The next play is not affected.
  - It fails if no host matches, where Ansible would run nothing and succeed.
options:
  _terms:
    description: The play's hosts.
    type: raw
    required: true
  single:
    description: Whether to fail if several hosts match.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Install a platform
  hosts: "{{ lookup('slipway.k8s.hosts_in_project', 'localhost') }}"
  roles:
    - slipway.k8s.install
"""

RETURN = r"""
_raw:
  description: The hosts, as they were given.
  type: list
  elements: raw
"""

from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase
from ansible.utils.collection_loader import AnsibleCollectionConfig

from ..module_utils._errors import InputError
from ..plugin_utils._action.fleet.hosts import require_hosts
from ..plugin_utils._action.project import project_folder


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[Any], variables: dict[str, Any] | None = None, **options: Any) -> list[Any]:
        # Ansible templates `hosts` in its main process, just after it has set the play's folder. Workers inherit that.
        try:
            self._loader.set_basedir(project_folder())
            require_hosts(terms[0], (variables or {}).get("groups", {}), self._loader, bool(options.get("single")))
        except InputError as error:
            raise AnsibleLookupError(str(error)) from None
        # Or a role of the project's that is called `install` or `status` would be taken for ours.
        AnsibleCollectionConfig.default_collection = None
        return terms
