# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Gets a chart from a repository, a registry or a folder. Credentials reach helm only in files that have no name.

A chart's source has the keys of `helm`, with the text of `ca_cert`. The control node may have added these:

archive       the chart itself, in base64
is_folder     that archive is a folder which is yet to be packaged, since the control node has no helm
dependencies  the sources of that folder's remote dependencies, if there is a lock file
locked        the `version` to download, the `sha256` that it must have, and the `refusal` for other bytes
"""

from __future__ import annotations

import base64
import json
import re
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from ..._client.objects import dig
from ..._client.private_file import private_file
from ..._errors import InputError
from ..._manifests.reader import read_values
from .. import download_cache
from ..parallel import Once
from .chart import description_of
from .folder import EXACT_VERSION, LacksDependency, RunHelm, package, package_with, remote_dependencies, unpacked

ChartSource = Mapping[str, Any]
_ALIAS = "slipway"


class Downloads:
    """Every chart of a run comes through here. Any thread may call it."""

    def __init__(self, helm: RunHelm, once: Once, is_locking: bool = False) -> None:
        """`once` keeps the run's indexes. `is_locking` is for the run that writes the lock file."""
        self._helm, self._once, self._is_locking = helm, once, is_locking

    def archive(self, source: ChartSource) -> bytes:
        if "archive" in source:
            archive = base64.b64decode(source["archive"])
            if not source.get("is_folder"):
                return archive
            with unpacked(archive) as folder:
                return self.package(folder, source.get("dependencies"))
        locked = source.get("locked")
        if locked and (cached := download_cache.read(locked["sha256"])):
            return cached
        archive = self._pull(at_version(source, locked["version"]) if locked else source)
        if locked and (found := download_cache.sha256(archive)) != locked["sha256"]:
            raise InputError(locked["refusal"].replace("{found}", found))
        download_cache.write(archive)
        return archive

    def package(self, folder: str, locked: Sequence[ChartSource] | None) -> bytes:
        """A folder as helm reads it, with the dependencies that it lacks. The folder itself is not written to."""
        if all("file" in source for source in locked or ()):
            try:
                return package(self._helm, folder)
            except LacksDependency:
                pass
        sources = remote_dependencies(folder) if locked is None else locked
        return package_with(self._helm, folder, [self.archive(source) for source in sources])

    def _pull(self, source: ChartSource) -> bytes:
        chart, repo = source["chart"], source.get("repo", "")
        if repo.startswith("oci://"):
            chart, repo = f"{repo.rstrip('/')}/{chart}", ""
        address, login = without_login(repo or chart)
        login |= {key: source[key] for key in ("username", "password") if source.get(key)}
        flags = [f"--version={source['version']}"] if source.get("version") else []
        if source.get("plain_http"):
            flags.append("--plain-http")
        with ExitStack() as files:
            certificate = source.get("ca_cert") or ""
            trust = {"caFile": files.enter_context(private_file(certificate.encode()))} if certificate else {}
            if address.startswith("oci://"):
                flags += [f"--ca-file={path}" for path in trust.values()]
                return self._run_pull(address, flags, _registry_login(address, login, files) if login else {})
            is_url = not repo and "://" in address
            if is_url and (login or trust):
                variables = _repository({"url": address.rpartition("/")[0], **login, **trust}, files)
                _index_file(variables).write_bytes(_index_of_one(address))
                return self._run_pull(f"{_ALIAS}/chart", [], variables)
            # Otherwise helm looks `alias/name` up in the index that the user's last `helm repo update` has stored.
            needs_new_index = self._is_locking or "locked" in source or source.get("is_dependency")
            if is_url or not (repo or login or trust or needs_new_index):
                return self._run_pull(address, flags, {})
            alias, _slash, name = ("", "", chart) if repo else chart.partition("/")
            entry = {**self._stored_entry(address if repo else f"@{alias}"), **login}
            variables = _repository({**entry, **trust}, files)
            index = self._index(variables, json.dumps([entry, certificate], sort_keys=True))
            archive = self._run_pull(f"{_ALIAS}/{name}", flags, variables)
        if self._is_locking:
            _require_as_indexed(archive, name, index)
        return archive

    def _run_pull(self, chart: str, flags: Sequence[str], variables: Mapping[str, str]) -> bytes:
        with ExitStack() as files:
            # Helm 4 keeps a download under the digest that the index claims for it, whatever its bytes are.
            folder, variables = _scratch(files), {**variables, "HELM_CONTENT_CACHE": _scratch(files)}
            self._helm(["pull", f"--destination={folder}", *flags, "--", chart], variables)
            return next(Path(folder).iterdir()).read_bytes()

    def _index(self, variables: Mapping[str, str], key: str) -> bytes:
        """Puts the repository's index where helm looks for it. Only the first call for a repository asks that."""

        def fetch() -> bytes:
            self._helm(["repo", "update"], variables)
            return _index_file(variables).read_bytes()

        index = self._once(f"index {key}", fetch)
        _index_file(variables).write_bytes(index)
        return index

    def _stored_entry(self, address: str) -> dict[str, Any]:
        """What `helm repo add` has stored for this URL, or for this name as "@name". One with a login is preferred."""
        stored = self._once("repositories", self._stored_repositories)
        matching = [entry for entry in stored if address.rstrip("/") in (entry["url"].rstrip("/"), f"@{entry['name']}")]
        if not matching and address.startswith("@"):
            raise InputError(f"helm knows no repository {address[1:]}. Add it with `helm repo add`, or give its URL")
        return max(matching, key=lambda entry: bool(entry.get("username")), default={"url": address.rstrip("/")})

    def _stored_repositories(self) -> list[dict[str, Any]]:
        path = Path(self._helm(["env", "HELM_REPOSITORY_CONFIG"], {}).strip())
        return (read_values(path.read_bytes(), str(path)).get("repositories") or []) if path.is_file() else []


