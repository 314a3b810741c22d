# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""One component of the platform file."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..._client.objects import Key, Object
from ..._errors import InputError
from ..._kinds.rules import judge
from ..._readiness.paths import MISSING, lookup, parse_path
from ..._readiness.verdict import State
from ..._redaction import is_secret
from ..._values import parse_boolean, parse_duration, parse_names, require_mapping, suggestion
from ..._waiting.target import EXPECTATION_KEYS, Expectation, Target, parse_expectation, parse_target
from ..._webhooks.request import parse_request
from .problems import RULES, IgnoredProblem

_FLAGS = {
    "create_namespace": False,
    "wait": True,
    "enabled": True,
    "keep": False,
    "adopt": False,
    "handover": False,
    "replace": False,
    "restart_on_change": False,
}
SOURCE_KEYS = ("manifests", "definitions", "helm", "kustomize")
HOOKS = ("after_ready", "before_delete")
COMPONENT_KEYS = (
    *("name", "needs", "namespace", "timeout", "vars", "state", "ready", "wait_for", "outputs"),
    *("ignore_fields", "discard", "allow_breaking", "cascade", "webhook_owner"),
    *("patches", "exclude", "image_mirrors", "ignore_problems"),
    *(*SOURCE_KEYS, *_FLAGS, *HOOKS),
)
HELM_KEYS = (
    *("chart", "repo", "version", "release", "values", "values_files", "plain_http"),
    *("store_release", "crds", "username", "password", "ca_cert"),
)
URL_KEYS = ("url", "checksum")
PATH_KEYS = ("path", "optional")
READY_RULE_KEYS = ("kind", "name", *EXPECTATION_KEYS)
IGNORE_KEYS = ("kind", "name", "paths")
OUTPUT_KEYS = ("api_version", "apiVersion", "kind", "namespace", "name", "path", "sensitive")
EXCLUDE_KEYS = ("kind", "name")
IGNORED_PROBLEM_KEYS = ("rule", "kind", "name")
CASCADES = ("none", "foreground", "background")
_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


@dataclass(frozen=True)
class Rule:
    """A `ready`, `ignore_fields` or `exclude` entry."""

    kind: str
    name: str | None
    expect: Expectation | None = None
    paths: tuple[str, ...] = ()

    def matches(self, kind: str, name: str | None) -> bool:
        return self.kind.lower() == kind.lower() and self.name in (None, name)


@dataclass(frozen=True)
class Output:
    """An entry of `outputs`: the object and the path to read."""

    target: Target
    path: str
    #: False when the API version is to be taken from the component's own object.
    versioned: bool
    sensitive: bool

    def located(self, own: Iterable[tuple[Key, str]]) -> Target:
        """The output's target with its API version. `own` has the component's objects with their API versions."""
        versions = (version for key, version in own if (key.kind, key.name) == (self.target.kind, self.target.name))
        return self.target if self.versioned else replace(self.target, api_version=next(versions, "v1"))

    def value_in(self, obj: Object | None) -> Any:
        """The output's value in its object, or MISSING if it is not set. A value in a Secret's `data` is decoded."""
        value = lookup(obj, self.path)
        if value is MISSING or value in (None, ""):
            return MISSING
        if not (obj and is_secret(obj) and parse_path(self.path)[:1] == ("data",)):
            return value
        try:
            return (
                {name: _decoded(text) for name, text in value.items()} if isinstance(value, dict) else _decoded(value)
            )
        except ValueError:
            raise InputError(f"{self.target}: {self.path} is not text, so it cannot be an output") from None


class LocalFile(NamedTuple):
    """An entry of `manifests` or `values_files` that is no URL."""

    path: str
    #: It need not exist.
    optional: bool


def parse_local_file(entry: Any, where: str) -> LocalFile:
    if not isinstance(entry, Mapping):
        return LocalFile(str(entry), False)
    keys = require_mapping(entry, PATH_KEYS, where)
    if not isinstance(keys.get("path"), str) or not keys["path"].strip() or "://" in keys["path"]:
        raise InputError(f"{where}: `path` must be one path, and no URL")
    return LocalFile(keys["path"], parse_boolean(keys.get("optional", False), f"{where}: optional"))


def _decoded(text: Any) -> str:
    return base64.b64decode(str(text)).decode()


@dataclass(frozen=True)
class Component:
    """One step of a platform, with the keys that docs/reference/platform-keys.md describes."""

    name: str
    needs: tuple[str, ...]
    namespace: str | None
    timeout: float
    absent: bool
    create_namespace: bool
    wait: bool
    enabled: bool
    keep: bool
    adopt: bool
    handover: bool
    replace: bool
    restart_on_change: bool
    exclude: tuple[Rule, ...]
    ready: tuple[Rule, ...]
    ignore_fields: tuple[Rule, ...]
    ignore_problems: tuple[IgnoredProblem, ...]
    wait_for: tuple[Target, ...]
    outputs: dict[str, Output]
    discard: tuple[str, ...]
    allow_breaking: tuple[str, ...]
    cascade: str
    #: The source keys that are written, but null or empty.
    blank: tuple[str, ...]
    #: The checked keys as they were written, for the sources, the task files and `webhook_owner`.
    given: dict[str, Any]

    def ignored(self, key: Key) -> list[str]:
        return [path for rule in self.ignore_fields if rule.matches(key.kind, key.name) for path in rule.paths]

    def shown(self, outputs: Mapping[str, Any]) -> dict[str, Any]:
        """Those of its outputs that are not sensitive."""
        return {name: value for name, value in outputs.items() if not self.outputs[name].sensitive}


