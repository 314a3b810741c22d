# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Argo CD's safeguards against deletion: `Delete=false`, `Delete=confirm` and `Prune=confirm`. Pure.

Each is a sync option. One on a resource outranks the same one in its Application's `syncOptions`.
"""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime, timedelta

from .._client.objects import Key, Object, annotations_of, dig
from .._readiness.status import mappings
from .changes import cascade_of, with_entries
from .rules.agent import is_mirror, is_relayed
from .rules.application import DELETION_APPROVED, is_approved_since

_SYNC_OPTIONS = "argocd.argoproj.io/sync-options"
_TIME = "%Y-%m-%dT%H:%M:%SZ"
_AGENTS_DELAY = timedelta(days=1)

KEEP = "slipway.dev/keep"


def own_option(obj: Object, name: str) -> str | None:
    return _value(annotations_of(obj).get(_SYNC_OPTIONS, "").split(","), name)


def default_option(app: Object | None, name: str) -> str | None:
    """What an Application sets for all that it deploys."""
    return _value(dig(app, "spec", "syncPolicy", "syncOptions") or [], name)


def survives_cascade(obj: Object, app: Object | None = None) -> bool:
    """Whether Argo CD leaves the object when `app`, which deploys it, is deleted."""
    return _option(obj, app, "Delete") == "false" or annotations_of(obj).get("helm.sh/resource-policy") == "keep"


def asks_for_confirmation(obj: Object, app: Object | None) -> bool:
    return "confirm" in (_option(obj, app, "Delete"), _option(obj, app, "Prune"))


def resource_key(entry: Object) -> Key:
    """For an entry of `status.resources`."""
    return Key(*(str(entry.get(name) or "") for name in ("group", "kind", "namespace", "name")))


def unconfirmed_resources(app: Object) -> list[Key]:
    """What a cascade from this Application would wait on until its deletion is approved."""
    if is_approved_since(app, dig(app, "metadata", "deletionTimestamp")):
        return []
    entries = [entry for entry in mappings(app, "status", "resources") if not entry.get("hook")]
    marked = [entry for entry in entries if entry.get("requiresDeletionConfirmation")]
    # The status may be older than the option.
    if not marked and "confirm" in (default_option(app, "Delete"), default_option(app, "Prune")):
        marked = entries
    return [resource_key(entry) for entry in marked if entry.get("kind") != "CustomResourceDefinition"]


def with_deletion_approved(app: Object) -> Object:
    """An approval counts only if it is not older than the deletion. So it comes afterwards, and bears that time.

    An agent begins its own deletion later than the hub, and by another clock.
    """
    since = dig(app, "metadata", "deletionTimestamp")
    if since and is_relayed(app):
        since = (datetime.strptime(since, _TIME) + _AGENTS_DELAY).strftime(_TIME)
    return app if cascade_of(app) == "none" else _approved(app, since)


def with_pruning_approved(app: Object) -> Object:
    """Approve the running sync. Its own start as the time needs no clock of ours, and approves no later sync."""
    is_running = dig(app, "status", "operationState", "phase") == "Running"
    return (
        _approved(app, dig(app, "status", "operationState", "startedAt")) if is_running and not is_mirror(app) else app
    )


def _approved(app: Object, since: str | None) -> Object:
    if not since or is_approved_since(app, since):
        return app
    return with_entries(app, "annotations", {DELETION_APPROVED: since})


def _option(obj: Object, app: Object | None, name: str) -> str | None:
    own = own_option(obj, name)
    return default_option(app, name) if own is None else own


def _value(options: Iterable[str], name: str) -> str | None:
    pairs = (option.strip().partition("=") for option in options)
    return next((value for key, equals, value in pairs if key == name and equals), None)
