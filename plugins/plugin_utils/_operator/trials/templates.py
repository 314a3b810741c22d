# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Finding the Pod templates in a job of any kind."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from ....module_utils._client.objects import Object, dig

_DEEPEST = 16


def pod_templates(value: Any, depth: int = 0) -> Iterator[Object]:
    """Each mapping that has `spec.containers`. For a Pod, that is the job itself."""
    if isinstance(dig(value, "spec", "containers"), list):
        yield value
    elif isinstance(value, (dict, list)) and depth < _DEEPEST:
        for inner in value.values() if isinstance(value, dict) else value:
            yield from pod_templates(inner, depth + 1)


def containers(template: Object) -> list[Object]:
    return [container for container in template["spec"]["containers"] if isinstance(container, dict)]


def container_names(run_spec: Any) -> list[str]:
    names = (container.get("name") for template in pod_templates(run_spec) for container in containers(template))
    return list(dict.fromkeys(name for name in names if isinstance(name, str)))


def primary_containers(job: Any, name: str) -> Iterator[tuple[Object, Object]]:
    """Each container of that name, after its Pod template."""
    return (
        (template, container)
        for template in pod_templates(job)
        for container in containers(template)
        if container.get("name") == name
    )
