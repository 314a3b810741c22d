"""One step of Argo CD's source hydrator. A dry source's manifests are their own hydrated form."""

from datetime import datetime, timezone

from tests.support.argocd import API, GENERATE_PATHS, HYDRATE, HYDRATED_AT, REFRESH


def hydrate(argo, app):
    """Whether it wrote. Like the real one it sees a new dry commit only when asked, and a refresh does not ask."""
    metadata, wanted = app["metadata"], app["spec"].get("sourceHydrator")
    annotations, old = metadata.get("annotations", {}), app.get("status", {}).get("sourceHydrator", {})
    is_current = old.get("currentOperation", {}).get("sourceHydrator") == wanted
    if not wanted or (is_current and HYDRATE not in annotations):
        return False
    manifests, dry = argo.checkout(wanted["drySource"]["path"], wanted["drySource"]["targetRevision"])
    target = wanted["syncSource"]["path"], wanted.get("hydrateTo", wanted["syncSource"])["targetBranch"]
    status, answer = {**old, "lastComparedDryRevision": dry}, {}
    is_untouched = GENERATE_PATHS in annotations and argo.checkout(*target)[0] == manifests
    if not (is_current and (is_untouched or dry == old["lastComparedDryRevision"])):
        now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
        done = {"drySHA": dry, "hydratedSHA": argo.push(target[0], manifests, target[1]), "sourceHydrator": wanted}
        operation = {**done, "phase": "Hydrated", "message": "", "startedAt": now, "finishedAt": now}
        status |= {"currentOperation": operation, "lastSuccessfulOperation": done}
        answer = {REFRESH: "normal"}
    metadata["annotations"] = {key: it for key, it in annotations.items() if key not in (HYDRATE, HYDRATED_AT)} | answer
    app["status"] = {**app.get("status", {}), "sourceHydrator": status}
    argo.api.request("PUT", argo.api.path(API, "Application", metadata["name"], metadata["namespace"]), app)
    return True
