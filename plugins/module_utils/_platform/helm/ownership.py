# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Whether a component may store the Helm release of its name: whose release that is, and who wrote it last."""

from __future__ import annotations

from functools import cached_property
from typing import Any

from ..._client.objects import Object, labels_of, uid_of
from ..._errors import InputError
from ..._manifests.reader import Document
from ..._values import parse_boolean
from ..model.component import Component
from ..model.marks import RELEASE_LABEL
from ..run import Run
from ..store.format import Record
from .manifest import parse_release
from .release_names import release_name
from .state import Phase, chart_of
from .storage import DEPLOYED, FAILED, Storage, platform_of, status_of


def stores_release(component: Component, is_protected: bool) -> bool:
    """Whether the platform file wants a Helm release for this component."""
    asked = component.given["helm"].get("store_release")
    return not (is_protected or component.handover) if asked is None else parse_boolean(asked, "helm: store_release")


class ReleaseOwnership:
    """What Helm's storage shows before the first write. Raises for somebody else's release that is not adopted."""

    def __init__(self, run: Run, record: Record, component: Component, is_protected: bool) -> None:
        state, asked = chart_of(record, component.name), component.given["helm"].get("store_release")
        self.name, self.namespace = release_name(component), component.namespace or record.default_namespace
        self.storage, self._run = Storage(run, self.namespace, self.name), run
        #: The component says `store_release: true`.
        self.is_asked_for = asked is not None and parse_boolean(asked, "helm: store_release")
        #: Whether a change stores a revision, and why not if it should.
        self.stores = stores_release(component, is_protected)
        self.obstacle = ""
        is_known = bool(state.installed or state.marked)
        if self.stores or state.marked or not (is_known or component.handover):
            self.storage.look()
        if self.storage.refusal and not self.storage.is_unreadable and component.adopt and not is_known:
            raise self.storage.refusal
        secrets = self.storage.secrets
        #: The Secret of the latest revision, unless the release has been uninstalled.
        self.latest: Object | None = secrets[-1] if secrets and status_of(secrets[-1]) != "uninstalled" else None
        if self.storage.refusal:
            self.go_without(str(self.storage.refusal))
        elif self.latest and not (component.adopt or self._is_ours(self.latest, state.uid or "", is_known)):
            if not (is_known or component.handover or platform_of(self.latest)):
                raise InputError(
                    f"Helm has a release {self.name} in {self.namespace}. To take it over, set `adopt: true`"
                )
            self.go_without("there is another release of that name. To take it over, set `adopt: true`")
        #: Its objects get Helm's marks. That does not depend on rights, so that any account plans the same objects.
        self.marks: bool = self.stores or bool(self.obstacle and self.storage.refusal)
        #: The release was there before the record knew the chart.
        self.is_taken_over = bool(self.latest) and state.phase is Phase.UNKNOWN
        # Our own failed tries do not hide what helm did before them.
        counted = (secret for secret in reversed(secrets) if not (self.is_own(secret) and status_of(secret) == FAILED))
        last = next(counted, None) if self.latest else None
        #: The latest revision, if helm itself has written it.
        self.revision_by_helm: Object | None = last if last and not self.is_own(last) else None
        #: Somebody has run helm since we last deployed the release.
        self.has_drifted = bool(self.revision_by_helm and state.revision)

    def is_own(self, secret: Object) -> bool:
        return platform_of(secret) == self._run.name

    @cached_property
    def last_release(self) -> dict[str, Any]:
        return self.storage.read(self.latest) if self.latest else {}

    @cached_property
    def last_documents(self) -> list[Document]:
        return self._documents_of(self.last_release)

    @cached_property
    def installed_documents(self) -> list[Document]:
        """The objects of the last deployed revision and of the failed ones after it, any of which may exist."""
        secrets = self.storage.secrets
        start = max((index for index, secret in enumerate(secrets) if status_of(secret) == DEPLOYED), default=0)
        return [document for secret in secrets[start:] for document in self._documents_of(self.storage.read(secret))]

    @cached_property
    def own_documents(self) -> list[Document]:
        """The objects of the last revision that we stored."""
        own = next((secret for secret in reversed(self.storage.secrets) if self.is_own(secret)), None)
        return self._documents_of(self.storage.read(own)) if own else []

    def _documents_of(self, release: dict[str, Any]) -> list[Document]:
        documents = parse_release(release, {}).documents
        for document in documents:
            self._run.redactor.add_secret(document.body)
        return documents

    def _is_ours(self, latest: Object, uid: str, is_known: bool) -> bool:
        """A release that we have let go, and that helm has upgraded since, is Helm's."""
        has_our_label = labels_of(latest).get(RELEASE_LABEL) == self._run.name
        is_continued = has_our_label or any(uid_of(secret) == uid for secret in self.storage.secrets)
        return self.is_own(latest) or (is_known and is_continued)

    def stop_storing(self, reason: str) -> None:
        """The release that is there would tell helm something untrue from now on, so it is retired."""
        if self.stores:
            self.obstacle = reason
        self.stores = False

    def go_without(self, reason: str) -> None:
        """From now on the component acts as if it had no release, and leaves the one that is there alone."""
        self.obstacle = reason if self.stores else ""
        self.stores = False
        self.latest, self.storage.secrets = None, []
        self.revision_by_helm, self.has_drifted, self.is_taken_over, self.marks = None, False, False, False
