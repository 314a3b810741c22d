# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A revision's objects hold the generated values and outputs of their time. A rollback puts the present ones in."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ..._client.errors import Forbidden, KindMissing, Unavailable
from ..._client.objects import Object, key_of
from ..._errors import InputError
from ..._manifests.reader import Document
from ..._readiness.paths import MISSING, Keys
from ..execute.executor import Executor
from ..execute.extension import Extension
from ..model import fields, texts
from ..model.component import Output
from ..model.composing import placeholder_for
from ..plan.apply.rollout import Rollout
from ..render.builder import DesiredStateBuilder
from ..render.sources import ComponentSources, Values

INSTALL_INSTEAD = "Install the older definition instead"
#: An IP address, or a text as long as a password, is in a manifest for one reason only.
_UNMISTAKABLE = re.compile(r"\d+(\.\d+){3}|[0-9a-f]*(:[0-9a-f]*){2,}|.{20,}", re.DOTALL)


def objects_of(sources: ComponentSources) -> list[Object]:
    return [*(document.body for document in sources.documents), *sources.given.get("stored", {}).get("hooks", [])]


class Latest(NamedTuple):
    """A component as the newest revision has it."""

    values: Values
    #: Its objects, hooks and attachments, by `identity_of`.
    contents: Mapping[Any, Object]


def identity_of(content: Object) -> Any:
    return key_of(content) if "metadata" in content else tuple(content)


def with_present_values(
    sources: ComponentSources, group: str, present: Mapping[str, Any], latest: Callable[[], Latest]
) -> ComponentSources:
    """The component with these in the place of the values that it used. Raises if it is unclear where one belongs."""
    used = sources.values.get(group, {})
    changed = {name: present[name] for name in used if present.get(name, used[name]) != used[name]}
    if not changed:
        return sources
    stored = dict(sources.given.get("stored", {}))
    objects, attachments = objects_of(sources), stored.get("attachments", [])
    contents = [*objects, *attachments]
    for name, value in changed.items():
        newer = dict(fields.leaves(latest().values.get(group, {}).get(name, used[name])))
        subject = f"the {'output' if group == 'outputs' else 'generated value'} {name}"
        uses = 0
        for keys, (old, new) in (_changed_parts(used[name], value) or {}).items():
            if (
                literal := _literal_places(
                    old, newer.get(keys, old), contents, len(objects), latest().contents, group == "generated"
                )
            ) is None:
                uses = 0
                break
            uses += sum(
                len(set(texts.places_of(it, old)) - skipped) for it, skipped in zip(objects, literal, strict=False)
            )
            contents = [texts.replaced(it, {old: new}, skipped) for it, skipped in zip(contents, literal, strict=True)]
        if not uses:
            raise InputError(
                f"{subject} is no longer what it was, and the revision does not show where the new one belongs. "
                f"{INSTALL_INSTEAD}"
            )
    if list(map(key_of, contents[: len(objects)])) != list(map(key_of, objects)):
        raise InputError(f"an object is named after {', '.join(changed)}, which has changed. {INSTALL_INSTEAD}")
    documents = [Document(body, it.place) for body, it in zip(contents, sources.documents, strict=False)]
    stored |= {"hooks": contents[len(documents) : len(objects)], "attachments": contents[len(objects) :]}
    values = {**sources.values, group: used | changed}
    return replace(sources, documents=documents, given={**sources.given, "stored": stored}, values=values)


def _changed_parts(old: Any, new: Any) -> dict[Keys, tuple[Any, Any]] | None:
    """An output may be a map or a list, of which a template may have used any part. None if one cannot be replaced."""
    before, after = dict(fields.leaves(old)), dict(fields.leaves(new))
    if not isinstance(new, (dict, list)) and isinstance(old, (dict, list)):  # a placeholder stands for each part
        after = dict.fromkeys(before, new)
    if before.keys() != after.keys():
        return None
    parts = {keys: (before[keys], after[keys]) for keys in before if before[keys] != after[keys]}
    is_vague = any(isinstance(it, bool) or len(str(it)) < texts.SHORTEST_REPLACEABLE for it, _new in parts.values())
    return None if is_vague else parts


