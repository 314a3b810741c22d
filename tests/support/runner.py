"""Runs a playbook through ansible-runner, in the way that AWX launches a job."""

import json
import os
import shlex
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import ansible_runner

from tests.support.ansible import ROOT


@dataclass
class Job:
    status: str
    events: list

    @property
    def output(self):
        return "\n".join(event["stdout"] for event in self.events if event.get("stdout")).replace("\r", "")

    @property
    def shown(self):
        """The output as AWX's job page has it, with each event cut at its limit."""
        return "\n".join(event["stdout"][:1024] for event in self.events if event.get("stdout")).replace("\r", "")

    @property
    def stats(self):
        (found,) = (event["event_data"] for event in self.events if event["event"] == "playbook_on_stats")
        return found

    @property
    def artifacts(self):
        """What AWX stores with the job, and hands to the later nodes of a workflow."""
        return self.stats["artifact_data"]

    def succeeded(self):
        assert self.status == "successful", self.output
        return self


def bearer_token_credential(sandbox, verify=True):
    """All that AWX's credential gives a job."""
    variables = {"K8S_AUTH_HOST": sandbox.server, "K8S_AUTH_API_KEY": sandbox.token, "K8S_AUTH_VERIFY_SSL": str(verify)}
    return {**variables, "K8S_AUTH_SSL_CA_CERT": str(sandbox.ca_file)} if verify else variables


def launch(sandbox, project, playbook, answers=None, args=(), env=None, on_event=None, is_cancelled=None):
    """`env` replaces the sandbox's credential. `on_event` sees each event as AWX would, while the job runs."""
    folder = Path(tempfile.mkdtemp(prefix="job-", dir=sandbox.directory))
    (folder / "ansible.cfg").touch()
    (folder / "answers.yml").write_text(_as_awx_writes(answers or {}))
    variables = {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), sandbox.env()["PATH"]]),
        "HOME": folder,
        "LC_ALL": "C.UTF-8",
        "ANSIBLE_CONFIG": folder / "ansible.cfg",
        "ANSIBLE_COLLECTIONS_PATH": ROOT / "collections",
        "ANSIBLE_NOCOLOR": "true",
        "PYTHONWARNINGS": "ignore:DSA is deprecated",
        **(bearer_token_credential(sandbox) if env is None else env),
    }
    config = ansible_runner.RunnerConfig(
        private_data_dir=str(folder),
        project_dir=str(project),
        playbook=playbook,
        cmdline=shlex.join([*map(str, args), "-e", f"@{folder / 'answers.yml'}"]),
        envvars={name: str(value) for name, value in variables.items()},
        timeout=600,
        quiet=True,
        settings={"pexpect_timeout": 0.2},
    )
    config.prepare()
    events = []

    def record(event):
        events.append(event)
        if on_event:
            on_event(event)

    status, _code = ansible_runner.Runner(config, event_handler=record, cancel_callback=is_cancelled).run()
    return Job(status, events)


def _as_awx_writes(answers):
    """Text from a launch is marked, so that Jinja in it is not evaluated."""
    lines = (f"{name}: {'!unsafe ' * isinstance(it, str)}{json.dumps(it)}\n" for name, it in answers.items())
    return "".join(lines) or "{}"
