# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
# SPDX-License-Identifier: GPL-3.0-or-later
"""The worker process that runs an action plugin: its life, its environment, and the processes that it starts."""

from __future__ import annotations

import ctypes
import gc
import multiprocessing
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

_LOOK_SECONDS = 0.1
_M_ARENA_MAX = -8


@contextmanager
def dying_with_the_playbook() -> Iterator[None]:
    """A worker outlives a killed ansible-playbook, and would go on writing to the cluster and renewing its lock."""
    playbook = _playbook_pid()

    def look() -> None:
        if os.getppid() != playbook:
            # A worker that leads its own group takes its children along: ssh, a module, helm.
            kill = os.killpg if os.getpgrp() == os.getpid() else os.kill
            kill(os.getpid(), signal.SIGKILL)

    with _repeating(look):
        yield


def in_the_background(work: Callable[[], None]) -> None:
    """Do `work` in a process that outlives this task, and that dies with the playbook however that ends."""
    playbook = _playbook_pid()
    if os.fork():
        return
    try:
        os.setsid()
        # Whoever reads the playbook's output, or waits for the worker, waits until every copy of its pipes is closed.
        nowhere = os.open(os.devnull, os.O_RDWR)
        for descriptor in map(int, os.listdir("/dev/fd")):
            os.dup2(nowhere, descriptor)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)

        def look() -> None:
            if not _is_running(playbook):
                os.killpg(os.getpid(), signal.SIGKILL)

        with _repeating(look):
            work()
    finally:
        os._exit(0)


def _playbook_pid() -> int:
    parent = multiprocessing.parent_process()
    return (parent and parent.pid) or os.getppid()


def _is_running(pid: int) -> bool:
    """A process that has ended stays in the table until its parent asks for its exit code."""
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
        return not stat.read().rpartition(b") ")[2].startswith(b"Z")
    return True


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """A run builds large trees with no cycles, and each full collection would walk them and all of Ansible.

    With Python 3.11's own threshold, an unchanged run of the benchmark's Argo CD and kube-prometheus spends 0.17 s of
    CPU time in the collector, and one of 1,000 ConfigMaps spends 0.12 s. With this threshold both spend none, and use
    no more memory.
    """
    before = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def share_one_heap() -> None:
    """glibc gives threads heaps of their own, and none reuses what another has freed. Other C libraries lack this call.

    Python's threads take turns anyway. With one heap, an upgrade of the benchmark's charts needs 100 MB less.
    """
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


@contextmanager
def tailing(show: Callable[[str], None] | None) -> Iterator[str | None]:
    """A private file, whose lines are shown as a local module appends them."""
    if show is None:
        yield None
        return
    with tempfile.NamedTemporaryFile(prefix="slipway-progress-") as file:
        pending = b""

        def relay() -> None:
            nonlocal pending
            *lines, pending = (pending + file.read()).split(b"\n")
            for line in lines:
                show(line.decode(errors="replace"))

        with _repeating(relay):
            yield file.name
        relay()


@contextmanager
def environment_of(variables: Mapping[str, Any]) -> Iterator[None]:
    """A task's `environment`, for credential helpers and other programs as much as for ourselves."""
    before = dict(os.environ)
    os.environ.update({name: str(value) for name, value in variables.items()})
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


@contextmanager
def _repeating(step: Callable[[], None]) -> Iterator[None]:
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(_LOOK_SECONDS):
            step()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def run_program(arguments: Sequence[str], data: bytes, environment: Mapping[str, str]) -> tuple[int, bytes, bytes]:
    done = subprocess.run(arguments, input=data, env={**os.environ, **environment}, capture_output=True, check=False)
    return done.returncode, done.stdout, done.stderr
