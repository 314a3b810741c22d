# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The variables of a run that a task file of another run has started.

Ansible hands every variable of the outer run down to the inner one, often with a higher rank than the inner run's own.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils._errors import InputError
from .project import is_ours

#: roles/runner/tasks/pause.yml defines one such loop variable around the task files of each run.
_STEP = re.compile(r"__runner_step_\d+")


def depth_of(variables: Mapping[str, Any]) -> int:
    """1 for a run that is not nested."""
    return 1 + sum(bool(_STEP.fullmatch(name)) for name in variables)


def fingerprints(variables: Mapping[str, Any], names: Iterable[str]) -> dict[str, str]:
    """A digest of each variable as it is written, which tells later whether somebody has set it anew."""
    texts = {name: json.dumps(variables.get(name), skipkeys=True, default=_type_name) for name in names}
    return {name: hashlib.sha256(text.encode()).hexdigest() for name, text in texts.items()}


def own_variables(
    task: Any,
    variables: Mapping[str, Any],
    extra: Mapping[str, Any],
    defaults: Mapping[str, Any],
    outer_runs: list[dict[str, str]],
) -> dict[str, Any]:
    """A value for each name of `defaults`, none of which is an outer run's. `outer_runs` has their fingerprints.

    `extra` has the extra variables.
    """
    declared = _declared_in_the_task_file(task)
    current = fingerprints(variables, defaults)
    own = {}
    for name, default in defaults.items():
        if name in extra and (name in declared or not _changes_nothing(extra[name], default)):
            raise _refusal_of(name)
        is_inherited = any(outer.get(name) == current[name] for outer in outer_runs)
        if is_inherited or name not in variables:
            own[name] = declared.get(name, default)
        else:
            own[name] = variables[name]
    return own


def own_connection(task: Any, extra: Mapping[str, Any]) -> dict[str, Any]:
    """Unlike an option, the outer run's connection holds unless the task file gives another."""
    name, declared = "slipway_connection", _declared_in_the_task_file(task)
    if name not in declared:
        return {}
    if name in extra:
        raise _refusal_of(name)
    return {name: declared[name]}


def _refusal_of(name: str) -> InputError:
    return InputError(
        f"the extra variable `{name}` would also be an option of this run, which a task file of another run has "
        "started. Ansible cannot keep an extra variable from it",
        advice=f"Set `{name}` in the `vars` of the role that it is meant for, and not with -e or in a survey.",
    )


def _declared_in_the_task_file(task: Any) -> dict[str, Any]:
    """The variables of the blocks, includes and roles that lie between the task file and this task."""
    of_tasks: dict[str, Any] = {}
    of_roles: dict[str, Any] = {}
    node = task
    while node is not None and "__runner_step" not in node.vars:
        of_tasks = {**node.vars, **of_tasks}
        if node._role:
            of_roles = {**node._role.get_role_params(), **of_roles}
            if not is_ours(node._role._role_path):
                of_roles = {**node._role.get_vars(include_params=False), **of_roles}
        node = node._parent
    return {**of_roles, **of_tasks}


def _changes_nothing(value: Any, default: Any) -> bool:
    """An AWX survey sends every question, the unanswered ones as empty text."""
    return value is None or str(value).lower() in ("", str(default).lower())


def _type_name(value: Any) -> str:
    return type(value).__name__
