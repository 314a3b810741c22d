"""An approval binds each setting, against the file and against the record."""

import pytest

from tests.support.objects import config_map, live
from tests.support.platforms import component, fails, install, platform, record_of, rollback, succeeds, teardown


@pytest.fixture
def shop(namespace, unique):
    def definition(version="1", keys=None, **platform_keys):
        app = component("app", config_map("app", data={"ours": version}), **(keys or {}))
        return platform(unique, namespace, app, component("other", config_map("other"), needs=[]), **platform_keys)

    return definition


@pytest.mark.parametrize("keys", [{"adopt": True}, {"replace": True}, {"wait": False}, {"restart_on_change": True}])
def test_a_setting_that_the_plan_lacked_is_refused(sandbox, api, namespace, shop, keys):
    api.create(config_map("app", namespace, data={"theirs": "1"}))
    plan = succeeds(install(sandbox, shop(), check=True))["plan"]
    fails(install(sandbox, shop(keys=keys), approved_plan=plan), f"`{next(iter(keys))}` of component app")
    fails(install(sandbox, shop(history=0), approved_plan=plan), "`history`")
    assert live(api, config_map("app"), namespace)["data"] == {"theirs": "1"}


@pytest.mark.parametrize("first", [{}, {"protect": True}], ids=["it never listed that", "it has lifted it once"])
def test_a_replayed_plan_lifts_no_protection(sandbox, api, unique, shop, first):
    succeeds(install(sandbox, shop(**first)))
    plan = succeeds(install(sandbox, shop(), check=True))["plan"]
    for _turn in range(2):
        succeeds(install(sandbox, shop(), approved_plan=plan))
    succeeds(install(sandbox, shop(protect=True)))
    fails(install(sandbox, shop(), approved_plan=plan), "`protect`: another run has changed")
    assert record_of(api, unique)["protect"]


def test_a_plan_for_one_component_does_not_change_the_settings_of_another(sandbox, shop):
    succeeds(install(sandbox, shop(keys={"discard": []})))
    wanted = shop(keys={"discard": ["*"]})
    plan = succeeds(install(sandbox, wanted, only=["other"], check=True))["plan"]
    fails(install(sandbox, wanted, approved_plan=plan), "`discard` of component app: the plan does not change it")


def test_the_plans_of_a_rollback_and_a_teardown_go_out_of_date_too(sandbox, unique, shop):
    succeeds(install(sandbox, shop("1")))
    succeeds(install(sandbox, shop("2")))
    back, down = (
        succeeds(it)["plan"] for it in (rollback(sandbox, unique, 1, check=True), teardown(sandbox, unique, check=True))
    )
    succeeds(install(sandbox, shop("2", keys={"timeout": 5})))
    fails(rollback(sandbox, unique, 1, approved_plan=back), "another run has changed")
    fails(teardown(sandbox, unique, approved_plan=down), "another run has changed")


def test_a_plan_of_format_1_is_refused(sandbox, shop):
    plan = succeeds(install(sandbox, shop(), check=True))["plan"]
    fails(install(sandbox, shop(), approved_plan={**plan, "format": 1}), "Make a new plan")
