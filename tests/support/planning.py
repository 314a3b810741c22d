"""Planners without a cluster: a reader of objects in memory, and a script that stands in for the Writer."""

import os
import subprocess
import threading
from dataclasses import replace

from ansible_collections.slipway.k8s.plugins.module_utils._client.discovery import Resource
from ansible_collections.slipway.k8s.plugins.module_utils._client.errors import Forbidden, KindMissing
from ansible_collections.slipway.k8s.plugins.module_utils._client.objects import (
    key_of,
    labels_of,
    uid_of,
    with_metadata,
)
from ansible_collections.slipway.k8s.plugins.module_utils._client.reader import Listing
from ansible_collections.slipway.k8s.plugins.module_utils._kinds.waits import Judge
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model import fields, marks
from ansible_collections.slipway.k8s.plugins.module_utils._platform.model.definition import parse_platform
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan import drift
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.apply.object_planner import ObjectPlanner
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.apply.rollout import Rollout
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.change import Action, ObjectChange
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.context import Context
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.observer import Observer
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.removal.decisions import RemovalRequest
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.render_inputs import Recorded
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.result import Report, Result
from ansible_collections.slipway.k8s.plugins.module_utils._platform.plan.steps import bookkeeping, flow, waits, writes
from ansible_collections.slipway.k8s.plugins.module_utils._platform.render.builder import DesiredStateBuilder
from ansible_collections.slipway.k8s.plugins.module_utils._platform.render.sources import ComponentSources
from ansible_collections.slipway.k8s.plugins.module_utils._platform.render.state import DesiredState
from ansible_collections.slipway.k8s.plugins.module_utils._platform.render.tools import Tools
from ansible_collections.slipway.k8s.plugins.module_utils._platform.run import Options, Run
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.entries import enter_objects
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.format import Entry, Record
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.other_platforms import OtherPlatforms
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.stored_state import StoredState
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.trust import Trust
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.working_record import WorkingRecord
from ansible_collections.slipway.k8s.plugins.module_utils._redaction import Redactor

PLATFORM, NAMESPACE, MANAGER = "shop", "shop", "slipway/shop"
_NAMESPACED = {
    "v1": "ConfigMap Secret Service ServiceAccount PersistentVolumeClaim Pod Event",
    "apps/v1": "Deployment StatefulSet ReplicaSet",
    "batch/v1": "Job",
    "autoscaling/v2": "HorizontalPodAutoscaler",
    "rbac.authorization.k8s.io/v1": "Role RoleBinding",
    "snapshot.storage.k8s.io/v1": "VolumeSnapshot",
    "kubeflow.org/v1beta1": "Trial",
    "example.test/v1": "Widget",
}
_CLUSTER_SCOPED = {
    "v1": "Namespace PersistentVolume",
    "rbac.authorization.k8s.io/v1": "ClusterRole",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition",
    "admissionregistration.k8s.io/v1": "ValidatingWebhookConfiguration",
    "example.test/v1": "Profile",
}
RESOURCES = {
    (api_version, kind): Resource(api_version, kind, f"{kind.lower()}s", is_namespaced, ("list", "delete"))
    for table, is_namespaced in ((_NAMESPACED, True), (_CLUSTER_SCOPED, False))
    for api_version, kinds in table.items()
    for kind in kinds.split()
}
_OPTIONS = Options(
    only=(),
    prune=True,
    force_conflicts=False,
    lock_timeout=0,
    concurrency=1,
    preflight=False,
    timeout=None,
    discard=(),
    adopted=False,
    confirm=None,
    remove_finalizers=(),
    skip_delete_hooks=False,
    confirm_deletion=False,
    rotate=(),
    description=None,
)


def field_set(value):
    """As managedFields list the fields of a value. Each list counts as one field."""
    return {f"f:{name}": field_set(inner) for name, inner in value.items()} if isinstance(value, dict) else {}


def created(manifest, manager="kubectl"):
    """The object as a server has it once this manager has applied the manifest."""
    key = key_of(manifest)
    content = {name: value for name, value in manifest.items() if name not in ("apiVersion", "kind", "metadata")}
    entry = {"manager": manager, "operation": "Apply", "time": "2025-01-01T00:00:00Z", "fieldsV1": field_set(content)}
    return with_metadata(manifest, uid=f"uid of {key}", generation=1, managedFields=[entry])


def ours(manifest, platform=PLATFORM):
    """The object as a platform has created it."""
    labels = {} if manifest["kind"] == "Namespace" else {marks.PLATFORM_LABEL: platform}
    return created(marks.stamped(marks.with_marks(manifest, labels, {}), platform), marks.manager_of(platform))


def edited(live, keys, value, manager="kubectl-edit", **about):
    """The object once another manager has set one field, and so has taken that over."""
    path = [f"f:{name}" for name in keys]
    theirs = {}
    for step in reversed(path):
        theirs = {step: theirs}
    managers = [{**entry, "fieldsV1": _without(entry["fieldsV1"], path)} for entry in marks.managers_of(live)]
    editor = {"manager": manager, "operation": "Update", "time": "2025-02-02T00:00:00Z", "fieldsV1": theirs, **about}
    return with_metadata(fields.with_value(live, keys, value), managedFields=[*managers, editor])


