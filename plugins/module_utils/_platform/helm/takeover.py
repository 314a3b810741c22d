# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Taking over a release that helm or Flux has made: what it has that the chart lacks, and whether anything changes."""

from __future__ import annotations

from collections.abc import Iterable

from ..._client.objects import Key, Object, dig, key_of, uid_of
from ..._errors import InputError, SlipwayError
from ..._manifests.reader import Document
from ..model import flux, marks, takeover
from ..model.kinds import SECRET
from ..plan.change import Action, ObjectChange
from ..plan.flux_sources import read_source, refuse_managed
from ..run import Run
from ..store.format import Entry
from ..store.working_record import WorkingRecord
from .hooks import events_of
from .manifest import parse_release
from .release import EVENTS, Release, RenderedRelease
from .storage import Storage


def _by_key(documents: Iterable[Document], namespace: str) -> dict[Key, Object]:
    """Each key has a namespace, since a manifest does not tell whether its kind has one."""
    return {_placed(key_of(document.body), namespace): document.body for document in documents}


def _placed(key: Key, namespace: str) -> Key:
    return key._replace(namespace=key.namespace or namespace)


def enter_leftovers(run: Run, record: WorkingRecord, component: str, release: Release) -> None:
    """Record what the old release has and the chart lacks, so that it is pruned as `helm upgrade` would prune it."""
    wanted = _by_key(release.documents, release.namespace)
    for key, body in _by_key(release.ownership.installed_documents, release.namespace).items():
        live = None if key in wanted else release.read_own(body)
        if not live or key_of(live) in record.entries:
            continue
        try:
            refuse_managed(run, live)
        except SlipwayError as error:
            raise InputError(f"{key_of(live)}: {error}") from error
        entry = Entry(key_of(live), live["apiVersion"], component, uid_of(live), inherited=True)
        # Nothing tells which values the old chart drew, so each key of a Secret may be the password to some data.
        passwords = sorted(live.get("data") or {}) if key.group_kind == SECRET else []
        record.put(entry._replace(adopted=True, keep=marks.has_helms_policy(body), credentials=passwords or None))


def leftovers_of(record: WorkingRecord, component: str) -> list[Entry]:
    return [entry for entry in record.by_component()[component] if entry.is_left_over and entry.state]


def own_leftovers(record: WorkingRecord, component: str) -> None:
    """Until the chart's objects begin to be applied, the leftovers are Helm's, and no removal deletes them."""
    for entry in leftovers_of(record, component):
        record.amend(entry.key, owned=True)


def refuse_release_elsewhere(run: Run, release: Release) -> None:
    """Flux may store a release in another namespace than the release's own, where helm and we do not look."""
    found = run.each(lambda document: _read_unless_secret(release, document.body), release.documents)
    for source in sorted({source for live in found if live for source in flux.sources_of(live)}):
        if source.kind != flux.HELM_RELEASE:
            continue
        namespace = dig(read_source(run, source), "spec", "storageNamespace") or source.namespace
        storage = Storage(run, namespace, release.name)
        storage.look()
        if namespace != release.namespace and storage.secrets:
            raise InputError(
                f"Flux's {source} has stored the release {release.name} in {namespace}. Suspend it, and copy the "
                f"Secrets with the labels owner=helm,name={release.name} from there to {release.namespace}"
            )


def _read_unless_secret(release: Release, body: Object) -> Object | None:
    """An account that only plans may not read Secrets."""
    return None if key_of(body).group_kind == SECRET else release.read(body)


def former_manifests(release: Release, keys: Iterable[Key]) -> dict[Key, Object]:
    """What the release's last revision says of these objects."""
    bodies = _by_key(release.ownership.last_documents, release.namespace)
    found = {key: bodies.get(_placed(key, release.namespace)) for key in keys}
    return {key: takeover.as_stored(body) for key, body in found.items() if body}


def has_the_same_hooks(release: RenderedRelease) -> bool:
    """The same input counts too, since a hook may have a random value or the revision in it."""

    def compared(hooks: list[Document]) -> dict[Key, Object]:
        bodies = _by_key((hook for hook in hooks if events_of(hook.body) & set(EVENTS)), release.namespace)
        return {key: takeover.substance(body) for key, body in bodies.items()}

    if release.random_values.is_repeated:
        return True
    before = parse_release({"hooks": release.ownership.last_release.get("hooks")}, {}).hooks
    return compared(before) == compared(release.hooks)


def is_as_installed(change: ObjectChange) -> bool:
    """Being up to date is not enough, since a run that was cut short may have changed the object."""
    if change.action not in (Action.NONE, Action.UPDATE) or change.live is None:
        return False
    if change.desired.implicit or change.desired.create_only:
        return True
    return takeover.is_as_installed(change.desired.body, change.desired.ignored, change.live, change.former)


def is_only_reclaimed(change: ObjectChange, entry: Entry | None) -> bool:
    """Whether an update only makes an object ours again, as after a restore, which gives it another UID."""
    desired, live = change.desired, change.live
    if change.action is not Action.UPDATE or not (live and entry) or entry.input != desired.digest or desired.reclaims:
        return False
    return (entry.uid != uid_of(live) or change.adopts) and takeover.is_in_place(desired.body, desired.ignored, live)
