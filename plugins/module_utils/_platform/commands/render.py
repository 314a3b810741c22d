# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The role `render`: checks a platform that has been rendered with no cluster, and makes the text of its files."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain

from ..._client.objects import Key, Object, key_of
from ..._errors import InputError
from ..._redaction import is_secret
from ..._secrets.comparison import is_written_out, shown_fields, unlike
from ..._secrets.derived import Derived, place_of
from ..._values import shorten
from ..helm.hooks import events_of
from ..helm.offline import OfflineChart
from ..helm.other_secrets import OtherSecrets
from ..helm.program import RenderRequest
from ..helm.unused_values import unused_values
from ..model.capture import Capture
from ..model.problems import Findings
from ..model.rendered_file import Author, rendered_text
from ..parallel import each, in_background
from ..plan.checks import idle_rules
from ..problems.captured import CapturedCluster
from ..problems.check import find_problems
from ..problems.existing import NothingKnown
from ..render import restarts
from ..render.bundle import Bundle
from ..render.sources import ComponentSources
from ..review.placeholders import TEXT, Placeholders, holds_secrets
from .offline import AT_ONCE, OfflinePlatform, Rendered, bodies_in


@dataclass
class _Comparison:
    """What other renderings of one component have shown."""

    findings: Findings = field(default_factory=Findings)
    #: Renderings in which all that is random differs, and renderings with other outputs and generated values.
    redrawn: list[Bundle] = field(default_factory=list)
    revalued: list[Bundle] = field(default_factory=list)
    #: Its objects with stand-ins for its chart's secret values, and what may be derived in the fields that those lack.
    with_stand_ins: list[list[Object]] = field(default_factory=list)
    derived: set[Derived] = field(default_factory=set)
    #: Why its objects may be others on a cluster.
    gaps: list[str] = field(default_factory=list)
    #: Another rendering has failed, so it is not known where the placeholders belong.
    is_withheld: bool = False


