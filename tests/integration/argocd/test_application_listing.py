"""The module application_info."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client import reader

from tests.support.argocd import application, spec, status
from tests.support.names import unique_name
from tests.support.tasks import run_task

FLEET = unique_name("fleet")
EAST, WEST = f"{FLEET}-east", f"{FLEET}-west"


@pytest.fixture(scope="module", autouse=True)
def _fleet(api, argocd_crds):
    error = [
        {"type": "ComparisonError", "message": "no such path"},
        {"type": "OrphanedResourceWarning", "message": "2"},
    ]
    for namespace in (EAST, WEST):
        api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    for namespace, name, project, tier, reported in [
        (EAST, "cart", "shop", "back", status(spec())),
        (EAST, "web", "shop", "front", status(spec(), "OutOfSync", "Degraded", conditions=error)),
        (WEST, "new", "default", "back", {}),
        (WEST, "web", "blog", "front", status(spec())),
    ]:
        labels = {"fleet": FLEET, "tier": tier}
        api.create({**application(name, namespace, spec(project=project), labels=labels), "status": reported})


def found(sandbox, **options):
    result = run_task(sandbox, "application_info", **options)
    assert (result["failed"], result["changed"]) == (False, False), result
    entries = [entry for entry in result["applications"] if entry["namespace"].startswith(FLEET)]
    return " ".join(f"{entry['namespace'][-4:]}/{entry['name']}" for entry in entries)


@pytest.mark.parametrize(
    ("selectors", "expected"),
    [
        ({}, "east/cart east/web west/new west/web"),
        ({"namespaces": [WEST, EAST, WEST]}, "east/cart east/web west/new west/web"),
        ({"namespace": WEST}, "west/new west/web"),
        ({"name": "web"}, "east/web west/web"),
        ({"names": "cart, new, absent"}, "east/cart west/new"),
        ({"names": [f"{WEST}/web", "cart"]}, "east/cart west/web"),
        ({"names": [f"{WEST}/web", f"{EAST}/cart"]}, "east/cart west/web"),
        ({"names": [f"{WEST}/web"], "namespaces": [EAST]}, ""),
        ({"names": ["cart", "web"], "namespace": EAST, "label_selectors": ["tier=back"]}, "east/cart"),
        ({"label_selectors": "tier in (front,side)"}, "east/web west/web"),
        ({"projects": ["blog", "default"]}, "west/new west/web"),
        ({"health": ["degraded", "Unknown"]}, "east/web west/new"),
        ({"sync": ["Synced"], "projects": ["shop"]}, "east/cart"),
        ({"name": "web", "namespace": EAST, "sync": "Synced"}, ""),
    ],
    ids=lambda value: "-".join(value) if isinstance(value, dict) else "",
)
def test_every_selector_filters(sandbox, selectors, expected):
    assert found(sandbox, **selectors) == expected


def test_an_entry_has_a_summary_and_may_leave_the_object_out(sandbox):
    [entry] = run_task(sandbox, "application_info", name="web", namespace=EAST)["applications"]
    assert (entry["sync"], entry["health"], entry["revision"][:7]) == ("OutOfSync", "Degraded", "c0ffee0")
    assert (entry["errors"], entry["ready"]) == (["ComparisonError: no such path"], False)
    assert entry.pop("object")["spec"] == spec(project="shop")
    assert run_task(sandbox, "application_info", name="web", namespace=EAST, objects=False)["applications"] == [entry]


def test_lists_are_paged(proxy, monkeypatch):
    monkeypatch.setattr(reader, "PAGE_SIZE", 3)
    assert found(proxy, label_selectors=[f"fleet={FLEET}"], health=["Healthy"]) == "east/cart west/web"
    assert sum("continue" in request.query for request in proxy.requests) == 1


def test_a_confined_account(api, sandbox):
    rules = [{"apiGroups": ["argoproj.io"], "resources": ["applications"], "verbs": ["get"]}]
    account = api.service_account_kubeconfig(rules, EAST)
    assert found(sandbox, kubeconfig=account, names=["web", "cart"], namespace=EAST) == "east/cart east/web"
    assert "Set `namespaces`" in run_task(sandbox, "application_info", kubeconfig=account)["msg"]


def test_a_misspelt_status_is_refused(sandbox):
    assert "did you mean 'Healthy'" in run_task(sandbox, "application_info", health="Helthy")["msg"]
