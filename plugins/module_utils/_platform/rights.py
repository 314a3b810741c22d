# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Asks the server what this account may do."""

from __future__ import annotations

from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from .._client.discovery import Resource
from .._client.errors import Forbidden
from .parallel import in_background
from .run import Run

_REVIEWS = Resource("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews", False)


_ANYTHING = Resource("*/*", "", "*", False)


class Right(NamedTuple):
    """Something that the account must be allowed to do."""

    verb: str
    resource: Resource
    namespace: str
    name: str = ""
    subresource: str = ""

    @property
    def subject(self) -> str:
        """The resource and its namespace, as RBAC names them."""
        plural = "/".join(filter(None, (self.resource.plural, self.subresource)))
        return replace(self.resource, plural=plural).describe(self.namespace)


def is_allowed(run: Run, right: Right) -> bool:
    resource = right.resource
    attributes = {"verb": right.verb, "group": resource.group, "resource": resource.plural, "name": right.name}
    # The server asks about a Namespace as if it were inside itself.
    namespace = right.name if resource.kind == "Namespace" else right.namespace
    spec = {"resourceAttributes": {**attributes, "namespace": namespace, "subresource": right.subresource}}
    review = {"apiVersion": _REVIEWS.api_version, "kind": _REVIEWS.kind, "spec": spec}
    return bool(run.dry_runs.create(_REVIEWS, review, run.brief())["status"]["allowed"])


def may_do_anything(run: Run) -> Future[bool]:
    """The first call asks the server. For an administrator, that one answer saves all further questions."""
    return run.cached("is admin", lambda: in_background(lambda: is_allowed(run, Right("*", _ANYTHING, ""))))


def lacking_rights(run: Run, rights: Iterable[Right]) -> list[str]:
    """Returns each missing right as its verb and its subject. The list is empty if the account may not ask."""
    with suppress(Forbidden):
        if not may_do_anything(run).result():
            return [f"{right.verb} {right.subject}" for right in rights if not is_allowed(run, right)]
    return []


def require_rights(run: Run, rights: Iterable[Right], purpose: str) -> None:
    """Check before work that takes several steps, so that it does not stop halfway for lack of a right."""
    if missing := lacking_rights(run, rights):
        run.lacks_right(f"{purpose}, and this account may not {', '.join(missing)}")
