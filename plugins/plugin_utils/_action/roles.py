# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One run of a role: from its variables to the module's options, and from the result to what the role publishes.

The tasks are in roles/runner. A role's variables are those of its defaults/main.yml, and `install_only` becomes the
option `only`. A role that carries out another role's action says so in its variable `__<role>_run`, with these keys:

action   install, rollback or teardown
options  the module's options that the role sets itself
takes    the only options that it takes from that action's variables; without this key, all the others
refusal  if not empty, why the run cannot start
results  the variables that get the result
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from functools import cache
from secrets import token_hex
from typing import Any

import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ...module_utils._errors import InputError
from .fetched import Fetched
from .files import Files
from .fleet.connections import refuse_missing_connection
from .nesting import depth_of, fingerprints, own_connection, own_variables
from .offline.run import OFFLINE_ROLES
from .plain import plain
from .plans import FAILED_PLAN, published_plan
from .project import COLLECTION, is_our_play
from .values import refuse_values_in
from .vault import named_credentials, vaulted_variables

_ACTIONS = ("install", "rollback", "teardown")
_OPTION_NAMES = {"platform": "definition", "platform_file": "definition_file"}
#: These are templated again after a task file, so that they see the facts that it has set.
_DEFINITION = ("definition", "extra_components")
_NOT_STARTED = {"failed": True, "msg": "the run did not start", "summary": {"result": "failed"}}


