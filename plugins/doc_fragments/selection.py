# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The options with which the waits choose their objects."""

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  api_version:
    description: The API version of O(kind).
    type: str
    default: v1
    aliases: [api, version]
  kind:
    description: The kind. A plural or a short name will do.
    type: str
  namespace:
    description:
      - The namespace, also for the entries of O(resources) that name none. It is ignored for a cluster-scoped kind.
      - Without it, O(name) is looked for in the context's namespace, and selectors match in every namespace.
    type: str
  name:
    description: One object's name. With neither a name nor a selector, every object of the kind is meant.
    type: str
  label_selectors:
    description: Label selectors such as C(app=web), which must all match. The set follows them during the wait.
    type: list
    elements: str
  field_selectors:
    description: Field selectors such as C(status.phase!=Succeeded), which must all match.
    type: list
    elements: str
  resources:
    description: Several selections under one deadline. Each entry takes this module's options, except O(timeout).
    type: list
    elements: dict
  timeout:
    description: How long to wait, in seconds or as in V(90s), V(10m) or V(1h30m). V(0) looks once.
    type: raw
    default: 5m
    aliases: [wait_timeout]
"""
