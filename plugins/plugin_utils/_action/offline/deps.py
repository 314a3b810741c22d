# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The role deps: writes a platform's lock file, its vendor folder and its list of images, or lists what is newer.

With several hosts, the role first has each of them survey its platform, and then calls this once more with what all
have found. The role's variables `__deps_key` and `__deps_surveys` carry that.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from ....module_utils._errors import InputError
from ....module_utils._platform import download_cache
from ....module_utils._platform.model.definition import is_selected
from ....module_utils._values import counted, shorten, suggestion
from ..deps.lock_file import Lock, Request, lock_path, lock_text
from ..deps.survey import is_listing_updates, read_lock, survey, upgrades_of
from ..deps.union import Findings, change_rows, replacements, union
from ..deps.vendor import Vendor
from ..fetched import Fetched
from ..saving import save, write_whole
from .inputs import without_any_cluster
from .run import OfflineRun

#: A whole name always has a registry before its first slash.
_LINE_OF_IMAGES = re.compile(r"(?:[\w.:-]+/\S+(?: \S+)?)?")
_CONFLICT_MARKS = ("<<<<<<<", "|||||||", "=======", ">>>>>>>")


def carry_out(run: OfflineRun) -> dict[str, Any]:
    with without_any_cluster(run.files.redactor):
        return _carry_out(run)


def _carry_out(run: OfflineRun) -> dict[str, Any]:
    _check_options(run.options)
    shared = Fetched(run.files.variable("__deps_key") or None)
    if run.files.variables.get("__deps_only_surveys"):
        return {"findings": asdict(survey(run, shared))}
    surveys = run.files.variable("__deps_surveys")
    findings = _findings_in(surveys) if surveys else [survey(run, shared)]
    if is_listing_updates(run.options):
        result = _updates(findings)
    else:
        _check_upgrades(upgrades_of(run.options), findings)
        result = _Writer(run, shared).write(findings)
    result["notes"] = list(dict.fromkeys([*(note for found in findings for note in found.notes), *result["notes"]]))
    for note in result["notes"]:
        run.warn(note)
    return {**result, "report": [*result["report"], result["msg"]]}


def _check_options(options: dict[str, Any]) -> None:
    if is_listing_updates(options):
        if upgrades_of(options):
            raise InputError("deps_outdated writes nothing, so it cannot go with deps_upgrade. Give one of the two")
    elif "definition_file" not in options and ("images" not in options or "vendor" in options or upgrades_of(options)):
        raise InputError(
            "a lock file lies beside a platform file, and this platform is given inline. Put it in a file, or ask "
            "only for deps_outdated or deps_images"
        )


def _findings_in(surveys: dict[str, Any]) -> list[Findings]:
    failures: dict[str, list[str]] = {}
    for host, result in surveys.items():
        if "findings" not in result:
            failures.setdefault(str(result.get("msg") or "it was not surveyed"), []).append(host)
    if failures:
        raise InputError("\n".join(f"{shorten(hosts, 5)}: {message}" for message, hosts in failures.items()))
    return [Findings(**result["findings"]) for result in surveys.values()]


def _check_upgrades(upgrades: Iterable[str], findings: Sequence[Findings]) -> None:
    enabled = {name for found in findings for name in found.enabled}
    for wanted in upgrades:
        if wanted != "*" and not any(is_selected(name, [wanted]) for name in enabled):
            raise InputError(f"deps_upgrade: no enabled component is called '{wanted}'{suggestion(wanted, enabled)}")


def _updates(findings: Sequence[Findings]) -> dict[str, Any]:
    distinct = {str(sorted(entry.items())): entry for found in findings for entry in found.outdated}
    outdated = sorted(distinct.values(), key=_update_row)
    head = ["component", "dependency", "version", "locked", "allowed", "newest"]
    verb = "has" if len(outdated) == 1 else "have"
    return {
        "msg": f"{_dependencies(len(outdated))} {verb} something newer" if outdated else "Nothing is newer",
        "outdated": outdated,
        "report": _table([head, *map(_update_row, outdated)]) if outdated else [],
        "notes": [],
    }


def _update_row(entry: dict[str, Any]) -> list[str]:
    allowed = f"{entry['allowed']} (other bytes)".strip() if entry["replaced"] else entry["allowed"]
    constraint = entry["constraint"] if "chart" in entry else ""
    cells = [
        entry["component"],
        entry.get("chart") or entry["url"],
        constraint,
        entry["locked"],
        allowed,
        entry["newest"],
    ]
    return [cell or "-" for cell in cells]


