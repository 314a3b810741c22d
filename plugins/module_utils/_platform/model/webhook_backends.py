# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""From webhook configurations and APIServices to the Services and workloads behind them."""

from __future__ import annotations

from collections.abc import Collection

from ..._client.objects import Key, Object, dig, key_of
from .kinds import API_SERVICE, SERVICE, WORKLOADS


def services_behind(obj: Object) -> list[Key | None]:
    """The Service of each of its webhooks, or None for one that is reached by URL."""
    if key_of(obj).group_kind == API_SERVICE:
        references = [dig(obj, "spec", "service")]
    else:
        references = [dig(webhook, "clientConfig", "service") for webhook in obj.get("webhooks") or []]
    return [
        Key(*SERVICE, service.get("namespace", ""), service.get("name", "")) if service else None
        for service in references
    ]


def backend_workloads(services: Collection[Key | None], objects: list[Object]) -> list[Object]:
    selectors = [(key_of(obj).namespace, dig(obj, "spec", "selector")) for obj in objects if key_of(obj) in services]

    def is_selected(workload: Object) -> bool:
        pod = dig(workload, "spec", "template") or workload
        labels = dig(pod, "metadata", "labels") or {}
        home = key_of(workload).namespace
        return any(
            selector and namespace == home and selector.items() <= labels.items() for namespace, selector in selectors
        )

    return [obj for obj in objects if key_of(obj).group_kind in WORKLOADS and is_selected(obj)]
