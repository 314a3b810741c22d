# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a prune or a teardown sets out to remove. It is pure."""

from __future__ import annotations

from collections.abc import Iterable

from ...._errors import InputError
from ...model import graph
from ...model.definition import Platform, is_among
from ...run import Run
from ...store.entries import dropped_components
from ...store.format import LEAVING, LEFT, Entry, Record, settings_of
from .decisions import RemovalRequest


def prune_requests(run: Run, record: Record, platform: Platform, scope: Iterable[str]) -> dict[str, RemovalRequest]:
    """What has left the components in `scope`, and the components that have left the definition."""
    if not run.options.prune:
        return {}
    requests, dropped, recorded = {}, dropped_components(run, record, platform), record.by_component()
    for name in [*scope, *dropped]:
        whole = name in dropped and not any(entry.held_for for entry in recorded[name])
        entries = [entry for entry in recorded[name] if whole or entry.state in (LEAVING, LEFT)]
        request = removal_request(run, record, platform, name, entries, whole)
        # What was handed over stays in the record for as long as its component does, so that teardown finds it.
        if whole or (entries and not request.handover):
            requests[name] = request
    return requests


def teardown_requests(run: Run, record: Record, platform: Platform | None) -> dict[str, RemovalRequest]:
    """The components that `only` names, or all, with whatever needs them."""
    chosen = [name for name in record.components if is_among(name, run.options.only)]
    names, entries = graph.reach(graph.reverse(record.graph), chosen), record.by_component()
    return {
        name: removal_request(run, record, platform, name, entries[name], True)
        for name in record.components
        if name in names
    }


def removal_request(
    run: Run, record: Record, platform: Platform | None, name: str, entries: list[Entry], whole: bool
) -> RemovalRequest:
    """The terms are the definition's where it mentions the component, or else the record's, and then the task's own."""
    options, pruning, recorded = run.options, run.action != "teardown", record.components[name]
    component = platform.mentioned(name) if platform else None
    settings, stated = (settings_of(component), component.given) if component else (recorded.settings, {})
    if whole and recorded.settings.before_delete and "before_delete" not in stated:
        how = "list it with `state: absent`" if pruning else "give the platform's definition, with this component in it"
        raise InputError(
            f"component {name} has before_delete tasks, which only its definition can supply: {how} "
            'and its `before_delete`. To go without them, write `before_delete: ""`'
        )
    # A component that only says `state: absent` keeps the terms that it was installed with.
    unstated = settings if component and not component.absent else recorded.settings
    return RemovalRequest(
        name=name,
        entries=entries,
        whole=whole,
        pruning=pruning,
        timeout=settings.timeout if options.timeout is None else options.timeout,
        discard=(*(settings if "discard" in stated else unstated).discard, *options.discard),
        # `adopt` allows a deletion only where it was added for that, beside `state: absent`.
        adopted=options.adopted or bool(component and component.absent and component.adopt and not recorded.adopts),
        was_adopting=recorded.adopts,
        keep=settings.keep or recorded.settings.keep,
        handover=settings.handover or recorded.settings.handover,
        cascade=(settings if "cascade" in stated else unstated).cascade,
        component=component,
    )
