# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What an argocd-agent hub may not do, and what it must hear from the agent first."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable

from .._client.deadline import Deadline
from .._client.errors import Forbidden, KindMissing, NotServed
from .._client.objects import Object, annotations_of, is_terminating, key_of
from .._client.reader import ClusterReader, Selection
from .._errors import InputError, SlipwayError
from .changes import cascade_of, with_refresh
from .feed import await_each
from .kinds import APPLICATIONS
from .rules.agent import has_hub_marks, is_mirror, is_relayed, names_agent
from .rules.application import REFRESH
from .writing import Editor, refresh_stamp


def refuse_mirror(app: Object) -> None:
    """The hub would undo a change to a mirror. Deleting one may delete the agent's Application and its workloads."""
    if is_mirror(app):
        raise _refusal(app)


def refuse_autonomous(cluster: ClusterReader, apps: Iterable[Object], deadline: Deadline) -> None:
    """An autonomous agent ignores what is created for it. Only the mirrors in its namespace show its mode."""
    for namespace, app in {key_of(app).namespace: app for app in apps if names_agent(app)}.items():
        with contextlib.suppress(Forbidden, KindMissing, NotServed):
            listed = cluster.list(APPLICATIONS, Selection(namespace, metadata_only=True), deadline).objects
            name = next((obj["metadata"]["name"] for obj in listed if has_hub_marks(obj)), None)
            if name and is_mirror(cluster.get(APPLICATIONS, namespace, name, deadline) or {}):
                raise _refusal(app)


def needs_acknowledgement(app: Object) -> bool:
    """Whether the agent must confirm that it has our changes before the Application is deleted.

    When a hub sends a deletion, it drops the changes that it has not delivered yet. If one of them removes the
    finalizer, the agent would still delete the workloads.
    """
    return is_relayed(app) and cascade_of(app) == "none" and not is_terminating(app)


def await_agent(writer: Editor, app: Object, patience: float) -> None:
    """The answer to a refresh shows that the agent has the Application as it is now."""
    asked = writer.edit(app, lambda obj: with_refresh(obj, refresh_stamp())).after
    if asked and await_each(
        writer.cluster, [asked], lambda obj: REFRESH not in annotations_of(obj), writer.deadline, patience
    ):
        raise SlipwayError(
            f"{key_of(app)}: its agent has not confirmed that the workloads are to stay, so nothing was deleted. "
            "Run again when the agent is connected. If it is gone for good, delete the Application with kubectl"
        )


def _refusal(app: Object) -> InputError:
    return InputError(
        f"{key_of(app)} belongs to the autonomous agent {key_of(app).namespace}, so it can be created, changed "
        "or deleted only on that agent's cluster. From this hub you can list, sync, refresh and await it"
    )
