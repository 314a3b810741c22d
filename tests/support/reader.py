"""Follows a guide as a reader does: saves its files, runs its `console` blocks, and compares their output."""

import shlex
import subprocess

from tests.support.ansible import PlaybookRun, start_playbook
from tests.support.manual import File, files_and_commands, missing
from tests.support.platforms import write_files

CHARTS = "https://charts.example.com"


class Reader:
    """`repository` is the server that stands where the guide's files name one that does not exist."""

    def __init__(self, guide, cluster, folder, env=None, repository=None):
        self._steps = list(files_and_commands(f"docs/guides/{guide}.md"))
        self._cluster, self._folder, self._repository = cluster, folder, repository
        self.env = dict(env or {})
        assert any(step.shown for step in self._steps if not isinstance(step, File))

    def save_files(self):
        """Those that come before the next command."""
        while self._steps and isinstance(self._steps[0], File):
            name, text = self._steps.pop(0)
            write_files(self._folder, {name: text.replace(CHARTS, self._repository.url) if CHARTS in text else text})

    def run_next(self, at=None):
        """Goes on to the next command, and returns its run. `at` is as for `Playbook.finish_with`."""
        self.save_files()
        line, shown = self._steps.pop(0)
        run = self._run(line, at)
        print(f"$ {line}\n{run.output}")
        fails = any("FAILED!" in text for text in shown)
        assert (run.rc != 0, missing(shown, run.output.splitlines())) == (fails, None), f"$ {line}"
        return run

    def finish(self):
        while not all(isinstance(step, File) for step in self._steps):
            self.run_next()

    def _run(self, line, at):
        program, *arguments = shlex.split(line)
        if program == "ansible-playbook":
            playbook, *rest = arguments
            with start_playbook(self._cluster, playbook, args=rest, cwd=self._folder, env=self.env) as process:
                return process.finish_with(at) if at else process.finish()
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        command, env = ["bash", "-o", "pipefail", "-c", line], {**self._cluster.env(), **self.env}
        done = subprocess.run(command, cwd=self._folder, env=env, text=True, check=False, **streams)
        return PlaybookRun(done.returncode, done.stdout, [], {})
