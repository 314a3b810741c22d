# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""A component's sources, read on the control node: manifests, inline definitions, a kustomization and a chart."""

from __future__ import annotations

import glob
import io
import os
import re
import shutil
import tarfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import PurePath
from typing import Any
from urllib.parse import urlsplit

from ...module_utils._errors import InputError
from ...module_utils._manifests.chart_values import merged_values, read_chart_values
from ...module_utils._manifests.reader import Document, decode, flatten, read_documents, read_objects, read_placed
from ...module_utils._platform.helm.download import passwords_of
from ...module_utils._platform.model.component import HOOKS, Component, LocalFile, parse_list, parse_local_file
from ...module_utils._platform.model.fields import digest
from ...module_utils._platform.model.image_mirrors import parse_mirrors
from ...module_utils._platform.model.marks import keeping_annotation
from ...module_utils._platform.model.patches import PATCH_KEYS, Patch, parse_patch
from ...module_utils._platform.model.rendered_file import refuse_rendered
from ...module_utils._platform.render.kustomize import kustomize_command
from ...module_utils._platform.render.sources import SourceFile
from ...module_utils._redaction import secrets_in, without_quotations
from ...module_utils._values import parse_boolean, require_mapping
from .deps.dependencies import Dependencies, with_archive
from .download import shown_url
from .fetched import Fetched
from .files import Files, first_existing
from .project import is_ours, refuse_writing_into_the_collection, role_around
from .sops import encrypted_file, refuse_encrypted
from .worker import run_program

_EXTENSIONS = tuple(f"{kind}{template}" for kind in (".yaml", ".yml", ".json") for template in ("", ".j2"))
_IDENTITY = ("apiVersion", "kind", "metadata")
_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml")
_REMOTE_KUSTOMIZATION = re.compile(r"\w+://|git@")


