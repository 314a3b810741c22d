# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Passes outputs along in a rollback. They are read again, since the revision has those of its time."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

from ..._client.errors import Forbidden, KindMissing, Unavailable
from ..._readiness.paths import MISSING
from ..model import fields, texts
from ..model.component import Output
from ..model.placeholders import placeholder_for
from ..plan.apply.rollout import Rollout
from ..plan.context import Context
from ..plan.rendered import RenderedPlatform
from ..plan.steps.flow import Plan
from ..plan.steps.waits import Assume
from ..render.sources import ComponentSources
from .values import Latest, with_present_values


class RollbackOutputs:
    """Serves all the components of one rollback."""

    def __init__(
        self,
        context: Context,
        rendered: RenderedPlatform,
        outputs: Mapping[str, Output],
        stored: Mapping[str, ComponentSources],
        latest_of: Callable[[str], Latest],
    ) -> None:
        """Each of `outputs` has the API version and the namespace of its object. `stored` is from the revision."""
        self._context = context
        self._run = context.run
        self._builder = rendered.builder
        self._sources = rendered.sources
        self._outputs = outputs
        self._stored = stored
        self._latest_of = latest_of
        self._final: dict[str, Any] = {}

    def start(self, rollout: Rollout, is_applied: bool) -> Plan[bool]:
        name = rollout.component.name
        state = self._builder.state
        stored = self._stored[name]
        present = {}
        for output, value in stored.values.get("outputs", {}).items():
            if output in self._outputs:
                present[output] = yield from self._present(output, value)
        is_current = all(state.sources[name].values["outputs"][output] == value for output, value in present.items())
        if is_current:
            return True
        self._builder.set_sources(name, with_present_values(stored, "outputs", present, partial(self._latest_of, name)))
        self._sources[name].render_again()
        for output, value in present.items():
            if value == placeholder_for(output):
                self._note_placeholders(name, output)
        return True

    def predict(self, rollout: Rollout, found: Mapping[str, Any]) -> Mapping[str, Any]:
        """No output is final before its component is really back. Until then, `_present` reads the manifests."""
        return {}

    def finish(self, rollout: Rollout, outputs: Mapping[str, Any]) -> None:
        self._final.update(outputs)

    def _present(self, name: str, stored: Any) -> Plan[Any]:
        """Dependants go back first, so this is the value that the output will have once its own component is back."""
        output = self._outputs[name]
        value = self._final.get(name, MISSING)
        if value is MISSING:
            value = self._as_stated(output)
        if value is MISSING:
            value = self._as_live(output)
        if value is MISSING:
            is_long = all(len(str(part)) >= texts.SHORTEST_REPLACEABLE for _keys, part in fields.leaves(stored))
            return (yield Assume(stored, placeholder_for(name) if is_long else stored))
        if output.sensitive:
            self._run.redactor.add_vaulted(str(part) for _keys, part in fields.leaves(value))
        return value

    def _as_stated(self, output: Output) -> Any:
        target = output.target
        for _component, obj in self._builder.state.listed():
            is_named = (obj.key.kind.lower(), obj.key.name) == (target.kind.lower(), target.name)
            if is_named and obj.key.namespace in ("", target.namespace) and not obj.create_only:
                value = output.value_in(fields.without(obj.body, fields.expanded(obj.body, obj.ignored)))
                return MISSING if isinstance(value, (dict, list)) else value  # others add to a map or a list
        return MISSING

    def _as_live(self, output: Output) -> Any:
        run, target = self._run, output.target
        with suppress(KindMissing, Unavailable, Forbidden):
            resource = run.cluster.resource(target.api_version, target.kind, run.brief().within(0))
            return output.value_in(run.cluster.get(resource, target.namespace, str(target.name), run.brief()))
        return MISSING

    def _note_placeholders(self, component: str, output: str) -> None:
        when = f"known once {self._outputs[output].target} is back"
        for key, body in self._sources[component].bundle().bodies.items():
            if places := texts.places_of(body, placeholder_for(output)):
                self._context.result.unknowns.note_placeholders(key, places, when)
