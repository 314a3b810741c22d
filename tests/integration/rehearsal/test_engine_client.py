"""A list of CRDs comes from the server's watch cache, which lags behind a large write."""

from unittest import mock

from ansible_collections.slipway.k8s.plugins.module_utils._client.discovery import CRDS
from ansible_collections.slipway.k8s.plugins.module_utils._client.reader import Selection
from ansible_collections.slipway.k8s.plugins.module_utils._client.transport import Transport
from ansible_collections.slipway.k8s.plugins.plugin_utils._rehearsal.client import EngineClient
from ansible_collections.slipway.k8s.plugins.plugin_utils._rehearsal.cluster import throw_away_cluster
from ansible_collections.slipway.k8s.plugins.plugin_utils._rehearsal.imitation import Imitation

from tests.support.widgets import Widgets
from tools.sandbox.programs import control_plane_programs


def versions_asked_for(client, cluster):
    """The resource version of each request that it takes to list the one CRD."""
    with mock.patch.object(Transport, "send", autospec=True, side_effect=Transport.send) as send:
        assert len(client.list(CRDS, Selection(), cluster.brief()).objects) == 1
    own = (call for call in send.call_args_list if call.args[0] is client.transport)
    return [call.kwargs["query"].get("resourceVersion") for call in own]


def test_a_run_lists_the_crd_that_the_run_before_has_just_written():
    crd = Widgets().crd()
    with throw_away_cluster(control_plane_programs(), Imitation(None, "shop")) as cluster:
        earlier, later = (EngineClient(cluster, lambda obj: None) for _run in range(2))
        version = earlier.apply(CRDS, crd, cluster.brief(), manager="test")["metadata"]["resourceVersion"]
        assert versions_asked_for(later, cluster) == [version]

        cluster.crd_versions.append(10**9)  # as if the cache had not heard of a write yet
        assert versions_asked_for(later, cluster) == [str(10**9), None]
