# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""What a custom resource without a Ready condition says about itself: one verdict for each signal it gives."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from . import vocabulary
from .counters import counter_signals
from .status import Condition, Object, conditions, dig, group_of, mapping, mappings, text
from .verdict import State, Verdict, progressing, ready
from .vocabulary import words


def signals(obj: Object) -> list[Verdict]:
    """The most telling signals come first."""
    status = mapping(obj, "status")
    present = conditions(obj)
    own = own_state_fields(obj)
    found = [*_condition_signals(present), *_attachment_signals(obj), *_state_signals(obj, _paths(own))]
    found += _report_signals(obj)
    parts = sorted(field for field in map(str, status) if vocabulary.is_state_field(field) and field not in own)
    by_part = [list(_part_signals(obj, part)) for part in parts]
    of_parts = [signal for given in by_part for signal in given]
    # A good state of one part, such as backupStatus, does not make the object ready. A bad one holds the object back,
    # unless a condition speaks for the whole object.
    if found and not vocabulary.SUMMARY_CONDITIONS.intersection(present):
        found += (signal for signal in of_parts if signal.state is not State.READY)
        found += (progressing(condition.detail) for condition in present.values() if _is_failed_step(condition))
    elif not (found or present or own) and len(of_parts) >= 2 and all(by_part):
        found += of_parts
    found += (signal for signal in _listener_signals(obj) if signal.state is not State.READY)
    found += [*_flag_signals(status, "status"), *counter_signals(obj), *_error_signals(status)]
    return [*found, *_label_signals(obj)]


def _paths(fields: Iterable[str]) -> list[tuple[str, ...]]:
    return [("status", field) for field in fields]


def _report_signals(obj: Object) -> Iterator[Verdict]:
    """Every controller that has reported must agree."""
    for name in sorted(map(str, mapping(obj, "status", vocabulary.REPORTS_FIELD))):
        given = list(_state_signals(obj, [("status", vocabulary.REPORTS_FIELD, name)]))
        yield from given or [progressing(f"{text(name)} has reported no known state")]


def _part_signals(obj: Object, part: str) -> Iterator[Verdict]:
    """A part has a state, a flag or conditions. It may also be a map of members, whose bad states alone count."""
    path, holder = f"status.{text(part)}", mapping(obj, "status", part)
    yield from _state_signals(obj, _paths([part]))
    yield from _flag_signals(holder, path)
    for signal in _condition_signals(conditions(obj, holder)):
        yield Verdict(signal.state, f"{path}: {signal.message}")
    members = ((name, str(field)) for name in holder for field in mapping(holder, name))
    places = sorted(("status", part, str(name), field) for name, field in members if vocabulary.is_state_field(field))
    yield from (signal for signal in _state_signals(obj, places) if signal.state is not State.READY)


def _listener_signals(obj: Object) -> Iterator[Verdict]:
    for listener in mappings(obj, "status", "listeners"):
        for signal in _condition_signals(conditions(obj, listener)):
            yield Verdict(signal.state, f"listener {text(listener, 'name')}: {signal.message}")


def own_state_fields(obj: Object) -> list[str]:
    """The status fields that give the state of the whole object."""
    kind = text(obj, "kind")
    return sorted(field for field in map(str, mapping(obj, "status")) if vocabulary.is_own_state_field(field, kind))


def _condition_signals(found: dict[str, Condition]) -> Iterator[Verdict]:
    summaries = [condition for name, condition in found.items() if name in vocabulary.SUMMARY_CONDITIONS]
    endings = vocabulary.VITAL_PARTS if summaries else vocabulary.PART_CONDITIONS
    parts = [condition for condition in found.values() if _is_about_a_part(condition, endings)]
    for condition in (*summaries, *parts):
        yield ready(condition.brief) if condition.holds else progressing(condition.detail)
    for condition in found.values():
        if not condition.stale and ((condition.true and _is_adverse(condition)) or _gave_up(condition)):
            yield progressing(condition.detail)


def _gave_up(condition: Condition) -> bool:
    """Progressing=False means either that the work is done or that it is stuck. The reason says which."""
    return condition.type == "Progressing" and bool(vocabulary.STUCK_REASONS.intersection(words(condition.reason)))


def _is_failed_step(condition: Condition) -> bool:
    """A condition of any name is bad news if it is not True because of a fault, as in Configured=False (SyncError)."""
    reason = set(words(condition.reason))
    is_fault = reason & vocabulary.FAULT_WORDS and not reason & vocabulary.NEGATIONS
    return bool(is_fault) and not (condition.true or condition.stale or _is_adverse(condition))


