# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Faults of a whole cluster, on one of its own."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.module_utils._client.discovery import CONFIG_MAPS
from ansible_collections.slipway.k8s.plugins.module_utils._client.errors import Unavailable
from ansible_collections.slipway.k8s.plugins.module_utils._client.reader import Selection

from tests.support.api import Api
from tests.support.client import ample, config_map, connect, may
from tests.support.waiting import eventually
from tools.sandbox import ControlPlane

pytestmark = pytest.mark.xdist_group("client-outages")


@pytest.fixture(scope="module")
def own():
    with ControlPlane() as started:
        yield started


def test_a_write_and_a_watch_ride_out_a_restart(own, follow):
    api = Api(own)
    # Not the administrator, whom a starting server lets in before it has read its roles.
    cluster = connect(api.service_account_kubeconfig(may("*"), "default"))
    api.create(config_map("old", "default"))
    cache = follow(cluster, selection=Selection("default"))
    cache.wait_synced(ample())
    own.stop_apiserver()
    eventually(lambda: cache.fault)
    assert not cache.knows("default", "new")
    with ThreadPoolExecutor(1) as pool:
        write = pool.submit(cluster.apply, CONFIG_MAPS, config_map("new", "default"), Deadline(180), manager="m")
        own.start_apiserver()
        assert write.result()["metadata"]["name"] == "new"
    api.delete("v1", "ConfigMap", "old", "default")
    eventually(lambda: cache.synced and cache.get("default", "new") and not cache.get("default", "old"), 90)


def test_a_broken_aggregated_api_is_unavailable_and_disturbs_nothing_else(own):
    api, cluster = Api(own), connect(own.kubeconfig)
    assert {"Pod", "Deployment"} <= {resource.kind for resource in cluster.discovery.everything(ample())}
    spec = {"group": "broken.test", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 1}
    spec |= {"service": {"namespace": "default", "name": "missing"}, "insecureSkipTLSVerify": True}
    metadata = {"name": "v1.broken.test"}
    api.create({"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService", "metadata": metadata, "spec": spec})
    eventually(lambda: "broken.test" in cluster.discovery.group_versions(ample()))

    maps = cluster.resource("v1", "ConfigMap", ample())
    assert cluster.apply(maps, config_map("a", "default"), ample(), manager="m")["metadata"]["uid"]
    unavailable = r"the API group broken.test/v1 is unavailable \(APIService v1.broken.test\)"
    for ask in (cluster.resource, cluster.discovery.in_any_version):
        with pytest.raises(Unavailable, match=unavailable):
            ask("broken.test/v1", "Thing", Deadline(0.2))
    with pytest.raises(Unavailable, match=unavailable):
        cluster.discovery.everything(Deadline(0.2))