def _literal_places(
    old: Any, newer: Any, contents: Sequence[Object], objects: int, latest: Mapping[Any, Object], is_password: bool
) -> list[set[Keys]] | None:
    """For each of `contents`, the places that have this value by coincidence. None if that cannot be told.

    A port or a name may stand in a manifest for other reasons too. The newest revision shows which places follow the
    value, if it was made with a `newer` one. The first of `contents` are so many `objects`.
    """
    places = [texts.places_of(content, old) for content in contents]
    is_sure = is_password or bool(_UNMISTAKABLE.fullmatch(str(old))) or sum(map(len, places[:objects])) == 1
    literal: list[set[Keys]] = []
    for content, found in zip(contents, places, strict=True):
        literal.append(set())
        for keys in found:
            then = texts.value_at(latest.get(identity_of(content), {}), keys, content) if newer != old else None
            has_old, has_newer = (bool(texts.places_of({"it": then}, value)) for value in (old, newer))
            if has_old == has_newer and not is_sure:
                return None
            if has_old and not has_newer:
                literal[-1].add(keys)
    return literal


class StoredOutputs:
    """Reads again the outputs that the components of a rollback have used."""

    def __init__(
        self,
        executor: Executor,
        builder: DesiredStateBuilder,
        extensions: Sequence[Extension],
        outputs: Mapping[str, Output],
        sources: Mapping[str, ComponentSources],
        latest_of: Callable[[str], Latest],
    ) -> None:
        """Each of `outputs` has the API version and the namespace of its object. `sources` are the revision's."""
        self._executor, self._builder, self._extensions, self._run = executor, builder, extensions, executor.run
        self._outputs, self._stored, self._latest_of = outputs, sources, latest_of
        self._final: dict[str, Any] = {}

    def may_change(self, component: str) -> bool:
        return bool(self._stored[component].values.get("outputs"))

    def start(self, rollout: Rollout, is_applied: bool) -> bool:
        name, stored = rollout.component.name, self._stored[rollout.component.name]
        used = {output: value for output, value in stored.values.get("outputs", {}).items() if output in self._outputs}
        present = {output: self._present(output, value) for output, value in used.items()}
        if all(self._builder.state.sources[name].values["outputs"][it] == value for it, value in present.items()):
            return True
        self._builder.set_sources(name, with_present_values(stored, "outputs", present, partial(self._latest_of, name)))
        if not any(extension.render_again(name, self._executor.record) for extension in self._extensions):
            self._builder.build({name: []})
        for output in (output for output, value in present.items() if value == placeholder_for(output)):
            self._leave_open(name, output)
        return True

    def finish(self, rollout: Rollout, outputs: Mapping[str, Any]) -> None:
        if not self._executor.is_dry_run:
            self._final.update(outputs)

    def _present(self, name: str, stored: Any) -> Any:
        """Dependants go back first, so this is the value that the output will have once its own component is back."""
        output = self._outputs[name]
        value = self._final.get(name, MISSING)
        if value is MISSING:
            value = self._as_stated(output)
        if value is MISSING:
            value = self._as_live(output)
        if value is not MISSING:
            self._run.redactor.add_vaulted(str(it) for _keys, it in fields.leaves(value) if output.sensitive)
            return value
        is_long = all(len(str(it)) >= texts.SHORTEST_REPLACEABLE for _keys, it in fields.leaves(stored))
        return placeholder_for(name) if self._executor.is_dry_run and is_long else stored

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

    def _leave_open(self, component: str, output: str) -> None:
        executor, when = self._executor, f"known once {self._outputs[output].target} is back"
        hooks = (hook for extension in self._extensions for hook in extension.hooks_of(component))
        for body in [*hooks, *(obj.body for obj in self._builder.state.objects[component])]:
            if places := texts.places_of(body, placeholder_for(output)):
                executor.unknown[key_of(body)] = [*executor.unknown.get(key_of(body), ([], ""))[0], *places], when
                if executor.recorder:
                    executor.recorder.leave_unbound(key_of(body), places, f"these values are {when}")