class _Writer:
    """Works out every file before it changes one. In check mode it changes none."""

    def __init__(self, run: OfflineRun, shared: Fetched) -> None:
        self._run, self._shared = run, shared
        self._writes: list[Callable[[], None]] = []
        self._report: list[str] = []
        self._notes: list[str] = []
        self._headlines: list[str] = []
        self._saved = "Would save" if run.check_mode else "Saved"

    def write(self, findings: Sequence[Findings]) -> dict[str, Any]:
        entries = []
        for platform_file in sorted({found.platform_file for found in findings} - {""}):
            lock = self._lock(platform_file, [found for found in findings if found.platform_file == platform_file])
            entries += [
                {"component": key.component, key.kind: key.name, "constraint": key.constraint, **pin._asdict()}
                for key, pin in sorted(lock.pins.items())
            ]
        images = {"images": self._images(findings)} if "images" in self._run.options else {}
        if not self._run.check_mode:
            for write in self._writes:
                write()
        return {
            "changed": bool(self._writes),
            "msg": ". ".join(self._headlines),
            "dependencies": entries,
            **images,
            "report": self._report,
            "notes": self._notes,
        }

    def _lock(self, platform_file: str, findings: Sequence[Findings]) -> Lock:
        path, old = lock_path(platform_file), read_lock(platform_file, self._run.files)
        folder = os.path.expanduser(self._run.options.get("vendor", ""))
        lock, kept = union(old, findings, os.path.relpath(folder, os.path.dirname(path)) if folder else old.vendor)
        self._report += _table(change_rows(old, lock))
        self._notes += replacements(old, lock)
        if kept:
            absent = sorted(set(old.hosts) - {found.host for found in findings})
            self._notes.append(
                f"{_shown(path)} keeps {_dependencies(len(kept))} that no host of this run needs, since the run did "
                f"not have {shorten(absent, 5)}. If a host is gone for good, delete it from `hosts` in that file"
            )
        # The lock file never names a copy that is not there, so copies come before it and go after it.
        vendor = Vendor(self._run.files, path, lock)
        if lock.vendor:
            self._fill(vendor, lock, Vendor(self._run.files, path, old) if old.vendor else None)
        is_changed = lock != old or not os.path.lexists(path)
        if is_changed:
            self._writes.append(partial(write_whole, Path(path).resolve(), lock_text(lock).encode()))
        self._headlines.append(self._outcome(path, is_changed, _dependencies(len(lock.pins))))
        for unused in vendor.unused() if lock.vendor else ():
            self._report.append(f"{'Would delete' if self._run.check_mode else 'Deleted'} {_shown(str(unused))}")
            self._writes.append(unused.unlink)
        return lock

    def _fill(self, vendor: Vendor, lock: Lock, former: Vendor | None) -> None:
        contents: dict[Request, bytes] = {}
        for request in vendor.lacking():
            digest = lock.pins[request].sha256
            content = self._shared.find(digest) or download_cache.read(digest) or (former and former.find(digest))
            if content:
                contents[request] = content
            else:
                self._notes.append(
                    f"component {request.component}: {request.name} is not vendored, since no host of this run has it "
                    "enabled. Run slipway.k8s.deps for a host that does"
                )
        self._report += [f"{self._saved} {_shown(str(path))}" for path in sorted(set(map(vendor.path, contents)))]
        if contents or not vendor.is_registered:
            self._writes.append(partial(vendor.fill, contents))

    def _images(self, findings: Sequence[Findings]) -> list[dict[str, str]]:
        path = Path(os.path.expanduser(self._run.options["images"]))
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines() if path.is_file() else []
        if not all(_LINE_OF_IMAGES.fullmatch(line.strip()) or line.startswith(_CONFLICT_MARKS) for line in lines):
            advice = "Move that file, or choose another name for `deps_images`."
            raise InputError(f"{path} exists and is not a list of images, so it was not replaced", advice=advice)
        pairs = sorted({(image["source"], image["mirror"]) for found in findings for image in found.images})
        text = "".join(f"{source} {mirror}".strip() + "\n" for source, mirror in pairs)
        if is_changed := save(path, text, check_mode=True):
            self._writes.append(partial(write_whole, path, text.encode()))
        self._headlines.append(self._outcome(str(path), is_changed, counted(len({pair[0] for pair in pairs}), "image")))
        left = sorted({(image["source"], image["where"]) for found in findings for image in found.images})
        if rows := [["", *row] for row in left if row[1]]:
            self._report += ["These images are still pulled from their sources, since no mirror reaches them:"]
            self._report += _table(rows)
        return [{"source": source, "mirror": mirror} for source, mirror in pairs]

    def _outcome(self, path: str, is_changed: bool, content: str) -> str:
        if not is_changed:
            return f"{_shown(path)} is up to date, with {content}"
        return f"{self._saved} {_shown(path)}, with {content}"


def _dependencies(number: int) -> str:
    return "1 dependency" if number == 1 else f"{number} dependencies"


def _shown(path: str) -> str:
    relative = os.path.relpath(path)
    return path if relative.startswith(os.pardir) else relative


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
