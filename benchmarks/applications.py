# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""List and filter 2,000 Applications, and wait on and sync 500 at once, on a control plane of its own.

Usage: python -m benchmarks.applications [LISTED [AWAITED]]

Each task runs in a process of its own, through a proxy that counts its requests. Memory is that process's peak. The
waits include the time that the stand-in for Argo CD takes to write, so `after last` gives the task's own delay.
"""

from __future__ import annotations

import json
import multiprocessing
import resource
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from tests.support import argocd
from tests.support.api import Api
from tests.support.proxy import FaultProxy
from tests.support.tasks import run_task
from tests.support.waiting import eventually
from tools.sandbox import ControlPlane

RESOURCES_EACH = 20
Object = dict[str, Any]


def fleet_member(number: int, namespace: str, health: str) -> Object:
    spec = argocd.spec(f"apps/app{number}", project=f"team{number % 10}")
    deployed = {"group": "apps", "version": "v1", "kind": "Deployment", "namespace": "shop", "status": "Synced"}
    resources = [{**deployed, "name": f"app{number}-part{part}"} for part in range(RESOURCES_EACH)]
    obj = argocd.application(f"app{number}", namespace, spec, labels={"shard": str(number % 4)})
    return {**obj, "status": argocd.status(spec, health=health, resources=resources)}


def in_parallel(function: Callable[[int], Any], count: int) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(function, range(count)))


def timed_task(kubeconfig: str, module: str, options: Object) -> Object:
    where = SimpleNamespace(kubeconfig=kubeconfig, env=lambda: {"PATH": ""})
    started, cpu = time.monotonic(), time.process_time()
    result = run_task(where, module, **options)
    ended, cpu = time.monotonic(), time.process_time() - cpu
    if result["failed"]:
        raise RuntimeError(result["msg"])
    found = len(result["resources" if module == "wait_ready" else "applications"]) + result.get("resources_left_out", 0)
    times = {"started": started, "ended": ended, "cpu": cpu}
    return {**times, "found": found, "peak": peak_megabytes(), "size": len(json.dumps(result))}


def peak_megabytes() -> float:
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, ru_maxrss starts at the parent's size
        return int(status.read_text().partition("VmHWM:")[2].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024**2


def measure(
    proxy: FaultProxy, title: str, module: str, options: Object, answer: Callable[[], None] | None = None
) -> None:
    proxy.requests.clear()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        running = pool.submit(timed_task, str(proxy.kubeconfig), module, options)
        if answer:
            eventually(lambda: running.done() or any(request.is_watch for request in proxy.requests), timeout=120)
            answer()
        answered, run = time.monotonic(), running.result()
    counts = Counter("watch" if request.is_watch else request.method for request in proxy.requests)
    delay = f"{run['ended'] - answered:.2f}" if answer else "-"
    figures = (
        f"{run['ended'] - run['started']:7.2f}{run['cpu']:7.2f}{delay:>12}{run['peak']:9.0f}{run['size'] / 1e3:11.0f}"
    )
    print(
        f"{title:42}{run['found']:6}{figures}  {', '.join(f'{number} {verb}' for verb, number in counts.items())}",
        flush=True,
    )


def listing(api: Api, proxy: FaultProxy, count: int) -> None:
    namespace = api.create_namespace()
    in_parallel(
        lambda number: api.create(fleet_member(number, namespace, "Healthy" if number % 50 else "Degraded")), count
    )
    for title, options in (
        (f"list {count}, with objects", {}),
        (f"list {count}, summaries only", {"objects": False}),
        (f"filter {count} by health and project", {"health": ["Degraded"], "projects": ["team0"]}),
        (f"filter {count} by label, summaries only", {"label_selectors": ["shard=1"], "objects": False}),
    ):
        measure(proxy, title, "application_info", options)


def waiting(api: Api, proxy: FaultProxy, count: int) -> None:
    namespace = api.create_namespace()
    in_parallel(lambda number: api.create(fleet_member(number, namespace, "Progressing")), count)

    def heal(number: int) -> None:
        api.patch(argocd.API, "Application", f"app{number}", namespace, {"status": {"health": {"status": "Healthy"}}})

    def finish_sync(number: int) -> None:
        where = argocd.API, "Application", f"app{number}", namespace
        operation = eventually(lambda: api.get(*where).get("operation"), timeout=120)
        state = {"phase": "Succeeded", "operation": operation, "startedAt": "2026-01-01T10:00:00Z"}
        api.patch(*where, {"operation": None, "status": {"operationState": state}})

    names = [{"kind": "Application", "name": f"app{number}"} for number in range(count)]
    targets = {"api_version": argocd.API, "namespace": namespace, "resources": names}
    measure(proxy, f"wait for {count} by name", "wait_ready", targets, lambda: in_parallel(heal, count))
    everything = {"namespace": namespace}
    measure(proxy, f"sync {count}", "application_sync", everything, lambda: in_parallel(finish_sync, count))


def main() -> None:
    listed, awaited = [*map(int, sys.argv[1:]), *(2000, 500)[len(sys.argv) - 1 :]]
    with ControlPlane() as sandbox, FaultProxy(sandbox) as proxy:
        api = Api(sandbox)
        argocd.install_crds(api)
        columns = f"{'found':>6}{'wall s':>7}{'cpu s':>7}{'after last':>12}{'peak MB':>9}{'result kB':>11}"
        print(f"{'':42}{columns}  requests")
        listing(api, proxy, listed)
        waiting(api, proxy, awaited)


if __name__ == "__main__":
    main()
