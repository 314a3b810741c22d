# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A chart's archive, and what can be told from its files without rendering them."""

from __future__ import annotations

import base64
import hashlib
import io
import re
import tarfile
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from ..._errors import InputError
from ..._manifests.reader import read_values
from .key_order import with_sorted_keys
from .traits import unsalted

_IN_CHART = r"(?:charts/[^/]+/)*"
_CRD = re.compile(rf"{_IN_CHART}crds/.+")
_TEMPLATE = re.compile(rf"{_IN_CHART}(?:templates/.+|values\.yaml)")
_IN_TEMPLATES = re.compile(rf"{_IN_CHART}templates/.+")
_NEVER_RUN = re.compile(rf"{_IN_CHART}(?:crds/.+|.+\.md)")
_SUBCHART = re.compile(rf"({_IN_CHART}charts/[^/_.][^/]*)\.tgz")
_DESCRIPTION = re.compile(rf"{_IN_CHART}(?:Chart|values|requirements)\.yaml")
_NO_CHART = "its chart is not an archive that `helm package` has made"


class Chart:
    """A packaged chart."""

    def __init__(self, content: bytes | dict[str, bytes]) -> None:
        """From its archive, or from its files."""
        self._content = content
        try:
            #: By their paths in the chart, with packed subcharts unpacked.
            self.files = _unpacked(content) if isinstance(content, bytes) else content
            self.metadata: dict[str, Any] = read_values(self.files["Chart.yaml"], "Chart.yaml", lenient=True)
        except (tarfile.TarError, EOFError, OSError, KeyError):
            raise InputError(_NO_CHART) from None

    @property
    def version(self) -> str:
        """As `helm list` shows it."""
        return f"{self.metadata.get('name')}-{self.metadata.get('version')}"

    @cached_property
    def digest(self) -> str:
        """Of the content alone, since an archive and a lock file have the time at which they were made."""
        paths = sorted(path for path in self.files if not path.endswith(("Chart.lock", "requirements.lock")))
        parts = [path.encode() + hashlib.sha256(self.files[path]).digest() for path in paths]
        return hashlib.sha256(b"".join(parts)).hexdigest()

    @property
    def templates(self) -> list[bytes]:
        """All files that helm may run as a template."""

        def is_run(path: str, data: bytes) -> bool:
            # A template can pass any other file to `tpl`.
            return bool(_TEMPLATE.fullmatch(path)) or (not _NEVER_RUN.fullmatch(path) and b"{{" in data)

        return [data for path, data in self.files.items() if is_run(path, data)]

    @cached_property
    def crd_files(self) -> list[str]:
        """All files in a folder crds/. helm takes only some of them."""
        return [path for path in self.files if _CRD.fullmatch(path)]

    @cached_property
    def repeatable(self) -> bytes:
        """The archive to render, whose templates list a mapping's keys in the same order each time."""
        return pack({**self.files, **self._sorting_templates}) if self._sorting_templates else self.archive

    def as_written(self, templates: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """The templates of a release that was rendered from `repeatable`, each with its author's text."""
        written = {path: base64.b64encode(self.files[path]).decode() for path in self._sorting_templates}
        return [{**template, "data": written.get(template["name"], template["data"])} for template in templates]

    @cached_property
    def _sorting_templates(self) -> dict[str, bytes]:
        templates = {path: with_sorted_keys(data) for path, data in self.files.items() if _IN_TEMPLATES.fullmatch(path)}
        return {path: data for path, data in templates.items() if data != self.files[path]}

    def without_salt(self) -> Chart:
        return self.changed(unsalted)

    def changed(self, change: Callable[[bytes], bytes]) -> Chart:
        """The chart with this change to each file that helm may run as a template."""
        texts = {path: data for path, data in self.files.items() if not _NEVER_RUN.fullmatch(path) and b"{{" in data}
        return self.with_files({path: new for path, data in texts.items() if (new := change(data)) != data})

    def with_files(self, files: Mapping[str, bytes]) -> Chart:
        return Chart({**self.files, **files}) if files else self

    @cached_property
    def archive(self) -> bytes:
        return self._content if isinstance(self._content, bytes) else pack(self.files)

    def skeleton(self) -> bytes:
        """The chart without templates, and with a comment in place of each CRD. Rendering it tells which CRDs apply."""
        files = {path: data for path, data in self.files.items() if _DESCRIPTION.fullmatch(path)}
        return pack({**files, **{path: f"# CRD {path}\n".encode() for path in self.crd_files}})


def description_of(archive: bytes) -> dict[str, Any]:
    """What its Chart.yaml says, without unpacking the rest."""
    with (
        suppress(tarfile.TarError, EOFError, OSError, zlib.error),
        tarfile.open(fileobj=io.BytesIO(archive)) as content,
    ):
        for member in content:
            if member.name.partition("/")[2] == "Chart.yaml" and (file := content.extractfile(member)):
                description = read_values(file.read(), "Chart.yaml", lenient=True)
                if isinstance(description, dict):
                    return description
    raise InputError(_NO_CHART)


def pack(files: Mapping[str, bytes]) -> bytes:
    """It is not compressed, since only helm on this machine reads it."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=0) as archive:
        for path, data in files.items():
            member = tarfile.TarInfo(f"chart/{path}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def _unpacked(archive: bytes) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    with tarfile.open(fileobj=io.BytesIO(archive)) as content:
        for member in content:
            if not (member.isfile() and (file := content.extractfile(member))):
                continue
            path, data = member.name.partition("/")[2], file.read()
            if subchart := _SUBCHART.fullmatch(path):
                files |= {f"{subchart[1]}/{inner}": text for inner, text in _unpacked(data).items()}
            else:
                files[path] = data
    return files