def at_version(source: ChartSource, version: str) -> ChartSource:
    """The source of one version. A registry's tag need not be spelt as the version inside the chart is."""
    is_in_registry = (source.get("repo") or source["chart"]).startswith("oci://")
    names_a_tag = re.search(r"[:@][^/]*$", source["chart"]) or EXACT_VERSION.fullmatch(source.get("version") or "")
    return source if is_in_registry and names_a_tag else {**source, "version": version}


def passwords_of(source: ChartSource) -> list[str]:
    logins = (without_login(source.get(key, ""))[1] for key in ("repo", "chart"))
    return [login["password"] for login in (source, *logins) if login.get("password")]


def without_login(address: str) -> tuple[str, dict[str, str]]:
    parts = urlsplit(address)
    if parts.username is None:
        return address, {}
    login = {"username": unquote(parts.username), "password": unquote(parts.password or "")}
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(), login


def _require_as_indexed(archive: bytes, name: str, index: bytes) -> None:
    """helm does not compare an archive with the digest in the index."""
    found = download_cache.sha256(archive)
    if found.encode() in index:  # this spares parsing an index of many megabytes
        return
    version = str(description_of(archive).get("version"))
    for entry in dig(read_values(index, "the repository's index", lenient=True), "entries", name) or ():
        if str(entry.get("version")) == version and entry.get("digest"):
            raise InputError(
                f"{name} {version} has the SHA-256 {found}, but the repository's index says {entry['digest']}. "
                "If you trust the archive all the same, give its URL as `chart`"
            )


def _scratch(files: ExitStack) -> str:
    return files.enter_context(tempfile.TemporaryDirectory(prefix="slipway-"))


def _repository(entry: Mapping[str, Any], files: ExitStack) -> dict[str, str]:
    """The variables that make this the only repository that helm knows."""
    config = json.dumps({"apiVersion": "v1", "repositories": [{**entry, "name": _ALIAS}]}).encode()
    return {
        "HELM_REPOSITORY_CONFIG": files.enter_context(private_file(config)),
        "HELM_REPOSITORY_CACHE": _scratch(files),
    }


def _index_file(variables: Mapping[str, str]) -> Path:
    return Path(variables["HELM_REPOSITORY_CACHE"], f"{_ALIAS}-index.yaml")


def _index_of_one(url: str) -> bytes:
    """helm sends a stored login only for a chart that a repository lists."""
    entry = {"apiVersion": "v2", "name": "chart", "version": "1.0.0", "urls": [url]}
    return json.dumps({"apiVersion": "v1", "entries": {"chart": [entry]}}).encode()


def _registry_login(address: str, login: Mapping[str, str], files: ExitStack) -> dict[str, str]:
    host = urlsplit(address).netloc
    auth = {"auth": base64.b64encode(f"{login.get('username', '')}:{login.get('password', '')}".encode()).decode()}
    hosts = [host, "https://index.docker.io/v1/"] if host.endswith("docker.io") else [host]
    config = json.dumps({"auths": dict.fromkeys(hosts, auth)}).encode()
    return {"HELM_REGISTRY_CONFIG": files.enter_context(private_file(config))}
