# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The table of readiness rules. Every entry point judges by this table, and by no part of it.

It needs no cluster. `waits.py` adds what some kinds need during a wait.
"""

from __future__ import annotations

from typing import Any

from .._argocd.rules.table import ARGOCD_RULES
from .._errors import InputError
from .._readiness.context import Context
from .._readiness.override import Override
from .._readiness.rules import Rules, judge_by
from .._readiness.standard import STANDARD_RULES
from .._readiness.status import Object, dig
from .._readiness.verdict import Verdict

RULES: Rules = {**STANDARD_RULES, **ARGOCD_RULES}


def judge(obj: Object, context: Context | None = None, override: Override | None = None) -> Verdict:
    return judge_by(RULES, obj, context, override)


def judge_given(obj: Any, crd: Any = None) -> Verdict:
    """Judge what a playbook hands to the filter or the test, which may not be an object at all."""
    if not dig(obj, "apiVersion") or not dig(obj, "kind"):
        raise InputError(
            "expected one Kubernetes object, with apiVersion and kind; "
            "from a task's result, pass `resource` or one item of `resources`"
        )
    if crd and not isinstance(dig(crd, "spec", "versions"), list):
        raise InputError("`crd` must be a CustomResourceDefinition, with spec.versions")
    return judge(obj, Context(crd=crd or None))
