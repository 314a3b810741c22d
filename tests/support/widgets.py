"""A custom kind for tests, and a controller for it.

widgets = Widgets()
api.create(widgets.crd())
with WidgetController(api, widgets, ready_after=0.2, finalizer=True) as controller:
    api.create(widgets.instance("a", namespace))

An instance's spec overrides the controller: `readyAfter` and `drainAfter`, in seconds or "never".
"""

import contextlib
import threading
import time
from dataclasses import dataclass, field
from typing import NamedTuple

import urllib3

from tests.support.api import ApiError, UnknownKindError
from tests.support.names import unique_name

FINALIZER = "widgets.test/drain"
_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


@dataclass(frozen=True)
class Widgets:
    """Builds a CRD and its instances. The first version is the stored one."""

    group: str = field(default_factory=lambda: f"{unique_name('g')}.test")
    kind: str = "Widget"
    namespaced: bool = True
    conditions: bool = True  # whether the schema promises status.conditions; without, it has no status at all
    versions: tuple = ("v1",)

    @property
    def api_version(self):
        return f"{self.group}/{self.versions[0]}"

    @property
    def plural(self):
        return f"{self.kind.lower()}s"

    @property
    def crd_name(self):
        return f"{self.plural}.{self.group}"

    def crd(self):
        return {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": self.crd_name},
            "spec": {
                "group": self.group,
                "scope": "Namespaced" if self.namespaced else "Cluster",
                "names": {"kind": self.kind, "plural": self.plural, "singular": self.kind.lower()},
                "versions": [self._version(name) for name in self.versions],
            },
        }

    def typed_crd(self, required=(), **properties):
        """The CRD with a schema for these fields of the spec, and no others."""
        crd, spec = self.crd(), {"type": "object", "properties": properties, "required": list(required)}
        for version in crd["spec"]["versions"]:
            version["schema"]["openAPIV3Schema"]["properties"]["spec"] = spec
        return crd

    def instance(self, name, namespace=None, spec=None, version=None, **metadata):
        return {
            "apiVersion": f"{self.group}/{version or self.versions[0]}",
            "kind": self.kind,
            "metadata": {"name": name, **({"namespace": namespace} if namespace else {}), **metadata},
            "spec": spec or {"size": 1},
        }

    def _version(self, name):
        properties = {"spec": dict(_ANYTHING)}
        version = {"name": name, "served": True, "storage": name == self.versions[0]}
        if self.conditions:
            texts = ("type", "status", "reason", "message", "lastTransitionTime")
            fields = {**{text: {"type": "string"} for text in texts}, "observedGeneration": {"type": "integer"}}
            conditions = {"type": "array", "items": {"type": "object", "properties": fields}}
            status = {"conditions": conditions, "observedGeneration": {"type": "integer"}}
            properties["status"] = {**_ANYTHING, "properties": status}
            version["subresources"] = {"status": {}}
        return {**version, "schema": {"openAPIV3Schema": {"type": "object", "properties": properties}}}


def set_ready(api, obj, ready=True, reason="Tested", message=""):
    """Give an object a Ready condition about the generation that `obj` has."""
    metadata = obj["metadata"]
    observed = {"observedGeneration": metadata["generation"]}
    condition = {"type": "Ready", "status": str(ready), "reason": reason, "message": message, **observed}
    patch = {"metadata": {"uid": metadata["uid"]}, "status": {"conditions": [condition], **observed}}
    return api.patch(obj["apiVersion"], obj["kind"], metadata["name"], metadata.get("namespace"), patch, "status")


class Entry(NamedTuple):
    time: float  # time.monotonic()
    event: str
    name: str
    namespace: str | None
    generation: int


