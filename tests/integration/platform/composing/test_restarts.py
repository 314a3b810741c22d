"""`restart_on_change`."""

import pytest

from tests.support.objects import config_map, deployment, secret
from tests.support.platforms import component, fails, install, install_file, platform, rollback, succeeds

READER = [{"apiGroups": ["*"], "resources": ["configmaps", "deployments", "namespaces"], "verbs": ["get", "list"]}]


def mounting(name, **volume):
    workload = deployment(name, replicas=0)
    workload["spec"]["template"]["spec"]["volumes"] = [{"name": "it", **volume}]
    return workload


WORKLOADS = [
    mounting("volume", configMap={"name": "settings"}),
    mounting("items", configMap={"name": "settings", "items": [{"key": "b", "path": "b"}]}),
    mounting("projected", projected={"sources": [{"secret": {"name": "login"}}]}),
    deployment(
        "env", replicas=0, env=[{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "settings", "key": "a"}}}]
    ),
    deployment("env-from", replicas=0, envFrom=[{"secretRef": {"name": "login"}}]),
    mounting("foreign", configMap={"name": "not-ours"}),
]


@pytest.fixture
def run(sandbox, unique, namespace):
    def run(a="1", b="1", password="1234", labels=None, base=None, app=None, **options):
        config = [config_map("settings", data={"a": a, "b": b}, labels=labels), secret("login", password=password)]
        components = [
            component("base", *config, **(base or {})),
            component("app", *WORKLOADS, **{"restart_on_change": True, "wait": False, **(app or {})}),
            component("other", mounting("other", configMap={"name": "settings"}), wait=False),
        ]
        return install(sandbox, platform(unique, namespace, *components), **options)

    return run


@pytest.fixture
def rolled(api, namespace):
    """The workloads that have changed since the last call."""
    known = {}

    def rolled():
        now = {it["metadata"]["name"]: it["spec"]["template"] for it in api.list("apps/v1", "Deployment", namespace)}
        changed = {name for name in known if now[name] != known[name]}
        known.update(now)
        return changed

    return rolled


@pytest.mark.parametrize(
    ("change", "expected", "why"),
    [
        ({"a": "2"}, {"volume", "env"}, "ConfigMap settings"),
        ({"b": "2"}, {"volume", "items"}, "ConfigMap settings"),
        ({"password": "4321"}, {"projected", "env-from"}, "Secret login"),
        ({"labels": {"new": "label"}}, set(), ""),
    ],
)
def test_only_what_reads_the_change_rolls(run, rolled, sandbox, unique, change, expected, why):
    succeeds(run(approved_plan=succeeds(run(check=True))["plan"]))
    assert not rolled() and not succeeds(run())["changed"]
    plan = succeeds(run(**change, check=True))["plan"]
    assert {it["name"]: it["note"] for it in plan["changes"] if it["restarts"]} == dict.fromkeys(
        expected, f"it rolls for the change of {why}"
    )
    succeeds(run(**change, approved_plan=plan))
    assert rolled() == expected
    succeeds(rollback(sandbox, unique))
    assert rolled() == expected and not succeeds(run())["changed"]


def test_a_value_that_is_not_known_yet_is_named_as_the_cause(sandbox, tmp_path, unique, namespace):
    def run(password, **options):
        app = component("app", secret("login", password=password), WORKLOADS[2], restart_on_change=True, wait=False)
        definition = platform(unique, namespace, app, generated={"it": {}} if "{{" in password else None)
        return succeeds(install_file(sandbox, tmp_path, definition, **options))

    run("a-fixed-password")
    plan = run("{{ slipway_generated.it }}", check=True)["plan"]
    assert plan["changes"][-1]["note"].endswith("it rolls for the change of Secret login")
    run("{{ slipway_generated.it }}", approved_plan=plan)


def test_a_checksum_depends_on_the_platforms_key(run, api, namespace, unique):
    def annotations():
        return api.get("apps/v1", "Deployment", "env-from", namespace)["spec"]["template"]["metadata"]["annotations"]

    succeeds(run())
    first = annotations()
    api.delete("v1", "Secret", f"slipway.{unique}.key", "kube-system")
    succeeds(run())
    assert list(first) == ["slipway.dev/config"] and annotations() != first


@pytest.mark.parametrize("terms", [{"only": "app"}, {"base": {"enabled": False}}])
def test_a_change_that_is_not_applied_rolls_nothing(run, rolled, api, namespace, terms):
    succeeds(run())
    rolled()
    api.patch("v1", "ConfigMap", "settings", namespace, {"data": {"added": "by hand"}})
    succeeds(run(a="2", password="4321", **terms))
    assert not rolled()


def test_configuration_from_a_component_that_is_not_needed_is_refused(run, api, namespace):
    fails(run(app={"needs": []}), "Deployment", "put base in its `needs`")
    assert api.get("v1", "ConfigMap", "settings", namespace) is None


def test_a_plan_that_may_not_read_secrets_still_shows_what_rolls(run, api):
    succeeds(run())
    reader = api.service_account_kubeconfig(READER)
    assert succeeds(run(check=True, kubeconfig=reader))["plan"]["changes"] == []
    plan = succeeds(run(a="2", b="2", check=True, kubeconfig=reader))["plan"]
    assert {it["name"] for it in plan["changes"] if it["restarts"]} == {"volume", "items", "env"}
    succeeds(run(a="2", b="2", approved_plan=plan))
