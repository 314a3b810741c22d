"""Plays Argo CD's controllers for one namespace. It shares no code with the collection.

with ArgoCD(api, namespace) as argo:
    argo.push("shop", [workload("web")])      # the repository: a path, its manifests and a revision (v1)
    api.create(application("shop", namespace))

It compares, normalises, syncs (by request, by itself, and to heal), prunes, terminates, finalizes, and generates
Applications from a set's list generator. It runs delete hooks, and obeys sync windows and the Delete and Prune options.
It hydrates dry sources. Every destination is this cluster.
"""

import contextlib
import hashlib
import json
import queue
import threading
from datetime import datetime, timezone
from decimal import Decimal

import urllib3

from tests.support.api import ApiError
from tests.support.argocd import API, FINALIZER, HOOK, HOOK_FINALIZERS, REFRESH, REFRESHED_AT, TRACKING
from tests.support.argocd_hydrator import hydrate
from tests.support.argocd_rules import is_approved, is_closed, needs_confirmation, sync_option
from tests.support.argocd_sets import generate

_RUNNING = ("Running", "Terminating")
_MEANINGFUL_WHEN_EMPTY = ("automated", "enabled", "revisionHistoryLimit", "plugin", "retry")


class ArgoCD:
    """`log` has (event, name) for what it did: synced, deleted (a resource), hook (ran one), finalized."""

    def __init__(self, api, namespace):
        self.api, self.namespace = api, namespace
        self.log = []
        self.health = {}  # by Application, in place of Healthy
        self.hanging = set()  # Applications whose sync runs until it is terminated or released
        self.refresh_after_sync = True
        self.knows_timestamps = True  # older versions ignore the time of a refresh request, and leave it
        self.hydrates = True
        self.unpolled = set()  # Applications that, once Synced, notice a commit only when they are refreshed
        self.after_reading_git = lambda: None  # called while a refresh is under way
        self.after_generating = lambda: None  # called in the middle of a pass over a set
        self._repository = {}
        self._heads = {}
        self._work = queue.Queue()
        self._queued = set()
        self._stopped = threading.Event()
        self._busy = threading.Lock()
        self._errors = []

    def __enter__(self):
        for kind in ("Application", "ApplicationSet"):
            threading.Thread(target=self._watch, args=(kind,), daemon=True).start()
        threading.Thread(target=self._run, daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.stop()
        if self._errors:
            raise self._errors[0]

    def stop(self):
        with self._busy:
            self._stopped.set()
        self._work.put(None)

    @contextlib.contextmanager
    def paused(self):
        with self._busy:
            yield

    def push(self, path, manifests, revision="v1"):
        """Returns the commit. As in Argo CD, it is noticed only at the next comparison."""
        self._repository[path, revision] = manifests
        self._heads.pop(revision, None)
        return _commit(manifests)

    def commit(self, paths, revision="v1"):
        """As `push`, but with one commit for all the paths of the branch, as in Git."""
        self._repository |= {(path, revision): manifests for path, manifests in paths.items()}
        self._heads[revision] = _commit([self._heads.get(revision), paths])
        return self._heads[revision]

    def checkout(self, path, revision):
        """The manifests and their commit."""
        manifests = self._repository.get((path, revision), [])
        return manifests, self._heads.get(revision) or _commit(manifests)

    def poke(self, name, kind="Application"):
        if (kind, name) not in self._queued:
            self._queued.add((kind, name))
            self._work.put((kind, name))

    def release(self, name):
        self.hanging.discard(name)
        self.poke(name)

    def names(self, event):
        return [name for happened, name in self.log if happened == event]

    def _watch(self, kind):
        version = None
        while not self._stopped.is_set():
            with contextlib.suppress(ApiError, urllib3.exceptions.HTTPError, AssertionError):
                for event in self.api.watch(API, kind, self.namespace, resource_version=version, timeout=10):
                    if self._stopped.is_set() or event["type"] == "ERROR":
                        version = None
                        break
                    metadata = event["object"]["metadata"]
                    version = metadata["resourceVersion"]
                    self.poke(metadata["name"], kind)
                    if parent := metadata.get("annotations", {}).get(TRACKING):
                        self.poke(parent.partition(":")[0])
                    for owner in metadata.get("ownerReferences", []):
                        self.poke(owner["name"], owner["kind"])
            self._stopped.wait(0.05)

    def _run(self):
        while item := self._work.get():
            with self._busy:
                self._queued.discard(item)
                if self._stopped.is_set():
                    return
                kind, name = item
                try:
                    if obj := self.api.get(API, kind, name, self.namespace):
                        self._handle(obj) if kind == "Application" else generate(self.api, obj, self.after_generating)
                except (ApiError, urllib3.exceptions.HTTPError) as error:
                    if getattr(error, "status", None) in (400, 422):
                        self._errors.append(error)
                    self._later(name, kind)
                except Exception as error:
                    self._errors.append(error)

    def _later(self, name, kind="Application"):
        timer = threading.Timer(0.05, self.poke, (name, kind))
        timer.daemon = True
        timer.start()

    def _handle(self, app):
        metadata = app["metadata"]
        if metadata.get("annotations", {}).get("argocd.argoproj.io/skip-reconcile") == "true":
            return
        if "operation" in app:
            self._operate(app)
        elif "deletionTimestamp" in metadata:
            self._finalize(app)
        elif not (self.hydrates and hydrate(self, app)):
            self._compare(app)

    def _compare(self, app):
        name, old = app["metadata"]["name"], app.get("status", {})
        asked = app["metadata"].get("annotations", {}).get(REFRESH)
        finished = old.get("operationState", {}).get("finishedAt", "")
        if not (asked or self.refresh_after_sync) and old.get("reconciledAt", "") < finished:
            return
        if name in self.unpolled and not asked and old["sync"]["status"] == "Synced":
            return
        before = json.dumps([app["spec"], old, app["metadata"].get("finalizers", [])], sort_keys=True)
        app["spec"] = _normalised(app["spec"])
        status = app["status"] = {**old, "conditions": []}
        if not (project := self._project(app)):
            status["conditions"] = [_project_error("InvalidSpecError", app)]
            status |= {"sync": {**old.get("sync", {}), "status": "Unknown"}, "health": {"status": "Unknown"}}
        else:
            status |= self._comparison(app)
            self._set_hook_finalizers(app)
            if is_closed(project, app, manual=False):
                status["conditions"] += [it for it in old.get("conditions", []) if it["type"] == "SyncError"]
            else:
                self._auto_sync(app)
            if asked or status["sync"] != old.get("sync") or status.get("reconciledAt", "") < finished:
                status["reconciledAt"] = _now()
        after = json.dumps([app["spec"], status, app["metadata"].get("finalizers", [])], sort_keys=True)
        if asked:
            self._answer(app)
        if asked or "operation" in app or after != before:
            path = self.api.path(API, "Application", name, self.namespace)
            self.api.request("PUT", f"{path}?fieldManager=argocd-application-controller", app)

    def _answer(self, app):
        """A request that came meanwhile is removed too, unless both have a time and the times differ."""
        annotations = app["metadata"]["annotations"]
        seen = annotations.get(REFRESHED_AT) if self.knows_timestamps else None
        self.after_reading_git()
        live = self._live(app)
        if live and live["metadata"]["generation"] == app["metadata"]["generation"] and _same_but_annotated(live, app):
            annotations = live["metadata"].get("annotations", {})
            app["metadata"] |= {"annotations": annotations, "resourceVersion": live["metadata"]["resourceVersion"]}
        if not seen or seen == annotations.get(REFRESHED_AT):
            for name in (REFRESH, REFRESHED_AT) if seen else (REFRESH,):
                annotations.pop(name, None)

    def _set_hook_finalizers(self, app):
        held = app["metadata"].get("finalizers", [])
        wanted = [HOOK_FINALIZERS[kind] + stage for kind in self._delete_hooks(app) for stage in ("", "/cleanup")]
        app["metadata"]["finalizers"] = [*held, *(name for name in wanted if name not in held)]

    def _delete_hooks(self, app):
        """The name of the hook of each type."""
        places = [(source.get("path"), source.get("targetRevision")) for source in _sources(app["spec"])]
        manifests = [manifest for place in places for manifest in self._repository.get(place, [])]
        return {_hook_type(it): it["metadata"]["name"] for it in manifests if _hook_type(it)}

    def _run_hook(self, app, kind):
        """Whether it was due. Its finalizer goes in a write of its own."""
        held = app["metadata"]["finalizers"]
        if HOOK_FINALIZERS[kind] not in held:
            return False
        self.log.append(("hook", self._delete_hooks(app).get(kind)))
        self._patch(app, {"metadata": {"finalizers": [name for name in held if name != HOOK_FINALIZERS[kind]]}})
        return True

    def _comparison(self, app):
        given, sources = app["spec"], _sources(app["spec"])
        compared = {
            **_through_floats(_source_record(given)),
            **{name: given[name] for name in ("destination", "ignoreDifferences") if name in given},
        }
        try:
            manifests, revisions = self._render(app, [source.get("targetRevision", "HEAD") for source in sources])
        except LookupError as error:
            condition = {"type": "ComparisonError", "message": str(error)}
            return {"sync": {"status": "Unknown", "comparedTo": compared}, "conditions": [condition]}
        live = [self._live(manifest) for manifest in manifests]
        resources = [
            {**_entry(manifest), "status": "Synced" if found and _contains(found, manifest) else "OutOfSync"}
            for manifest, found in zip(manifests, live, strict=True)
        ]
        extra = [obj for obj in self._tracked(app) if _entry(obj) not in map(_entry, manifests)]
        resources += [{**_entry(obj), "status": "OutOfSync", "requiresPruning": True} for obj in extra]
        for entry, obj in zip(resources, [*manifests, *extra], strict=True):
            if needs_confirmation(obj, app):
                entry["requiresDeletionConfirmation"] = True
        synced = all(entry["status"] == "Synced" for entry in resources)
        health = "Missing" if live and not any(live) else self.health.get(app["metadata"]["name"], "Healthy")
        return {
            "sync": {"status": "Synced" if synced else "OutOfSync", "comparedTo": compared, **revisions},
            "health": {"status": health},
            "resources": resources,
            "controllerNamespace": self.namespace,
        }

    def _auto_sync(self, app):
        status, automated = app["status"], app["spec"].get("syncPolicy", {}).get("automated")
        if automated is None or automated.get("enabled") is False or status["sync"]["status"] != "OutOfSync":
            return
        differing = [entry for entry in status["resources"] if entry["status"] == "OutOfSync"]
        if all(entry.get("requiresPruning") for entry in differing) and not automated.get("prune"):
            return
        last = status.get("operationState", {})
        result = last.get("syncResult", {})
        tried = all(result.get(name) == status["sync"].get(name) for name in ("revision", "revisions"))
        if tried and last.get("phase") != "Succeeded":
            status["conditions"] = [{"type": "SyncError", "message": f"Failed sync attempt: {last['message']}"}]
        elif not tried or automated.get("selfHeal"):
            app["operation"] = {"initiatedBy": {"automated": True}, "sync": {"prune": automated.get("prune", False)}}
            app["spec"] = _rewritten(app["spec"])
            status.pop("operationState", None)

    def _operate(self, app):
        """The state is written by merge patch, so whatever an earlier one left behind leaks into it."""
        name, state = app["metadata"]["name"], app.get("status", {}).get("operationState", {})
        project, manual = self._project(app), not app["operation"].get("initiatedBy", {}).get("automated")
        blocked = project and is_closed(project, app, manual)
        if state.get("phase") not in _RUNNING:
            started = {"phase": "Running", "operation": app["operation"], "startedAt": _now(), "finishedAt": None}
            message = None if blocked else "waiting for a hook"
            self._patch(app, {"status": {"operationState": {**started, "message": message}}})
        elif blocked:
            # Not even a termination goes on.
            if state["phase"] == "Running":
                self._report(app, "Sync operation blocked by sync window")
        elif state["phase"] == "Terminating":
            self._finish(app, {"phase": "Failed", "message": "Operation terminated"})
        elif name not in self.hanging:
            result = self._sync(app, state["operation"]["sync"])
            self._report(app, result["message"]) if result["phase"] == "Running" else self._finish(app, result)

    def _report(self, app, message):
        if app["status"]["operationState"].get("message") != message:
            self._patch(app, {"status": {"operationState": {"message": message}}})

    def _finish(self, app, state):
        self._patch(app, {"operation": None, "status": {"operationState": {**state, "finishedAt": _now()}}})

    def _sync(self, app, request):
        targets = [source.get("targetRevision", "HEAD") for source in _sources(app["spec"])]
        asked = request.get("revisions") or ([request["revision"]] if "revision" in request else targets)
        try:
            manifests, revisions = self._render(app, asked)
        except LookupError as error:
            return {"phase": "Error", "message": f"ComparisonError: {error}"}
        only = [(it.get("group", ""), it["kind"], it["name"]) for it in request.get("resources", [])]
        extra = [obj for obj in self._tracked(app) if _entry(obj) not in map(_entry, manifests) and not only]
        if request.get("prune") and not is_approved(app, app["status"]["operationState"]["startedAt"]):
            for obj in extra:
                if sync_option(obj, request.get("syncOptions", []), "Prune") == "confirm":
                    named = "/".join(_entry(obj)[part] for part in ("group", "kind", "name"))
                    return {"phase": "Running", "message": f"waiting for pruning confirmation of {named}"}
        results = []
        for manifest in manifests:
            if not only or (_entry(manifest)["group"], manifest["kind"], manifest["metadata"]["name"]) in only:
                results.append(_result(manifest, *self._apply(manifest, request.get("dryRun"))))
        for obj in extra:
            if request.get("prune") and not request.get("dryRun"):
                self._delete(obj, "Background")
            results.append(_result(obj, "Pruned" if request.get("prune") else "PruneSkipped", ""))
        self.log.append(("synced", app["metadata"]["name"]))
        failed = any(result["status"] == "SyncFailed" for result in results)
        return {
            "phase": "Failed" if failed else "Succeeded",
            "message": "one or more objects failed to apply" if failed else "successfully synced (all tasks run)",
            "syncResult": {"revision": "", "resources": results, **revisions, **_source_record(app["spec"])},
        }

    def _apply(self, manifest, dry_run):
        try:
            if not dry_run:
                self.api.apply(manifest, manager="argocd-controller")
        except ApiError as error:
            return "SyncFailed", error.body["message"]
        return "Synced", "applied"

    def _finalize(self, app):
        held = app["metadata"].get("finalizers", [])
        ours = [name for name in held if "argocd.argoproj.io" in name]
        if not ours:
            return
        if not self._project(app):
            self._patch(app, {"status": {"conditions": [_project_error("DeletionError", app)]}})
            return
        if self._run_hook(app, "PreDelete"):
            return
        cascade = next((name for name in held if name.startswith(FINALIZER)), None)
        itself = app["metadata"]["uid"]
        doomed = [
            obj for obj in self._tracked(app) if cascade and obj["metadata"]["uid"] != itself and _may_go(obj, app)
        ]
        listed = app.get("status", {}).get("resources", [])
        marked = [(it["kind"], it["name"]) for it in listed if it.get("requiresDeletionConfirmation")]
        is_held = any((obj["kind"], obj["metadata"]["name"]) in marked for obj in doomed)
        if is_held and not is_approved(app, app["metadata"]["deletionTimestamp"]):
            return
        for obj in doomed:
            if "deletionTimestamp" not in obj["metadata"]:
                self._delete(obj, "Background")
        if doomed:
            self._later(app["metadata"]["name"])
            return
        if self._run_hook(app, "PostDelete"):
            return
        self._patch(app, {"metadata": {"finalizers": [name for name in held if name not in ours]}})
        self.log.append(("finalized", app["metadata"]["name"]))

    def _render(self, app, revisions):
        manifests, commits = [], []
        for source, revision in zip(_sources(app["spec"]), revisions, strict=True):
            path = source.get("path") or source.get("chart")
            if path and (path, revision) not in self._repository:
                raise LookupError(f"unable to resolve '{revision}' in {source['repoURL']}")
            found, commit = self.checkout(path, revision)
            manifests += found
            commits.append(commit)
        resolved = {"revisions": commits} if _has_several(app["spec"]) else {"revision": commits[0]}
        return [_tracked_by(app, manifest) for manifest in manifests if not _hook_type(manifest)], resolved

    def _tracked(self, app):
        """The live objects that bear the Application's mark."""
        status, found = app.get("status", {}), {}
        for entry in [
            *status.get("resources", []),
            *status.get("operationState", {}).get("syncResult", {}).get("resources", []),
        ]:
            api_version = f"{entry.get('group', '')}/{entry['version']}".lstrip("/")
            obj = self.api.get(api_version, entry["kind"], entry["name"], entry["namespace"])
            if obj and obj["metadata"].get("annotations", {}).get(TRACKING, "").startswith(
                f"{app['metadata']['name']}:"
            ):
                found[obj["metadata"]["uid"]] = obj
        return list(found.values())

    def _live(self, obj):
        return self.api.get(obj["apiVersion"], obj["kind"], obj["metadata"]["name"], obj["metadata"]["namespace"])

    def _delete(self, obj, propagation):
        self.log.append(("deleted", obj["metadata"]["name"]))
        self.api.delete(
            obj["apiVersion"], obj["kind"], obj["metadata"]["name"], obj["metadata"]["namespace"], propagation
        )

    def _project(self, app):
        return self.api.get(API, "AppProject", app["spec"]["project"] or "default", self.namespace)

    def _patch(self, app, patch):
        metadata = {**patch.get("metadata", {}), "resourceVersion": app["metadata"]["resourceVersion"]}
        self.api.patch(API, "Application", app["metadata"]["name"], self.namespace, {**patch, "metadata": metadata})


def _same_but_annotated(one, other):
    return all(one["metadata"].get(name) == other["metadata"].get(name) for name in ("uid", "labels")) and set(
        one["metadata"].get("finalizers", [])
    ) == set(other["metadata"].get("finalizers", []))


def _through_floats(value):
    """The library that makes the controller's merge patches reads every number as a float."""
    return json.loads(json.dumps(value), parse_int=lambda digits: int(Decimal(repr(float(digits)))))


def _has_several(given):
    return "sources" in given and "sourceHydrator" not in given


def _sources(given):
    if hydrator := given.get("sourceHydrator"):
        target = hydrator["syncSource"]
        return [
            {
                "repoURL": hydrator["drySource"]["repoURL"],
                "path": target["path"],
                "targetRevision": target["targetBranch"],
            }
        ]
    return given.get("sources") or [given["source"]]


def _source_record(given):
    return (
        {"source": {"repoURL": ""}, "sources": given["sources"]}
        if _has_several(given)
        else {"source": _sources(given)[0]}
    )


def _normalised(given):
    given = json.loads(json.dumps({**given, "project": given["project"] or "default"}))
    if not _rewritten(given.get("syncPolicy", {})):
        given.pop("syncPolicy", None)
    for source in given.get("sources") or [given.get("source", {})]:
        for tool in ("helm", "kustomize", "directory"):
            if not _rewritten(source.get(tool, {})):
                source.pop(tool, None)
    return given


def _rewritten(value):
    """What a round trip through Go's `omitempty` leaves, before Argo CD 3.4."""
    if isinstance(value, list):
        return [_rewritten(item) for item in value]
    if not isinstance(value, dict):
        return value
    inner = {key: entry if key == "valuesObject" else _rewritten(entry) for key, entry in value.items()}
    kept = {key: entry for key, entry in inner.items() if entry or key in _MEANINGFUL_WHEN_EMPTY}
    return {**kept, "jsonnet": {}} if kept.get("recurse") and "jsonnet" not in kept else kept


def _tracked_by(app, manifest):
    metadata = {"namespace": app["spec"]["destination"].get("namespace"), **manifest["metadata"]}
    entry = _entry({**manifest, "metadata": metadata})
    mark = f"{app['metadata']['name']}:{entry['group']}/{entry['kind']}:{entry['namespace']}/{entry['name']}"
    return {**manifest, "metadata": {**metadata, "annotations": {**metadata.get("annotations", {}), TRACKING: mark}}}


def _entry(obj):
    group, _, version = obj["apiVersion"].rpartition("/")
    names = {name: obj["metadata"][name] for name in ("namespace", "name")}
    return {"group": group, "version": version, "kind": obj["kind"], **names}


def _result(obj, status, message):
    return {**_entry(obj), "status": status, "message": message}


def _contains(live, wanted, field=None):
    if field == "finalizers":
        return set(wanted) <= set(live or [])
    if isinstance(wanted, list):
        return isinstance(live, list) and len(live) == len(wanted) and all(map(_contains, live, wanted))
    if not isinstance(wanted, dict):
        return live == wanted
    return isinstance(live, dict) and all(
        key == "annotations" or _contains(live.get(key), wanted[key], key) for key in wanted
    )


def _may_go(obj, app):
    return sync_option(obj, app["spec"].get("syncPolicy", {}).get("syncOptions", []), "Delete") != "false"


def _hook_type(manifest):
    kind = manifest["metadata"].get("annotations", {}).get(HOOK)
    return kind if kind in HOOK_FINALIZERS else None


def _project_error(kind, app):
    return {"type": kind, "message": f'appproject.argoproj.io "{app["spec"]["project"]}" not found'}


def _commit(manifests):
    return hashlib.sha1(json.dumps(manifests, sort_keys=True).encode()).hexdigest()


def _now():
    return datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
