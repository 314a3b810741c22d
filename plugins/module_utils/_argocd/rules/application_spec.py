# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""An Application's spec in canonical form: what is left of it once Argo CD has normalised and rewritten it."""

from __future__ import annotations

from typing import Any

from ..._client.objects import without_nulls
from ..._readiness.status import Object, dig, mapping, mappings
from .agent import is_relayed
from .application_fields import KUSTOMIZE_MODIFIERS, SPEC, TOOLS, Field

_UNFAMILIAR = Field(object, {})
_EXACT_IN_SPEC, _EXACT_IN_STATUS, _LARGEST_FLOAT = 2**63, 2**53, 2**1023


def canonical(spec: Object, *, for_writing: bool = False) -> Object:
    """`for_writing` leaves unfamiliar fields as they are, so that the server can refuse even an empty one."""
    reduced: Object = _reduce(spec, SPEC, for_writing)
    reduced = reduced if for_writing else _rounded(reduced, _EXACT_IN_SPEC)
    return {**reduced, "project": reduced.get("project") or "default"}


def identical(one: Any, other: Any) -> bool:
    """Equality as JSON has it. In Python, True equals 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(identical(value, other[key]) for key, value in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(identical, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


def has_several_sources(spec: Object) -> bool:
    return bool(mappings(spec, "sources")) and not mapping(spec, "sourceHydrator")


def effective_sources(spec: Object) -> list[Object]:
    """What Argo CD syncs from: a hydrator's branch, or else `sources`, or else `source`."""
    if hydrator := mapping(spec, "sourceHydrator"):
        target = mapping(hydrator, "syncSource")
        repository = target.get("repoURL") or dig(hydrator, "drySource", "repoURL")
        return [{"repoURL": repository, "path": target.get("path"), "targetRevision": target.get("targetBranch")}]
    return mappings(spec, "sources") or [mapping(spec, "source")]


def syncs_by_itself(spec: Object) -> bool:
    automated = dig(spec, "syncPolicy", "automated")
    return isinstance(automated, dict) and automated.get("enabled") is not False


def same_sources(spec: Object, record: Object) -> bool:
    """Whether a record in the status, such as `comparedTo`, is about the spec's sources."""
    recorded = mappings(record, "sources") if has_several_sources(spec) else [mapping(record, "source")]
    return same_part("sources", effective_sources(spec), recorded)


def same_part(name: str, in_spec: Any, in_status: Any) -> bool:
    # The controller writes the status by merge patch, which loses a null in a chart's values, and rounds large numbers.
    parts = (_rounded(without_nulls(part), _EXACT_IN_STATUS) for part in (in_spec, in_status))
    return identical(*(canonical({name: part}) for part in parts))


def outdated_part(obj: Object) -> str:
    """The part of the spec that Argo CD's last comparison did not see as it is now, if any."""
    spec, compared = mapping(obj, "spec"), mapping(obj, "status", "sync", "comparedTo")
    if not same_sources(spec, compared):
        return "source"
    destination = mapping(compared, "destination")
    if is_relayed(obj):  # the agent has its own name for the cluster
        destination = {**mapping(spec, "destination"), "namespace": destination.get("namespace")}
    elif dig(spec, "destination", "name"):
        destination = {**destination, "server": dig(spec, "destination", "server")}  # it may have been filled in
    if not same_part("destination", mapping(spec, "destination"), destination):
        return "destination"
    if not same_part("ignoreDifferences", spec.get("ignoreDifferences"), compared.get("ignoreDifferences")):
        return "ignoreDifferences"
    return ""


def _reduce(value: Any, field: Field, for_writing: bool) -> Any:
    if field.fields is None or (for_writing and field is _UNFAMILIAR):
        return value
    if isinstance(value, list):
        return [_reduce(item, field, for_writing) for item in value]
    if not isinstance(value, dict):
        return value
    reduced = {}
    for name, given in value.items():
        inner = field.fields.get(name, _UNFAMILIAR)
        entry = _reduce(given, inner, for_writing)
        if entry or (entry is not None and inner.kept_empty) or (for_writing and inner is _UNFAMILIAR):
            reduced[name] = entry
    if field is TOOLS["kustomize"] and reduced.keys() <= KUSTOMIZE_MODIFIERS:
        return {}
    if field is TOOLS["helm"] and reduced.get("valuesObject") == {} and "values" not in reduced:
        del reduced["valuesObject"]  # all that an empty one does is to override `values`
    return reduced


def _rounded(value: Any, exact: int) -> Any:
    """Integers beyond `exact` as they come back from a float."""
    if isinstance(value, dict):
        return {key: _rounded(entry, exact) for key, entry in value.items()}
    if isinstance(value, list):
        return [_rounded(item, exact) for item in value]
    is_inexact = isinstance(value, int) and not -exact <= value < exact and abs(value) < _LARGEST_FLOAT
    return float(value) if is_inexact else value
