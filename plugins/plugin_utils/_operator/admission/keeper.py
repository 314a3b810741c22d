# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Keeps the Secret, the certificate in use and each `caBundle` in step.

Every replica runs this, without an election, because none can serve before it has a certificate. Each write names
the version that it was decided on, so the API server picks one winner and the others follow it.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from datetime import datetime, timezone

from ....module_utils._client.deadline import Deadline
from ....module_utils._client.discovery import SECRETS, Resource
from ....module_utils._client.errors import ApiError
from ....module_utils._client.objects import Object, dig, labels_of
from ....module_utils._client.reader import Selection
from ....module_utils._errors import SlipwayError
from ....module_utils._webhooks.anchor import OPERATOR_NAME
from ....module_utils._webhooks.kinds import CONFIGURATIONS
from ..manager.controller import Controller, Name
from ..manager.scope import Scope
from .certificates import Identity
from .keyring import Keyring, Schedule, advance, read_keyring

SERVICE_NAME = f"{OPERATOR_NAME}-admission"
SECRET_NAME = f"{SERVICE_NAME}-tls"
_FORMAT_LABEL, _FORMAT = "slipway.dev/keyring", "v1"
_SELF_REVIEWS = Resource("authentication.k8s.io/v1", "SelfSubjectReview", "selfsubjectreviews", False)


class Keeper:
    def __init__(
        self,
        scope: Scope,
        controller: Controller,
        namespace: str,
        schedule: Schedule,
        present: Callable[[Identity], None],
    ) -> None:
        self.serving: Identity | None = None
        self.fault = ""
        self._controller = controller
        self._cluster = controller.cluster
        self._namespace = namespace
        self._host = f"{SERVICE_NAME}.{namespace}.svc"
        self._schedule = schedule
        self._present = present
        self._trusted: tuple[Keyring, float] | None = None
        name = (namespace, SECRET_NAME)
        wake = controller.enqueuer(lambda obj: name)
        scope.watch(SECRETS, Selection(*name, metadata_only=True), listener=wake)
        for resource in CONFIGURATIONS:
            scope.watch(resource, Selection(name=OPERATOR_NAME, metadata_only=True), listener=wake)
        controller.enqueue(name)

    def reconcile(self, name: Name, deadline: Deadline) -> float:
        try:
            return self._step(deadline)
        except SlipwayError as error:
            self.fault = str(error)
            raise

    def _step(self, deadline: Deadline) -> float:
        # Read these before the Secret. If another replica publishes a newer keyring meanwhile, our patch conflicts.
        found = [(resource, self._cluster.get(resource, None, OPERATOR_NAME, deadline)) for resource in CONFIGURATIONS]
        configurations = [(resource, obj) for resource, obj in found if obj]
        secret = self._cluster.get(SECRETS, self._namespace, SECRET_NAME, deadline)
        if secret and (version := labels_of(secret).get(_FORMAT_LABEL, _FORMAT)) != _FORMAT:
            raise SlipwayError(f"the Secret {SECRET_NAME} has the unknown format {version}; delete it to start afresh")
        stored = read_keyring(secret) if secret else None
        if stored and any(self._bundle_patch(obj, stored) for resource, obj in configurations):
            self._trusted = None
        now = datetime.fromtimestamp(self._cluster.transport.server_time(), timezone.utc)
        keyring = advance(stored, self.serving, self._host, now, self._trusted_for(stored), self._schedule)
        if keyring != stored:
            self._save(keyring, secret, deadline)
        if keyring.current != self.serving:
            self._present(keyring.current)
            self.serving = keyring.current
            self._controller.log.info("serving a certificate", extra={"until": self.serving.expiry_for(self._host)})
        for resource, obj in configurations:
            if patch := self._bundle_patch(obj, keyring):
                self._cluster.patch(resource, None, OPERATOR_NAME, patch, deadline, manager=OPERATOR_NAME)
        if self._trusted is None or self._trusted[0] != keyring:
            self._trusted = (keyring, time.monotonic())
        return self._schedule.next_look(keyring, self._trusted_for(keyring))

    def _trusted_for(self, keyring: Keyring | None) -> float:
        """By this replica's own clock, so that neither clock skew nor a restart can cut a wait short."""
        return time.monotonic() - self._trusted[1] if self._trusted and self._trusted[0] == keyring else 0.0

    def _bundle_patch(self, configuration: Object, keyring: Keyring) -> list[Object]:
        changes = [
            {"op": "add", "path": f"/webhooks/{index}/clientConfig/caBundle", "value": keyring.ca_bundle}
            for index, webhook in enumerate(configuration.get("webhooks") or [])
            if self._is_ours(webhook["clientConfig"]) and webhook["clientConfig"].get("caBundle") != keyring.ca_bundle
        ]
        version = configuration["metadata"]["resourceVersion"]
        return [{"op": "replace", "path": "/metadata/resourceVersion", "value": version}, *changes] if changes else []

    def _is_ours(self, client: Object) -> bool:
        return (dig(client, "service", "namespace"), dig(client, "service", "name")) == (self._namespace, SERVICE_NAME)

    def _save(self, keyring: Keyring, secret: Object | None, deadline: Deadline) -> None:
        if secret:
            self._cluster.update(SECRETS, {**secret, "data": keyring.data}, deadline, manager=OPERATOR_NAME)
            return
        metadata = {
            "name": SECRET_NAME,
            "namespace": self._namespace,
            "labels": {_FORMAT_LABEL: _FORMAT},
            "ownerReferences": self._own_account(deadline),
        }
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": keyring.data}
        self._cluster.create(SECRETS, secret, deadline, manager=OPERATOR_NAME)

    def _own_account(self, deadline: Deadline) -> list[Object]:
        """The Secret's owner. The account lives as long as the installation, whereas the Deployment may be replaced."""
        question = {"apiVersion": _SELF_REVIEWS.api_version, "kind": _SELF_REVIEWS.kind}
        try:
            user = dig(self._cluster.create(_SELF_REVIEWS, question, deadline), "status", "userInfo") or {}
        except ApiError:
            return []
        prefix, _colon, name = user.get("username", "").rpartition(":")
        if prefix != f"system:serviceaccount:{self._namespace}" or not user.get("uid"):
            return []
        return [{"apiVersion": "v1", "kind": "ServiceAccount", "name": name, "uid": user["uid"]}]
