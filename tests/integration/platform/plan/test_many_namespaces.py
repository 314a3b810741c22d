"""Many Namespaces are searched with one list of each kind, and each is still guarded by itself."""

import pytest

from tests.support.objects import claim, config_map, is_there, namespace_object
from tests.support.platforms import component, install, kept, platform, succeeds, teardown


@pytest.mark.parametrize("may_list_everywhere", [True, False])
def test_each_namespace_stays_for_what_it_holds(proxy, api, unique, may_list_everywhere):
    names = [f"{unique}-{number}" for number in range(9)]
    teams = component("teams", *map(namespace_object, names))
    succeeds(install(proxy, platform(unique, None, teams)))
    held = [claim("data", name) for name in names[1:]]
    for obj in held:
        api.create(obj)
    api.create(config_map(unique, "default"))
    if not may_list_everywhere:
        proxy.respond(lambda request: request.path == "/api/v1/persistentvolumeclaims", 403, times=None)

    since = len(proxy.requests)
    result = succeeds(teardown(proxy, unique))
    assert set(kept(result)) == {f"Namespace {name}" for name in names[1:]}
    assert all(f"{name}/data" in kept(result)[f"Namespace {name}"] for name in names[1:])
    assert all(is_there(api, obj) for obj in held) and not is_there(api, namespace_object(names[0]))
    searched = {it.path.rpartition("/")[2] for it in proxy.requests[since:] if f"/namespaces/{names[1]}/" in it.path}
    assert searched == (set() if may_list_everywhere else {"persistentvolumeclaims"})
