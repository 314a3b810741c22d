# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A teardown, from what the cluster remembers of the platform."""

from __future__ import annotations

from ..._client.objects import Key
from ..._errors import InputError
from ..._values import nearest, shorten, suggestion
from ..execute.unrecorded import report_unrecorded
from ..model.graph import Graph
from ..model.kinds import namespace_key
from ..plan.change import Action, Change
from ..plan.checks import check_cluster
from ..plan.live import LiveObjects
from ..plan.preflight import ask_ahead, preflight, rights_to_remove
from ..plan.removal.data import data_left
from ..plan.removal.removal import Removal
from ..plan.removal.requests import teardown_requests
from ..render.state import DesiredState
from ..store.entries import pass_on_shared
from ..store.generated import delete_store, is_stored, key_of_store
from ..store.history.former_secrets import learn_former_secrets
from ..store.key import delete_key
from .parts import Parts

_LOSS = "a new install makes other values"


class Teardown:
    """Takes a platform, or some of its components, off its cluster."""

    def __init__(self, parts: Parts, defined: DesiredState | None) -> None:
        """The definition is optional. It supplies task files, and terms that differ from the recorded ones."""
        self._executor, self._extensions, self._history = parts.executor, parts.extensions, parts.history
        self._run = parts.executor.run
        self._platform = defined.platform if defined else None
        self._sources = defined.sources if defined else {}
        self.graph: Graph = {}

    def run(self) -> str:
        """Returns a message if there was nothing to tear down."""
        run, executor, backend, result = self._run, self._executor, self._executor.backend, self._executor.result
        check_cluster(run, self._platform.cluster if self._platform else "")
        ask_ahead(run, backend)
        result.resume()

        # 1. Read the record, check what is asked for, and take the lock.
        is_installed = backend.open(self._prepare)
        record, live = executor.record, LiveObjects(run.cluster, run.name, metadata_only=True)
        is_outdated = not backend.resumed and report_unrecorded(executor, live, record.components)
        if not is_installed:
            where = f" (records were looked for in {shorten(backend.searched)})" if backend.searched else ""
            hint = suggestion(run.name, backend.others.names).replace("known:", "installed:")
            if is_outdated:
                return f"platform {run.name} has objects but no record{where}. To remove them, install it first"
            return f"platform {run.name} is not installed{where}, so there is nothing to tear down{hint}"

        # 2. Plan and remove each component once all that needs it has gone.
        pass_on_shared(record, teardown_requests(run, record, self._platform))
        requests = teardown_requests(run, record, self._platform)
        if requests.keys() != record.components.keys():
            executor.unless_check_mode(lambda: self._history.watch(record.copy(), None))
        removal = Removal(executor, self._extensions, requests, self._sources, live)
        self.graph = removal.graph
        removal.run()
        if result.pending:
            return ""

        # 3. Remove the record, unless it must remember something that was left.
        is_over = requests.keys() == record.components.keys() and not (run.stop.is_set() or result.failures())
        if is_over:
            executor.unless_check_mode(lambda: delete_key(run, record))
            executor.unless_check_mode(self._history.delete)
        if is_over and record.generated and not is_stored(run, record):
            record.set_platform(generated={})
        is_needed = bool(is_over and record.generated and self._data_left(namespace_key(record.namespace)))
        if is_over and removal.remove_home(is_needed):
            backend.forget()
            return ""
        if is_over and record.generated:
            self._settle_generated()
        removal.tidy_record()
        record.set_platform(installed=record.installed and not is_over)
        if is_over and not (record.entries or record.generated):
            result.changed |= backend.is_stored
            backend.delete()
        return ""

    def _settle_generated(self) -> None:
        """The generated values go with the last data. Until then the record stays too, for a later teardown."""
        run, executor, record = self._run, self._executor, self._executor.record
        change = Change("record", Action.DELETE, None, words="delete the generated values", irreversible=_LOSS)
        reason = self._data_left()
        if not reason and executor.approved and not executor.approved.lists(change):
            reason = "the approved plan expected data to be left"
        if reason:
            words = f"a new install needs its generated values, since {reason}"
            executor.result.keep("record", key_of_store(run, record), words)
        else:
            executor.perform(change, lambda: delete_store(run, record))
            record.set_platform(generated={})

    def _data_left(self, *going: Key) -> str:
        """In check mode, what the plan deletes is still there."""
        planned = self._executor.result.plan if self._executor.is_dry_run else ()
        deleted = {it.key for it in planned if it.key and it.action is Action.DELETE}
        return data_left(self._run, self._executor.record, {*deleted, *going})

    def _prepare(self) -> bool:
        run, platform, record = self._run, self._platform, self._executor.record
        learn_former_secrets(self._executor)
        if (record.protect or (platform and platform.protect)) and run.options.confirm != run.name:
            raise InputError(f"platform {run.name} is protected. To tear it down, set `teardown_confirm: {run.name}`")
        self._executor.bind(platform)
        if self._executor.approved and not self._executor.backend.resumed:
            self._executor.approved.check_record(record.settings_id, ())
        self._executor.rehearse()
        for name in run.options.only:
            if name not in (*record.components, *record.removed) and not (platform and platform.mentioned(name)):
                hint = suggestion(name, record.components)
                if nearest(name, record.components):
                    raise InputError(f"only: platform {run.name} has no component '{name}'{hint}")
                run.warn(f"component {name} is not installed{hint}")
        requests = teardown_requests(run, record, platform)
        for name in requests.keys() & self._sources.keys():
            if "before_delete" in self._sources[name].task_files:
                self._executor.require_role("before_delete", name)
        preflight(run, self._executor.backend, lambda: rights_to_remove(run, requests.values()))
        return True