def expectation_for(rules: tuple[Rule, ...], kind: str, name: str | None) -> Expectation:
    """A rule that names the object beats one for its whole kind."""
    matching = sorted((rule for rule in rules if rule.matches(kind, name)), key=lambda rule: rule.name is None)
    return (matching[0].expect if matching else None) or Expectation()


def has_failed(obj: Object, rules: tuple[Rule, ...]) -> bool:
    """Whether a Job or a Trial has failed, by its own status or by the component's `ready` rules."""
    override = expectation_for(rules, obj["kind"], obj["metadata"]["name"]).override
    return State.FAILED in (judge(obj).state, judge(obj, override=override).state)


def parse_component(entry: Mapping[str, Any], name: str, timeout: float, namespace: str | None) -> Component:
    where = f"component {name}"
    if misplaced := [key for key in HELM_KEYS if key in entry]:
        raise InputError(f"{where}: unknown key '{misplaced[0]}'; it belongs under `helm`, so indent it")
    given = require_mapping(entry, COMPONENT_KEYS, where)
    flags = {key: parse_boolean(given.get(key, default), f"{where}: {key}") for key, default in _FLAGS.items()}
    namespace = parse_label(given.get("namespace"), f"{where}: namespace") or namespace
    if flags["create_namespace"] and not namespace:
        raise InputError(f"{where}: `create_namespace` needs a `namespace`")
    _check_sources(given, where)
    if "webhook_owner" in given:
        parse_request(given["webhook_owner"], f"{where}: webhook_owner", namespace)
    ready = parse_ready(given.get("ready"), f"{where}: ready")
    if not flags["wait"] and any(map(_checks_metrics, ready)):
        raise InputError(f"{where}: with `wait: false` nothing would check the `metrics` of `ready`")
    return Component(
        name=name,
        needs=(),
        namespace=namespace,
        timeout=parse_duration(given.get("timeout", timeout), f"{where}: timeout"),
        absent=parse_choice(given.get("state"), ("present", "absent"), f"{where}: state") == "absent",
        ready=ready,
        ignore_fields=tuple(
            _ignore_rule(rule, place) for rule, place in _entries(given.get("ignore_fields"), f"{where}: ignore_fields")
        ),
        ignore_problems=tuple(
            _ignored_problem(entry, place)
            for entry, place in _entries(given.get("ignore_problems"), f"{where}: ignore_problems")
        ),
        exclude=tuple(
            Rule(*_subject(require_mapping(entry, EXCLUDE_KEYS, place), place))
            for entry, place in _entries(given.get("exclude"), f"{where}: exclude")
        ),
        wait_for=parse_wait_for(given.get("wait_for"), f"{where}: wait_for", namespace, ready),
        outputs=_outputs(given.get("outputs", {}), f"{where}: outputs", namespace),
        discard=tuple(parse_names(given.get("discard"), f"{where}: discard")),
        allow_breaking=tuple(parse_names(given.get("allow_breaking"), f"{where}: allow_breaking")),
        cascade=parse_choice(given.get("cascade"), CASCADES, f"{where}: cascade"),
        blank=tuple(key for key in SOURCE_KEYS if key in entry and not entry[key]),
        given=given,
        **flags,
    )


def _checks_metrics(rule: Rule) -> bool:
    return bool(rule.expect and rule.expect.override and rule.expect.override.metrics)


def parse_ready(given: Any, where: str) -> tuple[Rule, ...]:
    rules = []
    for entry, place in _entries(given, where):
        values = require_mapping(entry, READY_RULE_KEYS, place)
        expect = parse_expectation(values, place)
        if expect == Expectation():
            raise InputError(f"{place}: give a `condition`, a `field`, `metrics` or `exists: true`")
        rules.append(Rule(*_subject(values, place), expect=expect))
    return tuple(rules)


def parse_wait_for(given: Any, where: str, namespace: str | None, ready: tuple[Rule, ...]) -> tuple[Target, ...]:
    return tuple(_awaited(entry, place, namespace, ready) for entry, place in _entries(given, where))


def parse_label(given: Any, where: str) -> str | None:
    if given in (None, ""):
        return None
    if not _LABEL.fullmatch(str(given)):
        raise InputError(f"{where}: {str(given)!r} must be up to 63 lower-case letters, digits and inner hyphens")
    return str(given)


def parse_count(given: Any, where: str) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", str(given).strip()):
        raise InputError(f"{where}: expected a whole number that is 0 or more, not '{given}'")
    return int(given)


