# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Before the first write: is the server new enough, and may this account do all that the run needs?"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress

from ..._client.discovery import Resource
from ..._client.errors import ClusterError, Forbidden
from ..._errors import SlipwayError
from ..._values import shorten
from ..parallel import in_background
from ..render.objects import DesiredObject
from ..rights import Right, is_allowed
from ..run import Run
from ..store.backend import Backend
from ..store.format import Entry, Record
from . import projects
from .removal.decisions import RemovalRequest

OLDEST_SERVER = (1, 27)  # the first in which strict field validation cannot be switched off
_ANYTHING = Resource("*/*", "", "*", False)
_MOST_BY_NAME = 50
_ELSEWHERE = "To keep the record and the lock in a namespace that this account may write to, set `record_namespace`"


def ask_ahead(run: Run, backend: Backend) -> None:
    """Send the first questions of `preflight` now, so that they are answered while the record is read."""
    if run.options.preflight and not backend.resumed:
        run.server_version()
        _may_do_anything(run)


def preflight(run: Run, backend: Backend, needed: Callable[[], Iterable[Right]]) -> None:
    if not run.options.preflight or backend.resumed:
        return
    _check_version(run)
    try:
        if _may_do_anything(run).result():
            return
    except Forbidden:
        run.warn("this account may not ask what it is allowed to do, so its rights were not checked")
        return
    names: dict[Right, set[str]] = {}
    for_record = [Right(*it) for it in backend.needed_rights()]
    rights = list(needed())
    # Whoever requests a project is made its administrator.
    requested = {it.name for it in rights if it.resource == projects.REQUESTS}
    for right in [*for_record, *(it for it in rights if it.namespace not in requested)]:
        if run.is_plan and (right.verb != "get" or right.resource.kind == "Secret"):
            continue
        names.setdefault(right._replace(name=""), set()).add(right.name)

    def is_held(right: Right) -> bool:
        # A role may grant the right for these very names.
        by_name = (is_allowed(run, right._replace(name=name)) for name in names[right])
        return is_allowed(run, right) or (
            "" not in names[right] and len(names[right]) <= _MOST_BY_NAME and all(by_name)
        )

    missing: dict[str, list[str]] = {}
    for right, held in zip(names, run.each(is_held, names), strict=True):
        if not held:
            missing.setdefault(right.subject, []).append(right.verb)
    if missing:
        lines = shorten((f"  {', '.join(verbs)} {what}" for what, verbs in sorted(missing.items())), 200, "\n")
        own = {right.subject for right in for_record}
        remedies = [_ELSEWHERE] if own & missing.keys() and not backend.is_stored else []
        if missing.keys() - own:
            remedies.append(f"If the platform grants them as it goes, set `{run.action}_preflight: false`")
        heading = "this account lacks rights that the run needs, so nothing was changed:"
        raise SlipwayError("\n".join([heading, lines, *remedies]))


def lacking_rights(run: Run, rights: Iterable[Right]) -> list[str]:
    """Each as its verb and its subject. Empty if the account may not ask."""
    with suppress(Forbidden):
        if not _may_do_anything(run).result():
            return [f"{right.verb} {right.subject}" for right in rights if not is_allowed(run, right)]
    return []


def require_rights(run: Run, rights: Iterable[Right], purpose: str) -> None:
    """For work that takes several steps, and must not stop halfway."""
    if missing := lacking_rights(run, rights):
        message = f"{purpose}, and this account may not {', '.join(missing)}"
        if not run.is_plan:
            raise SlipwayError(message)
        run.warn(message)


def rights_to_apply(run: Run, record: Record, objects: Iterable[DesiredObject], handover: bool) -> Iterable[Right]:
    for obj in objects:
        if obj.resource is None:
            continue
        key, entry = obj.key, record.entries.get(obj.key) or Entry(obj.key, obj.api_version, "")
        if obj.implicit and projects.must_request(run, key.name):
            yield Right("create", projects.REQUESTS, "", key.name)
            continue
        verbs = ["get"]
        if not entry.uid and not _exists(run, obj):
            verbs += ["create", "patch"]  # an apply that creates needs both
        elif entry.input != obj.digest and not (obj.implicit or obj.create_only or handover):
            verbs += ["patch"]
        yield from (Right(verb, obj.resource, key.namespace, key.name) for verb in verbs)


def rights_to_remove(run: Run, requests: Iterable[RemovalRequest]) -> Iterable[Right]:
    resources: dict[tuple[str, str], Resource | None] = {}
    for entry in (entry for request in requests for entry in request.entries):
        kind = (entry.api_version, entry.key.kind)
        if kind not in resources:
            try:
                resources[kind] = run.cluster.discovery.in_any_version(*kind, run.brief().within(0))
            except ClusterError:
                resources[kind] = None  # its own step will say what is wrong, if anything is
        if resource := resources[kind]:
            verbs = ("get", "delete") if entry.owned else ("get",)
            yield from (Right(verb, resource, entry.key.namespace, entry.key.name) for verb in verbs)


def _may_do_anything(run: Run) -> Future[bool]:
    return run.cached("is admin", lambda: in_background(lambda: is_allowed(run, Right("*", _ANYTHING, ""))))


def _exists(run: Run, obj: DesiredObject) -> bool:
    """Worth a request only for a Namespace, which a tenant is often given and may not create."""
    if obj.resource is None or obj.key.kind != "Namespace":
        return False
    try:
        return bool(run.cluster.get(obj.resource, None, obj.key.name, run.brief(), metadata_only=True))
    except Forbidden:
        return False


def _check_version(run: Run) -> None:
    try:
        text = run.server_version().result()
    except Forbidden:
        return
    version = tuple(int(number) for number in re.findall(r"\d+", text)[:2])
    if (1, 0) <= version < OLDEST_SERVER:
        raise SlipwayError(
            f"the server runs Kubernetes {text}, and {'.'.join(map(str, OLDEST_SERVER))} or newer is needed"
        )