class Sources:
    def __init__(
        self,
        files: Files,
        folder: str | None,
        component: Component,
        fetched: Fetched,
        mirrors: dict[str, str],
        dependencies: Dependencies,
    ) -> None:
        """Without `folder`, relative paths follow Ansible's own search. `mirrors` come from an included file."""
        self._mirrors, self._reading = mirrors, files.shared.reading
        self._files, self._folder, self._component, self._given = files, folder, component, component.given
        self._fetched, self._dependencies = fetched, dependencies
        self._secrets: list[str] = []
        self._found: list[SourceFile] = []
        self._is_complete = True

    def read(self, installing: bool) -> dict[str, Any]:
        component = self._component
        is_applied = installing and component.enabled and not component.absent
        hooks: tuple[str, ...] = ()
        if is_applied:
            hooks = HOOKS  # A missing before_delete file is best found at install, long before it is needed.
        elif component.absent or not installing:
            hooks = ("before_delete",)
        try:
            source: dict[str, Any] = {}
            for hook in filter(self._given.get, hooks):
                with self._noting(hook):
                    source[hook] = self._task_file(self._given[hook])
            if is_applied:
                documents = [*self._manifests(), *self._definitions()]
                with self._noting("kustomize"):
                    documents += self._kustomization()
                    source["unlocked"] = self._unlocked()
                for document in documents:
                    with self._noting(""):
                        refuse_encrypted(document.body, document.place)
                source["documents"] = _packed(documents)
                if "helm" in self._given:
                    with self._noting("helm"):
                        source["chart"] = self._chart()
                        refuse_encrypted(source["chart"]["values"], "a part of the chart's values")
                source |= {"patches": self._patches(), "image_mirrors": self._image_mirrors()}
                self._found += [SourceFile(key, f"`{key}`", False) for key in component.blank]
                source |= {"secrets": self._secrets, "sources": self._found}
        except InputError as error:
            raise InputError(f"component {component.name}: {error}") from error
        if installing and not component.absent:
            source["outline"] = self._outline()
        return {**source, **self._names_if_known()} if installing and not component.enabled else source

    def fetch_dependencies(self) -> list[str]:
        """Gets all that the component downloads, and renders nothing. Returns a warning for what cannot be locked."""
        try:
            for entry in filter(_is_url, parse_list(self._given.get("manifests") or None, "manifests")):
                self._downloaded(entry)
            if "helm" in self._given:
                self._chart_source()
            return self._unlocked()
        except InputError as error:
            raise InputError(f"component {self._component.name}: {error}") from error

    def _noting(self, key: str) -> AbstractContextManager[None]:
        """Around one part of a key. A disabled component's files may well be missing, which is no mistake."""
        return (
            self._files.shared.mistakes.noting(self._component.name, key) if self._component.enabled else nullcontext()
        )

    def _objects(self, content: bytes | str, place: str, key: str) -> list[Document]:
        if not self._files.shared.mistakes.collects or self._reading.used["outputs"]:
            return read_objects(content, place)
        documents = []
        for body, own_place in read_placed(content, place):
            with self._noting(key):
                documents += flatten(body, own_place)
        return documents

    def _task_file(self, name: str) -> str:
        path = self._find(name, "tasks")
        text = self._files.read(path).decode(errors="replace")
        refuse_writing_into_the_collection(self._shown(path), text, self._files.loader.get_basedir())
        return path

    def _names_if_known(self) -> dict[str, Any]:
        """A disabled component's objects by name, and whether those are surely all. Its files may well be missing."""
        documents: list[Document] = []
        entries = parse_list(self._given.get("manifests"), "manifests")
        self._is_complete = not (self._given.get("helm") or self._given.get("kustomize") or any(map(_is_url, entries)))
        readers = [self._files_of(entry) for entry in entries if not _is_url(entry)]
        for reader in [*readers, self._definitions()]:
            try:
                documents += reader
            except InputError:
                self._is_complete = False
        is_blank = set(self._component.blank) - {"definitions"} or not all(source.filled for source in self._found)
        return {
            "documents": [[_name_of(document.body), ""] for document in documents],
            "complete": self._is_complete and not is_blank,
        }

    def _outline(self) -> str:
        """A digest of the sources' names and sizes. A digest of their content would let a Secret's value be guessed."""
        helm = self._given.get("helm") or {}
        entries = [
            *parse_list(self._given.get("manifests"), "manifests"),
            self._given.get("kustomize"),
            helm.get("chart"),
        ]
        parts: list[Any] = [helm.get("version"), helm.get("release")]
        for entry in [*filter(None, entries), *parse_list(helm.get("values_files"), "helm: values_files")]:
            text = str(entry.get("url") or entry["path"] if isinstance(entry, dict) else entry)
            if "://" in text:
                parts.append(urlsplit(text).path)
                continue
            folders = self._folders(_search_for(text))
            paths = (
                path
                for folder in folders
                for path in glob.glob(os.path.join(glob.escape(folder), text), recursive=True)
            )
            files = (file for path in paths for file in [path, *glob.glob(f"{glob.escape(path)}/**", recursive=True)])
            parts += sorted({(os.path.basename(file), os.path.getsize(file)) for file in files if os.path.isfile(file)})
        return digest(parts)

    def _note(self, name: str, place: str, documents: list[Document]) -> list[Document]:
        self._found.append(SourceFile(name, place, bool(documents)))
        return documents

    def _manifests(self) -> Iterator[Document]:
        entries = parse_list(self._given.get("manifests") or None, "manifests")
        if entries:
            self._found.append(SourceFile("manifests", "`manifests`", True))
        for entry in entries:
            with self._noting("manifests"):
                if _is_url(entry):
                    yield from self._downloaded(entry)
                else:
                    yield from self._files_of(entry)

    def _downloaded(self, entry: Any) -> list[Document]:
        url, checksum = (entry, None) if isinstance(entry, str) else (str(entry["url"]), entry.get("checksum"))
        data = self._dependencies.manifest(self._component.name, url, checksum, self._fetched)
        return self._note("url", shown_url(url), read_objects(data, shown_url(url)))

    def _files_of(self, given: Any) -> Iterator[Document]:
        entry = parse_local_file(given, "manifests")
        if not entry.path.strip():
            raise InputError("an entry of `manifests` is blank. If that is meant, remove it from the list")
        if entry.optional and not self._is_there(entry):
            return
        for path in self._expand(entry.path):
            documents = []
            with self._noting("manifests"), self._reading.trying():
                content = self._content(path)
                refuse_rendered(content, self._shown(path))
                documents = self._objects(content, self._shown(path), "manifests")
            if self._files.is_vaulted(path):
                for document in documents:
                    self._secrets += _secrets_of(document.body)
            self._note_file(path, bool(documents))
            yield from documents

    def _is_there(self, entry: LocalFile, values: bool = False) -> bool:
        """Whether an optional entry has anything to read. The record learns that, so that its loss is noticed."""
        places = [
            os.path.abspath(os.path.join(folder, os.path.expanduser(entry.path)))
            for folder in self._folders(_search_for(entry.path))
        ]
        for place in places:  # what cannot be reached is not known to be absent
            _refuse_unreadable(next(filter(os.path.lexists, [place, *map(str, PurePath(place).parents)])))
        found = self._optional_files(entry.path)
        if len(found) == 1 and os.path.isfile(found[0]) and self._is_given_up(found[0]):
            return False
        name = f"optional {os.path.relpath(places[0], self._folder) if self._folder else entry.path}"
        missing = "" if found else self._name(places[0])
        self._found.append(SourceFile(name, self._shown(places[0]), bool(found), values, missing))
        return bool(found)

    def _is_given_up(self, path: str) -> bool:
        """With `{}` as all that a file holds, one environment gives it up while the others keep the entry."""
        lines = (line.partition("#")[0].strip() for line in decode(self._files.read(path), path).splitlines())
        return [line for line in lines if line not in ("", "---", "...")] == ["{}"]

    def _optional_files(self, entry: str) -> list[str]:
        """The files that an entry stands for. A folder that only keeps its place in Git has none."""
        for folder in self._folders(_search_for(entry)):
            pattern = os.path.join(glob.escape(folder), os.path.expanduser(entry))
            _require_readable(pattern)
            exact = first_existing(entry, [folder])
            if matches := [exact] if exact else glob.glob(pattern, recursive=True):
                inside = (path for it in matches for path in glob.glob(f"{glob.escape(it)}/**", recursive=True))
                manifests = (path for path in inside if path.lower().endswith(_EXTENSIONS))
                return [*(match for match in matches if not os.path.isdir(match)), *manifests]
        return []

    def _note_file(self, path: str, filled: bool, values: bool = False) -> None:
        """A template may render nothing on purpose, but then it is not blank itself."""
        if path.endswith(".j2"):
            self._is_complete = False  # it may render less while its component is disabled
            filled = filled or bool(decode(self._files.read(path), path).strip())
        self._found.append(SourceFile(self._name(path), self._shown(path), filled, values))

    def _definitions(self) -> Iterator[Document]:
        entries = parse_list(self._given.get("definitions") or None, "definitions")
        if entries:
            self._found.append(SourceFile("definitions", "`definitions`", True))
        for index, entry in enumerate(entries):
            place = f"definitions[{index}]"
            documents = []
            with self._noting("definitions"), self._reading.trying(always=True):
                documents = read_objects(entry, place) if isinstance(entry, str) else flatten(entry, place)
            is_object = len(documents) == 1 and documents[0].body is entry
            yield from documents if is_object else self._note("definitions/text", place, documents)

    def _kustomization(self) -> list[Document]:
        if not (name := self._given.get("kustomize")):
            return []
        is_remote, target = _REMOTE_KUSTOMIZATION.match(name), self._kustomize_target(name)
        command = [*kustomize_command("the control node's PATH"), target]

        def build() -> bytes:
            code, output, errors = run_program(command, b"", {})
            if code:
                reason = without_quotations(self._files.redactor.text(errors.decode(errors="replace")))
                raise InputError(f"kustomize failed: {reason.strip()[-2000:]}")
            return output

        if is_remote:
            output = self._fetched.get(f"kustomize {name}", build)
        else:
            output = self._fetched.once(f"kustomize {name}", build)
        place = f"the output of kustomize for {name}"
        return self._note("kustomize", place, read_objects(output, place))

    def _kustomize_target(self, name: str) -> str:
        target = name if _REMOTE_KUSTOMIZATION.match(name) else self._find(name, "files")
        return os.path.dirname(target) if os.path.isfile(target) else target

    def _unlocked(self) -> list[str]:
        name = self._given.get("kustomize")
        return self._dependencies.unlocked(self._component.name, self._kustomize_target(name)) if name else []

    def _chart(self) -> dict[str, Any]:
        helm = {key: value for key, value in self._given["helm"].items() if value is not None}
        self._files.redactor.add(helm.get("password"))
        values: dict[str, Any] = {}
        for key in ("values", "values_files"):
            if key in self._given["helm"]:  # `values: {}` is how people write that they want none
                self._found.append(
                    SourceFile(key, f"`helm.{key}`", bool(helm.get(key)) or helm.get(key) == {}, values=True)
                )
        for given in parse_list(helm.get("values_files"), "helm: values_files"):
            entry = parse_local_file(given, "helm: values_files")
            if entry.optional and not self._is_there(entry, values=True):
                continue
            path = self._find(entry.path, _search_for(entry.path))
            read: dict[str, Any] = {}
            with self._noting("helm"), self._reading.trying():
                read = read_chart_values(self._content(path), self._shown(path))
            self._note_file(path, bool(read), values=True)
            values = merged_values(values, read)
            if self._files.is_vaulted(path):
                self._secrets += secrets_in(read)
        return {**self._chart_source(), "values": merged_values(values, helm.get("values", {}))}

    def _chart_source(self) -> dict[str, Any]:
        helm = {key: value for key, value in self._given["helm"].items() if value is not None}
        chart = {
            **{
                key: str(helm[key])
                for key in ("chart", "repo", "version", "release", "username", "password")
                if key in helm
            },
            "ca_cert": self._certificate(str(helm.get("ca_cert", ""))),
            "plain_http": parse_boolean(helm.get("plain_http", False), "helm: plain_http"),
        }
        self._files.redactor.add(*passwords_of(chart))
        is_remote = "repo" in helm or "://" in helm["chart"]
        local = None if is_remote else first_existing(helm["chart"], self._folders("files"))
        if local is None and not is_remote and not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", helm["chart"]):
            self._find(helm["chart"], "files")  # It can only be a path, so this raises the error for a missing file.
        if not local:
            return dict(self._dependencies.chart(self._component.name, chart))
        if not os.path.isdir(local):
            return with_archive(chart, self._files.read(local))
        if not os.path.exists(os.path.join(local, "Chart.yaml")):
            raise InputError(f"{self._shown(local)} is not a chart: it has no Chart.yaml")
        subcharts = self._dependencies.subcharts(self._component.name, local)
        if not shutil.which("helm"):  # then the host that runs the task packages it
            return {**with_archive(chart, _packed_folder(local)), "is_folder": True, "dependencies": subcharts}
        package = partial(self._dependencies.downloads.package, local, subcharts)
        return with_archive(chart, self._fetched.once(f"chart {local}", package))

    def _image_mirrors(self) -> dict[str, str]:
        own = {}
        with self._reading.trying(always=True):
            own = parse_mirrors(self._given.get("image_mirrors"), "image_mirrors")
        return {**self._mirrors, **own}

    def _patches(self) -> list[Patch]:
        patches = []
        for index, given in enumerate(parse_list(self._given.get("patches"), "patches")):
            place = f"patches[{index}]"
            entry = require_mapping(given, PATCH_KEYS, place)
            if len({"patch", "path"} & entry.keys()) != 1:
                raise InputError(f"{place}: give either a `patch` or a `path`")
            path = self._find(str(entry["path"]), _search_for(str(entry["path"]))) if "path" in entry else ""
            if path:
                place += f" ({self._shown(path)})"
            with self._noting("patches"), self._reading.trying(always=not path):
                text = self._content(path) if path else entry["patch"]
                contents = read_documents(text, place) if isinstance(text, (str, bytes)) else [text]
                patches += [parse_patch(entry, content, place) for content in contents or [None]]
                if path and self._files.is_vaulted(path):
                    self._secrets += secrets_in(contents)
        return patches

    def _certificate(self, given: str) -> str:
        """From its text, or from its file."""
        if not given or "-----BEGIN" in given:
            return given
        path = self._find(given, "files")
        return decode(self._files.read(path), self._shown(path))

    def _content(self, path: str) -> bytes | str:
        """A file, decrypted and then rendered."""
        data, place, is_template = self._files.read(path), self._shown(path), path.endswith(".j2")
        variables = self._given.get("vars", {})
        if not (encrypted := encrypted_file(data, place)):
            return self._files.render(path, variables) if is_template else data
        if not (self._component.enabled or is_template) and encrypted.shows_metadata:
            return data  # only the names of a disabled component's objects are needed
        decrypted = self._fetched.once(f"sops {path}", encrypted.decrypt)
        content = self._files.render(path, variables, decrypted) if is_template else decrypted
        secrets = encrypted.secrets_among(content)
        self._files.redactor.add_vaulted(secrets)
        self._secrets += secrets
        return content

    def _expand(self, entry: str) -> list[str]:
        search = _search_for(entry)
        if not re.search(r"[*?\[]", entry) or first_existing(entry, self._folders(search)):
            return self._files_in(self._find(entry, search))
        for folder in self._folders(search):
            pattern = os.path.join(glob.escape(folder), os.path.expanduser(entry))
            if matches := sorted(glob.glob(pattern, recursive=True)):
                _require_readable(pattern)
                found = (path for match in matches for path in self._manifests_under(match))
                return list(dict.fromkeys(found)) or self._files_in(matches[0])
        raise InputError(f"the pattern {entry} matches nothing in {', '.join(self._folders(search))}")

    def _files_in(self, path: str) -> list[str]:
        if not os.path.isdir(path):
            return [path]
        if not (found := self._manifests_under(path)):
            raise InputError(f"the folder {self._shown(path)} holds no .yaml, .yml or .json file")
        return found

    def _manifests_under(self, path: str) -> list[str]:
        """A file itself, or a folder's manifests at any depth, without hidden files and Kustomize's own."""
        everything = glob.glob(os.path.join(glob.escape(path), "**"), recursive=True) if os.path.isdir(path) else [path]
        for candidate in everything:
            _refuse_unreadable(candidate)
        folders = {os.path.normpath(candidate) for candidate in everything if os.path.isdir(candidate)}
        wanted = (
            candidate
            for candidate in everything
            if candidate.lower().endswith(_EXTENSIONS) and os.path.basename(candidate) not in _KUSTOMIZATIONS
        )
        found = sorted(candidate for candidate in wanted if not os.path.isdir(candidate))
        filled = {str(folder) for file in found for folder in PurePath(file).parents}
        # A Git submodule that was not checked out is an empty folder.
        self._found += [
            SourceFile(f"{self._name(folder)}/", f"the folder {self._shown(folder)}", folder in filled)
            for folder in sorted(folders)
        ]
        return found

    def _name(self, path: str) -> str:
        """A path as the record has it, which does not depend on where the project is checked out."""
        if is_ours(path):
            return os.path.basename(path)
        roots = (folder for search in ("files", "templates") for folder in self._folders(search))
        root = next((folder for folder in roots if path.startswith(folder + os.sep)), os.path.dirname(path))
        return os.path.relpath(path, root)

    def _find(self, name: str, search: str) -> str:
        if path := first_existing(name, self._folders(search)):
            return path
        raise InputError(f"{name} does not exist (looked in {', '.join(self._folders(search))})")

    def _folders(self, search: str) -> list[str]:
        """A platform file that is part of a role also has that role's files/, templates/ and tasks/."""
        if not self._folder:
            return [*self._files.search_path(search), os.getcwd()]
        role = role_around(self._folder)
        return list(dict.fromkeys([self._folder, os.path.join(role, search)])) if role else [self._folder]

    def _shown(self, path: str) -> str:
        inside = self._folder and path.startswith(self._folder + os.sep)
        return os.path.relpath(path, self._folder) if inside else path


