# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The module `application`: create, update, patch or delete one Application."""

from __future__ import annotations

import json
from typing import Any

from .._client.deadline import Deadline
from .._client.errors import Conflict
from .._client.objects import Object, is_terminating, key_of
from .._errors import InputError, SlipwayError
from .._invocation import Invocation
from .._readiness.context import Context
from .._readiness.rules import judge_by
from .._readiness.verdict import State
from .._values import parse_duration
from .._waiting.gone import wait_gone
from .._waiting.target import Expectation, Target
from .cascade import accompany, read_cascade, remove_hooks, unconfirmed
from .changes import CASCADES, cascade_of, finalizers_of, has_delete_hooks, same_spec, with_cascade, without_requests
from .deletion import Terms, delete_prepared, with_sync_ended
from .desired import as_new, as_patched, as_updated, chosen_cascade, declared
from .hub import refuse_autonomous, refuse_mirror
from .kinds import NotInstalled, generator_of, require_argocd
from .lineage import manages_argocd
from .refusals import refuse_kept_workloads, require_confirmation, require_endable_sync
from .rules.application import is_touched
from .rules.application_spec import canonical
from .rules.destination import Place
from .rules.table import ARGOCD_RULES
from .summary import learn_credentials, presentable, summarise
from .validation import check_spec, doubts, unfamiliar_fields
from .waiting import ask_for_refresh, await_ready
from .waits.destinations import Destinations
from .waits.windows import SyncWindows
from .writing import LEAST_SECONDS, Editor, refresh_stamp

OPTIONS: dict[str, dict[str, Any]] = {
    **{name: {"type": "str"} for name in ("name", "namespace", "revision")},
    **{name: {"type": "dict"} for name in ("spec", "labels", "annotations")},
    **{name: {"type": "raw"} for name in ("definition", "patch")},
    **{name: {"type": "bool", "default": False} for name in ("wait", "children", "allow_generated")},
    **{name: {"type": "bool", "default": False} for name in ("confirm_deletion", "skip_delete_hooks")},
    "state": {"type": "str", "default": "present", "choices": ["present", "patched", "absent"]},
    "cascade": {"type": "str", "choices": list(CASCADES)},
    "propagation_policy": {"type": "str", "default": "Foreground", "choices": ["Foreground", "Background", "Orphan"]},
    "strategy": {"type": "str", "default": "patch", "choices": ["patch", "update"]},
    "timeout": {"type": "raw", "default": "5m"},
}
_STUCK_CASCADE = (
    "\nOnly a running Argo CD can finish a cascade. To give it up and leave the workloads, run again with cascade: none"
)
_STUCK_HOOKS = "\nIts delete hooks need a running Argo CD. To go without them, set skip_delete_hooks: true"


def run(invocation: Invocation) -> dict[str, Any]:
    return _ApplicationTask(invocation).run()


