# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Check mode: a dry run of each object, or a guess where it needs something that the plan would create."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from ..._client.deadline import Deadline
from ..._client.discovery import NAMESPACES, Resource
from ..._client.errors import ApiError, Forbidden, KindMissing, NotFound, Unavailable
from ..._client.objects import Object
from ..desired.objects import Item
from ..desired.state import Plan
from ..model.fields import content
from ..model.marks import namespace_key
from ..record.backend import Session
from .apply.applier import Applier, Outcome

_NOT_YET = ("failed calling webhook", "error looking up service account", "conversion webhook")


def predict(session: Session, plan: Plan, applier: Applier, item: Item, since: float, deadline: Deadline) -> Outcome:
    try:
        resource = session.cluster.resource(item.api_version, item.key.kind, deadline.within(0))
    except (KindMissing, Unavailable):
        _require_namespace(session, plan, item, deadline)
        return _guess(item, None, "its CRD is new" if item.resource else "its kind is not served yet")
    if namespace_key(item.key.namespace) in plan.unborn:
        return _guess(item, None, "its Namespace is new")
    try:
        try:
            outcome = applier.apply(item, resource, since, deadline.within(0))
        except Unavailable as error:
            if not any(text in str(error) for text in _NOT_YET):
                return applier.apply(item, resource, since, deadline)
            return _guess(item, _live(session, resource, item, deadline), "what admits it is not there yet")
    except ApiError as error:
        reason = _excuse(plan, item, error)
        if not reason:
            raise
        return _guess(item, _live(session, resource, item, deadline), reason)
    return outcome


def _require_namespace(session: Session, plan: Plan, item: Item, deadline: Deadline) -> None:
    """The server cannot be asked about an object of a kind that it lacks, but it can about the object's Namespace."""
    name = item.key.namespace
    if not (item.resource and name) or namespace_key(name) in plan.predicted:
        return
    with suppress(Forbidden):
        if session.cluster.get(NAMESPACES, None, name, deadline, metadata_only=True) is None:
            raise NotFound(f'namespaces "{name}" not found', {"details": {"kind": "namespaces"}})


def _excuse(plan: Plan, item: Item, error: ApiError) -> str:
    """Why the same request should succeed in a real run, if it should."""
    if plan.defines_kind_of(item) in plan.predicted:
        return "its CRD changes too"
    named = (key for key in list(plan.predicted) if key.name in error.server_message and key != item.key)
    if any(text in error.server_message for text in ("not found", "was found")) and (key := next(named, None)):
        return f"it needs {key}, which is new"
    return ""


def _live(session: Session, resource: Resource, item: Item, deadline: Deadline) -> Object | None:
    return session.cluster.get(resource, item.key.namespace, item.key.name, deadline)


def _guess(item: Item, live: Object | None, reason: str) -> Outcome:
    note = f"not validated by the server: {reason}"
    if live is None:
        return Outcome(item, "create", None, item.body, note)
    after = _overlaid(live, item.body)
    return Outcome(item, "update" if content(after) != content(live) else "", live, after, note)


def _overlaid(live: Any, wanted: Any) -> Any:
    if isinstance(live, dict) and isinstance(wanted, dict):
        return {**live, **{key: _overlaid(live.get(key), value) for key, value in wanted.items()}}
    if isinstance(live, list) and isinstance(wanted, list) and len(live) == len(wanted):
        return [_overlaid(*pair) for pair in zip(live, wanted, strict=True)]
    return wanted
