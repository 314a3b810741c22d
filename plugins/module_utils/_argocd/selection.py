# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Find the Applications that a task's selectors match."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._client.deadline import Deadline
from .._client.errors import Forbidden
from .._client.objects import Key, Object, key_of
from .._client.reader import ClusterReader, Selection
from .._errors import InputError
from .._values import parse_names, suggestion
from .kinds import APPLICATIONS, require_argocd
from .rules.application import project_of
from .summary import status_of

HEALTH = ("Healthy", "Suspended", "Progressing", "Missing", "Degraded", "Unknown")
SYNC = ("Synced", "OutOfSync", "Unknown")
SELECTOR_OPTIONS: dict[str, dict[str, Any]] = {
    "names": {"type": "list", "elements": "str", "aliases": ["name"]},
    "namespaces": {"type": "list", "elements": "str", "aliases": ["namespace"]},
    **{name: {"type": "list", "elements": "str"} for name in ("label_selectors", "projects", "health", "sync")},
}
_MOST_GETS = 10


@dataclass(frozen=True)
class Selectors:
    """An Application must match each selector that is set, and within one, any entry. Labels must all match."""

    names: frozenset[str] = frozenset()
    namespaces: frozenset[str] = frozenset()
    labels: str = ""
    projects: frozenset[str] = frozenset()
    health: frozenset[str] = frozenset()
    sync: frozenset[str] = frozenset()

    def matches(self, obj: Object) -> bool:
        """The server has judged the labels."""
        key = key_of(obj)
        tests = (
            (self.namespaces, key.namespace),
            (self.projects, project_of(obj)),
            (self.health, status_of(obj, "health")),
            (self.sync, status_of(obj, "sync")),
        )
        named = not self.names or not self.names.isdisjoint(spellings(key))
        return named and all(not allowed or value in allowed for allowed, value in tests)


def spellings(key: Key) -> tuple[str, str]:
    return key.name, f"{key.namespace}/{key.name}"


def parse_selectors(options: dict[str, Any]) -> Selectors:
    def names(option: str) -> frozenset[str]:
        return frozenset(parse_names(options.get(option), option))

    # Ansible splits text at commas, also inside "tier in (a, b)". Joining mends that.
    labels = ",".join(part.strip() for part in options.get("label_selectors") or [] if part.strip())
    health, sync = (_words(names(option), known, option) for option, known in (("health", HEALTH), ("sync", SYNC)))
    return Selectors(names("names"), names("namespaces"), labels, names("projects"), health, sync)


def select(
    cluster: ClusterReader, selectors: Selectors, deadline: Deadline, keep: Callable[[Object], Object]
) -> list[Object]:
    """`keep(application)` for each match, by namespace and name. The rest is dropped page by page."""
    require_argocd(cluster, deadline)
    kept: dict[Key, Object] = {}

    def consider(obj: Object) -> Object:
        if selectors.matches(obj):
            kept[key_of(obj)] = keep(obj)
        return {}

    for namespace in _namespaces(selectors):
        names = {name.rpartition("/")[2] for name in selectors.names if name.rpartition("/")[0] in ("", namespace)}
        if namespace and selectors.names and len(names) <= _MOST_GETS and not selectors.labels:
            for name in sorted(names):
                if obj := cluster.get(APPLICATIONS, namespace, name, deadline):
                    consider(obj)
            continue
        only = next(iter(selectors.names)).rpartition("/")[2] if len(selectors.names) == 1 else None
        try:
            cluster.list(APPLICATIONS, Selection(namespace, only, selectors.labels), deadline, transform=consider)
        except Forbidden as error:
            if namespace:
                raise
            raise InputError(f"{error}. Set `namespaces` to look only where this account may") from error
    return [kept[key] for key in sorted(kept)]


def _namespaces(selectors: Selectors) -> list[str | None]:
    """The namespaces to look in. None stands for all of them."""
    if selectors.namespaces:
        return [*sorted(selectors.namespaces)]
    implied = {name.rpartition("/")[0] for name in selectors.names}
    if not implied or "" in implied:
        return [None]
    return [*sorted(implied)]


def _words(given: frozenset[str], known: tuple[str, ...], option: str) -> frozenset[str]:
    by_lower = {word.lower(): word for word in known}
    for word in given:
        if word.lower() not in by_lower:
            raise InputError(f"{option}: '{word}' is not a {option} status{suggestion(word, known)}")
    return frozenset(by_lower[word.lower()] for word in given)
