# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The operator's settings. Each field is a flag (`--lease-duration`) and a variable (SLIPWAY_LEASE_DURATION)."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from ...module_utils._errors import InputError
from ...module_utils._trials.kinds import JOB, JobKind, parse_kinds
from ...module_utils._values import parse_boolean, parse_duration, suggestion
from .macpool.addresses import parse_range

_Value = TypeVar("_Value")
_LOG_LEVELS = ("debug", "info", "warning", "error")


def setting(default: _Value, parse: Callable[[str, str], _Value], description: str) -> _Value:
    """`parse` takes the text and the flag's name, and raises InputError."""
    metadata = {"parse": parse, "help": description}
    return field(default=default, metadata=metadata)  # pylint: disable=invalid-field-call  # called in the class body


def _text(value: str, where: str) -> str:
    return value.strip()


def _whole_number(least: int, most: int) -> Callable[[str, str], int]:
    def parse(value: str, where: str) -> int:
        if not (value.strip().isdecimal() and least <= int(value) <= most):
            raise InputError(f"{where}: {value!r} is not a whole number from {least} to {most}")
        return int(value)

    return parse


def _period(value: str, where: str) -> float:
    if (seconds := parse_duration(value, where)) < 1:
        raise InputError(f"{where}: must be at least 1s")
    return seconds


def _log_level(value: str, where: str) -> str:
    if value.lower() not in _LOG_LEVELS:
        raise InputError(f"{where}: unknown level {value!r}{suggestion(value, _LOG_LEVELS)}")
    return value.lower()


_port = _whole_number(1, 65535)


@dataclass(frozen=True)
class Settings:
    kubeconfig: str = setting("", _text, "by default KUBECONFIG, ~/.kube/config, or the Pod's service account")
    context: str = setting("", _text, "the kubeconfig's context")
    namespace: str = setting("slipway-system", _text, "the operator's own namespace, which holds its Lease")
    address: str = setting("127.0.0.1", _text, "the address to listen on; * means all")
    http_port: int = setting(8080, _port, "the port of /metrics, /healthz and /readyz")
    log_level: str = setting("info", _log_level, f"the least that is logged: {', '.join(_LOG_LEVELS)}")
    lease_duration: float = setting(15.0, _period, "how long a silent leader keeps its Lease")
    watch_tolerance: float = setting(120.0, _period, "how long a watch may be broken before /healthz fails")
    trials: bool = setting(True, parse_boolean, "whether to reconcile Trials")
    trial_kinds: tuple[JobKind, ...] = setting((JOB,), parse_kinds, "the kinds that a Trial may run, as Job.v1.batch")
    trial_workers: int = setting(8, _whole_number(1, 64), "how many Trials are reconciled at once")
    trial_log_timeout: float = setting(60.0, _period, "how long to try for the log of a job that has succeeded")
    trial_sidecar_image: str = setting("docker.io/library/busybox:1.37", _text, "the File collector's image")
    katib_namespace: str = setting("kubeflow", _text, "leave Trials alone while Katib's controller is here")
    katib_grace: float = setting(120.0, _period, "how long Katib's controller may be away before its Trials are ours")
    trial_remove_finalizer: str = setting("", _text, "a finalizer to remove from Trials that are being deleted")
    anchors: bool = setting(True, parse_boolean, "whether to delete the anchors of managers that are gone")
    admission_port: int = setting(0, _whole_number(0, 65535), "the admission server's port; 0 turns it off")
    admission_drain: float = setting(0.0, parse_duration, "how long the admission server goes on after SIGTERM")
    admission_trust_delay: float = setting(30.0, _period, "how long a new CA is published before it is used")
    mac_pool: range | None = setting(None, parse_range, "the MAC addresses to hand out, as START-END")


def parse_settings(arguments: Sequence[str], environment: Mapping[str, str]) -> Settings:
    parser = argparse.ArgumentParser(
        prog="slipway-operator",
        description="Runs Trials and looks after webhooks. Each flag may also be set as a variable: SLIPWAY_LOG_LEVEL.",
        allow_abbrev=False,
    )
    for entry in fields(Settings):
        default = ",".join(map(str, entry.default)) if isinstance(entry.default, tuple) else entry.default
        parser.add_argument(
            _flag(entry.name),
            metavar="VALUE",
            default=environment.get(f"SLIPWAY_{entry.name.upper()}") or None,
            help=entry.metadata["help"] + (f" (default: {default})" if default not in ("", None) else ""),
        )
    given = vars(parser.parse_args(arguments))
    values: dict[str, Any] = {
        entry.name: entry.metadata["parse"](given[entry.name], _flag(entry.name))
        for entry in fields(Settings)
        if given[entry.name] is not None
    }
    return Settings(**values)


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
