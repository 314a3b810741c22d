"""The module's side of tasks between steps. test_playbooks.py runs the tasks themselves."""

import pytest

from tests.support.objects import claim, config_map, live, namespace_object
from tests.support.platforms import component, fails, install, kept, platform, record_of, succeeds, teardown


@pytest.fixture
def run(sandbox, tmp_path):
    """Resumes as the roles do. Returns the last result, and the steps that it paused for."""
    (tmp_path / "tasks.yml").touch()

    def run(action, definition, **options):
        steps, result = [], action(sandbox, definition, tmp_path, resume={}, **options)
        while result.get("pending"):
            steps += result["pending"]
            result = action(sandbox, definition, tmp_path, resume={"token": result["token"]}, **options)
        return result, steps

    return run


def test_a_backup_is_never_skipped_in_silence(run, api, namespace, unique):
    def definition(*more):
        return platform(unique, namespace, component("base", config_map("base")), *more)

    succeeds(run(install, definition(component("db", config_map("db"), before_delete="tasks.yml")))[0])
    fails(run(install, definition())[0], "list it with `state: absent` and its `before_delete`")
    fails(run(install, definition(component("db", state="absent")))[0], 'write `before_delete: ""`')
    fails(run(teardown, unique)[0], "give the platform's definition")
    fails(run(teardown, definition(component("db")))[0], "has before_delete tasks")
    assert live(api, config_map("db"), namespace)

    plan = run(install, definition(component("db", state="absent", before_delete="")), check=True)[0]
    assert plan["changes"] == [f"db: delete ConfigMap {namespace}/db"]
    result, steps = run(install, definition(component("db", state="absent", before_delete="tasks.yml")))
    assert succeeds(result)["changed"] and [step["hook"] for step in steps] == ["before_delete"]
    assert live(api, config_map("db"), namespace) is None


def test_a_change_is_recorded_for_the_tasks_before_it_is_made(proxy, api, namespace, unique, tmp_path):
    (tmp_path / "tasks.yml").touch()
    seen = []
    proxy.before(lambda request: request.method == "PATCH", lambda request: seen.append(record_of(api, unique)))
    definition = platform(unique, namespace, component("a", config_map("a"), after_ready="tasks.yml"))
    succeeds(install(proxy, definition, tmp_path, resume={}))
    assert seen[0]["components"][0]["unannounced"]


def test_a_pause_does_not_hand_a_namespace_to_another_component(run, api, unique):
    first = component("namespaces", namespace_object(unique), after_ready="tasks.yml")
    succeeds(run(install, platform(unique, unique, first, component("app", config_map("a"), create_namespace=True)))[0])
    kinds = {it["name"]: [obj["kind"] for obj in it["objects"]] for it in record_of(api, unique)["components"]}
    assert kinds == {"namespaces": ["Namespace"], "app": ["ConfigMap"]}


def test_components_that_pause_together_are_all_announced_once(run, namespace, unique):
    parts = [component(name, config_map(name), needs=[], after_ready="tasks.yml") for name in "abc"]
    definition = platform(unique, namespace, *parts, component("last", config_map("last"), needs="*"))
    for changed in (True, False):
        result, steps = run(install, definition)
        assert succeeds(result)["changed"] is changed
        assert sorted((step["component"], step["changed"]) for step in steps) == [(name, changed) for name in "abc"]


def test_what_was_kept_before_a_pause_still_keeps_its_namespace(run, api, unique):
    base = component("base", config_map("a"), create_namespace=True, discard=["*"], before_delete="tasks.yml")
    definition = platform(unique, unique, base, component("db", claim("data"), wait=False))
    succeeds(run(install, definition)[0])
    result, steps = run(teardown, definition)
    assert len(steps) == 1 and list(kept(result)) == [f"PersistentVolumeClaim {unique}/data", f"Namespace {unique}"]
    assert "deletionTimestamp" not in live(api, namespace_object(unique))["metadata"]


def test_only_runs_the_tasks_of_what_it_needs(run, namespace, unique):
    vault = component("vault", config_map("vault"), after_ready="tasks.yml")
    definition = platform(unique, namespace, vault, component("app", config_map("app")))
    succeeds(run(install, definition)[0])
    result, steps = run(install, definition, only=["app"])
    assert not succeeds(result)["changed"] and [(it["component"], it["changed"]) for it in steps] == [("vault", False)]


@pytest.mark.parametrize("partial", [False, True])
def test_a_backup_is_told_whether_its_component_is_whole(run, api, namespace, unique, partial):
    definition = platform(unique, namespace, component("a", *map(config_map, "ab"), before_delete="tasks.yml"))
    succeeds(run(install, definition)[0])
    if partial:
        api.delete("v1", "ConfigMap", "a", namespace)
    assert [step["partial"] for step in run(teardown, definition)[1]] == [partial]


def test_a_rename_needs_no_backup(run, namespace, unique):
    for name in ("old", "new"):
        result, steps = run(
            install, platform(unique, namespace, component(name, config_map("a"), before_delete="tasks.yml"))
        )
        assert succeeds(result)["components"][0]["name"] == name and steps == []
