# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Which handler answers at which path.

A handler takes a Review and a deadline, and returns Admitted or raises Denied. A new one also needs its webhook in
roles/operator/templates/webhooks.yaml.j2.
"""

from __future__ import annotations

from functools import partial

from ..macpool.service import MacPool
from ..manager.manager import Manager
from ..settings import Settings
from .review import admit_unchanged
from .service import Admission
from .trials import default_trial, validate_trial


def add_admission(manager: Manager, settings: Settings) -> None:
    admission = Admission(settings, manager.metrics)
    trials = settings.trials
    admission.register("/mutate-trials", default_trial if trials else admit_unchanged)
    admission.register("/validate-trials", partial(validate_trial, settings.trial_kinds) if trials else admit_unchanged)
    pool = MacPool(settings.mac_pool, settings.namespace) if settings.mac_pool else None
    admission.register("/mutate-pods", pool.admit_pod if pool else admit_unchanged)
    admission.register("/mutate-virtualmachines", pool.admit_machine if pool else admit_unchanged)
    if pool:
        manager.add_service("macpool", pool)
        manager.add_reconciler("macpool", pool.lead, workers=4)
    manager.add_service("admission", admission)
