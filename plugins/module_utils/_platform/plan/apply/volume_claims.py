# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A StatefulSet's claims. Kubernetes neither lets their template change, nor passes a change on to them."""

from __future__ import annotations

import re
from typing import Any

from ...._client.deadline import Deadline
from ...._client.errors import ApiError, Unreadable, is_denied_by_rbac
from ...._client.objects import Object, dig, key_of, uid_of
from ...._client.quantities import quantity
from ...._client.reader import Selection
from ...._errors import SlipwayError
from ...model.fields import outline_of
from ...model.kinds import STATEFUL_SET
from ...run import Run
from ..change import Action, Change, ObjectChange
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


def plan_growth(run: Run, change: ObjectChange, deadline: Deadline) -> tuple[list[Change], list[str]]:
    """The changes that grow a StatefulSet's claims, and a note for each claim that cannot follow its template."""
    growth, notes = [], []
    try:
        for claim, template in _outdated_claims(run, change, deadline):
            differences = _differences(claim, template)
            if _size(template) > _size(claim):
                differences.remove("size")
                grown = _grown(change.component, claim, template)
                if refusal := _refusal(run, grown, deadline):
                    notes.append(f"{key_of(claim)} does not grow: {refusal}")
                else:
                    growth.append(grown)
            if differences:
                notes.append(f"{key_of(claim)} keeps its {', '.join(differences)}")
    except ApiError as error:
        raise SlipwayError(f"its claims must follow their template, but {error}") from error
    return growth, notes


def _outdated_claims(run: Run, change: ObjectChange, deadline: Deadline) -> list[tuple[Object, Object]]:
    """Each claim that was made from a template which changes, with the new template."""
    old, new = _templates(change.existing["spec"]), _templates(change.desired.body["spec"])
    changed = {name: template for name, template in new.items() if name in old and _differences(old[name], template)}
    claims = run.cluster.list(CLAIMS, Selection(change.key.namespace), deadline).objects if changed else []
    return [
        (claim, template)
        for name, template in changed.items()
        for claim in claims
        if re.fullmatch(re.escape(f"{name}-{change.key.name}-") + r"\d+", key_of(claim).name)
    ]


def _grown(component: str, claim: Object, template: Object) -> Change:
    before, after = _with_size(claim, dig(claim, *_SIZE)), _with_size(claim, dig(template, *_SIZE))
    return Change(component, Action.UPDATE, key_of(claim), before, after, irreversible="a claim cannot shrink")


def _refusal(run: Run, change: Change, deadline: Deadline) -> str:
    """Why the claim cannot grow, by a dry run. Empty if it can."""
    try:
        run.dry_runs.patch(CLAIMS, key_of(change.after or {}), change.after, deadline, manager=run.manager)
    except Unreadable:
        return ""
    except ApiError as error:
        if is_denied_by_rbac(error):
            raise
        return "its StorageClass does not allow expansion" if error.code == 403 else "it is not bound yet"
    return ""


def _with_size(claim: Object, size: Any) -> Object:
    outline = outline_of(claim)
    spec = {"resources": {"requests": {"storage": size}}}
    return {**outline, "metadata": {**outline["metadata"], "uid": uid_of(claim)}, "spec": spec}


def _differences(old: Object, template: Object) -> list[str]:
    names = [name for name in _PLACING if dig(template, "spec", name) not in (None, dig(old, "spec", name))]
    if _size(old) != _size(template):
        return ["size", *names]
    return names


def _size(claim: Object) -> float:
    return float(quantity(dig(claim, *_SIZE)) or 0)


def _templates(spec: Object) -> dict[str, Object]:
    return {dig(template, "metadata", "name"): template for template in spec.get("volumeClaimTemplates") or []}
