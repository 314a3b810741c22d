# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The Secrets in which Helm keeps a release, one for each revision."""

from __future__ import annotations

import base64
import gzip
import json
import os
import zlib
from contextlib import suppress
from typing import Any

from ..._client.discovery import SECRETS
from ..._client.errors import Conflict, Forbidden, Unreadable
from ..._client.objects import Object, dig, key_of, labels_of, uid_of
from ..._client.reader import Selection
from ..._errors import InputError, SlipwayError
from ..model.marks import RELEASE_LABEL
from ..plan.steps.flow import Plan
from ..plan.steps.writes import Delete, Deletion, Implied, MergePatch, Put
from ..run import Run

DEPLOYED, FAILED, UNINSTALLED = "deployed", "failed", "uninstalled"
#: Helm copies labels to the revisions that it adds. So one is ours only if this label has its own number.
_NUMBER_LABEL = "slipway.dev/revision"
#: A digest of the chart and its values. Whoever can read it can read those too.
INPUT_LABEL = "slipway.dev/input"
#: A digest of which objects the revision has, and which of them helm is told to keep.
OWNED_OBJECTS_LABEL = "slipway.dev/holdings"
#: The field manager of all that we write to a release's Secrets.
MANAGER = "slipway"
_LARGEST = 2**20
_HELMS_LABELS = ("name", "owner", "status", "version", "createdAt", "modifiedAt")


class TooLarge(SlipwayError):
    """The release does not fit a Secret."""


def require_secrets_as_driver() -> None:
    """A release in another store would go unseen, and the user's helm would not see ours."""
    driver = os.environ.get("HELM_DRIVER", "")
    if driver not in ("", "secret", "secrets"):
        raise InputError(
            f"HELM_DRIVER is {driver}, but Slipway reads and stores Helm releases only in Secrets. Unset it for this "
            "task. If that store has the release already, also set `adopt: true`, and stop using helm with that store"
        )


def number_of(secret: Object) -> int:
    return int(labels_of(secret)["version"])


def status_of(secret: Object) -> str:
    return labels_of(secret).get("status", "")


def platform_of(secret: Object) -> str | None:
    """The platform that stored this very revision."""
    labels = labels_of(secret)
    return labels.get(RELEASE_LABEL) if labels.get(_NUMBER_LABEL) == labels["version"] else None


class Storage:
    """One release's revisions."""

    def __init__(self, run: Run, namespace: str, name: str) -> None:
        self._run, self.namespace, self.name = run, namespace, name
        #: The metadata of those that Helm sees, the oldest first.
        self.secrets: list[Object] = []
        self.next_number = 1
        #: Why they could not be listed.
        self.refusal: Forbidden | None = None
        self._read: dict[str, dict[str, Any]] = {}

    @property
    def is_unreadable(self) -> bool:
        """The account may plan without seeing the release."""
        return isinstance(self.refusal, Unreadable)

    def look(self) -> None:
        selection = Selection(self.namespace, labels=f"owner in (helm,slipway),name={self.name}", metadata_only=True)
        try:
            found = self._run.cluster.list(SECRETS, selection, self._run.brief()).objects
        except Forbidden as error:
            self.refusal = error
            return
        found = sorted((secret for secret in found if labels_of(secret).get("version", "").isdecimal()), key=number_of)
        self.secrets = [secret for secret in found if labels_of(secret)["owner"] == "helm"]
        self.next_number = number_of(found[-1]) + 1 if found else 1

    def older_than(self, number: int) -> list[Object]:
        return [secret for secret in self.secrets if number_of(secret) < number]

    def read(self, secret: Object) -> dict[str, Any]:
        """The release in this Secret. Empty if the Secret is damaged, or has gone."""
        if uid_of(secret) not in self._read:
            self._read[uid_of(secret)] = _decoded(self._whole(secret))
        return self._read[uid_of(secret)]

    def write(self, release: dict[str, Any], digests: dict[str, str], over: Object | None) -> Plan[Object]:
        """Add a revision, or write it `over` an earlier one."""
        run, number = self._run, number_of(over) if over else self.next_number
        labels = {"name": self.name, "owner": "helm", "status": release["info"]["status"], "version": str(number)}
        labels |= {**self._users_labels(), RELEASE_LABEL: run.name, _NUMBER_LABEL: str(number), **digests}
        metadata = {"name": f"sh.helm.release.v1.{self.name}.v{number}", "namespace": self.namespace, "labels": labels}
        body = {"apiVersion": "v1", "kind": "Secret", "type": "helm.sh/release.v1", "metadata": metadata}
        body["data"] = data = _encoded({**release, "version": number})
        try:
            written: Object = yield Put(
                Implied.BY_THE_RELEASE, SECRETS, body, "update" if over else "create", run.brief()
            )
        except Conflict:
            if (found := self._whole(body)) and found["data"] == data:  # the answer to our first try was lost
                return found
            raise
        if self._is_uninstalled and (uninstalled := self.read(self.secrets[-1])):
            yield self.amend(self.secrets[-1], info={**uninstalled["info"], "status": "superseded"})
        return written

    def supersede(self, newest: int) -> Plan[None]:
        """One revision is deployed, and none stays pending, which would block every later `helm upgrade`."""
        for secret in self.older_than(newest):
            status = "superseded" if status_of(secret) == DEPLOYED else FAILED
            if (status == "superseded" or "pending" in status_of(secret)) and (release := self.read(secret)):
                yield self.amend(secret, info={**release["info"], "status": status})

    def amend(self, secret: Object, **changes: Any) -> MergePatch:
        release = self._read[uid_of(secret)] = {**self.read(secret), **changes}
        patch = {"metadata": {"labels": {"status": release["info"]["status"]}}, "data": _encoded(release)}
        return MergePatch(Implied.BY_THE_RELEASE, secret, patch, self._run.brief(), MANAGER)

    def trim(self, component: str, newest: int, most: int) -> Delete:
        """The step that deletes the oldest revisions, so that `most` are left."""
        surplus = [secret for secret in self.older_than(newest)[: 1 - most] if status_of(secret) != DEPLOYED]
        deletions = [Deletion(secret, Implied.BY_THE_RELEASE) for secret in surplus]
        return Delete(component, deletions, self._run.brief(), waits=False)

    @property
    def _is_uninstalled(self) -> bool:
        """`helm uninstall --keep-history` has left its revisions."""
        return bool(self.secrets) and status_of(self.secrets[-1]) == UNINSTALLED

    def _users_labels(self) -> dict[str, str]:
        """What `helm --labels` has set passes from each revision to the next."""
        if not self.secrets or self._is_uninstalled:
            return {}
        return {name: value for name, value in labels_of(self.secrets[-1]).items() if name not in _HELMS_LABELS}

    def _whole(self, secret: Object) -> Object | None:
        return self._run.cluster.get(SECRETS, self.namespace, key_of(secret).name, self._run.brief())


def _encoded(release: dict[str, Any]) -> dict[str, str]:
    inner = base64.b64encode(gzip.compress(json.dumps(release).encode(), 6, mtime=0))
    if len(inner) > _LARGEST:
        raise TooLarge(f"it takes {len(inner) // 1024} KiB, and a Secret holds {_LARGEST // 1024}")
    return {"release": base64.b64encode(inner).decode()}


def _decoded(secret: Object | None) -> dict[str, Any]:
    with suppress(ValueError, OSError, EOFError, zlib.error):
        return dict(
            json.loads(gzip.decompress(base64.b64decode(base64.b64decode(dig(secret, "data", "release") or ""))))
        )
    return {}
