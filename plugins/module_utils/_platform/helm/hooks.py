# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A chart's hooks: objects that are made, awaited and removed at an install, an upgrade or a deletion."""

from __future__ import annotations

import base64
import gzip
import json
from contextlib import suppress
from functools import partial

from ..._client.deadline import Deadline
from ..._client.discovery import Resource
from ..._client.objects import Key, Object, annotations_of, is_terminating, key_of, uid_of
from ..._errors import SlipwayError
from ..._kinds.waits import wait_ready
from ..._readiness.override import FieldTest, Override
from ..._redaction import masked
from ..._waiting.gone import wait_gone
from ..._waiting.kinds import await_kind
from ..._waiting.target import Expectation, Target
from ..execute.executor import Executor
from ..model import marks
from ..model.fields import digest
from ..model.kinds import HOLD_DATA, JOB, POD, propagation_for
from ..model.stages import stage_of
from ..plan.change import Action, Change, deletion
from .state import chart_of

HOOK_ANNOTATION = "helm.sh/hook"
DELETE_EVENTS = ("pre-delete", "post-delete")
_STORE_TYPE = "slipway.dev/delete-hooks.v1"
_RUNNING = (JOB, POD)


def events_of(body: Object) -> set[str]:
    return _listed(body, HOOK_ANNOTATION)


def weight_of(body: Object) -> int:
    text = str(annotations_of(body).get("helm.sh/hook-weight", "")).strip()
    return int(text) if text.removeprefix("-").removeprefix("+").isdecimal() else 0


def due(hooks: list[Object], *events: str) -> list[Object]:
    """In Helm's order: by weight, then kind, then name."""

    def rank(body: Object) -> tuple[int, int, str]:
        return weight_of(body), stage_of(key_of(body), ()), key_of(body).name

    return sorted((body for body in hooks if events_of(body) & set(events)), key=rank)


def hooks_digest(hooks: list[Object]) -> str:
    return digest([masked(body) for body in hooks])


def store_of(hooks: list[Object], key: Key) -> Object:
    """The Secret that keeps delete hooks for when the chart is no longer at hand. They may hold Secrets themselves."""
    data = {"hooks": base64.b64encode(gzip.compress(json.dumps(hooks).encode(), mtime=0)).decode()}
    metadata = {"name": key.name, "namespace": key.namespace}
    return {"apiVersion": "v1", "kind": "Secret", "type": _STORE_TYPE, "metadata": metadata, "data": data}


def hooks_in(store: Object | None, recorded_digest: str) -> list[Object] | None:
    """The hooks in such a Secret, if they are the very ones whose digest the record has."""
    with suppress(KeyError, ValueError, OSError, EOFError, AttributeError):
        hooks: list[Object] = json.loads(gzip.decompress(base64.b64decode((store or {})["data"]["hooks"])))
        return hooks if hooks_digest(hooks) == recorded_digest else None
    return None


