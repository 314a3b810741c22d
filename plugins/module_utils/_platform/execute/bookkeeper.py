# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Carries out the steps that store the platform's own state. They go through the backend's door, not the Writer."""

from __future__ import annotations

import threading
from typing import Any

from ..model.component import Component
from ..plan.steps.bookkeeping import (
    AddGenerated,
    BeginRevision,
    DeleteGenerated,
    DeleteHistory,
    DeleteRecord,
    MakeKey,
    NoteForTasks,
    RequireKey,
    SaveRecord,
    Store,
)
from ..store.backend import Backend
from ..store.generated import add_values, delete_store
from ..store.key import delete_key, make_key, require_key
from .history import History


class Bookkeeper:
    """Safe to share between threads."""

    def __init__(self, backend: Backend, history: History) -> None:
        self.backend, self.history = backend, history
        self._noting = threading.Lock()

    def carry_out(self, step: Store) -> Any:
        backend = self.backend
        match step:
            case SaveRecord():
                backend.save()
            case NoteForTasks():
                self._note_for_tasks(step.component)
            case MakeKey():
                make_key(backend)
            case RequireKey():
                return require_key(backend, step.purpose)
            case AddGenerated():
                self.history.with_room(lambda: add_values(backend, step.secret, step.values), backend.record.namespace)
            case BeginRevision():
                self.history.watch(step)
            case _:
                self._delete(step)
        return None

    def _delete(self, step: Store) -> None:
        match step:
            case DeleteGenerated():
                delete_store(self.backend)
            case DeleteHistory():
                delete_key(self.backend)
                self.history.delete()
            case DeleteRecord():
                self.backend.delete()
            case _:
                raise TypeError(f"the Bookkeeper does not know {type(step).__name__}")

    def _note_for_tasks(self, component: Component) -> None:
        if not component.given.get("after_ready"):
            return
        with self._noting:
            if not self.backend.record.components[component.name].tasks_pending:
                self.backend.record.set_component(component.name, tasks_pending=True)
                self.backend.save()
