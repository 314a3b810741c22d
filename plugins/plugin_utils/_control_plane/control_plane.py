# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""etcd and Kubernetes' own programs, on loopback. Objects are real; no container ever runs."""

from __future__ import annotations

import base64
import http.client
import ipaddress
import os
import secrets
import shutil
import ssl
import uuid
from pathlib import Path
from typing import Any, TypeVar

import yaml

from .certificates import Authority
from .ports import free_port
from .supervisor import Command, Supervisor

_Self = TypeVar("_Self", bound="ControlPlane")
_API_NAMES = ("127.0.0.1", "localhost", "kubernetes", "kubernetes.default", "kubernetes.default.svc")
# etcd has no port, only socket files of these names in the private folder where the programs run.
_ETCD, _ETCD_PEER = "unix://localhost:2379", "unix://localhost:2380"


def redirects_clients(variable: str) -> bool:
    """Whether an environment variable could send a Kubernetes client to another cluster."""
    return variable == "KUBECONFIG" or variable.startswith(("K8S_AUTH_", "KUBERNETES_", "HELM_KUBE"))


class ControlPlane:
    """Use as `with ControlPlane(programs) as cluster:`. `token` and `kubeconfig` are a cluster administrator's.

    The API server's port is the only one, and it answers nobody who lacks a credential from the private folder.
    """

    # The API server dials a webhook's Service by its cluster IP. Inside loopback, that cannot leave the machine.
    service_range = "127.96.0.0/16"
    address = "127.0.0.1"
    answers_anonymous_requests = False
    # No node lifecycle controller runs to lift the taint of a new Node. On a busy machine it would evict Pods.
    disabled_admission: tuple[str, ...] = ("TaintNodesByCondition",)

    def __init__(self, bin_dir: Path) -> None:
        self.bin_dir = bin_dir

    def __enter__(self: _Self) -> _Self:
        self.supervisor = Supervisor()
        try:
            self._prepare()
            self._start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.supervisor.close()

    def write_kubeconfig(
        self, *, user: dict[str, Any] | None = None, server: str | None = None, namespace: str | None = None
    ) -> Path:
        """A new self-contained kubeconfig; by default the administrator's."""
        authority = base64.b64encode(self.ca_file.read_bytes()).decode()
        cluster = {"server": server or self.server, "certificate-authority-data": authority}
        context = {"cluster": "sandbox", "user": "sandbox", **({"namespace": namespace} if namespace else {})}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "clusters": [{"name": "sandbox", "cluster": cluster}],
            "users": [{"name": "sandbox", "user": {"token": self.token} if user is None else user}],
            "contexts": [{"name": "sandbox", "context": context}],
        }
        path = self.directory / f"kubeconfig-{uuid.uuid4().hex[:8]}"
        path.touch(mode=0o600)
        path.write_text(yaml.safe_dump(config), encoding="utf-8")
        return path

    def start_apiserver(self, *flags: str) -> None:
        """Start the API server on its usual port, with any further flags, and wait until it is ready."""
        self._launch("kube-apiserver", [self.bin_dir / "kube-apiserver", *self._apiserver_flags(), *flags])
        self.supervisor.wait_until("the API server", lambda: self._get("/readyz") is not None)

    def start_scheduler(self) -> None:
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": str(self.kubeconfig), "qps": 1000, "burst": 2000},
            "leaderElection": {"leaderElect": False},
            "podMaxBackoffSeconds": 1,  # a Pod that has become schedulable is not to look stuck
        }
        (self.directory / "scheduler.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")
        flags = ["--config=scheduler.yaml", "--secure-port=0"]
        self._launch("kube-scheduler", [self.bin_dir / "kube-scheduler", *flags])

    def _prepare(self) -> None:
        self.directory = self.supervisor.directory
        self.port = free_port()
        self.server = f"https://127.0.0.1:{self.port}"
        self.token = secrets.token_hex(16)
        self.authority = Authority(self.directory)
        self.ca_file = self.authority.ca_file
        self.kubeconfig = self.write_kubeconfig()
        self.api_service_address = str(ipaddress.ip_network(self.service_range)[1])
        hosts = {*_API_NAMES, self.address, self.api_service_address}
        self._serving = self.authority.issue("kube-apiserver", hosts=hosts)
        self._accounts = self.authority.issue("service-accounts")
        self._tls = ssl.create_default_context(cafile=self.ca_file)
        (self.directory / "tokens.csv").write_text(f"{self.token},admin,admin,system:masters\n", encoding="utf-8")

    def _start(self) -> None:
        self._start_etcd()
        self.start_apiserver()
        self._start_controller_manager()
        account = "/api/v1/namespaces/default/serviceaccounts/default"
        self.supervisor.wait_until("the controller manager", lambda: self._get(account))

    def _launch(self, name: str, command: Command) -> None:
        self.supervisor.start(
            name,
            command,
            {
                "PATH": os.environ.get("PATH", os.defpath),
                "HOME": str(self.directory),
                **self._go_settings(name),
            },
        )

    def _go_settings(self, program: str) -> dict[str, str]:
        """Collecting garbage less often trades a little memory for CPU."""
        return {"GOGC": "300"}

    def _start_etcd(self) -> None:
        in_memory = os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 2**30
        data = self.supervisor.scratch("/dev/shm" if in_memory else None)
        flags = [
            f"--data-dir={data}",
            f"--listen-client-urls={_ETCD}",
            f"--advertise-client-urls={_ETCD}",
            f"--listen-peer-urls={_ETCD_PEER}",
            f"--initial-advertise-peer-urls={_ETCD_PEER}",
            f"--initial-cluster=default={_ETCD_PEER}",
            "--unsafe-no-fsync",
        ]
        self._launch("etcd", [self.bin_dir / "etcd", *flags])

    def _apiserver_flags(self) -> list[str]:
        return [
            f"--etcd-servers={_ETCD}",
            f"--secure-port={self.port}",
            f"--advertise-address={self.address}",
            f"--tls-cert-file={self._serving.cert_file}",
            f"--tls-private-key-file={self._serving.key_file}",
            f"--client-ca-file={self.ca_file}",
            f"--token-auth-file={self.directory / 'tokens.csv'}",
            f"--anonymous-auth={self.answers_anonymous_requests}",
            f"--disable-admission-plugins={','.join(self.disabled_admission)}",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={self._accounts.cert_file}",
            f"--service-account-signing-key-file={self._accounts.key_file}",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-cluster-ip-range={self.service_range}",
            "--allow-privileged",
            "--profiling=false",
            *self._network_flags(),
        ]

    def _network_flags(self) -> list[str]:
        return ["--bind-address=127.0.0.1", "--endpoint-reconciler-type=none"]

    def _start_controller_manager(self) -> None:
        command: Command = [self.bin_dir / "kube-controller-manager", *self._controller_manager_flags()]
        self._launch("kube-controller-manager", command)

    def _controller_manager_flags(self) -> list[str]:
        return [
            f"--kubeconfig={self.kubeconfig}",
            f"--service-account-private-key-file={self._accounts.key_file}",
            f"--root-ca-file={self.ca_file}",
            f"--flex-volume-plugin-dir={self.directory / 'flex'}",
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=1000",
            "--kube-api-burst=2000",
            "--concurrent-namespace-syncs=20",
            "--controllers=*,-node-lifecycle-controller,-horizontal-pod-autoscaler-controller",
        ]

    def _get(self, path: str) -> bytes | None:
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self._tls, timeout=10)
        try:
            connection.request("GET", path, headers={"Authorization": f"Bearer {self.token}"})
            response = connection.getresponse()
            return response.read() if response.status == 200 else None
        except (OSError, http.client.HTTPException):
            return None
        finally:
            connection.close()