def _search_for(name: str) -> str:
    return "templates" if name.endswith(".j2") else "files"


def _packed(documents: list[Document]) -> list[Any]:
    return [[document.body, document.place] for document in documents]


def _packed_folder(path: str) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=1, dereference=True) as archive:
        archive.add(path, "chart", filter=lambda member: None if "/.git/" in f"{member.name}/" else member)
    return buffer.getvalue()


def _is_url(entry: Any) -> bool:
    return bool(re.match(r"\w+://", entry)) if isinstance(entry, str) else entry.get("path") is None


def _name_of(body: dict[str, Any]) -> dict[str, Any]:
    """What identifies an object, and the annotation that keeps it."""
    annotations = body["metadata"].get("annotations")
    keeping = keeping_annotation(body) if isinstance(annotations, dict) else None
    metadata = {"name": body["metadata"]["name"], "annotations": {keeping: annotations[keeping]} if keeping else {}}
    return {"apiVersion": body["apiVersion"], "kind": body["kind"], "metadata": metadata}


def _require_readable(pattern: str) -> None:
    """A glob passes over the folders on its way that it cannot read, and their objects would be pruned."""
    for folder in PurePath(pattern).parents:
        if re.search(r"[*?\[]", str(folder)):
            for path in glob.glob(str(folder), recursive=True):
                _refuse_unreadable(path)


def _refuse_unreadable(path: str) -> None:
    if not os.path.exists(path):
        raise InputError(f"{path} is a link to something that does not exist")
    if os.path.isdir(path) and not os.access(path, os.R_OK | os.X_OK):
        raise InputError(f"cannot read the folder {path}: permission denied")


def _secrets_of(body: dict[str, Any]) -> list[str]:
    """Of an object in a vaulted manifest. A ConfigMap's entries are the reason for the vault, whatever their names."""
    content = {key: value for key, value in body.items() if key not in _IDENTITY}
    entries = body["data"].values() if isinstance(body.get("data"), dict) else ()
    return [*secrets_in(content), *secrets_in(list(entries))]