class RenderCommand:
    """Renders the platform as it is made. Call `check` before `texts`, which is only for a platform with no mistake."""

    def __init__(
        self,
        offline: OfflinePlatform,
        scope: Sequence[str],
        capture: Capture | None,
        reread: Mapping[str, ComponentSources],
    ) -> None:
        """It checks the components in `scope`. `reread` is a second reading of the files, if a template may draw."""
        self._offline, self._scope, self._capture, self._reread = offline, scope, capture, reread
        self._platform, self._tools = offline.platform, offline.tools
        self._components = offline.render()
        self._owners = {obj.key: name for name, it in self._components.items() for obj in it.bundle.objects}
        self._compared = dict(zip(scope, each(self._compare, scope, AT_ONCE), strict=True))
        self._tools.redactor.add_derived(it for compared in self._compared.values() for it in compared.derived)

    def gaps(self) -> dict[str, list[str]]:
        """The components that are not fully rendered, each with the reasons."""
        gaps = {name: [*filter(None, [self._components[name].gap]), *it.gaps] for name, it in self._compared.items()}
        return {name: [self._tools.redactor.text(gap) for gap in listed] for name, listed in gaps.items() if listed}

    def counts(self) -> dict[str, int]:
        return {name: len(self._components[name].bodies) for name in self._scope}

    def check(self) -> Findings:
        """Finds the problems, and notes the last of the mistakes."""
        components, offline = self._components, self._offline
        for name in self._scope:
            self._check_rules(components[name])
        unknown = [name for name, it in components.items() if it.placeholder or not offline.is_whole(name)]
        capture = self._capture
        existing = CapturedCluster(capture, self._platform.name, offline.disabled()) if capture else NothingKnown()
        bundles = {name: Bundle([]) if name in unknown else it.bundle for name, it in components.items()}
        findings = find_problems(self._platform, bundles, existing, scope=self._scope, unknown=unknown)
        for name, compared in self._compared.items():
            findings.add(compared.findings)
            for obj in components[name].bundle.objects:
                if obj.resource is None:
                    findings.note_unchecked(
                        "the scope of these kinds is a guess", f"{obj.key.kind} in {obj.api_version}"
                    )
        return findings

    def texts(self) -> dict[str, str]:
        """Each component's file."""
        bodies = (body for rendered in self._components.values() for body in rendered.bodies)
        placeholders, gaps, texts = Placeholders(self._tools.redactor, bodies), self.gaps(), {}
        for name, compared in self._compared.items():
            rendered = self._components[name]
            revalued = [*map(bodies_in, compared.revalued), *compared.with_stand_ins]
            shown = placeholders.put_into(rendered.bodies, map(bodies_in, compared.redrawn), revalued)
            if rendered.component.restart_on_change:
                pairs = zip(rendered.bodies, shown, strict=True)
                shown = [restarts.with_checksums(it, self._checksums(body, it)) for body, it in pairs]
            # The rest of a reason is the error of a template, which may quote a random value.
            reasons = [gap.partition(": ")[0] for gap in gaps.get(name, [])]
            texts[name] = rendered_text(
                Author(name, self._platform.name), [] if compared.is_withheld else shown, reasons
            )
        return texts

    def _compare(self, name: str) -> _Comparison:
        rendered, compared = self._components[name], _Comparison()
        if self._offline.mistakes.of(name):
            return compared
        if rendered.chart and not rendered.gap:
            self._compare_chart(rendered, rendered.chart, compared)
        if name in self._reread and not rendered.placeholder:
            with suppress(InputError):
                other = self._offline.with_sources(rendered, self._reread[name])
                (compared.revalued if rendered.sources.uses_values else compared.redrawn).append(other)
        if rendered.sources.uses_values and not rendered.gap:
            self._compare_values(rendered, compared)
        return compared

    def _compare_chart(self, rendered: Rendered, chart: OfflineChart, compared: _Comparison) -> None:
        name, redactor = rendered.component.name, self._tools.redactor

        def has_secrets() -> bool:
            if any(map(is_secret, rendered.bodies)) or redactor.holds_secret(chart.request.values):
                return True
            return any(holds_secrets(body, redactor) for body in rendered.bodies)

        secrets = OtherSecrets(chart.request, rendered.bodies, redactor)
        with_stand_ins = (
            in_background(lambda: self._with_stand_ins(rendered, chart, secrets)) if secrets.exist else None
        )
        for other in chart.vary(has_secrets):
            with suppress(InputError):
                is_same = other is rendered.rendering
                compared.redrawn += [] if is_same else [self._offline.bundle_of(rendered, other)]
                break
        else:
            compared.is_withheld = True
            compared.gaps.append("its objects are left out, since its chart's checksums of secrets cannot be found")
        if chart.lookup:
            compared.gaps.append(f"its chart looks objects up, and found none: see {chart.lookup}")
        if not rendered.sources.given.get("outputs"):
            compared.findings.add(unused_values(name, chart.template, chart.request, rendered.rendering, chart.coming))
        if chart.traits.reads_the_release and self._capture and self._capture.has_platform(self._platform.name):
            compared.findings.note_unchecked(
                "these charts were rendered as an install, and an upgrade may differ", name
            )
        if with_stand_ins:
            _note_stand_ins(rendered, secrets, with_stand_ins.result(), compared)

    def _with_stand_ins(self, rendered: Rendered, chart: OfflineChart, secrets: OtherSecrets) -> list[Object] | None:
        def render(request: RenderRequest) -> list[Object]:
            return bodies_in(self._offline.bundle_apart(rendered, chart.template.render(request, chart.coming)))

        return secrets.with_stand_ins(render)

    def _compare_values(self, rendered: Rendered, compared: _Comparison) -> None:
        other, outputs = self._offline.with_other_values(rendered), rendered.sources.given.get("outputs")
        if other:
            compared.revalued.append(other)
        if not outputs:
            return
        compared.findings.note_unchecked("these components have placeholders for outputs", rendered.component.name)
        if other is None or len(other.bodies) != len(rendered.bundle.bodies):
            compared.gaps.append(f"its objects depend on the real value of {shorten(outputs)}")

    def _check_rules(self, rendered: Rendered) -> None:
        component, objects = rendered.component, list(rendered.bundle.objects)
        if self._offline.has_all_names(rendered):
            customizer = rendered.builder.customizer(component.name)
            for warning in chain(idle_rules(component, objects), customizer.idle_exclusions()):
                self._tools.warn(warning)
        for obj in objects if component.restart_on_change else ():
            for config in self._followed_by(obj.body):
                with self._offline.mistakes.noting(component.name, "restart_on_change", subject=obj.key):
                    restarts.require_needed(self._platform.graph, component.name, obj.key, config, self._owners[config])

    def _followed_by(self, body: Object) -> Iterator[Key]:
        """The platform's ConfigMaps and Secrets for whose changes `restart_on_change` rolls this object."""
        if key_of(body).group_kind in restarts.ROLLING:
            own = (key for key in restarts.configuration_of(body) if key in self._owners)
            yield from (key for key in own if not self._platform.components[self._owners[key]].handover)

    def _checksums(self, body: Object, shown: Object) -> dict[str, str]:
        """`shown` is the object with its placeholders, which a name in the annotation must have too."""
        if not (followed := set(self._followed_by(body))) or events_of(body):
            return {}
        names = zip(restarts.configuration_of(body), restarts.configuration_of(shown), strict=False)
        return {restarts.label_of(as_shown): TEXT for key, as_shown in names if key in followed}


def _note_stand_ins(
    rendered: Rendered, secrets: OtherSecrets, others: list[Object] | None, compared: _Comparison
) -> None:
    if others is None:
        compared.is_withheld = True
        compared.gaps.append(
            "its objects are left out, since its chart fails with stand-ins for its secret values, so what it makes of "
            "those cannot be found. Give the chart the name of a Secret in place of each such value"
        )
        return
    compared.with_stand_ins.append(others)
    # A stand-in may have led the chart past a branch.
    real, others = unlike(rendered.bodies, others)
    paths = {(body["kind"], it.path) for body in others for it in shown_fields(body)}
    if lacking := [it for body in real for it in shown_fields(body) if (body["kind"], it.path) not in paths]:
        words = secrets.plain_words()
        compared.derived = {Derived(place_of(it.path), it.text) for it in lacking if not is_written_out(it.text, words)}
