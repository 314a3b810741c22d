"""Argo CD's CRDs for a sandbox, and builders for its objects.

The published CRDs are used when they lie beside the checkout, and otherwise (or with SLIPWAY_SMALL_CRDS=1) small ones
of our own.
"""

import functools
import os
from pathlib import Path

import yaml

API = "argoproj.io/v1alpha1"
HERE = "https://kubernetes.default.svc"
REPOSITORY = "https://git.example.com/platform.git"
FINALIZER = "resources-finalizer.argocd.argoproj.io"
REFRESH = "argocd.argoproj.io/refresh"
REFRESHED_AT = "argocd.argoproj.io/refresh-timestamp"
HYDRATE = "argocd.argoproj.io/hydrate"
HYDRATED_AT = "argocd.argoproj.io/hydrate-timestamp"
SET_REFRESH = "argocd.argoproj.io/application-set-refresh"
GENERATE_PATHS = "argocd.argoproj.io/manifest-generate-paths"
SOURCE_UID = "argocd.argoproj.io/source-uid"
LAST_UPDATED = "argocd-agent.argoproj.io/last-updated"
TRACKING = "argocd.argoproj.io/tracking-id"
APPROVED = "argocd.argoproj.io/deletion-approved"
HOOK = "argocd.argoproj.io/hook"
SYNC_OPTIONS = "argocd.argoproj.io/sync-options"
HOOK_FINALIZERS = {
    "PreDelete": "pre-delete-finalizer.argocd.argoproj.io",
    "PostDelete": "post-delete-finalizer.argocd.argoproj.io",
}
PUBLISHED = Path(__file__).resolve().parents[3] / "shared/data/argo-cd/install.yaml"

_OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
_OPEN_LIST = {"type": "array", "items": _OPEN}
_TEXT, _FLAG = {"type": "string"}, {"type": "boolean"}


def crds():
    return _published_crds() if PUBLISHED.exists() and not os.environ.get("SLIPWAY_SMALL_CRDS") else small_crds()


def install_crds(api):
    for crd in crds():
        if not api.get(crd["apiVersion"], crd["kind"], crd["metadata"]["name"]):
            api.create(crd)


def small_crds():
    """Like the published ones where it matters: closed objects, and no status subresource for an Application."""
    directory = _closed(recurse=_FLAG, include=_TEXT, exclude=_TEXT, jsonnet=_OPEN)
    texts = dict.fromkeys(("repoURL", "path", "chart", "targetRevision", "ref", "name"), _TEXT)
    source = _closed("repoURL", **texts, directory=directory, helm=_OPEN, kustomize=_OPEN, plugin=_OPEN)
    policy = _closed(
        automated=_closed(**dict.fromkeys(("prune", "selfHeal", "allowEmpty", "enabled"), _FLAG)),
        syncOptions={"type": "array", "items": _TEXT},
        retry=_OPEN,
        managedNamespaceMetadata=_OPEN,
    )
    spec = _closed(
        "destination",
        "project",
        project=_TEXT,
        destination=_closed(server=_TEXT, name=_TEXT, namespace=_TEXT),
        source=source,
        sources={"type": "array", "items": source},
        sourceHydrator=_OPEN,
        syncPolicy=policy,
        ignoreDifferences=_OPEN_LIST,
        info=_OPEN_LIST,
        revisionHistoryLimit={"type": "integer"},
    )
    return [
        _crd("Application", _closed(spec=spec, operation=_OPEN, status=_OPEN)),
        _crd("ApplicationSet", _closed(spec=_OPEN, status=_OPEN), subresources={"status": {}}),
        _crd("AppProject", _closed(spec=_OPEN)),
    ]


def spec(path="app", revision="v1", to="default", auto=False, **more):
    return {
        "project": "default",
        "source": {"repoURL": REPOSITORY, "path": path, "targetRevision": revision},
        "destination": {"server": HERE, "namespace": to},
        **({"syncPolicy": {"automated": {"prune": True, "selfHeal": True}}} if auto else {}),
        **more,
    }


def application(name, namespace, given=None, **metadata):
    """By default it syncs the path of its own name into its own namespace, by itself."""
    given = given or spec(name, to=namespace, auto=True)
    return _object("Application", name, namespace, given, metadata)


def application_set(name, namespace, generated, **more):
    template = {"metadata": {"name": "{{name}}"}, "spec": spec("{{name}}", to=namespace, auto=True)}
    generators = [{"list": {"elements": [{"name": each} for each in generated]}}]
    return _object("ApplicationSet", name, namespace, {"generators": generators, "template": template, **more}, {})


def git_set(name, namespace, directories):
    """A set whose Applications cannot be told from its spec."""
    template = {"metadata": {"name": "{{path}}"}, "spec": spec("{{path}}", to=namespace, auto=True)}
    git = {"repoURL": REPOSITORY, "revision": "v1", "directories": [{"path": each} for each in directories]}
    return _object("ApplicationSet", name, namespace, {"generators": [{"git": git}], "template": template}, {})


def project(name, namespace):
    allowed = {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]}
    return _object("AppProject", name, namespace, allowed, {})


def workload(name, value="1", **metadata):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, **metadata}, "data": {"value": value}}


def marked(option):
    """The metadata for an object with this sync option."""
    return {"annotations": {SYNC_OPTIONS: option}}


def delete_hooks(name):
    return [workload(f"{name}-{kind.lower()}", annotations={HOOK: kind}) for kind in HOOK_FINALIZERS]


def cluster_secret(name, namespace, server=HERE):
    metadata = {
        "name": f"cluster-{name}",
        "namespace": namespace,
        "labels": {"argocd.argoproj.io/secret-type": "cluster"},
    }
    values = {"name": name, "server": server, "config": '{"bearerToken": "cluster-token"}'}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": values}


def window(kind="deny", **more):
    """It closes every Application: a deny window that is always active, or an allow window that never is."""
    schedule = "* * * * *" if kind == "deny" else "0 0 30 2 *"
    return {"kind": kind, "schedule": schedule, "duration": "1h", "applications": ["*"], **more}


def status(given, sync="Synced", health="Healthy", revision="c0ffee0" + "0" * 33, **more):
    """The status that a controller writes for a spec with one source."""
    compared = {name: given[name] for name in ("source", "destination", "ignoreDifferences") if name in given}
    return {
        "sync": {"status": sync, "revision": revision, "comparedTo": compared},
        "health": {"status": health},
        "reconciledAt": "2026-01-01T10:00:01Z",
        **more,
    }


@functools.cache
def _published_crds():
    documents = PUBLISHED.read_text().split("\n---\n")
    return [yaml.load(text, yaml.CSafeLoader) for text in documents if "\nkind: CustomResourceDefinition\n" in text]


def _object(kind, name, namespace, given, metadata):
    return {
        "apiVersion": API,
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace, **metadata},
        "spec": given,
    }


def _closed(*required, **properties):
    return {"type": "object", "properties": properties, **({"required": list(required)} if required else {})}


def _crd(kind, schema, **more):
    plural = f"{kind.lower()}s"
    version = {"name": "v1alpha1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}, **more}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.argoproj.io"},
        "spec": {
            "group": "argoproj.io",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        },
    }
