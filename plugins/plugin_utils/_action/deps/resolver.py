# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Asks the repositories for what a platform depends on: to lock it, or to say what is newer."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from ....module_utils._errors import InputError
from ....module_utils._manifests.reader import read_objects
from ....module_utils._platform import download_cache
from ....module_utils._platform.download_cache import sha256
from ....module_utils._platform.helm.chart import description_of
from ....module_utils._platform.helm.download import ChartSource, at_version
from ..download import download, shown_url
from ..fetched import Fetched
from ..offline.run import OfflineRun
from .dependencies import Pinned, cache_manifest, cached_manifest, is_private, with_archive
from .lock_file import CHART, Lock, Pin, Request, chart_request, url_request

_PLACE = ("chart", "repo", "version", "username", "password", "ca_cert", "plain_http", "file")


class _Asking(Pinned):
    def __init__(self, run: OfflineRun, platform_file: str, lock: Lock, shared: Fetched) -> None:
        """The hosts of a run have `shared` in common, so that each download is made once."""
        super().__init__(run.files, platform_file, lock, is_locking=True)
        self._run, self._shared = run, shared

    def _archive(self, source: ChartSource) -> bytes:
        address = json.dumps([source.get(key) or "" for key in _PLACE])
        return self.once(address, lambda: self._shared.get(address, partial(self.downloads.archive, source)))

    def _spelt(self, request: Request) -> Request:
        """As the lock file has it, or is to have it."""
        if key := self._lock.key_of(request):
            return key
        return request.hidden() if self._files.redactor.holds_secret(request.name) else request


class Resolver(_Asking):
    """Finds each request's pin. One that is locked stays as it is, unless its component is to be upgraded."""

    def __init__(
        self,
        run: OfflineRun,
        platform_file: str,
        lock: Lock,
        shared: Fetched,
        components: Collection[str],
        upgraded: Collection[str],
    ) -> None:
        """`components` has the names of all the platform's components."""
        super().__init__(run, platform_file, lock, shared)
        self._components, self._upgraded = components, upgraded
        self._is_vendoring = bool(lock.vendor or run.options.get("vendor"))
        self.pins: dict[Request, Pin] = {}
        #: The downloads, by their digests.
        self.contents: dict[str, bytes] = {}
        #: A line for each entry that its source has not confirmed.
        self.unconfirmed: list[str] = []

    def chart(self, component: str, source: ChartSource) -> ChartSource:
        def fetch(version: str) -> bytes:
            return self._archive(at_version(source, version) if version else source)

        request = chart_request(component, source)
        archive = self._resolved(request, fetch, download_cache.read)
        if "file" in source and archive != fetch(""):  # helm would package that file, and not the vendored copy
            key = self._spelt(request)
            raise InputError(self._other_bytes(key, self.pins[key], sha256(fetch("")), source["file"]))
        download_cache.write(archive)
        return with_archive(source, archive)

    def manifest(self, component: str, url: str, checksum: Any, fetched: Fetched) -> bytes:
        def fetch(_version: str) -> bytes:
            return download(url, checksum, self._shared)

        data = self._resolved(url_request(component, url, checksum), fetch, partial(cached_manifest, url))
        cache_manifest(url, data)
        if self._is_vendoring and is_private(url) and _has_secret_values(data, shown_url(url)):
            self._run.warn(
                f"component {component}: {shown_url(url)} is behind a login and holds a Secret. Encrypt its copy in "
                "the vendor folder with ansible-vault before you commit that"
            )
        return data

    def _resolved(
        self, request: Request, fetch: Callable[[str], bytes], cached: Callable[[str], bytes | None]
    ) -> bytes:
        """`fetch` takes a version, or "" for the newest that the platform allows."""
        request = self._spelt(request)
        if request in self.pins:
            return self.contents[self.pins[request].sha256]
        locked = None if request.component in self._upgraded else self._locked_as(request)
        if locked is None:
            data = fetch("")
            pin = Pin(_version_of(data) if request.kind == CHART else "", sha256(data))
        else:
            pin = self._lock.pins[locked]
            copy = (self._vendor and self._vendor.read(locked)) or cached(pin.sha256)
            data = self._confirmed(request, pin, fetch, copy)
        self.contents[pin.sha256], self.pins[request] = data, pin
        return data

    def _locked_as(self, request: Request) -> Request | None:
        """A component that has been renamed keeps its versions."""
        if request in self._lock.pins:
            return request
        former = (key for key in sorted(self._lock.pins) if key.component not in self._components)
        return next((key for key in former if key._replace(component=request.component) == request), None)

    def _confirmed(self, request: Request, pin: Pin, fetch: Callable[[str], bytes], copy: bytes | None) -> bytes:
        """The locked bytes. The source is asked even if there is a copy, since a fresh machine would ask it too."""
        try:
            data = fetch(pin.version)
        except InputError as error:
            if copy is None:
                raise
            subject = f"{request.name} {pin.version}".strip()
            self.unconfirmed.append(f"component {request.component}: {subject} stays locked, unchecked: {error}")
            return copy
        if sha256(data) == pin.sha256:
            return data
        refusal = self._other_bytes(request, pin, sha256(data))
        if copy is None or not self._is_vendoring:
            raise InputError(refusal)
        self.unconfirmed.append(f"component {request.component} keeps its vendored copy: at its source, {refusal}")
        return copy


