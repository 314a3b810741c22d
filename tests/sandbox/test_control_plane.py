"""The control plane that ships is closed to other users, and nothing of it outlives its owner."""

import os
import re
import ssl
import stat
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from tests.support.ansible import ROOT
from tests.support.waiting import eventually
from tools.sandbox.programs import control_plane_programs

OWNER = """
import pathlib, sys
from plugins.plugin_utils._control_plane.control_plane import ControlPlane
with ControlPlane(pathlib.Path(sys.argv[1])) as plane:
    plane.start_scheduler()
    pids = map(plane.supervisor.pid, ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"))
    print(plane.directory, plane.port, plane.ca_file, *pids, flush=True)
    sys.stdin.read()
"""


def listening_ports(pid):
    sockets = {os.path.realpath(link).rpartition("[")[2].rstrip("]") for link in Path(f"/proc/{pid}/fd").iterdir()}
    tables = [path for name in ("tcp", "tcp6") if (path := Path(f"/proc/{pid}/net/{name}")).exists()]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return [row[1] for row in rows if row[3] == "0A" and row[9] in sockets]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_only_its_owner_can_reach_it_and_a_kill_leaves_nothing():
    command = [sys.executable, "-c", OWNER, control_plane_programs()]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as owner:
        try:
            folder, port, authority, *pids = owner.stdout.readline().split()
            data = re.search("--data-dir=([^\0]+)", Path(f"/proc/{pids[0]}/cmdline").read_text())[1]
            assert [stat.S_IMODE(os.stat(path).st_mode) for path in (folder, data)] == [0o700, 0o700]
            assert [address for pid in pids for address in listening_ports(pid)] == [f"0100007F:{int(port):04X}"]
            assert len([path for path in Path(folder).iterdir() if path.is_socket()]) == 2
            handler = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=authority))
            stranger = urllib.request.build_opener(urllib.request.ProxyHandler({}), handler)
            with pytest.raises(urllib.error.HTTPError, match="401"):
                stranger.open(f"https://127.0.0.1:{port}/version")
        finally:
            owner.kill()
    eventually(lambda: not any(map(is_running, pids)) and not any(map(os.path.exists, (folder, data))))