class HookRunner:
    """Runs one component's hooks, which must be in the record already."""

    def __init__(self, executor: Executor, component: str, discard: tuple[str, ...], adopt: bool = False) -> None:
        self._executor, self._component, self._discard, self._adopt = executor, component, discard, adopt
        self._run, self._record = executor.run, executor.record
        #: The UIDs of the objects that this run has made, and that hold nothing from before.
        self._fresh: set[str] = set()
        self._progress = self._run.progress_of(component)

    def run(self, hooks: list[Object], event: str, deadline: Deadline) -> None:
        made: list[tuple[Resource, Object]] = []
        try:
            for body in due(hooks, event):
                change = Change(self._component, Action.RUN, key_of(body), None, body, words=f"run the {event} hook")
                made += filter(None, [self._executor.perform(change, partial(self._run_one, body, event, deadline))])
        finally:
            # Not before the last has run: an earlier hook is often the ServiceAccount of a later one.
            for resource, obj in reversed(made):
                if "hook-succeeded" in _policies(obj):
                    self._tidy(resource, obj)

    def put(self, resource: Resource, body: Object, deadline: Deadline) -> Object:
        """Apply one object, after deleting its predecessor where its delete policy asks for that."""
        run, key = self._run, key_of(body)
        existing = run.cluster.get(resource, key.namespace, key.name, deadline)
        if other := existing and self._executor.backend.others.marked_on(existing):
            raise SlipwayError(f"{key} belongs to platform {other}")
        if existing and not (marks.is_stamped(existing, run.name) or self._adopt or self._is_helms(existing)):
            raise SlipwayError(f"{key} exists and is not ours. To take it over, set `adopt: true`")
        runs = key.group_kind in _RUNNING
        if existing and (runs or is_terminating(existing) or "before-hook-creation" in _policies(body)):
            # What is to be kept is applied in place. So is a password, which a kill would otherwise lose.
            stays = marks.keeping_annotation(body) or (
                self._record.entries[key].credentials and not existing.get("immutable")
            )
            reason = self._delete(resource, existing, deadline) if runs or is_terminating(existing) or not stays else ""
            if reason and runs:
                raise SlipwayError(f"the hook {key} cannot run again, because {reason}")
        live = run.cluster.apply(resource, marks.stamped(body, run.name), deadline, manager=run.manager, force=True)
        self._record.amend(key, uid=uid_of(live), owned=True)
        self._fresh.update([] if existing and uid_of(existing) == uid_of(live) else [uid_of(live)])
        return live

    def _run_one(self, body: Object, event: str, deadline: Deadline) -> tuple[Resource, Object]:
        run, key = self._run, key_of(body)
        self._progress(f"{event} hook {key}")
        resource = await_kind(run.cluster, body["apiVersion"], key.kind, deadline, self._progress)
        live = self.put(resource, body, deadline)
        if key.group_kind in _RUNNING:
            ended = Override(field=FieldTest("status.phase", "Succeeded")) if key.group_kind == POD else None
            target = Target.of(live, expect=Expectation(ended))
            try:
                wait_ready(run.cluster, [target], deadline, self._progress, run.redactor)
            except SlipwayError as error:
                if "hook-failed" in _policies(body):
                    self._tidy(resource, live)
                raise SlipwayError(f"{event} hook: {error}") from error
        return resource, live

    def _tidy(self, resource: Resource, obj: Object) -> None:
        if reason := self._delete(resource, obj, self._run.brief()):
            self._progress(f"the hook {key_of(obj)} stays, because {reason}")

    def _delete(self, resource: Resource, obj: Object, deadline: Deadline) -> str:
        """Returns the reason if the object must stay."""
        key, cluster = key_of(obj), self._run.cluster
        # A component's `keep` annotates all its objects. It protects what they hold, and a Job or Pod holds nothing.
        annotation = marks.keeping_annotation(obj) if key.group_kind not in _RUNNING else None
        is_scratch = uid_of(obj) in self._fresh and annotation == marks.KEEP and self._is_component_kept()
        if not is_terminating(obj):
            if annotation and not is_scratch:
                return f"it is to be kept ({annotation})"
            if key.group_kind in HOLD_DATA:  # such a hook is applied in place, and stays
                return "it holds data or other objects"
            reason, dependents = self._executor.guard_recreation(obj, self._component, self._discard, deadline)
            if reason:
                return reason
            for change in deletion(self._component, obj, along=dependents).along:
                self._executor.result.add(change)
        if cluster.delete(
            resource, key.namespace, key.name, deadline, uid=uid_of(obj), propagation=propagation_for(key)
        ):
            wait_gone(cluster, [Target.of(obj)], deadline, lambda line: None)
        return ""

    def _is_helms(self, obj: Object) -> bool:
        """Somebody who runs helm on our release runs its hooks too."""
        has_release = chart_of(self._record, self._component).get("revision")
        return bool(has_release and events_of(obj)) and any(it["manager"] == "helm" for it in marks.managers_of(obj))

    def _is_component_kept(self) -> bool:
        return self._record.components[self._component].settings.keep


def _policies(body: Object) -> set[str]:
    if not events_of(body):
        return set()
    return _listed(body, "helm.sh/hook-delete-policy") or {"before-hook-creation"}


def _listed(body: Object, annotation: str) -> set[str]:
    return {word.strip().lower() for word in str(annotations_of(body).get(annotation, "")).split(",")} - {""}