def _without(owned, path):
    """A field set without one field, and without the parents that this leaves empty."""
    first, *rest = path
    inner = _without(owned[first], rest) if rest and first in owned else {}
    others = {name: value for name, value in owned.items() if name != first}
    return {**owned, first: inner} if inner else others


def terminating(live):
    return with_metadata(live, deletionTimestamp="2025-03-03T00:00:00Z")


def entry_of(desired, live, component="app"):
    """What the record says once the desired object has been applied."""
    return Entry(
        desired.key,
        desired.api_version,
        component,
        uid_of(live),
        owned=True,
        input=desired.digest,
        fields=fields.fields_digest(live, MANAGER, desired.ignored),
        controller_managed=fields.controller_managed_digests(desired.body),
        ignored=desired.ignored or None,
        secret_keys=drift.filled_keys(desired.body, desired.ignored) or None,
    )


def run_program(arguments, data, environment):
    done = subprocess.run(arguments, input=data, env={**os.environ, **environment}, capture_output=True)
    return done.returncode, done.stdout, done.stderr


class FixedCapabilities:
    """The Capabilities of a cluster that serves RESOURCES."""

    def kube_version(self):
        return "v1.31.4"

    def api_versions(self):
        return {text for api_version, kind in RESOURCES for text in (api_version, f"{api_version}/{kind}")}

    def resources(self, kinds):
        return [RESOURCES.get(kind) or KindMissing(f"the cluster does not serve {kind[1]}") for kind in kinds]

    def learn(self, crd):
        pass


def desired_state(*components):
    """Of the platform with these components, each with its objects in `definitions` and its `patches` parsed."""
    listed = [{key: value for key, value in component.items() if key != "patches"} for component in components]
    platform = parse_platform({"name": PLATFORM, "namespace": NAMESPACE, "components": listed})
    sources = {}
    for component in components:
        documents = [(body, f"definitions[{index}]") for index, body in enumerate(component["definitions"])]
        given = {"documents": documents, "patches": component.get("patches", []), "complete": True}
        sources[component["name"]] = ComponentSources.unpack(given)
    return DesiredState(platform, sources)


class MemoryReader:
    """A ClusterReader and its discovery. The account may not list the kinds in `forbidden`."""

    def __init__(self, objects):
        self.objects, self.forbidden, self.discovery = {key_of(obj): obj for obj in objects}, set(), self

    def put(self, *objects):
        self.objects.update((key_of(obj), obj) for obj in objects)

    def get(self, resource, namespace, name, deadline, metadata_only=False):
        return self.objects.get((resource.group, resource.kind, namespace if resource.namespaced else "", name))

    def list(self, resource, selection, deadline):
        if resource.kind in self.forbidden:
            raise Forbidden(f"cannot list {resource.plural}", {"code": 403})
        label, _equals, value = selection.labels.partition("=")
        found = [
            obj
            for key, obj in self.objects.items()
            if key.group_kind == (resource.group, resource.kind) and selection.namespace in (None, "", key.namespace)
            if not label or labels_of(obj).get(label) == value
        ]
        return Listing(found, "1")

    def resource(self, api_version, kind, deadline):
        for resource in RESOURCES.values():
            if resource.api_version == api_version and kind in (resource.kind, resource.plural):
                return resource
        raise KindMissing(f"the cluster does not serve {kind}")

    in_any_version = resource

    def group_versions(self, deadline):
        return {resource.group: [resource.api_version] for resource in RESOURCES.values()}

    def everything(self, deadline, skipped=()):
        return [*RESOURCES.values()]

    def available(self, deadline):
        return self.everything(deadline), []


class DryRuns:
    """Grants every right. It accepts every write, or raises `refusal` if there is one."""

    refusal = None

    def create(self, resource, obj, deadline, manager=""):
        if resource.group == "authorization.k8s.io":
            return {"status": {"allowed": True}}
        return self.patch(resource, key_of(obj), obj, deadline, manager)

    def patch(self, resource, key, patch, deadline, manager):
        if self.refusal:
            raise self.refusal
        return patch


