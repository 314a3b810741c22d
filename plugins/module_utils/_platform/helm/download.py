# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Gets a chart from a repository, a registry or a folder. Credentials reach helm only in files that have no name."""

from __future__ import annotations

import base64
import io
import json
import os
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from ..._client.objects import dig
from ..._client.private_file import private_file
from ..._manifests.reader import read_values
from .program import RenderError

#: Runs helm with these arguments and variables, and returns its output.
RunHelm = Callable[[Sequence[str], Mapping[str, str]], str]
_ALIAS = "slipway"
_LACKS_A_DEPENDENCY = "missing in charts/ directory"


def pull(helm: RunHelm, source: Mapping[str, Any]) -> bytes:
    """`source` has the keys of `helm`, with the text of `ca_cert`."""
    chart, repo = source["chart"], source.get("repo", "")
    if repo.startswith("oci://"):
        chart, repo = f"{repo.rstrip('/')}/{chart}", ""
    address, login = without_login(repo or chart)
    login |= {key: source[key] for key in ("username", "password") if source.get(key)}
    flags = [f"--version={source['version']}"] if source.get("version") else []
    if source.get("plain_http"):
        flags.append("--plain-http")
    with ExitStack() as files:
        folder, variables = files.enter_context(tempfile.TemporaryDirectory(prefix="slipway-")), {}
        trust = {}
        if source.get("ca_cert"):
            trust["caFile"] = files.enter_context(private_file(source["ca_cert"].encode()))
        if not repo:
            chart = address
        if address.startswith("oci://"):
            flags += [f"--ca-file={path}" for path in trust.values()]
            variables = _registry_login(address, login, files) if login else {}
        elif not repo and "://" in address and (login or trust):
            variables = _repositories([{"name": _ALIAS, "url": address.rpartition("/")[0], **login, **trust}], files)
            _write_index(variables, address)
            chart, flags = f"{_ALIAS}/chart", []
        elif repo or login or trust:
            known_as = address
            if not repo:  # the chart is given as alias/name
                alias, _slash, chart = chart.partition("/")
                known_as = f"@{alias}"
            stored = _stored_entry(_stored_repositories(helm), known_as)
            variables = _repositories([{"url": address, **stored, "name": _ALIAS, **login, **trust}], files)
            helm(["repo", "update"], variables)
            chart = f"{_ALIAS}/{chart}"
        helm(["pull", f"--destination={folder}", *flags, "--", chart], variables)
        return next(Path(folder).iterdir()).read_bytes()


def without_login(address: str) -> tuple[str, dict[str, str]]:
    parts = urlsplit(address)
    if parts.username is None:
        return address, {}
    login = {"username": unquote(parts.username), "password": unquote(parts.password or "")}
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl(), login


def package(helm: RunHelm, path: str) -> bytes:
    """A folder as helm reads it, with the dependencies that it lacks. The folder itself is not written to."""
    chart = Path(path).absolute()
    with ExitStack() as files:
        scratch = Path(files.enter_context(tempfile.TemporaryDirectory(prefix="slipway-")))
        packaging = ["package", f"--destination={scratch}", "--"]
        try:
            helm([*packaging, str(chart)], {})
        except RenderError as error:
            if _LACKS_A_DEPENDENCY not in str(error):
                raise
            addresses = {str(dependency.get("repository") or "") for dependency in _dependencies(chart)}
            chart = _linked_copy(chart, scratch / "root", addresses)
            remote = sorted(address for address in addresses if address.startswith(("http", "@", "alias:")))
            stored = _stored_repositories(helm) if remote else []
            entries = [
                {"name": f"{_ALIAS}{n}", "url": url, **_stored_entry(stored, url)} for n, url in enumerate(remote)
            ]
            helm(["dependency", "build", "--", str(chart)], _repositories(entries, files))
            helm([*packaging, str(chart)], {})
        return next(scratch.glob("*.tgz")).read_bytes()


def package_copy(helm: RunHelm, folder_archive: bytes) -> bytes:
    """For a folder that was sent from a controller which has no helm."""
    with (
        tempfile.TemporaryDirectory(prefix="slipway-") as folder,
        tarfile.open(fileobj=io.BytesIO(folder_archive)) as tar,
    ):
        for member in tar:
            if member.isfile() and (file := tar.extractfile(member)):
                Path(folder, member.name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, member.name).write_bytes(file.read())
        return package(helm, os.path.join(folder, "chart"))


