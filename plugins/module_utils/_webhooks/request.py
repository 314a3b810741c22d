# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What `webhook_owner` is asked to do, as a module or as a component's key."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from .._client.objects import Key, group_of
from .._errors import InputError
from .._values import parse_boolean, parse_names, require_mapping, suggestion
from .anchor import Manager
from .kinds import CLUSTER_ROLES, MANAGER_KINDS

OPTIONS: dict[str, dict[str, Any]] = {
    "manager": {
        "type": "dict",
        "options": {
            "kind": {"type": "str", "default": "Deployment"},
            "name": {"type": "str", "required": True},
            "namespace": {"type": "str"},
        },
    },
    "owner": {
        "type": "dict",
        "options": {
            "api_version": {"type": "str", "aliases": ["apiVersion"]},
            "kind": {"type": "str", "required": True},
            "name": {"type": "str", "required": True},
            "namespace": {"type": "str"},
        },
    },
    "namespace": {"type": "str"},
    "mutating": {"type": "list", "elements": "str", "default": []},
    "validating": {"type": "list", "elements": "str", "default": []},
    "services": {"type": "list", "elements": "str", "default": []},
    "service_owner": {"type": "str", "choices": ["anchor", "manager"], "default": "anchor"},
    "create": {"type": "bool", "default": False},
    "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
}

_USUAL_VERSIONS = {
    "ClusterRole": "rbac.authorization.k8s.io/v1",
    "ClusterRoleBinding": "rbac.authorization.k8s.io/v1",
    "CustomResourceDefinition": "apiextensions.k8s.io/v1",
    **{kind: resource.api_version for kind, resource in MANAGER_KINDS.items()},
}
_DNS_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]*[a-z0-9])?")


class Owner(NamedTuple):
    api_version: str
    kind: str
    name: str


@dataclass(frozen=True)
class Request:
    """Has a `manager` or an `owner`, never both. `services` are (namespace, name) pairs."""

    manager: Manager | None
    owner: Owner | None
    mutating: tuple[str, ...]
    validating: tuple[str, ...]
    services: tuple[tuple[str, str], ...]
    service_owner: str
    create: bool
    state: str

    @property
    def needs_anchor(self) -> bool:
        return self.manager is not None and bool(self.mutating or self.validating or self.service_owner == "anchor")

    @property
    def our_owners(self) -> list[Key]:
        """What our references name, under either `service_owner`."""
        if owner := self.owner:
            return [Key(group_of(owner.api_version), owner.kind, "", owner.name)]
        if manager := self.manager:
            return [manager.key, Key(CLUSTER_ROLES.group, CLUSTER_ROLES.kind, "", manager.anchor_name)]
        return []


def parse_request(options: Mapping[str, Any], where: str, namespace: str | None = None) -> Request:
    """`namespace` is the default for the manager and the Services."""
    given = require_mapping(options, OPTIONS, where)
    if len({"manager", "owner"} & given.keys()) != 1:
        raise InputError(f"{where}: give either `manager` (a workload) or `owner` (a cluster-scoped object)")
    manager = owner = None
    home = given.get("namespace")
    if "manager" in given:
        manager = _manager(given["manager"], f"{where}: manager", home or namespace)
        home = home or manager.namespace
    else:
        owner = _owner(given["owner"], f"{where}: owner")
        home = home or (owner.name if owner.kind == "Namespace" else namespace)
    services = parse_names(given.get("services"), f"{where}: services")
    request = Request(
        manager=manager,
        owner=owner,
        mutating=_names(given.get("mutating"), f"{where}: mutating"),
        validating=_names(given.get("validating"), f"{where}: validating"),
        services=tuple(dict.fromkeys(_service(name, f"{where}: services", home) for name in services)),
        service_owner=_choice(given, "service_owner", where),
        create=parse_boolean(given.get("create", False), f"{where}: create"),
        state=_choice(given, "state", where),
    )
    _check(request, where)
    return request


def refuse_namespaced(kind: str, where: str) -> InputError:
    return InputError(
        f"{where}: a {kind} is namespaced, and the garbage collector never collects a cluster-scoped object, such as a "
        "webhook configuration, that has a namespaced owner. Name the workload as `manager`, or give a cluster-scoped "
        "`owner` such as its Namespace or ClusterRole"
    )


def _check(request: Request, where: str) -> None:
    if not (request.mutating or request.validating or request.services):
        raise InputError(f"{where}: name something to own in `mutating`, `validating` or `services`")
    if request.service_owner != "manager":
        return
    if request.manager is None:
        raise InputError(f"{where}: `service_owner: manager` needs `manager`")
    for namespace, name in request.services:
        if namespace != request.manager.namespace:
            raise InputError(
                f"{where}: {request.manager} cannot own Service {namespace}/{name}: the garbage collector would "
                "delete a Service whose owner is in another namespace at once. Use `service_owner: anchor`"
            )


def _manager(value: Any, where: str, namespace: str | None) -> Manager:
    given = require_mapping(value, OPTIONS["manager"]["options"], where)
    kinds = {kind.lower(): kind for kind in MANAGER_KINDS}
    kind = str(given.get("kind", "Deployment"))
    if kind.lower() not in kinds:
        raise InputError(f"{where}: kind: '{kind}' cannot be a manager{suggestion(kind, MANAGER_KINDS)}")
    home = _name(given.get("namespace") or namespace, f"{where}: namespace")
    return Manager(kinds[kind.lower()], home, _name(given.get("name"), f"{where}: name"))


def _owner(value: Any, where: str) -> Owner:
    given = require_mapping(value, [*OPTIONS["owner"]["options"], "apiVersion"], where)
    kind, name = (_required(given.get(key), f"{where}: {key}") for key in ("kind", "name"))
    api_version = str(given.get("api_version") or given.get("apiVersion") or _USUAL_VERSIONS.get(kind, "v1"))
    if kind in MANAGER_KINDS and api_version == MANAGER_KINDS[kind].api_version:
        raise refuse_namespaced(kind, where)
    return Owner(api_version, kind, name)


def _service(text: str, where: str, default: str | None) -> tuple[str, str]:
    namespace, _slash, name = text.rpartition("/")
    if not (namespace or default):
        raise InputError(f"{where}: which namespace is '{name}' in? Write NAMESPACE/{name}, or set `namespace`")
    return _name(namespace or default, where), _name(name, where)


def _names(value: Any, where: str) -> tuple[str, ...]:
    return tuple(_name(name, where) for name in parse_names(value, where))


def _required(value: Any, where: str) -> str:
    if value is None or not str(value).strip():
        raise InputError(f"{where} is required")
    return str(value).strip()


def _name(value: Any, where: str) -> str:
    name = _required(value, where)
    if not _DNS_NAME.fullmatch(name):
        raise InputError(f"{where}: '{name}' is not a name: use lower-case letters, digits, '-' and '.'")
    return name


def _choice(given: Mapping[str, Any], option: str, where: str) -> str:
    choices: Collection[str] = OPTIONS[option]["choices"]
    value = str(given.get(option, OPTIONS[option]["default"]))
    if value not in choices:
        raise InputError(f"{where}: {option}: unknown value '{value}'{suggestion(value, choices)}")
    return value