def _is_about_a_part(condition: Condition, endings: frozenset[str]) -> bool:
    parts = words(condition.type)
    return bool(parts) and parts[-1] in endings and not _is_adverse(condition)


def _is_adverse(condition: Condition) -> bool:
    parts = set(words(condition.type))
    # Kinds modelled on Deployment keep Progressing=True after the rollout, with a reason that says it is over.
    if parts == {"progressing"} and _meaning(condition.reason):
        return False
    negated = bool(parts & vocabulary.NEGATIONS)
    if parts & vocabulary.ADVERSE_CONDITIONS:
        return not negated and not parts & {"succeeded", "complete", "completed"}
    return negated and bool(parts & vocabulary.PART_CONDITIONS)


def _attachment_signals(obj: Object) -> Iterator[Verdict]:
    entries = [entry for field in vocabulary.ATTACHMENT_FIELDS for entry in mappings(obj, "status", field)]
    wanted = {text(reference, "name") for reference in mappings(obj, "spec", "parentRefs")}
    reported, named = set(), set()
    for entry in entries:
        name = text(entry, "parentRef", "name") or text(entry, "ancestorRef", "name")
        if wanted and name not in wanted:
            continue  # Left behind by a parent that the spec no longer names.
        named.add(name)
        for signal in _condition_signals(conditions(obj, entry)):
            reported.add(name)
            yield Verdict(signal.state, f"parent {name}: {signal.message}")
    expected = set(wanted) if entries else set()
    if reported:
        expected |= named
    if silent := expected - reported:
        yield progressing(f"parent {min(silent)} has not reported yet")


def printed_signals(obj: Object, places: Iterable[tuple[str, ...]]) -> list[Verdict]:
    """For the fields that the kind's CRD prints as its state, whatever they are called."""
    values = [(keys, text(obj, *keys).lower()) for keys in places]
    flags = [_flag_signal(".".join(keys), value) for keys, value in values if value in ("true", "false")]
    return [*flags, *_state_signals(obj, [keys for keys, _value in values])]


def _flag_signal(path: str, value: str) -> Verdict:
    message = f"{path} is {value}"
    return ready(message) if value == "true" else progressing(message)


def _state_signals(obj: Object, places: Iterable[tuple[str, ...]]) -> Iterator[Verdict]:
    for keys in places:
        path, value = text(".".join(keys)), dig(obj, *keys)
        if isinstance(value, dict):
            inner = next((key for key in vocabulary.STATE_FIELDS if key in value), "")
            path, value = f"{path}.{inner}", value.get(inner)
        state = text(value)
        good = _meaning(state)
        if good is not None:
            unfinished = state.lower() in ("running", "active") and _runs_to_an_end(obj)
            message = f"{path} is {state}"
            yield ready(message) if good and not unfinished else progressing(message)


def _meaning(state: str) -> bool | None:
    """Whether a state is good, or None for words that we do not know."""
    parts = words(state)
    if vocabulary.BAD_STATES.intersection(parts):
        return False
    if not vocabulary.GOOD_STATES.intersection(parts):
        return None
    # In RunningMigrations or "Setting up", the good word is not the state.
    return not any(part.endswith("ing") for part in parts[:-1])


def _runs_to_an_end(obj: Object) -> bool:
    if vocabulary.FINITE_KINDS.intersection(words(text(obj, "kind"))[-1:]):
        return True
    return any(dig(obj, "status", field) for field in vocabulary.START_FIELDS)


def _flag_signals(status: Object, path: str) -> Iterator[Verdict]:
    for field in vocabulary.FLAG_FIELDS:
        value = text(status, field).lower()
        if value in ("true", "false"):
            yield _flag_signal(f"{path}.{field}", value)


def _error_signals(status: Object) -> Iterator[Verdict]:
    for field in vocabulary.ERROR_FIELDS:
        if status.get(field) and (error := text(status, field) or text(status, field, "message")):
            yield progressing(f"status.{field}: {error}")


def _label_signals(obj: Object) -> Iterator[Verdict]:
    """Controllers copy a state into a label, for selectors. Only a failure under the kind's own domain counts."""
    makers = group_of(obj).split(".")[-2:]
    for key, value in mapping(obj, "metadata", "labels").items():
        prefix, _slash, name = str(key).rpartition("/")
        is_own_state = prefix.split(".")[-2:] == makers and vocabulary.is_state_field(name)
        if is_own_state and text(value).lower() in vocabulary.FAULT_WORDS:
            yield progressing(f"the label {text(key)} is {text(value)}")
