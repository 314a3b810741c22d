# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The operator's entry point, and the one place that says what it consists of."""

from __future__ import annotations

import logging
import os
import signal
import sys

from ...module_utils._client.client_config import resolve
from ...module_utils._client.cluster import Cluster
from ...module_utils._errors import InputError, SlipwayError
from .admission.assembly import add_admission
from .anchors.service import Anchors
from .manager import logs
from .manager.manager import Manager
from .settings import Settings, parse_settings
from .trials.controller import add_trials


def assemble(manager: Manager, settings: Settings) -> None:
    if settings.trials:
        add_trials(manager, settings)
    # Services stop in reverse, so admission goes on while the operator sees out the grace of its own anchor.
    if settings.admission_port:
        add_admission(manager, settings)
    elif settings.mac_pool:
        raise InputError("--mac-pool needs --admission-port")
    if settings.anchors:
        manager.add_service("anchors", Anchors(settings.namespace, manager.metrics))


def main() -> int:
    try:
        settings = parse_settings(sys.argv[1:], os.environ)
        logs.configure(settings.log_level)
        connection = resolve({"kubeconfig": settings.kubeconfig, "context": settings.context}, os.environ)
        manager = Manager(Cluster(connection), settings)
        assemble(manager, settings)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *ignored: manager.stop())
        manager.run()
    except SlipwayError as error:
        logs.configure("error")
        logging.getLogger("manager").error("cannot run: %s", error)
        return 1
    return 0


if __name__ == "__main__":
    raise SystemExit(main())
