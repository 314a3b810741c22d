# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What is refused, or warned of, before the first write of an install."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from ..._client.discovery import NAMESPACES
from ..._client.errors import ClusterError
from ..._client.objects import uid_of
from ..._errors import InputError
from ..._readiness.paths import expand
from ..._values import shorten, suggestion
from ..._waiting.kinds import resource_or_none
from ..model import fields
from ..model.component import SOURCE_KEYS, Component
from ..model.definition import Platform, matching
from ..render.objects import DesiredObject
from ..render.sources import COMPONENTS, refuse_emptied
from ..render.state import DesiredState
from ..run import Run
from ..store.format import IMPLICIT, LEFT, Record
from ..store.other_platforms import OtherPlatforms
from .compare import is_create_only
from .observer import errors_named_after


def check_cluster(run: Run, wanted: str) -> None:
    """Refuses to run on another cluster than `wanted`, which is a server's URL or the UID of its kube-system."""
    server = run.cluster.connection.server
    if not wanted or _normalized(wanted) == _normalized(server):
        return
    system = None if "://" in wanted else run.cluster.get(NAMESPACES, None, "kube-system", run.brief())
    if system is None or uid_of(system) != wanted:
        here = server + (f", whose kube-system has the UID {uid_of(system)}" if system else "")
        raise InputError(
            f"platform {run.name} belongs on the cluster {wanted}, but this is {here}. Nothing was changed"
        )


def _normalized(url: str) -> str:
    return url.lower().rstrip("/").removesuffix(":443")


def check_only(platform: Platform, only: Iterable[str]) -> None:
    known = [*platform.components, *platform.absent]
    for name in only:
        if not matching(name, known):
            raise InputError(f"only: unknown component '{name}'{suggestion(name, known)}")


def refuse_empty(desired: DesiredState, record: Record, scope: Iterable[Component]) -> None:
    """Refuses a platform or a component that has lost all its objects. `record` must not have `desired` in it yet."""
    platform = desired.platform
    had_objects = {entry.component for entry in record.listed() if not (entry.role or entry.state)}
    for component in scope:
        if component.name not in had_objects or component.name in desired.unsettled:
            continue
        has_files = any(component.given.get(key) for key in SOURCE_KEYS if key != "definitions")
        if has_files and all(obj.implicit for obj in desired.objects[component.name]):
            raise InputError(
                f"component {component.name}: its sources hold no objects any more. To remove it, set `state: absent`"
            )
    had_any = any(entry.state != LEFT and entry.role != IMPLICIT for entry in record.listed())
    is_whole = len(desired.objects) == len(platform.enabled)
    if is_whole and desired.is_empty and (had_any or not platform.components):
        raise InputError(f"platform {platform.name} has no objects, so nothing was changed. To remove it, tear it down")


def refuse_emptied_sources(desired: DesiredState, before: Record, after: Record, scope: Iterable[Component]) -> None:
    """Refuses to prune because a file, a folder or a list has turned empty, which is more often a slip than meant.

    `before` and `after` are the record without and with the desired state entered.
    """
    applied = [entry for entry in before.listed() if not (entry.role or entry.state)]
    pruned = {entry.component for entry in applied if entry.key in after.entries and after.entries[entry.key].state}
    dropped = [name for name in pruned if not desired.platform.mentioned(name) and name in before.sources]
    formerly = {source for name in dropped for source in before.sources[name].filled or []} - {"definitions"}
    if COMPONENTS in formerly and desired.has_blank_list:
        raise InputError(
            f"the platform's `components` has turned empty, and {shorten(sorted(dropped))} would be pruned. "
            "Nothing was changed. If that is meant, remove the key, or list each with `state: absent`"
        )
    for name in (component.name for component in scope):
        sources, known = desired.sources[name].sources, before.sources.get(name)
        if name in before.components:
            refuse_emptied(name, sources, known.filled if known else None, name in pruned)
        else:  # it may be a dropped component under a new name
            refuse_emptied(name, sources, formerly, bool(dropped))


def refuse_objects_of_unreadable_platforms(run: Run, others: OtherPlatforms, new: list[DesiredObject]) -> None:
    """While another platform's record is unreadable, read each of our new objects to see whether it has its marks."""

    def check(obj: DesiredObject) -> None:
        live, key = None, obj.key
        with suppress(ClusterError):  # each object is checked again as it is applied
            resource = resource_or_none(run.cluster, obj.api_version, key.kind, run.brief())
            live = resource and run.cluster.get(resource, key.namespace, key.name, run.brief(), metadata_only=True)
        if live:
            with errors_named_after(obj):
                others.refuse_marked(live)

    if others.unreadable:
        run.each(check, new)


def idle_rules(component: Component, objects: list[DesiredObject]) -> Iterator[str]:
    """A warning for each rule of `ready` or `ignore_fields` that can have no effect."""
    subjects = [(obj.key.kind, obj.key.name) for obj in objects]
    awaited = [(target.kind, target.name) for target in component.wait_for]
    for key, rules in (("ready", component.ready), ("ignore_fields", component.ignore_fields)):
        for rule in rules:
            if not any(rule.matches(kind, name) for kind, name in [*subjects, *awaited]):
                yield f"component {component.name}: `{key}` for {rule.kind} {rule.name or ''} matches no object"
    for rule in component.ignore_fields:
        bodies = [obj.body for obj in objects if rule.matches(obj.key.kind, obj.key.name)]
        for path in rule.paths:
            if bodies and not any(expand(body, path) for body in bodies):
                yield f"component {component.name}: `ignore_fields` for {rule.kind}: no manifest sets {path}"


def emptied_secrets(component: Component, objects: list[DesiredObject], before: Record) -> Iterator[str]:
    """A warning for each Secret that gets an empty value where it had one. A masked diff shows only a change."""
    for obj in objects:
        entry = before.entries.get(obj.key)
        if not (entry and entry.secret_keys) or is_create_only(component, obj):
            continue
        data = fields.without(obj.body, fields.expanded(obj.body, obj.ignored)).get("data") or {}
        if emptied := [name for name in entry.secret_keys if data.get(name) == ""]:
            yield (
                f"component {component.name}: {obj.key} gets an empty value for {shorten(emptied, 5)}. "
                "If that is not meant, look for a variable that is empty or not set"
            )


def check_rotate(platform: Platform, rotate: Iterable[str], scope: Collection[str]) -> None:
    for name in rotate:
        if name not in platform.components:
            raise InputError(f"rotate: unknown component '{name}'{suggestion(name, platform.components)}")
        if name not in scope or platform.components[name].handover:
            raise InputError(f"rotate: this run does not apply component {name}")
