"""The cache, with runs side by side and after a kill."""

import os
import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._platform import download_cache

DATA = bytes(range(256)) * 4096
DIGEST = download_cache.sha256(DATA)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "slipway/downloads"


def test_a_reader_never_misses_a_file_that_others_are_saving(folder):
    def save_and_read(_turn):
        download_cache.save(DIGEST, DATA)
        return download_cache.read(DIGEST) == DATA

    with ThreadPoolExecutor(8) as runs:
        assert all(runs.map(save_and_read, range(64)))
    assert [(path.name, stat.S_IMODE(path.stat().st_mode)) for path in folder.iterdir()] == [(DIGEST, 0o600)]


def test_what_a_kill_has_left_is_never_read_and_goes_once_it_is_old(folder, monkeypatch):
    def killed(*_paths):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(os, "replace", killed)
        download_cache.write(DATA)
    [left] = folder.iterdir()
    assert download_cache.read(DIGEST) is None
    download_cache.write(DATA)
    assert left.exists(), "another run may still be writing it"
    os.utime(left, (0, 0))
    download_cache.write(b"other")
    assert not left.exists() and download_cache.read(DIGEST) == DATA


def test_what_no_run_has_used_goes_first(folder, monkeypatch):
    def kept():
        return sorted(path.read_bytes() for path in folder.iterdir())

    days = {b"read": 40, b"old": 31, b"a": 20, b"b": 10}
    for data in days:
        download_cache.write(data)
    for data, age in days.items():
        os.utime(folder / download_cache.sha256(data), (time.time() - age * 86400,) * 2)
    download_cache.read(download_cache.sha256(b"read"))
    download_cache.write(b"c")
    assert kept() == [b"a", b"b", b"c", b"read"]
    monkeypatch.setattr(download_cache, "_MOST_BYTES", 7)
    download_cache.write(b"d")
    assert kept() == [b"b", b"c", b"d", b"read"]
