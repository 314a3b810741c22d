# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""How Applications appear in results."""

from __future__ import annotations

import json
import re

from .._client.objects import Object, dig, key_of
from .._readiness.rules import judge_by
from .._readiness.verdict import State
from .._redaction import Redactor
from .changes import cascade_of
from .rules.agent import trimmed
from .rules.application import errors, project_of, revisions, warnings
from .rules.table import ARGOCD_RULES

# A password, or a token in place of the user's name. A short name alone, as in Azure's URLs, is no secret.
_CREDENTIAL = re.compile(r"(?<=://)(?:[^/@:\s]*:([^/@\s]+)|([^/@:\s]{20,}))(?=@)")
_REPOSITORY_URL = re.compile(r'"repoURL\\?": ?\\?"([^"]+)')  # also escaped, in kubectl's copy of the object


def learn_credentials(obj: Object, redactor: Redactor) -> bool:
    """Whether any were written into a repository's URL. Argo CD quotes that, and keeps old ones in its history."""
    urls = set(_REPOSITORY_URL.findall(json.dumps(obj, ensure_ascii=False, default=str)))
    secrets = [password or token for url in urls for password, token in _CREDENTIAL.findall(url)]
    redactor.add(*secrets)
    return bool(secrets)


def presentable(obj: Object, redactor: Redactor) -> Object:
    shown = trimmed(obj)
    return dict(redactor.everywhere(shown)) if learn_credentials(obj, redactor) else shown


def summarise(obj: Object) -> Object:
    key, verdict, at = key_of(obj), judge_by(ARGOCD_RULES, obj), revisions(obj)
    return {
        "name": key.name,
        "namespace": key.namespace,
        "project": project_of(obj),
        "sync": status_of(obj, "sync"),
        "health": status_of(obj, "health"),
        "revision": at[0] if at else None,
        "revisions": at,
        "errors": errors(obj),
        "warning_conditions": warnings(obj),
        "operation_phase": dig(obj, "status", "operationState", "phase"),
        "cascade": cascade_of(obj),
        "ready": verdict.state is State.READY,
        "state": verdict.state.value,
        "message": verdict.message,
    }


def status_of(obj: Object, part: str) -> str:
    return str(dig(obj, "status", part, "status") or "Unknown")
