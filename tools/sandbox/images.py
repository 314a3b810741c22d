# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""Container images made on this machine, with no registry."""

from __future__ import annotations

import ast
import contextlib
import hashlib
import io
import json
import os
import platform
import re
import shlex
import shutil
import ssl
import sys
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from plugins.plugin_utils._control_plane.cache import cache_dir, cached
from plugins.plugin_utils._control_plane.supervisor import Supervisor

from . import debian
from .processes import run

BUSYBOX_IMAGE = "localhost/busybox:sandbox"
PAUSE_IMAGE = "localhost/pause:sandbox"

_DEBIAN_SUITE = "bookworm"
_DEBIAN_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_PIP_SETTINGS = ("index-url", "extra-index-url", "trusted-host", "proxy", "timeout", "default-timeout", "retries")
# Mounts and stray processes of a build end with it.
_CONTAINED = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec"]


def qualified(tag: str) -> str:
    """The name that an image has once it is built: one with no registry gets `localhost`."""
    first, slash, _rest = tag.partition("/")
    name = tag if slash and re.search(r"[.:]|^localhost$", first) else f"localhost/{tag}"
    return name if ":" in name.rpartition("/")[2] else f"{name}:sandbox"


def busybox_images(folder: Path) -> list[Path]:
    """Archives of BUSYBOX_IMAGE and PAUSE_IMAGE, made from this machine's busybox."""
    busybox = shutil.which("busybox", path=debian.SYSTEM_PATH) or "busybox"
    layer = folder / "busybox-layer.tar"
    with tarfile.open(layer, "w", dereference=True) as tar:
        for name, mode in (("bin", 0o755), ("etc", 0o755), ("tmp", 0o1777)):
            tar.addfile(_entry(name, type=tarfile.DIRTYPE, mode=mode))
        tar.add(busybox, "bin/busybox")
        for library in re.findall(r"(/\S+) \(0x", run(["ldd", busybox], check=False).stdout):  # none if static
            tar.add(library)
        for applet in sorted(set(run([busybox, "--list"]).stdout.split()) - {"busybox"}):
            tar.addfile(_entry(f"bin/{applet}", type=tarfile.SYMTYPE, linkname="busybox"))
    env = {"Env": ["PATH=/bin"]}
    return [
        _write_archive(folder / "busybox.tar", BUSYBOX_IMAGE, layer, {**env, "Cmd": ["sh"]}),
        _write_archive(folder / "pause.tar", PAUSE_IMAGE, layer, {**env, "Entrypoint": ["sleep", "2147483647"]}),
    ]


def python_base_image() -> str:
    """A Debian image with `python` and `pip` on its PATH, as a reference for FROM. Built on first use."""
    return f"docker-archive:{cached(f'python-{_DEBIAN_SUITE}', _build_python_base) / 'image.tar'}"


def build_image(containerfile: Path, context: Path, tag: str, build_args: Mapping[str, str] | None = None) -> Path:
    """Build an image named `qualified(tag)` and return its archive. Nothing is pulled; pip works as on this machine."""
    debian.require("building images", {"buildah": "buildah"})
    archive = cache_dir() / "images" / f"{re.sub(r'[^A-Za-z0-9.]+', '-', qualified(tag))}.tar"
    archive.parent.mkdir(exist_ok=True)
    with contextlib.closing(Supervisor()) as supervisor:
        folder, output = supervisor.directory, supervisor.scratch(str(archive.parent)) / "image.tar"
        store = folder / "store"
        store.mkdir()
        buildah = ["buildah", f"--root={store}/root", f"--runroot={store}/run", "--storage-driver=overlay"]
        options = ["--isolation=chroot", "--pull-never", f"--tag={qualified(tag)}", *_pip_volumes(folder)]
        steps = [["mount", "-t", "tmpfs", "build", str(store)]]
        for index, (name, value) in enumerate((build_args or {}).items()):
            if value.startswith("docker-archive:"):  # --pull-never refuses even a local archive
                pull, value = shlex.join([*buildah, "pull", "--quiet", value]), f"localhost/base:{index}"
                steps.append(["sh", "-ec", f"{shlex.join(buildah)} tag $({pull}) {value}"])
            options.append(f"--build-arg={name}={value}")
        steps += [
            [*buildah, "bud", *options, f"--file={Path(containerfile).resolve()}", str(Path(context).resolve())],
            [*buildah, "push", "--quiet", qualified(tag), f"docker-archive:{output}:{qualified(tag)}"],
        ]
        _run_steps(supervisor, "buildah", steps)
        output.replace(archive)
    return archive


