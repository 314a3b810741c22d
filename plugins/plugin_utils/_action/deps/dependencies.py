# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Where a run gets what its platform downloads: as the lock file says, or else from wherever the platform says."""

from __future__ import annotations

import base64
import os
import shlex
import zlib
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from ansible.errors import AnsibleError

from ....module_utils._errors import InputError
from ....module_utils._platform import download_cache
from ....module_utils._platform.download_cache import sha256
from ....module_utils._platform.helm.download import ChartSource, Downloads, passwords_of
from ....module_utils._platform.helm.folder import remote_dependencies, with_present_files
from ....module_utils._platform.helm.program import run_helm
from ....module_utils._platform.parallel import Once
from ..download import download, shown_url
from ..fetched import Fetched, decrypted, encrypted
from ..files import Files
from ..platform_file import Definition
from ..worker import run_program
from .kustomize_bases import remote_bases
from .lock_file import Lock, Pin, Request, chart_request, lock_path, parse_lock, url_request
from .vendor import Vendor


class Dependencies:
    """For a platform that has no lock file."""

    def __init__(self, files: Files, is_locking: bool = False) -> None:
        self._files = files
        #: It keeps the indexes that the run has fetched.
        self.once = Once()
        self.downloads = Downloads(partial(run_helm, run_program, files.redactor), self.once, is_locking)

    def chart(self, component: str, source: ChartSource) -> ChartSource:
        """The source of a remote chart, as `Downloads` is to get it."""
        return source

    def subcharts(self, component: str, folder: str) -> list[ChartSource] | None:
        """The same for the remote dependencies of a local chart. None leaves them to the chart."""
        return None

    def manifest(self, component: str, url: str, checksum: Any, fetched: Fetched) -> bytes:
        return download(url, checksum, fetched)

    def unlocked(self, component: str, kustomization: str) -> list[str]:
        """A warning for each part of a kustomization that escapes the lock file."""
        return []


class Pinned(Dependencies):
    """What a run with a lock file has in common with the run that writes one."""

    def __init__(self, files: Files, platform_file: str, lock: Lock, is_locking: bool = False) -> None:
        super().__init__(files, is_locking)
        self._platform_file, self._lock = platform_file, lock
        self._lock_name = os.path.basename(lock_path(platform_file))
        self._vendor = Vendor(files, lock_path(platform_file), lock) if lock.vendor else None

    def subcharts(self, component: str, folder: str) -> list[ChartSource]:
        found = []
        for source in with_present_files(folder, remote_dependencies(folder)):
            self._files.redactor.add(*passwords_of(source))
            whole = with_archive(source, self._files.read(source["file"])) if "file" in source else source
            found.append(self.chart(component, whole))
        return found

    def unlocked(self, component: str, kustomization: str) -> list[str]:
        return [
            f"component {component}: {base} is not locked. Kustomize fetches it in each run, so it may change, "
            "and it needs the network. Copy it into the project to avoid both"
            for base in remote_bases(kustomization)
        ]

    def _command(self, more: str = "") -> str:
        relative = os.path.relpath(self._platform_file)
        path = self._platform_file if relative.startswith(os.pardir) else relative
        # Ansible splits the text of -e at spaces, after the shell has had its turn.
        setting = shlex.quote(f'platform_file="{path}"' if " " in path else f"platform_file={path}")
        return f"`ansible-playbook slipway.k8s.deps -e {setting}{more}`"

    def _other_bytes(self, request: Request, pin: Pin, found: str, file: str | None = None) -> str:
        subject = file or f"{request.name} {pin.version}".strip()
        return (
            f"{subject} has the SHA-256 {found}, but {self._lock_name} has {pin.sha256}. Find out why it has changed. "
            f"To take it as it is now, run {self._command(f' -e deps_upgrade={request.component}')}"
        )


class Locked(Pinned):
    """It refuses whatever the lock file lacks, and whatever has other bytes than the lock file says."""

    def __init__(self, files: Files, platform_file: str, lock: Lock, extras: Collection[str]) -> None:
        """`extras` names the components that the run adds to those of the file."""
        super().__init__(files, platform_file, lock)
        self._extras = extras

    def chart(self, component: str, source: ChartSource) -> ChartSource:
        request = self._known(chart_request(component, source))
        pin = self._lock.pins[request]
        if "file" in source:
            if (found := sha256(base64.b64decode(source["archive"]))) != pin.sha256:
                raise InputError(self._other_bytes(request, pin, found, source["file"]))
            return source
        if archive := self._vendored(request) or download_cache.read(pin.sha256):
            return with_archive(source, archive)
        # The host that runs the task downloads it, since that is where helm and its logins are.
        return {**source, "locked": {**pin._asdict(), "refusal": self._other_bytes(request, pin, "{found}")}}

    def manifest(self, component: str, url: str, checksum: Any, fetched: Fetched) -> bytes:
        request = self._known(url_request(component, url, checksum))
        pin = self._lock.pins[request]
        data = self._vendored(request) if self._vendor else cached_manifest(url, pin.sha256)
        if data is None:
            data = download(url, None, fetched)
            if (found := sha256(data)) != pin.sha256:
                raise InputError(self._other_bytes(request._replace(name=shown_url(url)), pin, found))
            cache_manifest(url, data)
        return data

    def _known(self, request: Request) -> Request:
        if key := self._lock.key_of(request):
            return key
        asked = f"{request.name} {request.constraint}".strip()
        host = self._files.variables.get("inventory_hostname")
        is_other_host = host is not None and host not in self._lock.hosts
        more = f", with an inventory that has {host}" if is_other_host else ""
        if request.component in self._extras:
            more += ", with this component in `deps_extra_components`"
        raise InputError(f"{self._lock_name} lacks {asked}. Run {self._command()}{more}")

    def _vendored(self, request: Request) -> bytes | None:
        """A faulty copy is refused even where there is a network, or it would first be noticed where there is none."""
        if self._vendor is None:
            return None
        if (data := self._vendor.read(request)) is None:
            path = self._vendor.path(request)
            fault = f"does not have the SHA-256 that {self._lock_name} has" if path.exists() else "is missing"
            raise InputError(f"{path} {fault}. Run {self._command()} to vendor it again")
        return data


def dependencies_of(definition: Definition, files: Files, fetched: Fetched) -> Dependencies:
    """A run that pauses keeps the lock file that it began with."""
    if definition.path is None or not os.path.lexists(path := lock_path(definition.path)):
        return Dependencies(files)
    lock = parse_lock(fetched.get(f"lock {path}", partial(files.read, path)), path)
    extras = {str(entry.content["name"]) for entry in definition.entries if entry.is_extra}
    return Locked(files, definition.path, lock, extras)


def with_archive(source: Mapping[str, Any], archive: bytes) -> dict[str, Any]:
    return {**source, "archive": base64.b64encode(archive).decode()}


def cached_manifest(url: str, digest: str) -> bytes | None:
    if not is_private(url):
        return download_cache.read(digest)
    try:
        data = decrypted(download_cache.load(f"{digest}.vault") or b"", url)
    except (AnsibleError, ValueError, zlib.error):
        return None
    return data if sha256(data) == digest else None


def cache_manifest(url: str, data: bytes) -> None:
    """A file behind a login may hold Secrets, so its copy opens only with that URL and its credentials."""
    if is_private(url):
        download_cache.save(f"{sha256(data)}.vault", encrypted(data, url))
    else:
        download_cache.write(data)


def is_private(url: str) -> bool:
    parts = urlsplit(url)
    return bool(parts.query or parts.username)
