# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Decide whether an object is ready: the checks that every kind shares, then the rule for its kind."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from . import openshift, trial
from .context import Context
from .custom import custom_resource, depends_on_crd
from .override import Override
from .status import Object, dig, group_of, holding, mapping, number, staleness, text
from .verdict import State, Verdict, failed, progressing, ready

Rule = Callable[[Object, Context], Verdict]
#: The rule for each kind that has its own, by API group and kind.
Rules = Mapping[tuple[str, str], Rule]

# Listed one by one, because CRDs live under k8s.io too: gateway.networking, snapshot.storage.
_BUILT_IN_GROUPS = frozenset(
    f"{name}.k8s.io"
    for name in (
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "authentication",
        "authorization",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "internal.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
        "storagemigration",
    )
)


def judge_by(rules: Rules, obj: Object, context: Context | None = None, override: Override | None = None) -> Verdict:
    override = override or Override()
    if override.ignore_generation:
        obj = {**obj, "metadata": {**mapping(obj, "metadata"), "generation": None}}
    if verdict := _not_current(obj):
        return verdict
    if override.fail_condition and (failure := override.fail_condition.met_by(obj)):
        return failed(failure.detail)
    rule = _rule_for(rules, obj)
    usual = _reconciliation(obj) or rule(obj, context or Context())
    if rule is trial.trial and trial.has_bounds(override):
        return trial.within_bounds(obj, usual, override)
    if override.metrics:
        return failed("`metrics` is only for the Trials of kubeflow.org")
    return _overridden(obj, usual, override)


def _overridden(obj: Object, usual: Verdict, override: Override) -> Verdict:
    """The user's test decides, but a failure or trouble that the kind's rule sees still counts."""
    asked = override.judge(obj)
    if asked is None:
        return usual
    if asked.state is State.READY:
        return asked
    # A Job is known to have failed a moment before it has the condition of that name.
    if usual.state is State.FAILED and not (override.condition and override.condition.type == "Failed"):
        return usual
    return progressing(f"{asked.message}; {usual.message}", troubled=True) if usual.troubled else asked


def needs_crd_by(rules: Rules, obj: Object) -> bool:
    """Whether the object's CRD could change its verdict as it stands."""
    if _rule_for(rules, obj) is not custom_resource or _not_current(obj) or _reconciliation(obj):
        return False
    return depends_on_crd(obj)


def is_built_in(group: str) -> bool:
    return group in _BUILT_IN_GROUPS or "." not in group  # a CRD's group must hold a dot


def _not_current(obj: Object) -> Verdict | None:
    if dig(obj, "metadata", "deletionTimestamp"):
        finalizers = dig(obj, "metadata", "finalizers")
        names = text(", ".join(map(str, finalizers))) if isinstance(finalizers, list) else ""
        return Verdict(State.TERMINATING, f"being deleted, held by {names}" if names else "being deleted")
    stale = staleness(obj, number(obj, "status", "observedGeneration"), "the status")
    return progressing(stale) if stale else None


def _reconciliation(obj: Object) -> Verdict | None:
    found = holding(obj, "Reconciling", "Stalled")
    if found is None:
        return None
    return failed(found.detail) if found.type.lower() == "stalled" else progressing(found.detail)


def _rule_for(rules: Rules, obj: Object) -> Rule:
    group = group_of(obj)
    # Without an apiVersion nothing says that the kind is built in.
    built_in = is_built_in(group) and bool(obj.get("apiVersion"))
    kind = (group, text(obj, "kind"))
    return rules.get(kind, _exists if built_in or kind in openshift.READY_ON_EXISTENCE else custom_resource)


def _exists(obj: Object, context: Context) -> Verdict:
    return ready("exists")
