# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""On a throw-away cluster, install a platform, run it again, fail an upgrade, show its status and tear it down."""

from __future__ import annotations

import argparse
import signal
import sys

from .demo_rollback import show_rollback
from .demo_trials import show_trials
from .sandbox import ControlPlane, NodeCluster, SandboxError, best_cluster
from .showing import heading, show_kubectl, show_playbook


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.demo", description=__doc__)
    parser.add_argument("--no-node", action="store_true", help="use a bare control plane, which needs no root")
    parser.add_argument("--no-trials", action="store_true", help="leave out the operator, whose image must be built")
    options = parser.parse_args()
    try:
        heading("Start a throw-away cluster. Your own kubeconfig is not used")
        with ControlPlane() if options.no_node else best_cluster() as cluster:
            show_platform(cluster)
            if isinstance(cluster, NodeCluster) and not options.no_trials:
                show_trials(cluster)
    except (SandboxError, OSError) as error:
        print(f"demo: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    heading("Done, and the cluster is gone. The platform's files are in examples/demo")
    return 0


def show_platform(cluster: ControlPlane) -> None:
    has_node = isinstance(cluster, NodeCluster)
    file = f"platform_file=examples/demo/{'platform.yml' if has_node else 'without-pods.yml'}"
    heading("Install: each component starts when what it needs is ready")
    show_playbook(cluster, "slipway.k8s.install", file)
    show_kubectl(cluster, "get", "pods" if has_node else "persistentvolumeclaims,products", "-n", "shop")
    heading("Run it again: nothing changes")
    show_playbook(cluster, "slipway.k8s.install", file)
    if isinstance(cluster, NodeCluster):
        show_rollback(cluster, file)
    heading("Ask the cluster how the platform is")
    show_playbook(cluster, "slipway.k8s.status", "platform_name=shop")
    heading("Tear it down in reverse, by its name alone")
    show_playbook(cluster, "slipway.k8s.teardown", "platform_name=shop")
    show_kubectl(cluster, "get", "namespaces")


if __name__ == "__main__":
    sys.exit(main())
