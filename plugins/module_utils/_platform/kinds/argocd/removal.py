# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The removal of a component's Applications, and the guard for what their cascade would delete."""

from __future__ import annotations

from collections.abc import Iterable

from ...._argocd.deletion import Terms
from ...._argocd.managed import is_application
from ...._argocd.refusals import check_removal
from ...._argocd.safeguards import survives_cascade
from ...._argocd.tree import Deployed, find_deployed, find_descendants, find_projects, is_unreported
from ...._client.objects import Key, Object, is_terminating, key_of, uid_of
from ...._errors import SlipwayError
from ...._values import shorten
from ...model import marks
from ...model.kinds import CLAIM, NAMESPACE, STORAGE, covers, holds_data
from ...plan.change import deletion
from ...plan.removal.component_removal import ComponentRemoval
from ...plan.removal.guard import Guard
from ...plan.steps.flow import Plan
from ...plan.steps.writes import DeleteApplications


def data_elsewhere(deployed: Iterable[Key], discard: tuple[str, ...] = ()) -> list[Object]:
    """Stand-ins for the data among objects on another cluster. Any Namespace there may hold claims."""
    keys = [key for key in deployed if key.group_kind in STORAGE or key.group_kind == NAMESPACE]
    keys = [
        Key(*CLAIM, key.name, "*") if key.group_kind == NAMESPACE and not covers(discard, key) else key for key in keys
    ]
    return [
        {
            "apiVersion": f"{key.group}/v1".removeprefix("/"),
            "kind": key.kind,
            "metadata": {"name": key.name, "namespace": key.namespace, "uid": f"{key} on another cluster"},
        }
        for key in keys
    ]


class ApplicationRemoval:
    """Removes a component's Applications. The constructor raises if their cascade would delete what must stay."""

    def __init__(self, removal: ComponentRemoval, roots: list[Object]) -> None:
        self._removal, self._roots = removal, roots
        self._run, self._decisions, self._scope = removal.context.run, removal.decisions, removal.decisions.scope
        cluster, deadline, cascade = self._run.cluster, self._decisions.deadline, self._decisions.request.cascade
        options, staying = self._run.options, self._staying_applications()
        self._terms = Terms(options.confirm_deletion, options.skip_delete_hooks, f"{self._run.action}_")
        self._descendants = find_descendants(cluster, roots, deadline, staying=staying)
        check_removal(cluster, roots, cascade, deadline, terms=self._terms, staying=staying)
        self._scope.going.update(map(uid_of, self._descendants))
        self._scope.deployed.update(map(key_of, find_projects(cluster, roots, deadline, staying=staying)))
        deployed = Deployed([], []) if cascade == "none" else find_deployed(cluster, roots, deadline, staying=staying)
        self._elsewhere = data_elsewhere(deployed.elsewhere, self._decisions.request.discard)
        self._workloads = self._guard(deployed.here)

    def steps(self) -> Plan[None]:
        decisions, request = self._decisions, self._decisions.request
        note = "its workloads stay" if request.cascade == "none" else "with its workloads"
        applications = decisions.deletions_of([*self._descendants, *self._roots], note)
        here = (obj for obj in self._workloads if not self._scope.goes_unlisted(obj))
        changes = [decisions.change_for(obj, "with the Application that deploys it") for obj in here]
        changes += [deletion(request.name, obj, "on another cluster, with its Application") for obj in self._elsewhere]
        gone: list[Object] = yield DeleteApplications(
            component=request.name,
            roots=self._roots,
            applications=applications,
            workloads=self._workloads,
            workload_changes=changes,
            staying=self._staying_applications(),
            cascade=request.cascade,
            terms=self._terms,
            deadline=decisions.deadline,
            report=self._removal.report,
        )
        self._scope.deleted.update((uid_of(obj), key_of(obj)) for obj in gone)
        # Removing a finalizer takes the deadline's end, so the rest of the component needs a new one.
        if decisions.deadline.expired:
            decisions.deadline = self._run.deadline(request.timeout)

    def _guard(self, keys: list[Key]) -> list[Object]:
        """All that the cascade deletes, if it may."""
        request, deadline = self._decisions.request, self._decisions.deadline
        deployed = [
            it for it in self._scope.search.named(keys, deadline) if not (survives_cascade(it) or is_terminating(it))
        ]
        results = Guard(self._scope).check(deployed, request, deadline, data_only=True)
        reasons = {key_of(obj): self._why_kept(obj) or results[uid_of(obj)].reason for obj in deployed}
        losses = [f"  {key}: {reason}" for key, reason in reasons.items() if reason]
        for key in map(key_of, self._elsewhere):
            if holds_data(key, request.discard):
                remedy = f"To destroy that, set {request.discard_setting([key.kind])}"
                losses.append(f"  {key} on another cluster: it holds data. {remedy}")
        if losses:
            heading = (
                f"`cascade: {request.cascade}` would have Argo CD delete these, so the component was left in place:"
            )
            raise SlipwayError("\n".join([heading, shorten(losses, 20, "\n")]))
        along = (obj for result in results.values() for obj in result.dependents)
        return list({uid_of(obj): obj for obj in [*deployed, *along]}.values())

    def _why_kept(self, obj: Object) -> str:
        key, request, remedy = key_of(obj), self._decisions.request, "To keep the workloads, set `cascade: none`"
        if holds_data(key, request.discard):
            return f"it holds data. To destroy that, set {request.discard_setting([key.kind])}"
        # What a Namespace holds decides whether it may go.
        if key.group_kind != NAMESPACE and (holder := self._scope.others.holding(obj)):
            return f"it belongs to platform {holder}. {remedy}"
        if key.group_kind != NAMESPACE and (keeper := self._scope.keeper_of(key)):
            return f"it stays, with component {keeper}. {remedy}"
        annotation = marks.keeping_annotation(obj)
        return f"it is annotated `{annotation}`, which Argo CD does not honour. {remedy}" if annotation else ""

    def _staying_applications(self) -> list[Object]:
        """Ours that are not being removed, or not by this component."""
        entries = [it for it in self._scope.record.listed() if is_application(it.key)]
        named = [{"apiVersion": it.api_version, "kind": it.key.kind, "metadata": it.key._asdict()} for it in entries]
        rest = [obj for obj in self._decisions.whole(named) if uid_of(obj) not in self._scope.going]
        # One that goes later in this run is no successor, so its first status is not worth waiting for.
        return [obj for obj in rest if self._scope.keeper_of(key_of(obj)) or not is_unreported(obj)]
