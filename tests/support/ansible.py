"""Runs the real ansible-playbook against a sandbox."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class PlaybookRun:
    rc: int
    output: str  # stdout and stderr, interleaved
    results: list  # each task's result, in order; `changed` and `failed` are always there
    tasks: dict  # the same by task name; the last of a name wins


class Playbook(subprocess.Popen):
    """A running ansible-playbook. Read `stdout` for live text. As a context manager it kills what is left."""

    task_log: Path

    def kill(self):
        """Kill the whole run, as a lost machine would. Ansible's workers have sessions of their own."""
        if self.poll() is None:
            for pid in _freeze(self.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    def finish(self, timeout=300):
        """Wait for the end. The output is what has not been read yet."""
        try:
            output = self.communicate(timeout=timeout)[0]
        except subprocess.TimeoutExpired:
            self.kill()
            raise AssertionError(f"still running after {timeout} s:\n{self.communicate()[0]}") from None
        entries = [json.loads(line) for line in self.task_log.read_text().splitlines()]
        by_name = {entry["name"]: entry["result"] for entry in entries}
        return PlaybookRun(self.returncode, output, [entry["result"] for entry in entries], by_name)

    def finish_with(self, at):
        """As finish. `at` is some text and a function, which is called once the run has printed that text."""
        lines = []
        for line in self.stdout:
            lines.append(line)
            if at and at[0] in line:
                at[1]()
                at = None
        done = self.finish()
        done.output = "".join(lines)
        assert not at, done.output
        return done

    def __exit__(self, *exception):
        self.kill()
        super().__exit__(*exception)


def start_playbook(sandbox, playbook, extra_vars=None, args=(), cwd=None, env=None, python=sys.executable):
    """Start a playbook: a name ("install" or "slipway.k8s.install"), a path, a list of tasks or a list of plays.

    `env` adds to the sandbox's environment, and a value of None removes a variable. `sandbox` may be a FaultProxy.
    `python` is the interpreter whose Ansible runs it.
    """
    folder = Path(tempfile.mkdtemp(prefix="playbook-", dir=sandbox.directory))
    (folder / "ansible.cfg").touch()
    (folder / "tasks.jsonl").touch()
    command = [python, "-m", "ansible", "playbook", _playbook_argument(playbook, folder), *map(str, args)]
    if extra_vars:
        (folder / "vars.json").write_text(json.dumps(extra_vars, default=str))
        command += ["-e", f"@{folder / 'vars.json'}"]
    variables = {**_environment(sandbox, folder, python), **(env or {})}
    process = Playbook(
        command,
        cwd=cwd or folder,
        env={name: str(value) for name, value in variables.items() if value is not None},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    process.task_log = folder / "tasks.jsonl"
    return process


def run_playbook(sandbox, playbook, extra_vars=None, args=(), cwd=None, env=None, timeout=300, python=sys.executable):
    """As start_playbook, but wait for the end and return a PlaybookRun."""
    with start_playbook(sandbox, playbook, extra_vars, args, cwd, env, python) as process:
        return process.finish(timeout)


def _playbook_argument(playbook, folder):
    if not isinstance(playbook, list):
        return f"slipway.k8s.{playbook}" if str(playbook).isidentifier() else str(playbook)
    if not any("hosts" in entry or "import_playbook" in entry for entry in playbook):
        playbook = [{"hosts": "localhost", "gather_facts": False, "tasks": playbook}]
    plain = json.loads(json.dumps(playbook, default=str))
    (folder / "playbook.yml").write_text(yaml.safe_dump(plain, sort_keys=False))
    return str(folder / "playbook.yml")


def _environment(sandbox, folder, python):
    env = {name: value for name, value in sandbox.env().items() if not name.startswith("ANSIBLE_")}
    return {
        **env,
        "PATH": os.pathsep.join([str(Path(python).parent), env["PATH"]]),
        "ANSIBLE_CONFIG": folder / "ansible.cfg",
        "ANSIBLE_HOME": folder / "home",
        "ANSIBLE_COLLECTIONS_PATH": ROOT / "collections",
        "ANSIBLE_CALLBACK_PLUGINS": Path(__file__).with_name("callbacks"),
        "ANSIBLE_PYTHON_INTERPRETER": python,
        "ANSIBLE_LOCALHOST_WARNING": "false",
        "ANSIBLE_INVENTORY_UNPARSED_WARNING": "false",
        "ANSIBLE_NOCOLOR": "true",
        "PYTHONWARNINGS": "ignore:DSA is deprecated",  # from ansible-core itself, at every start
        "TASK_LOG": folder / "tasks.jsonl",
    }


def _freeze(pid):
    """Stop a process and its descendants, so that none can fork or react, and return their ids."""
    children = []
    with contextlib.suppress(OSError):
        os.kill(pid, signal.SIGSTOP)
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                children.append(int(stat.parent.name))
    return [pid, *(descendant for child in children for descendant in _freeze(child))]
