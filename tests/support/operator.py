"""Runs the real operator as a local process against a sandbox or a FaultProxy.

with Operator(sandbox, namespace, trials=False) as operator:  # keywords are settings
    operator.wait_leading()
"""

import json
import signal
import subprocess
import sys
from pathlib import Path

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from tests.support.names import unique_name
from tests.support.waiting import eventually
from tools.sandbox import free_port

ROOT = Path(__file__).resolve().parents[2]
MODULE = "ansible_collections.slipway.k8s.plugins.plugin_utils._operator"


class Operator:
    """`namespace` holds the Lease, so operators that share it elect one leader. Entering waits for /readyz.

    `release` is the folder of the code to run, as from `tests.support.releases.check_out`.
    """

    def __init__(self, sandbox, namespace, *, wait=True, release=ROOT, **settings):
        self.port = free_port()
        self.log_file = sandbox.directory / f"{unique_name('operator-')}.log"
        self._wait = wait
        self._env = {**sandbox.env(), "PYTHONPATH": str(release / "collections")}
        settings = {"namespace": namespace, "http_port": self.port, **settings}
        self._flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]

    def __enter__(self):
        with self.log_file.open("ab") as log:
            command = [sys.executable, "-m", MODULE, *self._flags]
            self.process = subprocess.Popen(command, env=self._env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            if self._wait:
                self.wait_ready()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, kind, *rest):
        self.kill()
        if kind:
            print(self.log_file.read_text()[-6000:])

    def kill(self):
        self.process.kill()
        self.process.wait()

    def terminate(self):
        """Send SIGTERM, and return the exit status."""
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(60)

    def get(self, path):
        """(status, text); the status is 0 while nothing listens."""
        try:
            response = urllib3.PoolManager().request(
                "GET", f"http://127.0.0.1:{self.port}{path}", retries=False, timeout=30
            )
        except urllib3.exceptions.HTTPError as error:
            return 0, str(error)
        return response.status, response.data.decode()

    def metric(self, metric, /, **labels):
        """The sum of the samples that have these labels."""
        return metric_sum(self.get("/metrics")[1], metric, **labels)

    @property
    def is_leader(self):
        return self.metric("leader_election_master_status") == 1

    def logs(self):
        """Each line of the log, decoded."""
        return [json.loads(line) for line in self.log_file.read_text().rpartition("\n")[0].splitlines()]

    def logged(self, text, logger=None):
        return [entry for entry in self.logs() if text in entry["message"] and logger in (None, entry["logger"])]

    def wait_ready(self):
        def ready():
            if self.process.poll() is not None:
                raise RuntimeError(f"the operator ended:\n{self.log_file.read_text()}")
            status, text = self.get("/readyz")
            assert status == 200, text
            return True

        eventually(ready, 90, 0.1)

    def wait_leading(self, reconciler=None):
        """Wait until it holds the Lease, and until the named reconciler has synced its caches."""
        eventually(lambda: self.is_leader and (not reconciler or self.logged("reconciling", reconciler)), 90, 0.1)


def metric_sum(page, metric, /, **labels):
    samples = (sample for family in text_string_to_metric_families(page) for sample in family.samples)
    return sum(it.value for it in samples if it.name == metric and labels.items() <= it.labels.items())
