# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a workload reads from ConfigMaps and Secrets, and the annotation that rolls it. It is pure."""

from __future__ import annotations

import hmac
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..._client.objects import Key, Object, dig, key_of
from ..._errors import InputError
from ..._readiness.status import mappings
from ..model import fields, graph

ANNOTATION = "slipway.dev/config"
PLACE = ("spec", "template", "metadata", "annotations", ANNOTATION)
ROLLING = {("apps", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet")}


def configuration_of(workload: Object) -> dict[Key, set[str] | None]:
    """Each ConfigMap and Secret that its Pods read, with the keys that they read. None means all."""
    used: dict[Key, set[str] | None] = {}
    templates = (("spec", "template"), ("spec", "jobTemplate", "spec", "template"), ())
    pod = next(filter(None, (dig(workload, *keys, "spec") for keys in templates)), None)
    for kind, name, keys in _references(pod):
        key = Key("", kind, key_of(workload).namespace, str(name))
        known = used.get(key, set())
        used[key] = known | set(map(str, keys)) if keys and known is not None else None
    return used


def _references(pod: Any) -> Iterator[tuple[str, Any, list[Any]]]:
    """The kind, the name and the keys of each ConfigMap and Secret that a Pod's spec reads. No keys means all."""
    volumes = mappings(pod, "volumes")
    projected = [source for volume in volumes for source in mappings(volume, "projected", "sources")]
    containers = [*mappings(pod, "containers"), *mappings(pod, "initContainers")]
    for kind, word in (("ConfigMap", "configMap"), ("Secret", "secret")):
        for volume in [*volumes, *projected]:
            if source := dig(volume, word):
                keys = [dig(item, "key") for item in mappings(source, "items")]
                yield kind, dig(source, "secretName") or dig(source, "name"), keys
        for container in containers:
            for source in mappings(container, "envFrom"):
                if reference := dig(source, f"{word}Ref"):
                    yield kind, dig(reference, "name"), []
            for variable in mappings(container, "env"):
                if reference := dig(variable, "valueFrom", f"{word}KeyRef"):
                    yield kind, dig(reference, "name"), [dig(reference, "key")]


def require_needed(needs: graph.Graph, component: str, workload: Key, config: Key, owner: str) -> None:
    """Refuses a workload of `component` that reads `config` of the component `owner`, unless that comes before it."""
    if owner not in graph.reach(needs, [component]):
        raise InputError(
            f"component {component}: {workload} reads {config} of component {owner}, and could roll before that "
            f"has changed. With `restart_on_change`, put {owner} in its `needs`"
        )


def checksum(config: Object, keys: set[str] | None, ignored: Iterable[str], key: bytes) -> str:
    """It is keyed, so that whoever reads a Pod cannot guess a value. An empty value is left for somebody to fill."""
    config = fields.without(config, fields.expanded(config, ignored))
    values = {name: value for part in ("data", "binaryData") for name, value in (config.get(part) or {}).items()}
    read = {name: value for name, value in values.items() if value and (keys is None or name in keys)}
    return hmac.new(key, json.dumps([key_of(config), read], sort_keys=True).encode(), "sha256").hexdigest()[:12]


def label_of(config: Key) -> str:
    return f"{config.kind}/{config.name}"


def checksums_on(workload: Object | None) -> dict[str, str]:
    parts = str(dig(workload, *PLACE) or "").split()
    return {name: value for name, _sign, value in (part.partition("=") for part in parts)}


def with_checksums(workload: Object, checksums: Mapping[str, str]) -> Object:
    if not checksums:
        return workload
    metadata = dig(workload, *PLACE[:3]) or {}
    text = " ".join(f"{name}={value}" for name, value in sorted(checksums.items()))
    annotations = {**(metadata.get("annotations") or {}), ANNOTATION: text}
    return fields.with_value(workload, PLACE[:3], {**metadata, "annotations": annotations})


def reason_to_roll(before: Object | None, after: Object | None) -> str:
    old, new = checksums_on(before), checksums_on(after)
    if not (before and after) or old == new:
        return ""
    if changed := [name.replace("/", " ") for name in new if old.get(name, new[name]) != new[name]]:
        return f"it rolls for the change of {' and '.join(changed)}"
    return "it rolls because `restart_on_change` follows other objects than before"