class Scene:
    """One run of the platform on a cluster in memory. All but the cluster and the Writer is the real thing."""

    def __init__(self, *objects, action="install", **options):
        self.cluster, self.warnings = MemoryReader(objects), []
        self.run = Run(
            name=PLATFORM,
            action=action,
            options=replace(_OPTIONS, **options),
            cluster=self.cluster,
            dry_runs=DryRuns(),
            judge=Judge(self.cluster),
            redactor=Redactor(),
            progress=lambda line: None,
            warn=self.warnings.append,
            run_program=run_program,
            stop=threading.Event(),
            patience=5,
            lacks_right=self.warnings.append,
            shows_objects=False,
        )
        self.record = WorkingRecord(Record(PLATFORM, default_namespace=NAMESPACE), "kube-system")
        others, trust = OtherPlatforms(self.run, None, "kube-system"), Trust(self.run, "kube-system", False)
        stored = StoredState(self.record, Record(PLATFORM), None, True, others, trust, None, 0)
        self.result = Result("holder")
        self.context = Context(self.run, stored, self.result, (), None, None, False)

    def define(self, *components):
        """Renders these components and enters them in the record, as an install does before its first step."""
        tools = Tools(FixedCapabilities(), run_program, self.run.redactor, self.run.warn)
        self.builder = DesiredStateBuilder(tools, desired_state(*components), Recorded(self.context.stored), ())
        platform = self.builder.state.platform
        self.builder.build(dict.fromkeys(platform.components, ()))
        self.record.describe(platform.enabled, platform.graph)
        enter_objects(self.record, self.builder.state, list(self.record.components))
        self.result.reports = {name: Report(name) for name in platform.components}
        self.observer = Observer(self.context, self.builder)
        self.planner = ObjectPlanner(self.context, self.builder, self.observer)
        return self

    def installed(self, *components):
        """As if an earlier run had installed these components."""
        for name, desired in self.define(*components).builder.state.listed():
            self.cluster.put(ours(desired.body))
            self.record.put(entry_of(desired, self.cluster.objects[desired.key], name))
        self.record.added.clear()
        return self

    def live(self, kind, name):
        [found] = [obj for key, obj in self.cluster.objects.items() if (key.kind, key.name) == (kind, name)]
        return found

    def component(self, name="app"):
        return self.builder.state.platform.components[name]

    def change(self, name="app"):
        """What the observer finds for the component's first object."""
        desired = self.builder.state.objects[name][0]
        return self.observer.changes(self.component(name), {desired: desired.resource}, self.run.brief())[0]

    def rollout(self, name="app"):
        return Rollout(self.context, self.builder, self.observer, self.planner, self.component(name), self.run.brief())

    def removal_request(self, name="app", **terms):
        return RemovalRequest(name, self.record.by_component()[name], True, False, 5, **terms)


class Script:
    """Carries out each step on the scene's cluster, and keeps a line for each that writes or waits.

    `errors` maps such a line to the errors that its steps raise, one after the other. A function among them is called
    with the step to give the error. With `is_forecast`, the inside of a Deferred step is skipped.
    """

    def __init__(self, scene, errors=None, is_forecast=False):
        self._cluster, self._is_forecast = scene.cluster, is_forecast
        self._errors = {line: list(listed) for line, listed in (errors or {}).items()}
        self.lines, self.steps = [], []

    def play(self, plan):
        return flow.drive(plan, self._carry_out)

    def _carry_out(self, step):
        if line := _line_for(step):
            self.lines.append(line)
            self.steps.append(step)
        if self._errors.get(line):
            error = self._errors[line].pop(0)
            raise error(step) if callable(error) else error
        match step:
            case flow.Together():
                return [self.play(plan) for plan in step.plans]
            case flow.Deferred():
                return step.expected if self._is_forecast else self.play(step.plan)
            case waits.AwaitKind():
                return RESOURCES[step.api_version, step.kind]
            case writes.Apply(change=ObjectChange(action=Action.NONE)):
                return step.change
            case writes.Apply():
                answer = self._store(step.interim or step.change.desired.body)
                return replace(step.change, after=answer, live=answer)
            case writes.Replace():
                answer = self._store(step.body)
                return replace(step.change, after=answer, live=answer)
            case writes.Put():
                return self._store(step.body)
            case writes.Migrate():
                return step.crd
            case writes.Delete():
                for deletion in step.objects:
                    del self._cluster.objects[key_of(deletion.obj)]
                return step.deadline
        return None

    def _store(self, body):
        self._cluster.put(ours(body))
        return self._cluster.objects[key_of(body)]


def _line_for(step):
    match step:
        case writes.Apply():
            interim = " for now" if step.interim else ""
            return f"{step.change.action.value or 'keep'} {_names([step.change.desired.body])}{interim}"
        case writes.Replace():
            return f"replace {_names([step.body])}"
        case writes.Put():
            return f"put {_names([step.body])}"
        case writes.MergePatch():
            return f"patch {_names([step.obj])}"
        case writes.Migrate():
            return f"migrate to {step.version}"
        case writes.Delete():
            return f"delete {_names(deletion.obj for deletion in step.objects)}"
        case waits.AwaitServed():
            return f"AwaitServed {_names(crd.desired.body for crd in step.crds)}"
        case waits.AwaitTarget():
            return f"AwaitTarget {step.target.kind} {step.target.name}"
        case waits.AwaitReady() | waits.Linger() | waits.Watch():
            return f"{type(step).__name__} {_names(step.objects)}"
        case bookkeeping.SaveRecord():
            return "SaveRecord"
    return ""


def _names(objects):
    return ", ".join(f"{obj['kind']} {obj['metadata']['name']}" for obj in objects)
