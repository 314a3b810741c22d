# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""How far a record is believed. Whoever may write in its namespace can make it say anything."""

from __future__ import annotations

from contextlib import suppress

from ..._client.deadline import Deadline
from ..._client.discovery import NAMESPACES, Resource
from ..._client.errors import Forbidden, Unreadable
from ..._client.objects import Object, key_of, labels_of
from ..._errors import InputError
from ..._waiting.kinds import resource_or_none
from ..model import marks
from ..run import Run

#: A POST to these API groups only asks a question and stores nothing, so it does not count as a write.
_QUESTIONS = ("authorization.k8s.io", "authentication.k8s.io")


class Trust:
    """A record that a search has found outside kube-system holds only for its own namespace.

    Elsewhere an object's own marks must show that it is the platform's, since the record's writers cannot forge those.
    """

    def __init__(self, run: Run, home: str, is_confined: bool) -> None:
        self._run = run
        self.home = home
        self.is_confined = is_confined
        self._own_namespaces: dict[str, bool] = {home: True}
        self.refusal = (
            f"only the record in {home} says that it belongs to this platform, and whoever may write there can forge "
            f"that. To trust that record, set `{run.action}_record_namespace: {home}`"
        )

    def reaches(self, live: Object) -> bool:
        """Whether the run may delete this object. One that the platform has merely written to is not its own."""
        return not self.is_confined or self._is_marked(live) or self._is_own_namespace(key_of(live).namespace)

    def require(self, resource: Resource, namespace: str | None, name: str | None, deadline: Deadline) -> None:
        """Raises unless the run may touch this object. The client calls it before each write."""
        if resource.group not in _QUESTIONS and not self._reaches(resource, namespace, name, deadline):
            raise InputError(f"{resource.describe(namespace, name)} was not touched, because {self.refusal}")

    def reaches_named(self, api_version: str, kind: str, namespace: str, name: str) -> bool:
        run = self._run
        resource = resource_or_none(run.cluster, api_version, kind, run.brief())
        return self._reaches(resource, namespace, name, run.brief()) if resource else self._is_own_namespace(namespace)

    def _reaches(self, resource: Resource, namespace: str | None, name: str | None, deadline: Deadline) -> bool:
        if resource.namespaced and self._is_own_namespace(namespace or ""):
            return True
        try:
            live = name and self._run.cluster.get(resource, namespace, name, deadline, metadata_only=True)
        except Unreadable:
            return True
        except Forbidden:
            return False
        if not live:
            return False
        return self._is_marked(live) or marks.was_applied_by(live, self._run.name)

    def _is_marked(self, live: Object) -> bool:
        platform, labels = self._run.name, labels_of(live)
        is_bookkeeping = platform in (labels.get(marks.RELEASE_LABEL), labels.get(marks.HISTORY_LABEL))
        return is_bookkeeping or (marks.is_stamped(live, platform) and marks.was_applied_by(live, platform))

    def _is_own_namespace(self, name: str) -> bool:
        if name and name not in self._own_namespaces:
            found = None
            with suppress(Forbidden):
                found = self._run.cluster.get(NAMESPACES, None, name, self._run.brief(), metadata_only=True)
            self._own_namespaces[name] = bool(found and marks.is_stamped(found, self._run.name))
        return self._own_namespaces.get(name, False)
