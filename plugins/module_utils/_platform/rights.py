# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Asks the server what this account may do."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from .._client.discovery import Resource
from .run import Run

_REVIEWS = Resource("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews", False)


class Right(NamedTuple):
    """Something that the account must be allowed to do."""

    verb: str
    resource: Resource
    namespace: str
    name: str = ""
    subresource: str = ""

    @property
    def subject(self) -> str:
        """As RBAC names it."""
        plural = "/".join(filter(None, (self.resource.plural, self.subresource)))
        return replace(self.resource, plural=plural).describe(self.namespace)


def is_allowed(run: Run, right: Right) -> bool:
    resource = right.resource
    attributes = {"verb": right.verb, "group": resource.group, "resource": resource.plural, "name": right.name}
    # The server asks about a Namespace as if it were inside itself.
    namespace = right.name if resource.kind == "Namespace" else right.namespace
    spec = {"resourceAttributes": {**attributes, "namespace": namespace, "subresource": right.subresource}}
    review = {"apiVersion": _REVIEWS.api_version, "kind": _REVIEWS.kind, "spec": spec}
    return bool(run.cluster.create(_REVIEWS, review, run.brief(), dry_run=True)["status"]["allowed"])
