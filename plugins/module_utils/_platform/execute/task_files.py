# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Ansible tasks between steps. The module cannot run tasks, so it pauses, the role runs them, and it resumes."""

from __future__ import annotations

from typing import Any

from ..._errors import InputError
from ..record.backend import Session
from ..record.lock import Lock


def is_due(session: Session, hook: str, component: str) -> bool:
    if session.dry_run:
        session.account.changes.append(f"{component}: run its {hook} tasks")
    return not session.dry_run and f"{hook} {component}" not in session.account.hooks_run


def require_role(session: Session, hook: str, component: str) -> None:
    if not (session.runs_hooks or session.dry_run):
        raise InputError(f"component {component} has {hook} tasks, which only the install and teardown roles can run")


def ask_for(
    session: Session, hook: str, component: str, file: str, *, changed: bool, timeout: float, partial: bool = False
) -> None:
    """`file` comes from the definition on the controller, never from the cluster."""
    session.progress_of(component)(f"pausing for its {hook} tasks")
    session.account.pending.append(
        {"hook": hook, "component": component, "file": file, "changed": changed, "timeout": timeout, "partial": partial}
    )


def pause(session: Session) -> dict[str, Any]:
    account = session.account
    account.record_namespace = session.store.namespace
    session.save()
    if session.lock:
        session.lock.pause(len(account.hooks_run))
    return {**account.result(), "pending": account.pending, "token": account.token()}


def hold_lock(session: Session) -> dict[str, Any]:
    """Runs beside the task files, for at most their components' timeouts."""
    account, invocation = session.account, session.invocation
    lock = Lock(session.cluster, session.name, session.store.namespace, account.holder, invocation.stop)
    seconds = sum(step["timeout"] for step in account.pending)
    lock.hold_during_pause(len(account.hooks_run), invocation.deadline(seconds))
    return {"changed": False}


def resume(session: Session) -> list[dict[str, Any]]:
    """The steps that the role has just run."""
    account = session.account
    ran, account.pending = account.pending, []
    account.hooks_run += [f"{step['hook']} {step['component']}" for step in ran]
    return ran
