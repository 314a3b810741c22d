# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A StatefulSet's claims. Kubernetes neither lets their template change, nor passes a change on to them."""

from __future__ import annotations

import re
from functools import partial
from typing import Any

from ...._client.deadline import Deadline
from ...._client.errors import ApiError
from ...._client.objects import Object, dig, key_of, uid_of
from ...._client.quantities import quantity
from ...._client.reader import Selection
from ...._errors import SlipwayError
from ...execute.executor import Executor
from ...model.kinds import STATEFUL_SET
from ..change import Action, Change, ObjectChange, outline_of
from ..conflicts import is_denied_by_rbac
from ..removal.search import CLAIMS

_FIXED = {"selector": None, "serviceName": "", "podManagementPolicy": "OrderedReady"}
_SIZE = ("spec", "resources", "requests", "storage")
_PLACING = ("storageClassName", "accessModes", "volumeMode")


def changes_only_claims(change: ObjectChange) -> bool:
    """Whether the Pods of a StatefulSet would suit its successor as they are."""
    if change.key.group_kind != STATEFUL_SET:
        return False
    old, new = change.existing["spec"], change.desired.body.get("spec") or {}
    is_same = all((old.get(name) or default) == (new.get(name) or default) for name, default in _FIXED.items())
    return is_same and bool(_templates(old)) and _templates(old).keys() == _templates(new).keys()


def plan_growth(executor: Executor, change: ObjectChange, deadline: Deadline) -> tuple[list[Change], list[str]]:
    """The changes that grow a StatefulSet's claims, and a note for each claim that cannot follow its template."""
    run, key = executor.run, change.key
    old, new = _templates(change.existing["spec"]), _templates(change.desired.body["spec"])
    changed = {name: it for name, it in new.items() if name in old and _differences(old[name], it)}
    growth, notes = [], []
    try:
        claims = run.cluster.list(CLAIMS, Selection(key.namespace), deadline).objects if changed else []
        for name, template in changed.items():
            for claim in (
                it for it in claims if re.fullmatch(re.escape(f"{name}-{key.name}-") + r"\d+", key_of(it).name)
            ):
                differences = _differences(claim, template)
                if _size(template) > _size(claim):
                    before, after = (_with_size(claim, dig(it, *_SIZE)) for it in (claim, template))
                    grown = Change(
                        change.component,
                        Action.UPDATE,
                        key_of(claim),
                        before,
                        after,
                        irreversible="a claim cannot shrink",
                    )
                    refusal = _refusal(executor, grown, deadline)
                    growth += [] if refusal else [grown]
                    notes += [f"{key_of(claim)} does not grow: {refusal}"] if refusal else []
                    differences.remove("size")
                notes += [f"{key_of(claim)} keeps its {', '.join(differences)}"] if differences else []
    except ApiError as error:
        raise SlipwayError(f"its claims must follow their template, but {error}") from error
    return growth, notes


def grow(executor: Executor, growth: list[Change], deadline: Deadline) -> None:
    for change in growth:
        executor.perform(change, partial(_patch, executor, change, deadline, False))


def _refusal(executor: Executor, change: Change, deadline: Deadline) -> str:
    """The server knows best whether a claim's class lets it grow."""
    try:
        _patch(executor, change, deadline, True)
    except ApiError as error:
        if executor.tolerates(error):
            return ""
        if is_denied_by_rbac(error):
            raise
        return "its StorageClass does not allow expansion" if error.code == 403 else "it is not bound yet"
    return ""


def _patch(executor: Executor, change: Change, deadline: Deadline, dry_run: bool) -> None:
    run, key = executor.run, key_of(change.after or {})
    run.cluster.patch(CLAIMS, key.namespace, key.name, change.after, deadline, manager=run.manager, dry_run=dry_run)


def _with_size(claim: Object, size: Any) -> Object:
    outline = outline_of(claim)
    spec = {"resources": {"requests": {"storage": size}}}
    return {**outline, "metadata": {**outline["metadata"], "uid": uid_of(claim)}, "spec": spec}


def _differences(old: Object, template: Object) -> list[str]:
    names = [name for name in _PLACING if dig(template, "spec", name) not in (None, dig(old, "spec", name))]
    return ["size"] * (_size(old) != _size(template)) + names


def _size(claim: Object) -> float:
    return float(quantity(dig(claim, *_SIZE)) or 0)


def _templates(spec: Object) -> dict[str, Object]:
    return {dig(it, "metadata", "name"): it for it in spec.get("volumeClaimTemplates") or []}
