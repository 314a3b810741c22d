# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Drops a version of a CRD in which instances may be stored, by first storing each in the new version."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from ...._client.deadline import Deadline
from ...._client.discovery import CRDS, Resource
from ...._client.errors import ApiError, NotFound, NotServed
from ...._client.objects import Object, key_of
from ...._client.reader import Selection
from ...._errors import SlipwayError
from ...execute.executor import Executor
from ...model import fields
from ...model.schemas import storage_version, versions_of
from ...run import Run
from ..change import Action, Change, ObjectChange
from ..crds import resource_of

_VERSIONS = ("spec", "versions")
# Nothing tells when every API server has taken on the new storage version.
_SETTLING_SECONDS = 2.0


def drop_versions(
    executor: Executor,
    change: ObjectChange,
    dropped: tuple[str, ...],
    update: Callable[[ObjectChange, Object], ObjectChange],
    deadline: Deadline,
) -> ObjectChange:
    """`update` applies a manifest. A kill leaves both versions in place, and the next run starts over."""
    body, run, name = change.desired.body, executor.run, change.key.name
    old = [{**versions_of(change.existing)[version], "storage": False} for version in dropped]
    words = f"migrate the instances of {name} from {', '.join(dropped)} to {storage_version(body)}"
    migration = Change(change.component, Action.RUN, None, words=words, irreversible="the instances are rewritten")
    both = update(change, fields.with_value(body, _VERSIONS, [*body["spec"]["versions"], *old]))

    def migrate() -> ObjectChange:
        executor.announce(change.component, words)
        _store_again(run, both.existing, deadline)
        status = {"status": {"storedVersions": [storage_version(body)]}}
        live = run.cluster.patch(CRDS, None, name, status, deadline, subresource="status", manager=run.manager)
        return update(replace(change, live=live), body)

    if done := executor.perform(migration, migrate):
        return done
    rest = [version for version in both.existing["spec"]["versions"] if version["name"] not in dropped]
    return replace(both, action=Action.UPDATE, after=fields.with_value(both.existing, _VERSIONS, rest))


def _store_again(run: Run, crd: Object, deadline: Deadline) -> None:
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
            run.cluster.patch(resource, key.namespace, key.name, {}, deadline, manager=run.manager)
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
