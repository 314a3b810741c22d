"""Lets Pods become ready on a sandbox that has no node, with the stand-ins of a rehearsal."""

from contextlib import contextmanager

from ansible_collections.slipway.k8s.plugins.module_utils._client.client_config import resolve
from ansible_collections.slipway.k8s.plugins.module_utils._client.cluster import Cluster
from ansible_collections.slipway.k8s.plugins.module_utils._client.deadline import Deadline
from ansible_collections.slipway.k8s.plugins.plugin_utils._rehearsal.stand_ins.kubelet import NODES, Kubelet, large_node
from ansible_collections.slipway.k8s.plugins.plugin_utils._rehearsal.stand_ins.provisioner import (
    STORAGE_CLASSES,
    Provisioner,
    default_class,
)


@contextmanager
def pretended_node(sandbox, delay=0):
    """Adds the scheduler, one large Node and a default StorageClass to a control plane of the caller's own.

    Each Pod becomes ready, or succeeds, `delay` seconds after all that it refers to exists.
    """
    cluster = Cluster(resolve({"kubeconfig": str(sandbox.kubeconfig)}, {}))
    sandbox.start_scheduler()
    cluster.create(NODES, large_node(), Deadline(30))
    cluster.create(STORAGE_CLASSES, default_class(), Deadline(30))
    with Kubelet(cluster, delay), Provisioner(cluster):
        yield
