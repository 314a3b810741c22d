# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The components that the gitops role appends to a platform. Pure.

Each needs the one before it, so teardown takes the root Application first, then the projects, the Secrets, and last
Argo CD: any other order leaves an Application hanging, or its workloads abandoned.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .._client.objects import Object
from .._errors import InputError
from .._values import parse_boolean, require_mapping
from .kinds import API_VERSION, DEFAULT_NAMESPACE
from .managed import prepare
from .secrets import cluster_secret, repository_secret

_SETTINGS = (
    *("state", "namespace", "argocd", "repositories", "clusters", "projects", "default_project"),
    *("root", "cascade", "timeout", "wait_children", "revision", "has_platform"),
)
_SOURCES = ("manifests", "definitions", "helm", "kustomize")
_METADATA = ("name", "namespace", "labels", "annotations", "finalizers")
_CREATE_ONLY = {"kind": "AppProject", "name": "default", "paths": ["spec"]}
_OPEN_PROJECT = {
    "name": "default",
    "sourceRepos": ["*"],
    "destinations": [{"server": "*", "namespace": "*"}],
    "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
}


def components(given: Any) -> list[Object]:
    """`given` holds the role's variables, without their prefix."""
    settings = require_mapping(given, _SETTINGS, "settings")
    argocd = settings.get("argocd") or {}
    if not isinstance(argocd, Mapping):
        raise InputError("gitops_argocd: expected a component, such as {manifests: [install.yaml]}")
    namespace = argocd.get("namespace") or settings.get("namespace") or DEFAULT_NAMESPACE
    secrets = [
        *_each(settings, "repositories", lambda entry, where: repository_secret(entry, namespace, where)),
        *_each(settings, "clusters", lambda entry, where: cluster_secret(entry, namespace, where)),
    ]
    projects = _each(settings, "projects", lambda entry, where: _resource("AppProject", entry, namespace, where))
    default, is_declared = _default_project(settings, projects, namespace)
    others = [project for project in projects if project not in default]
    found: list[Object] = []
    if argocd:
        found.append(_argocd(argocd, default, is_declared))
    if secrets:
        found.append({"name": "argo-cd-credentials", "definitions": secrets})
    if default and not argocd:
        # Without a platform, this Argo CD is somebody else's, and their Applications may have come to use the project.
        terms = {"handover": not is_declared, "keep": not (is_declared or settings.get("has_platform"))}
        found.append({"name": "argo-cd-default-project", "definitions": default, **terms})
    if others:
        found.append({"name": "argo-cd-projects", "definitions": others})
    # A teardown or a prune has no root, but its `cascade` must reach the one in the record.
    if settings.get("root") or settings.get("cascade") or settings.get("state") == "absent":
        found.append(_root(settings, namespace))
    common = {"namespace": namespace, **({"timeout": settings["timeout"]} if settings.get("timeout") else {})}
    # Whatever `needs` Argo CD itself is given, the Applications stand on the whole platform.
    return [{**common, "needs": "*", **component} for component in found]


def _default_project(settings: Object, projects: list[Object], namespace: str) -> tuple[list[Object], bool]:
    """The project `default` unless it is turned off, and whether the user declared it."""
    if declared := [project for project in projects if project["metadata"]["name"] == "default"]:
        return declared, True
    wanted = parse_boolean(settings.get("default_project", True), "gitops_default_project")
    if not wanted:
        return [], False
    return [_resource("AppProject", _OPEN_PROJECT, namespace, "default")], False


def _argocd(given: Mapping[str, Any], default: list[Object], is_declared: bool) -> Object:
    """A core install never creates the default project, and a full one does as it starts.

    So we apply the project together with Argo CD's own objects, before Argo CD can create it. The platform then owns
    the project, and a teardown removes it before its CRD.
    """
    added = {"definitions": default, "ignore_fields": [_CREATE_ONLY] if default and not is_declared else []}
    component = {"name": "argo-cd", "create_namespace": True, **given}
    for key, entries in added.items():
        own = component.get(key) or []
        component[key] = [*(own if isinstance(own, list) else [own]), *entries]
    if not (default or "definitions" in given):
        del component["definitions"]  # an empty list would count as a source that has turned empty
    return component


def _root(settings: Object, namespace: str) -> Object:
    given = settings.get("root") or {}
    gate = {
        "children": parse_boolean(settings.get("wait_children") or False, "gitops_wait_children"),
        "revision": settings.get("revision"),
    }
    component: Object = {"name": "root-application"}
    if settings.get("cascade"):
        component["cascade"] = settings["cascade"]
    if not given:
        return component if settings.get("state") == "absent" else {**component, "state": "absent"}
    if isinstance(given, Mapping) and any(source in given for source in _SOURCES):
        # The name is ours too: a later run without the root must find it, to give it that run's cascade.
        return _gated({**given, **component}, gate)
    root = _resource("Application", given, namespace, "gitops_root", default_name="root")
    root["spec"].setdefault("destination", {"server": "https://kubernetes.default.svc", "namespace": namespace})
    return _gated({**component, "definitions": [prepare(root, "gitops_root")]}, gate)


def _gated(component: Object, gate: Object) -> Object:
    """Only one `ready` entry applies to an object, so the gate goes into each that is about Applications."""
    asked, own = {key: value for key, value in gate.items() if value}, component.get("ready") or []
    if not asked:
        return component

    def is_for_applications(entry: Any) -> bool:
        return isinstance(entry, Mapping) and entry.get("kind") == "Application"

    entries = own if isinstance(own, list) else [own]
    ready = [{**entry, **asked} if is_for_applications(entry) else entry for entry in entries]
    if not any(is_for_applications(entry) and not entry.get("name") for entry in ready):
        ready.append({"kind": "Application", **asked})
    return {**component, "ready": ready}


def _each(settings: Object, name: str, build: Callable[[Any, str], Object]) -> list[Object]:
    entries = settings.get(name) or []
    if not isinstance(entries, list):
        raise InputError(f"gitops_{name}: expected a list")
    built: dict[str, Object] = {}
    for index, entry in enumerate(entries):
        obj = build(entry, f"gitops_{name}[{index}]")
        if built.setdefault(obj["metadata"]["name"], obj) is not obj:
            raise InputError(f"gitops_{name}[{index}]: an earlier entry has the same name")
    return list(built.values())


def _resource(kind: str, given: Any, namespace: str, where: str, default_name: str = "") -> Object:
    """From a whole manifest, from `name` and `spec`, or from `name` beside the fields of the spec."""
    if not isinstance(given, Mapping):
        raise InputError(f"{where}: expected a mapping")
    if given.get("kind", kind) != kind:
        raise InputError(f"{where}: expected an {kind}, not {given['kind']}")
    rest = {key: value for key, value in given.items() if key not in ("apiVersion", "kind", "metadata", *_METADATA)}
    spec = require_mapping(rest, ("spec", "status"), where).get("spec") if "spec" in rest else rest
    if not isinstance(spec, Mapping) or not isinstance(given.get("metadata", {}), Mapping):
        raise InputError(f"{where}: `metadata` and `spec` must be mappings")
    named = {field: given[field] for field in _METADATA if given.get(field)}
    metadata = {"name": default_name, "namespace": namespace, **given.get("metadata", {}), **named}
    if not metadata["name"]:
        raise InputError(f"{where}: `name` is missing")
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": metadata, "spec": dict(spec)}
