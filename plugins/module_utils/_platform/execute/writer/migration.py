# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Stores the instances of a CRD again, so that an old version can be dropped."""

from __future__ import annotations

import base64
import hashlib
from contextlib import suppress

from ...._client.cluster import Cluster
from ...._client.deadline import Deadline
from ...._client.discovery import CRDS, Resource
from ...._client.errors import ApiError, NotFound, NotServed
from ...._client.objects import Object, key_of
from ...._client.reader import Selection
from ...._errors import SlipwayError
from ...model.schemas import storage_version, versions_of
from ...plan.crds import resource_of
from ...plan.steps.writes import Migrate
from ...run import Run

# Nothing tells when every API server has taken on the new storage version.
_SETTLING_SECONDS = 2.0


def migrate(run: Run, cluster: Cluster, step: Migrate) -> Object:
    _store_again(run, cluster, step.crd, step.deadline)
    status, name = {"status": {"storedVersions": [step.version]}}, key_of(step.crd).name
    return cluster.patch(CRDS, None, name, status, step.deadline, subresource="status", manager=run.manager)


def _store_again(run: Run, cluster: Cluster, crd: Object, deadline: Deadline) -> None:
    """An empty patch stores an object in the storage version. A second pass catches what a lagging server wrote."""
    served = [name for name, version in versions_of(crd).items() if version["served"]]
    if not served:
        raise SlipwayError("it serves no version, so its instances cannot be migrated")
    resource = resource_of(crd, storage_version(crd) if storage_version(crd) in served else served[0])
    while not _is_stored_as(run, resource, storage_version(crd), deadline):
        if deadline.expired:
            raise SlipwayError(f"the server has not taken on {storage_version(crd)} as its storage version")
        deadline.pause(0.1)

    def rewrite(obj: Object) -> None:
        key = key_of(obj)
        try:
            cluster.patch(resource, key.namespace, key.name, {}, deadline, manager=run.manager)
        except NotFound:
            return
        except ApiError as error:
            raise SlipwayError(f"{key} could not be migrated, so the old version stays: {error}") from error

    def listed() -> list[Object]:
        return run.cluster.list(resource, Selection(metadata_only=True), deadline).objects

    run.each(rewrite, listed())
    deadline.pause(_SETTLING_SECONDS)
    run.each(rewrite, listed())


def _is_stored_as(run: Run, resource: Resource, version: str, deadline: Deadline) -> bool:
    """Discovery gives the storage version as a hash."""
    digest = hashlib.sha256(f"{resource.group}/{version}/{resource.kind}".encode()).digest()
    with suppress(NotFound, NotServed):
        listed = run.cluster.read(f"/apis/{resource.api_version}", deadline)["resources"]
        return any(it.get("storageVersionHash") == base64.b64encode(digest[:8]).decode() for it in listed)
    return False
