"""The archive that a stock Python image runs, and the program that installs it."""

import base64
import io
import os
import re
import subprocess
import sys
import zipfile

from ansible_collections.slipway.k8s.plugins.plugin_utils._operator import bootstrap
from ansible_collections.slipway.k8s.plugins.plugin_utils._operator_code import pack

from tests.support.operator import MODULE, ROOT


def test_the_archive_fits_a_config_map_and_has_all_that_the_operator_imports(tmp_path):
    content = base64.b64decode(pack()["archive"])
    assert len(content) < 2**19
    zipfile.ZipFile(io.BytesIO(content)).extractall(tmp_path)
    command = [sys.executable, "-m", MODULE, "--help"]
    assert subprocess.run(command, env={"PYTHONPATH": str(tmp_path)}, cwd=tmp_path, capture_output=True).returncode == 0


def test_every_requirement_is_pinned_with_hashes():
    lines = (ROOT / bootstrap.REQUIREMENTS).read_text().replace("\\\n", "").splitlines()
    pins = [line for line in lines if not line.startswith("#")]
    assert pins and [line for line in pins if not re.match(r"[\w-]+==.*--hash=sha256:", line)] == []


def install(tmp_path, monkeypatch, digest=None):
    """From an index that is a folder, and with none of this machine's settings for pip."""
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "index").as_uri())
    files = {bootstrap.REQUIREMENTS: f"tool==1 --hash=sha256:{'0' * 64}".encode()}
    with zipfile.ZipFile(archive := tmp_path / "code.zip", "w") as bundle:
        bundle.writestr(bootstrap.REQUIREMENTS, files[bootstrap.REQUIREMENTS])
    return bootstrap.install(str(archive), digest or bootstrap.digest_of(files), str(tmp_path / "target"))


def test_changed_code_is_not_unpacked(tmp_path, monkeypatch):
    assert "has been changed" in install(tmp_path, monkeypatch, digest="another")
    assert not (tmp_path / "target").exists()


def test_a_wheel_that_is_missing_or_not_the_pinned_one_is_named(tmp_path, monkeypatch):
    assert "lacks a pinned wheel" in install(tmp_path, monkeypatch)
    (folder := tmp_path / "index/tool").mkdir(parents=True)
    (folder / "tool-1-py3-none-any.whl").write_text("something else")
    (folder / "index.html").write_text('<!DOCTYPE html><a href="tool-1-py3-none-any.whl">tool</a>')
    assert "served a file that is not the pinned one" in install(tmp_path, monkeypatch)
