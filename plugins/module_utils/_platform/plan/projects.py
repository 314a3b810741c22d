# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""OpenShift's projects, which a tenant requests because it may not create a Namespace."""

from __future__ import annotations

from ..._client.deadline import Deadline
from ..._client.discovery import NAMESPACES, Resource
from ..._client.errors import Forbidden
from ..._client.objects import Object
from ..rights import Right, is_allowed
from ..run import Run

NOTE = "requested as a project, which teardown will leave"
REQUESTS = Resource("project.openshift.io/v1", "ProjectRequest", "projectrequests", False)


def must_request(run: Run, namespace: str) -> bool:
    """Whether this account can get the Namespace only as a project. It is refused all reads in there until then."""
    return run.cached("is a tenant", lambda: _is_tenant(run)) and read_namespace(run, namespace, run.brief()) is None


def _is_tenant(run: Run) -> bool:
    try:
        may_request = REQUESTS.group in run.served_groups() and is_allowed(run, Right("create", REQUESTS, ""))
        return may_request and not is_allowed(run, Right("create", NAMESPACES, ""))
    except Forbidden:
        return False


def read_namespace(run: Run, name: str, deadline: Deadline) -> Object | None:
    try:
        return run.cluster.get(NAMESPACES, None, name, deadline)
    except Forbidden:
        return None