class WidgetController:
    """Watches one kind, which need not exist yet.

    `log` has what it saw (created, updated, deleting, gone) and what it did (ready, drained). A deed is logged just
    before its request, so that whatever the deed causes comes later in the log.
    """

    def __init__(self, api, widgets, ready_after=0.0, finalizer=False, drain_after=0.0):
        self.log = []
        self._api, self._widgets, self._finalizer = api, widgets, finalizer
        self._delays = {"readyAfter": ready_after, "drainAfter": drain_after}
        self._known = {}
        self._errors = []
        self._stopped = threading.Event()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        if self._errors:
            raise self._errors[0]

    def start(self):
        """Start, or start again with no memory, as a new Pod would."""
        self._stopped, self._known = threading.Event(), {}
        watching = threading.Event()
        self._spawn(self._run, self._stopped, watching)
        watching.wait(60)

    def stop(self):
        self._stopped.set()

    def names(self, event):
        """The objects that an event happened to, in order."""
        return [entry.name for entry in self.log if entry.event == event]

    def time_of(self, event, name):
        """When the event first happened to that object, or None."""
        return next((entry.time for entry in self.log if (entry.event, entry.name) == (event, name)), None)

    def _spawn(self, function, *arguments):
        def guarded():
            try:
                function(*arguments)
            except Exception as error:
                self._errors.append(error)

        threading.Thread(target=guarded, daemon=True).start()

    def _run(self, stopped, watching):
        version = None
        while not stopped.is_set():
            with contextlib.suppress(ApiError, urllib3.exceptions.HTTPError):  # no such kind yet, or no server
                kind = self._widgets.api_version, self._widgets.kind
                events = self._api.watch(*kind, resource_version=version, timeout=10)
                watching.set()
                for event in events:
                    if stopped.is_set() or event["type"] == "ERROR":
                        version = None
                        break
                    version = event["object"]["metadata"]["resourceVersion"]
                    self._see(event["type"], event["object"], stopped)
                else:
                    continue
            version = None
            watching.set()
            stopped.wait(0.05)

    def _see(self, change, obj, stopped):
        metadata = obj["metadata"]
        previous = self._known.get(metadata["uid"])
        self._known[metadata["uid"]] = metadata
        if change == "DELETED":
            self._note("gone", obj)
        elif "deletionTimestamp" in metadata:
            if "deletionTimestamp" not in (previous or {}):
                self._note("deleting", obj)
                self._spawn(self._drain, obj, stopped)
        elif previous is None or previous["generation"] < metadata["generation"]:
            self._note("updated" if previous else "created", obj)
            self._spawn(self._make_ready, obj, stopped)

    def _make_ready(self, obj, stopped):
        if self._finalizer:
            self._set_finalizer(obj, True, stopped)
        current = obj.get("status", {}).get("observedGeneration") == obj["metadata"]["generation"]
        if self._widgets.conditions and not current and self._waited(obj, "readyAfter", stopped):
            latest = self._known.get(obj["metadata"]["uid"], obj["metadata"])
            if latest["generation"] == obj["metadata"]["generation"]:
                self._note("ready", obj)
                self._persist(lambda: set_ready(self._api, obj), stopped)

    def _drain(self, obj, stopped):
        if FINALIZER in obj["metadata"].get("finalizers", []) and self._waited(obj, "drainAfter", stopped):
            self._note("drained", obj)
            self._set_finalizer(obj, False, stopped)

    def _set_finalizer(self, obj, present, stopped):
        key = obj["apiVersion"], obj["kind"], obj["metadata"]["name"], obj["metadata"].get("namespace")

        def write():
            metadata = (self._api.get(*key) or {}).get("metadata", {})
            held = metadata.get("finalizers", [])
            if metadata.get("uid") == obj["metadata"]["uid"] and (FINALIZER in held) != present:
                wanted = [*held, FINALIZER] if present else [name for name in held if name != FINALIZER]
                change = {"finalizers": wanted, "resourceVersion": metadata["resourceVersion"]}
                self._api.patch(*key, {"metadata": change})

        self._persist(write, stopped)

    def _persist(self, write, stopped):
        while not stopped.is_set():
            try:
                write()
                return
            except UnknownKindError:
                pass  # discovery can lag behind a new CRD
            except ApiError as error:
                if error.status in (404, 422):  # gone, replaced or already being deleted
                    return
            except urllib3.exceptions.HTTPError:
                pass
            stopped.wait(0.05)

    def _waited(self, obj, setting, stopped):
        delay = obj.get("spec", {}).get(setting, self._delays[setting])
        return delay not in (None, "never") and not stopped.wait(delay)

    def _note(self, event, obj):
        metadata = obj["metadata"]
        entry = Entry(time.monotonic(), event, metadata["name"], metadata.get("namespace"), metadata["generation"])
        self.log.append(entry)
