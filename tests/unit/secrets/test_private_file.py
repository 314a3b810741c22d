"""Files for credentials: other programs can read them, and no kill leaves them."""

import multiprocessing
import os
import signal
import subprocess
import tempfile

import pytest
from ansible_collections.slipway.k8s.plugins.module_utils._client import private_file as module

from tests.support.waiting import eventually


@pytest.fixture(params=["with /proc", "without /proc"])
def folder(request, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    if request.param == "without /proc":
        monkeypatch.setattr(module, "_path_of", lambda descriptor: None)
    return tmp_path


def test_a_program_can_read_it_twice(folder):
    with module.private_file(b"key") as path:
        assert subprocess.check_output(["cat", path, path]) == b"keykey"
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_a_kill_of_the_whole_group_leaves_nothing(folder, number):
    def die():
        os.setpgid(0, 0)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        with module.private_file(b"key"):
            os.killpg(os.getpid(), number)
            signal.pause()

    process = multiprocessing.get_context("fork").Process(target=die)
    process.start()
    process.join()
    assert process.exitcode == -number
    eventually(lambda: not list(folder.iterdir()))
