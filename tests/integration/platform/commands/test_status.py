"""platform_info."""

from tests.support.objects import config_map, secret
from tests.support.platforms import component, fails, install, platform, record_of
from tests.support.tasks import run_task


def test_a_gate_that_has_not_been_passed_is_not_ready(sandbox, api, namespace, unique):
    def states():
        [found] = run_task(sandbox, "platform_info", name=unique)["platforms"]
        return found["ready"], {it["name"]: it["problems"] for it in found["components"]}

    api.create(config_map("theirs", namespace))
    awaited = {"kind": "Secret", "name": "ca", "field": {"path": "data.a", "equals": "c2VzYW1l"}}
    first = component("first", config_map("a"), wait_for=[awaited], timeout=1)
    fails(install(sandbox, platform(unique, namespace, first, component("second", config_map("theirs")))), "Secret")
    never = [f"ConfigMap {namespace}/theirs: it has not been applied yet"]
    assert states() == (False, {"first": [f"Secret {namespace}/ca: the object does not exist yet"], "second": never})
    api.create(secret("ca", namespace, a="sesame"))
    assert states() == (False, {"first": [], "second": never})
    assert "c2VzYW1l" not in str(record_of(api, unique))