def parse_list(given: Any, where: str) -> list[Any]:
    """A single entry counts as a list of one."""
    if given is None or isinstance(given, list):
        return given or []
    if not isinstance(given, (str, Mapping)):
        raise InputError(f"{where}: expected a list, not {type(given).__name__}")
    return [given]


def _entries(given: Any, where: str) -> list[tuple[Any, str]]:
    return [(entry, f"{where}[{index}]") for index, entry in enumerate(parse_list(given, where))]


def parse_choice(given: Any, choices: tuple[str, ...], where: str) -> str:
    word = str(given).lower() if given not in (None, "") else choices[0]
    if word not in choices:
        raise InputError(f"{where}: unknown value '{given}'{suggestion(given, choices)}")
    return word


def _subject(values: dict[str, Any], place: str) -> tuple[str, str | None]:
    if not isinstance(values.get("kind"), str):
        raise InputError(f"{place}: `kind` is missing")
    return values["kind"], str(values["name"]) if "name" in values else None


def _checked_path(path: Any, place: str) -> str:
    try:
        parse_path(path)
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    return str(path)


def _ignore_rule(entry: Any, place: str) -> Rule:
    values = require_mapping(entry, IGNORE_KEYS, place)
    paths = tuple(_checked_path(path, place) for path in parse_list(values.get("paths"), f"{place}: paths"))
    if not paths:
        raise InputError(f"{place}: `paths` is missing")
    if any(parse_path(path) in (("metadata",), ("metadata", "name"), ("kind",), ("apiVersion",)) for path in paths):
        raise InputError(f"{place}: what identifies an object cannot be ignored")
    # A Secret is always sent as `data`.
    return Rule(*_subject(values, place), paths=tuple(re.sub(r"^\.?stringData\b", "data", path) for path in paths))


def _ignored_problem(entry: Any, place: str) -> IgnoredProblem:
    values = require_mapping(entry, IGNORED_PROBLEM_KEYS, place)
    if not values.get("rule"):
        raise InputError(f"{place}: `rule` is missing")
    kind, name = (str(values[key]) if key in values else None for key in ("kind", "name"))
    return IgnoredProblem(parse_choice(values["rule"], tuple(RULES), f"{place}: rule"), kind, name)


def _awaited(entry: Any, place: str, namespace: str | None, ready: tuple[Rule, ...]) -> Target:
    target = parse_target(entry, place, namespace)
    if target.expect != Expectation():
        return target
    return replace(target, expect=expectation_for(ready, target.kind, target.name))


def _outputs(given: Any, where: str, namespace: str | None) -> dict[str, Output]:
    if not isinstance(given, Mapping):
        raise InputError(f"{where}: expected a mapping from each output's name to an object and a `path`")
    outputs = {}
    for name, entry in given.items():
        place = f"{where}.{name}"
        values = require_mapping(entry, OUTPUT_KEYS, place)
        for key in ("name", "path"):
            if key not in values:
                raise InputError(f"{place}: `{key}` is missing")
        path = _checked_path(values.pop("path"), place)
        sensitive = parse_boolean(values.pop("sensitive", False), f"{place}: sensitive")
        target = parse_target(values, place, namespace)
        if target.kind.lower() in ("secret", "secrets") and target.api_version == "v1" and not sensitive:
            raise InputError(
                f"{place}: outputs are shown and stored, so they cannot come from a Secret without `sensitive: true`"
            )
        outputs[str(name)] = Output(target, path, bool({"api_version", "apiVersion"} & set(values)), sensitive)
    return outputs


def _check_sources(given: dict[str, Any], where: str) -> None:
    for entry, place in _entries(given.get("manifests"), f"{where}: manifests"):
        if isinstance(entry, str):
            continue
        if "path" in require_mapping(entry, (*URL_KEYS, *PATH_KEYS), place):
            parse_local_file(entry, place)
        elif "url" not in require_mapping(entry, URL_KEYS, f"{place}, which has no `path`"):
            raise InputError(f"{place}: `url` is missing")
    if not isinstance(given.get("vars", {}), Mapping):
        raise InputError(f"{where}: `vars` must be a mapping")
    for key in ("kustomize", *HOOKS):
        if not isinstance(given.get(key, ""), str):
            raise InputError(f"{where}: `{key}` must be one path")
    if "helm" in given:
        _check_helm(given["helm"], where)


def _check_helm(given: Any, where: str) -> None:
    helm = require_mapping(given, HELM_KEYS, f"{where}: helm")
    if not isinstance(helm.get("chart"), str):
        raise InputError(f"{where}: helm: `chart` is missing")
    if not isinstance(helm.get("values", {}), Mapping):
        raise InputError(f"{where}: helm: `values` must be a mapping")
    for entry, place in _entries(helm.get("values_files"), f"{where}: helm: values_files"):
        parse_local_file(entry, place)
    parse_boolean(helm.get("store_release", True), f"{where}: helm: store_release")
    if helm.get("crds", "include") not in ("include", "create", "skip"):
        raise InputError(f"{where}: helm: `crds` must be include, create or skip")
    if isinstance(helm.get("version"), float):
        raise InputError(f"{where}: helm: put the version in quotes, since YAML reads 1.10 as the number 1.1")
