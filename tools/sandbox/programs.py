# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Kubernetes and its tools, from conda-forge."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

from plugins.plugin_utils._control_plane.programs import ETCD, install_packages

from .errors import SandboxError

DEFAULT_VERSION = "1.34.3"
TOOLS = (ETCD, "kubernetes-helm 4.2.*", "kustomize 5.*")


def kubernetes_version() -> str:
    version = (os.environ.get("SLIPWAY_KUBERNETES_VERSION") or DEFAULT_VERSION).removeprefix("v")
    if not re.fullmatch(r"\d+\.\d+(\.\d+)?", version):
        raise SandboxError(f"SLIPWAY_KUBERNETES_VERSION must look like 1.29 or {DEFAULT_VERSION}, not {version!r}")
    return version


def kubernetes_minor() -> int:
    return int(kubernetes_version().split(".")[1])


def control_plane_programs() -> Path:
    """The folder with etcd, the control plane, kubectl, helm and kustomize."""
    version = kubernetes_version()
    return conda_programs(
        f"kubernetes-{version}", [f"kubernetes-server {version}.*", f"kubernetes-client {version}.*", *TOOLS]
    )


def helm_3_programs() -> Path:
    """The folder with Helm 3. The control plane's has Helm 4."""
    return conda_programs("helm-3", ["kubernetes-helm 3.*"])


def helmfile_program() -> Path:
    return conda_programs("helmfile", ["helmfile 1.5.*"]) / "helmfile"


def sops_programs() -> Path:
    """The folder with sops, and with age-keygen, which makes keys for it."""
    return conda_programs("sops", ["go-sops 3.13.*", "age 1.*"])


def crane_program() -> Path:
    """crane copies images, and can serve a registry."""
    return conda_programs("crane", ["crane 0.*"]) / "crane"


def kubelet_program() -> Path:
    return _node_programs(kubernetes_version()) / "kubelet"


def kube_proxy_program() -> Path:
    """Never older than 1.31: before that its nftables mode is alpha, and 1.29 writes rules that a kernel may refuse."""
    return _node_programs(kubernetes_version() if kubernetes_minor() >= 31 else "1.31") / "kube-proxy"


def _node_programs(version: str) -> Path:
    return conda_programs(f"kubernetes-{version}", [f"kubernetes-node {version}.*"])


def conda_programs(name: str, specs: list[str]) -> Path:
    """The folder with the programs of these packages, which are installed on first use."""
    return install_packages(name, specs, lambda line: print(f"sandbox: {line}", file=sys.stderr))
