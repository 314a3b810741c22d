# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Takes a platform off its cluster, from what the cluster remembers of it."""

from __future__ import annotations

from typing import Any

from ..._errors import InputError
from ..._values import parse_names, shorten, suggestion
from ..execute import task_files as steps
from ..execute.remove.removal import Removal, make_order
from ..execute.result import FAILED
from ..extensions.helm.renaming import is_among
from ..model import graph
from ..model.definition import Platform
from ..plan.live import Survey
from ..plan.preflight import preflight, rights_to_remove
from ..plan.removal.decisions import Order
from ..record.backend import Session
from .report import conclude


class Teardown:
    def __init__(self, session: Session, platform: Platform | None) -> None:
        self._session, self._platform = session, platform
        self._only = parse_names(session.invocation.options["only"], "only")
        sources = session.invocation.prepared.get("components", {})
        self._hook_files = {
            name: source["before_delete"] for name, source in sources.items() if "before_delete" in source
        }

    def run(self) -> dict[str, Any]:
        session, account = self._session, self._session.account
        session.check_cluster(self._platform.cluster if self._platform else "")
        steps.resume(session)
        orders = session.open(self._prepare, create=False)
        survey = Survey(session.cluster, session.name, metadata_only=True)
        is_outdated = not session.resumed and session.report_unrecorded(survey)
        if orders is None:
            where = f" (records were looked for in {shorten(session.searched)})" if session.searched else ""
            message = f"platform {session.name} is not installed{where}, so there is nothing to tear down"
            if is_outdated:
                message = f"platform {session.name} has objects but no record{where}. To remove them, install it first"
            return {**account.result(), "msg": message, "report": [message]}
        if is_outdated:
            # The newer record may have withdrawn the permission to destroy data.
            for remembered in session.record.components.values():
                remembered.settings.discard = []
            orders = {name: make_order(session, self._platform, name, it.entries, True) for name, it in orders.items()}
        removal = Removal(session, orders, self._hook_files, survey)
        removal.run()
        if account.pending:
            return conclude(session, removal.graph)
        is_over = orders.keys() == session.record.components.keys()
        is_over = (
            is_over
            and not session.invocation.stop.is_set()
            and all(it.verdict != FAILED for it in account.removals.values())
        )
        if is_over and removal.remove_home():
            return conclude(session, removal.graph, recorded=False)
        removal.tidy_record()
        session.record.installed = session.record.installed and not is_over
        if is_over and not session.record.entries:
            account.changed = account.changed or session.store.head is not None
            if not session.dry_run:
                session.store.delete(session.brief())
            return conclude(session, removal.graph, recorded=False)
        return conclude(session, removal.graph)

    def _prepare(self) -> dict[str, Order]:
        session, platform, record = self._session, self._platform, self._session.record
        if (record.protect or (platform and platform.protect)) and session.invocation.options[
            "confirm"
        ] != session.name:
            raise InputError(
                f"platform {session.name} is protected. To tear it down, set `teardown_confirm: {session.name}`"
            )
        for name in self._only:
            if name not in (*record.components, *record.removed) and not (platform and platform.mentioned(name)):
                hint = suggestion(name, record.components)
                if "did you mean" in hint:
                    raise InputError(f"only: platform {session.name} has no component '{name}'{hint}")
                session.invocation.warn(f"component {name} is not installed{hint}")
        chosen = [name for name in record.components if is_among(name, self._only)]
        names = graph.reach(graph.reverse(record.graph), chosen)
        orders = {
            name: make_order(session, platform, name, record.entries_of(name), True)
            for name in record.components
            if name in names
        }
        for name in orders.keys() & self._hook_files:
            steps.require_role(session, "before_delete", name)
        preflight(
            session, lambda: rights_to_remove(session, (entry for order in orders.values() for entry in order.entries))
        )
        return orders
