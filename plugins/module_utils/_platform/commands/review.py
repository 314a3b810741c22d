# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a plan says besides its changes: its problems, and where and with what it was made. No install runs this."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from ..._client.errors import ApiError, Unavailable
from ..._client.objects import Key, Object, dig, key_of
from ..._errors import InputError
from ..helm.program import Helm
from ..helm.release import Release, RenderedRelease
from ..helm.source import ChartSource
from ..helm.state import installed_chart
from ..model import graph
from ..model.component import Component
from ..model.kinds import JOB, POD, namespace_key
from ..model.problems import ERROR, WARNING, Findings
from ..parallel import in_background
from ..plan.change import Action
from ..plan.context import Context
from ..plan.existing import ClusterContents
from ..plan.pod_trials import try_pod
from ..problems.check import find_problems, settled
from ..problems.pods import pod_of
from ..problems.refusals import Planned, PodAnswer, judge_pod, warnings_of
from ..render.bundle import Bundle
from ..review.terminal import problem_lines
from .command import Rendered

_WRITES = (Action.CREATE, Action.UPDATE, Action.REPLACE, Action.RUN)


class Review(NamedTuple):
    """What a preview has worked with. Ask it once the forecast has ended."""

    context: Context
    rendered: Rendered | None

    def keys_of_plan(self) -> dict[str, Any]:
        nothing = {"problems": [], "problem_counts": {ERROR: 0, WARNING: 0}, "unchecked": []}
        head = in_background(lambda: _head(self.context, self.rendered))
        problems = _ProblemSearch(self.context, self.rendered).whole() if self.rendered else nothing
        return {**head.result(), **problems}

    def lines_for_a_failure(self) -> list[str]:
        return problem_lines(_ProblemSearch(self.context, self.rendered).after_a_failure()) if self.rendered else []


def _head(context: Context, rendered: Rendered | None) -> dict[str, Any]:
    run = context.run
    head = {"cluster_name": run.cluster.connection.name, "kubernetes_version": "", "helm_version": ""}
    with suppress(ApiError, Unavailable):
        head["kubernetes_version"] = run.server_version().result()
    if rendered is None:
        return {**head, "charts": [], "graph": {}}
    platform, releases = rendered.platform.state.platform, _releases(rendered)
    if any(isinstance(release, RenderedRelease) for release in releases.values()):
        head["helm_version"] = Helm(rendered.platform.builder.tools).version
    charts = [
        {
            "component": name,
            "before": _installed_version(context, platform.components[name], release),
            "after": release.version,
        }
        for name, release in releases.items()
    ]
    needs = graph.among(platform.graph, {component.name for component in platform.enabled})
    return {**head, "charts": charts, "graph": needs}


def _releases(rendered: Rendered) -> dict[str, Release]:
    sources = ((name, rendered.platform.sources[name]) for name in rendered.scope)
    return {name: source.release for name, source in sources if isinstance(source, ChartSource)}


def _installed_version(context: Context, component: Component, release: Release) -> str | None:
    """Empty if the chart is not installed, and None if that cannot be told."""
    ownership, recorded = release.ownership, installed_chart(context.stored.as_read, component.name)
    if recorded and not ownership.revision_by_helm:
        return recorded
    with suppress(ApiError):
        if metadata := dig(ownership.last_release, "chart", "metadata"):
            return f"{metadata.get('name')}-{metadata.get('version')}"
    return None if component.adopt and ownership.storage.refusal and not recorded else recorded


def _bundle_of(rendered: Rendered, name: str) -> Bundle:
    """A hook that cannot be finished fails the forecast of its own component, and must not fail that of another."""
    with suppress(InputError):
        return rendered.platform.sources[name].bundle()
    return Bundle(rendered.platform.state.objects[name])


class _ProblemSearch:
    """Looks for the problems of the components that a forecast has gone through."""

    def __init__(self, context: Context, rendered: Rendered) -> None:
        self._context, self._run, self._rendered = context, context.run, rendered
        self._state = state = rendered.platform.state
        self._bundles = {name: _bundle_of(rendered, name) for name in rendered.platform.sources}
        #: Each object and hook to check, with its component.
        self._objects: dict[Key, tuple[str, Object]] = {
            key: (name, body)
            for name in rendered.scope
            if name not in state.unknown
            for key, body in self._bundles[name].bodies.items()
        }
        self._hooks = {key_of(hook) for bundle in self._bundles.values() for hook in bundle.hooks}
        self._planned = self._what_is_planned()

    def whole(self) -> dict[str, Any]:
        """The plan's keys `problems`, `problem_counts` and `unchecked`."""
        findings = Findings()
        if self._state.unseen:
            findings.note_unchecked("this account may not read the revision's objects", self._run.name)
            return self._settled(findings)
        answers = self._ask_about_pods()
        for key, (name, body) in self._objects.items():
            answer = answers.get(key, PodAnswer())
            if key in answers:
                findings.add(judge_pod(name, body, answer, self._planned))
            warnings = [*self._run.dry_runs.warnings.get(key, []), *answer.warnings]
            findings.problems += warnings_of(name, key, warnings, answer.refusal)
        findings.add(self._of_references([key for answer in answers.values() for key in answer.absent]))
        charts = [release for release in _releases(self._rendered).values() if isinstance(release, RenderedRelease)]
        for of_values in self._run.each(RenderedRelease.unused_values, charts):
            findings.add(of_values)
        return self._settled(findings)

    def after_a_failure(self) -> dict[str, Any]:
        """The references may explain why a forecast has failed. The other rules need all of its changes."""
        return {**self._settled(Findings() if self._state.unseen else self._of_references([])), "unchecked": []}

    def _settled(self, findings: Findings) -> dict[str, Any]:
        return settled(self._state.platform, findings, self._run.redactor.text)

    def _what_is_planned(self) -> Planned:
        changes = {
            change.key: change
            for change in self._context.result.changes
            if change.key in self._objects and change.action in _WRITES and not change.only_adopts
        }
        runs_once = (key for key in self._objects if key in self._hooks or key.group_kind == JOB)
        return Planned(
            written={key: self._objects[key][1] for key in changes},
            updated={key for key, change in changes.items() if change.action in (Action.UPDATE, Action.REPLACE)},
            restarted={key for key, change in changes.items() if change.restarts},
            dormant={key for key in runs_once if key not in changes},
        )

    def _ask_about_pods(self) -> Mapping[Key, PodAnswer]:
        """The forecast has asked about plain Pods already, and a Job that has run makes no more."""
        skipped = {key for key in self._objects if key.group_kind == POD or key in self._planned.dormant} - self._hooks
        pods = {
            key: pod for key, (_name, body) in self._objects.items() if key not in skipped and (pod := pod_of(body))
        }
        return dict(zip(pods, self._run.each(lambda pod: try_pod(self._run, pod), pods.values()), strict=True))

    def _of_references(self, absent: list[Key]) -> Findings:
        context = self._context
        known: dict[Key, bool | None] = {**dict.fromkeys(absent, False), namespace_key(context.record.namespace): True}
        return find_problems(
            self._state.platform,
            self._bundles,
            ClusterContents(self._run, known, self._planned.written),
            scope=self._rendered.scope,
            unknown=self._state.unknown,
            leaving={change.key for change in context.result.changes if change.key and change.action is Action.DELETE},
            dormant=self._planned.dormant,
        )
