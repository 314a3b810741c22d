"""One pass of the ApplicationSet controller, for a list generator, or a Git generator of directories.

It plays a controller that was started with a fixed policy, and so ignores a set's own `applicationsSync`.
As the real one, it writes nothing where a change of the set alters no Application.
Of progressive syncs it has the deletion in reverse.
"""

import json

from tests.support.argocd import API, FINALIZER, HOOK_FINALIZERS, SET_REFRESH

# Go writes this into each generator whenever the controller updates a set.
_EMPTY_TEMPLATE = {"metadata": {}, "spec": {"destination": {}, "project": ""}}


def generate(api, owner, after_generating=lambda: None):
    metadata, spec = owner["metadata"], owner["spec"]
    where = API, "ApplicationSet", metadata["name"], metadata["namespace"]
    held, version = metadata.get("finalizers", []), {"resourceVersion": metadata["resourceVersion"]}
    if "deletionTimestamp" in metadata:
        if not _delete_in_reverse(api, owner) and FINALIZER in held:
            api.patch(*where, {"metadata": {"finalizers": [it for it in held if it != FINALIZER], **version}})
        return
    if _reversed_steps(owner) and FINALIZER not in held:
        api.patch(*where, {"metadata": {"finalizers": [*held, FINALIZER], **version}})
        return
    names = _names(spec["generators"][0])
    after_generating()
    for name in names:
        _enforce(api, _generated(owner, name))
    resources = [
        {"group": "argoproj.io", "kind": "Application", "namespace": metadata["namespace"], "name": name}
        for name in names
    ]
    done = {"type": "ResourcesUpToDate", "status": "True", "reason": "ApplicationSetUpToDate", "message": "generated"}
    if owner.get("status") != (status := {"conditions": [done], "resources": resources}):
        api.patch(*where, {"status": status}, "status")
    # It reads the set anew for its status, and so also answers a request that came during this pass.
    latest = api.get(*where) or owner
    if latest["metadata"].get("annotations", {}).pop(SET_REFRESH, None):
        for settings in latest["spec"]["generators"][0].values():
            settings.setdefault("template", _EMPTY_TEMPLATE)
        api.request("PUT", f"{api.path(*where)}?fieldManager=argocd-applicationset-controller", latest)


def _names(generator):
    if "git" in generator:
        return [directory["path"] for directory in generator["git"]["directories"]]
    return [element["name"] for element in generator["list"]["elements"]]


def _reversed_steps(owner):
    strategy = owner["spec"].get("strategy", {})
    return strategy["rollingSync"]["steps"][::-1] if strategy.get("deletionOrder") == "Reverse" else []


def _delete_in_reverse(api, owner):
    """Whether an Application is still to go. It takes one at a time, whatever the set's propagation policy is."""
    namespace = owner["metadata"]["namespace"]
    for step in _reversed_steps(owner):
        selector = ",".join(f"{it['key']} in ({','.join(it['values'])})" for it in step["matchExpressions"])
        for app in api.list(API, "Application", namespace, selector):
            if owner["metadata"]["uid"] in [it["uid"] for it in app["metadata"].get("ownerReferences", [])]:
                api.delete(API, "Application", app["metadata"]["name"], namespace)
                return True
    return False


def _generated(owner, name):
    metadata, spec = owner["metadata"], owner["spec"]
    app = json.loads(json.dumps(spec["template"]).replace("{{name}}", name).replace("{{path}}", name))
    preserve = spec.get("syncPolicy", {}).get("preserveResourcesOnDeletion")
    app["metadata"].setdefault("finalizers", [] if preserve else [FINALIZER])
    app["metadata"] |= json.loads(spec.get("templatePatch", "{}")).get("metadata", {})
    reference = {"apiVersion": API, "kind": "ApplicationSet", "name": metadata["name"], "uid": metadata["uid"]}
    app["metadata"] |= {
        "namespace": metadata["namespace"],
        "ownerReferences": [{**reference, "controller": True, "blockOwnerDeletion": True}],
    }
    return {"apiVersion": API, "kind": "Application", **app}


def _enforce(api, app):
    where = API, "Application", app["metadata"]["name"], app["metadata"]["namespace"]
    live = api.get(*where)
    if live is None:
        api.create(app)
    elif "deletionTimestamp" not in live["metadata"]:
        hooks = [it for it in live["metadata"].get("finalizers", []) if it.startswith(tuple(HOOK_FINALIZERS.values()))]
        finalizers = [*app["metadata"]["finalizers"], *hooks]
        if (live["spec"], set(live["metadata"].get("finalizers", []))) != (app["spec"], set(finalizers)):
            metadata = {**live["metadata"], "finalizers": finalizers}
            api.request("PUT", api.path(*where), {**live, "metadata": metadata, "spec": app["spec"]})
