"""examples/composed, with real Pods."""

import base64
import json

import pytest

from tests.support.ansible import ROOT, run_playbook
from tools.sandbox import BUSYBOX_IMAGE

EXAMPLE = ROOT / "examples/composed"


@pytest.mark.slow
def test_development_and_production_come_from_one_definition(node, node_api, tmp_path):
    def play(playbook, *arguments, **variables):
        done = run_playbook(node, playbook, {"platform_file": "platform.yml", **variables}, arguments, cwd=EXAMPLE)
        assert done.rc == 0, done.output
        return done.output

    def shop(kind, namespace):
        return node_api.get("apps/v1" if kind == "Deployment" else "v1", kind, "shop", namespace)

    def greetings():
        pods = node_api.list("v1", "Pod", "shop-production", "app=shop")
        names = [it["metadata"]["name"] for it in pods if "deletionTimestamp" not in it["metadata"]]
        return [node.kubectl("logs", "-n", "shop-production", it).stdout.strip() for it in names]

    plan, mirror, name = tmp_path / "plan.json", *BUSYBOX_IMAGE.split("/")
    production = ("-e", "@production.yml", "-e", f"mirror={mirror} image={name}")
    play("install", image=BUSYBOX_IMAGE)
    assert "known after db is ready" in play("plan", *production, plan_file=plan)
    assert json.loads(plan.read_text())["images"] == [{"image": BUSYBOX_IMAGE, "source": f"docker.io/library/{name}"}]
    output = play("install", *production, "-vvv", "--diff", install_approved_plan=plan)

    one, other = (shop("Secret", it)["data"]["DB_PASSWORD"] for it in ("shop-dev", "shop-production"))
    assert one != other and base64.b64decode(other).decode() not in output and "BEGIN CERTIFICATE" not in output
    database = node_api.get("apps/v1", "Deployment", "db", "shop-production")
    assert database["spec"]["template"]["spec"]["containers"][0]["resources"] == {"requests": {"memory": "128Mi"}}
    assert "changed=0" in play("install", *production)
    play("plan", *production, plan_fail_on="changes")

    play("install", *production, greeting="welcome")
    assert greetings() == ["welcome"] * 2
    assert node_api.get("apps/v1", "Deployment", "db", "shop-production")["spec"] == database["spec"]
    play("rollback", platform_name="shop-production")
    assert greetings() == ["hello"] * 2

    for stage in ("dev", "production"):
        play("teardown", stage=stage)
        assert node_api.get("v1", "Secret", f"slipway.shop-{stage}.generated", "kube-system") is None