class RoleRun:
    def __init__(self, role: str, task: Any, files: Files) -> None:
        self.role, self._task, self._files = role, task, files
        #: As Ansible gave them. `files` gets those that are this run's own.
        self._variables = files.variables
        self._depth = depth_of(files.variables)
        self._results = [f"{role}_result"]
        self._action = role
        #: The names of the variables that this run reads.
        self._names: list[str] = []
        #: What a paused run needs in order to go on as it began, and the key to the stored copy.
        self._state: dict[str, Any] = {}
        self._key = token_hex(16)

    def check(self) -> None:
        """Fail where Ansible's own validation is about to. That would leave no result, and name no key."""
        self._choose_variables()
        spec = _read(self.role, "meta/argument_specs.yml")["argument_specs"]["main"]["options"]
        given = {name: value for name in spec if (value := self.value(name)) is not None}
        if problems := ArgumentSpecValidator(spec).validate(given).error_messages:
            advice = f"`ansible-doc -t role slipway.k8s.{self.role}` says what each variable takes."
            raise InputError("; ".join(problems), advice=advice)

    def start(self) -> dict[str, Any]:
        """The module's options for the first call."""
        self._choose_variables()
        options = self._options()
        watched = [*self._names, *self._results]  # the definition may use an earlier run's result
        self._state = {"options": options, "fingerprints": fingerprints(self._variables, watched)}
        connection = self.value("slipway_connection")
        if not connection and is_our_play(self._variables):
            refuse_missing_connection(self._task, self._variables)
        return {**options, "connection": connection, "resume": {}}

    @property
    def action(self) -> str:
        """What the run carries out, once it has started."""
        return self._action

    def offline_options(self) -> dict[str, Any]:
        """For a role that uses no cluster. `slipway_connection` is not even templated."""
        self._choose_variables()
        return self._options()

    def resume(self, failed_task: str | None) -> dict[str, Any]:
        """The options for the call after a pause. A task file may have set the role's variables for another run."""
        paused = self._paused(self._depth)
        self._key, self._results = plain(paused["run"]["key"]), plain(paused["run"]["results"])
        self._state = _stored(self._key)
        self._files.redactor.add(*self._state["secrets"])  # the stored options are not looked up again
        options, token = self._state["options"], plain(paused["token"])
        self._enter()
        same = {"name": plain(paused["name"]), "connection": self.value("slipway_connection")}
        if failed_task:
            return {**same, "state": options["state"], "resume": {"token": token, "failed": failed_task}}
        if fingerprints(self._variables, self._state["fingerprints"]) == self._state["fingerprints"]:
            self._choose_variables()
            options = options | {name: value for name, value in self._options().items() if name in _DEFINITION}
        return {**options, **same, "resume": {"token": token}}

    def value(self, name: str) -> Any:
        """One variable, templated. None if it is not set."""
        return self._files.variable(name)

    def platform_name(self) -> str | None:
        """As far as the variables tell it, for a run that has failed before its platform was read."""
        inline = self._files.variables.get(f"{self.role}_platform")
        written = inline.get("name") if isinstance(inline, Mapping) else self._files.variables.get(f"{self.role}_name")
        try:
            return str(self._files.template(written, "name") or "") or None
        except InputError:
            return None

    def not_started(self) -> dict[str, Any]:
        """For roles/runner: what stands until the run has ended, in case it never does.

        The last run's result must stay for now, since this run's variables may use it. The role operator has tasks of
        its own before the run, which may fail.
        """
        results = self._results if self.role == "operator" else []
        return {**self.outcome(_NOT_STARTED), "results": results, "overrides": _NOT_STARTED, "failed": False}

    def outcome(self, result: Mapping[str, Any]) -> dict[str, Any]:
        """For roles/runner: what to register and to publish. The result is masked already."""
        failed, host = bool(result.get("failed")), str(self._variables["inventory_hostname"])
        if result.get("pending"):
            state = {**self._state, "secrets": sorted(self._files.redactor.secrets)}
            Fetched(self._key).get("role", lambda: json.dumps(state).encode())
            return {"depth": self._depth, "key": self._key, "results": self._results}
        artifacts = self._artifacts(result)
        return {
            "failed": failed and not result.get("unreachable"),  # Ansible deals with that, and may ignore it
            "results": self._results,
            "overrides": {"failed": failed},
            # set_stats merges mappings, so an earlier run's entry must first be replaced by something else.
            "artifacts": {
                "clear": {name: {host: None} for name in artifacts},
                "set": {name: {host: value} for name, value in artifacts.items()},
            },
        }

    def _artifacts(self, result: Mapping[str, Any]) -> dict[str, Any]:
        """In a workflow, a later artifact replaces an earlier one of its name, so each platform also has its own."""
        if self.role in ("status", "capture", *OFFLINE_ROLES):
            return {}
        summary = result["summary"]
        shared, own = {"slipway": summary}, {"slipway_platform": summary}
        if self.role == "plan":
            plan = FAILED_PLAN if result.get("failed") else published_plan(result["plan"])
            shared["slipway_plan"] = own["slipway_plan"] = plan
        artifacts = shared if self._depth == 1 else {}
        platform = str(summary.get("platform", ""))
        return artifacts | {named: value for name, value in own.items() if (named := platform_artifact(name, platform))}

    def _choose_variables(self) -> None:
        self._enter()
        self._adopt(_defaults(self.role))
        self._action = self._setting("action", self.role)
        self._results = self._setting("results", self._results)
        if self._action != self.role:
            if self._action not in _ACTIONS:
                raise InputError(f"{self.role}_action must be install, teardown or rollback, not {self._action}")
            self._adopt({name: _defaults(self._action)[name] for name in self._taken().values()})

    def _adopt(self, defaults: Mapping[str, Any]) -> None:
        self._names += defaults
        if self._depth > 1:
            outer_runs = [_stored(self._paused(depth)["run"]["key"])["fingerprints"] for depth in range(1, self._depth)]
            extra = self._files.extra_variables()
            self._override(own_variables(self._task, self._variables, extra, defaults, outer_runs))
        for name in defaults:
            if name.endswith(("_platform", "_extra_components")):
                refuse_values_in(self._files.variables, name)

    def _enter(self) -> None:
        """Set the variables that are no options, but that Ansible would get wrong for this run."""
        # A variable such as "{{ role_path }}/files/platform.yml" is templated only now, inside our role.
        if roles := self._files.roles():
            self._override({"role_path": roles[0]})
        if self._depth > 1:
            self._override(own_connection(self._task, self._files.extra_variables()))

    def _override(self, variables: Mapping[str, Any]) -> None:
        self._files.redactor.add_vaulted(vaulted_variables(self._files.loader, variables))
        self._files.redactor.add(*named_credentials(variables))
        self._files.variables = {**self._files.variables, **variables}

    def _taken(self) -> dict[str, str]:
        """The options that come from the action's variables, each with its variable."""
        words = {name.removeprefix(f"{self._action}_"): name for name in _defaults(self._action)}
        renamed = _OPTION_NAMES | ({"to": "rollback_to"} if self._action == "rollback" else {})
        variables = {renamed.get(word, word): name for word, name in words.items()}
        wanted = self._setting("takes", None)
        if wanted is None:
            wanted = variables.keys() - self._written().get("options", {}).keys()
        return {option: name for option, name in variables.items() if option in wanted}

    def _options(self) -> dict[str, Any]:
        if refusal := self._setting("refusal", ""):
            raise InputError(refusal)
        options = {option: self.value(name) for option, name in self._taken().items()}
        if self.role == "plan":
            options |= self._subject_of_the_plan()
        options |= self._setting("options", {})
        if self._action == "rollback" and options["rollback_to"] in (None, ""):
            options["rollback_to"] = "previous"
        return {**options, "state": "absent" if self._action == "teardown" else "present"}

    def _subject_of_the_plan(self) -> dict[str, Any]:
        """The role's own way to name the platform, if it is used, replaces that of the planned action."""
        subject: dict[str, Any] = {}
        if self._action != "rollback":
            subject |= {"definition": self.value("plan_platform"), "definition_file": self.value("plan_platform_file")}
        if self._action != "install":
            subject |= {"name": self.value("plan_name")}
        return subject if any(subject.values()) else {}

    def _written(self) -> Mapping[str, Any]:
        written: Mapping[str, Any] = self._variables.get(f"__{self.role}_run", {})
        return written

    def _setting(self, key: str, default: Any) -> Any:
        if key not in self._written():
            return default
        return self._files.template(self._written()[key], f"the role {self.role}")

    def _paused(self, depth: int) -> Mapping[str, Any]:
        """The result with which the run at this depth paused."""
        paused: Mapping[str, Any] = self._variables[f"__runner_paused_{depth}"]
        return paused


def platform_artifact(name: str, platform: str) -> str:
    """The name of a platform's own artifact. It is empty if the platform has no valid name."""
    return f"{name}_{platform.replace('-', '_')}" if re.fullmatch(r"[a-z0-9-]+", platform) else ""


def _defaults(role: str) -> dict[str, Any]:
    return _read(role, "defaults/main.yml")


@cache
def _read(role: str, file: str) -> dict[str, Any]:
    text = (COLLECTION / "roles" / role / file).read_text(encoding="utf-8")
    return dict(yaml.load(text, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader)))


def _stored(key: str) -> dict[str, Any]:
    def lost() -> bytes:
        raise InputError("a task file has removed Ansible's temporary folder, which held the paused run's options")

    return dict(json.loads(Fetched(plain(key)).get("role", lost)))
