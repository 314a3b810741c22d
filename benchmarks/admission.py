# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Admission latency of the MAC pool: two replicas on a sandbox's control plane, under the role's RBAC.

Usage: python -m benchmarks.admission [--rate 20] [--seconds 30] [--burst 200]

Requests leave on a fixed schedule, and each is timed from when it was due, so a stall counts against every request
that it holds up. Each one that reaches the pool claims a real address.
"""

from __future__ import annotations

import argparse
import json
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from tests.support import admission as support
from tests.support.api import Api
from tools.sandbox import ControlPlane

RANGE = "02:00:00:00:00:00-02:ff:ff:ff:ff:ff"


def paced(call: Callable[[int], object], rate: float, seconds: float) -> list[float]:
    """Each call's milliseconds, in rising order."""

    def timed(index: int, due: float) -> float:
        call(index)
        return 1000 * (time.monotonic() - due)

    start, calls = time.monotonic(), []
    with ThreadPoolExecutor(64) as threads:
        for index in range(math.ceil(rate * seconds)):
            due = start + index / rate
            time.sleep(max(0.0, due - time.monotonic()))
            calls.append(threads.submit(timed, index, due))
    return sorted(call.result() for call in calls)


def report(what: str, times: list[float]) -> None:
    p50, p99 = (times[math.ceil(share * len(times)) - 1] for share in (0.5, 0.99))
    print(f"{what:<42} n={len(times)}  p50 {p50:5.1f} ms  p99 {p99:5.1f} ms  max {times[-1]:5.1f} ms", flush=True)


def measure(client: Api, installation: support.Installation, rate: float, seconds: float) -> None:
    served, plain = support.opted_in_namespace(client), client.create_namespace()
    connections = [installation.client(replica) for replica in installation.replicas]

    def review(index: int) -> None:
        body = json.dumps(support.review_of(support.networked_pod(served)))
        headers = {"Content-Type": "application/json"}
        answer = json.loads(connections[index % len(connections)].urlopen("POST", "/mutate-pods", body, headers).data)
        if "patch" not in answer["response"]:
            raise RuntimeError(f"no address was given: {answer}")

    def create_in(namespace: str) -> Callable[[int], object]:
        return lambda index: client.create(support.networked_pod(namespace))

    print(f"at {rate:g} requests a second:")
    report("admission call, with its claim", paced(review, rate, seconds))
    report("whole Pod creation, with the webhook", paced(create_in(served), rate, seconds))
    report("whole Pod creation, without it", paced(create_in(plain), rate, seconds))


def burst(client: Api, count: int) -> None:
    namespace, start = support.opted_in_namespace(client), time.monotonic()
    with ThreadPoolExecutor(count) as threads:
        pods = list(threads.map(client.create, [support.networked_pod(namespace)] * count))
    addresses = {address for pod in pods for address in support.macs_of(pod) if address}
    print(f"{count} Pods at once: {len(addresses)} different addresses in {time.monotonic() - start:.1f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the admission server.")
    parser.add_argument("--rate", type=float, default=20, help="requests a second")
    parser.add_argument("--seconds", type=float, default=30, help="the length of each series")
    parser.add_argument("--burst", type=int, default=200, help="how many Pods to create at once")
    options = parser.parse_args()
    with ControlPlane() as sandbox, support.Installation(client := Api(sandbox), mac_pool=RANGE) as installation:
        installation.start(2)
        installation.configure()
        measure(client, installation, options.rate, options.seconds)
        burst(client, options.burst)


if __name__ == "__main__":
    main()
