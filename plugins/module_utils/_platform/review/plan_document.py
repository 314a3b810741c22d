# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Turns the result of check mode into a plan's document."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from ..._client.objects import Object, dig
from ..._redaction import Redactor
from ..model import fields
from ..model.kinds import CRD
from ..model.placeholders import PLACEHOLDER
from ..model.schemas import compare_schemas, versions_of
from ..model.server_side_apply import merge
from ..plan.change import Action, Change
from ..plan.result import Result
from ..render.customizer import Customizer
from ..render.image_list import list_images
from ..run import Run
from .approval import PlanRecorder
from .diffs import field_changes
from .saved_plan import FORMAT, SavedPlan, identity_of_cluster, sealed


def describe_plan(
    run: Run, result: Result, recorder: PlanRecorder, images: Mapping[str, Any], review: Mapping[str, Any], diffs: bool
) -> SavedPlan:
    """`review` has the keys for the problems and the report's head, which an approval does not bind."""
    changes = [_described(run, change, diffs) for change in result.changes if change.action is not Action.NONE]
    counts = Counter(change["action"] for change in changes)
    counts["drift"] = sum(change["cause"] != "definition" for change in changes)
    counts.update({name: sum(bool(change[name]) for change in changes) for name in ("restarts", "irreversible")})
    texts = {
        "changes": changes,
        "kept": [{"object": kept["object"], "reason": kept["reason"]} for kept in result.kept.values()],
        "notes": result.notes,
        "images": [],
        "images_left": [],
        **images,
        "unbound": [
            {"reason": why, "count": len(subjects), "subjects": list(subjects)}
            for why, subjects in result.unknowns.open.items()
        ],
    }
    return sealed(
        {
            "format": FORMAT,
            "platform": run.name,
            "action": run.action,
            "cluster": identity_of_cluster(run),
            "counts": {**counts, "unchanged": sum(report.counts["unchanged"] for report in result.all_reports())},
            **review,
            **texts,
            "omitted": 0,
            "approval": recorder.approval(),
        }
    )


def describe_images(components: Iterable[tuple[Customizer, list[Object]]], redactor: Redactor) -> Mapping[str, Any]:
    """The plan's keys `images`, each with the name to copy it from, and `images_left`, which no mirror reaches."""
    sources: dict[str, str] = {}
    left: dict[str, str] = {}
    for customizer, objects in components:
        for listed in list_images(objects, customizer.mirrors, customizer.origins, redactor):
            if PLACEHOLDER not in listed.image:
                sources[listed.image] = listed.source
                if listed.where:
                    left.setdefault(listed.image, listed.where)
    return {
        "images": [{"image": image, "source": sources[image]} for image in sorted(sources)],
        "images_left": [{"image": image, "where": left[image]} for image in sorted(left)],
    }


def _described(run: Run, change: Change, diffs: bool) -> dict[str, Any]:
    _group, kind, namespace, name = change.key or ("", "", "", "")
    described: dict[str, Any] = {
        "component": change.component,
        "action": change.action.value,
        "kind": kind,
        "namespace": namespace,
        "name": name,
        "cause": change.cause,
        "changed_by": change.changed_by,
        "restarts": bool(change.restarts),
        "irreversible": change.irreversible,
        "only_adopts": change.only_adopts,
        "note": "; ".join(filter(None, (change.words, change.note))),
    }
    before, after = change.before, change.after
    if not (diffs and change.key and after):
        return described
    if change.key.group_kind == CRD:
        described["schema"] = _schema_changes(before, after) if before else {}
        before, after = before and _without_schemas(before), _without_schemas(after)
    if change.action is Action.REPLACE and before:  # `after` is a manifest, and lacks the server's defaults
        after = merge(before, after, run.manager).obj
    return {**described, "fields": field_changes(before, after, run.redactor)}


def _schema_changes(before: Object, after: Object) -> dict[str, dict[str, list[str]]]:
    """By version: the fields that it has gained and lost, and those whose rules have changed."""
    old, new = (
        {name: dig(version, "schema", "openAPIV3Schema") for name, version in versions_of(crd).items()}
        for crd in (before, after)
    )
    return {
        name: vars(compare_schemas(old[name], schema))
        for name, schema in new.items()
        if schema and old.get(name) and old[name] != schema
    }


def _without_schemas(crd: Object) -> Object:
    return fields.without(crd, fields.expanded(crd, ["spec.versions[*].schema"]))
