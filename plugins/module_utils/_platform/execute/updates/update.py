# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The update of one object: an apply, and whatever else it takes for the object to be as its manifest says."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from ...._client.deadline import Backoff
from ...._client.errors import ApiError, Conflict, Invalid, is_about_another_version
from ...._client.objects import Object, uid_of, with_metadata
from ...._errors import SlipwayError
from ...._readiness.paths import Keys
from ...._redaction import learn_replaced
from ...._values import shorten
from ...model import apply_result, fields, fieldsets, marks, takeover
from ...model.dropped_fields import dropped_fields
from ...model.kinds import SECRET, covers
from ...model.server_side_apply import merge
from ...plan import drift
from ...plan.autoscalers import has_autoscaler, is_autoscaled, without_former_metrics
from ...plan.change import Action, ObjectChange, noted
from ...plan.conflicts import FieldConflict, conflicts_in, describe_conflicts, immutable_fields, true_conflicts
from ...plan.context import Context
from ...plan.removal.data import data_in
from ...plan.steps.writes import NeedsReplacement, PlanAgain
from . import stuck_fields
from .obstacles import find_obstacles, may_be_an_obstacle
from .sender import Sender, with_answer


class Update:
    """One try at one update. It raises PlanAgain if the object has moved, and NeedsReplacement if it is immutable."""

    def __init__(self, context: Context, sender: Sender, neighbours: Iterable[Object]) -> None:
        """`neighbours` are the platform's other desired objects."""
        self._context, self._sender, self._neighbours = context, sender, neighbours
        self._run, self._change, self._deadline = sender.run, sender.change, sender.deadline
        self._was_owned = self._change.owned and not self._change.adopts
        self._is_forced = self._change.adopts or self._run.options.force_conflicts
        change = self._change
        self._copiers = (
            takeover.copiers_of(change.existing, self._run.manager, change.adopts) if change.owned else set()
        )
        self._notes: list[str] = []
        self._body: Object = {}

    def carry_out(self, manifest: Object) -> ObjectChange:
        run, change, live = self._run, self._change, self._change.existing
        run.redactor.add_secret(live)  # another object may quote the value that is being rotated
        learn_replaced(fields.content(live), manifest, run.redactor)
        body = self._with_replicas(fields.with_live_values(manifest, live, change.desired.ignored))
        body = self._with_passwords(body)
        self._body = with_metadata(marks.stamped(body, run.name) if change.owned else body, uid=uid_of(live))
        current = self._inherit(live)
        try:
            answer = self._apply(current)
        except ApiError as error:
            if is_about_another_version(error):
                current, answer = self._change_version(current)
            else:
                answer = self._get_past(current, error)
        answer = self._persist(partial(self._follow_through, current), answer)
        answer = self._persist(partial(self._remove_dropped, current), answer)
        answer = self._persist(self._take_from_copiers, answer)
        done = with_answer(change, answer)
        return done if done.action is Action.NONE else noted(done, *self._notes)

    def _with_replicas(self, body: Object) -> Object:
        """Kubernetes resets a dropped `replicas` to 1. So we go on sending it until the autoscaler takes it over."""
        live, run = self._change.existing, self._run
        managers = {entry["manager"] for entry in fieldsets.replica_managers(live)}
        is_ours = managers == {run.manager} or (managers and self._change.adopts)
        is_dropped = is_ours and isinstance(body.get("spec"), dict) and body["spec"].get("replicas") is None
        if not (is_dropped and has_autoscaler(run.cluster, self._change.key, self._neighbours, self._deadline)):
            return body
        self._notes.append(f"it keeps its {live['spec']['replicas']} replicas until its autoscaler changes them")
        return fields.with_value(body, fields.REPLICAS, live["spec"]["replicas"])

    def _with_passwords(self, body: Object) -> Object:
        """A password that its chart no longer has stays in its Secret, while data is there that it may open."""
        record, key, found = self._context.record, self._change.key, self._change.existing.get("data") or {}
        data = body.get("data") or {}
        dropped = (name for name in record.entries[key].credentials or [] if name in found and name not in data)
        passwords = {name: found[name] for name in dropped if found[name] not in data.values()}
        discard = (*record.components[self._change.component].settings.discard, *self._run.options.discard)
        if not passwords or covers(discard, key):
            return body
        if not (data_left := data_in(self._run, key.namespace, lambda obj: True)):
            return body
        self._run.warn(f"{key} keeps {shorten(passwords)}, which its chart no longer has, because {data_left}")
        return {**body, "data": {**data, **passwords}}

    def _inherit(self, live: Object) -> Object:
        """Take over the fields of an earlier installer, so that the apply removes those that the manifest lacks."""
        managers = takeover.inherited_fields(live, self._run.manager, self._change.adopts)
        return live if managers is None else self._sender.set_managers(live, managers)

    def _take_from_copiers(self, answer: Object) -> Object:
        """A field that we share with the program that restored the object would stay when the manifest drops it."""
        managers = takeover.without_shared_fields(answer, self._run.manager, self._copiers)
        return answer if managers == marks.managers_of(answer) else self._sender.set_managers(answer, managers)

    def _change_version(self, live: Object) -> tuple[Object, Object]:
        """Returns the object before and after the apply.

        The server converts the result to the API version of each field manager, and fails if one of those lacks a
        field. So all managers move to the manifest's version. A dry run cannot do that first, and sends a patch.
        """
        manager, version = self._run.manager, self._change.desired.api_version
        inherited = takeover.inherited_fields(live, manager, self._change.adopts)
        managers = fieldsets.in_version(inherited or marks.managers_of(live), version)
        if self._sender.stores:
            moved = self._sender.set_managers(live, managers)
            try:
                return moved, self._apply(moved)
            except ApiError as error:
                return moved, self._get_past(moved, error)
        moved = with_metadata(live, managedFields=managers)
        self._refuse_others_fields(moved, [found.keys for found in apply_result.mismatches(self._body, live).values()])
        return live, self._sender.patch(live, merge(moved, self._body, manager).obj)

    def _apply(self, live: Object) -> Object:
        """Leave a conflicting field to its controller, take it back as drift, or refuse."""
        try:
            return self._sender.apply(self._as_sent(self._body, live))
        except Conflict as error:
            if not (conflicts := conflicts_in(error, live)):
                raise PlanAgain from None
        left = self._left_to_controllers(live, {conflict.field for conflict in conflicts})
        contested = [conflict for conflict in conflicts if conflict.field not in left]
        self._refuse(true_conflicts(contested, self._was_owned, self._is_claimed))
        body = self._body = fields.without(self._body, left.values())
        if contested:  # the version keeps the force from overriding a conflict that arises meanwhile
            body = with_metadata(body, resourceVersion=live["metadata"]["resourceVersion"])
        try:
            return self._sender.apply(self._as_sent(body, live), force=bool(contested))
        except Conflict:
            raise PlanAgain from None

    def _as_sent(self, body: Object, live: Object) -> Object:
        """With what only steers the server, and so is not expected in its answer."""
        return without_former_metrics(body, live) if self._change.former_version else body

    def _refuse(self, conflicts: list[FieldConflict]) -> None:
        conflicts = [conflict for conflict in conflicts if conflict.manager not in self._copiers]
        if conflicts and not self._is_forced:
            raise SlipwayError(describe_conflicts(conflicts, self._was_owned, self._run.action))

    def _left_to_controllers(self, live: Object, contested: set[str]) -> dict[str, Keys]:
        """The contested fields that controllers may rewrite, and for which our own value is as it was."""
        before = self._context.record.entries[self._change.key].controller_managed or {}
        now = fields.controller_managed_digests(self._change.desired.body)
        return {
            path: keys
            for keys in fields.controller_managed(self._body)
            if (path := fields.conflict_path(self._body, keys)) in contested
            and before.get(path) in (None, now.get(path))
            and (keys != fields.REPLICAS or is_autoscaled(self._run.cluster, self._run.manager, live, self._deadline))
        }

    def _is_claimed(self) -> bool:
        """Another platform may have come for the same object since we read the records."""
        others = self._context.others
        others.read()
        others.refuse_claimed(self._change.desired)
        return bool(others.claiming(self._change.key))

    def _get_past(self, live: Object, error: ApiError) -> Object:
        """The server has refused the apply. Write its result ourselves, without the fields that are in the way."""
        if isinstance(error, Invalid) and (frozen := immutable_fields(error)):
            if "metadata.uid" in frozen:
                raise PlanAgain from None
            raise NeedsReplacement(f"{', '.join(frozen)} cannot be changed", self._change) from error
        if not may_be_an_obstacle(error):
            raise error
        managers = takeover.inherited_fields(live, self._run.manager, self._change.adopts)
        merged = merge(with_metadata(live, managedFields=managers) if managers else live, self._body, self._run.manager)
        if (obstacles := find_obstacles(self._sender, live, merged, error)) is None:
            if kept := stuck_fields.held_by_the_server(self._sender, self._body, error):
                raise NeedsReplacement(
                    f"{', '.join(kept)} cannot be changed: the server keeps the old value", self._change
                ) from error
            raise error
        self._refuse_others_fields(merged.obj, obstacles)
        if obstacles:
            self._notes.append(f"it loses {_listed(obstacles)}, which is in the way")
        return self._patch(live, fields.without(merged.obj, obstacles))

    def _refuse_others_fields(self, obj: Object, places: list[Keys]) -> None:
        """Removing a field that another manager owns is a conflict, just as setting it would be."""
        for entry in marks.managers_of(obj):
            if entry["manager"] == self._run.manager:
                continue
            held = [keys for keys in places if fieldsets.owns(entry.get("fieldsV1") or {}, obj, keys)]
            conflicts = [
                FieldConflict(fields.path_text(keys), entry["manager"], entry["operation"] == "Apply") for keys in held
            ]
            self._refuse(true_conflicts(conflicts, self._was_owned, self._is_claimed))

    def _patch(self, live: Object, target: Object) -> Object:
        """Writes `target` by a patch. An apply then takes our fields back, so that a later one can remove them."""
        patched = self._sender.patch(live, target)
        if not self._sender.stores:
            return patched
        return self._persist(lambda current: self._apply(self._inherit(current)), patched)

    def _persist(self, step: Callable[[Object], Object], live: Object) -> Object:
        """Repeats a step that comes after the first write until the object holds still.

        The object cannot be planned again at this point, since that would forget the first write.
        """
        change, key, backoff = self._change, self._change.key, Backoff(0.01)
        while True:
            try:
                return step(live)
            except PlanAgain:
                found = self._run.cluster.get(change.served, key.namespace, key.name, self._deadline)
                if not found or uid_of(found) != uid_of(live) or self._deadline.expired:
                    raise
                live = found
                self._deadline.pause(backoff.next())

    def _follow_through(self, before: Object, answer: Object) -> Object:
        """Repair the fields that did not follow the manifest, or fail naming them."""
        run, change = self._run, self._change
        found = stuck_fields.examine(self._sender, change.existing, self._body, answer)
        if found.stuck:
            target = stuck_fields.repaired(answer, found.stuck, merge(answer, self._body, run.manager).extras)
            written = answer if self._sender.stores else before
            with suppress(Invalid):
                answer = self._patch(written, target)
                found = stuck_fields.examine(self._sender, change.existing, self._body, answer)
        if found.stuck:
            self._claim_again(before, answer)
            why = f"{_listed(found.stuck)} cannot be changed: the server keeps the old value"
            raise NeedsReplacement(why, change, has_changed=fields.content(answer) != fields.content(before))
        if found.overruled and self._is_in_vain(answer):
            raise SlipwayError(
                f"{_listed(found.overruled)} did not change, because the server or one of its webhooks sets another "
                "value. Use that value, or list the field in `ignore_fields`"
            )
        if found.overruled:
            run.warn(f"{change.key}: the server does not keep {_listed(found.overruled)} as the manifest has it")
        if found.unknown:
            run.warn(f"{change.key}: {_listed(found.unknown)} kept its old value, which may be the server's default")
        return answer

    def _remove_dropped(self, before: Object, answer: Object) -> Object:
        """A field that has left the manifest goes, even if a restore or an edit has given it another owner.

        One that somebody has edited may be their work. So only a rollback removes it, and never from a Secret.
        """
        run, change, entry = self._run, self._change, self._context.record.entries[self._change.key]
        live = change.existing
        has_drifted = drift.has_drifted(entry, live, run.manager)
        former = self._context.earlier_runs.last_manifest(change.key) if has_drifted else None
        if former is None and (ours := fieldsets.applied_by(live, run.manager)):
            former = {"metadata": {}, **fieldsets.extracted(fields.content(live), ours)}
        is_restored_from_another = former is None and change.adopts and bool(self._copiers)
        if is_restored_from_another:
            former = change.former or takeover.last_applied(live)
        if former is None or entry.input == change.desired.digest:
            return answer
        ignored = fields.expanded(answer, change.desired.ignored)
        found = dropped_fields(former, self._body, answer, run.manager, self._copiers)
        if is_restored_from_another:
            found = [field for field in found if field.manager in self._copiers]
        found = [field for field in found if not any(field.keys[: len(keys)] == keys for keys in ignored)]
        may_undo_edits = run.action == "rollback" and change.key.group_kind != SECRET
        going = [field.keys for field in found if change.owned and (may_undo_edits or not field.is_edited)]
        if going:
            written = answer if self._sender.stores else before
            try:
                answer = self._patch(written, fields.without(answer, going))
            except Invalid:
                going = []
        for field in found:
            if field.keys not in going:
                run.warn(
                    f"{change.key} keeps {fields.path_text(field.keys)}, which has left the manifest, "
                    f"because {field.manager} has set it"
                )
        return answer

    def _is_in_vain(self, answer: Object) -> bool:
        """Whether the manifest has changed, and yet neither the object nor our share of its fields has."""
        change, manager = self._change, self._run.manager
        entry, live = self._context.record.entries[change.key], change.existing
        is_same = fields.content(answer) == fields.content(live)
        is_same = is_same and fieldsets.applied_by(answer, manager) == fieldsets.applied_by(live, manager)
        return is_same and entry.input not in ("", change.desired.digest)

    def _claim_again(self, before: Object, answer: Object) -> None:
        """Own the fields that we failed to drop once more, or the next run would not know of them."""
        manager = self._run.manager
        owned = fieldsets.union(fieldsets.applied_by(before, manager), fieldsets.applied_by(answer, manager))
        managers = [
            {**entry, "fieldsV1": owned} if (entry["manager"], entry["operation"]) == (manager, "Apply") else entry
            for entry in marks.managers_of(answer)
        ]
        self._sender.set_managers(answer, managers)


def _listed(places: Iterable[Keys]) -> str:
    return shorten(map(fields.path_text, places), 5)
