# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A chart's folder: the dependencies that it declares, and how helm packages it. Nothing here uses the network."""

from __future__ import annotations

import io
import json
import os
import re
import tarfile
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..._client.objects import dig
from ..._errors import InputError
from ..._manifests.reader import read_values
from .chart import description_of
from .program import RenderError

#: Runs helm with these arguments and variables, and returns its output.
RunHelm = Callable[[Sequence[str], Mapping[str, str]], str]
EXACT_VERSION = re.compile(r"v?\d+\.\d+\.\d+(?:[-+][\w.+-]+)?")
_DESCRIPTIONS = ("Chart.yaml", "requirements.yaml")
_LOCKS = ("Chart.lock", "requirements.lock")


class LacksDependency(RenderError):
    """The chart declares a dependency that is not in its folder charts/."""


def package(helm: RunHelm, folder: str | Path) -> bytes:
    with tempfile.TemporaryDirectory(prefix="slipway-") as scratch:
        try:
            helm(["package", f"--destination={scratch}", "--", str(Path(folder).absolute())], {})
        except RenderError as error:
            if "missing in charts/ directory" in str(error):
                raise LacksDependency(str(error)) from None
            raise
        return next(Path(scratch).glob("*.tgz")).read_bytes()


def package_with(helm: RunHelm, folder: str, archives: Sequence[bytes]) -> bytes:
    """With these archives as its remote dependencies, and with those that it names by a path."""
    chart = Path(folder).absolute()
    with tempfile.TemporaryDirectory(prefix="slipway-") as scratch:
        copy = _linked_copy(chart, Path(scratch))
        if any(_repository_of(entry).startswith("file://") for entry in _listed(chart, _DESCRIPTIONS)):
            _add_local_dependencies(helm, chart, copy, Path(scratch))
        for name in (*_DESCRIPTIONS, *_LOCKS):
            (copy / name).unlink(missing_ok=True)
            if (chart / name).exists():
                (copy / name).symlink_to(chart / name)
        _put_archives(copy, archives)
        if _listed(chart, _LOCKS):
            _require_allowed_versions(helm, copy)
        return package(helm, copy)


@contextmanager
def unpacked(folder_archive: bytes) -> Iterator[str]:
    """A folder that was sent from a control node which has no helm."""
    with (
        tempfile.TemporaryDirectory(prefix="slipway-") as folder,
        tarfile.open(fileobj=io.BytesIO(folder_archive)) as tar,
    ):
        for member in tar:
            if member.isfile() and (file := tar.extractfile(member)):
                Path(folder, member.name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, member.name).write_bytes(file.read())
        yield os.path.join(folder, "chart")


def remote_dependencies(folder: str) -> list[dict[str, Any]]:
    """The source of each dependency that a repository has, at the version of Chart.lock if that names one.

    A dependency that is unpacked in charts/ is part of the chart's own files.
    """
    chart = Path(folder)
    own = {_name_in(path) for path in chart.glob("charts/*")}
    pinned = _listed(chart, _LOCKS)
    sources = []
    for entry in _listed(chart, _DESCRIPTIONS):
        name, repository = str(entry.get("name")), _repository_of(entry)
        # A chart may be listed twice under two aliases. Chart.lock then has it twice, in the same order.
        pin = next((other for other in pinned if (other.get("name"), _repository_of(other)) == (name, repository)), {})
        if pin:
            pinned.remove(pin)
        if _is_remote(entry) and name not in own:
            alias = re.fullmatch(r"(?:@|alias:)(.+)", repository)
            place = {"chart": f"{alias[1]}/{name}"} if alias else {"chart": name, "repo": repository}
            version = str(pin.get("version") or entry.get("version") or "")
            sources.append({**place, "version": version, "is_dependency": True})
    return sources


