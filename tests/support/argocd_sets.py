"""One pass of the ApplicationSet controller, for a list generator.

It plays a controller that was started with a fixed policy, and so ignores a set's own `applicationsSync`.
"""

import json

from tests.support.argocd import API, FINALIZER, HOOK_FINALIZERS

_REFRESH = "argocd.argoproj.io/application-set-refresh"


def generate(api, owner):
    metadata, spec = owner["metadata"], owner["spec"]
    if "deletionTimestamp" in metadata:
        return
    where = API, "ApplicationSet", metadata["name"], metadata["namespace"]
    names = [element["name"] for element in spec["generators"][0]["list"]["elements"]]
    for name in names:
        _enforce(api, _generated(owner, name))
    resources = [
        {"group": "argoproj.io", "kind": "Application", "namespace": metadata["namespace"], "name": name}
        for name in names
    ]
    done = {"type": "ResourcesUpToDate", "status": "True", "reason": "ApplicationSetUpToDate", "message": "generated"}
    if owner.get("status") != (status := {"conditions": [done], "resources": resources}):
        api.patch(*where, {"status": status}, "status")
    elif _REFRESH in metadata.get("annotations", {}):
        api.patch(
            *where, {"metadata": {"annotations": {_REFRESH: None}, "resourceVersion": metadata["resourceVersion"]}}
        )


def _generated(owner, name):
    metadata, spec = owner["metadata"], owner["spec"]
    app = json.loads(json.dumps(spec["template"]).replace("{{name}}", name))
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
