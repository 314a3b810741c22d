"""A record of an earlier version is brought up to date as it is read."""

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.objects import Key
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store import format as stored
from ansible_collections.slipway.k8s.plugins.module_utils._platform.store.upgrade import upgraded

LOGIN = Key("", "Secret", "shop", "login")


def random_in(name, *places):
    return {"random": [[["", "Secret", name], list(places)]]}


@pytest.mark.parametrize(
    ("chart", "recorded", "expected"),
    [
        (random_in("login", ["data", "a"], ["stringData", "b"]), None, ["a", "b"]),
        (random_in("login", ["data", "tls.crt"], ["metadata", "annotations", "a"]), None, None),
        (random_in("other", ["data", "a"]), None, None),
        (random_in("login", ["data", "a"]), ["b"], ["b"]),
        (random_in("login", ["data", "a"]) | {"drawn": []}, None, None),
        (None, None, None),
    ],
)
def test_random_keys_count_as_credentials_unless_the_chart_says_what_it_drew(chart, recorded, expected):
    components = {"db": stored.ComponentRecord(extensions={"chart": chart} if chart else {})}
    entries = {LOGIN: stored.Entry(LOGIN, "v1", "db", credentials=recorded)}
    before = stored.Record("edge", components=components, entries=entries)

    after = upgraded(before)

    assert after.entries[LOGIN].credentials == expected
    assert stored.changed_components(before, after) == stored.changed_settings(before, after) == []
    assert upgraded(after) == after
