# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Checks a change of a CRD against the instances that exist."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ..._client.deadline import Deadline
from ..._client.discovery import CRDS, Resource
from ..._client.errors import Forbidden, NotServed, Unavailable
from ..._client.objects import Key, Object, dig, is_terminating, key_of
from ..._client.reader import Selection
from ..._errors import SlipwayError
from ..._values import counted, shorten
from ..model import fields, fieldsets, marks
from ..model.component import Component
from ..model.definition import is_among
from ..model.schemas import compare_schemas, losses, narrowings, schema_of, storage_version, versions_of
from ..model.server_side_apply import merge
from ..render.objects import DesiredObject
from ..render.state import DesiredState
from ..rights import Right, require_rights
from ..run import Run
from ..store.format import LEAVING, Record

_LIST_SECONDS = 10.0


class CrdChange(NamedTuple):
    """What an update of a CRD means for its instances."""

    note: str = ""
    irreversible: str = ""
    #: The versions that it drops although instances may be stored in them.
    dropped_versions: tuple[str, ...] = ()


def resource_of(crd: Object, version: str) -> Resource:
    spec = crd["spec"]
    names = spec["names"]
    return Resource(f"{spec['group']}/{version}", names["kind"], names["plural"], spec["scope"] != "Cluster")


def why_left_alone(component: Component, crd: DesiredObject, live: Object, manager: str) -> str:
    """Empty unless a chart's crds/ would narrow a schema that somebody else has put on the cluster.

    The versions of a CRD are one field, so whoever has last changed them is their manager.
    """
    is_our_schema = "f:versions" in fieldsets.applied_by(live, manager).get("f:spec", {})
    if not crd.bundled or is_our_schema or crd.key.name in component.allow_breaking:
        return ""
    if not (narrowed := narrowings(live, fields.with_live_values(crd.body, live, crd.ignored))):
        return ""
    return (
        f"{crd.key} stays as it is, because somebody else has installed it, and the copy in the chart of component "
        f"{component.name} would narrow it at {shorten(narrowed, 3)}. To apply that copy, set "
        f"`allow_breaking: [{crd.key.name}]`. To end this warning, set `crds: create` under `helm`"
    )


class CrdCheck:
    """Refuses a CRD that would drop a value in use, or leave an instance invalid. Safe to share between threads."""

    def __init__(self, run: Run, record: Record, desired: Callable[[], DesiredState]) -> None:
        self._run, self._record, self._desired = run, record, desired
        self._checked: dict[tuple[Key, str, int], CrdChange] = {}

    def check(self, component: Component, crd: DesiredObject, live: Object, deadline: Deadline) -> CrdChange:
        versions = (crd.key, crd.digest, live["metadata"]["generation"])
        if versions not in self._checked:
            body = fields.with_live_values(crd.body, live, crd.ignored)
            self._checked[versions] = self._check(component, body, live, deadline)
        return self._checked[versions]

    def _check(self, component: Component, new: Object, old: Object, deadline: Deadline) -> CrdChange:
        name, notes, narrowed = key_of(old).name, [], []
        faults: dict[str, None] = {}
        for before, after in _version_pairs(old, new):
            schemas = schema_of(versions_of(old)[before]), schema_of(versions_of(new)[after])
            diff = compare_schemas(*schemas)
            narrowed += [*diff.lost, *diff.narrowed]
            if not (diff.lost or diff.narrowed or diff.unchecked):
                continue
            try:
                selection, brief = Selection(), deadline.within(_LIST_SECONDS)
                instances = self._run.cluster.list(resource_of(old, before), selection, brief).objects
            except (Forbidden, NotServed, Unavailable) as error:
                why = "this account may not list them" if isinstance(error, Forbidden) else str(error)
                notes.append(f"its instances were not checked: {why}")
                continue
            for obj in filter(None, map(self._after_this_run, instances)):
                faults |= dict.fromkeys(f"  {key_of(obj)}: {fault}" for fault in losses(obj, *schemas))
            if diff.unchecked and instances:
                rules = shorten(diff.unchecked, 3)
                notes.append(f"the changed rules of {rules} were not checked on {counted(len(instances), 'instance')}")
        if faults and name not in component.allow_breaking:
            raise SlipwayError(
                f"its new schema would break instances that exist:\n{shorten(faults, 20, chr(10))}\n"
                f"Change or delete those first. To go on regardless, set `allow_breaking: [{name}]` on the component"
            )
        if faults:
            notes.append(f"it breaks {shorten((fault.strip() for fault in faults), 3, '; ')}")
        for note in dict.fromkeys(notes):
            self._run.warn(f"{key_of(old)}: {note}")
        stored_versions = dig(old, "status", "storedVersions") or []
        dropped = tuple(version for version in stored_versions if version not in versions_of(new))
        if dropped:
            self._require_migration(old, dropped)
        return CrdChange("; ".join(dict.fromkeys(notes)), _why_irreversible(dropped, narrowed), dropped)

    def _after_this_run(self, instance: Object) -> Object | None:
        """An instance as the run will leave it, or None if it prunes it."""
        run, key, desired = self._run, key_of(instance), self._desired()
        entry = self._record.entries.get(key)
        if is_terminating(instance):
            return None
        if entry is None or not is_among(entry.component, run.options.only):
            return instance
        settings = self._record.components[entry.component].settings
        if entry.state == LEAVING:
            is_held = settings.keep or settings.handover or entry.keep or entry.held_for or not entry.owned
            is_let_go = marks.keeping_annotation(instance) or marks.gitops_tool_of(instance)
            return instance if is_held or is_let_go or not run.options.prune else None
        obj = next((obj for obj in desired.objects.get(entry.component, []) if obj.key == key), None)
        if obj is None or settings.handover:
            return instance
        return merge(instance, fields.with_live_values(obj.body, instance, obj.ignored), run.manager).obj

    def _require_migration(self, crd: Object, dropped: tuple[str, ...]) -> None:
        instances = resource_of(crd, dropped[0])
        rights = [Right(verb, instances, "") for verb in ("list", "patch")]
        status = Right("patch", CRDS, "", key_of(crd).name, "status")
        require_rights(self._run, [*rights, status], f"to drop {', '.join(dropped)}, its instances must be migrated")


def _why_irreversible(dropped_versions: tuple[str, ...], narrowed_paths: list[str]) -> str:
    reasons = []
    if dropped_versions:
        reasons.append(f"its instances leave {', '.join(dropped_versions)}")
    if narrowed_paths:
        reasons.append(f"its schema narrows at {shorten(dict.fromkeys(narrowed_paths), 3)}")
    return "; ".join(reasons)


def _version_pairs(old: Object, new: Object) -> list[tuple[str, str]]:
    """The versions in which instances are read now, each with a version whose new schema must hold them."""
    before, after = storage_version(old), storage_version(new)
    served = [name for name, version in versions_of(old).items() if version.get("served")]
    pairs = [(name, name) for name in (before, after) if name in served and name in versions_of(new)]
    if dig(new, "spec", "conversion", "strategy") != "Webhook" and served and after:
        pairs.append((before if before in served else served[0], after))
    return list(dict.fromkeys(pairs))