class _ApplicationTask:
    def __init__(self, invocation: Invocation) -> None:
        self.invocation, self.options = invocation, invocation.options
        _check_combination(self.options)
        self.desired = declared(self.options, invocation.warn)
        self.key = key_of(self.desired)
        self.cascade = chosen_cascade(self.desired, self.options)
        seconds = parse_duration(self.options["timeout"], "timeout")
        self.deadline: Deadline = invocation.deadline(seconds)
        patience = invocation.deadline(max(seconds, LEAST_SECONDS))
        self.writer = Editor(invocation.cluster, patience, self.options["strategy"], invocation.check_mode)
        self.waits = self.options["wait"] and not invocation.check_mode
        self.terms = Terms(self.options["confirm_deletion"], self.options["skip_delete_hooks"])
        self.windows = SyncWindows(invocation.cluster, self.deadline.stop)
        self.destinations = Destinations(invocation.cluster)

    def run(self) -> dict[str, Any]:
        if self.options["state"] == "absent":
            return self._absent()
        before, after, changed = self._present() if self.options["state"] == "present" else self._patched()
        result = self._result(before, after, changed)
        if not self.waits:
            return result
        expect = Expectation(children=self.options["children"], revision=self.options["revision"] or "")
        is_ready = judge_by(ARGOCD_RULES, after, Context(revision=expect.revision)).state is State.READY
        if is_touched(after) and not is_ready:
            ask_for_refresh(self.writer, after)  # the cause may have been mended in Git since Argo CD last looked
        seen, failure, approved = await_ready(self.invocation, self.writer, [after], expect, self.deadline)
        result |= self._described(seen.get(self.key, after)) | {"changed": changed or approved}
        if failure:
            raise SlipwayError(failure, **result)
        return result

    def _present(self) -> tuple[Object | None, Object, bool]:
        check_spec(self.desired["spec"], str(self.key))
        learn_credentials(self.desired, self.invocation.redactor)
        for doubt in doubts(self.desired["spec"]):
            self.invocation.warn(f"{self.key}: {doubt}")
        require_argocd(self.invocation.cluster, self.writer.deadline)
        raced = False
        while not self.writer.deadline.expired:
            live = self.writer.read(self.key)
            if live is None:
                refuse_autonomous(self.invocation.cluster, [self.desired], self.writer.deadline)
                try:
                    return None, self.writer.create(as_new(self.desired, self.cascade)), True
                except Conflict:
                    raced = True  # perhaps with our own request, whose answer was lost
                    continue
            self._check_empty_unknowns(live)
            edit = self.writer.edit(live, self._update)
            if edit.after:
                return edit.before, edit.after, edit.changed or raced
        raise SlipwayError(f"{self.key} kept appearing and disappearing while we tried to write it")

    def _update(self, live: Object) -> Object:
        if is_terminating(live):
            raise SlipwayError(
                f"{self.key} is being deleted, held by {', '.join(finalizers_of(live))}. "
                "Wait for that first, with state: absent and wait: true"
            )
        return self._permitted(live, as_updated(live, self.desired, self.cascade, refresh_stamp()))

    def _check_empty_unknowns(self, live: Object) -> None:
        """A misspelt `recurs: false` changes nothing in canonical form, so no write would show it up."""
        if same_spec(self.desired, live) and unfamiliar_fields(self.desired["spec"]):
            spec = canonical(self.desired["spec"], for_writing=True)
            rehearsal = Editor(self.writer.cluster, self.writer.deadline, self.writer.strategy, dry_run=True)
            rehearsal.edit(live, lambda current: {**current, "spec": spec})

    def _patched(self) -> tuple[Object | None, Object, bool]:
        patch = _parse_patch(self.options["patch"])
        require_argocd(self.invocation.cluster, self.writer.deadline)
        live = self.writer.read(self.key)

        def change(current: Object) -> Object:
            return self._permitted(current, as_patched(current, patch, self.desired, self.cascade, refresh_stamp()))

        edit = live and self.writer.edit(live, change, atomic=True)
        if not edit or not edit.after:
            raise SlipwayError(f"{self.key} does not exist, so it cannot be patched; state: present creates it")
        return edit.before, edit.after, edit.changed

    def _absent(self) -> dict[str, Any]:
        try:
            require_argocd(self.invocation.cluster, self.writer.deadline)
        except NotInstalled as error:
            return {"changed": False, "msg": str(error)}
        live = self.writer.read(self.key)
        if live is None:
            return {"changed": False}
        if not is_terminating(live):
            self._refuse_foreign(live, "re-create it")
        descendants = read_cascade(self.writer, self._with_cascade(live))
        self._check_deletion(self.terms.applied(self._with_cascade(live)), descendants)
        if not is_terminating(live):
            refuse_kept_workloads(
                self.invocation.cluster, [self._with_cascade(live), *descendants], self.writer.deadline
            )
        if self.terms.skip_delete_hooks:
            remove_hooks(self.writer, descendants)
        propagation = self.options["propagation_policy"]
        edit = delete_prepared(self.writer, live, self._for_deletion, propagation, self.terms, self.deadline.remaining)
        reached = not self.writer.dry_run and accompany(self.writer, descendants, self.terms, self.deadline)
        result = self._result(live, None, edit.changed or reached) | self._described(edit.after or live)
        if self.waits and edit.after:
            target = Target.of(edit.after)
            try:
                wait_gone(self.invocation.cluster, [target], self.deadline, self.invocation.progress)
            except SlipwayError as error:
                advice = "" if cascade_of(edit.after) == "none" else _STUCK_CASCADE
                advice += _STUCK_HOOKS if has_delete_hooks(edit.after) else ""
                raise SlipwayError(f"{error}{advice}", **result) from error
        return result

    def _with_cascade(self, live: Object) -> Object:
        return with_cascade(live, self.cascade) if self.cascade else live

    def _for_deletion(self, live: Object) -> Object:
        wanted = self._with_cascade(live)
        if self.cascade and cascade_of(wanted) != self.cascade:
            self.invocation.warn(
                f"{self.key} is being deleted already, so cascade: {self.cascade} cannot be enabled any more; "
                f"the deletion goes on with cascade: {cascade_of(wanted)}"
            )
        self._check_deletion(wanted, [])  # it may have changed since it was checked
        return with_sync_ended(wanted, self.windows) if _needs_controller(wanted) else wanted

    def _check_deletion(self, wanted: Object, descendants: list[Object]) -> None:
        if cascade_of(wanted) != "none" and not is_terminating(wanted) and manages_argocd(wanted, Place.HERE):
            place = self.destinations.place(wanted, self.writer.deadline)
            doubt = ", unless its destination is another cluster (this account may not list the cluster Secrets)"
            if place is not Place.ELSEWHERE:
                raise InputError(
                    f"{self.key} deploys Argo CD itself{doubt if place is Place.UNKNOWN else ''}: "
                    "a cascade would delete the controller halfway. Use cascade: none"
                )
        require_confirmation(unconfirmed([wanted, *descendants]), self.terms)
        if _needs_controller(wanted):
            require_endable_sync(wanted, self.windows)

    def _permitted(self, live: Object, wanted: Object) -> Object:
        if _declarable(wanted) != _declarable(live) and not is_terminating(live):
            self._refuse_foreign(live, "undo this change")
        return wanted

    def _refuse_foreign(self, live: Object, consequence: str) -> None:
        refuse_mirror(live)
        if (owner := generator_of(live)) and not self.options["allow_generated"]:
            raise InputError(
                f"{self.key} is generated by ApplicationSet {owner['name']} (metadata.ownerReferences), which would "
                f"{consequence}. Change the ApplicationSet, or set allow_generated: true"
            )

    def _result(self, before: Object | None, after: Object | None, changed: bool) -> dict[str, Any]:
        result: dict[str, Any] = {"changed": changed, **(self._described(after) if after else {})}
        if self.invocation.diff_mode and changed:
            sides = {"before": before, "after": after}
            redactor = self.invocation.redactor
            result["diff"] = {
                side: _declarable(presentable(obj, redactor)) if obj else {} for side, obj in sides.items()
            }
        return result

    def _described(self, obj: Object) -> dict[str, Any]:
        shown = presentable(obj, self.invocation.redactor)
        return {"application": shown, "summary": summarise(shown)}