def _build_python_base(folder: Path) -> None:
    packages = {"debootstrap": "debootstrap"}
    if not Path(_DEBIAN_KEYRING).exists():
        packages[_DEBIAN_KEYRING] = "debian-archive-keyring"
    debian.require("the Python base image", packages)
    print(f"sandbox: building a Python base image in {folder}", file=sys.stderr)
    with contextlib.closing(Supervisor()) as supervisor:
        root, layer = supervisor.directory / "root", supervisor.directory / "layer.tar"
        root.mkdir()
        options = ["--variant=minbase", "--include=python3,python3-venv", f"--keyring={_DEBIAN_KEYRING}"]
        unwanted = (
            "dev/*",
            "proc/*",
            "sys/*",
            "var/cache/apt/*",
            "var/lib/apt/lists/*",
            "usr/share/doc",
            "usr/share/locale",
        )
        steps = [
            ["mount", "-t", "tmpfs", "-o", "mode=755", "build", str(root)],
            ["debootstrap", *options, _DEBIAN_SUITE, str(root)],
            ["chroot", str(root), "python3", "-m", "venv", "/opt/python"],
            ["tar", "-C", str(root), *(f"--exclude=./{path}" for path in unwanted), "-cf", str(layer), "."],
        ]
        _run_steps(supervisor, "debootstrap", steps)
        config = {"Env": [f"PATH=/opt/python/bin:{debian.SYSTEM_PATH}", "LANG=C.UTF-8"], "Cmd": ["python"]}
        _write_archive(folder / "image.tar", "localhost/python:sandbox", layer, config)


def _run_steps(supervisor: Supervisor, name: str, steps: list[list[str]]) -> None:
    proxies = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}
    env = {**proxies, "PATH": debian.SYSTEM_PATH, "HOME": str(supervisor.directory)}
    supervisor.run(name, [*_CONTAINED, "\n".join(map(shlex.join, steps))], env)


def _pip_volumes(folder: Path) -> list[str]:
    """Options that lend a build this machine's package index and certificates without storing them in the image."""
    listed = run([sys.executable, "-m", "pip", "config", "list"], check=False).stdout
    found = re.findall(r"^(global|install|:env:)\.([\w-]+)=(.*)$", listed, re.MULTILINE)
    found.sort(key=lambda setting: ("global", "install", ":env:").index(setting[0]))
    settings = {key: ast.literal_eval(value) for _section, key, value in found}
    lines, volumes = ["[global]"], [f"--volume={folder / 'pip.conf'}:/etc/pip.conf:ro"]
    for key in _PIP_SETTINGS:
        if values := [value for value in settings.get(key, "").split() if not value.startswith(("file:", "/"))]:
            lines.append(f"{key} = {' '.join(values)}")
    if bundle := settings.get("cert") or os.environ.get("REQUESTS_CA_BUNDLE") or ssl.get_default_verify_paths().cafile:
        lines.append("cert = /etc/pip-ca.crt")
        volumes.append(f"--volume={Path(bundle).resolve()}:/etc/pip-ca.crt:ro")
    (folder / "pip.conf").write_text("\n".join(lines) + "\n")
    return volumes


def _write_archive(path: Path, name: str, layer: Path, config: dict[str, Any]) -> Path:
    image = {
        "architecture": _ARCHITECTURES.get(platform.machine(), platform.machine()),
        "os": "linux",
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.read_bytes()).hexdigest()}"]},
        "history": [{"created_by": "sandbox"}],
    }
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    with tarfile.open(path, "w") as tar:
        tar.add(layer, "layer.tar")
        for member, content in (("config.json", json.dumps(image)), ("manifest.json", json.dumps(manifest))):
            tar.addfile(_entry(member, size=len(content)), io.BytesIO(content.encode()))
    return path


def _entry(name: str, **fields: Any) -> tarfile.TarInfo:
    entry = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(entry, field, value)
    return entry
