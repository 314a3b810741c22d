# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Drops a version of a CRD in which instances may be stored, by first storing each in the new version."""

from __future__ import annotations

from dataclasses import replace

from ...._client.objects import Object
from ...model import fields
from ...model.schemas import storage_version, versions_of
from ..change import Action, Change, ObjectChange, Operation
from ..steps.flow import Announce, Deferred, Plan
from ..steps.writes import Apply, Implied, Migrate

_VERSIONS = ("spec", "versions")


def drop_versions(step: Apply, dropped: tuple[str, ...]) -> Plan[ObjectChange]:
    """`step` applies the new CRD. A kill leaves both versions in place, and the next run starts over."""
    change, body = step.change, step.change.desired.body
    old = [{**versions_of(change.existing)[version], "storage": False} for version in dropped]
    with_old_versions = fields.with_value(body, _VERSIONS, [*body["spec"]["versions"], *old])
    interim: ObjectChange = yield replace(step, interim=with_old_versions)

    crd, name, version = interim.after or with_old_versions, change.key.name, storage_version(body)
    words = f"migrate the instances of {name} from {', '.join(dropped)} to {version}"
    operation = Operation(f"migrate/{name}/{','.join(dropped)}/{version}", words)
    migration = Change(
        change.component, Action.RUN, None, operation=operation, irreversible="the instances are rewritten"
    )
    remaining = [listed for listed in crd["spec"]["versions"] if listed["name"] not in dropped]
    expected = replace(interim, action=Action.UPDATE, after=fields.with_value(crd, _VERSIONS, remaining))
    done: ObjectChange = yield Deferred(_migrate(step, crd, words), migration, expected)
    return done


def _migrate(step: Apply, crd: Object, words: str) -> Plan[ObjectChange]:
    yield Announce(step.component.name, words)
    version = storage_version(step.change.desired.body)
    live = yield Migrate(Implied.BY_THE_ENCLOSING_CHANGE, crd, version, step.deadline)
    done: ObjectChange = yield replace(step, change=replace(step.change, live=live))
    return done