def with_present_files(folder: str, sources: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Gives each source the `file` in charts/ that helm would use. If one has none, all are to be downloaded."""
    present = {path: description_of(path.read_bytes()) for path in _archives_in(Path(folder))} if sources else {}
    found = []
    for source in sources:
        is_exact = EXACT_VERSION.fullmatch(source["version"])
        files = [
            path
            for path, description in present.items()
            if description.get("name") == source["chart"].rpartition("/")[2]
            and not (is_exact and str(description.get("version")).lstrip("v") != source["version"].lstrip("v"))
        ]
        if len(files) != 1:
            return sources
        found.append({**source, "file": str(files[0])})
    return found


def _repository_of(entry: Mapping[str, Any]) -> str:
    return str(entry.get("repository") or "")


def _is_remote(entry: Mapping[str, Any]) -> bool:
    return bool(_repository_of(entry)) and not _repository_of(entry).startswith("file://")


def _read(path: Path) -> dict[str, Any]:
    content = read_values(path.read_bytes(), str(path), lenient=True) if path.is_file() else None
    return content if isinstance(content, dict) else {}


def _listed(chart: Path, names: Sequence[str]) -> list[dict[str, Any]]:
    """The dependencies in these files. Malformed entries are passed over, and left for helm to refuse."""
    lists = (_read(chart / name).get("dependencies") for name in names)
    return [entry for listed in lists if isinstance(listed, list) for entry in listed if isinstance(entry, dict)]


def _name_in(subchart: Path) -> str:
    """The name of an unpacked subchart, or "" for anything else."""
    is_ignored = subchart.name.startswith(("_", "."))
    return "" if is_ignored else Path(str(dig(_read(subchart / "Chart.yaml"), "name") or "")).name


def _archives_in(chart: Path) -> list[Path]:
    return sorted(path for path in chart.glob("charts/[!_.]*.tgz") if path.is_file())


def _linked_copy(chart: Path, root: Path) -> Path:
    """A chart of links, at the same path below `root`. It lacks the files that list dependencies."""
    copy = root / chart.relative_to(chart.anchor)
    (copy / "charts").mkdir(parents=True)
    for path in chart.glob("charts/*"):
        # `helm dependency update` looks for an unpacked subchart in the folder of its name.
        link = copy / "charts" / (_name_in(path) or path.name)
        is_taken = link.exists() or path.with_name(link.name).exists()
        (link.with_name(path.name) if is_taken else link).symlink_to(path)
    for path in chart.iterdir():
        if path.name not in ("charts", *_DESCRIPTIONS, *_LOCKS):
            (copy / path.name).symlink_to(path)
    return copy


def _add_local_dependencies(helm: RunHelm, chart: Path, copy: Path, root: Path) -> None:
    """helm is shown a chart that has no remote dependencies, so that it asks no repository."""
    for name in _DESCRIPTIONS:
        if description := _read(chart / name):
            local = [entry for entry in _listed(chart, [name]) if not _is_remote(entry)]
            (copy / name).write_text(json.dumps({**description, "dependencies": local}), encoding="utf-8")
    for address in map(_repository_of, _listed(copy, _DESCRIPTIONS)):
        relative = address.removeprefix("file://")
        link = Path(os.path.normpath(copy / relative))
        if root in link.parents and not link.exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to((chart / relative).resolve())
    helm(
        ["dependency", "update", "--skip-refresh", "--", str(copy)], {"HELM_REPOSITORY_CONFIG": str(root / "none.yaml")}
    )


def _put_archives(copy: Path, archives: Sequence[bytes]) -> None:
    """They take the place of any other version of their charts."""
    descriptions = [description_of(archive) for archive in archives]
    names = {description.get("name") for description in descriptions}
    for path in _archives_in(copy):
        if description_of(path.read_bytes()).get("name") in names:
            path.unlink()
    for archive, description in zip(archives, descriptions, strict=True):
        path = copy / "charts" / Path(f"{description.get('name')}-{description.get('version')}.tgz").name
        path.unlink(missing_ok=True)  # it may be a link into the user's folder
        path.write_bytes(archive)


def _require_allowed_versions(helm: RunHelm, copy: Path) -> None:
    for line in helm(["dependency", "list", "--", str(copy)], {}).splitlines():
        if line.strip().endswith("wrong version"):
            raise InputError(
                f"the chart's Chart.lock has a version of {line.split()[0]} that its Chart.yaml does not allow. "
                "Run `helm dependency update` in its folder"
            )