def _needs_controller(app: Object) -> bool:
    return any("argocd.argoproj.io" in name for name in finalizers_of(app))


def _declarable(obj: Object) -> Object:
    """What a user can declare, without the noise of the controller's own writes."""
    obj = without_requests(obj)
    fields = ("name", "namespace", "labels", "annotations", "finalizers", "ownerReferences")
    metadata = {field: obj["metadata"][field] for field in fields if obj["metadata"].get(field)}
    return {"metadata": metadata, "spec": canonical(obj.get("spec") or {})}


def _check_combination(options: dict[str, Any]) -> None:
    state = options["state"]
    if state != "patched" and options["patch"] is not None:
        raise InputError("`patch` needs state: patched")
    if state == "present" and options["spec"] is None and options["definition"] is None:
        raise InputError("state: present needs `spec` or `definition`; to change only a part, use state: patched")
    if state == "patched":
        for option in ("spec", "definition"):
            if options[option] is not None:
                raise InputError(f"state: patched takes `patch`, not `{option}`")
        if all(options[option] is None for option in ("patch", "labels", "annotations", "cascade")):
            raise InputError("state: patched needs `patch`, `labels`, `annotations` or `cascade`")
    for option in ("children", "revision"):
        if options[option] and not options["wait"]:
            raise InputError(f"`{option}` says what to wait for, so it needs wait: true")


def _parse_patch(given: Any) -> list[Any] | Object:
    if isinstance(given, str):
        try:
            given = json.loads(given)
        except ValueError as error:
            raise InputError(f"patch: this text is not JSON: {error}") from None
    if not isinstance(given, list | dict | None):
        raise InputError("patch: expected a list (JSON Patch) or a mapping (merge patch)")
    return given or {}
