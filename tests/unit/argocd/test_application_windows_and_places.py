"""Which sync windows are closed, and where a destination is."""

from datetime import datetime, timezone

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._argocd.rules.destination import place_of
from ansible_collections.slipway.k8s.plugins.module_utils._argocd.rules.sync_windows import closing_windows

from tests.support.argocd import HERE, application, spec, window

NOW = datetime(2026, 3, 2, 0, 30, tzinfo=timezone.utc)  # a Monday
SHOP = application("shop", "argocd", spec(to="store"))


@pytest.mark.parametrize(
    ("windows", "closed"),
    [
        ([], False),
        ([window(schedule="0 0 * * *")], True),
        ([window(schedule="30 0 * * *")], True),
        ([window(schedule="0 0 * * *", duration="30m")], False),
        ([window(schedule="0 22 * * SUN", duration="2h31m")], True),
        ([window(schedule="0 22 * * mon-fri", duration="8h")], False),
        ([window(schedule="0 0 15 * 1")], True),
        ([window(schedule="0 0 15 * *")], False),
        ([window(schedule="0 0 1 jan,feb ?", duration="720h")], True),
        ([window(schedule="10/20 * * * *", duration="1m")], True),
        ([window(schedule="*/20 * * * *", duration="5m")], False),
        ([window(schedule="0 9 * * *", timeZone="Asia/Tokyo")], True),
        ([window("allow")], True),
        ([window("allow"), window("allow", schedule="0 0 * * *")], False),
        ([window(), window("allow", schedule="0 0 * * *")], True),
        ([window(manualSync=True), window("allow")], False),
        ([window(manualSync=True), window()], True),
        ([window(applications=[])], False),
        ([window(applications=["other"], namespaces=["st*"])], True),
        ([window(applications=["other"], namespaces=["st*"], andOperator=True)], False),
        ([window(clusters=[HERE], andOperator=True)], True),
        ([window(schedule="@daily")], None),
        ([window(schedule="0 24 * * *")], None),
        ([window(duration="1d")], None),
        ([window(timeZone="Nowhere/Land")], None),
        ([window(applications=["{shop,cart}"])], None),
    ],
)
def test_a_manual_sync(windows, closed):
    found = closing_windows(windows, SHOP, NOW, manual=True)
    assert (found if found is None else bool(found)) == closed


@pytest.mark.parametrize("overrun", [True, False])
def test_a_sync_that_began_before_the_window(overrun):
    windows = [window(schedule="20 0 * * *", syncOverrun=overrun, manualSync=True)]
    assert bool(closing_windows(windows, SHOP, NOW, manual=False, started=NOW.replace(minute=10))) != overrun


@pytest.mark.parametrize(
    ("destination", "servers", "place"),
    [
        ({"server": f"{HERE}.cluster.local:443/"}, None, "here"),
        ({"server": "https://api.example.com:6443/"}, None, "here"),
        ({"server": "https://api.example.com:6443/clusters/edge"}, None, "elsewhere"),
        ({"server": "https://[broken"}, None, "elsewhere"),
        ({"name": "prod"}, {"prod": [f"{HERE}?tenant=a"]}, "here"),
        ({"name": "prod"}, {"prod": ["https://edge"]}, "elsewhere"),
        ({"name": "prod"}, {}, "elsewhere"),
        ({"name": "prod"}, None, "unknown"),
        ({"name": "in-cluster"}, None, "here"),
        ({"name": "in-cluster"}, {"in-cluster": ["https://edge"]}, "elsewhere"),
    ],
)
def test_places(destination, servers, place):
    assert place_of({"spec": {"destination": destination}}, servers, "https://api.example.com:6443").value == place
