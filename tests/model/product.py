"""Calls the collection of one checkout as Ansible's worker does, but in this process, which saves seconds a run."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass, field
from types import SimpleNamespace

from ansible.parsing import vault
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.vault import VaultLib, VaultSecret
from ansible.playbook.play_context import PlayContext
from ansible.playbook.task import Task
from ansible.plugins import loader as plugins
from ansible.template import Templar

VAULT_PASSWORD = "opens-the-vault"
_VAULT_SECRETS = [("default", VaultSecret(VAULT_PASSWORD.encode()))]


@dataclass
class Outcome:
    """What a user gets from one run."""

    result: dict
    printed: str = ""
    #: The task files that were due, each as its component and its key.
    tasks: list = field(default_factory=list)
    #: Each rendering that the run took from an earlier one: its release, what it had, and what helm gives now.
    renderings: list = field(default_factory=list)

    @property
    def failed(self):
        return bool(self.result.get("failed"))

    @property
    def message(self):
        return str(self.result.get("msg", ""))

    @property
    def text(self):
        return f"{self.printed}\n{json.dumps(self.result)}"

    @property
    def remarks(self):
        """All that the run says about what it has left, or could not do."""
        results = [self.result, self.result.get("rollback", {})]
        said = [it.get(key, []) for it in results for key in ("kept", "notes", "warnings")]
        return json.dumps(said) + "".join(self.printed.split("[WARNING]")[1:2])


def use_checkout(folder):
    """Ansible allows one set of collections to a process."""
    plugins.init_plugin_loader([str(folder / "collections")])
    if hasattr(vault, "VaultSecretsContext"):  # from ansible-core 2.19
        vault.VaultSecretsContext.initialize(vault.VaultSecretsContext(_VAULT_SECRETS))


def encrypted(text):
    return VaultLib(_VAULT_SECRETS).encrypt(text).decode()


def run_platform(folder, variables, options, check=False):
    """Runs the module `platform` to its end. Where it pauses for task files, they count as done."""
    whole, resume = Outcome({}), {}
    while True:
        part = run_module("platform", folder, variables, {**options, "resume": resume}, check)
        whole.result = part.result
        whole.printed += part.text if part.result.get("pending") else part.printed
        if not part.result.get("pending"):
            return whole
        whole.tasks += [(it["component"], it["hook"]) for it in part.result["pending"]]
        resume = {"token": part.result["token"]}


def run_module(module, folder, variables, options, check=False):
    loader = DataLoader()
    loader.set_basedir(str(folder))
    loader.set_vault_secrets(_VAULT_SECRETS)
    task = Task()
    task.action, task.args, task.check_mode, task.diff = f"slipway.k8s.{module}", options, check, True
    task.async_val, task.no_log, task.environment = 0, False, []
    task._variable_manager = SimpleNamespace(extra_vars={})
    context = PlayContext()
    action = plugins.action_loader.get(
        task.action,
        task=task,
        connection=plugins.connection_loader.get("local", context),
        play_context=context,
        loader=loader,
        templar=Templar(loader, variables),
        shared_loader_obj=plugins,
    )
    action.follow_up = lambda result: None  # no task file runs, so no process has to hold the lock meanwhile
    with redirect_stdout(io.StringIO()) as printed, redirect_stderr(printed):
        result = action.run(task_vars=dict(variables))
    return Outcome(json.loads(json.dumps(result, default=str)), printed.getvalue())
