# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Joins what the hosts of a run ask for into one lock, and says how that differs from the old one. It is pure."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ....module_utils._errors import InputError
from .lock_file import Lock, Pin, Request


@dataclass
class Findings:
    """What one host's platform depends on. It is JSON, and has no secret."""

    host: str
    #: Empty for a platform that is given inline.
    platform_file: str
    enabled: list[str]
    disabled: list[str]
    #: Each has the fields of a Request, and then those of its Pin.
    entries: list[list[str]] = field(default_factory=list)
    outdated: list[dict[str, Any]] = field(default_factory=list)
    #: Each has the fields of a ListedImage.
    images: list[dict[str, str]] = field(default_factory=list)
    #: What was not locked or not checked.
    notes: list[str] = field(default_factory=list)

    @property
    def pins(self) -> dict[Request, Pin]:
        return {Request(*entry[:-2]): Pin(*entry[-2:]) for entry in self.entries}


class Union(NamedTuple):
    lock: Lock
    #: The entries that no host of this run asks for, and that stay for the hosts that were not in it.
    kept_for_others: list[Request]


def union(old: Lock, findings: Sequence[Findings], vendor: str) -> Union:
    """An entry goes only when it is known that no host needs it. That of a disabled component waits for its return."""
    pins: dict[Request, Pin] = {}
    askers: dict[Request, str] = {}
    for found in findings:
        for request, pin in found.pins.items():
            if pins.setdefault(request, pin) != pin:
                raise InputError(
                    f"component {request.component}: {askers[request]} gets {request.name} as "
                    f"{_described(pins[request])}, but {found.host} gets it as {_described(pin)}. Bring their "
                    "repositories into step, or give each host its own `version`"
                )
            askers.setdefault(request, found.host)
    hosts = {found.host for found in findings}
    enabled = {name for found in findings for name in found.enabled}
    disabled = {name for found in findings for name in found.disabled} - enabled
    unasked = [request for request in sorted(old.pins) if request not in pins]
    for_others = [request for request in unasked if request.component not in disabled and set(old.hosts) - hosts]
    pins |= {
        request: old.pins[request] for request in unasked if request.component in disabled or request in for_others
    }
    return Union(Lock(pins, tuple(sorted(hosts.union(old.hosts))), vendor), for_others)


def _described(pin: Pin) -> str:
    return f"{pin.version} ({pin.sha256[:12]})" if pin.version else pin.sha256[:12]


def change_rows(old: Lock, new: Lock) -> list[list[str]]:
    """For each chart or URL of a component: its name, and its version or what has become of that."""
    before, after = _by_name(old.pins), _by_name(new.pins)
    return [[*name, _change(before.get(name, []), after.get(name, []))] for name in sorted({*before, *after})]


def replacements(old: Lock, new: Lock) -> list[str]:
    """A published version should never change, so this deserves more than a line in a diff."""
    before = _by_name(old.pins)
    return [
        f"component {component}: {name} {pin.version} has other bytes than when it was locked, under the same version"
        for (component, name), pins in _by_name(new.pins).items()
        for pin in pins
        if pin not in (earlier := before.get((component, name), []))
        and any(pin.version and other.version == pin.version for other in earlier)
    ]


def _by_name(pins: Mapping[Request, Pin]) -> dict[tuple[str, str], list[Pin]]:
    grouped: dict[tuple[str, str], set[Pin]] = {}
    for request, pin in pins.items():
        grouped.setdefault((request.component, request.name), set()).add(pin)
    return {name: sorted(group) for name, group in grouped.items()}


def _change(before: list[Pin], after: list[Pin]) -> str:
    def versions(pins: Iterable[Pin]) -> str:
        return ", ".join(pin.version or pin.sha256[:12] for pin in pins)

    if not (before and after):
        return f"{versions(after)} (added)" if after else f"{versions(before)} (removed)"
    if before == after:
        return versions(after)
    if versions(before) == versions(after):
        return f"{', '.join(map(_described, before))} → {', '.join(map(_described, after))}"
    return f"{versions(before)} → {versions(after)}"
