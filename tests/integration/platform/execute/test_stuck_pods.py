"""A broken Pod that blocks its StatefulSet's rollout, and that the run may not delete."""

import pytest

from tests.support.objects import live, stateful_set
from tests.support.platforms import component, fails, install, platform, succeeds
from tests.support.waiting import eventually


@pytest.fixture
def put(proxy, namespace, unique):
    def run(image, policy="OrderedReady", wait=False, **options):
        db = stateful_set("db", podManagementPolicy=policy)
        db["spec"]["template"]["spec"]["containers"][0]["image"] = image
        return install(proxy, platform(unique, namespace, component("c", db, wait=wait, timeout=2)), **options)

    return run


@pytest.fixture
def break_pod(api, namespace):
    def run():
        eventually(lambda: live(api, stateful_set("db"), namespace)["status"]["replicas"])
        container = {"name": "main", "image": "a", "imageID": "", "ready": False, "restartCount": 0}
        status = {"containerStatuses": [{**container, "state": {"waiting": {"reason": "ImagePullBackOff"}}}]}
        return api.patch("v1", "Pod", "db-0", namespace, {"status": status}, "status")

    return run


def test_a_pod_that_broke_after_the_approval_stays(api, namespace, put, break_pod):
    succeeds(put("bad:1"))
    plan = succeeds(put("good:1", check=True))["plan"]
    pod = break_pod()
    result = succeeds(put("good:1", approved_plan=plan))
    [warning] = [it for it in result["warnings"] if "the approved plan does not allow this" in it]
    assert f"Pod {namespace}/db-0" in warning and live(api, pod)["metadata"]["uid"] == pod["metadata"]["uid"]
    assert "good:1" in str(live(api, stateful_set("db"), namespace)["spec"])


@pytest.mark.parametrize(
    ("policy", "wait", "is_error"),
    [("OrderedReady", True, True), ("OrderedReady", False, False), ("Parallel", True, False)],
)
def test_a_forbidden_deletion_is_an_error_only_if_the_wait_cannot_end(
    proxy, namespace, put, break_pod, policy, wait, is_error
):
    succeeds(put("bad:1", policy))
    break_pod()
    proxy.respond(lambda request: request.method == "DELETE" and "/pods/" in request.path, 403, times=None)
    if policy == "Parallel":  # its controller would replace the Pod at once
        proxy.rewrite(lambda request: request.path.endswith("/pods") and not request.is_watch, with_pod(break_pod()))
    result = put("good:1", policy, wait)
    remedy = f"Delete it yourself, or let this account delete pods in {namespace}"
    assert (remedy in result["msg"], remedy in str(result["warnings"])) == (is_error, not is_error)
    assert not [line for line in result["changes"] if "delete Pod" in line]
    if wait:  # no Pod becomes ready without a node
        fails(result, remedy if is_error else "not ready after")
    else:
        succeeds(result)


def with_pod(pod):
    return lambda answer: {**answer, "items": [pod]}
