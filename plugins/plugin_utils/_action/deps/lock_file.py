# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The lock file's format, and the names by which it knows a chart or a URL. It is pure."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from ....module_utils._errors import InputError
from ....module_utils._manifests.reader import read_values
from ....module_utils._platform.download_cache import sha256
from ....module_utils._secrets.names import names_credential
from ....module_utils._values import require_mapping

FORMAT = 1
CHART, URL = "chart", "url"
_HEAD = "# The playbook slipway.k8s.deps writes this file. Commit it with the platform file."
_KEYS = ("format", "hosts", "vendor", "dependencies")
_ENTRY_KEYS = ("component", CHART, URL, "constraint", "version", "sha256")
_VERSIONED_ARCHIVE = re.compile(r".+-v?\d+\.\d+\.\d+.*\.tgz")
_OF_A_SIGNED_URL = re.compile(r"sig|signature|expires|x-amz-.*|x-goog-.*", re.IGNORECASE)


class Request(NamedTuple):
    """What a component asks for. It has no repository's address, so that a mirror can answer it."""

    component: str
    #: CHART or URL.
    kind: str
    name: str
    #: A chart's `version` or a URL's `checksum`, as it is written.
    constraint: str

    def hidden(self) -> Request:
        """As the lock file has it if its name holds a secret."""
        return self._replace(name=f"sha256:{sha256(self.name.encode())}")


class Pin(NamedTuple):
    """The answer to a request."""

    #: Empty for a manifest.
    version: str
    sha256: str


@dataclass(frozen=True)
class Lock:
    pins: Mapping[Request, Pin] = field(default_factory=dict)
    #: The hosts whose requests it has.
    hosts: tuple[str, ...] = ()
    #: The vendor folder, from the lock file's own. Empty if there is none.
    vendor: str = ""

    def key_of(self, request: Request) -> Request | None:
        """The request as the lock spells it, if it has it."""
        return next((key for key in (request, request.hidden()) if key in self.pins), None)


def lock_path(platform_file: str) -> str:
    return f"{os.path.splitext(platform_file)[0]}.lock"


def chart_request(component: str, source: Mapping[str, Any]) -> Request:
    """An archive's URL counts whole, unless the name of its file says which version it is."""
    chart = source["chart"]
    name = chart.rstrip("/").rpartition("/")[2]
    if not source.get("repo") and "://" in chart and not chart.startswith("oci://"):
        name = urlsplit(chart).path.rpartition("/")[2]
        name = name if _VERSIONED_ARCHIVE.fullmatch(name) else _without_credentials(chart)
    return Request(component, CHART, name, source.get("version") or "")


def url_request(component: str, url: str, checksum: Any) -> Request:
    return Request(component, URL, _without_credentials(url), str(checksum or ""))


def _without_credentials(url: str) -> str:
    """A query may choose the file, and may hold a token that has no telling name. So only its digest is kept."""
    parts = urlsplit(url)
    query = [
        (name, value)
        for name, value in parse_qsl(parts.query, keep_blank_values=True)
        if not (names_credential(name) or _OF_A_SIGNED_URL.fullmatch(name))
    ]
    tail = f"?{sha256(json.dumps(query).encode())[:12]}" if query else ""
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}{tail}"


def lock_text(lock: Lock) -> str:
    """YAML with one fact on each line. Every text is quoted, so that no reader takes a version for a number."""
    lines = [_HEAD, f"format: {FORMAT}", "hosts:", *(f"  - {_quoted(host)}" for host in sorted(lock.hosts))]
    if lock.vendor:
        lines.append(f"vendor: {_quoted(lock.vendor)}")
    lines.append("dependencies:" if lock.pins else "dependencies: []")
    for request, pin in sorted(lock.pins.items()):
        facts = {request.kind: request.name, "constraint": request.constraint, **pin._asdict()}
        lines.append(f"  - component: {_quoted(request.component)}")
        lines += [f"    {key}: {_quoted(value)}" for key, value in facts.items() if value]
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def parse_lock(data: bytes, name: str) -> Lock:
    try:
        if re.search(rb"^<{7} ", data, re.MULTILINE):
            raise InputError("it has a merge conflict")
        content = read_values(data, name)
        written_as = content.get("format") if isinstance(content, dict) else None
        if not (isinstance(written_as, int) and written_as > FORMAT):
            return _parsed(content)
    except InputError as error:
        raise InputError(
            f"{name} is damaged, or is not Slipway's: {error}. Put back a whole version of it, and run slipway.k8s.deps"
        ) from None
    raise InputError(
        f"{name} has format {written_as}, and this release of Slipway reads only format {FORMAT}. "
        "Run `ansible-galaxy collection install --upgrade slipway.k8s`"
    )


def _parsed(content: Any) -> Lock:
    given = require_mapping(content, _KEYS, "at its top")
    if given.get("format") != FORMAT:
        raise InputError(f"it lacks the line `format: {FORMAT}`")
    hosts, entries, vendor = given.get("hosts", []), given.get("dependencies"), given.get("vendor", "")
    if not (isinstance(hosts, list) and isinstance(entries, list) and isinstance(vendor, str)):
        raise InputError("`hosts` and `dependencies` must be lists, and `vendor` a path")
    pins: dict[Request, Pin] = {}
    for index, entry in enumerate(entries):
        request, pin = _entry(entry, f"dependencies[{index}]")
        if pins.setdefault(request, pin) != pin:
            raise InputError(f"it has two different entries for {request.name} of component {request.component}")
    return Lock(pins, tuple(sorted(map(str, hosts))), vendor)


def _entry(given: Any, place: str) -> tuple[Request, Pin]:
    entry = require_mapping(given, _ENTRY_KEYS, place)
    kind, other = (URL, CHART) if URL in entry else (CHART, URL)
    if other in entry:
        raise InputError(f"{place} has both a `chart` and a `url`")
    for key in ("component", kind, "sha256", *(["version"] if kind == CHART else []), *entry):
        if not isinstance(entry.get(key), str):
            raise InputError(f"{place}: `{key}` must be text in quotes" if key in entry else f"{place} lacks `{key}`")
    if not re.fullmatch(r"[0-9a-f]{64}", entry["sha256"]):
        raise InputError(f"{place}: `sha256` must have 64 hex digits")
    request = Request(entry["component"], kind, entry[kind], entry.get("constraint", ""))
    return request, Pin(entry.get("version", ""), entry["sha256"])