class UpdateFinder(_Asking):
    """Compares the lock file with what the sources have now."""

    def __init__(self, run: OfflineRun, platform_file: str, lock: Lock, shared: Fetched) -> None:
        super().__init__(run, platform_file, lock, shared)
        self.outdated: list[dict[str, Any]] = []

    def chart(self, component: str, source: ChartSource) -> ChartSource:
        remote = {key: value for key, value in source.items() if key not in ("file", "archive")}
        request = self._spelt(chart_request(component, source))
        archive = self._archive(remote)
        allowed = newest = _version_of(archive)
        if request.constraint or remote["chart"] != _without_tag(remote):
            is_url = not remote.get("repo") and re.match(r"https?://", remote["chart"])
            widened = {**remote, "chart": _without_tag(remote), "version": f">={allowed}"}
            newest = allowed if is_url else _version_of(self._archive(widened))
        self._compare(request, Pin(allowed, sha256(archive)), newest)
        return source if "file" in source else with_archive(source, archive)

    def manifest(self, component: str, url: str, checksum: Any, fetched: Fetched) -> bytes:
        data = download(url, None, self._shared)
        self._compare(self._spelt(url_request(component, url, checksum)), Pin("", sha256(data)), "")
        return data

    def _compare(self, request: Request, allowed: Pin, newest: str) -> None:
        locked = self._lock.pins.get(request)
        if (locked and locked != allowed) or newest != allowed.version:
            self.outdated.append(
                {
                    "component": request.component,
                    request.kind: request.name,
                    "constraint": request.constraint,
                    "locked": locked.version if locked else "",
                    "allowed": allowed.version,
                    "newest": newest,
                    "replaced": bool(locked and locked.version == allowed.version and locked != allowed),
                }
            )


def _version_of(archive: bytes) -> str:
    if not (version := description_of(archive).get("version")):
        raise InputError("its chart has no version in its Chart.yaml")
    return str(version)


def _without_tag(source: ChartSource) -> str:
    is_in_registry = (source.get("repo") or source["chart"]).startswith("oci://")
    return re.sub(r"[:@][^/]*$", "", source["chart"]) if is_in_registry else str(source["chart"])


def _has_secret_values(manifest: bytes, place: str) -> bool:
    bodies = (document.body for document in read_objects(manifest, place))
    return any(body["kind"] == "Secret" and (body.get("data") or body.get("stringData")) for body in bodies)
