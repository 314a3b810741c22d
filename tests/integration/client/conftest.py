# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client.cache import WatchCache
from ansible_collections.slipway.k8s.plugins.module_utils._client.discovery import CONFIG_MAPS
from ansible_collections.slipway.k8s.plugins.module_utils._client.reader import Selection

from tests.support.client import connect
from tests.support.proxy import FaultProxy


@pytest.fixture
def proxy(sandbox):
    with FaultProxy(sandbox) as started:
        yield started


@pytest.fixture
def cluster(proxy):
    """The client, behind the proxy."""
    return connect(proxy.kubeconfig)


@pytest.fixture
def follow(namespace):
    """Starts caches, by default of the ConfigMaps labelled `ours`. `changes` has each (old, new) that one told of."""
    started = []

    def start(cluster, resource=CONFIG_MAPS, selection=None, **options):
        changes = []

        def listener(old, new):
            if old or new:
                changes.append((old, new))

        selection = selection or Selection(namespace, labels="ours")
        started.append(WatchCache(cluster, resource, selection, listener=listener, **options))
        started[-1].changes = changes
        return started[-1].start()

    yield start
    for cache in started:
        cache.stop()
