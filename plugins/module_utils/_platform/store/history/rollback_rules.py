# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a rollback does with each key of the platform file. It is pure."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..format import Record

Terms = dict[str, Any]


def _either(stored: Any, present: Any) -> Any:
    return stored or present


def _both(stored: Any, present: Any) -> Any:
    return stored and present


def _common_kinds(stored: Sequence[str] | None, present: Sequence[str] | None) -> list[str]:
    if "*" in (stored or ()):
        return list(present or ())
    allowed = {kind.lower() for kind in present or ()}
    return [kind for kind in stored or () if "*" in allowed or kind.lower() in allowed]


def _cascade(stored: str | None, present: str | None) -> str:
    return "none" if present in (None, "none") else stored or "none"


def _all_rules(stored: Any, present: Any) -> list[Any]:
    if not isinstance(stored, list):
        stored = [stored] if stored else []  # one rule may stand for a list of it
    return [*stored, *(present or [])]


#: These describe objects, their order or their readiness, and go back to the revision's values.
GO_BACK = (
    *("name", "needs", "namespace", "create_namespace", "timeout", "wait", "ready", "wait_for", "outputs"),
    *("after_ready", "restart_on_change", "webhook_owner", "helm.release"),
)
#: These have shaped the objects that the revision stores, and go back with those.
IN_OBJECTS = (
    *("components", "enabled", "state", "vars", "manifests", "definitions", "kustomize", "helm"),
    *("patches", "exclude", "image_mirrors", "helm.chart", "helm.repo", "helm.version", "helm.values"),
    *("helm.values_files", "helm.crds", "helm.plain_http", "helm.username", "helm.password", "helm.ca_cert"),
)
#: These are about the platform's own state, and stay as they are.
STAY = ("record_namespace", "cluster", "history", "on_failure", "generated")
#: These permit or forbid destruction. Each function picks the safer of the revision's value and the present one.
SAFER: dict[str, Callable[[Any, Any], Any]] = {
    "protect": _either,
    "keep": _either,
    "handover": _either,
    "before_delete": _either,
    "ignore_fields": _all_rules,
    "adopt": _both,
    "discard": _common_kinds,
    "cascade": _cascade,
    "allow_breaking": _common_kinds,
    "helm.store_release": lambda stored, present: False if present is False else stored,
    # What a later revision has replaced can be taken back only by replacing it again.
    "replace": lambda stored, present: bool(present),
    # It destroys nothing, but a problem that was accepted then or is accepted now must not block the way back.
    "ignore_problems": _all_rules,
}

#: The record has these, without any secret that they name.
_RECORDED = ("namespace", "timeout", "wait", "ready", "wait_for", "keep", "handover", "discard", "cascade")


def terms_of(record: Record, component: str, given: Mapping[str, Any]) -> Terms:
    """A component's keys for a revision. `given` is the component as it was written, as far as that is known."""
    settings = record.components[component].settings
    terms = {key: given[key] for key in (*GO_BACK, *SAFER) if key in given and key not in ("needs", "before_delete")}
    terms |= {"name": component, **{key: getattr(settings, key) for key in _RECORDED}}
    if owner := record.extension(component, "webhook_owner"):
        terms["webhook_owner"] = owner["options"]
    if settings.before_delete:
        terms["before_delete"] = given.get("before_delete") or "unknown"
    return terms


def safer_terms(stored: Terms, present: Terms) -> Terms:
    """A component's keys for a rollback: the stored ones, with the safer value for each key in SAFER."""
    terms = dict(stored)
    for key, choose in SAFER.items():
        section, _dot, name = key.rpartition(".")
        if section in stored:
            value = choose(stored[section].get(name), present.get(section, {}).get(name))
            terms[section] = {**stored[section], name: value} if value is not None else stored[section]
        elif not section and key != "protect":
            terms[key] = choose(stored.get(key), present.get(key))
    return {key: value for key, value in terms.items() if value is not None}
