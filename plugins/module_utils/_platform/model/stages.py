# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The order inside a component, which follows from the kinds alone."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from enum import IntEnum
from itertools import groupby
from typing import TypeVar

from ..._client.objects import Key
from ..._readiness.rules import is_built_in
from .kinds import API_SERVICE, CRD, JOB, NAMESPACE, SERVICE, WORKLOADS

_T = TypeVar("_T")


class Stage(IntEnum):
    """The objects of a component that are applied together. A removal takes the stages in reverse."""

    NAMESPACES = 0
    DEFINITIONS = 1
    ACCOUNTS = 2  # a token Secret that precedes its ServiceAccount is deleted at once
    CONFIGURATION = 3
    BINDINGS = 4  # only an account that may `bind` can bind a role that does not exist yet
    FOREIGN_RESOURCES = 5
    SERVICES = 6  # a Pod gets variables only for the Services that it finds at its start
    WORKLOADS = 7
    JOBS = 8
    WEBHOOKS = 9
    OWN_RESOURCES = 10
    APPLICATIONS = 11  # after their AppProjects


_RBAC, _ADMISSION = "rbac.authorization.k8s.io", "admissionregistration.k8s.io"
_STAGES = {
    NAMESPACE: Stage.NAMESPACES,
    CRD: Stage.DEFINITIONS,
    ("", "ServiceAccount"): Stage.ACCOUNTS,
    (_RBAC, "RoleBinding"): Stage.BINDINGS,
    (_RBAC, "ClusterRoleBinding"): Stage.BINDINGS,
    SERVICE: Stage.SERVICES,
    **dict.fromkeys(WORKLOADS, Stage.WORKLOADS),
    ("autoscaling", "HorizontalPodAutoscaler"): Stage.JOBS,
    ("networking.k8s.io", "Ingress"): Stage.JOBS,
    JOB: Stage.JOBS,
    API_SERVICE: Stage.WEBHOOKS,
    ("argoproj.io", "Application"): Stage.APPLICATIONS,
    ("argoproj.io", "ApplicationSet"): Stage.APPLICATIONS,
}


def supplied_groups(keys: Iterable[Key]) -> set[str]:
    """The API groups that CRDs and APIServices among these objects serve. Both are named after their group."""
    return {key.name.partition(".")[2] for key in keys if key.group_kind in (CRD, API_SERVICE)}


def stage_of(key: Key, own_groups: Collection[str]) -> Stage:
    if key.group_kind in _STAGES:
        return _STAGES[key.group_kind]
    if is_built_in(key.group):
        return Stage.WEBHOOKS if key.group == _ADMISSION else Stage.CONFIGURATION
    return Stage.OWN_RESOURCES if key.group in own_groups else Stage.FOREIGN_RESOURCES


def by_stage(things: Iterable[_T], key: Callable[[_T], Key], own_groups: Collection[str]) -> dict[Stage, list[_T]]:
    """In install order, and within a stage as given."""

    def stage(thing: _T) -> Stage:
        return stage_of(key(thing), own_groups)

    return {number: list(batch) for number, batch in groupby(sorted(things, key=stage), key=stage)}


def deploys_others(key: Key) -> bool:
    return _STAGES.get(key.group_kind) is Stage.APPLICATIONS


def api_versions_served_by(keys: Iterable[Key]) -> set[str]:
    """Those of the APIServices among these objects."""
    names = (key.name.partition(".") for key in keys if key.group_kind == API_SERVICE)
    return {f"{group}/{version}" for version, _dot, group in names}
