"""Workloads with something particular in their Pods."""

import copy

from tests.support.objects import deployment, job, manifest


def with_pod(obj, **pod):
    obj = copy.deepcopy(obj)
    obj["spec"]["template"]["spec"] |= pod
    return obj


def workload(namespace=None, pod=None, name="web", replicas=1, **container):
    return with_pod(deployment(name, namespace, replicas, **container), **pod or {})


def reading(namespace, kind, name, key):
    """`kind` is "secret" or "configMap"."""
    return workload(namespace, env=[{"name": "A", "valueFrom": {f"{kind}KeyRef": {"name": name, "key": key}}}])


def cron_job(namespace=None, **container):
    spec = job("nightly")["spec"]
    spec["template"]["spec"]["containers"][0] |= container
    return manifest(
        "batch/v1", "CronJob", "nightly", namespace, spec={"schedule": "0 0 1 1 *", "jobTemplate": {"spec": spec}}
    )


def account(name, namespace=None):
    return manifest("v1", "ServiceAccount", name, namespace)