def _name_of_subchart(path: Path) -> str:
    """`helm dependency build` looks for a vendored subchart in the folder of its name."""
    description = path / "Chart.yaml"
    if path.name.startswith(("_", ".")) or not description.is_file():
        return path.name
    name = Path(str(dig(read_values(description.read_bytes(), str(description), lenient=True), "name"))).name
    return path.name if path.with_name(name or path.name).exists() else name


def _dependencies(chart: Path) -> list[dict[str, Any]]:
    """Malformed entries are passed over, and left for helm to refuse."""
    found = []
    for path in (chart / "Chart.yaml", chart / "requirements.yaml"):
        description = read_values(path.read_bytes(), str(path), lenient=True) if path.exists() else None
        if isinstance(description, dict) and isinstance(description.get("dependencies"), list):
            found += [entry for entry in description["dependencies"] if isinstance(entry, dict)]
    return found


def _linked_copy(chart: Path, root: Path, addresses: Iterable[str]) -> Path:
    """A chart of links, at the same path below `root`, so that a dependency at a relative path is found from it."""
    copy = root / chart.relative_to(chart.anchor)
    (copy / "charts").mkdir(parents=True)
    for path in chart.glob("charts/*"):
        link = copy / "charts" / _name_of_subchart(path)
        (link.with_name(path.name) if link.exists() else link).symlink_to(path)
    for path in chart.iterdir():
        if path.name in ("Chart.lock", "requirements.lock"):
            (copy / path.name).write_bytes(path.read_bytes())  # helm may write it
        elif path != chart / "charts":
            (copy / path.relative_to(chart)).symlink_to(path)
    relative_paths = [address.removeprefix("file://") for address in addresses if address.startswith("file://")]
    for relative in relative_paths:
        link = Path(os.path.normpath(copy / relative))
        if root in link.parents and not link.exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to((chart / relative).resolve())
    return copy


def _stored_repositories(helm: RunHelm) -> list[dict[str, Any]]:
    """What `helm repo add` has stored."""
    path = Path(helm(["env", "HELM_REPOSITORY_CONFIG"], {}).strip())
    return (read_values(path.read_bytes(), str(path)).get("repositories") or []) if path.is_file() else []


def _stored_entry(stored: list[dict[str, Any]], address: str) -> dict[str, Any]:
    """The stored repository with this URL, or with this name as "@name". One that has a login is preferred."""
    matching = (
        entry
        for entry in stored
        if address.rstrip("/") in (entry["url"].rstrip("/"), f"@{entry['name']}", f"alias:{entry['name']}")
    )
    return max(matching, key=lambda entry: bool(entry.get("username")), default={})


def _repositories(entries: list[dict[str, Any]], files: ExitStack) -> dict[str, str]:
    """The variables that make these the only repositories that helm knows."""
    config = json.dumps({"apiVersion": "v1", "repositories": entries}).encode()
    return {
        "HELM_REPOSITORY_CONFIG": files.enter_context(private_file(config)),
        "HELM_REPOSITORY_CACHE": files.enter_context(tempfile.TemporaryDirectory(prefix="slipway-")),
    }


def _write_index(variables: Mapping[str, str], url: str) -> None:
    """helm sends a stored login only for a chart that a repository lists."""
    entry = {"apiVersion": "v2", "name": "chart", "version": "1.0.0", "urls": [url]}
    index = {"apiVersion": "v1", "entries": {"chart": [entry]}}
    Path(variables["HELM_REPOSITORY_CACHE"], f"{_ALIAS}-index.yaml").write_text(json.dumps(index), encoding="utf-8")


def _registry_login(address: str, login: Mapping[str, str], files: ExitStack) -> dict[str, str]:
    host = urlsplit(address).netloc
    auth = {"auth": base64.b64encode(f"{login.get('username', '')}:{login.get('password', '')}".encode()).decode()}
    hosts = [host, "https://index.docker.io/v1/"] if host.endswith("docker.io") else [host]
    config = json.dumps({"auths": dict.fromkeys(hosts, auth)}).encode()
    return {"HELM_REGISTRY_CONFIG": files.enter_context(private_file(config))}
