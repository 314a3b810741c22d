# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What the roles that use no cluster read on the control node."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ....module_utils._ansible.credentials import credentials_in
from ....module_utils._errors import InputError
from ....module_utils._platform.commands.offline import OfflinePlatform
from ....module_utils._platform.helm.download import ChartSource, Downloads, passwords_of
from ....module_utils._platform.helm.program import Helm
from ....module_utils._platform.model.built_in_apis import NEWEST, parse_version
from ....module_utils._platform.model.capture import Capture, read_capture
from ....module_utils._platform.model.definition import parse_platform
from ....module_utils._platform.render.capabilities import StatedCapabilities
from ....module_utils._platform.render.sources import ComponentSources
from ....module_utils._platform.render.state import DesiredState
from ....module_utils._platform.render.tools import Capabilities, Tools
from ....module_utils._redaction import Redactor
from ..files import Files, first_existing
from ..plans import host_of, own_file, with_host
from ..worker import environment_of
from .run import OfflineRun

#: HELM_DRIVER may name a database of releases, to which helm connects as it starts.
_LEAD_TO_A_CLUSTER = ("K8S_AUTH_", "KUBERNETES_", "HELM_KUBE", "HELM_DRIVER")


def desired_state(prepared: Mapping[str, Any]) -> DesiredState:
    """`prepared` is what `prepare_platform` has read."""
    sources = {name: ComponentSources.unpack(it) for name, it in prepared["components"].items()}
    return DesiredState(parse_platform(prepared["definition"]), sources)


def offline_platform(run: OfflineRun, prepared: Mapping[str, Any], capabilities: Capabilities) -> OfflinePlatform:
    tools = Tools(capabilities, run.run_program, run.files.redactor, run.warn)
    tools.redactor.add_vaulted(prepared["secrets"])
    downloads = Downloads(Helm(tools).run, prepared["once"])

    def fetch(source: ChartSource) -> bytes:
        tools.redactor.add(*passwords_of(source))
        return downloads.archive(source)

    return OfflinePlatform(tools, desired_state(prepared), fetch, prepared.get("render"), run.files.shared.mistakes)


def target_of(capture_file: Any, version: Any, files: Files) -> tuple[Capture | None, StatedCapabilities]:
    """What charts see, from the values of `render_capture` and `render_kube_version`."""
    if capture_file and version:
        raise InputError("set either `render_capture` or `render_kube_version`, since a capture has its own version")
    if not capture_file:
        return None, StatedCapabilities(version=parse_version(version or f"1.{NEWEST}", "render_kube_version"))
    capture = read_capture_file(str(capture_file), files)
    return capture, StatedCapabilities(capture)


def read_capture_file(name: str, files: Files) -> Capture:
    """With several hosts, the file that `capture` has written for this host comes first."""
    folders = files.places_for_named("files")
    # The last name is for a run that is limited to one host of several.
    names = (own_file(name, files), name, with_host(name, host_of(files)))
    path = next(filter(None, (first_existing(candidate, folders) for candidate in names)), None)
    if path is None:
        raise InputError(f"the capture {name} does not exist (looked in {', '.join(folders)})")
    return read_capture(files.read(path), path)


@contextmanager
def without_any_cluster(redactor: Redactor) -> Iterator[None]:
    """An environment in which no program finds a kubeconfig or a server. Even `helm package` would open the former."""
    redactor.add(*credentials_in({}, os.environ))
    with environment_of({}):
        for name in [name for name in os.environ if name.startswith(_LEAD_TO_A_CLUSTER)]:
            del os.environ[name]
        os.environ["KUBECONFIG"] = os.devnull
        yield
