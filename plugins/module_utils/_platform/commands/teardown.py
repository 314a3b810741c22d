# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A teardown, from what the cluster remembers of the platform."""

from __future__ import annotations

from ..._client.objects import Key
from ..._errors import InputError
from ..._values import nearest, shorten, suggestion
from ..model.definition import matching
from ..model.kinds import namespace_key
from ..plan.change import Action, Change, Operation
from ..plan.context import Context
from ..plan.live import LiveObjects
from ..plan.preflight import rights_to_remove
from ..plan.removal.data import data_left
from ..plan.removal.removal import Removal
from ..plan.removal.requests import teardown_requests
from ..plan.result import Result
from ..plan.steps.bookkeeping import (
    BeginRevision,
    ChangeSettings,
    Declare,
    DeleteGenerated,
    DeleteHistory,
    DeleteRecord,
)
from ..plan.steps.flow import Plan
from ..plan.unrecorded import report_unrecorded
from ..render.state import DesiredState
from ..run import Run
from ..store.entries import pass_on_shared
from ..store.generated import is_stored, key_of_store
from .command import Command, Needs, installed_instead


class Teardown(Command):
    """Takes a platform, or some of its components, off its cluster."""

    def __init__(self, run: Run, result: Result, defined: DesiredState | None) -> None:
        """The definition is optional. It supplies task files, and terms that differ from the recorded ones."""
        self._run, self.platform = run, defined.platform if defined else None
        self._files = defined.sources if defined else {}
        result.resume()

    def without_record(self, context: Context) -> str:
        name, searched = self._run.name, context.stored.searched
        where = f" (records were looked for in {shorten(searched)})" if searched else ""
        if not context.is_resumed and report_unrecorded(context, self._new_lists(), ()):
            return f"platform {name} has objects but no record{where}. To remove them, install it first"
        return f"platform {name} is not installed{where}, so there is nothing to tear down{installed_instead(context)}"

    def prepare(self, context: Context) -> Needs:
        run, platform, record = self._run, self.platform, context.record
        if (record.protect or (platform and platform.protect)) and run.options.confirm != run.name:
            raise InputError(f"platform {run.name} is protected. To tear it down, set `teardown_confirm: {run.name}`")
        mentioned = [*platform.components, *platform.absent] if platform else []
        for name in run.options.only:
            if not matching(name, [*record.components, *record.removed, *mentioned]):
                hint = suggestion(name, record.components)
                if nearest(name, record.components):
                    raise InputError(f"only: platform {run.name} has no component '{name}'{hint}")
                run.warn(f"component {name} is not installed{hint}")
        requests = teardown_requests(run, record, platform)
        defined = (name for name in requests if name in self._files)
        task_files = [("before_delete", name) for name in defined if "before_delete" in self._files[name].task_files]
        return Needs(lambda: rights_to_remove(run, requests.values()), task_files)

    def plan(self, context: Context) -> Plan[str]:
        run, record, result, live = self._run, context.record, context.result, self._new_lists()
        yield ChangeSettings(self.platform, record.settings_id)
        if not context.is_resumed:
            report_unrecorded(context, live, record.components)

        # 1. Remove each component once all that needs it has gone.
        pass_on_shared(record, teardown_requests(run, record, self.platform))
        requests = teardown_requests(run, record, self.platform)
        is_whole = requests.keys() == record.components.keys()
        if not is_whole:
            yield BeginRevision(record.copy())
        removal = Removal(context, requests, self._files, live)
        self.graph = removal.graph
        yield from removal.steps()

        # 2. Remove the record, unless it must remember something that was left.
        if result.pending:
            return ""
        if is_whole and not (run.stop.is_set() or result.failures()):
            yield from self._remove_own_state(context, removal)
        else:
            removal.tidy_record()
        return ""

    def _remove_own_state(self, context: Context, removal: Removal) -> Plan[None]:
        record = context.record
        yield DeleteHistory()
        if record.generated and not is_stored(self._run, record):
            record.set_platform(generated={})
        is_needed = bool(record.generated and _data_left(context, namespace_key(record.namespace)))
        if (yield from removal.remove_home(is_needed)):
            return
        if record.generated:
            yield from self._remove_generated(context)
        removal.tidy_record()
        record.set_platform(installed=False)
        if not (record.entries or record.generated):
            context.result.changed |= context.stored.head is not None
            yield DeleteRecord()

    def _remove_generated(self, context: Context) -> Plan[None]:
        """The generated values go with the last data. Until then the record stays too, for a later teardown."""
        operation = Operation("generated/delete", "delete the generated values")
        change = Change(
            "record", Action.DELETE, None, operation=operation, irreversible="a new install makes other values"
        )
        reason = _data_left(context)
        if not reason and context.approval and not context.approval.lists(change):
            reason = "the approved plan expected data to be left"
        if reason:
            words = f"a new install needs its generated values, since {reason}"
            context.result.keep("record", key_of_store(self._run, context.record), words)
        else:
            yield Declare(change)
            yield DeleteGenerated()
            context.record.set_platform(generated={})

    def _new_lists(self) -> LiveObjects:
        return LiveObjects(self._run.cluster, self._run.name, metadata_only=True)


def _data_left(context: Context, *going: Key) -> str:
    return data_left(context.run, context.record, {*context.result.assumed_gone, *going})
