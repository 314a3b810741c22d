# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Before the first write: is the server new enough, and may this account do all that the run needs?"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from ..._client.discovery import CONFIG_MAPS, LEASES, Resource
from ..._client.errors import ClusterError, Forbidden
from ..._errors import SlipwayError
from ..._values import shorten
from ..model.marks import stored_name
from ..render.objects import DesiredObject
from ..rights import Right, is_allowed, may_do_anything
from ..run import Run
from ..store.format import Entry, Record
from ..store.stored_state import StoredState
from . import projects
from .removal.decisions import RemovalRequest

OLDEST_SERVER = (1, 27)  # the first in which strict field validation cannot be switched off
_MOST_BY_NAME = 50
_ELSEWHERE = "To keep the record and the lock in a namespace that this account may write to, set `record_namespace`"


def ask_ahead(run: Run) -> None:
    """Send the first questions of `preflight` now, so that they are answered while the record is read."""
    run.server_version()
    may_do_anything(run)


def preflight(run: Run, stored: StoredState, needed: Callable[[], Iterable[Right]]) -> None:
    """`needed` gives the rights, which an administrator's run need not work out."""
    _check_version(run)
    try:
        if may_do_anything(run).result():
            return
    except Forbidden:
        run.warn("this account may not ask what it is allowed to do, so its rights were not checked")
        return
    if not (missing := _missing_verbs(run, list(needed()))):
        return
    lines = shorten((f"  {', '.join(verbs)} {what}" for what, verbs in sorted(missing.items())), 200, "\n")
    for_the_record = {right.subject for right in rights_to_keep_a_record(run, stored)}
    remedies = []
    if for_the_record & missing.keys() and not stored.head:
        remedies.append(_ELSEWHERE)
    if missing.keys() - for_the_record:
        remedies.append(f"If the platform grants them as it goes, set `{run.action}_preflight: false`")
    heading = "this account lacks rights that the run needs, so nothing was changed:"
    raise SlipwayError("\n".join([heading, lines, *remedies]))


def _missing_verbs(run: Run, rights: list[Right]) -> dict[str, list[str]]:
    """The verbs that this account lacks, by the kind and the namespace that they are for."""
    names: dict[Right, set[str]] = {}
    for right in rights:
        names.setdefault(right._replace(name=""), set()).add(right.name)

    def is_held(right: Right) -> bool:
        if is_allowed(run, right):
            return True
        # A role may grant the right for these very names.
        may_be_by_name = "" not in names[right] and len(names[right]) <= _MOST_BY_NAME
        return may_be_by_name and all(is_allowed(run, right._replace(name=name)) for name in names[right])

    missing: dict[str, list[str]] = {}
    for right, held in zip(names, run.each(is_held, names), strict=True):
        if not held:
            missing.setdefault(right.subject, []).append(right.verb)
    return missing


def rights_to_keep_a_record(run: Run, stored: StoredState) -> list[Right]:
    home, name = stored.record.namespace, stored_name(run.name)
    verbs = {"create": "", "get": name, "update": name, "delete": name}
    return [Right(verb, resource, home, named) for resource in (CONFIG_MAPS, LEASES) for verb, named in verbs.items()]


def without_granted(rights: Iterable[Right]) -> list[Right]:
    """Leaves out the rights inside a project that the run requests. Whoever requests one is its administrator."""
    listed = list(rights)
    requested = {right.name for right in listed if right.resource == projects.REQUESTS}
    return [right for right in listed if right.namespace not in requested]


def for_reading(rights: Iterable[Right]) -> list[Right]:
    """The rights that it takes to make a plan. A plan can do without reading Secrets."""
    return [right for right in rights if right.verb == "get" and right.resource.kind != "Secret"]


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
    entries = [entry for request in requests for entry in request.entries]
    for entry in entries:
        kind = (entry.api_version, entry.key.kind)
        if kind not in resources:
            try:
                resources[kind] = run.cluster.discovery.in_any_version(*kind, run.brief().within(0))
            except ClusterError:
                resources[kind] = None  # its own step will say what is wrong, if anything is
        if resource := resources[kind]:
            verbs = ("get", "delete") if entry.owned else ("get",)
            yield from (Right(verb, resource, entry.key.namespace, entry.key.name) for verb in verbs)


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
