# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The rules for the kinds of Kubernetes, OpenShift and Katib.

They are only a part of the table that `_kinds/rules.py` assembles, so no entry point may import them.
"""

from __future__ import annotations

from . import infrastructure, openshift, trial, workloads
from .rules import Rules

STANDARD_RULES: Rules = {
    ("", "Node"): infrastructure.node,
    ("", "PersistentVolumeClaim"): infrastructure.claim,
    ("", "Pod"): workloads.pod,
    ("", "Service"): infrastructure.service,
    ("apiextensions.k8s.io", "CustomResourceDefinition"): infrastructure.definition,
    ("apiregistration.k8s.io", "APIService"): infrastructure.api_service,
    ("apps", "DaemonSet"): workloads.daemon_set,
    ("apps", "Deployment"): workloads.deployment,
    ("apps", "ReplicaSet"): workloads.replica_set,
    ("apps", "StatefulSet"): workloads.stateful_set,
    ("apps.openshift.io", "DeploymentConfig"): workloads.deployment_config,
    ("batch", "Job"): workloads.job,
    trial.TRIAL: trial.trial,
    (openshift.OLM, "CatalogSource"): openshift.catalog_source,
    (openshift.OLM, "ClusterServiceVersion"): openshift.service_version,
    (openshift.OLM, "Subscription"): openshift.subscription,
    ("route.openshift.io", "Route"): openshift.route,
}
