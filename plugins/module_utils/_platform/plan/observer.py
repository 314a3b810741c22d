# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Reads what the comparison needs to know about each desired object."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from ..._client.deadline import Deadline
from ..._client.discovery import CRDS, NAMESPACES, Resource
from ..._client.errors import ClusterError, Forbidden, NotFound, NotServed, Stopped, Unreadable
from ..._client.objects import Key, Object, annotations_of, is_terminating, uid_of
from ..._errors import SlipwayError
from ..model import marks
from ..model.component import Component
from ..model.kinds import CRD, NAMESPACE, SECRET, is_default_object, namespace_key
from ..model.openshift import is_made_by_openshift
from ..parallel import in_background
from ..render.builder import DesiredStateBuilder
from ..render.objects import DesiredObject
from ..store.format import IMPLICIT, Entry
from . import drift, projects
from .autoscalers import is_autoscaled
from .change import Action, ObjectChange
from .compare import Observed, compare, compare_unread, compare_unseen, has_other_replicas, is_create_only
from .context import Context
from .crds import CrdCheck, why_left_alone
from .flux_sources import refuse_managed
from .live import LiveObjects


class Observer:
    """Reads desired objects from the cluster, and compares each with its manifest. Safe to share between threads."""

    def __init__(self, context: Context, builder: DesiredStateBuilder) -> None:
        run, record = context.run, context.record
        self._run, self._record, self._others, self._approved = run, record, context.others, context.approval
        self.live = LiveObjects(run.cluster, run.name)
        self.crds = CrdCheck(run, record, lambda: builder.state)
        #: An object that the record lacked has turned out to be ours, so the record had lost it.
        self.found_unrecorded = False
        #: The manifests of the Helm releases that are being taken over.
        self.former_manifests: dict[Key, Object] = {}

    def changes(
        self, component: Component, objects: Mapping[DesiredObject, Resource | None], deadline: Deadline
    ) -> list[ObjectChange]:
        """`objects` gives each object's kind as the cluster serves it now, or None."""
        since = time.monotonic()

        def observe(obj: DesiredObject) -> ObjectChange:

            def find(resource: Resource) -> Object | None:
                with suppress(NotServed):  # one of several API servers may not know a new kind yet
                    if not self._is_assumed_absent(component, obj, resource, deadline):
                        return self.live.find(resource, obj.key, since, deadline)
                return None

            with errors_named_after(obj):
                return self._read_and_compare(component, obj, objects[obj], find, deadline)

        return self._run.each(observe, objects)

    def read_ahead(self, objects: Collection[DesiredObject], deadline: Deadline) -> None:
        """Make the lists that the plan of these objects needs, so that the stages need not wait for one each."""
        applied_kinds = []
        for obj in objects:
            entry = self._record.entries.get(obj.key)
            if obj.resource and entry and entry.uid and entry.api_version == obj.api_version:
                applied_kinds.append(obj.resource)
        self.live.read_ahead(applied_kinds, deadline)
        if self._approved:
            new = [obj for obj in objects if obj.key in self._record.added and obj.key.group_kind != NAMESPACE]
            self.live.read_names([(obj.resource, obj.key.namespace) for obj in new if obj.resource], deadline)

    def read_crds_ahead(self, components: Collection[str]) -> None:
        """The list of our CRDs can have megabytes, so it is fetched while the charts are rendered."""
        crds = [entry for entry in self._record.listed() if entry.key.group_kind == CRD]
        if any(entry.uid and entry.component in components for entry in crds):
            in_background(partial(self.live.read_ahead, [CRDS], self._run.brief()))

    def observe_again(self, component: Component, change: ObjectChange, deadline: Deadline) -> ObjectChange:
        """For an object that turned out not to be as we last saw it."""
        get = partial(self._run.cluster.get, namespace=change.key.namespace, name=change.key.name, deadline=deadline)
        return self._read_and_compare(component, change.desired, change.resource, get, deadline)

    def _is_assumed_absent(
        self, component: Component, obj: DesiredObject, resource: Resource, deadline: Deadline
    ) -> bool:
        """An object that is new to the record is not read. If it exists after all, the attempt to create it tells."""
        if obj.key not in self._record.added or obj.key.group_kind == NAMESPACE or is_create_only(component, obj):
            return False
        return not self._approved or (self._approved.creates(obj.key) and self.live.lacks(resource, obj.key, deadline))

    def _read_and_compare(
        self,
        component: Component,
        obj: DesiredObject,
        resource: Resource | None,
        read: Callable[[Resource], Object | None],
        deadline: Deadline,
    ) -> ObjectChange:
        try:
            live = read(resource) if resource else None
        except Forbidden as error:
            if self._awaits_project(obj.key):
                return self._compare(component, obj, resource, None, deadline)
            if not (isinstance(error, Unreadable) and resource and obj.key.group_kind == SECRET):
                raise
            entry = self._record.entries[obj.key]
            if obj.unseen_change is not None:
                return compare_unseen(component, obj, resource, entry, bool(entry.uid), False)
            return compare_unread(component, obj, resource, entry)
        if obj.unseen_change is not None:
            entry = self._record.entries[obj.key]
            has_drifted = bool(live) and drift.has_drifted(entry, live or {}, self._run.manager)
            return compare_unseen(component, obj, resource, entry, bool(live), has_drifted)
        return self._compare(component, obj, resource, live, deadline)

    def _awaits_project(self, key: Key) -> bool:
        """Whether this is a Namespace of `create_namespace` that is still to be requested, or is in one."""
        name = key.name if key.group_kind == NAMESPACE else key.namespace
        entry = self._record.entries.get(namespace_key(name))
        return bool(entry and entry.role == IMPLICIT and projects.must_request(self._run, name))

    def check_crds(self, component: Component, objects: Iterable[DesiredObject]) -> None:
        """Refuse, before the first write, a CRD that would break its instances. Each is checked again as it is sent."""
        run, since = self._run, time.monotonic()

        def check(obj: DesiredObject) -> None:
            entry = self._record.entries.get(obj.key)
            if entry and entry.input != obj.digest and (entry.uid or component.adopt or run.options.force_conflicts):
                with errors_named_after(obj):
                    live = self.live.find(CRDS, obj.key, since, run.brief())
                    if live and not why_left_alone(component, obj, live, run.manager):
                        self.crds.check(component, obj, live, run.brief())

        run.each(check, (obj for obj in objects if obj.key.group_kind == CRD and not is_create_only(component, obj)))

    def check_adoption(self, component: Component, objects: Iterable[DesiredObject]) -> list[Object]:
        """Refuse, before the first write, to adopt what Flux manages. Returns the objects that are to be adopted."""
        run, since = self._run, time.monotonic()

        def check(obj: DesiredObject) -> Object | None:
            entry = self._record.entries.get(obj.key)
            if not obj.resource or is_create_only(component, obj) or (entry and entry.owned and entry.input):
                return None
            try:
                live = self.live.find(obj.resource, obj.key, since, run.brief().within(0))
            except ClusterError:  # an earlier component may bring a right or a webhook. It is checked again in its turn
                return None
            if not live or why_left_alone(component, obj, live, run.manager):
                return None
            with errors_named_after(obj):
                refuse_managed(run, live)
            return live

        return list(filter(None, run.each(check, objects))) if component.adopt else []

    def _compare(
        self,
        component: Component,
        obj: DesiredObject,
        resource: Resource | None,
        live: Object | None,
        deadline: Deadline,
    ) -> ObjectChange:
        run, seen = self._run, Observed(live)
        entry = self._record.entries.get(obj.key) or Entry(obj.key, obj.api_version, component.name)
        if live and obj.key in self._record.added and marks.is_stamped(live, run.name):
            self.found_unrecorded |= obj.key != namespace_key(self._record.namespace)
        if live and not is_terminating(live):
            if obj.key in self._record.added and obj.key.group_kind != NAMESPACE and self._others.marked_on(live):
                self._record.drop(obj.key)  # or our record would claim it against its owner
            self._others.refuse_marked(live)
            if not is_create_only(component, obj) and (why := why_left_alone(component, obj, live, run.manager)):
                run.warn(why)
                obj = replace(obj, create_only=True)
            is_shared = obj.key.group_kind == NAMESPACE and self._others.holding(live)
            adoptable = component.adopt and not (is_shared and marks.CREATED_BY in annotations_of(live))
            is_scaled = entry.input == obj.digest and has_other_replicas(obj, live)
            autoscaled = (
                is_scaled and not component.handover and is_autoscaled(run.cluster, run.manager, live, deadline)
            )
            seen = Observed(live, self._owns(entry, live, deadline), adoptable, autoscaled)
        change = compare(component, obj, resource, entry, seen, run.manager)
        if live and seen.adoptable and change.action is not Action.NONE:
            refuse_managed(run, live)
        return replace(change, former=self.former_manifests.get(obj.key))

    def _owns(self, entry: Entry, live: Object, deadline: Deadline) -> bool:
        run, key = self._run, entry.key
        is_recorded_as_ours = entry.owned and entry.uid == uid_of(live)
        if is_recorded_as_ours or marks.is_stamped(live, run.name) or marks.is_aggregation_leftover(live):
            return True
        is_provided = is_default_object(key) or is_made_by_openshift(live, run.served_groups)
        if is_provided and namespace_key(key.namespace) in self._record.entries:
            namespace = run.cluster.get(NAMESPACES, None, key.namespace, deadline, metadata_only=True)
            return bool(namespace and marks.is_stamped(namespace, run.name))
        return False


@contextmanager
def errors_named_after(obj: DesiredObject) -> Iterator[None]:
    """Put the object's name before the message of any failure."""
    try:
        yield
    except Stopped:
        raise
    except SlipwayError as error:
        lacks_namespace = isinstance(error, NotFound) and error.details.get("kind") == "namespaces"
        remedy = ". Set `create_namespace: true`, or put the component that creates it in `needs`"
        raise SlipwayError(f"{obj}: {error}{remedy if lacks_namespace else ''}") from error
